//! A worker's GPU, which opens in the background while the job's program runs.

use crate::error::Setback;
use crate::further::KeptProof;
use crate::monitor::{Monitor, Sign};
use crate::{Error, Prover, Result};
use rayon::ThreadPool;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;
use tip5_gpu::Options;

/// How often a wait for the opening looks whether the proof has been cancelled.
const WAIT_SLICE: Duration = Duration::from_millis(50);

/// Says which GPU to open. It may call a driver, and so runs only where a hang is survived.
pub(super) type Chooser = Arc<dyn Fn() -> Result<Options> + Send + Sync>;

pub(super) struct Card {
    choose: Chooser,
    opening: Option<Receiver<Result<Prover, Setback>>>,
    /// It comes before the prover, so that it is dropped first.
    pub(super) kept: Option<KeptProof>,
    prover: Option<Prover>,
}

impl Card {
    pub(super) fn new(choose: Chooser) -> Self {
        Self {
            choose,
            opening: None,
            kept: None,
            prover: None,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.prover.is_some()
    }

    /// Does nothing if it is open, or on its way.
    pub(super) fn start_opening(&mut self) {
        if self.prover.is_some() || self.opening.is_some() {
            return;
        }
        let (sender, receiver) = channel();
        self.opening = Some(receiver);
        let choose = Arc::clone(&self.choose);
        let for_thread = sender.clone();
        let thread = std::thread::Builder::new().name("tip5-prover-open".into());
        // A send fails only if the worker has gone, and then nobody wants the outcome.
        let started = thread.spawn(move || drop(for_thread.send(open(&choose))));
        if let Err(cause) = started {
            drop(sender.send(Err(Error::no_thread(cause).into())));
        }
    }

    /// Frees what an earlier proof has left on the card, if anything.
    pub(super) fn release(&mut self, monitor: &Monitor) -> Result<()> {
        if let Some(kept) = self.kept.take() {
            kept.release(monitor)?;
            monitor.on_host();
        }
        Ok(())
    }

    /// Waits until it is open.
    pub(super) fn prover(&mut self, monitor: &Monitor) -> Result<&mut Prover, Setback> {
        self.start_opening();
        if let Some(opening) = &self.opening {
            monitor.tell(Sign::Opening);
            let outcome = loop {
                monitor.check()?;
                match opening.recv_timeout(WAIT_SLICE) {
                    Ok(outcome) => break outcome,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break Err(Error::Bug.into()),
                }
            };
            self.opening = None;
            self.prover = Some(outcome?);
        }
        Ok(self
            .prover
            .as_mut()
            .expect("it is open if it is not opening"))
    }
}

fn open(choose: &Chooser) -> Result<Prover, Setback> {
    let options = choose()?;
    if tip5_gpu::shared::chooses_cpu(&options) {
        return Err(Setback::BetterOnCpu("the CPU was chosen".into()));
    }
    thread_pool(0)?.install(|| Prover::try_to_open(&options))
}

/// A pool of our own, so that the application's global one is left alone. With zero threads, rayon
/// chooses how many.
pub(super) fn thread_pool(threads: usize) -> Result<ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|index| format!("tip5-prover-{index}"));
    builder.build().map_err(Error::no_thread)
}
