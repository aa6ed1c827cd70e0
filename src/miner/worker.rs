//! One thread for each device: it opens the device and searches what the board shows.

use super::ledger::Solution;
use super::lock;
use super::source::Job;
use crate::{Batch, Digest, Element, Error, Hasher, Result, Search, SearchOptions, Wait};
use crate::{DeviceChoice, DeviceInfo, Options};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

/// Opening compiles, tests and times every kernel.
const OPEN_LIMIT: Duration = Duration::from_secs(180);
/// A batch takes about 50 ms, so a device that has not answered in this long has hung.
pub(super) const BATCH_LIMIT: Duration = Duration::from_secs(8);

/// How to open a device, now and after each fault.
#[derive(Clone)]
pub(super) struct Device {
    pub(super) open: Arc<dyn Fn() -> Result<Hasher> + Send + Sync>,
    /// Tests shorten the waits after faults by this factor.
    pub(super) back_off_divisor: u32,
    /// Stands between the device and the rig, to inject faults.
    #[cfg(test)]
    pub(super) tamper: Option<super::tests::Tamper>,
}

impl Device {
    pub(super) fn new(open: impl Fn() -> Result<Hasher> + Send + Sync + 'static) -> Self {
        Self {
            open: Arc::new(open),
            back_off_divisor: 1,
            #[cfg(test)]
            tamper: None,
        }
    }

    /// The device that `options` opens first, and after a fault that one only. When a card drops
    /// off the bus, the same options would open its neighbour or a software adapter.
    pub(super) fn chosen_by(options: Options) -> Self {
        let first = OnceLock::<DeviceInfo>::new();
        Self::new(move || {
            let choice = match first.get() {
                Some(first) if first.index.is_some() => {
                    let index = find_again(first, &crate::devices(&options).wait());
                    let gone = || Error::Unavailable("the device is no longer listed".to_owned());
                    options
                        .clone()
                        .device(DeviceChoice::Index(index.ok_or_else(gone)?))
                }
                _ => options.clone(),
            };
            let hasher = Hasher::open(&choice).wait()?;
            first.get_or_init(|| hasher.device().clone());
            Ok(hasher)
        })
    }
}

/// The present index of a device. If identical cards have no PCI address, it keeps its old index.
pub(super) fn find_again(old: &DeviceInfo, listed: &[DeviceInfo]) -> Option<usize> {
    let key = |it: &DeviceInfo| (it.name.clone(), it.backend, it.pci_bus_id.clone());
    let twins = listed.iter().filter(|it| key(it) == key(old));
    twins.min_by_key(|it| it.index != old.index)?.index
}

/// What the workers are to do.
pub(super) struct Orders {
    pub(super) job: Option<Arc<Job>>,
    pub(super) paused: bool,
    /// Whether each device is paused by itself.
    pub(super) resting: Vec<bool>,
    pub(super) intensity: u8,
    pub(super) stopping: bool,
}

impl Orders {
    fn job_for(&self, device: usize) -> Option<&Arc<Job>> {
        let idle = self.stopping || self.paused || self.resting[device];
        self.job.as_ref().filter(|_| !idle)
    }
}

/// The orders, and the means to wait for them to change.
pub(super) struct Board {
    pub(super) orders: Mutex<Orders>,
    changed: Condvar,
}

impl Board {
    pub(super) fn new(orders: Orders) -> Self {
        Self {
            orders: Mutex::new(orders),
            changed: Condvar::new(),
        }
    }

    pub(super) fn post(&self, change: impl FnOnce(&mut Orders)) {
        change(&mut lock(&self.orders));
        self.changed.notify_all();
    }

    /// The next job for a device. `None` when the rig stops.
    fn await_job(&self, device: usize) -> Option<Arc<Job>> {
        let idle = |orders: &mut Orders| !orders.stopping && orders.job_for(device).is_none();
        let orders = self.changed.wait_while(lock(&self.orders), idle);
        let orders = orders.unwrap_or_else(PoisonError::into_inner);
        orders.job_for(device).cloned()
    }

    /// Rests so that work is `intensity` percent of the time.
    fn rest(&self, worked: Duration, intensity: u8) {
        let rest = worked * u32::from(100 - intensity) / u32::from(intensity);
        let unchanged = |orders: &mut Orders| !orders.stopping && orders.intensity == intensity;
        let rest = rest.min(Duration::from_secs(2));
        drop((self.changed).wait_timeout_while(lock(&self.orders), rest, unchanged));
    }
}

/// Shared by one worker and the watchdog.
#[derive(Default)]
pub(super) struct Pulse {
    /// While the worker is in a call to its device, when that call counts as hung.
    deadline: Mutex<Option<Instant>>,
    dismissed: AtomicBool,
}

impl Pulse {
    pub(super) fn is_overdue(&self, now: Instant) -> bool {
        lock(&self.deadline).is_some_and(|deadline| now > deadline)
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

/// What a worker tells the rig.
pub(super) enum Note {
    Ready {
        name: String,
        kernel: String,
        pci_bus_id: Option<String>,
    },
    Guessed(u64),
    Found(Box<Solution>),
    /// Its last note.
    Failed(String),
}

pub(super) struct Worker<F> {
    pub(super) index: usize,
    pub(super) device: Device,
    pub(super) board: Arc<Board>,
    pub(super) pulse: Arc<Pulse>,
    pub(super) tell: F,
}

/// One search of one job.
struct JobSearch {
    job: Arc<Job>,
    nonce: Digest,
    search: Search,
    /// The counter and the tail that the next batch must start at.
    next: (u64, usize),
}

impl<F: Fn(Note)> Worker<F> {
    pub(super) fn run(self) {
        /// A panic ends this thread, and the rig must still hear of it to start another.
        struct PanicNotice<'a, F: Fn(Note)>(&'a F);
        impl<F: Fn(Note)> Drop for PanicNotice<'_, F> {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    self.0(Note::Failed("its thread panicked".to_owned()));
                }
            }
        }
        let _notice = PanicNotice(&self.tell);
        if let Err(error) = self.mine() {
            (self.tell)(Note::Failed(error.to_string()));
        }
    }

    fn mine(&self) -> Result<()> {
        self.pulse.allow(Some(OPEN_LIMIT));
        let hasher = (self.device.open)();
        release_freed_memory();
        let hasher = hasher?;
        (self.tell)(Note::Ready {
            name: hasher.device().name.clone(),
            kernel: hasher.kernel().to_owned(),
            pci_bus_id: Some(hasher.device().pci_bus_id.clone()).filter(|id| !id.is_empty()),
        });
        while !self.pulse.is_dismissed() {
            self.pulse.allow(None);
            let Some(job) = self.board.await_job(self.index) else {
                break;
            };
            self.pulse.allow(Some(BATCH_LIMIT));
            // A fresh nonce keeps this search apart from every other, on any machine.
            let nonce = random_digest()?;
            let (first, options) = (&job.first().template, SearchOptions::new());
            let search = match &job.blocks[..] {
                [_] => hasher.search(&first.puzzle(nonce), first.threshold(), options)?,
                blocks => {
                    let tails: Vec<_> = blocks.iter().map(|it| it.template.tail()).collect();
                    hasher.search_tails(&first.head(nonce), &tails, options)?
                }
            };
            self.search(JobSearch {
                job,
                nonce,
                search,
                next: (0, 0),
            })?;
        }
        Ok(())
    }

    /// Searches until the orders change.
    fn search(&self, mut run: JobSearch) -> Result<()> {
        let mut in_flight = 0u8;
        while !self.pulse.is_dismissed() {
            let orders = lock(&self.board.orders);
            let current = orders.job_for(self.index);
            let wanted = current.is_some_and(|job| Arc::ptr_eq(job, &run.job));
            let same_parent =
                (orders.job.as_ref()).is_some_and(|job| job.parent() == run.job.parent());
            let intensity = orders.intensity;
            drop(orders);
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

            self.pulse.allow(Some(BATCH_LIMIT));
            let start = Instant::now();
            let batch = run.search.next().wait();
            #[cfg(test)]
            let batch = super::tests::tampered(&self.device, &self.pulse, batch);
            let Some(batch) = batch? else { break };
            self.take(&mut run, &batch)?;
            if intensity < 100 {
                self.board.rest(start.elapsed(), intensity);
            }
        }
        Ok(())
    }

    /// Checks a batch apart from the search's own checks, by the whole 39-permutation hash.
    fn take(&self, run: &mut JobSearch, batch: &Batch) -> Result<()> {
        // A batch's hits are siblings, and only one can be on the chain.
        if let Some(hit) = batch.hits.iter().min_by_key(|hit| hit.hash) {
            let pow = run.job.first().template.pow(run.nonce, hit.nonce);
            let solution = Solution::checked(Arc::clone(&run.job), hit.tail, pow);
            let wrong = || Error::WrongResult("a hit does not solve the puzzle".to_owned());
            (self.tell)(Note::Found(Box::new(solution.ok_or_else(wrong)?)));
        }
        let next = match batch.tails.end < run.job.blocks.len() {
            true => (batch.counters.start, batch.tails.end),
            false => (batch.counters.end, 0),
        };
        if (batch.counters.start, batch.tails.start) != std::mem::replace(&mut run.next, next) {
            return Err(Error::WrongResult("it skipped a batch".to_owned()));
        }
        (self.tell)(Note::Guessed(batch.guesses()));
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
