//! Chooses a search's kernel and workgroup size by timing them on the user's own GPU. The chain of
//! permutations and the last step over siblings each have a race of their own.
//!
//! An *entrant* is a kernel with one workgroup size. It becomes a *racer* if it passes its
//! self-test. A *heat* times all the racers over several *rounds*, and in each round every racer
//! gets one short *turn*. `tune` races every entrant. Opening a GPU with no cached timings runs a
//! *short race*, which leaves out the unlikely ones.

use super::choice::{Untested, first_passing};
use super::ranking::{ROUNDS, RaceStanding, fair_rates, turns};
use super::runner::Runner;
use super::self_test::Role;
use super::{Search, cache};
use crate::gpu::{Gpu, adapter};
use crate::kernel::{Kernel, is_long_shot, likeliest_first};
use crate::{DeviceInfo, Digest, Element, Error, Options, Params, Puzzle, Result, SearchOptions};
use std::path::PathBuf;
use std::time::Duration;
use web_time::Instant;

const WORKGROUP_SIZES: [u32; 4] = [64, 128, 256, 512];
/// How long one turn should take.
const TURN: Duration = Duration::from_millis(10);
/// The runs that it takes for a search to grow to a turn's length on the fastest card.
const WARM_UP_RUNS: usize = 6;
/// Once a short race has run this long, it enters no more kernels, provided that it has one that
/// works. This and the next two limits keep a slow compiler from delaying the start.
const TIME_FOR_KERNELS: Duration = Duration::from_secs(15);
/// The same limit for *long shots*: kernels that are known to be slow on this vendor's cards.
const TIME_FOR_LONG_SHOTS: Duration = Duration::from_secs(3);
/// Once a short race has run this long, it tries no more workgroup sizes.
const TIME_FOR_SIZES: Duration = Duration::from_secs(5);
/// The permutations of one guess at the puzzle that is timed, `like_a_block_hash`.
pub(super) const PERMUTATIONS_PER_GUESS: f64 = 10.0;
/// The number of siblings with which the last step is timed.
const TIMED_SIBLINGS: usize = 64;

/// One kernel with one workgroup size, and how fast [`tune`](crate::tune) found it to be.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// The kernel's name, which is not stable interface.
    pub kernel: &'static str,
    /// The number of threads in a workgroup.
    pub workgroup_size: u32,
    /// How long the kernel took to compile and to run its self-test.
    pub start_time: Duration,
    /// The kernel's rate on a puzzle of ten permutations a guess, or why the kernel cannot be used.
    pub guesses_per_second: Result<f64>,
    /// The kernel's rate on only the last step of a [search over
    /// siblings](crate::Hasher::search_siblings), or why it cannot be used there. The kernel for
    /// that step is chosen separately.
    pub last_steps_per_second: Result<f64>,
}

impl Candidate {
    /// Joins the standings of the two races, which had the same entrants, in the order of
    /// `of_chain`.
    pub(super) fn all(of_chain: Vec<RaceStanding>, of_last_step: &[RaceStanding]) -> Vec<Self> {
        let candidate = |standing: RaceStanding| {
            let last_step = of_last_step
                .iter()
                .find(|it| it.kernel == standing.kernel)?;
            Some(Self {
                kernel: standing.kernel.name,
                workgroup_size: standing.kernel.workgroup_size,
                start_time: standing.start_time,
                guesses_per_second: standing.guesses_per_second,
                last_steps_per_second: last_step.guesses_per_second.clone(),
            })
        };
        of_chain.into_iter().filter_map(candidate).collect()
    }
}

/// A search kernel that has passed its test, and its guesses a second if it has been timed.
pub(super) struct Winner {
    pub(super) runner: Runner,
    pub(super) rate: Option<f64>,
}

/// A kernel that has been compiled and tested.
struct Entrant {
    kernel: Kernel,
    start_time: Duration,
    /// An error is the kernel's fault, from its self-test or from a later turn.
    racer: Result<Racer>,
}

struct Racer {
    runner: Runner,
    search: Search,
    /// The guesses a second of each of its turns in the present heat.
    timings: Vec<f64>,
    /// Its guesses a second in the last heat, as `fair_rates` corrects them.
    rate: f64,
}

impl Entrant {
    fn rate(&self) -> f64 {
        self.racer.as_ref().map_or(0.0, |racer| racer.rate)
    }
}

/// A race among the kernels of one device. A fault of the device ends the race, and none of its
/// timings is cached.
pub(super) struct Race<'a> {
    /// What the kernels are timed for: `Role::Search` or `Role::Siblings`.
    role: Role,
    gpu: &'a Gpu,
    info: &'a DeviceInfo,
    options: &'a Options,
    kernels: Vec<Kernel>,
    pub(super) cache: Option<PathBuf>,
    /// After a heat, these are sorted fastest first, with those that failed last.
    entrants: Vec<Entrant>,
}

impl<'a> Race<'a> {
    pub(super) fn new(
        role: Role,
        gpu: &'a Gpu,
        info: &'a DeviceInfo,
        options: &'a Options,
    ) -> Self {
        let kernels = adapter::allowed(gpu.device.features(), &gpu.device.limits(), options);
        let cache_path = |folder: &PathBuf| cache::path(folder, info, &kernels, role.entry_point());
        Self {
            role,
            gpu,
            info,
            options,
            cache: options.cache_dir.as_ref().map(cache_path),
            kernels,
            entrants: Vec::new(),
        }
    }

    /// Chooses the kernel that the options name, or else the fastest in the cache, or else the
    /// winner of a short race.
    pub(super) async fn choose(mut self) -> Result<Winner> {
        let variants = self.variants(&self.kernels);
        let cached = self
            .cache
            .as_ref()
            .map_or(Vec::new(), |path| cache::load(path, &variants));
        if let Some(name) = &self.options.kernel {
            let tuned = cached.iter().find(|(kernel, _)| kernel.name == name);
            let kernel = tuned.map_or(self.named(name)?, |(kernel, _)| *kernel);
            let runner = first_passing(&[self.on_gpu(kernel)], self.role).await??;
            return Ok(Winner { runner, rate: None });
        }
        if let Some(&(kernel, rate)) = cached.first()
            && let Ok(runner) = first_passing(&[self.on_gpu(kernel)], self.role).await?
        {
            let rate = Some(rate);
            return Ok(Winner { runner, rate });
        }
        self.run_short().await?;
        self.finish()
    }

    /// Races every workgroup size of the kernel that the options name, or of all kernels if they
    /// name none. Only a race of all kernels is cached.
    pub(super) async fn run_all(mut self) -> Result<Vec<RaceStanding>> {
        let kernels = match &self.options.kernel {
            Some(name) => vec![self.named(name)?],
            None => self.kernels.clone(),
        };
        let variants = self.variants(&kernels);
        for (index, &kernel) in variants.iter().enumerate() {
            log::info!(
                "{} {} of {}: {} with workgroups of {}",
                self.role.entry_point().name,
                index + 1,
                variants.len(),
                kernel.name,
                kernel.workgroup_size
            );
            self.enter(kernel).await?;
        }
        self.run_heat(ROUNDS).await?;
        if self.options.kernel.is_none() {
            self.store();
        }
        Ok(self.standings())
    }

    /// Times each kernel at its default workgroup size, entering the likeliest winner first. Then
    /// tries other sizes for the kernels that came near the lead.
    async fn run_short(&mut self) -> Result<()> {
        let name = &self.info.name;
        log::info!("compiling and timing the kernels for {name:?}; the choice is kept");
        let began = Instant::now();
        let mut kernels = self.kernels.clone();
        kernels.retain(|kernel| kernel.threads_per_hash == 1);
        likeliest_first(&mut kernels, self.info);
        for &kernel in &kernels {
            let time = match is_long_shot(&kernel, self.info) {
                true => TIME_FOR_LONG_SHOTS,
                false => TIME_FOR_KERNELS,
            };
            if !self.has_racer() || began.elapsed() < time {
                self.enter(kernel).await?;
            }
        }
        self.run_heat(5).await?;
        let is_near = |other: &&Entrant| other.rate() > 0.85 * self.entrants[0].rate();
        let near: Vec<Kernel> = self
            .entrants
            .iter()
            .filter(is_near)
            .map(|it| it.kernel)
            .collect();
        for kernel in self.variants(&near) {
            if !kernels.contains(&kernel) && began.elapsed() < TIME_FOR_SIZES {
                self.enter(kernel).await?;
            }
        }
        self.run_heat(ROUNDS).await
    }

    /// Adds a kernel to the race: compiles it, tests it, and warms up its search.
    pub(super) async fn enter(&mut self, kernel: Kernel) -> Result<()> {
        let untested = self.on_gpu(kernel);
        let began = Instant::now();
        let runner = untested.test(self.role).await?;
        let start_time = began.elapsed();
        let racer = match runner {
            Ok(runner) => untested.blame(self.role, Racer::warmed_up(self.role, runner).await)?,
            Err(fault) => Err(fault),
        };
        self.entrants.push(Entrant {
            kernel,
            start_time,
            racer,
        });
        Ok(())
    }

    /// Times the entrants in turns, so that they all meet the same changes in the card's speed.
    pub(super) async fn run_heat(&mut self, rounds: usize) -> Result<()> {
        for round in 0..rounds {
            for index in turns(self.entrants.len(), round) {
                let untested = self.on_gpu(self.entrants[index].kernel);
                if let Ok(racer) = &mut self.entrants[index].racer {
                    match untested.blame(self.role, racer.search.time_a_run().await)? {
                        Ok(rate) => racer.timings.push(rate),
                        Err(fault) => self.entrants[index].racer = Err(fault),
                    }
                }
            }
        }
        let racers = self.entrants.iter_mut();
        let mut racers: Vec<_> = racers.filter_map(|it| it.racer.as_mut().ok()).collect();
        let timings: Vec<_> = racers
            .iter_mut()
            .map(|it| std::mem::take(&mut it.timings))
            .collect();
        for (racer, rate) in racers.into_iter().zip(fair_rates(&timings)) {
            racer.rate = rate;
        }
        self.entrants.sort_by(|a, b| b.rate().total_cmp(&a.rate()));
        Ok(())
    }

    /// Stores the ranking in the cache, and returns the fastest entrant. Fails if none works.
    pub(super) fn finish(self) -> Result<Winner> {
        self.store();
        let cause = match self.entrants.into_iter().next().map(|first| first.racer) {
            Some(Ok(Racer { runner, rate, .. })) => {
                let rate = Some(rate);
                return Ok(Winner { runner, rate });
            }
            Some(Err(fault)) => fault.to_string(),
            None => "its limits are too low".into(),
        };
        let name = &self.info.name;
        Err(Error::Unavailable(format!(
            "no kernel works on {name:?}: {cause}"
        )))
    }

    pub(super) fn standings(&self) -> Vec<RaceStanding> {
        let standing = |entrant: &Entrant| RaceStanding {
            kernel: entrant.kernel,
            start_time: entrant.start_time,
            guesses_per_second: entrant
                .racer
                .as_ref()
                .map(|it| it.rate)
                .map_err(Error::clone),
        };
        self.entrants.iter().map(standing).collect()
    }

    fn has_racer(&self) -> bool {
        self.entrants.iter().any(|it| it.racer.is_ok())
    }

    fn store(&self) {
        if let Some(path) = self.cache.as_ref().filter(|_| self.has_racer()) {
            cache::store(path, &self.standings());
        }
    }

    fn on_gpu(&self, kernel: Kernel) -> Untested {
        Untested::Gpu(self.gpu.clone(), kernel)
    }

    fn named(&self, name: &str) -> Result<Kernel> {
        let kernel = self.kernels.iter().find(|kernel| kernel.name == name);
        kernel.copied().ok_or_else(|| self.info.lacks_kernel(name))
    }

    /// The kernels with each workgroup size that the device allows.
    fn variants(&self, kernels: &[Kernel]) -> Vec<Kernel> {
        let features = self.gpu.device.features();
        let limits = self.gpu.device.limits();
        let sized = |kernel: &Kernel| WORKGROUP_SIZES.map(|size| kernel.with_workgroup_size(size));
        let fits = |kernel: &Kernel| kernel.fitted(features, &limits) == Some(*kernel);
        kernels.iter().flat_map(sized).filter(fits).collect()
    }
}

impl Racer {
    /// Starts the search that will be timed, and runs it until its runs have grown to a turn's
    /// length.
    async fn warmed_up(role: Role, runner: Runner) -> Result<Self> {
        let options = SearchOptions::new();
        let mut search = match role {
            Role::Siblings => {
                let siblings = [Digest::MAX; TIMED_SIBLINGS];
                Search::of_last_step(&runner, Params::NEPTUNE, &siblings, Digest::ZERO, options)?
            }
            _ => Search::new(&runner, &like_a_block_hash()?, Digest::ZERO, options)?,
        };
        search.set_batch_time(TURN);
        for _ in 0..WARM_UP_RUNS {
            search.time_a_run().await?;
        }
        Ok(Self {
            runner,
            search,
            timings: Vec::new(),
            rate: 0.0,
        })
    }
}

/// A chain that is shaped like Neptune's block hash.
fn like_a_block_hash() -> Result<Puzzle> {
    let sibling = Digest::MAX;
    Puzzle::builder()
        .hash_varlen_after(&[Element::ONE; 5])
        .hash_with_right(sibling)
        .hash_with_right(sibling)
        .hash_with_left(sibling)
        .hash_varlen()
        .hash_with_right(sibling)
        .hash_with_right(sibling)
        .hash_varlen()
        .hash_with_right(sibling)
        .build()
}
