//! What found blocks add up to, for `blocks` and for the dashboard. The structs are serialised, so
//! renaming a field changes the JSON of both.

use crate::mining::words::{date, fate, time};
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::time::SystemTime;
use tip5_gpu::miner::{Fate, FoundBlock};

/// A count of accepted blocks, and their coins. Blocks of any other fate are left out.
#[derive(Default, Serialize)]
pub struct Sums {
    pub blocks: u64,
    /// The coins for guessing those blocks.
    pub guessed: f64,
    /// The coins for composing them.
    pub composed: f64,
}

impl Sums {
    fn add(&mut self, blocks: u64, guessed: f64, composed: f64) {
        self.blocks += blocks;
        self.guessed += guessed;
        self.composed += composed;
    }
}

/// Test coins are never added to real ones, so each network has its own accounts.
#[derive(Default, Serialize)]
pub struct NetworkAccounts {
    #[serde(flatten)]
    pub all: Sums,
    /// The coins that cannot be spent yet.
    pub locked: f64,
    /// The locked coins, by the month in which they are released, such as `2029-12`.
    pub releases: BTreeMap<String, Release>,
    /// The sums by rig. The key is empty for a rig that had no name.
    pub by_rig: BTreeMap<String, Sums>,
    /// The sums by address. The key is empty for the node's own address.
    pub by_address: BTreeMap<String, Sums>,
}

/// The locked coins that are released in one month.
#[derive(Default, Serialize)]
pub struct Release {
    pub coins: f64,
    /// The day by which all of them are free.
    pub until: String,
}

/// The coins of a block that are locked until [`FoundBlock::locked_until`].
pub fn locked_half(block: &FoundBlock) -> f64 {
    (block.reward + block.composer_reward.unwrap_or(0.0)) / 2.0
}

pub fn is_paid(block: &FoundBlock) -> bool {
    block.fate == Some(Fate::Accepted)
}

/// Adds up the blocks. Each network that has a block gets an entry, even if none was accepted.
pub fn by_network<'a>(
    blocks: impl IntoIterator<Item = &'a FoundBlock>,
) -> BTreeMap<String, NetworkAccounts> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut networks = BTreeMap::<String, NetworkAccounts>::new();
    for block in blocks {
        let accounts = networks.entry(block.network()).or_default();
        if is_paid(block) {
            accounts.add(block);
            if u128::from(block.locked_until()) > now.as_millis() {
                accounts.add_lock(block);
            }
        }
    }
    networks
}

impl NetworkAccounts {
    fn add(&mut self, block: &FoundBlock) {
        let composed = block.composer_reward.unwrap_or(0.0);
        self.all.add(1, block.reward, composed);
        let rig = block.rig.clone().unwrap_or_default();
        self.by_rig
            .entry(rig)
            .or_default()
            .add(1, block.reward, composed);
        let address = block.address.clone().unwrap_or_default();
        self.by_address
            .entry(address)
            .or_default()
            .add(1, block.reward, 0.0);
        // The node chooses whom composing pays, whichever address the guesser's part goes to.
        if composed > 0.0 {
            self.by_address
                .entry(String::new())
                .or_default()
                .add(0, 0.0, composed);
        }
    }

    fn add_lock(&mut self, block: &FoundBlock) {
        let day = date(block.locked_until());
        let month = day[.."YYYY-MM".len()].to_owned();
        let release = self.releases.entry(month).or_default();
        release.coins += locked_half(block);
        release.until = day.max(std::mem::take(&mut release.until));
        self.locked += locked_half(block);
    }
}

/// The coins for guessing, by network.
pub fn earned(networks: &BTreeMap<String, NetworkAccounts>) -> BTreeMap<&str, f64> {
    networks
        .iter()
        .map(|(name, it)| (name.as_str(), it.all.guessed))
        .collect()
}

/// One block's JSON.
pub fn object(block: &FoundBlock) -> serde_json::Value {
    let mut object = json!({
        "time": time(block.time), "network": block.network(), "height": block.height,
        "hash": block.hash, "reward": block.reward, "address": block.address,
        "rig": block.rig, "fate": fate(block.fate), "reason": block.reason,
        "composer_reward": block.composer_reward, "locked_until": time(block.locked_until()),
    });
    if let Some(digest) = block.proof {
        object["proof"] = json!(digest);
    }
    object
}
