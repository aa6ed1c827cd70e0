//! An open relay's shares and blocks, by the address that they pay. It reads no clock.
//!
//! An address is known by two hashes. Its *leaf* is the hash that stands for it in a block header's
//! tree. Its *key* is the short name that a member's reports and page use.
//!
//! Accounts are only for display. Giving work and taking a block need none, so an address that is
//! not listed is paid all the same.

use super::caller::ClientId;
use super::status::AddressStatus;
use crate::Digest;
use crate::miner::block::Payee;
use crate::miner::protocol::{MemberAddress, MemberKey};
use crate::miner::store::{EarlierAccounts, ShareAccount};
use crate::miner::{Fate, FoundBlock};
use crate::neptune::network::Network;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

const MAX_ACCOUNTS: usize = 16_384;
const MAX_ACCOUNTS_OF_A_CLIENT: usize = 512;
/// Only an account that nobody has used for this long gives its place to another.
const IDLE: Duration = Duration::from_secs(600);

struct Account {
    totals: ShareAccount,
    /// The client whose request made this account, and whose limit it counts against. It is `None`
    /// for the relay's own addresses and for accounts of earlier runs.
    introducer: Option<ClientId>,
    /// When a rig last named the address in this run, or else the start of the run.
    used: Duration,
}

#[derive(Default)]
pub(super) struct Accounts {
    /// By the leaf of each address.
    accounts: HashMap<Digest, Account>,
    leaves: HashMap<MemberKey, Digest>,
    /// The blocks that pay each leaf, oldest first. They need no account, and outlast one.
    blocks: HashMap<Digest, Vec<FoundBlock>>,
    /// Nothing is saved before the earlier totals have been read, as it would replace them.
    is_restored: bool,
    has_unsaved_shares: bool,
}

impl Accounts {
    /// Notes that a rig mines for this address. False if the address is not known.
    pub(super) fn touch(&mut self, key: MemberKey, now: Duration) -> bool {
        let leaf = self.leaves.get(&key);
        let account = leaf.and_then(|leaf| self.accounts.get_mut(leaf));
        account.map(|account| account.used = now).is_some()
    }

    /// Lists an address that a client has given, or says why there is no room for it.
    pub(super) fn add(
        &mut self,
        key: MemberKey,
        payee: &Payee,
        client: &ClientId,
        now: Duration,
    ) -> Result<(), String> {
        if !self.accounts.contains_key(&payee.leaf) {
            self.make_room(client, now)?;
            self.account(payee.leaf).introducer = Some(client.clone());
        }
        let account = self.account(payee.leaf);
        account.used = now;
        account.totals.key = Some(key);
        account.totals.address.clone_from(&payee.label);
        self.leaves.insert(key, payee.leaf);
        Ok(())
    }

    /// Evicts an account if the list is full, or if this client has reached its own limit. Fails if
    /// no account may go.
    ///
    /// A client at its limit can evict only an account of its own, so it takes many clients to fill
    /// the list. In either case the idle account with the least work is the one that goes.
    fn make_room(&mut self, client: &ClientId, now: Duration) -> Result<(), String> {
        let is_its_own = |account: &&Account| account.introducer.as_ref() == Some(client);
        let has_its_fill =
            self.accounts.values().filter(is_its_own).count() >= MAX_ACCOUNTS_OF_A_CLIENT;
        if !has_its_fill && self.accounts.len() < MAX_ACCOUNTS {
            return Ok(());
        }
        let may_go = |account: &&Account| {
            now.saturating_sub(account.used) >= IDLE && (!has_its_fill || is_its_own(account))
        };
        let candidates = self.accounts.values().filter(may_go);
        let least = candidates.min_by(|a, b| a.totals.guesses.total_cmp(&b.totals.guesses));
        let Some(ShareAccount { payee, key, .. }) = least.map(|it| it.totals.clone()) else {
            return Err(match has_its_fill {
                true => {
                    format!("it lists {MAX_ACCOUNTS_OF_A_CLIENT} addresses of this client already")
                }
                false => format!("it lists {MAX_ACCOUNTS} addresses already"),
            });
        };
        self.accounts.remove(&payee);
        if let Some(key) = key {
            self.leaves.remove(&key);
        }
        Ok(())
    }

    /// The account of this leaf, which is made if there is none.
    fn account(&mut self, leaf: Digest) -> &mut Account {
        self.accounts.entry(leaf).or_insert_with(|| Account {
            totals: ShareAccount {
                payee: leaf,
                key: None,
                address: None,
                shares: 0,
                guesses: 0.0,
                last_share: None,
            },
            introducer: None,
            used: Duration::ZERO,
        })
    }

    /// Lists one of the relay's own addresses. They are few, so there is always room.
    pub(super) fn add_own(&mut self, leaf: Digest, label: Option<String>, now: Duration) {
        let account = self.account(leaf);
        account.used = now;
        account.totals.address = label.or(account.totals.address.take());
    }

    /// Counts a share that stands for this many guesses, if its address is listed. `time` is in
    /// milliseconds since 1970.
    pub(super) fn credit(&mut self, leaf: Digest, guesses: f64, time: u64) {
        if let Some(Account { totals, .. }) = self.accounts.get_mut(&leaf) {
            totals.shares = totals.shares.saturating_add(1);
            totals.guesses += guesses;
            totals.last_share = Some(time);
            self.has_unsaved_shares = true;
        }
    }

    /// Notes a block that is new, or has a new fate.
    pub(super) fn note_block(&mut self, record: &FoundBlock) {
        let Some(leaf) = record.payee else {
            return;
        };
        let blocks = self.blocks.entry(leaf).or_default();
        match blocks.iter_mut().rfind(|old| old.hash == record.hash) {
            Some(old) => old.clone_from(record),
            None => blocks.push(record.clone()),
        }
    }

    /// Adds the totals of earlier runs to what has been counted since this one started.
    pub(super) fn restore(&mut self, earlier: EarlierAccounts) {
        for old in earlier.accounts {
            self.leaves.extend(old.key.map(|key| (key, old.payee)));
            let totals = &mut self.account(old.payee).totals;
            totals.key = totals.key.or(old.key);
            totals.address = totals.address.take().or(old.address);
            totals.shares = totals.shares.saturating_add(old.shares);
            totals.guesses += old.guesses;
            totals.last_share = totals.last_share.or(old.last_share);
        }
        // This run's notes of a block are newer than its record on disk, so they are applied last.
        let noted = std::mem::take(&mut self.blocks);
        for record in earlier.blocks {
            if let Some(leaf) = record.payee {
                self.blocks.entry(leaf).or_default().push(record);
            }
        }
        for record in noted.values().flatten() {
            self.note_block(record);
        }
        self.is_restored = true;
    }

    /// Returns every account that has a share, to be saved. It is `None` if no share has come since
    /// they were last returned, or if the earlier totals have not been read yet.
    pub(super) fn take_unsaved(&mut self) -> Option<Arc<[ShareAccount]>> {
        if !self.is_restored || !std::mem::take(&mut self.has_unsaved_shares) {
            return None;
        }
        let all = self.accounts.values().map(|account| &account.totals);
        Some(all.filter(|totals| totals.shares > 0).cloned().collect())
    }

    /// The address with this leaf, abbreviated. One that was never given is shown by its leaf.
    pub(super) fn label_of(&self, leaf: Digest) -> String {
        let label = self
            .accounts
            .get(&leaf)
            .and_then(|it| it.totals.address.clone());
        label.unwrap_or_else(|| format!("the address with the hash {leaf:.16}"))
    }

    /// The address with this key, abbreviated.
    pub(super) fn address_of(&self, key: MemberKey) -> Option<String> {
        let account = self.accounts.get(self.leaves.get(&key)?)?;
        account.totals.address.clone()
    }

    fn blocks_paying(
        &self,
        leaf: Digest,
        network: Option<Network>,
    ) -> impl DoubleEndedIterator<Item = &FoundBlock> {
        let blocks = self.blocks.get(&leaf).into_iter().flatten();
        blocks.filter(move |block| network.is_none_or(|network| block.network == network))
    }

    /// The blocks that pay the address with this key, newest first.
    pub(super) fn blocks_of(
        &self,
        key: MemberKey,
        network: Option<Network>,
    ) -> impl Iterator<Item = &FoundBlock> {
        let leaf = self.leaves.get(&key).into_iter();
        leaf.flat_map(move |leaf| self.blocks_paying(*leaf, network).rev())
    }

    /// What a member's page shows of the address with this key.
    pub(super) fn summary_of(
        &self,
        key: MemberKey,
        network: Option<Network>,
    ) -> Option<MemberAddress> {
        let status = self.status_of(*self.leaves.get(&key)?, network, 0);
        Some(MemberAddress {
            key,
            address: status.address,
            shares: status.shares,
            accepted_blocks: status.blocks.accepted,
            earned: status.earned,
        })
    }

    fn status_of(&self, leaf: Digest, network: Option<Network>, time: u64) -> AddressStatus {
        let mut status = AddressStatus::default();
        for block in self.blocks_paying(leaf, network) {
            status.address.clone_from(&block.address);
            status.blocks.found += 1;
            *status.blocks.count(block.fate) += 1;
            if block.fate == Some(Fate::Accepted) {
                status.earned += block.reward;
            }
        }
        if let Some(Account { totals, .. }) = self.accounts.get(&leaf) {
            let seconds_since = |then: u64| time.saturating_sub(then) as f64 / 1000.0;
            status.address = totals.address.clone().or(status.address);
            status.shares = totals.shares;
            status.guesses = totals.guesses;
            status.last_share_seconds = totals.last_share.map(seconds_since);
        }
        status
    }

    /// Each address that has a share or a block, with the most work first. `time` is the present,
    /// in milliseconds since 1970.
    pub(super) fn status(&self, network: Option<Network>, time: u64) -> Vec<AddressStatus> {
        let has_no_account = |leaf: &&Digest| !self.accounts.contains_key(leaf);
        let leaves = self
            .accounts
            .keys()
            .chain(self.blocks.keys().filter(has_no_account));
        let mut all = Vec::from_iter(leaves.map(|leaf| self.status_of(*leaf, network, time)));
        all.retain(|it| it.shares > 0 || it.blocks.found > 0);
        all.sort_by(|a, b| {
            b.guesses
                .total_cmp(&a.guesses)
                .then_with(|| a.address.cmp(&b.address))
        });
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Element;
    use crate::neptune::header::Guesser;

    fn digest(number: usize) -> Digest {
        Digest([Element::new(number as u64); 5])
    }

    fn add(
        accounts: &mut Accounts,
        number: usize,
        client: usize,
        now: Duration,
    ) -> Result<(), String> {
        let payee = Payee {
            guesser: Guesser::of_generation_address(Digest::ZERO, Digest::ZERO),
            leaf: digest(number),
            label: Some(number.to_string()),
        };
        let client = ClientId::Named(Some(client.to_string()));
        accounts.add(MemberKey::of(digest(number)), &payee, &client, now)
    }

    fn has(accounts: &Accounts, number: usize) -> bool {
        accounts.address_of(MemberKey::of(digest(number))).is_some()
    }

    #[test]
    fn a_client_with_ever_more_addresses_pushes_out_only_its_own() {
        let mut accounts = Accounts::default();
        add(&mut accounts, 0, 0, Duration::ZERO).unwrap();
        for number in 1..=MAX_ACCOUNTS_OF_A_CLIENT {
            add(&mut accounts, number, 1, Duration::ZERO).unwrap();
            accounts.credit(digest(number), number as f64, 0);
        }
        let refusal = add(&mut accounts, 9999, 1, IDLE / 2).unwrap_err();
        assert!(refusal.contains("512 addresses of this client"));
        add(&mut accounts, 9999, 1, IDLE).unwrap();
        assert!(has(&accounts, 0) && !has(&accounts, 1) && has(&accounts, 2));
    }

    #[test]
    fn a_full_list_gives_up_the_idle_address_with_the_least_work() {
        let mut accounts = Accounts::default();
        for number in 0..MAX_ACCOUNTS {
            accounts.add_own(digest(number), None, Duration::ZERO);
            accounts.credit(digest(number), number as f64, 0);
        }
        for number in 0..3 {
            add(&mut accounts, number, 0, Duration::ZERO).unwrap();
        }
        assert!(add(&mut accounts, MAX_ACCOUNTS, 1, IDLE / 2).is_err());
        assert!(accounts.touch(MemberKey::of(digest(0)), IDLE));
        add(&mut accounts, MAX_ACCOUNTS, 1, IDLE).unwrap();
        assert!(has(&accounts, 0) && !has(&accounts, 1) && has(&accounts, 2));
    }

    #[test]
    fn shares_that_come_before_the_earlier_ones_are_read_add_to_them() {
        let mut first_run = Accounts::default();
        first_run.restore(EarlierAccounts::default());
        for number in 1..=3 {
            add(&mut first_run, number, 0, Duration::ZERO).unwrap();
        }
        first_run.credit(digest(1), 16.0, 5);
        first_run.credit(digest(2), 64.0, 5);
        let saved = first_run.take_unsaved().unwrap();
        assert!(saved.len() == 2 && first_run.take_unsaved().is_none());

        let mut second_run = Accounts::default();
        add(&mut second_run, 1, 0, Duration::ZERO).unwrap();
        second_run.credit(digest(1), 128.0, 1000);
        assert!(second_run.take_unsaved().is_none());
        second_run.restore(EarlierAccounts {
            accounts: saved.to_vec(),
            blocks: Vec::new(),
        });
        let rows = second_run.status(None, 3000);
        let rows = rows
            .iter()
            .map(|it| (it.shares, it.guesses, it.last_share_seconds));
        assert_eq!(
            Vec::from_iter(rows),
            [(2, 144.0, Some(2.0)), (1, 64.0, Some(2.995))]
        );
        assert_eq!(second_run.take_unsaved().unwrap().len(), 2);
    }
}
