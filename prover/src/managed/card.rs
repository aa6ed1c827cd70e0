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

/// While the worker waits for the GPU to open, it checks this often for a cancel.
const WAIT_SLICE: Duration = Duration::from_millis(50);

/// Returns the options that say which GPU to open. Choosing may call a driver, which may hang, so
/// only a worker calls this, on the thread that opens the GPU.
pub(super) type Chooser = Arc<dyn Fn() -> Result<Options> + Send + Sync>;

/// A worker's GPU, which is closed, opening or open.
pub(super) struct WorkerCard {
    choose: Chooser,
    /// Where the opening thread sends its outcome. It is `None` unless the GPU is being opened.
    opening: Option<Receiver<Result<Prover, Setback>>>,
    /// What the last proof left on the card for further proofs. This field is declared before
    /// `prover`, so that it is dropped while the device is still open.
    pub(super) kept: Option<KeptProof>,
    prover: Option<Prover>,
}

impl WorkerCard {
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

    /// Starts to open the GPU on another thread, unless it is already open or opening.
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

    /// Returns the GPU's prover. If the GPU is not open yet, this opens it and waits.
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

/// Builds a rayon pool of our own, so that the application's global one is left alone. If `threads`
/// is zero, rayon chooses how many.
pub(super) fn thread_pool(threads: usize) -> Result<ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|index| format!("tip5-prover-{index}"));
    builder.build().map_err(Error::no_thread)
}
