//! Hands a running rig or relay the new content of its token and address files.

use super::addresses::{self, AddressSource};
use super::log_line::Log;
use super::miner::Miner;
use super::tokens::{self, TokenSource};
use super::watched::Watched;
use anyhow::{Result, ensure};
use std::sync::Arc;
use std::time::Duration;
use tip5_gpu::miner::Access;

const INTERVAL: Duration = Duration::from_millis(500);

/// The values of `--token` and `--address`.
#[derive(Default)]
pub struct CredentialFlags {
    pub tokens: Vec<TokenSource>,
    pub addresses: Vec<AddressSource>,
}

impl CredentialFlags {
    /// Watches the files until the process ends. New tokens go to the miner, which offers them to
    /// its sources, and into a relay's `access`, which demands them of its rigs.
    pub fn watch(mut self, miner: Miner, access: Option<Arc<Access>>, log: Log) {
        let has_files = self.tokens.iter().any(Watched::can_change)
            || self.addresses.iter().any(Watched::can_change);
        if !has_files {
            return;
        }
        let tell = move |message| log.notice(message);
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(INTERVAL);
                if refresh_all(&mut self.tokens, tokens::list, &tell) {
                    let tokens = tokens::merge(&self.tokens);
                    let count = tokens.len();
                    if let Some(access) = &access {
                        access.require_tokens(tokens.clone());
                    }
                    miner.set_tokens(tokens);
                    tell(format!("the tokens have changed, and now number {count}"));
                }
                if refresh_all(&mut self.addresses, addresses::list_file, &tell) {
                    tell(match self.hand_over_addresses(&miner) {
                        Ok(count) => format!("the addresses have changed, and now number {count}"),
                        Err(error) => format!("the addresses stay as they were, as {error:#}"),
                    });
                }
            }
        });
    }

    /// Gives the miner the addresses that the flags hold now, and returns how many there are.
    fn hand_over_addresses(&self, miner: &Miner) -> Result<usize> {
        let addresses = addresses::merge(&self.addresses);
        let count = addresses.len();
        // With none, blocks would pay the node or the relay, which may be somebody else's.
        ensure!(count > 0, "none would be left");
        miner.set_addresses(addresses)?;
        Ok(count)
    }
}

/// Reads each source's file again, and returns whether any has new content. A bad file is reported
/// through `tell`.
fn refresh_all<T>(
    sources: &mut [Watched<T>],
    parse: fn(&str) -> Result<T>,
    tell: &impl Fn(String),
) -> bool {
    let mut has_changed = false;
    for source in sources {
        match source.refresh(parse) {
            Ok(is_new) => has_changed |= is_new,
            Err(error) => tell(format!(
                "bad {}: {error:#}; what it held before stays in force",
                source.name
            )),
        }
    }
    has_changed
}
