//! A search under way: overlapping submissions, and checking what they claim.

use super::{Puzzle, SearchOptions, pace};
use crate::gpu::searcher::{Claim, Searcher, Submission};
use crate::hasher::Engine;
use crate::kernel::MAX_HITS;
use crate::{Digest, Element, Error, Hasher, Result};
use rayon::prelude::*;
use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;
use web_time::Instant;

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
struct Goal {
    puzzle: Puzzle,
    nonce: Digest,
    threshold: Digest,
}

impl Goal {
    fn attempt(&self, counter: u64) -> Hit {
        let mut nonce = self.nonce;
        nonce.0[0] = Element::new(counter);
        let hash = self.puzzle.hash(nonce);
        Hit {
            counter,
            nonce,
            hash,
        }
    }

    /// The claim's hits, once the CPU agrees with each and with the probe.
    fn confirm(&self, counters: &Range<u64>, claim: Claim) -> Result<Option<Vec<Hit>>> {
        let wrong =
            |what: &str, counter: u64| Error::WrongResult(format!("counter {counter} {what}"));
        let probe = self.attempt(claim.probe.0);
        if probe.hash.0.map(Element::word) != claim.probe.1 {
            return Err(wrong("has another hash on the CPU", probe.counter));
        }
        let Some(mut claimed) = claim.hits else {
            return Ok(None);
        };
        claimed.sort_unstable();
        if probe.hash <= self.threshold && claimed.binary_search(&probe.counter).is_err() {
            return Err(wrong("is a hit that it missed", probe.counter));
        }
        let mut unseen = counters.clone();
        let confirm = |counter: u64| match self.attempt(counter) {
            hit if unseen.contains(&counter) && hit.hash <= self.threshold => {
                unseen.start = counter + 1;
                Ok(Some(hit))
            }
            _ => Err(wrong("is not the new hit that it claims", counter)),
        };
        claimed.into_iter().map(confirm).collect()
    }
}

/// A search from [`Hasher::search`]. Take its batches with [`next`](Self::next).
///
/// Work is at most two batches ahead of the caller. So to pause, stop taking batches, and to
/// cancel, drop the search.
#[derive(Debug)]
pub struct Search {
    goal: Goal,
    /// The counters that no returned batch has covered.
    remaining: Range<u64>,
    /// `None` on the CPU.
    searcher: Option<Searcher>,
    /// Consecutive runs from the start of `remaining`.
    submitted: VecDeque<Submission>,
    size: u64,
    largest_size: u64,
    last_ended: Instant,
    batch_time: Duration,
    overlap: bool,
}

impl Hasher {
    /// Starts to look for nonces whose hash is at or under the threshold.
    ///
    /// Each nonce is the options' nonce with a counter as its element 0. Fails if the counters
    /// run backwards or past p.
    pub fn search(
        &self,
        puzzle: &Puzzle,
        threshold: Digest,
        options: SearchOptions,
    ) -> Result<Search> {
        Search::new(self.engine(), puzzle, threshold, options)
    }
}

impl Search {
    pub(crate) fn new(
        engine: Option<&Engine>,
        puzzle: &Puzzle,
        threshold: Digest,
        options: SearchOptions,
    ) -> Result<Self> {
        let SearchOptions { nonce, counters } = options;
        if counters.start > counters.end || counters.end > Element::MODULUS {
            return Err(Error::invalid(format!(
                "the counters {counters:?} must run upward and end by p = {}",
                Element::MODULUS
            )));
        }
        let searcher =
            engine.map(|on| Searcher::new(&on.gpu, &on.search, puzzle, nonce, threshold));
        let most = searcher.as_ref().map_or(u64::MAX, Searcher::most_counters);
        let puzzle = puzzle.clone();
        Ok(Self {
            goal: Goal {
                puzzle,
                nonce,
                threshold,
            },
            remaining: counters,
            searcher,
            submitted: VecDeque::new(),
            size: pace::FIRST,
            largest_size: pace::size_for_hits(threshold.share(), MAX_HITS).min(most),
            last_ended: Instant::now(),
            batch_time: Duration::from_millis(50),
            overlap: true,
        })
    }

    /// Sets how long a batch should take: 50 ms at first, and at most 200 ms, since some systems
    /// end longer work. Batches start small and grow to it.
    pub fn set_batch_time(&mut self, time: Duration) {
        self.batch_time = time.min(Duration::from_millis(200));
    }

    /// Sets whether the device works ahead, as it does at first. If not, it rests between calls
    /// to [`next`](Self::next), which lets the caller leave time for other programs.
    pub fn set_overlap(&mut self, overlap: bool) {
        self.overlap = overlap;
    }

    /// The next batch, or `None` when all counters have been searched.
    ///
    /// The CPU checks one hash of every batch, and every hit. If this fails or its future is
    /// dropped, no counter is skipped: the next call starts from the same one.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        while !self.remaining.is_empty() {
            let outcome = match self.searcher {
                Some(_) => self.next_on_gpu().await,
                None => Ok(Some(self.next_on_cpu())),
            };
            if let Some(batch) = outcome.inspect_err(|_| self.submitted.clear())? {
                self.remaining.start = batch.counters.end;
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    /// Searches all remaining counters, and returns their hits in order.
    pub async fn all_hits(mut self) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        while let Some(batch) = self.next().await? {
            hits.extend(batch.hits);
        }
        Ok(hits)
    }

    fn run_from(&self, start: u64) -> Range<u64> {
        start
            ..start
                + self
                    .size
                    .min(self.largest_size)
                    .min(self.remaining.end - start)
    }

    fn adapt(&mut self, counters: &Range<u64>, elapsed: Duration) {
        self.size = pace::next_size(counters.end - counters.start, elapsed, self.batch_time);
    }

    fn next_on_cpu(&mut self) -> Batch {
        let (counters, began) = (self.run_from(self.remaining.start), Instant::now());
        let attempts = counters
            .clone()
            .into_par_iter()
            .map(|counter| self.goal.attempt(counter));
        let hits = attempts
            .filter(|hit| hit.hash <= self.goal.threshold)
            .collect();
        self.adapt(&counters, began.elapsed());
        Batch { counters, hits }
    }

    /// Submits runs from `start` on until `depth` are under way.
    async fn fill(&mut self, start: u64, depth: usize) -> Result<()> {
        // A dropped future can leave runs that no longer begin at the right counter.
        if self
            .submitted
            .front()
            .is_some_and(|first| first.counters.start != start)
        {
            self.submitted.clear();
        }
        while self.submitted.len() < depth {
            let run = self.run_from(
                self.submitted
                    .back()
                    .map_or(start, |last| last.counters.end),
            );
            let Some(searcher) = self.searcher.as_mut().filter(|_| !run.is_empty()) else {
                break;
            };
            self.submitted.push_back(searcher.submit(run).await?);
        }
        Ok(())
    }

    /// `None` if the hits overflowed their list, so that the run must be searched in parts.
    async fn next_on_gpu(&mut self) -> Result<Option<Batch>> {
        self.fill(self.remaining.start, if self.overlap { 2 } else { 1 })
            .await?;
        let ended = self.submitted[0].mapping.ended().await?;
        let (Some(submission), Some(searcher)) = (self.submitted.pop_front(), &mut self.searcher)
        else {
            return Ok(None);
        };
        let (counters, sent) = (submission.counters.clone(), submission.sent);
        let claim = searcher.claim(submission).await?;

        // It ran from when the one before it ended. If a stalled host saw both end at once, half
        // of its time in the queue is the better guess.
        let elapsed = (ended - sent.max(self.last_ended)).max((ended - sent) / 2);
        self.adapt(&counters, elapsed);
        self.last_ended = ended;
        if self.overlap {
            self.fill(counters.end, 2).await?;
        }

        let hits = self.goal.confirm(&counters, claim)?;
        let count = counters.end - counters.start;
        if hits.is_none() {
            if count <= MAX_HITS as u64 {
                return Err(Error::WrongResult(format!(
                    "it counted more hits than {count} nonces"
                )));
            }
            self.largest_size = count / 2;
        }
        Ok(hits.map(|hits| Batch { counters, hits }))
    }
}

#[cfg(test)]
#[path = "run_tests.rs"]
mod tests;
