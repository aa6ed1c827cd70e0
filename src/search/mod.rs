//! Puzzles, and searching ranges of their nonces.

mod pace;
pub(crate) mod puzzle;
mod run;

pub use puzzle::{Puzzle, PuzzleBuilder};
pub use run::{Batch, Hit, Search};

use crate::{Digest, Element};
use std::ops::Range;

/// Which nonces a search tries.
#[derive(Clone, Debug)]
#[must_use]
pub struct SearchOptions {
    nonce: Digest,
    counters: Range<u64>,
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
