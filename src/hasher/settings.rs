//! The calls that give a `Hasher` other parameters, another memory budget or a progress callback.

use super::Hasher;
use crate::batch::LEAST_BUDGET;
use crate::{Error, Params, Progress, Result};
use std::ops::ControlFlow;
use std::sync::Arc;

/// Settings of the batch calls. Each of these methods returns a new handle to the same device,
/// which is as cheap as a clone, and leaves `self` unchanged.
impl Hasher {
    /// Hashes batches with these parameters instead of Neptune's. A [`Puzzle`](crate::Puzzle) is
    /// still hashed with the parameters that it was built with.
    #[must_use]
    pub fn with_params(&self, params: Params) -> Self {
        let mut hasher = self.clone();
        hasher.settings.params = params;
        hasher
    }

    /// Keeps each call's working memory within this many bytes, on the host and the device
    /// together. A call's input and its result do not count. Fails if `bytes` is below 256 KiB.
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

    /// Calls `watcher` with a batch's progress after each chunk of it. A chunk takes about 50 ms or
    /// less.
    ///
    /// If `watcher` returns `Break`, the batch call ends with [`Error::Cancelled`]. Dropping the
    /// call's future cancels it too.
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
