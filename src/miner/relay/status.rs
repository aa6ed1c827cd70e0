//! A relay's state at one moment.

use crate::miner::{Blocks, Card, Composition, Proofs, Verdict, Waiting, Work};
use serde::Serialize;

/// A relay's state, and its rigs'.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RelayStatus {
    /// How the farm is doing. There is none while the relay is starting.
    pub verdict: Option<Verdict>,
    /// The network that it serves, such as `main`, once a source has answered.
    pub network: Option<String>,
    /// The time since it started.
    pub uptime_seconds: f64,
    /// The puzzle that it serves, if there is one.
    pub work: Option<Work>,
    /// How the puzzle's block was composed.
    pub composition: Option<Composition>,
    /// The proofs that its rigs are given for that puzzle.
    pub proofs: Proofs,
    /// Why it serves none, if it does not.
    pub waiting: Option<Waiting>,
    /// Why it fails the health check, if it does.
    pub trouble: Option<String>,
    /// The guesses a second of all rigs, by their shares.
    pub measured_rate: f64,
    /// The same by their own word, without those that are silent or on standby.
    pub reported_rate: f64,
    /// The farm's rate over its last six hours of running, pauses included. A guest, or a rig that
    /// reports no rate, counts by its shares.
    pub long_rate: f64,
    /// The mean time to a block, at that rate.
    pub expected_block_seconds: Option<f64>,
    /// The mean income at that rate, with the composer's part if our own node composes.
    pub expected_coins_per_day: Option<f64>,
    /// What became of the blocks that rigs have sent to this run.
    pub blocks: Blocks,
    /// When it began to count the three figures below, in milliseconds since 1970. With a state
    /// folder they cover all its runs on this network.
    pub counted_since: Option<u64>,
    /// How many blocks rigs have sent since then.
    pub counted_blocks: u64,
    /// How many blocks their guesses since then would find on average.
    pub expected_blocks: f64,
    /// The first of those two numbers over the second, once there has been a guess.
    pub luck: Option<f64>,
    /// Each rig that it has heard from or remembers, by name.
    pub rigs: Vec<RigStatus>,
    /// If it is open: each address that has a share or a block, across restarts. The one with the
    /// most work comes first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub addresses: Option<Vec<AddressStatus>>,
}

/// What one address has done at an open relay.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct AddressStatus {
    /// The address, abbreviated. The node's own has no text.
    pub address: Option<String>,
    /// How many shares were accepted for it.
    pub shares: u64,
    /// The guesses that those stand for.
    pub guesses: f64,
    /// The time since the last of them.
    pub last_share_seconds: Option<f64>,
    /// What became of the blocks that pay it, on the relay's present network.
    pub blocks: Blocks,
    /// The coins of those that were accepted.
    pub earned: f64,
}

/// One rig, as its relay sees it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RigStatus {
    /// Its name. A rig of the first release goes by its address.
    pub name: String,
    /// Where it last connected from.
    pub address: Option<String>,
    /// The version of its program, by its own word. The first two releases give none.
    pub version: Option<String>,
    /// At an open relay, the first address that it mines for, abbreviated, if it has its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pays: Option<String>,
    /// Whether it is somebody else's rig at an open relay. Such a rig causes no event.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_guest: bool,
    /// What it is doing.
    pub state: RigState,
    /// Why it is earning nothing, by its own word.
    pub trouble: Option<String>,
    /// How many of its shares were accepted.
    pub shares: u64,
    /// How many were not.
    pub refused_shares: RefusedShares,
    /// The guesses that one of its shares takes on average.
    pub share_difficulty: Option<f64>,
    /// The greatest difficulty that one of them has met.
    pub best_share: f64,
    /// Its guesses a second over ten minutes, by its shares.
    pub measured_rate: f64,
    /// Its guesses a second over a minute, by its own word.
    pub reported_rate: Option<f64>,
    /// The time since it was last heard from.
    pub last_contact_seconds: f64,
    /// Its cards, as it last reported them.
    pub cards: Vec<Card>,
}

/// What a relay's rig is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RigState {
    /// Mining this relay's work.
    Mining,
    /// In touch, but with no puzzle or no working device.
    Waiting,
    /// Mining for another source.
    Standby,
    /// Not heard from for 30 s, or since the relay restarted.
    Silent,
}

/// Counts of refused shares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RefusedShares {
    /// For an earlier tip, or at a difficulty that no longer holds.
    pub stale: u64,
    /// Sent before.
    pub duplicate: u64,
    /// They do not meet their difficulty.
    pub invalid: u64,
}
