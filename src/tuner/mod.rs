//! Choosing a kernel and a workgroup size by timing them on the user's own device.

pub(crate) mod cache;
pub(crate) mod self_test;

use crate::gpu::{Gpu, adapter};
use crate::hasher::Engine;
use crate::kernel::Kernel;
use crate::{DeviceChoice, DeviceInfo, Digest, Element, Error, Options, Puzzle, Result};
use crate::{Search, SearchOptions};
use std::time::Duration;
use web_time::Instant;

const WORKGROUP_SIZES: [u32; 4] = [64, 128, 256, 512];

/// A kernel with one workgroup size, as [`tune`] found it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// The kernel's name, which is not stable interface.
    pub kernel: &'static str,
    /// The threads of a workgroup.
    pub workgroup_size: u32,
    /// How long it took to compile and pass its self-test.
    pub start_time: Duration,
    /// Its rate on ten permutations a guess, or why it cannot be used.
    pub guesses_per_second: Result<f64>,
}

impl Candidate {
    fn rate(&self) -> f64 {
        *self.guesses_per_second.as_ref().unwrap_or(&0.0)
    }
}

/// Tests and times every kernel with every workgroup size on the options' GPU, and refreshes the
/// cache that [`Hasher::open`](crate::Hasher::open) reads. Returns them fastest first.
///
/// If the options name a kernel, only it is timed and the cache is left alone.
pub async fn tune(options: &Options) -> Result<Vec<Candidate>> {
    let index = match options.device {
        DeviceChoice::Cpu => return Err(Error::Unavailable("the CPU has nothing to tune".into())),
        DeviceChoice::Index(index) => index,
        DeviceChoice::Auto => 0,
    };
    let adapters = adapter::list(options).await;
    let (adapter, info) = adapter::nth(&adapters, index, options)?;
    let gpu = adapter::open(adapter, options).await?;
    let mut race = Race::new(&gpu, info, options);
    let kernels = match &options.kernel {
        Some(name) => vec![race.named(name)?],
        None => race.kernels.clone(),
    };
    for kernel in race.variants(&kernels) {
        race.enter(&kernel).await;
    }
    if options.kernel.is_none() {
        race.store();
    }
    Ok(race.ranked)
}

pub(crate) fn no_such_kernel(name: &str, info: &DeviceInfo) -> Error {
    Error::Unavailable(format!(
        "{:?} has no kernel {} with these features; it has: {}",
        info.name,
        crate::error::quoted(name),
        info.kernels.join(", ")
    ))
}

/// The named kernel, else the cached choice, else the winner of a short race. It is self-tested.
pub(crate) async fn choose(gpu: &Gpu, info: &DeviceInfo, options: &Options) -> Result<Engine> {
    let mut race = Race::new(gpu, info, options);
    let cached = race.load();
    if let Some(name) = &options.kernel {
        let tuned = cached.into_iter().find(|kernel| kernel.name == name);
        return self_test::tested(gpu, &tuned.unwrap_or(race.named(name)?)).await;
    }
    if let Some(kernel) = cached.first() {
        match self_test::tested(gpu, kernel).await {
            Ok(engine) => return Ok(engine),
            Err(error) => log::warn!("the cached kernel {} failed: {error}", kernel.name),
        }
    }
    race.run_short().await;
    race.store();
    let last_error = race
        .ranked
        .pop()
        .and_then(|last| last.guesses_per_second.err());
    race.leader.ok_or_else(|| {
        let cause = last_error.map_or("its limits are too low".into(), |error| error.to_string());
        Error::Unavailable(format!("no kernel works on {:?}: {cause}", info.name))
    })
}

/// The candidates tried on one device so far.
struct Race<'a> {
    gpu: &'a Gpu,
    info: &'a DeviceInfo,
    kernels: Vec<Kernel>,
    cache: Option<std::path::PathBuf>,
    /// Fastest first, and failures last.
    ranked: Vec<Candidate>,
    leader: Option<Engine>,
}

impl<'a> Race<'a> {
    fn new(gpu: &'a Gpu, info: &'a DeviceInfo, options: &Options) -> Self {
        let kernels = adapter::allowed(gpu.device.features(), &gpu.device.limits(), options);
        Self {
            gpu,
            info,
            cache: (options.cache_dir.as_ref()).map(|folder| cache::path(folder, info, &kernels)),
            kernels,
            ranked: Vec::new(),
            leader: None,
        }
    }

    fn named(&self, name: &str) -> Result<Kernel> {
        let kernel = self.kernels.iter().find(|kernel| kernel.name == name);
        kernel
            .copied()
            .ok_or_else(|| no_such_kernel(name, self.info))
    }

    /// The kernels with each workgroup size that the device allows.
    fn variants(&self, kernels: &[Kernel]) -> Vec<Kernel> {
        let (features, limits) = (self.gpu.device.features(), self.gpu.device.limits());
        let sized = |kernel: &Kernel| WORKGROUP_SIZES.map(|size| kernel.with_workgroup_size(size));
        let fits = |kernel: &Kernel| kernel.fitted(features, &limits) == Some(*kernel);
        kernels.iter().flat_map(sized).filter(fits).collect()
    }

    fn load(&self) -> Vec<Kernel> {
        let load = |path: &std::path::PathBuf| cache::load(path, &self.variants(&self.kernels));
        self.cache.as_ref().map_or(Vec::new(), load)
    }

    fn store(&self) {
        if let (Some(path), Some(_)) = (&self.cache, &self.leader) {
            cache::store(path, &self.ranked);
        }
    }

    /// Each kernel as listed, then other workgroup sizes for those near the lead. A slow compiler
    /// gets no more of the second kind once the race has taken five seconds.
    async fn run_short(&mut self) {
        log::info!(
            "compiling and timing the kernels for {:?}; the choice is kept",
            self.info.name
        );
        let began = Instant::now();
        let mut kernels = self.kernels.clone();
        kernels.retain(|kernel| kernel.threads_per_hash == 1);
        for kernel in &kernels {
            self.enter(kernel).await;
        }
        let near = self
            .ranked
            .iter()
            .filter(|other| other.rate() > 0.85 * self.ranked[0].rate());
        let near: Vec<Kernel> = near
            .filter_map(|other| self.named(other.kernel).ok())
            .collect();
        for kernel in self.variants(&near) {
            if !kernels.contains(&kernel) && began.elapsed() < Duration::from_secs(5) {
                self.enter(&kernel).await;
            }
        }
    }

    async fn enter(&mut self, kernel: &Kernel) {
        let began = Instant::now();
        let engine = self_test::tested(self.gpu, kernel).await;
        let start_time = began.elapsed();
        let guesses_per_second = match &engine {
            Ok(engine) => rate(engine).await,
            Err(error) => Err(error.clone()),
        };
        if let Err(error) = &guesses_per_second {
            log::warn!(
                "skipping kernel {} on {:?}: {error}",
                kernel.name,
                self.info.name
            );
        }
        let candidate = Candidate {
            kernel: kernel.name,
            workgroup_size: kernel.workgroup_size,
            start_time,
            guesses_per_second,
        };
        let place = self
            .ranked
            .partition_point(|other| other.rate() >= candidate.rate());
        if place == 0 && candidate.guesses_per_second.is_ok() {
            self.leader = engine.ok();
        }
        self.ranked.insert(place, candidate);
    }
}

/// Guesses a second on a chain shaped like Neptune's block hash, once batches have grown and the
/// clocks have risen. It takes about a quarter of a second.
async fn rate(engine: &Engine) -> Result<f64> {
    let sibling = Digest::MAX;
    let puzzle = (Puzzle::builder().hash_varlen_after(&[Element::ONE; 5]))
        .hash_with_right(sibling)
        .hash_with_right(sibling)
        .hash_with_left(sibling)
        .hash_varlen()
        .hash_with_right(sibling)
        .hash_with_right(sibling)
        .hash_varlen()
        .hash_with_right(sibling)
        .build()?;
    let mut search = Search::new(Some(engine), &puzzle, Digest::ZERO, SearchOptions::new())?;
    search.set_batch_time(Duration::from_millis(15));
    let mut run_for = async |time: Duration| -> Result<f64> {
        let (began, mut guesses) = (Instant::now(), 0);
        while began.elapsed() < time {
            let counters = search.next().await?.map_or(0..0, |batch| batch.counters);
            guesses += counters.end - counters.start;
        }
        Ok(guesses as f64 / began.elapsed().as_secs_f64())
    };
    run_for(Duration::from_millis(60)).await?;
    run_for(Duration::from_millis(150)).await
}

#[cfg(test)]
mod tests;
