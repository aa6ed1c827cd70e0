//! The engine below `Hasher`: a GPU or the CPU, with kernels that have passed their tests there.
//!
//! `open` picks the device, `choice` and `race` pick its kernels, and `route` sends each batch to
//! the GPU or the CPU.
//!
//! A *kernel* is one implementation of Tip5's arithmetic. An *entry point* is one job that a kernel
//! can be used for, such as searching or hashing rows. A `Runner` is an entry point with a kernel,
//! ready to run. It hides from its callers which kind of device it is on.

mod cache;
mod choice;
mod last_step;
mod open;
mod race;
mod ranking;
mod route;
mod router;
mod runner;
mod search;
mod self_test;
#[cfg(test)]
mod tests;

#[cfg(not(target_family = "wasm"))]
pub use open::OpenFailure;
pub use open::tune;
pub use race::Candidate;
pub(crate) use route::Kept;
pub use search::Search;

use crate::gpu::{CompiledShader, Gpu};
use crate::kernel::Kernel;
use crate::{DeviceInfo, Digest, Error, Puzzle, Result, SearchOptions};
use choice::BatchRunners;
use last_step::LastStep;
use router::Router;
use runner::Runner;
use std::sync::Mutex;

#[derive(Debug)]
pub(crate) struct Engine {
    pub(crate) info: DeviceInfo,
    /// Runs a search's chains of permutations. Its kernel is the one that the hasher reports.
    search: Runner,
    last_step: LastStep,
    batches: BatchRunners,
    /// The CPU's runners, for items too long for a GPU and for batches that the router sends there.
    cpu_batches: BatchRunners,
    /// Chooses the GPU or the CPU for each batch. There is a router only if the engine is on a GPU
    /// and the options named no device, back end or kernel.
    router: Option<Mutex<Router>>,
    /// The GPU's permutations a second, as its kernel was timed. `None` if there is no router.
    #[cfg_attr(target_family = "wasm", allow(dead_code))]
    pub(crate) permutation_rate: Option<f64>,
}

impl Engine {
    pub(crate) fn kernel_name(&self) -> &'static str {
        self.search.kernel_name()
    }

    /// The search's kernel, or `None` on the CPU.
    pub(crate) fn gpu_kernel(&self) -> Option<Kernel> {
        self.search.shader().map(|shader| shader.kernel)
    }

    /// The GPU in use, or `None` on the CPU.
    pub(crate) fn gpu(&self) -> Option<&Gpu> {
        self.search.shader().map(|shader| &shader.gpu)
    }

    pub(crate) fn search(
        &self,
        puzzle: &Puzzle,
        threshold: Digest,
        options: SearchOptions,
    ) -> Result<Search> {
        Search::new(&self.search, puzzle, threshold, options)
    }

    pub(crate) fn search_tails(
        &self,
        head: &Puzzle,
        tails: &[(Puzzle, Digest)],
        options: SearchOptions,
        budget: u64,
    ) -> Result<Search> {
        Search::with_tails(&self.search, head, tails, options, budget)
    }

    pub(crate) async fn search_siblings(
        &self,
        head: &Puzzle,
        tails: &[(Puzzle, Digest)],
        siblings: &[Digest],
        options: SearchOptions,
        budget: u64,
    ) -> Result<Search> {
        Search::check_siblings(tails, siblings)?;
        // A lone sibling shares nothing, and is faster as one more step of each tail.
        if let &[sibling] = siblings {
            let mut longer_tails = Vec::new();
            for (tail, threshold) in tails {
                longer_tails.push((tail.with_sibling(sibling)?, *threshold));
            }
            return self.search_tails(head, &longer_tails, options, budget);
        }
        let runners = [
            &self.search,
            self.last_step.get(&self.search, &self.info).await?,
        ];
        Search::with_siblings(runners, head, tails, siblings, options, budget)
    }

    /// Compiles and tests everything that a batch may need.
    pub(crate) async fn warm_up(&self) -> Result<()> {
        self.batches.warm_up().await?;
        self.cpu_batches.warm_up().await
    }

    /// The sponge's shader, for hashing the caller's buffers. Fails unless the caller opened the
    /// GPU.
    pub(crate) async fn callers_sponge(&self) -> Result<&CompiledShader> {
        let shader = match self.info.index {
            None => self.batches.sponge.get().await?.shader(),
            Some(_) => None,
        };
        shader.ok_or_else(|| {
            let cause = "hashing your buffers needs a hasher on their device, from `from_device`";
            Error::Unavailable(cause.into())
        })
    }
}
