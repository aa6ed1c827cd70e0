//! A relay's state at one moment.

use crate::miner::{Blocks, Card, Composition, Proofs, RigState, Verdict, Waiting, Work};
use serde::Serialize;

/// A snapshot of the state of a relay and of its rigs, from
/// [`Relay::status`](super::Relay::status).
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RelayStatus {
    /// How the farm is doing. There is none while the relay is starting.
    pub verdict: Option<Verdict>,
    /// The network that the relay serves, such as `main`, once a source has answered.
    pub network: Option<String>,
    /// The time since the relay started.
    pub uptime_seconds: f64,
    /// The puzzle that the relay serves, if there is one.
    pub work: Option<Work>,
    /// How the puzzle's block was composed.
    pub composition: Option<Composition>,
    /// The proofs that rigs are given to mine the puzzle with.
    pub proofs: Proofs,
    /// Why the relay serves no puzzle, if it serves none.
    pub waiting: Option<Waiting>,
    /// Why the relay fails the health check, if it does.
    pub trouble: Option<String>,
    /// The guesses a second of all rigs, measured from their shares.
    pub measured_rate: f64,
    /// The sum of the rates that the rigs report, without rigs that are silent or on standby.
    pub reported_rate: f64,
    /// The farm's rate over its last six hours of running, pauses included. A guest, or a rig that
    /// reports no rate, counts by its shares.
    pub long_rate: f64,
    /// The mean time to a block, at `long_rate`.
    pub expected_block_seconds: Option<f64>,
    /// The mean income at `long_rate`, with the composer's part if our own node composes.
    pub expected_coins_per_day: Option<f64>,
    /// What became of the blocks that rigs have sent to this run.
    pub blocks: Blocks,
    /// When counting began for `counted_blocks`, `expected_blocks` and `luck`, in milliseconds
    /// since 1970. With a state folder they cover all the relay's runs on this network.
    pub counted_since: Option<u64>,
    /// How many blocks rigs have sent since `counted_since`.
    pub counted_blocks: u64,
    /// How many blocks the rigs' guesses since `counted_since` would find on average.
    pub expected_blocks: f64,
    /// `counted_blocks` divided by `expected_blocks`, once there has been a guess.
    pub luck: Option<f64>,
    /// Each rig that the relay has heard from or remembers, sorted by name.
    pub rigs: Vec<RigStatus>,
    /// At an open relay, each address that has a share or a block, across restarts. The address
    /// with the most work comes first. Any other relay has `None`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub addresses: Option<Vec<AddressStatus>>,
}

/// What one address has done at an open relay.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct AddressStatus {
    /// The address, abbreviated. It is `None` for the node's own address.
    pub address: Option<String>,
    /// How many shares were accepted for the address.
    pub shares: u64,
    /// The guesses that those shares stand for, which is the sum of their difficulties.
    pub guesses: f64,
    /// The time since the last share.
    pub last_share_seconds: Option<f64>,
    /// What became of the blocks that pay the address, on the relay's present network.
    pub blocks: Blocks,
    /// The guesser's reward of the accepted blocks, in coins.
    pub earned: f64,
}

/// One rig, as its relay sees it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RigStatus {
    /// The rig's name. A rig of early 0.1.0 gives none, and goes by its IP address.
    pub name: String,
    /// The IP address that the rig last connected from, if the relay was told.
    pub address: Option<String>,
    /// The version of its program, as the rig reports it. Rigs of version 0.1.0 report none.
    pub version: Option<String>,
    /// For a rig that mines for addresses of its own at an open relay, the first of them,
    /// abbreviated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pays: Option<String>,
    /// Whether it is somebody else's rig at an open relay. Such a rig causes no event.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_guest: bool,
    /// What it is doing.
    pub state: RigState,
    /// Why the rig is earning nothing, as it reports that itself.
    pub trouble: Option<String>,
    /// How many of its shares were accepted.
    pub shares: u64,
    /// How many of its shares were refused, by reason.
    pub refused_shares: RefusedShares,
    /// The guesses that one of its shares takes on average. It is `None` for a rig that sends no
    /// reports.
    pub share_difficulty: Option<f64>,
    /// The greatest difficulty that one of its shares has met.
    pub best_share: f64,
    /// Its guesses a second over the last ten minutes, measured from its shares.
    pub measured_rate: f64,
    /// Its guesses a second over the last minute, as the rig reports them.
    pub reported_rate: Option<f64>,
    /// The time since it was last heard from.
    pub last_contact_seconds: f64,
    /// Its cards, as it last reported them.
    pub cards: Vec<Card>,
}

/// Counts of refused shares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RefusedShares {
    /// Shares for an earlier tip, or at a difficulty that no longer holds.
    pub stale: u64,
    /// Shares that had been sent before.
    pub duplicate: u64,
    /// Shares that do not meet their difficulty, or whose ticket is not valid.
    pub invalid: u64,
}
