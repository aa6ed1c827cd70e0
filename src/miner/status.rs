//! A rig's state at one moment, and the meter behind its rates.

use super::block::ProofSet;
use super::{Fate, Waiting};
use crate::Digest;
use serde::Serialize;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// A rig's state, at most a tenth of a second old.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Status {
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
    /// The proofs that the puzzle is mined with.
    pub proofs: Proofs,
    /// Why it is not mining, if it is not.
    pub waiting: Option<Waiting>,
    /// Why it is earning nothing, if it is not. A short spell with no puzzle is no trouble.
    pub trouble: Option<String>,
    /// The rates of all devices together.
    pub rates: Rates,
    /// The mean time to a block, at the last minute's rate.
    pub expected_block_seconds: Option<f64>,
    /// The mean income, at the last minute's rate.
    pub expected_coins_per_day: Option<f64>,
    /// What became of the blocks that it found.
    pub blocks: Blocks,
    /// How many blocks its guesses so far would find on average.
    pub expected_blocks: f64,
    /// The blocks that it found over that number, once it has made a guess.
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
    /// Those that a relay refused.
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

impl Work {
    /// The mean seconds to a block at this rate, and the coins a day. A demo pays none.
    pub(super) fn outlook(work: Option<&Self>, rate: f64) -> (Option<f64>, Option<f64>) {
        let work = work.filter(|_| rate > 0.0);
        let coins = |work: &Self| work.reward * rate * 86_400.0 / work.difficulty;
        let paid = work.filter(|work| work.node.is_some());
        (work.map(|work| work.difficulty / rate), paid.map(coins))
    }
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

const LONGEST_WINDOW: Duration = Duration::from_secs(15 * 60);

/// Counts guesses, and keeps the total at each second of the longest window.
pub(super) struct RateMeter {
    start: Instant,
    total: u128,
    samples: VecDeque<(Instant, u128)>,
}

impl RateMeter {
    pub(super) fn new(start: Instant) -> Self {
        Self {
            start,
            total: 0,
            samples: [(start, 0)].into(),
        }
    }

    pub(super) fn add(&mut self, guesses: u64) {
        self.total += u128::from(guesses);
    }

    /// The rates at `now`. It must be called at least about once a second.
    pub(super) fn read(&mut self, now: Instant) -> Rates {
        if (self.samples.back()).is_none_or(|last| now - last.0 >= Duration::from_secs(1)) {
            self.samples.retain(|(at, _)| now - *at <= LONGEST_WINDOW);
            self.samples.push_back((now, self.total));
        }
        let since = |(at, total): (Instant, u128)| match now - at {
            Duration::ZERO => 0.0,
            span => (self.total - total) as f64 / span.as_secs_f64(),
        };
        let over = |window| {
            let first = self.samples.partition_point(|(at, _)| now - *at > window);
            self.samples.get(first).copied().map_or(0.0, since)
        };
        Rates {
            last_10s: over(Duration::from_secs(10)),
            last_60s: over(Duration::from_secs(60)),
            last_15m: over(LONGEST_WINDOW),
            average: since((self.start, 0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_window_sees_its_own_past_and_memory_is_bounded() {
        let start = Instant::now();
        let mut meter = RateMeter::new(start);
        let mut rates = meter.read(start);
        assert_eq!(rates, Rates::default());
        for second in 1..=1800 {
            meter.add(if second <= 1770 { 900 } else { 0 });
            rates = meter.read(start + Duration::from_secs(second));
            assert!(second != 3 || rates.last_15m == 900.0);
        }
        let windows = [rates.last_10s, rates.last_60s, rates.last_15m];
        assert_eq!((windows, rates.average), ([0.0, 450.0, 870.0], 885.0));
        assert_eq!(meter.samples.len(), 901);
    }
}
