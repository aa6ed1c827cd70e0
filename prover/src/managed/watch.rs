//! Waits for a worker on the caller's thread: reports progress, and notices a cancel or a hang.
//!
//! A worker sends *signs* as it goes. Each sign sets how long the worker may then be silent before
//! it counts as hung.

use super::link::WorkerLink;
use super::messages::{TaskOutput, WorkerReply, WorkerTask};
use super::progress::{Activity, Progress, ProgressMeter};
use super::speed;
use crate::error::Setback;
use crate::monitor::Sign;
use crate::{Error, Result, Stage};
use std::ops::ControlFlow;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

/// The most time between two reports.
const TICK: Duration = Duration::from_millis(100);
/// Opening gets this many times the patience, as a first run tunes and compiles.
const OPENING_FACTOR: u32 = 3;

/// How a wait for a worker ended.
pub(super) enum Ending {
    /// The worker is idle again.
    Answered(Result<TaskOutput, Setback>),
    /// The worker has crashed or hung.
    Lost(Error),
    /// The caller has cancelled. The worker has not been told, and is still at its task.
    Cancelled,
}

/// Follows one job through all its tries, and reports its progress to the caller's callback.
pub(super) struct JobWatch<'a> {
    pub(super) meter: ProgressMeter,
    on_progress: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    last_report: Instant,
}

impl<'a> JobWatch<'a> {
    pub(super) fn new(on_progress: &'a mut dyn FnMut(Progress) -> ControlFlow<()>) -> Self {
        let now = Instant::now();
        Self {
            meter: ProgressMeter::new(now),
            on_progress,
            last_report: now,
        }
    }

    /// Calls the callback, and fails with [`Error::Cancelled`] if that returns `Break`.
    fn report(&mut self) -> Result<()> {
        self.last_report = Instant::now();
        match (self.on_progress)(self.meter.read(self.last_report)) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Cancelled),
        }
    }

    fn begin(&mut self, activity: Activity) -> Result<()> {
        let log2_height = self.meter.log2_height.filter(|_| activity == Activity::Cpu);
        let expected = log2_height.map(|it| speed::stock_time(it, 0));
        self.meter.begin(activity, expected, Instant::now());
        self.report()
    }

    /// Reports a fraction of 1. The callback's answer is ignored, as the proof is already made.
    pub(super) fn report_end(&mut self) {
        let mut progress = self.meter.read(Instant::now());
        progress.fraction = 1.0;
        let _ = (self.on_progress)(progress);
    }

    /// Sleeps before another try. Reports go on meanwhile, so the caller can still cancel.
    pub(super) fn pause(&mut self, length: Duration) -> Result<()> {
        let start = Instant::now();
        self.begin(Activity::Waiting)?;
        while let Some(left) = length.checked_sub(start.elapsed()) {
            std::thread::sleep(left.min(TICK));
            self.report()?;
        }
        Ok(())
    }

    /// Follows the worker through a task that it has been sent.
    pub(super) fn follow(
        &mut self,
        link: &mut WorkerLink,
        task: &WorkerTask,
        patience: Duration,
    ) -> Ending {
        // The only error is the caller's cancel.
        self.follow_unless_cancelled(link, task, patience)
            .unwrap_or(Ending::Cancelled)
    }

    fn follow_unless_cancelled(
        &mut self,
        link: &mut WorkerLink,
        task: &WorkerTask,
        patience: Duration,
    ) -> Result<Ending> {
        let (first_activity, blame): (Activity, fn(String) -> Error) = match task {
            WorkerTask::ProveOnGpu(_) | WorkerTask::ProveAndKeep(_) => {
                (Activity::Running, Error::Gpu)
            }
            WorkerTask::ProveAgain => (Activity::Gpu(Stage::Quotient), Error::Gpu),
            WorkerTask::ProveOnCpu(..) => (Activity::Cpu, Error::Cpu),
            WorkerTask::Survey | WorkerTask::TimeCard | WorkerTask::Release => {
                (Activity::Opening, Error::Gpu)
            }
        };
        self.begin(first_activity)?;
        let opening_limit = patience.saturating_mul(OPENING_FACTOR);
        let mut silence_limit = opening_limit;
        // Only time spent waiting counts, so that neither a slow callback nor a laptop's sleep
        // reads as a hang.
        let mut silence = Duration::ZERO;
        loop {
            let wait = TICK.saturating_sub(self.last_report.elapsed());
            match link.replies.recv_timeout(wait) {
                Ok(WorkerReply::Done(outcome)) => return Ok(Ending::Answered(outcome)),
                Ok(WorkerReply::Sign(sign)) => {
                    silence = Duration::ZERO;
                    silence_limit = match sign {
                        Sign::OnGpu | Sign::Stage(_) => patience,
                        Sign::Opening => opening_limit,
                        Sign::OnHost | Sign::Height(_) => Duration::MAX,
                    };
                    self.note(sign)?;
                }
                Err(RecvTimeoutError::Timeout) => silence += wait,
                Err(RecvTimeoutError::Disconnected) => {
                    return Ok(Ending::Lost(link.cause_of_end(blame)));
                }
            }
            if silence > silence_limit {
                return Ok(Ending::Lost(blame(Error::hang_cause(silence))));
            }
            if self.last_report.elapsed() >= TICK {
                self.report()?;
            }
        }
    }

    /// Moves the meter on by what a sign tells.
    fn note(&mut self, sign: Sign) -> Result<()> {
        match sign {
            Sign::Height(log2_height) => self.meter.log2_height = Some(log2_height),
            Sign::Opening if self.meter.activity() != Activity::Opening => {
                self.begin(Activity::Opening)?;
            }
            Sign::Stage(stage) => self.begin(Activity::Gpu(stage))?,
            Sign::Opening | Sign::OnGpu | Sign::OnHost => {}
        }
        Ok(())
    }
}
