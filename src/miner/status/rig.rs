//! A rig's state at one moment.

use super::{Fate, Verdict, Waiting};
use crate::Digest;
use serde::Serialize;

/// A rig's state. Its verdict and its estimates are at most a second old, and the other fields at
/// most a tenth of a second.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The rig's name.
    pub name: String,
    /// The version of this library.
    pub version: String,
    /// How well the rig is doing, and why. It is `None` while the rig is starting.
    pub verdict: Option<Verdict>,
    /// The network that it mines on, such as `main`, once a source has answered. A demo has none.
    pub network: Option<String>,
    /// The time since the rig started.
    pub uptime_seconds: f64,
    /// The time since the rig's first device was ready.
    pub mining_seconds: f64,
    /// The part of `mining_seconds`, from 0 to 1, in which the rig was paused or had no work.
    pub idle_share: f64,
    /// The percentage of time that a device is set to work, from 1 to 100. If the devices differ,
    /// this is the highest.
    pub intensity: u8,
    /// The puzzle that is being mined, if there is one.
    pub work: Option<Work>,
    /// How the puzzle's block was composed.
    pub composition: Option<Composition>,
    /// The proofs that the puzzle is mined with.
    pub proofs: Proofs,
    /// Why the rig is not mining, or `None` if it is.
    pub waiting: Option<Waiting>,
    /// Why the rig fails the health check, or `None` if it passes. A short spell with no puzzle
    /// does not fail it.
    pub trouble: Option<String>,
    /// The rates of all devices together.
    pub rates: Rates,
    /// The guesses a second over its last six hours of running, pauses included.
    pub long_rate: f64,
    /// The mean time to find a block, at `long_rate`.
    pub expected_block_seconds: Option<f64>,
    /// The mean income at `long_rate`. It includes the composer's part if our own node composes.
    pub expected_coins_per_day: Option<f64>,
    /// What became of the blocks that this run has found.
    pub blocks: Blocks,
    /// When the rig began to count `counted_blocks`, `expected_blocks` and `shares`, in
    /// milliseconds since 1970. With a state folder, these cover all its runs on this network.
    pub counted_since: Option<u64>,
    /// How many blocks the rig has found since `counted_since`.
    pub counted_blocks: u64,
    /// How many blocks its guesses since `counted_since` would find on average.
    pub expected_blocks: f64,
    /// `counted_blocks` divided by `expected_blocks`, so 1 is average luck. It is `None` until the
    /// rig has made a guess.
    pub luck: Option<f64>,
    /// The guesses that came near to being a block.
    pub shares: Shares,
    /// Each device, by its number.
    pub devices: Vec<DeviceStatus>,
}

/// Counts of shares. A share is a guess that meets an easier threshold than a block's. It earns
/// nothing, but shows that the devices work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Shares {
    /// How many shares have been found.
    pub found: u64,
    /// How many shares a relay has refused in this run.
    pub refused: u64,
    /// The guesses that a share takes on average. It is `None` until the rig's rate is known.
    pub difficulty: Option<f64>,
    /// The greatest difficulty that any share has met. A share that met the puzzle's difficulty
    /// would be a block.
    pub best: f64,
}

/// The puzzle that is being mined.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Work {
    /// The `HOST:PORT` or URL of the node or relay that gave the puzzle. A demo has none.
    pub node: Option<String>,
    /// The block's height, or zero in a demo.
    pub height: u64,
    /// The hash of the block that it extends.
    pub parent: Digest,
    /// The guesses that a block takes on average.
    pub difficulty: f64,
    /// What the block pays its guesser, in coins.
    pub reward: f64,
    /// The timestamp that we gave the block, in milliseconds since 1970, if we gave it one.
    pub restamped: Option<u64>,
    /// How many headers, each a pair of a timestamp and an address, are searched together.
    /// `difficulty` and `restamped` are those of the first header.
    pub headers: usize,
}

/// What is known of how the block that is being mined was composed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Composition {
    /// Who composed the block. That is known only where the prover's service, `tip5-prover serve`,
    /// runs beside the node.
    pub composer: Option<Composer>,
    /// The time from the arrival of the block's parent to the arrival of its proposal, if we saw
    /// both.
    pub seconds: Option<f64>,
    /// If our own node composed the block: the least that it is paid for that, in coins.
    pub composer_reward: Option<f64>,
}

/// Who composed a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Composer {
    /// Our own node: the prover's service on this machine proved the block.
    Ours,
    /// Someone else: the prover's service runs on this machine, and did not prove the block.
    Other,
}

/// The proofs that the present block is mined with.
///
/// A block's hash depends on its STARK proof, and its composer can make many proofs of one block.
/// Those beyond the composer's first are *further proofs*. With many of them, a guess takes about
/// one permutation in place of eight. They come from `tip5-prover serve` beside a composing node,
/// or from a relay.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Proofs {
    /// How many proofs are in use, the composer's own included. It is zero while there is no
    /// puzzle.
    pub in_use: usize,
    /// Why there are no further proofs, if there are none and the cause is known.
    pub lack: Option<String>,
}

/// Guesses a second, by the wall clock, so pauses count. No mean reaches back to before the device
/// was ready.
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
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            last_10s: self.last_10s + other.last_10s,
            last_60s: self.last_60s + other.last_60s,
            last_15m: self.last_15m + other.last_15m,
            average: self.average + other.average,
        }
    }
}

/// Counts of found blocks, by their fate. Outside a demo, `found` is the sum of the other fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Blocks {
    /// All the blocks that were found.
    pub found: u64,
    /// Those that are still being sent, and have no fate yet.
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
    pub(crate) fn add_pending(&mut self) {
        self.found += 1;
        self.pending += 1;
    }

    /// The counter of blocks with this fate. `None` gives that of the pending blocks.
    pub(crate) fn count(&mut self, fate: Option<Fate>) -> &mut u64 {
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
    /// The device's short name: `#` and its number among the [`devices`](crate::devices), or `cpu`.
    pub label: String,
    /// Its name, empty until it has been opened.
    pub name: String,
    /// The name of the kernel that it runs, empty until it has been opened.
    pub kernel: String,
    /// Its PCI address, such as `0000:01:00.0`, where the driver gives it.
    pub pci_bus_id: Option<String>,
    /// What it is doing.
    pub state: DeviceState,
    /// Its rates.
    pub rates: Rates,
    /// The percentage of time that it is set to work, from 1 to 100.
    pub intensity: u8,
    /// How often it has failed.
    pub faults: u64,
    /// Whether it is paused until it has cooled.
    pub is_too_hot: bool,
    /// What its sensors last read.
    #[serde(flatten)]
    pub reading: Reading,
}

/// What a device's sensors read. The library reads no sensor itself, so these values come from the
/// caller, through [`Rig::set_device_sensors`](crate::miner::Rig::set_device_sensors).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reading {
    /// The device's temperature.
    pub celsius: Option<f64>,
    /// The power that it draws.
    pub watts: Option<f64>,
    /// The speed of its fan, from 0 to 100.
    pub fan_percent: Option<f64>,
    /// Whether the device has suspended itself for lack of work, and so gives no reading.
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
    /// Paused, alone or together with the whole rig.
    Paused,
    /// Waiting to be opened again after a fault.
    Failed,
}
