//! One thread for each device: it opens the device and searches the present job.

use super::controls::SharedControls;
use super::opener::DeviceOpener;
use crate::miner::block::{Solution, Variant};
use crate::miner::job::Job;
use crate::miner::lock;
use crate::miner::shares::threshold_of;
use crate::{Batch, Digest, Element, Error, Hit, Result, Search, SearchOptions, Wait};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Opening compiles, tests and times every kernel.
const OPEN_LIMIT: Duration = Duration::from_secs(180);
/// A batch takes about 50 ms, so a device that has not answered in this long has hung.
pub(super) const BATCH_LIMIT: Duration = Duration::from_secs(8);

/// Shared by one worker and the watchdog.
#[derive(Default)]
pub(super) struct Heartbeat {
    /// While the worker is in a call to its device, when that call counts as hung.
    deadline: Mutex<Option<Instant>>,
    dismissed: AtomicBool,
}

impl Heartbeat {
    pub(super) fn is_overdue(&self, now: Instant) -> bool {
        lock(&self.deadline).is_some_and(|deadline| now > deadline)
    }

    /// Gives back time in which the whole process stood still.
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

    pub(super) fn allow(&self, limit: Option<Duration>) {
        *lock(&self.deadline) = limit.map(|limit| Instant::now() + limit);
    }
}

pub(super) struct FoundShare {
    pub(super) job: Arc<Job>,
    pub(super) tail: usize,
    pub(super) nonce: Digest,
    pub(super) root: Digest,
    pub(super) hash: Digest,
    /// What it was searched at, unless it is a block.
    pub(super) difficulty: Option<u64>,
}

/// What a worker tells the rig.
pub(super) enum WorkerReport {
    Ready {
        name: String,
        kernel: String,
        pci_bus_id: Option<String>,
    },
    /// How many guesses it made, and how many blocks those find on average.
    Guessed(u64, f64),
    Share(FoundShare),
    Found(Box<Solution>),
    /// Its last report.
    Failed(String),
}

pub(super) struct Worker<F> {
    pub(super) index: usize,
    pub(super) device: DeviceOpener,
    pub(super) controls: Arc<SharedControls>,
    pub(super) heartbeat: Arc<Heartbeat>,
    pub(super) report: F,
}

/// One search of one job.
struct JobSearch {
    job: Arc<Job>,
    share_difficulty: Option<u64>,
    nonce: Digest,
    search: Search,
    /// The counter and the tail that the next batch must start at.
    next: (u64, usize),
}

impl<F: Fn(WorkerReport)> Worker<F> {
    pub(super) fn run(self) {
        /// A panic ends this thread, and the rig must still hear of it to start another.
        struct PanicNotice<'a, F: Fn(WorkerReport)>(&'a F);
        impl<F: Fn(WorkerReport)> Drop for PanicNotice<'_, F> {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    self.0(WorkerReport::Failed("its thread panicked".to_owned()));
                }
            }
        }
        let _notice = PanicNotice(&self.report);
        match self.mine() {
            // The rig was stopped while the device was being opened.
            Ok(()) | Err(Error::Cancelled) => {}
            Err(error) => (self.report)(WorkerReport::Failed(error.to_string())),
        }
    }

    fn mine(&self) -> Result<()> {
        self.heartbeat.allow(Some(OPEN_LIMIT));
        let hasher = (self.device.open)(&|| lock(&self.controls.current).stopping);
        release_freed_memory();
        let hasher = hasher?;
        (self.report)(WorkerReport::Ready {
            name: hasher.device().name.clone(),
            kernel: hasher.kernel().to_owned(),
            pci_bus_id: Some(hasher.device().pci_bus_id.clone()).filter(|id| !id.is_empty()),
        });
        while !self.heartbeat.is_dismissed() {
            self.heartbeat.allow(None);
            let job = self.controls.await_job(self.index);
            // With no job the device is released, which can hang too.
            self.heartbeat.allow(Some(BATCH_LIMIT));
            let Some(job) = job else { break };
            // A fresh nonce keeps this search apart from every other, on any machine.
            let nonce = random_digest()?;
            let (first, options) = (&job.first().template, SearchOptions::new());
            let share_difficulty = lock(&self.controls.current).share_difficulty;
            let for_shares = share_difficulty.map_or(Digest::ZERO, threshold_of);
            let tail = |block: &Variant| {
                let (tail, threshold) = block.template.tail();
                (tail, threshold.max(for_shares))
            };
            let search = match &job.variants[..] {
                [_] => hasher.search(
                    &first.puzzle(nonce),
                    first.threshold().max(for_shares),
                    options,
                )?,
                blocks => {
                    let tails: Vec<_> = blocks.iter().map(tail).collect();
                    hasher.search_tails(&first.head(nonce), &tails, options)?
                }
            };
            self.search(JobSearch {
                job,
                share_difficulty,
                nonce,
                search,
                next: (0, 0),
            })?;
        }
        Ok(())
    }

    /// Searches until the controls change.
    fn search(&self, mut run: JobSearch) -> Result<()> {
        let mut in_flight = 0u8;
        while !self.heartbeat.is_dismissed() {
            let controls = lock(&self.controls.current);
            let current = controls.job_for(self.index);
            let wanted = current.is_some_and(|job| Arc::ptr_eq(job, &run.job))
                && controls.share_difficulty == run.share_difficulty;
            let same_parent =
                (controls.job.as_ref()).is_some_and(|job| job.parent() == run.job.parent());
            let intensity = controls.intensities[self.index];
            drop(controls);
            // A batch in flight may hold a block, which is good while its parent is the tip.
            if !(wanted || in_flight > 0 && same_parent) {
                break;
            }
            let overlapped = wanted && intensity == 100;
            in_flight = if overlapped {
                2
            } else {
                in_flight.saturating_sub(1)
            };
            // Below full intensity a batch fits in one frame, and with its rest in 200 ms.
            let millis = if overlapped {
                50
            } else {
                (2 * intensity).min(12)
            };
            (run.search).set_batch_time(Duration::from_millis(millis.into()));
            run.search.set_overlap(overlapped);

            self.heartbeat.allow(Some(BATCH_LIMIT));
            let start = Instant::now();
            let batch = run.search.next().wait();
            #[cfg(test)]
            let batch = super::tests::tampered(&self.device, &self.heartbeat, batch);
            let Some(batch) = batch? else { break };
            self.take(&mut run, &batch)?;
            if intensity < 100 {
                self.controls.rest(self.index, start.elapsed(), intensity);
            }
        }
        Ok(())
    }

    /// Checks a batch apart from the search's own checks, by the whole 39-permutation hash.
    fn take(&self, run: &mut JobSearch, batch: &Batch) -> Result<()> {
        let is_block = |hit: &&Hit| hit.hash <= run.job.variants[hit.tail].template.threshold();
        // A batch's blocks are siblings, and only one can be on the chain.
        if let Some(hit) = batch
            .hits
            .iter()
            .filter(is_block)
            .min_by_key(|hit| hit.hash)
        {
            let pow = run.job.first().template.pow(run.nonce, hit.nonce);
            let variant = run.job.variants[hit.tail].clone();
            let wrong = || Error::WrongResult("a hit does not solve the puzzle".to_owned());
            let solution = Solution::check(variant, pow).ok_or_else(wrong)?;
            (self.report)(WorkerReport::Found(Box::new(solution)));
        }
        for hit in &batch.hits {
            (self.report)(WorkerReport::Share(FoundShare {
                job: Arc::clone(&run.job),
                tail: hit.tail,
                nonce: run.nonce,
                root: hit.nonce,
                hash: hit.hash,
                difficulty: run.share_difficulty.filter(|_| !is_block(&hit)),
            }));
        }
        let next = match batch.tails.end < run.job.variants.len() {
            true => (batch.counters.start, batch.tails.end),
            false => (batch.counters.end, 0),
        };
        if (batch.counters.start, batch.tails.start) != std::mem::replace(&mut run.next, next) {
            return Err(Error::WrongResult("it skipped a batch".to_owned()));
        }
        let blocks = batch.guesses() as f64 / run.job.first().template.difficulty();
        (self.report)(WorkerReport::Guessed(batch.guesses(), blocks));
        Ok(())
    }
}

/// glibc keeps what a shader compiler freed in that thread's arena, and each opening of a device
/// is on new threads. Without this, every restart would leave the process megabytes larger.
fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: this is glibc's signature, and the function is thread-safe for any argument.
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

fn random_digest() -> Result<Digest> {
    let mut words = [0; 5];
    getrandom::fill(bytemuck::cast_slice_mut(&mut words))
        .map_err(|error| Error::Unavailable(format!("no random numbers: {error}")))?;
    Ok(Digest(words.map(Element::new)))
}
