//! How the work on a proof stays in touch with the thread that waits for it.
//!
//! The work gives *signs* of life, from which the waiting thread shows progress and notices a hung
//! GPU. It also checks often whether it has been cancelled.

use crate::{Error, Result, Stage};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long a GPU may be silent before it counts as hung, unless the caller says otherwise.
pub(crate) const USUAL_PATIENCE: Duration = Duration::from_secs(60);
/// The least time between two `OnGpu` signs in a row. More frequent ones are dropped.
const PULSE: Duration = Duration::from_millis(50);

/// What the work on a proof reports about itself.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Sign {
    /// The program has run, and its tables have two to this power of rows.
    Height(u32),
    /// The work waits for the device to open.
    Opening,
    /// The GPU has been given more to do. If no sign follows soon, the GPU or its driver has hung.
    OnGpu,
    /// The work is on the CPU until the next sign. However long that takes, it is no hang.
    OnHost,
    /// This stage begins.
    Stage(#[serde(with = "crate::stage::StageOnWire")] Stage),
}

/// The work's side of that link. Clones share the listener and the flag for cancelling.
#[derive(Clone)]
pub(crate) struct Monitor {
    /// How long the GPU may be silent before it counts as hung.
    pub(crate) patience: Duration,
    is_cancelled: Arc<AtomicBool>,
    listener: Arc<dyn Fn(Sign) + Send + Sync>,
    /// When the latest sign was given, if it was `OnGpu`.
    last_pulse: Arc<Mutex<Option<Instant>>>,
}

impl Monitor {
    pub(crate) fn new(
        patience: Duration,
        is_cancelled: Arc<AtomicBool>,
        listener: impl Fn(Sign) + Send + Sync + 'static,
    ) -> Self {
        Self {
            patience,
            is_cancelled,
            listener: Arc::new(listener),
            last_pulse: Arc::default(),
        }
    }

    /// For work that nobody listens to or cancels.
    pub(crate) fn unattended() -> Self {
        Self::new(USUAL_PATIENCE, Arc::default(), drop)
    }

    /// Fails once the work has been cancelled.
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    /// Passes a sign to the listener, unless it repeats an `OnGpu` of less than `PULSE` ago.
    pub(crate) fn tell(&self, sign: Sign) {
        let mut last_pulse = self
            .last_pulse
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let is_pulse = sign == Sign::OnGpu;
        if is_pulse && last_pulse.is_some_and(|time| time.elapsed() < PULSE) {
            return;
        }
        *last_pulse = is_pulse.then(Instant::now);
        (self.listener)(sign);
    }

    pub(crate) fn on_gpu(&self) {
        self.tell(Sign::OnGpu);
    }

    pub(crate) fn on_host(&self) {
        self.tell(Sign::OnHost);
    }
}
