//! A rig's state at one moment.

use super::block::ProofSet;
use super::{Fate, Verdict, Waiting};
use crate::Digest;
use serde::Serialize;

/// A rig's state. Its verdict and its estimates are at most a second old, and the rest a tenth.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The rig's name.
    pub name: String,
    /// The version of this library.
    pub version: String,
    /// How it is doing. There is none while it is starting.
    pub verdict: Option<Verdict>,
    /// The network that it mines on, such as `main`, once a source has answered. A demo has none.
    pub network: Option<String>,
    /// The time since the rig started.
    pub uptime_seconds: f64,
    /// The time since its first device was ready.
    pub mining_seconds: f64,
    /// The share of that time, from 0 to 1, in which it was waiting.
    pub idle_share: f64,
    /// From 1 to 100. If the devices differ, it is the highest.
    pub intensity: u8,
    /// The puzzle, if there is one.
    pub work: Option<Work>,
    /// How the puzzle's block was composed.
    pub composition: Option<Composition>,
    /// The proofs that the puzzle is mined with.
    pub proofs: Proofs,
    /// Why it is not mining, if it is not.
    pub waiting: Option<Waiting>,
    /// Why it fails the health check, if it does. A short spell with no puzzle is no trouble.
    pub trouble: Option<String>,
    /// The rates of all devices together.
    pub rates: Rates,
    /// The guesses a second over its last six hours of running, pauses included.
    pub long_rate: f64,
    /// The mean time to a block, at that rate.
    pub expected_block_seconds: Option<f64>,
    /// The mean income at that rate, with the composer's part if our own node composes.
    pub expected_coins_per_day: Option<f64>,
    /// What became of the blocks that this run has found.
    pub blocks: Blocks,
    /// When it began to count the figures below, in milliseconds since 1970. With a state folder
    /// they cover all its runs on this network.
    pub counted_since: Option<u64>,
    /// How many blocks it has found since then.
    pub counted_blocks: u64,
    /// How many blocks its guesses since then would find on average.
    pub expected_blocks: f64,
    /// The first of those two numbers over the second, once it has made a guess.
    pub luck: Option<f64>,
    /// Its guesses that came near a block.
    pub shares: Shares,
    /// Each device, by its number.
    pub devices: Vec<DeviceStatus>,
}

/// Guesses that met an easier threshold than a block's. They earn nothing, but show that the
/// devices work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Shares {
    /// All of them.
    pub found: u64,
    /// Those that a relay has refused in this run.
    pub refused: u64,
    /// The guesses that one takes on average, once the rate is known.
    pub difficulty: Option<f64>,
    /// The greatest difficulty that one has met. At the puzzle's, it would be a block.
    pub best: f64,
}

/// The puzzle that is being mined.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Work {
    /// Where it came from. A demo has no node.
    pub node: Option<String>,
    /// The block's height, or zero in a demo.
    pub height: u64,
    /// The hash of the block that it extends.
    pub parent: Digest,
    /// The guesses that it takes on average.
    pub difficulty: f64,
    /// What it pays, in coins.
    pub reward: f64,
    /// The timestamp that we gave it, in milliseconds since 1970, if we gave it one.
    pub restamped: Option<u64>,
    /// How many pairs of a timestamp and an address are searched together. The difficulty and
    /// the timestamp above are the first one's.
    pub headers: usize,
}

/// What is known of how the block that is being mined was composed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Composition {
    /// Who composed it. That is known only where `tip5-prover serve` runs beside the node.
    pub composer: Option<Composer>,
    /// The time from its parent's arrival to its own, if both were seen.
    pub seconds: Option<f64>,
    /// If it is ours: the least that it pays our node for composing it, in coins.
    pub composer_reward: Option<f64>,
}

/// Who composed a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Composer {
    /// The prover's service on this machine proved it.
    Ours,
    /// That service runs, and did not prove it.
    Other,
}

/// The proofs of the block that is being mined. With many, a guess takes about one permutation in
/// place of eight. They come from `tip5-prover serve` beside a composing node, or from a relay.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Proofs {
    /// How many are in use, the composer's own included. It is zero while there is no puzzle.
    pub in_use: usize,
    /// Why there are no further ones, if there are none and that is known.
    pub lack: Option<String>,
}

impl Proofs {
    pub(super) fn of(set: &ProofSet) -> Self {
        Self {
            in_use: 1 + set.further.len(),
            lack: set.lack.as_deref().map(str::to_owned),
        }
    }
}

/// Guesses a second, by the wall clock. A window never reaches back before the device was ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rates {
    /// Over ten seconds.
    pub last_10s: f64,
    /// Over a minute.
    pub last_60s: f64,
    /// Over 15 minutes.
    pub last_15m: f64,
    /// Since the device was first ready.
    pub average: f64,
}

impl Rates {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            last_10s: self.last_10s + other.last_10s,
            last_60s: self.last_60s + other.last_60s,
            last_15m: self.last_15m + other.last_15m,
            average: self.average + other.average,
        }
    }
}

/// Counts of blocks. Outside a demo, `found` is the sum of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Blocks {
    /// All of them.
    pub found: u64,
    /// Still being sent.
    pub pending: u64,
    /// See [`Fate::Accepted`].
    pub accepted: u64,
    /// See [`Fate::Rejected`].
    pub rejected: u64,
    /// See [`Fate::Stale`].
    pub stale: u64,
    /// See [`Fate::Orphaned`].
    pub orphaned: u64,
}

impl Blocks {
    pub(super) fn add_pending(&mut self) {
        self.found += 1;
        self.pending += 1;
    }

    pub(super) fn count(&mut self, fate: Option<Fate>) -> &mut u64 {
        match fate {
            None => &mut self.pending,
            Some(Fate::Accepted) => &mut self.accepted,
            Some(Fate::Rejected) => &mut self.rejected,
            Some(Fate::Stale) => &mut self.stale,
            Some(Fate::Orphaned) => &mut self.orphaned,
        }
    }
}

/// One device of a rig.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DeviceStatus {
    /// What people call it: `#` and its number among the [`devices`](crate::devices), or `cpu`.
    pub label: String,
    /// Its name, empty until it has been opened.
    pub name: String,
    /// Its kernel, empty until it has been opened.
    pub kernel: String,
    /// Its PCI address, such as `0000:01:00.0`, where the driver gives it.
    pub pci_bus_id: Option<String>,
    /// What it is doing.
    pub state: DeviceState,
    /// Its rates.
    pub rates: Rates,
    /// From 1 to 100.
    pub intensity: u8,
    /// How often it has failed.
    pub faults: u64,
    /// Whether it is paused until it has cooled.
    pub is_too_hot: bool,
    /// What its sensors last read.
    #[serde(flatten)]
    pub reading: Reading,
}

/// What a device's sensors read. The library reads none, but can be [told](super::Rig::set_device_sensors).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reading {
    /// Its temperature.
    pub celsius: Option<f64>,
    /// Its power.
    pub watts: Option<f64>,
    /// The speed of its fan, from 0 to 100.
    pub fan_percent: Option<f64>,
    /// Whether it has suspended itself for lack of work, and so gives no reading.
    #[serde(skip)]
    pub is_asleep: bool,
}

/// What a device is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeviceState {
    /// Being opened and tested.
    #[default]
    Starting,
    /// Searching.
    Mining,
    /// Ready, with no puzzle.
    Waiting,
    /// Paused, alone or with the rig.
    Paused,
    /// Waiting to be opened again after a fault.
    Failed,
}
