//! A search as any device sees it: what it looks for, how it is cut into runs, and what it gives.

mod goal;
mod runs;

pub(crate) use goal::{Claim, Goal, Guess, MAX_HITS, MAX_SIBLINGS, MAX_TAILS};
pub(crate) use runs::{Run, RunLimits, Runs};

use crate::{Digest, Element};
use std::ops::Range;

/// Which nonces a search tries.
#[derive(Clone, Debug)]
#[must_use]
pub struct SearchOptions {
    pub(crate) nonce: Digest,
    pub(crate) counters: Range<u64>,
}

impl SearchOptions {
    /// Every counter from 0 to p − 1, in a nonce that is otherwise zero.
    pub fn new() -> Self {
        Self {
            nonce: Digest::ZERO,
            counters: 0..Element::MODULUS,
        }
    }

    /// Takes elements 1–4 of each nonce from this one. Element 0 is the counter.
    pub fn nonce(mut self, nonce: Digest) -> Self {
        self.nonce = nonce;
        self
    }

    /// Tries these counters, which are canonical values and so must end by p.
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
    /// Its hash.
    pub hash: Digest,
    /// The index of the tail that gave this hash. A search of one puzzle has the one tail 0.
    pub tail: usize,
    /// The index of the sibling that gave this hash, or 0 in a search that has none.
    pub sibling: usize,
}

/// A run of counters that has been searched.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Batch {
    /// The counters. In a search of one puzzle, each batch starts where the last one ended.
    pub counters: Range<u64>,
    /// The tails that they were tried with. Other batches have these counters' other tails.
    pub tails: Range<usize>,
    /// Every hit among them, in order of tail, then of counter, and then of sibling.
    pub hits: Vec<Hit>,
    guesses_per_pair: u64,
}

impl Batch {
    /// The hashes that were compared with a threshold: one for each counter, tail and sibling.
    pub fn guesses(&self) -> u64 {
        let pairs = (self.counters.end - self.counters.start) * self.tails.len() as u64;
        pairs * self.guesses_per_pair
    }
}
