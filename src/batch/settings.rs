//! What a handle's batch calls share: parameters, a memory budget, and a watcher.

use super::{Items, Request, Task};
use crate::{Error, Params, Result};
use std::ops::ControlFlow;
use std::sync::Arc;

/// The smallest memory budget.
pub(crate) const LEAST_BUDGET: u64 = 256 << 10;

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

    /// Starts to count a call of this many permutations.
    pub(crate) fn meter(&self, total: u64) -> Meter<'_> {
        Meter {
            progress: Progress { done: 0, total },
            watcher: self.watcher.as_deref(),
        }
    }
}

/// The progress of one call.
pub(crate) struct Meter<'a> {
    progress: Progress,
    watcher: Option<&'a Watcher>,
}

impl Meter<'_> {
    pub(crate) fn done(&self) -> u64 {
        self.progress.done
    }

    /// Counts more work. Call it before the first report, so that every report has one total.
    pub(crate) fn add_to_total(&mut self, permutations: u64) {
        self.progress.total += permutations;
    }

    /// Reports more permutations. Fails if the watcher cancels.
    pub(crate) fn advance(&mut self, permutations: u64) -> Result<()> {
        self.progress.done += permutations;
        match self.watcher.map(|watcher| watcher(self.progress)) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}
