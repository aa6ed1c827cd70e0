//! [`ManagedProver`], which gets a job proved even when the GPU fails, hangs or is busy.
//!
//! A *worker* is a thread or a process that makes one *try* at a proof. The caller's thread only
//! watches the worker, and reports its progress. A try that ends without a proof is a *setback*,
//! and `rules.rs` says what follows it: another try, the *stock prover* (Triton VM's own, on the
//! CPU), or an error.

mod card;
mod drop_in;
mod further;
mod link;
mod messages;
mod process;
mod progress;
mod rules;
mod speed;
mod survey;
mod watch;
mod worker;

pub use drop_in::prove;
pub use messages::OUT_OF_MEMORY_EXIT_CODE;
pub use process::serve_as_worker;
pub use progress::{Activity, Progress};
pub use rules::Fallback;
pub use survey::{Footprint, Survey};

use crate::error::Setback;
use crate::monitor::USUAL_PATIENCE;
use crate::{Error, Job, Result, stock};
use link::{Venue, WorkerLink};
use messages::{TaskOutput, Terms, WorkerRequest, WorkerTask};
use rules::{Next, Rules};
use std::ops::ControlFlow;
use std::process::Command;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use tip5_gpu::Options;
use triton_vm::prelude::Proof;
use watch::{Ending, JobWatch};

/// Why a proof is made. This decides whether its tables stay on the card afterwards.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// The job's only proof. Nothing stays on the card.
    Alone,
    /// The first of several proofs. Its tables stay on the card for the further ones.
    First,
    /// One more proof of a job that has been proved, from the kept tables if they are still there.
    Further,
}

/// Proves job after job, keeps its GPU open between them, and outlasts that GPU's faults.
///
/// A GPU that fails or hangs is opened anew for two more tries, and one that is short of memory is
/// awaited. After that the [`Fallback`] decides. It uses threads of its own, and no global pool.
///
/// ```no_run
/// # use tip5_prover::{Job, ManagedProver, tip5_gpu::Options};
/// # fn example(job: &Job) -> tip5_prover::Result<()> {
/// let mut prover = ManagedProver::new(Options::new()).with_memory_limit(6 << 30);
/// let proof = prover.prove(job, |progress| {
///     println!("{:.0}%", 100.0 * progress.fraction);
///     std::ops::ControlFlow::Continue(())
/// })?;
/// # Ok(())
/// # }
/// ```
pub struct ManagedProver {
    venue: Venue,
    terms: Terms,
    fallback: Fallback,
    /// The worker that has the GPU. It is taken out of here for the length of each task. A proof on
    /// the CPU does not use it, but starts a worker of its own.
    gpu_worker: Option<WorkerLink>,
    /// The job whose commitments that worker has kept on the card.
    kept_job: Option<Job>,
    /// The thread of a stock proof that was cancelled. The stock prover cannot be interrupted, so
    /// the thread holds its memory until that proof ends.
    cancelled_on_cpu: Option<JoinHandle<()>>,
}

impl ManagedProver {
    /// Works on threads of this process, with the GPU that the options choose. That is opened when
    /// a job first needs it.
    ///
    /// A thread cannot be killed. So a crash in the driver ends the process, a hung driver keeps its
    /// memory, and a cancelled proof on the CPU runs to its end in the background.
    pub fn new(options: Options) -> Self {
        Self::at(Venue::Thread(Arc::new(move || Ok(options.clone()))))
    }

    /// Works in processes that the command starts, and kills one that hangs or is slow to cancel. So
    /// it outlasts a crash in the driver too. The command must lead to
    /// [`serve_as_worker`] in this same version of the library.
    pub fn in_processes(command: Command) -> Self {
        Self::at(Venue::Process(command))
    }

    fn at(venue: Venue) -> Self {
        Self {
            venue,
            terms: Terms {
                memory_limit: u64::MAX,
                patience: USUAL_PATIENCE,
                may_use_cpu: true,
                least_log2_height_to_open: speed::LEAST_LOG2_HEIGHT_TO_OPEN,
                seed: None,
            },
            fallback: Fallback::Cpu,
            gpu_worker: None,
            kept_job: None,
            cancelled_on_cpu: None,
        }
    }

    /// The default is [`Fallback::Cpu`].
    #[must_use]
    pub fn with_fallback(mut self, fallback: Fallback) -> Self {
        self.fallback = fallback;
        self
    }

    /// See [`Prover::with_memory_limit`](crate::Prover::with_memory_limit). The limit does not
    /// apply to the stock prover.
    #[must_use]
    pub fn with_memory_limit(mut self, bytes: u64) -> Self {
        self.terms.memory_limit = bytes;
        self
    }

    /// How long a GPU may be silent before it counts as hung, and how long a busy one is awaited.
    /// Opening gets three times as long. The default is a minute.
    #[must_use]
    pub fn with_patience(mut self, patience: Duration) -> Self {
        self.terms.patience = patience;
        self
    }

    /// Starts to open the GPU in the background, so that the next proof need not wait for it. A
    /// failure to open is not reported here, but is met by the next proof.
    pub fn warm_up(&mut self) {
        if let Ok(link) = self.gpu_link() {
            link.send(WorkerRequest::WarmUp);
            self.gpu_worker = Some(link);
        }
    }

    /// Blocks until there is a proof that the stock verifier has accepted.
    ///
    /// `on_progress` is called on this thread, about ten times a second. If it returns `Break`, this
    /// returns [`Error::Cancelled`] within a second. The handle stays usable after any error.
    pub fn prove(
        &mut self,
        job: &Job,
        mut on_progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Proof> {
        self.prove_as(Purpose::Alone, job, &mut on_progress)
    }

    fn prove_as(
        &mut self,
        purpose: Purpose,
        job: &Job,
        on_progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Proof> {
        let mut watch = JobWatch::new(on_progress);
        let proof = self.prove_by_the_rules(purpose, job, &mut watch)?;
        watch.report_end();
        Ok(proof)
    }

    /// Tries the GPU for as long as the rules allow, and then the stock prover if they allow that.
    fn prove_by_the_rules(
        &mut self,
        purpose: Purpose,
        job: &Job,
        watch: &mut JobWatch<'_>,
    ) -> Result<Proof> {
        let start = Instant::now();
        let mut rules = Rules::new(self.fallback_for(purpose), self.terms.patience);
        let setback = loop {
            let setback = match self.try_on_gpu(purpose, job, watch) {
                Ok(proof) => return Ok(proof),
                Err(setback) => setback,
            };
            let log2_height = watch.meter.log2_height.filter(|&it| stock::fits(it));
            let cpu_time = log2_height.map(|it| speed::stock_time(it, 0));
            match rules.after(&setback, start.elapsed(), cpu_time) {
                Next::TryAgainAfter(pause) => {
                    log::warn!("trying again in {pause:.1?}: {}", setback.into_error());
                    watch.pause(pause)?;
                }
                Next::UseCpu => break setback,
                Next::Fail => return Err(setback.into_error()),
            }
        };
        if let Setback::BetterOnCpu(reason) = &setback {
            log::info!("using the stock prover: {reason}");
            return self.on_cpu(job, watch);
        }
        let on_gpu = setback.into_error();
        log::warn!("using the stock prover: {on_gpu}");
        self.on_cpu(job, watch)
            .map_err(|on_cpu| on_cpu.after(on_gpu))
    }

    /// The fallback for one proof. A further proof has none, as it is never worth the time that the
    /// stock prover would take.
    fn fallback_for(&self, purpose: Purpose) -> Fallback {
        match purpose {
            Purpose::Further => Fallback::None,
            Purpose::Alone | Purpose::First => self.fallback,
        }
    }

    /// Makes one try on the GPU, and notes whether the job's tables are on the card afterwards.
    fn try_on_gpu(
        &mut self,
        purpose: Purpose,
        job: &Job,
        watch: &mut JobWatch<'_>,
    ) -> Result<Proof, Setback> {
        let task = match purpose {
            Purpose::Alone => WorkerTask::ProveOnGpu(job.clone()),
            Purpose::Further if self.has_kept(job) => WorkerTask::ProveAgain,
            Purpose::First | Purpose::Further => WorkerTask::ProveAndKeep(job.clone()),
        };
        self.kept_job = None;
        self.terms.may_use_cpu = self.fallback_for(purpose) == Fallback::Cpu;
        let proof = self.ask_gpu_worker(task, watch).and_then(into_proof)?;
        self.kept_job = (purpose != Purpose::Alone).then(|| job.clone());
        Ok(proof)
    }

    /// Takes the idle GPU worker, or starts one if there is none.
    fn gpu_link(&mut self) -> Result<WorkerLink> {
        match self.gpu_worker.take() {
            Some(link) => Ok(link),
            None => WorkerLink::start(&mut self.venue),
        }
    }

    /// Gives the GPU worker a task, and waits for the outcome. The worker is kept for the next
    /// task, unless it has crashed, hung, been slow to cancel, or met an error that casts doubt on
    /// its device.
    fn ask_gpu_worker(
        &mut self,
        task: WorkerTask,
        watch: &mut JobWatch<'_>,
    ) -> Result<TaskOutput, Setback> {
        let mut link = self.gpu_link()?;
        link.send(WorkerRequest::Do(task.clone(), self.terms));
        let (outcome, is_sound) = match watch.follow(&mut link, &task, self.terms.patience) {
            Ending::Answered(outcome) => {
                let is_spoiled = outcome.as_ref().is_err_and(Setback::spoils_worker);
                (outcome, !is_spoiled)
            }
            Ending::Lost(error) => (Err(error.into()), false),
            Ending::Cancelled => (Err(Error::Cancelled.into()), link.try_to_cancel()),
        };
        if is_sound {
            self.gpu_worker = Some(link);
        } else {
            self.kept_job = None;
            link.abandon();
        }
        outcome
    }

    /// Proves the job with the stock prover, in a new worker. If the job does not fit the host's
    /// free memory while a cancelled proof is still running, it first waits for that proof to end.
    fn on_cpu(&mut self, job: &Job, watch: &mut JobWatch<'_>) -> Result<Proof> {
        while self
            .cancelled_on_cpu
            .as_ref()
            .is_some_and(|it| !it.is_finished())
            && watch.meter.log2_height.is_some_and(|it| !stock::fits(it))
        {
            watch.pause(Duration::from_secs(1))?;
        }
        let task = WorkerTask::ProveOnCpu(job.clone(), watch.meter.log2_height);
        let mut link = WorkerLink::start(&mut self.venue)?;
        link.send(WorkerRequest::Do(task.clone(), self.terms));
        match watch.follow(&mut link, &task, self.terms.patience.max(USUAL_PATIENCE)) {
            Ending::Answered(outcome) => {
                link.close();
                outcome.and_then(into_proof).map_err(Setback::into_error)
            }
            Ending::Lost(error) => {
                link.abandon();
                Err(error)
            }
            Ending::Cancelled => {
                self.cancelled_on_cpu = link.abandon();
                Err(Error::Cancelled)
            }
        }
    }
}

/// For the `tip5-prover` program's `bench`, `check` and `serve`. They are not stable interface.
#[doc(hidden)]
impl ManagedProver {
    /// Makes every proof with this seed, so that proofs can be compared. Whoever knows the seed, or
    /// sees two proofs made with it, can learn of the secret input.
    #[must_use]
    pub fn with_seed_which_may_leak_secrets(mut self, seed: [u8; 32]) -> Self {
        self.terms.seed = Some(seed);
        self
    }

    /// Whether this job's tables are on the card.
    pub fn has_kept(&self, job: &Job) -> bool {
        self.kept_job.as_ref().is_some_and(|kept| kept.is(job))
    }

    /// A proof by the stock prover.
    pub fn prove_on_cpu(
        &mut self,
        job: &Job,
        mut on_progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Proof> {
        self.on_cpu(job, &mut JobWatch::new(&mut on_progress))
    }

    /// Makes one try at opening the GPU, and tells what it has room for.
    pub fn survey(
        &mut self,
        mut on_progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Survey> {
        match self.ask_gpu_worker(WorkerTask::Survey, &mut JobWatch::new(&mut on_progress)) {
            Ok(TaskOutput::Survey(survey)) => Ok(survey),
            Ok(_) => Err(Error::Bug),
            Err(setback) => Err(setback.into_error()),
        }
    }
}

impl Drop for ManagedProver {
    fn drop(&mut self) {
        if let Some(link) = self.gpu_worker.take() {
            link.close();
        }
    }
}

fn into_proof(answer: TaskOutput) -> Result<Proof, Setback> {
    match answer {
        TaskOutput::Proof(proof) => Ok(proof),
        _ => Err(Error::Bug.into()),
    }
}
