//! The *logbook* is what a rig or a relay keeps of its own past, across restarts: its rate over the
//! last day, its shares and its luck. Nothing here reads a clock.

mod chart;
mod roll;

pub use chart::RatePoint;
pub(super) use roll::{ForgetOrder, RIG_MEMORY, RememberedRig, Roll};

use super::shares::difficulty_met;
use super::{FoundBlock, Reason};
use crate::Digest;
use chart::Chart;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};

/// The most blocks of one run that are kept in memory. The state folder has them all.
const MAX_BLOCKS: usize = 4096;

/// The recent past of a rig or a relay.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct History {
    /// The rate over the last 24 hours, as up to 360 means, oldest first. There is no point for a
    /// time in which the program was not running.
    pub rates: Vec<RatePoint>,
    /// The newest blocks that this run has found or given a new fate, even if the state folder could
    /// not take them. [`FoundBlock::all`] has those of every run.
    pub blocks: Vec<FoundBlock>,
}

/// The work that has been done since the logbook last took it.
#[derive(Default)]
pub(super) struct WorkDone {
    pub(super) guesses: f64,
    /// How many blocks those guesses find on average.
    pub(super) expected_blocks: f64,
    pub(super) shares: u64,
    /// The greatest difficulty that one of those shares has met.
    pub(super) best_share: f64,
    /// For a relay, its rigs' guesses a second by their shares.
    pub(super) measured_rate: Option<f64>,
}

impl WorkDone {
    pub(super) fn add_share(&mut self, hash: Digest) {
        self.shares += 1;
        self.best_share = self.best_share.max(difficulty_met(hash));
    }
}

/// All the work on one network. The names of the fields are names on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Totals {
    /// When counting began, in milliseconds since 1970.
    pub(super) since: u64,
    pub(super) shares: u64,
    pub(super) best_share: f64,
    pub(super) expected_blocks: f64,
    pub(super) blocks: u64,
}

impl Totals {
    /// The number of blocks found, divided by the number expected. It is `None` before any guess.
    pub(super) fn luck(&self) -> Option<f64> {
        (self.expected_blocks > 0.0).then(|| self.blocks as f64 / self.expected_blocks)
    }

    fn add(&mut self, other: Self) {
        self.since = self.since.min(other.since);
        self.shares = self.shares.saturating_add(other.shares);
        self.best_share = self.best_share.max(other.best_share);
        self.expected_blocks += other.expected_blocks;
        self.blocks = self.blocks.saturating_add(other.blocks);
    }
}

/// All that one rig or relay leaves for its next run.
#[derive(Default)]
pub(super) struct SavedLogbook {
    pub(super) chart: Vec<RatePoint>,
    /// By the network's name.
    pub(super) totals: BTreeMap<String, Totals>,
    pub(super) roll: Roll,
    /// The alarms that have had no all-clear.
    pub(super) alarms: Vec<Reason>,
    /// When the prover's service last answered, in milliseconds since 1970.
    pub(super) prover_heard: Option<u64>,
}

#[derive(Default)]
pub(super) struct Logbook {
    pub(super) chart: Chart,
    /// By the network's name, as luck on a test chain says nothing of mainnet.
    pub(super) totals: BTreeMap<String, Totals>,
    blocks: VecDeque<FoundBlock>,
}

impl Logbook {
    /// Adds to a network's totals.
    pub(super) fn count(&mut self, network: &str, more: Totals) {
        match self.totals.get_mut(network) {
            Some(totals) => totals.add(more),
            None => _ = self.totals.insert(network.to_owned(), more),
        }
    }

    /// Notes a block that is new, or whose record has changed.
    pub(super) fn note_block(&mut self, record: &FoundBlock) {
        match self.blocks.iter_mut().rfind(|old| old.hash == record.hash) {
            Some(old) => old.clone_from(record),
            None => self.blocks.push_back(record.clone()),
        }
        if self.blocks.len() > MAX_BLOCKS {
            self.blocks.pop_front();
        }
    }

    pub(super) fn history(&self) -> History {
        History {
            rates: self.chart.points(),
            blocks: self.blocks.iter().cloned().collect(),
        }
    }
}
