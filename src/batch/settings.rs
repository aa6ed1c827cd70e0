//! What the batch calls of one `Hasher` share: Tip5's parameters, a memory budget, and a watcher,
//! which is the callback that is told of progress.

use super::{Items, Request, Task};
use crate::{Error, Params, Result};
use std::ops::ControlFlow;
use std::sync::Arc;

/// The smallest memory budget, in bytes.
pub(crate) const LEAST_BUDGET: u64 = 256 << 10;

/// How far a batch call has come. See [`with_progress`](crate::Hasher::with_progress).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The permutations that have been done so far.
    pub done: u64,
    /// The permutations of the whole call. In the call's last report, `done` equals this.
    pub total: u64,
}

type Watcher = dyn Fn(Progress) -> ControlFlow<()> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) params: Params,
    pub(crate) budget: u64,
    pub(crate) watcher: Option<Arc<Watcher>>,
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
    /// A request for all of these items, with no folds.
    pub(crate) fn request<'a>(&self, task: Task<'a>, items: &'a Items<'a>) -> Request<'a> {
        Request {
            task,
            params: self.params,
            items,
            range: 0..items.count(),
            folds: 0,
            budget: self.budget,
        }
    }

    /// Starts to track the progress of a call that takes `total` permutations.
    pub(crate) fn meter(&self, total: u64) -> Meter<'_> {
        Meter {
            progress: Progress { done: 0, total },
            watcher: self.watcher.as_deref(),
        }
    }
}

/// Counts the progress of one call, and reports it to the watcher.
pub(crate) struct Meter<'a> {
    progress: Progress,
    watcher: Option<&'a Watcher>,
}

impl Meter<'_> {
    pub(crate) fn done(&self) -> u64 {
        self.progress.done
    }

    /// Raises the total. Call it before the first report, so that all reports show the same total.
    pub(crate) fn add_to_total(&mut self, permutations: u64) {
        self.progress.total += permutations;
    }

    /// Counts these permutations as done, and tells the watcher. Fails if the watcher cancels the
    /// call.
    pub(crate) fn advance(&mut self, permutations: u64) -> Result<()> {
        self.progress.done += permutations;
        match self.watcher.map(|watcher| watcher(self.progress)) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}
