//! The methods that only an open relay has.

use super::caller::{Caller, ClientId};
use super::limits::{Allowance, cost};
use super::reply::{Reply, arguments, error, invalid_address};
use super::responder::{OpenDoors, Responder};
use super::served::to_json;
use crate::miner::block::Payee;
use crate::miner::protocol::{self, JoinResult, MAX_MEMBER_ADDRESSES, MemberBlock, MemberKey};
use crate::miner::protocol::{MemberRig, MembersResult, PublicWork, RpcError};
use crate::miner::{Address, FoundBlock, RigStatus, lock};

/// The most rigs and blocks on a member's page.
const MAX_RIGS_SHOWN: usize = 256;
const MAX_BLOCKS_SHOWN: usize = 50;

impl Responder {
    /// Answers one of the methods for members. Returns `None` if the relay is not open, or `method`
    /// is not such a method.
    pub(super) fn call_as_member(
        &self,
        method: &str,
        params: &str,
        caller: &Caller,
    ) -> Option<Reply> {
        let open = self.open.as_ref()?;
        Some(match method {
            protocol::GET_NEWS => self.news(params),
            protocol::GET_WORK => self.work(params, caller),
            protocol::JOIN => self.join_member(open, params, caller),
            protocol::GET_MEMBERS => self.members(open, params, caller),
            _ => return None,
        })
    }

    fn news(&self, params: &str) -> Reply {
        let [last_proof] = arguments(params)?;
        let news = lock(&self.served).news(last_proof);
        Ok(to_json(&news))
    }

    fn work(&self, params: &str, caller: &Caller) -> Reply {
        let [guesser] = arguments(params)?;
        self.charge(caller, Allowance::Requests, cost::HASHING);
        Ok(lock(&self.served).work_for(guesser))
    }

    fn join_member(&self, open: &OpenDoors, params: &str, caller: &Caller) -> Reply {
        let [address]: [String; 1] = arguments(params)?;
        self.charge(caller, Allowance::Requests, cost::SLOW_STEP);
        let (key, payee) = self.read_address(&address)?;
        self.list_address(open, key, &payee, caller)?;
        Ok(to_json(&JoinResult { key }))
    }

    /// Answers `mining_getBlockTemplate` for an address that is not the relay's own. This lets a
    /// miner that was written for a node be a member too.
    pub(super) fn template_for(&self, open: &OpenDoors, address: &str, caller: &Caller) -> Reply {
        self.charge(caller, Allowance::Requests, 2 * cost::HASHING);
        let (key, payee) = self.read_address(address)?;
        // An address that cannot be listed is paid all the same.
        let _ = self.list_address(open, key, &payee, caller);
        Ok(lock(&self.served).template_for(payee.guesser))
    }

    fn read_address(&self, text: &str) -> Result<(MemberKey, Payee), RpcError> {
        let address: Address = text.parse().map_err(invalid_address)?;
        let network = self.chain()?.network;
        let checked = Address::check_networks(std::slice::from_ref(&address), network);
        checked.map_err(|failure| invalid_address(failure.message))?;
        let Some((key, guesser)) = address.member_key().zip(address.derived_guesser()) else {
            return Err(invalid_address(
                "an open relay pays only generation addresses, which start with nolga",
            ));
        };
        Ok((key, Payee::new(guesser, Some(address.to_string()))))
    }

    fn list_address(
        &self,
        open: &OpenDoors,
        key: MemberKey,
        payee: &Payee,
        caller: &Caller,
    ) -> Result<(), RpcError> {
        let now = self.runtime.now();
        if lock(&open.accounts).touch(key, now) {
            return Ok(());
        }
        self.check_limit(caller, Allowance::NewAddresses)?;
        self.charge(caller, Allowance::NewAddresses, 1);
        let client = ClientId::of(caller.address);
        let added = lock(&open.accounts).add(key, payee, &client, now);
        added.map_err(|cause| error(protocol::REFUSED, cause))
    }

    /// Answers `relay_getMembers` with what a member's page shows.
    fn members(&self, open: &OpenDoors, params: &str, caller: &Caller) -> Reply {
        let [mut keys]: [Vec<MemberKey>; 1] = arguments(params)?;
        if keys.len() > MAX_MEMBER_ADDRESSES {
            let cause = format!("a page shows at most {MAX_MEMBER_ADDRESSES} addresses");
            return Err(error(protocol::INVALID_PARAMETERS, cause));
        }
        keys.sort();
        keys.dedup();
        self.charge(caller, Allowance::Requests, cost::SLOW_STEP);

        let served = lock(&self.served);
        let work = served.member_work();
        let proofs_in_use = served.proofs_in_use().in_use;
        let network = served.chain().map(|chain| chain.network);
        drop(served);
        let rigs = lock(&self.farm).status_of_members(&keys, MAX_RIGS_SHOWN, self.runtime.now());
        let accounts = lock(&open.accounts);
        let mut blocks = Vec::new();
        for &key in &keys {
            blocks.extend(accounts.blocks_of(key, network).take(MAX_BLOCKS_SHOWN));
        }
        blocks.sort_by_key(|block| std::cmp::Reverse(block.time));
        blocks.truncate(MAX_BLOCKS_SHOWN);
        let summaries = keys
            .iter()
            .filter_map(|&key| accounts.summary_of(key, network));
        Ok(to_json(&MembersResult {
            network: network.map(|it| it.to_string()),
            waiting: work.as_ref().err().map(ToString::to_string),
            work: work.ok().flatten().map(|work| PublicWork {
                height: work.height,
                difficulty: work.difficulty,
                reward: work.reward,
                proofs_in_use,
            }),
            addresses: summaries.collect(),
            rigs: rigs.into_iter().map(rig_for_its_owner).collect(),
            blocks: blocks.into_iter().map(block_for_its_owner).collect(),
        }))
    }
}

fn rig_for_its_owner(rig: RigStatus) -> MemberRig {
    let refused = rig.refused_shares;
    MemberRig {
        name: rig.name,
        state: rig.state,
        trouble: rig.trouble,
        shares: rig.shares,
        refused_shares: refused.stale + refused.duplicate + refused.invalid,
        measured_rate: rig.measured_rate,
        reported_rate: rig.reported_rate,
        last_contact_seconds: rig.last_contact_seconds,
        cards: rig.cards.len(),
        mining_cards: rig.cards.iter().filter(|it| it.is_mining()).count(),
    }
}

fn block_for_its_owner(block: &FoundBlock) -> MemberBlock {
    // A rig that gives no name is recorded by its IP address, which the page must not show.
    let is_a_name = |rig: &String| rig.parse::<std::net::IpAddr>().is_err();
    MemberBlock {
        time: block.time,
        height: block.height,
        hash: block.hash,
        reward: block.reward,
        rig: block.rig.clone().filter(is_a_name),
        fate: block.fate,
    }
}
