//! The worker itself, which is the same on a thread and in a process. It makes one try at each task
//! and reports the outcome. Retrying and falling back are left to the caller's side.

use super::card::{Chooser, WorkerCard, thread_pool};
use super::messages::{TaskOutput, Terms, WorkerReply, WorkerRequest, WorkerTask};
use super::{Survey, speed};
use crate::error::Setback;
use crate::monitor::{Monitor, Sign};
use crate::safeguards::fresh_seed;
use crate::stock::{self, StockSettings};
use crate::trace::Recording;
use crate::{Error, Job, Result, Trace};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, Sender};
use triton_vm::prelude::Proof;

/// Answers requests until nobody sends or listens any more.
pub(super) fn serve(
    choose: Chooser,
    requests: Receiver<WorkerRequest>,
    replies: Sender<WorkerReply>,
    is_cancelled: Arc<AtomicBool>,
) {
    let mut card = WorkerCard::new(choose);
    for request in requests {
        let (task, terms) = match request {
            WorkerRequest::Do(task, terms) => (task, terms),
            WorkerRequest::WarmUp => {
                card.start_opening();
                continue;
            }
            WorkerRequest::Cancel => continue,
        };
        let for_signs = replies.clone();
        let listener = move |sign: Sign| drop(for_signs.send(WorkerReply::Sign(sign)));
        let monitor = Monitor::new(terms.patience, Arc::clone(&is_cancelled), listener);
        monitor.on_host();
        // The task is dropped with this closure, so the worker has let go of the job by the time it
        // answers.
        let work = || perform(task, terms, &mut card, &monitor);
        let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Error::Bug.into()));
        if replies.send(WorkerReply::Done(outcome)).is_err() {
            return;
        }
    }
}

fn perform(
    task: WorkerTask,
    terms: Terms,
    card: &mut WorkerCard,
    monitor: &Monitor,
) -> Result<TaskOutput, Setback> {
    Ok(match task {
        WorkerTask::ProveOnGpu(job) => {
            TaskOutput::Proof(on_gpu(&job, terms, false, card, monitor)?)
        }
        WorkerTask::ProveAndKeep(job) => {
            TaskOutput::Proof(on_gpu(&job, terms, true, card, monitor)?)
        }
        WorkerTask::ProveOnCpu(job, height) => {
            TaskOutput::Proof(on_cpu(&job, height, terms, monitor)?)
        }
        WorkerTask::ProveAgain => {
            let kept = card.kept.take().ok_or(Error::Bug)?;
            let (proof, kept) = thread_pool(0)?.install(|| kept.prove_again(monitor))?;
            card.kept = Some(kept);
            TaskOutput::Proof(proof)
        }
        WorkerTask::Release => {
            card.release(monitor)?;
            TaskOutput::Released
        }
        WorkerTask::Survey => {
            let prover = card.prover(monitor)?;
            prover.memory_limit = terms.memory_limit;
            TaskOutput::Survey(Survey::of_gpu(prover))
        }
        WorkerTask::TimeCard => {
            let hasher = &card.prover(monitor)?.hasher;
            TaskOutput::PermutationsPerSecond(speed::permutations_per_second(hasher, monitor)?)
        }
    })
}

/// Runs the job's program, and fails if it is taller than the job's limit. Returns the logarithm of
/// its height, and its trace if that has at most two to the power `log2_kept` of rows.
/// `on_height_so_far` hears the logarithm of the height as the run goes on.
fn run(
    job: &Job,
    log2_kept: u32,
    monitor: &Monitor,
    mut on_height_so_far: impl FnMut(u32),
) -> Result<(u32, Option<Trace>)> {
    let mut watch = |log2_height: u32| {
        on_height_so_far(log2_height);
        monitor.check()
    };
    let recording = job
        .run()
        .record(log2_kept.min(job.log2_limit()), &mut watch);
    if let Err(Error::TooLong(most)) = recording {
        job.check_height(most + 1)?;
    }
    let (log2_height, trace) = match recording? {
        Recording::Whole(trace) => (trace.log2_height(), Some(*trace)),
        Recording::Counted(log2_height) => (log2_height, None),
    };
    job.check_height(log2_height)?;
    monitor.tell(Sign::Height(log2_height));
    StockSettings::of(job, log2_height).warn_of_unknown_variables();
    Ok((log2_height, trace))
}

/// Makes one try at a proof on the GPU, or hands the job back if the CPU is allowed and would be
/// sooner. With `keeps`, what further proofs need stays on the card.
fn on_gpu(
    job: &Job,
    terms: Terms,
    keeps: bool,
    card: &mut WorkerCard,
    monitor: &Monitor,
) -> Result<Proof, Setback> {
    card.release(monitor)?;
    let is_worth_opening =
        |log2_height: u32| !terms.may_use_cpu || log2_height >= terms.least_log2_height_to_open;
    let (log2_height, trace) = run(job, Trace::log2_kept_at_first(), monitor, |so_far| {
        if is_worth_opening(so_far) && so_far <= job.log2_limit() {
            card.start_opening();
        }
    })?;
    let too_small = || format!("a job of 2^{log2_height} rows is too small for a GPU");
    if !is_worth_opening(log2_height) && !card.is_open() {
        return Err(Setback::BetterOnCpu(too_small()));
    }

    let prover = card.prover(monitor)?;
    prover.memory_limit = terms.memory_limit;
    let threads = StockSettings::of(job, log2_height).threads;
    let rate = tip5_gpu::shared::permutation_rate(&prover.hasher);
    let is_cpu_faster =
        speed::stock_time(log2_height, threads) < speed::gpu_time(log2_height, rate);
    if terms.may_use_cpu && is_cpu_faster && stock::fits(log2_height) {
        let name = &prover.device().name;
        let reason = format!("the CPU proves 2^{log2_height} rows sooner than {name:?}");
        return Err(Setback::BetterOnCpu(reason));
    }

    let trace = match trace {
        Some(trace) => trace,
        None => {
            // The first run was too tall to keep. Check that the proof fits before running it
            // again.
            prover.room().beside_trace(log2_height).plan(log2_height)?;
            monitor.on_host();
            job.run()
                .record_again(log2_height, &mut |_| monitor.check())?
        }
    };
    log::info!("proving 2^{log2_height} rows on {:?}", prover.device().name);
    let seed = terms.seed.map_or_else(fresh_seed, Ok)?;
    let mut log_stage = |stage: crate::Stage| log::debug!("{stage}");
    let mut kept = None;
    let place = keeps.then_some(&mut kept);
    let prove = || prover.try_to_prove(&trace, seed, place, monitor, &mut log_stage);
    let proof = thread_pool(threads)?.install(prove)?;
    card.kept = kept;
    Ok(proof)
}

/// Proves with the stock prover. If the height is not known, the program is first run to count its
/// rows.
fn on_cpu(job: &Job, log2_height: Option<u32>, terms: Terms, monitor: &Monitor) -> Result<Proof> {
    let log2_height = match log2_height {
        Some(known) => known,
        None => run(job, 0, monitor, drop)?.0,
    };
    let seed = terms.seed.map_or_else(fresh_seed, Ok)?;
    let threads = StockSettings::of(job, log2_height).threads;
    thread_pool(threads)?.install(|| stock::prove(job, log2_height, seed))
}
