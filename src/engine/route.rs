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
    /// Those and every level above them.
    Tree,
    /// Only the top of the levels above them.
    Root,
}

/// The runner of one batch.
pub(crate) struct Route<'a> {
    engine: &'a Engine,
    runner: &'a Runner,
    /// What the router was asked, if there is one.
    load: Option<Load>,
}

impl Engine {
    /// Chooses a runner for a request that is not empty, and has no folds yet.
    pub(crate) async fn route(&self, request: &Request<'_>, kept: Kept) -> Result<Route<'_>> {
        let load = self.router.is_some().then(|| load_of(request, kept));
        let is_compiled = self.batches.suiting(request).is_chosen();
        let choose =
            |(mut router, load): (MutexGuard<'_, Router>, _)| router.choose(load, is_compiled);
        let side = self.lock_router().zip(load).map(choose);
        let runner = match side {
            Some(Side::Cpu) => None,
            _ => match self.batches.get(request).await {
                // The caller left the choice open, and no kernel works on the GPU.
                Err(_) if side.is_some() && self.batches.suiting(request).is_hopeless() => None,
                outcome => Some(outcome?),
            },
        };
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

fn load_of(request: &Request<'_>, kept: Kept) -> Load {
    let (items, cost) = (request.range.len() as u64, request.cost_of(&request.range));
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
    fn unrecorded(engine: &'a Engine, runner: &'a Runner) -> Self {
        let load = None;
        Self {
            engine,
            runner,
            load,
        }
    }

    pub(super) fn is_on_gpu(&self) -> bool {
        self.runner.stage().is_some()
    }

    /// The most levels to build above these items, whose count is a power of two.
    pub(crate) fn most_folds(&self, request: &Request<'_>) -> u32 {
        (self.runner.most_folds(request)).min(request.range.len().ilog2())
    }

    /// Hashes the request that it was chosen for, or a part of it.
    pub(crate) async fn run(
        &self,
        request: &Request<'_>,
        output: Output<'_>,
        meter: &mut Meter<'_>,
    ) -> Result<()> {
        let (began, done_before) = (Instant::now(), meter.done());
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

    /// The runner hashes an empty item in place of one that is too long for it, and the CPU then
    /// mends that digest. A ragged request is always for all of its items.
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
        meter.add_to_total(long_items.len() as u64);

        let digests = output.levels.remove(0);
        (self.runner.run(&short, Output::top(&short, digests), meter)).await?;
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
