//! Handles with other settings.

use super::Hasher;
use crate::batch::LEAST_BUDGET;
use crate::{Error, Params, Progress, Result};
use std::ops::ControlFlow;
use std::sync::Arc;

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
