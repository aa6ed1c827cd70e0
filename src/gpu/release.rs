//! Keeps the release of a device apart from the end of any thread that has used a driver.
//!
//! NVIDIA's Linux driver 580 deadlocks if the two overlap. A thread that ends takes one of the
//! driver's locks and then a second. `vkDestroyDevice` holds the second while it waits for the
//! driver's own threads to end, and they need the first.
//!
//! So a release waits for the threads that are ending, and a thread that is about to end waits for
//! a release that is under way.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A release that takes longer than this has hung, as on a dead card. Nothing waits for it any
/// more.
const RELEASE_LIMIT: Duration = Duration::from_secs(5);
/// The same limit for the end of a thread. It is longer, as the thread may first wait for a
/// release.
const END_LIMIT: Duration = RELEASE_LIMIT.saturating_mul(2);

static GATE: Gate = Gate::new();

thread_local!(static END_NOTICE: EndNotice = const { EndNotice });

/// Tells the gate, when it is dropped, that its thread is ending. The notice comes in time, because
/// glibc drops a thread's Rust values before it runs the driver's destructors.
struct EndNotice;

impl Drop for EndNotice {
    fn drop(&mut self) {
        if let Some(folder) = own_folder() {
            GATE.before_ending(folder);
        }
    }
}

/// Keeps the end of this thread from overlapping the release of a device. Call it on every thread
/// that calls a driver.
pub fn note_thread() {
    // This fails only if the thread is ending, and so has already given its notice.
    let _ = END_NOTICE.try_with(|_| {});
}

/// Drops what may be the last handle to a device.
pub(super) fn release(device: wgpu::Device) {
    note_thread();
    GATE.alone(|| drop(device));
}

/// This thread's folder in `/proc`, which exists until the thread has wholly ended. Only Linux has
/// one.
fn own_folder() -> Option<PathBuf> {
    Path::new("/proc/thread-self").canonicalize().ok()
}

/// Lets either one release or any number of threads' ends go ahead, but never both.
struct Gate(Mutex<UnderWay>);

/// What is under way, and since when.
struct UnderWay {
    /// When the present release began.
    release: Option<Instant>,
    /// The `/proc` folder of each thread that is ending, and when it began to end.
    ends: Vec<(PathBuf, Instant)>,
}

impl UnderWay {
    fn is_releasing(&self) -> bool {
        self.release
            .is_some_and(|start| start.elapsed() < RELEASE_LIMIT)
    }
}

impl Gate {
    const fn new() -> Self {
        Self(Mutex::new(UnderWay {
            release: None,
            ends: Vec::new(),
        }))
    }

    /// Waits until `is_ready` holds, and returns with the lock. It polls, because a thread cannot
    /// signal anything after its last destructor has run.
    fn lock_when(&self, is_ready: impl Fn(&UnderWay) -> bool) -> MutexGuard<'_, UnderWay> {
        loop {
            let mut under_way = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            under_way
                .ends
                .retain(|(folder, start)| start.elapsed() < END_LIMIT && folder.exists());
            if is_ready(&under_way) {
                return under_way;
            }
            drop(under_way);
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Notes that a thread is ending, and waits for the release that is under way, if any. The next
    /// release then waits until the thread's folder is gone.
    fn before_ending(&self, folder: PathBuf) {
        self.lock_when(|_| true).ends.push((folder, Instant::now()));
        drop(self.lock_when(|it| !it.is_releasing()));
    }

    /// Runs `release` once no other release and no thread's end is under way.
    fn alone(&self, release: impl FnOnce()) {
        let mut under_way = self.lock_when(|it| !it.is_releasing() && it.ends.is_empty());
        let start = *under_way.release.insert(Instant::now());
        drop(under_way);
        release();
        // If this release hung, a later one may have begun since. Leave that one's record alone.
        self.lock_when(|_| true)
            .release
            .take_if(|latest| *latest == start);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::mpsc::channel;
    use std::thread;

    #[test]
    fn a_release_and_an_end_each_wait_for_the_other() {
        let gate = Gate::new();
        let folder = tempfile::tempdir().unwrap();
        let (log, events) = channel();
        let chance_to_overtake = || thread::sleep(Duration::from_millis(50));
        thread::scope(|scope| {
            gate.alone(|| {
                scope.spawn(|| {
                    gate.before_ending(folder.path().to_owned());
                    scope.spawn(|| gate.alone(|| log.send("second release").unwrap()));
                    log.send("end begins").unwrap();
                    chance_to_overtake();
                    log.send("end").unwrap();
                    std::fs::remove_dir(folder.path()).unwrap();
                });
                chance_to_overtake();
                log.send("release").unwrap();
            });
        });
        let order = ["release", "end begins", "end", "second release"];
        assert_eq!(Vec::from_iter(events.try_iter()), order);
    }

    #[test]
    fn nothing_waits_for_what_has_hung() {
        let gate = Gate::new();
        let long_ago = Instant::now() - END_LIMIT;
        *gate.0.lock().unwrap() = UnderWay {
            release: Some(long_ago),
            ends: vec![(std::env::temp_dir(), long_ago)],
        };
        gate.alone(|| {});
        let under_way = gate.0.lock().unwrap();
        assert!(under_way.release.is_none() && under_way.ends.is_empty());
    }
}
