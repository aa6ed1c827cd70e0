//! A search under way. It sizes each run to a target time, and keeps a GPU one run ahead so that it
//! never waits for the host. `crate::search` defines the terms.

use super::runner::Runner;
use crate::cpu::{self, CpuKernel};
use crate::gpu::{CompiledShader, GpuSearch};
use crate::pace::{LEAST_SIZE, Pacer, USUAL_TIME};
use crate::search::{Claim, Goal, MAX_SIBLINGS, MAX_TAILS, Run, Runs};
use crate::{Batch, Digest, Element, Error, Hit, Params, Puzzle, Result, SearchOptions};
use std::sync::Arc;
use std::time::Duration;
use web_time::Instant;

/// The guesses of a search's first run. They are few enough to end soon even on a software adapter.
const FIRST_RUN: u64 = 1024;

/// A search from [`search`](crate::Hasher::search), [`search_tails`](crate::Hasher::search_tails)
/// or [`search_siblings`](crate::Hasher::search_siblings). Take its batches with
/// [`next`](Self::next).
///
/// The device works at most two batches ahead of the caller. So to pause the search, stop taking
/// batches, and to cancel it, drop it.
#[derive(Debug)]
pub struct Search {
    goal: Goal,
    searcher: Searcher,
    runs: Runs,
    pace: SearchPace,
    overlap: bool,
}

#[derive(Debug)]
enum Searcher {
    Cpu(CpuKernel),
    Gpu(Box<GpuSearch>),
}

/// How many pairs of a counter and a tail to put in a run.
#[derive(Debug)]
struct SearchPace {
    /// `None` until a run has been timed.
    pacer: Option<Pacer>,
    target_time: Duration,
    /// The size of the first run, unless `shader` shows that the device can take more.
    first_size: u64,
    /// The pairs a second of the last run.
    last_rate: f64,
    /// Set only for a GPU search that has a head: its shader, and `Goal::steps_per_pair`.
    ///
    /// Such a search fills a table with a range of counters, which then serves many runs. If the
    /// first range were small, all of those runs would be. So the search starts at the pace that
    /// the shader last reached. It reads that pace with the most steps of a pair, and records it
    /// with the fewest, so that no search makes a later one start too large.
    shader: Option<(Arc<CompiledShader>, [u64; 2])>,
}

impl SearchPace {
    /// The number of pairs for the next run.
    fn size(&self) -> u64 {
        if let Some(pacer) = self.pacer {
            return pacer.size;
        }
        let Some((shader, [_, most_steps])) = &self.shader else {
            return self.first_size;
        };
        let pairs_in_usual_time = shader.pacer().size / most_steps;
        let share = self.target_time.div_duration_f64(USUAL_TIME);
        ((pairs_in_usual_time as f64 * share) as u64).max(self.first_size)
    }

    fn record(&mut self, run: &Run, elapsed: Duration) {
        let pacer = self.pacer.insert(Pacer { size: self.size() });
        pacer.record(run.pairs(), elapsed, self.target_time);
        self.last_rate = run.pairs() as f64 / elapsed.as_secs_f64().max(1e-6);
        if let Some((shader, [fewest_steps, _])) = &self.shader {
            shader
                .pacer()
                .record(run.pairs() * fewest_steps, elapsed, USUAL_TIME);
        }
    }
}

impl Search {
    /// The most tails that a search may have.
    pub const MAX_TAILS: usize = MAX_TAILS;
    /// The most siblings that a search may have.
    pub const MAX_SIBLINGS: usize = MAX_SIBLINGS;

    /// A search of one puzzle.
    pub(super) fn new(
        runner: &Runner,
        puzzle: &Puzzle,
        threshold: Digest,
        options: SearchOptions,
    ) -> Result<Self> {
        let goal = Goal::new(options.nonce, None, &[(puzzle.clone(), threshold)]);
        Self::start([runner; 2], goal, options, 0)
    }

    /// A search of a head and its tails. On a GPU, its tables keep within `budget` bytes.
    pub(super) fn with_tails(
        runner: &Runner,
        head: &Puzzle,
        tails: &[(Puzzle, Digest)],
        options: SearchOptions,
        budget: u64,
    ) -> Result<Self> {
        check_count(tails.len(), MAX_TAILS, "tails")?;
        let goal = Goal::new(options.nonce, Some(head), tails);
        Self::start([runner; 2], goal, options, budget)
    }

    /// Fails unless [`Self::with_siblings`] can take these tails and siblings.
    pub(super) fn check_siblings(tails: &[(Puzzle, Digest)], siblings: &[Digest]) -> Result<()> {
        check_count(tails.len(), MAX_TAILS, "tails")?;
        check_count(siblings.len(), MAX_SIBLINGS, "siblings")?;
        for (tail, _) in tails {
            tail.with_sibling(Digest::ZERO)?;
        }
        Ok(())
    }

    /// A search with a last step over siblings, whose arguments have passed `check_siblings`. The
    /// first runner computes the head and the tails, and the second the last step.
    pub(super) fn with_siblings(
        runners: [&Runner; 2],
        head: &Puzzle,
        tails: &[(Puzzle, Digest)],
        siblings: &[Digest],
        options: SearchOptions,
        budget: u64,
    ) -> Result<Self> {
        let goal = Goal::new(options.nonce, Some(head), tails).with_siblings(siblings);
        Self::start(runners, goal, options, budget)
    }

    /// A search of `hash_pair(nonce, sibling)`, which tests or times that step alone.
    pub(super) fn of_last_step(
        runner: &Runner,
        params: Params,
        siblings: &[Digest],
        threshold: Digest,
        options: SearchOptions,
    ) -> Result<Self> {
        let tail = (Puzzle::identity(params), threshold);
        let goal = Goal::new(options.nonce, None, &[tail]).with_siblings(siblings);
        Self::start([runner; 2], goal, options, 0)
    }

    fn start(
        [runner, last_step]: [&Runner; 2],
        goal: Goal,
        options: SearchOptions,
        budget: u64,
    ) -> Result<Self> {
        let counters = options.counters;
        if counters.start > counters.end || counters.end > Element::MODULUS {
            return Err(Error::invalid(format!(
                "the counters {counters:?} must run upward and end by p = {}",
                Element::MODULUS
            )));
        }
        let (limits, searcher, shader) = match (runner, last_step) {
            (Runner::Gpu(shader), Runner::Gpu(last_step)) => {
                let search = Box::new(GpuSearch::new(shader, last_step));
                let shader = goal
                    .head
                    .is_some()
                    .then(|| (Arc::clone(shader), goal.steps_per_pair()));
                (search.limits(&goal, budget), Searcher::Gpu(search), shader)
            }
            (Runner::Cpu(kernel), _) | (_, Runner::Cpu(kernel)) => {
                (cpu::search::limits(&goal), Searcher::Cpu(*kernel), None)
            }
        };
        let first_size = (FIRST_RUN / goal.guesses_per_pair()).max(LEAST_SIZE);
        Ok(Self {
            runs: Runs::new(counters, goal.tails.len(), limits),
            goal,
            searcher,
            pace: SearchPace {
                pacer: None,
                target_time: USUAL_TIME,
                first_size,
                last_rate: 0.0,
                shader,
            },
            overlap: true,
        })
    }

    /// Sets how long a batch should take. Batches start small and grow to this time.
    ///
    /// The default is 50 ms. A time over 200 ms is cut to 200 ms, since some systems abort longer
    /// work on a GPU.
    pub fn set_batch_time(&mut self, time: Duration) {
        self.pace.target_time = time.min(Duration::from_millis(200));
    }

    /// Sets whether the device works ahead of the caller, which it does by default. If not, the
    /// device rests between calls to [`next`](Self::next), so the caller can leave time for other
    /// programs.
    pub fn set_overlap(&mut self, overlap: bool) {
        self.overlap = overlap;
    }

    /// Returns the next batch, or `None` when all counters have been searched.
    ///
    /// The CPU reference checks every hit, and at least one hash of every batch. If the call fails
    /// or its future is dropped, no counter is skipped: the next call starts from the same counter.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        while !self.runs.is_empty() {
            let outcome = self.next_claim().await;
            let outcome = outcome.and_then(|claim| self.goal.confirm(claim));
            if let (Err(_), Searcher::Gpu(search)) = (&outcome, &mut self.searcher) {
                search.clear();
            }
            match outcome? {
                Some(batch) => {
                    self.runs.confirm_first();
                    return Ok(Some(batch));
                }
                None => self.runs.halve(),
            }
        }
        Ok(None)
    }

    /// Searches all remaining counters, and returns their hits in the order of their batches.
    pub async fn all_hits(mut self) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        while let Some(batch) = self.next().await? {
            hits.extend(batch.hits);
        }
        Ok(hits)
    }

    /// Searches one run with nothing else under way, and returns its guesses a second.
    pub(super) async fn time_a_run(&mut self) -> Result<f64> {
        self.overlap = false;
        if let Searcher::Gpu(search) = &mut self.searcher {
            search.time_closely();
        }
        self.next().await?;
        Ok(self.pace.last_rate * self.goal.guesses_per_pair() as f64)
    }

    /// Has the device search the next run, and returns what it claims to have found. There must be
    /// a run left.
    async fn next_claim(&mut self) -> Result<Claim> {
        let Self {
            goal, runs, pace, ..
        } = self;
        match &mut self.searcher {
            Searcher::Cpu(kernel) => {
                let run = runs.plan(1, pace.size())[0].clone();
                let began = Instant::now();
                let claim = cpu::search::run(*kernel, goal, run);
                pace.record(&claim.run, began.elapsed());
                Ok(claim)
            }
            Searcher::Gpu(search) => {
                let depth = if self.overlap { 2 } else { 1 };
                search.fill(goal, runs.plan(depth, pace.size())).await?;
                let (claim, busy_time) = search.receive(goal).await?;
                pace.record(&claim.run, busy_time);
                if self.overlap {
                    let ahead = &runs.plan(depth + 1, pace.size())[1..];
                    search.fill(goal, ahead).await?;
                }
                Ok(claim)
            }
        }
    }
}

fn check_count(count: usize, most: usize, what: &str) -> Result<()> {
    if (1..=most).contains(&count) {
        return Ok(());
    }
    let cause = format!("a search takes 1 to {most} {what}, not {count}");
    Err(Error::invalid(cause))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Wait;
    use crate::engine::choice::Untested;
    use crate::engine::self_test::Role;
    use crate::gpu::{Gpu, testing};
    use crate::kernel::U32;

    fn runner(gpu: &Gpu) -> Runner {
        let runner = Untested::Gpu(gpu.clone(), U32).test(Role::Search).wait();
        runner.unwrap().unwrap()
    }

    fn puzzle() -> Puzzle {
        Puzzle::builder().hash_varlen().build().unwrap()
    }

    #[test]
    fn an_overflowing_list_of_hits_is_searched_again_in_parts() {
        let options = SearchOptions::new().counters(5..20_005);
        let runner = runner(&testing::open().0);
        let puzzle = puzzle();
        let overflowed = |search: Result<Search>| {
            let mut search = search.unwrap();
            search.pace.pacer = Some(Pacer { size: u64::MAX });
            search.runs.limits.most_pairs = 20_000;
            let hits = search.all_hits().wait().unwrap();
            Vec::from_iter(hits.iter().map(|hit| (hit.tail, hit.counter)))
        };
        let hits = overflowed(Search::new(&runner, &puzzle, Digest::MAX, options.clone()));
        assert!(hits.into_iter().eq((5..20_005).map(|counter| (0, counter))));

        // Even one tail of the first table overflows, so the table itself must be cut.
        let tails = [Digest::MAX, Digest::ZERO, Digest::MAX].map(|it| (puzzle.clone(), it));
        let mut hits = overflowed(Search::with_tails(
            &runner,
            &puzzle,
            &tails,
            options,
            1 << 20,
        ));
        hits.sort_unstable();
        let with_tail = |tail| (5..20_005).map(move |counter| (tail, counter));
        assert!(hits.into_iter().eq(with_tail(0).chain(with_tail(2))));
    }

    #[test]
    fn hits_that_overflow_their_list_only_with_siblings_are_searched_again_too() {
        let gpu = testing::open().0;
        let last_step = Untested::Gpu(gpu.clone(), U32).test(Role::Siblings).wait();
        let runners = [&runner(&gpu), &last_step.unwrap().unwrap()];
        let tails = [Digest::MAX, Digest::ZERO, Digest::MAX].map(|it| (puzzle(), it));
        let siblings = [Digest::MAX; 200];
        let options = SearchOptions::new().counters(0..50);
        let search = Search::with_siblings(runners, &puzzle(), &tails, &siblings, options, 1 << 20);
        let mut search = search.unwrap();
        search.pace.pacer = Some(Pacer { size: u64::MAX });
        search.runs.limits.most_pairs = 150;
        let hits = search.all_hits().wait().unwrap();
        let hits = Vec::from_iter(hits.iter().map(|hit| (hit.tail, hit.counter, hit.sibling)));
        assert_eq!(hits.len(), 2 * 50 * 200);
        assert_eq!(
            std::collections::HashSet::<_>::from_iter(hits).len(),
            20_000
        );
    }

    #[test]
    fn a_lost_device_is_an_error_and_stays_one() {
        let (gpu, _) = testing::open();
        let search = Search::new(&runner(&gpu), &puzzle(), Digest::ZERO, SearchOptions::new());
        let mut search = search.unwrap();
        search.next().wait().unwrap();
        gpu.device.destroy();
        let outcomes: Vec<_> = (0..5).map(|_| search.next().wait()).collect();
        let is_lost = |outcome: &Result<_>| matches!(outcome, Err(Error::DeviceLost(_)));
        assert!(outcomes[3..].iter().all(is_lost), "{outcomes:?}");
    }
}
