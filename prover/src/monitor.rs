//! How work on a proof stays in touch with whoever waits for it: it gives signs of life, and looks
//! whether it has been cancelled.

use crate::{Error, Result, Stage};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long a GPU may be silent before it counts as hung, unless the caller says otherwise.
pub(crate) const USUAL_PATIENCE: Duration = Duration::from_secs(60);
/// The least time between two signs that only say that the GPU's work goes on.
const PULSE: Duration = Duration::from_millis(50);

/// What the work tells of itself.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Sign {
    /// The program has run, and its tables have two to this power of rows.
    Height(u32),
    /// It waits for the device to open.
    Opening,
    /// It has given the GPU more to do. If no sign follows soon, the GPU or its driver has hung.
    OnGpu,
    /// It works on the CPU until its next sign, however long that takes.
    OnHost,
    /// This stage begins.
    Stage(#[serde(with = "crate::stage::StageOnWire")] Stage),
}

#[derive(Clone)]
pub(crate) struct Monitor {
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

    pub(crate) fn tell(&self, sign: Sign) {
        let mut last_pulse = (self.last_pulse.lock()).unwrap_or_else(PoisonError::into_inner);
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
