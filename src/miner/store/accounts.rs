//! `shares.json`, in version 1 of the state folder's format: an open relay's shares by address.
//!
//! It holds no IP address and no rig's name.

use super::format::VERSION;
use super::{Skipped, Store, Survives, to_json};
use crate::miner::FoundBlock;
use crate::miner::protocol::MemberKey;
use crate::{Digest, Result};
use serde::{Deserialize, Serialize};

const ACCOUNTS: &str = "shares.json";

/// What one address has done at an open relay. The names of the fields are names on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::miner) struct ShareAccount {
    /// The leaf of the address in a header's tree.
    pub(in crate::miner) payee: Digest,
    /// The address's key. It is known once a member has given the whole address.
    pub(in crate::miner) key: Option<MemberKey>,
    /// Abbreviated. The node's own address has no text.
    pub(in crate::miner) address: Option<String>,
    pub(in crate::miner) shares: u64,
    /// The guesses that those shares stand for.
    pub(in crate::miner) guesses: f64,
    /// When the last share came, in milliseconds since 1970.
    pub(in crate::miner) last_share: Option<u64>,
}

/// What the state folder has of an open relay's earlier runs.
#[derive(Default)]
pub(in crate::miner) struct EarlierAccounts {
    pub(in crate::miner) accounts: Vec<ShareAccount>,
    /// Every block that is recorded, oldest first.
    pub(in crate::miner) blocks: Vec<FoundBlock>,
}

#[derive(Serialize, Deserialize)]
struct AccountsFile<A> {
    version: u32,
    addresses: A,
}

impl Store {
    pub(super) fn accounts(&self, skipped: &mut Skipped) -> Result<EarlierAccounts> {
        let blocks = self.history(skipped)?;
        // A failed chore is done again. Return nothing now, or the totals would be added twice.
        if let Some(failure) = skipped.failure.take() {
            return Err(failure);
        }
        let file = self.read_or_set_aside(&self.root.join(ACCOUNTS), "shares", skipped)?;
        let accounts = file.map_or_else(Vec::new, |it: AccountsFile<_>| it.addresses);
        Ok(EarlierAccounts { accounts, blocks })
    }

    pub(super) fn save_accounts(&self, accounts: &[ShareAccount]) -> Result<()> {
        let path = self.root.join(ACCOUNTS);
        if self.is_of_later_format(&path)? {
            return Ok(());
        }
        let content = to_json(&AccountsFile {
            version: VERSION,
            addresses: accounts,
        });
        self.write(&path, &content, Survives::PowerCut)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::miner::store::SystemDisk;
    use std::fs;
    use std::sync::Arc;

    #[test]
    fn the_file_keeps_its_form_and_one_that_cannot_be_read_is_not_lost() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(Arc::new(SystemDisk::default()), folder.path());
        let text_of = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        // Writes `text` as the file, reads it and saves it again. Returns the accounts and any
        // warning.
        let read_and_save = |text: &str| {
            fs::write(folder.path().join(ACCOUNTS), text).unwrap();
            let mut skipped = Skipped::default();
            let accounts = store.accounts(&mut skipped).unwrap().accounts;
            store.save_accounts(&accounts).unwrap();
            (accounts, skipped.warnings.concat())
        };

        let (accounts, warning) = read_and_save(&format!("\u{feff}{}", test_support::SHARES_1));
        assert_eq!(
            (accounts.len(), accounts[0].shares, warning.as_str()),
            (2, 1234, "")
        );
        assert_eq!(text_of(ACCOUNTS), test_support::SHARES_1.trim_end());

        let torn = &test_support::SHARES_1[..100];
        assert!(read_and_save(torn).1.contains("counted afresh"));
        assert_eq!(text_of("shares.damaged"), torn);

        let later = r#"{"version":2}"#;
        assert!(read_and_save(later).1.contains("needs a newer program"));
        assert_eq!(text_of(ACCOUNTS), later);
    }
}
