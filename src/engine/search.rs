//! A search under way: sizing its runs of counters, and overlapping them.

use super::runner::Runner;
use crate::cpu::{self, CpuKernel};
use crate::gpu::GpuSearch;
use crate::pace::{Pacer, USUAL_TIME};
use crate::search::{Claim, Goal};
use crate::{Batch, Digest, Element, Error, Hit, Puzzle, Result, SearchOptions};
use std::ops::Range;
use std::time::Duration;
use web_time::Instant;

/// The counters of the first run: few even for a software adapter.
const FIRST_RUN: u64 = 1024;

/// A search from [`Hasher::search`](crate::Hasher::search). Take its batches with
/// [`next`](Self::next).
///
/// Work is at most two batches ahead of the caller. So to pause, stop taking batches, and to
/// cancel, drop the search.
#[derive(Debug)]
pub struct Search {
    goal: Goal,
    searcher: Searcher,
    runs: Runs,
    overlap: bool,
}

#[derive(Debug)]
enum Searcher {
    Cpu(CpuKernel),
    Gpu(Box<GpuSearch>),
}

/// How the counters are cut into runs.
#[derive(Debug)]
struct Runs {
    /// The counters that no returned batch has covered.
    remaining: Range<u64>,
    pacer: Pacer,
    /// The most counters of a run, whatever its time.
    longest: u64,
    target_time: Duration,
    /// The counters a second of the last run.
    last_rate: f64,
}

impl Runs {
    fn starting_at(&self, start: u64) -> Range<u64> {
        let count = self.pacer.size.min(self.longest);
        start..start + count.min(self.remaining.end - start)
    }

    fn record(&mut self, run: &Range<u64>, elapsed: Duration) {
        let count = run.end - run.start;
        self.pacer.record(count, elapsed, self.target_time);
        self.last_rate = count as f64 / elapsed.as_secs_f64().max(1e-6);
    }
}

impl Search {
    pub(super) fn new(
        runner: &Runner,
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
        let goal = Goal {
            puzzle: puzzle.clone(),
            nonce,
            threshold,
        };
        let (searcher, most) = match runner {
            Runner::Cpu(kernel) => (Searcher::Cpu(*kernel), u64::MAX),
            Runner::Gpu(stage) => {
                let search = Box::new(GpuSearch::new(stage, &goal));
                (Searcher::Gpu(search), stage.most_items())
            }
        };
        let runs = Runs {
            remaining: counters,
            pacer: Pacer { size: FIRST_RUN },
            longest: goal.longest_run().min(most),
            target_time: USUAL_TIME,
            last_rate: 0.0,
        };
        Ok(Self {
            goal,
            searcher,
            runs,
            overlap: true,
        })
    }

    /// Sets how long a batch should take: 50 ms at first, and at most 200 ms, since some systems
    /// end longer work. Batches start small and grow to it.
    pub fn set_batch_time(&mut self, time: Duration) {
        self.runs.target_time = time.min(Duration::from_millis(200));
    }

    /// Sets whether the device works ahead, as it does at first. If not, it rests between calls
    /// to [`next`](Self::next), which lets the caller leave time for other programs.
    pub fn set_overlap(&mut self, overlap: bool) {
        self.overlap = overlap;
    }

    /// The next batch, or `None` when all counters have been searched.
    ///
    /// The CPU reference checks one hash of every batch, and every hit. If this fails or its
    /// future is dropped, no counter is skipped: the next call starts from the same one.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        while !self.runs.remaining.is_empty() {
            let claim = self.next_claim().await?;
            let count = claim.counters.end - claim.counters.start;
            match self.goal.confirm(claim)? {
                Some(batch) => {
                    self.runs.remaining.start = batch.counters.end;
                    return Ok(Some(batch));
                }
                None => self.runs.longest = count / 2,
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

    /// Searches one run with nothing else under way, and returns its counters a second.
    pub(super) async fn time_a_run(&mut self) -> Result<f64> {
        self.overlap = false;
        if let Searcher::Gpu(search) = &mut self.searcher {
            search.time_closely();
        }
        self.next().await?;
        Ok(self.runs.last_rate)
    }

    /// What the device finds in the first run of the remaining counters.
    async fn next_claim(&mut self) -> Result<Claim> {
        let (runs, overlap) = (&mut self.runs, self.overlap);
        let start = runs.remaining.start;
        match &mut self.searcher {
            Searcher::Cpu(kernel) => {
                let began = Instant::now();
                let claim = cpu::search::run(*kernel, &self.goal, runs.starting_at(start));
                runs.record(&claim.counters, began.elapsed());
                Ok(claim)
            }
            Searcher::Gpu(search) => {
                let depth = if overlap { 2 } else { 1 };
                let claim = async {
                    search.fill(start, depth, |at| runs.starting_at(at)).await?;
                    let (claim, busy_time) = search.receive().await?;
                    runs.record(&claim.counters, busy_time);
                    if overlap {
                        let start = claim.counters.end;
                        search.fill(start, depth, |at| runs.starting_at(at)).await?;
                    }
                    Ok(claim)
                };
                claim.await.inspect_err(|_| search.clear())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Wait;
    use crate::engine::choice::Untested;
    use crate::engine::self_test::Role;
    use crate::gpu::{Gpu, testing};
    use crate::kernel::U32;

    fn search(gpu: &Gpu, threshold: Digest, options: SearchOptions) -> Search {
        let runner = Untested::Gpu(gpu.clone(), U32).test(Role::Search).wait();
        let puzzle = Puzzle::builder().hash_varlen().build().unwrap();
        Search::new(&runner.unwrap().unwrap(), &puzzle, threshold, options).unwrap()
    }

    #[test]
    fn an_overflowing_list_of_hits_is_searched_again_in_parts() {
        let options = SearchOptions::new().counters(5..20_005);
        let mut search = search(&testing::open().0, Digest::MAX, options);
        (search.runs.pacer.size, search.runs.longest) = (u64::MAX, 20_000);
        let hits = search.all_hits().wait().unwrap();
        assert!(hits.iter().map(|hit| hit.counter).eq(5..20_005));
    }

    #[test]
    fn a_lost_device_is_an_error_and_stays_one() {
        let (gpu, _) = testing::open();
        let mut search = search(&gpu, Digest::ZERO, SearchOptions::new());
        search.next().wait().unwrap();
        gpu.device.destroy();
        let outcomes: Vec<_> = (0..5).map(|_| search.next().wait()).collect();
        let is_lost = |outcome: &Result<_>| matches!(outcome, Err(Error::DeviceLost(_)));
        assert!(outcomes[3..].iter().all(is_lost), "{outcomes:?}");
    }
}
