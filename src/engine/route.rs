//! Sending a batch to the runner that suits it.

use super::Engine;
use super::router::{Load, Router, Side};
use super::runner::Runner;
use crate::Result;
use crate::batch::{Items, Meter, Output, Request, slices};
use crate::cpu::share::threads_for;
use crate::tip5::DIGEST;
use std::sync::{MutexGuard, PoisonError};
use web_time::Instant;

/// How much of a batch's results the caller keeps.
#[derive(Clone, Copy)]
pub(crate) enum Kept {
    /// A result for each item.
    Results,
    /// Each item's digest, and every level of the Merkle tree above them.
    Tree,
    /// Only the highest level that is built above the items' digests.
    Root,
}

/// The runner that was chosen for one batch.
pub(crate) struct Route<'a> {
    engine: &'a Engine,
    runner: &'a Runner,
    /// The batch's size as the router was told it, so that the batch's time can be recorded there.
    /// `None` if the router was not asked.
    load: Option<Load>,
}

impl Engine {
    /// Chooses a runner for a request that is not empty, and has no folds yet.
    pub(crate) async fn route(&self, request: &Request<'_>, kept: Kept) -> Result<Route<'_>> {
        let load = self.router.is_some().then(|| load_of(request, kept));
        let is_compiled = self.batches.suiting(request).is_chosen();
        let side = match (self.lock_router(), load) {
            (Some(mut router), Some(load)) => Some(router.choose(load, is_compiled)),
            _ => None,
        };
        // `None` sends the batch to the CPU.
        let runner = match side {
            Some(Side::Cpu) => None,
            _ => match self.batches.get(request).await {
                // No kernel works on the GPU, and the caller did not insist on the GPU.
                Err(_) if side.is_some() && self.batches.suiting(request).is_hopeless() => None,
                outcome => Some(outcome?),
            },
        };
        // Ragged items may be of any length, as `run_ragged` gives the long ones to the CPU.
        let fits = |runner: &&Runner| {
            request.items.is_ragged() || request.items.length(0) <= runner.longest_item(request)
        };
        let route = match runner.filter(fits) {
            Some(runner) => Route::unrecorded(self, runner),
            None => self.route_to_cpu(request).await?,
        };
        Ok(Route { load, ..route })
    }

    pub(crate) async fn route_to_cpu(&self, request: &Request<'_>) -> Result<Route<'_>> {
        Ok(Route::unrecorded(
            self,
            self.cpu_batches.get(request).await?,
        ))
    }

    fn lock_router(&self) -> Option<MutexGuard<'_, Router>> {
        let router = self.router.as_ref()?;
        Some(router.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Measures a request for the router.
fn load_of(request: &Request<'_>, kept: Kept) -> Load {
    let items = request.range.len() as u64;
    let cost = request.cost_of(&request.range);
    let results = items * request.task.result_words() as u64;
    let (permutations, words_out) = match kept {
        Kept::Results => (cost, results),
        Kept::Tree => (cost + items, 2 * results),
        Kept::Root => (cost + items, 0),
    };
    Load {
        items,
        permutations,
        words_in: request.sum(&request.range, |item| request.items.length(item) as u64),
        words_out,
        threads: threads_for(permutations).min(request.range.len()),
    }
}

impl<'a> Route<'a> {
    /// A route whose time is not reported to the router.
    fn unrecorded(engine: &'a Engine, runner: &'a Runner) -> Self {
        let load = None;
        Self {
            engine,
            runner,
            load,
        }
    }

    pub(super) fn is_on_gpu(&self) -> bool {
        self.runner.shader().is_some()
    }

    /// The most levels to build above these items, whose count is a power of two.
    pub(crate) fn most_folds(&self, request: &Request<'_>) -> u32 {
        self.runner
            .most_folds(request)
            .min(request.range.len().ilog2())
    }

    /// Hashes the request that this route was chosen for, or a part of that request. The router, if
    /// it was asked, then learns how long that took.
    pub(crate) async fn run(
        &self,
        request: &Request<'_>,
        output: Output<'_>,
        meter: &mut Meter<'_>,
    ) -> Result<()> {
        let began = Instant::now();
        let done_before = meter.done();
        match request.items {
            Items::Ragged(_) => self.run_ragged(request, output, meter).await?,
            _ => self.runner.run(request, output, meter).await?,
        }
        if let Some((mut router, load)) = self.engine.lock_router().zip(self.load) {
            let side = if self.is_on_gpu() {
                Side::Gpu
            } else {
                Side::Cpu
            };
            let permutations = (meter.done() - done_before) as f64;
            router.record(load, side, began.elapsed().as_secs_f64() / permutations);
        }
        Ok(())
    }

    /// Hashes ragged items, some of which may be too long for the runner. The runner hashes an
    /// empty item in place of each of those. The CPU then hashes the real item, and overwrites that
    /// digest.
    ///
    /// A ragged request always covers all of its items, and has no folds.
    async fn run_ragged(
        &self,
        request: &Request<'_>,
        mut output: Output<'_>,
        meter: &mut Meter<'_>,
    ) -> Result<()> {
        let longest = self.runner.longest_item(request);
        let is_long = |item: &usize| request.items.length(*item) > longest;
        let long_items: Vec<usize> = request.range.clone().filter(is_long).collect();
        let (Items::Ragged(all), false) = (request.items, long_items.is_empty()) else {
            return self.runner.run(request, output, meter).await;
        };
        let short = |item: usize| if is_long(&item) { &[] } else { all.get(item) };
        let short = slices(all.count(), short);
        let long = slices(long_items.len(), |index| all.get(long_items[index]));
        let items = [Items::Ragged(&short), Items::Ragged(&long)];
        let [short, long] = items.each_ref().map(|items| Request {
            items,
            range: 0..items.count(),
            ..*request
        });
        // Each empty item costs one permutation that the total did not count.
        meter.add_to_total(long_items.len() as u64);

        let digests = output.levels.remove(0);
        self.runner
            .run(&short, Output::top(&short, digests), meter)
            .await?;
        let mut mends = vec![0; long_items.len() * DIGEST];
        let cpu = self.engine.cpu_batches.get(&long).await?;
        cpu.run(&long, Output::top(&long, &mut mends), meter)
            .await?;
        for (item, digest) in long_items.iter().zip(mends.chunks(DIGEST)) {
            digests[item * DIGEST..][..DIGEST].copy_from_slice(digest);
        }
        Ok(())
    }
}
