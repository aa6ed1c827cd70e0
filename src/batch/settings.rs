//! What a handle's batch calls share: parameters, a memory budget, and a watcher.

use crate::{Error, Hasher, Params, Result};
use std::ops::ControlFlow;
use std::sync::Arc;

/// The smallest memory budget.
const LEAST_BUDGET: u64 = 256 << 10;

/// How far a batch call has come, in permutations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Those that have ended.
    pub done: u64,
    /// Those of the whole call. Its last report has as many done.
    pub total: u64,
}

type Watcher = dyn Fn(Progress) -> ControlFlow<()> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(super) params: Params,
    pub(super) budget: u64,
    watcher: Option<Arc<Watcher>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            params: Params::NEPTUNE,
            budget: 256 << 20,
            watcher: None,
        }
    }
}

impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} in {} bytes", self.params, self.budget)
    }
}

impl Settings {
    /// Starts to count a call of this many permutations.
    pub(super) fn meter(&self, total: u64) -> Meter<'_> {
        Meter {
            progress: Progress { done: 0, total },
            watcher: self.watcher.as_deref(),
        }
    }
}

/// The progress of one call.
pub(super) struct Meter<'a> {
    progress: Progress,
    watcher: Option<&'a Watcher>,
}

impl Meter<'_> {
    /// Reports more permutations. Fails if the watcher cancels.
    pub(super) fn advance(&mut self, permutations: u64) -> Result<()> {
        self.progress.done += permutations;
        match self.watcher.map(|watcher| watcher(self.progress)) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}

/// Settings of the batch calls. Each returns a new handle to the same device, which costs nothing.
impl Hasher {
    /// Hashes batches with these parameters, not Neptune's. A [`Puzzle`](crate::Puzzle) keeps its own.
    #[must_use]
    pub fn with_params(&self, params: Params) -> Self {
        let mut hasher = self.clone();
        hasher.settings.params = params;
        hasher
    }

    /// Keeps each call's working memory within this many bytes, on the host and the device
    /// together. Its input and its result do not count. Fails below 256 KiB.
    ///
    /// The default is 256 MiB. One call's buffers are kept for the next, until the device's last
    /// handle is dropped.
    pub fn with_memory_budget(&self, bytes: u64) -> Result<Self> {
        if bytes < LEAST_BUDGET {
            return Err(Error::invalid(format!(
                "a memory budget of {bytes} bytes is below the least, {LEAST_BUDGET}"
            )));
        }
        let mut hasher = self.clone();
        hasher.settings.budget = bytes;
        Ok(hasher)
    }

    /// Calls `watcher` after each chunk of a batch, which takes about 50 ms or less.
    ///
    /// If it returns `Break`, the call ends with [`Error::Cancelled`]. Dropping a call's future
    /// cancels it too.
    #[must_use]
    pub fn with_progress(
        &self,
        watcher: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        let mut hasher = self.clone();
        hasher.settings.watcher = Some(Arc::new(watcher));
        hasher
    }
}
