//! What a search looks for, and how the reference judges what a device claims to have found.

use crate::{Digest, Element, Error, Puzzle, Result};
use rayon::prelude::*;
use std::ops::Range;

/// The most hits that a device lists for one run of counters.
pub(crate) const MAX_HITS: usize = 4096;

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
}

/// A run of counters that has been searched.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Batch {
    /// The counters. Each batch starts where the last one ended.
    pub counters: Range<u64>,
    /// Every hit among them, in order.
    pub hits: Vec<Hit>,
}

/// What is being searched for.
#[derive(Debug)]
pub(crate) struct Goal {
    pub(crate) puzzle: Puzzle,
    /// Elements 1–4 of every nonce.
    pub(crate) nonce: Digest,
    pub(crate) threshold: Digest,
}

/// What a device says that it found in a run of counters.
pub(crate) struct Claim {
    pub(crate) counters: Range<u64>,
    /// One counter, and the words of its hash.
    pub(crate) probe: (u64, [u64; 5]),
    /// The counters that hit, in no order, or `None` if there were too many to list.
    pub(crate) hits: Option<Vec<u64>>,
}

impl Goal {
    /// The most counters of a run: as many as should fill a quarter of the list of hits.
    pub(crate) fn longest_run(&self) -> u64 {
        ((MAX_HITS / 4) as f64 / self.threshold.share()) as u64
    }

    /// A counter's nonce and hash, by the reference, whether or not it is a hit.
    pub(crate) fn attempt(&self, counter: u64) -> Hit {
        let mut nonce = self.nonce;
        nonce.0[0] = Element::new(counter);
        let hash = self.puzzle.hash(nonce);
        Hit {
            counter,
            nonce,
            hash,
        }
    }

    /// The claim as a batch, if the reference agrees with its probe and with each of its hits.
    /// `None` if the hits were too many to list, so that the run must be searched in parts.
    pub(crate) fn confirm(&self, claim: Claim) -> Result<Option<Batch>> {
        let wrong =
            |what: &str, counter: u64| Error::WrongResult(format!("counter {counter} {what}"));
        let (counters, probe) = (claim.counters, self.attempt(claim.probe.0));
        if probe.hash.0.map(Element::word) != claim.probe.1 {
            return Err(wrong("has another hash on the CPU", probe.counter));
        }
        let Some(mut claimed) = claim.hits else {
            let count = counters.end - counters.start;
            let impossible = format!("it counted more hits than {count} nonces");
            return match count > MAX_HITS as u64 {
                true => Ok(None),
                false => Err(Error::WrongResult(impossible)),
            };
        };
        claimed.sort_unstable();
        if probe.hash <= self.threshold && claimed.binary_search(&probe.counter).is_err() {
            return Err(wrong("is a hit that it missed", probe.counter));
        }
        let attempt = |counter: &u64| self.attempt(*counter);
        let hits: Vec<Hit> = match claimed.len() {
            // A miner's few hits need no pool of threads.
            ..=64 => claimed.iter().map(attempt).collect(),
            _ => claimed.par_iter().map(attempt).collect(),
        };
        let mut unseen = counters.clone();
        for hit in &hits {
            if !unseen.contains(&hit.counter) || hit.hash > self.threshold {
                return Err(wrong("is not the new hit that it claims", hit.counter));
            }
            unseen.start = hit.counter + 1;
        }
        Ok(Some(Batch { counters, hits }))
    }
}

#[test]
fn false_claims_are_refused() {
    let mut goal = Goal {
        puzzle: Puzzle::builder().hash_varlen().build().unwrap(),
        nonce: Digest::ZERO,
        threshold: Digest::ZERO,
    };
    let mut ranked: Vec<Hit> = (0..8).map(|counter| goal.attempt(counter)).collect();
    ranked.sort_by_key(|hit| hit.hash);
    goal.threshold = ranked[1].hash;
    let [first, second, miss] = [0, 1, 2].map(|place| ranked[place].counter);
    let words = ranked[0].hash.0.map(Element::word);
    let confirm = |counters, words, hits| {
        let probe = (first, words);
        goal.confirm(Claim {
            counters,
            probe,
            hits,
        })
    };
    let batch = confirm(0..8, words, Some(vec![second, first])).unwrap();
    assert_eq!(batch.unwrap().hits.len(), 2);
    assert_eq!(confirm(0..5000, words, None).unwrap(), None);
    for (counters, words, hits, cause) in [
        (0..8, [0; 5], Some(vec![first]), "another hash"),
        (0..8, words, Some(vec![second]), "missed"),
        (0..8, words, Some(vec![first, miss]), "not the new hit"),
        (0..8, words, Some(vec![first, first]), "not the new hit"),
        (8..16, words, Some(vec![first]), "not the new hit"),
        (0..8, words, None, "more hits than 8"),
    ] {
        let error = confirm(counters, words, hits).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
