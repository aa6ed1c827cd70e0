//! How the watchdog knows that a device's thread, its *worker*, hangs.

use crate::miner::lock;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The time allowed for opening a device, which compiles, tests and times every kernel. The first
/// search with further proofs does the same, so such a search gets this long to start.
pub(super) const OPEN_LIMIT: Duration = Duration::from_secs(180);
/// A batch takes about 50 ms, so a device that has not answered in this long has hung.
pub(super) const BATCH_LIMIT: Duration = Duration::from_secs(8);

/// Lets the watchdog see that a worker hangs, and tell that worker to end.
#[derive(Default)]
pub(super) struct Heartbeat {
    /// When the worker's present call to its device counts as hung. It is `None` while the worker
    /// waits for a job.
    deadline: Mutex<Option<Instant>>,
    dismissed: AtomicBool,
}

impl Heartbeat {
    pub(super) fn is_overdue(&self, now: Instant) -> bool {
        lock(&self.deadline).is_some_and(|deadline| now > deadline)
    }

    /// Moves the deadline back by a time in which the whole process stood still.
    pub(super) fn postpone(&self, lost: Duration) {
        let mut deadline = lock(&self.deadline);
        *deadline = deadline.map(|deadline| deadline + lost);
    }

    /// Tells a worker that has been replaced to end, should its call ever return.
    pub(super) fn dismiss(&self) {
        self.dismissed.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_dismissed(&self) -> bool {
        self.dismissed.load(Ordering::Relaxed)
    }

    /// Sets the deadline to `limit` from now, or removes it.
    pub(super) fn allow(&self, limit: Option<Duration>) {
        *lock(&self.deadline) = limit.map(|limit| Instant::now() + limit);
    }
}
