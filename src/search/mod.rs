//! A search as any device sees it: what it looks for, how it is cut into runs, and what it gives.
//!
//! - A *counter* is element 0 of a nonce, the only element that a search varies.
//! - The *head* is a puzzle that every nonce goes through first. A search may have none.
//! - A *tail* is a puzzle with a threshold. The head's result goes through each tail.
//! - A *stem* is the first steps that neighbouring tails have in common.
//! - A *sibling* is a digest that each tail's result is hashed with, in one last step.
//! - A *pair* is one counter with one tail. It makes one *guess*, or one for each sibling.
//! - A *hit* is a guess whose hash is at or under its tail's threshold.
//! - A *run* is the pairs that a device is given at once. Once checked, it becomes a [`Batch`].

mod goal;
mod runs;

pub(crate) use goal::{Claim, Goal, Guess, MAX_HITS, MAX_SIBLINGS, MAX_TAILS};
pub(crate) use runs::{Run, RunLimits, Runs};

use crate::{Digest, Element};
use std::ops::Range;

/// Which nonces a search tries.
///
/// Element 0 of a nonce is its *counter*, which runs over a range. The other four elements are the
/// same in every nonce of the search.
#[derive(Clone, Debug)]
#[must_use]
pub struct SearchOptions {
    pub(crate) nonce: Digest,
    pub(crate) counters: Range<u64>,
}

impl SearchOptions {
    /// Tries every counter from 0 to p − 1, in a nonce that is otherwise zero.
    pub fn new() -> Self {
        Self {
            nonce: Digest::ZERO,
            counters: 0..Element::MODULUS,
        }
    }

    /// Takes elements 1–4 of every nonce from this digest. Its element 0 is ignored, as the counter
    /// goes there.
    pub fn nonce(mut self, nonce: Digest) -> Self {
        self.nonce = nonce;
        self
    }

    /// Tries only these counters. They are canonical values, so the range must end at or before p,
    /// [`Element::MODULUS`].
    pub fn counters(mut self, counters: Range<u64>) -> Self {
        self.counters = counters;
        self
    }
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// A nonce whose hash is at or under the threshold, as the CPU has confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hit {
    /// Element 0 of the nonce.
    pub counter: u64,
    /// The nonce.
    pub nonce: Digest,
    /// The hash that is at or under the threshold.
    pub hash: Digest,
    /// The index of the tail that gave this hash. A search of one puzzle has the one tail 0.
    pub tail: usize,
    /// The index of the sibling that gave this hash, or 0 in a search that has none.
    pub sibling: usize,
}

/// A part of a search that is finished, with its hits. [`Search::next`](crate::Search::next)
/// returns one at a time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Batch {
    /// The counters that were tried. In a search of one puzzle, each batch starts where the last
    /// one ended.
    pub counters: Range<u64>,
    /// The indices of the tails that the counters were tried with. If the search has other tails,
    /// other batches try the same counters with those.
    pub tails: Range<usize>,
    /// Every hit of this batch, ordered by tail, then by counter, and then by sibling.
    pub hits: Vec<Hit>,
    guesses_per_pair: u64,
}

impl Batch {
    /// How many hashes were compared with a threshold: one for each combination of a counter, a
    /// tail and a sibling.
    pub fn guesses(&self) -> u64 {
        let pairs = (self.counters.end - self.counters.start) * self.tails.len() as u64;
        pairs * self.guesses_per_pair
    }
}
