//! A *worker* is the thread of one device. It opens the device, searches the present job, and
//! reports what it finds.

use super::controls::SharedControls;
use super::device::RigDevice;
use super::heartbeat::{BATCH_LIMIT, Heartbeat, OPEN_LIMIT};
use super::job_search::JobSearch;
use crate::miner::block::{Solution, Variant};
use crate::miner::lock;
use crate::{Batch, Digest, Error, Result};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) struct FoundShare {
    pub(super) variant: Variant,
    pub(super) nonce: Digest,
    pub(super) root: Digest,
    pub(super) hash: Digest,
    /// The share difficulty of the search that found it. It is `None` if the hit is a block.
    pub(super) difficulty: Option<u64>,
}

/// What a worker tells the rig.
pub(super) enum WorkerReport {
    Ready {
        name: String,
        kernel: String,
        pci_bus_id: Option<String>,
    },
    Guessed {
        guesses: u64,
        /// How many blocks those guesses find on average.
        expected_blocks: f64,
    },
    Share(Box<FoundShare>),
    Notice(String),
    Found(Box<Solution>),
    /// The worker has met this error, and ends.
    Failed(String),
}

pub(super) struct Worker<F> {
    pub(super) index: usize,
    pub(super) device: Arc<dyn RigDevice>,
    pub(super) controls: Arc<SharedControls>,
    pub(super) heartbeat: Arc<Heartbeat>,
    pub(super) report: F,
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
        let hasher = self.device.open(&|| lock(&self.controls.current).stopping);
        release_freed_memory();
        let hasher = hasher?;
        (self.report)(WorkerReport::Ready {
            name: hasher.device().name.clone(),
            kernel: hasher.kernel().to_owned(),
            pci_bus_id: Some(hasher.device().pci_bus_id.clone()).filter(|id| !id.is_empty()),
        });
        let mut takes_proofs = true;
        while !self.heartbeat.is_dismissed() {
            self.heartbeat.allow(None);
            let job = self.controls.await_job(self.index);
            // If there is no job, the device is released next, and that can hang too.
            self.heartbeat.allow(Some(BATCH_LIMIT));
            let Some((job, mut proofs)) = job else { break };
            if !takes_proofs {
                proofs = Arc::default();
            }
            let has_proofs = !proofs.is_empty();
            if has_proofs {
                self.heartbeat.allow(Some(OPEN_LIMIT));
            }
            let share_difficulty = lock(&self.controls.current).share_difficulty;
            match JobSearch::start(&hasher, job, proofs, share_difficulty) {
                Ok(search) => self.search(search, takes_proofs)?,
                // No kernel for further proofs works on this device. Opening it again would not
                // help.
                Err(error) if has_proofs && error.blames_kernels() => {
                    takes_proofs = false;
                    let name = &hasher.device().name;
                    let message = format!("{name:?} mines without further proofs: {error}");
                    (self.report)(WorkerReport::Notice(message));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Runs a search until the controls call for another search or for none.
    fn search(&self, mut run: JobSearch, takes_proofs: bool) -> Result<()> {
        // How many more batches to collect, once overlapping stops, so that none is left in flight.
        let mut in_flight = 0u8;
        while !self.heartbeat.is_dismissed() {
            let controls = lock(&self.controls.current);
            let current = controls.job_for(self.index);
            let wanted = current.is_some_and(|job| Arc::ptr_eq(job, &run.job))
                && controls.share_difficulty == run.share_difficulty
                && !(takes_proofs && run.is_outdated_by(&controls.proofs));
            let newest_parent = controls.job.as_ref().map(|job| job.parent());
            let same_parent = newest_parent == Some(run.job.parent());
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
            run.search
                .set_batch_time(Duration::from_millis(millis.into()));
            run.search.set_overlap(overlapped);

            let start = Instant::now();
            let Some(batch) = self.device.next_batch(&mut run.search, &self.heartbeat)? else {
                break;
            };
            self.take(&mut run, &batch)?;
            if intensity < 100 {
                self.controls.rest(self.index, start.elapsed(), intensity);
            }
        }
        Ok(())
    }

    /// Reports a batch's block, shares and guesses. A block is first checked with the whole
    /// 39-permutation hash, independently of the search's own checks.
    fn take(&self, run: &mut JobSearch, batch: &Batch) -> Result<()> {
        // A batch's blocks have one parent, so only one can be on the chain. Report the lowest
        // hash.
        let blocks = batch.hits.iter().filter(|hit| run.is_block(hit));
        if let Some(hit) = blocks.min_by_key(|hit| hit.hash) {
            let pow = run.job.first().template.pow(run.nonce, hit.nonce);
            let wrong = || Error::WrongResult("a hit does not solve the puzzle".to_owned());
            let solution = Solution::check(run.variant_of(hit), pow).ok_or_else(wrong)?;
            (self.report)(WorkerReport::Found(Box::new(solution)));
        }
        for hit in &batch.hits {
            (self.report)(WorkerReport::Share(Box::new(FoundShare {
                variant: run.variant_of(hit),
                nonce: run.nonce,
                root: hit.nonce,
                hash: hit.hash,
                difficulty: run.share_difficulty.filter(|_| !run.is_block(hit)),
            })));
        }
        run.check_order(batch)?;
        let guesses = batch.guesses();
        (self.report)(WorkerReport::Guessed {
            guesses,
            expected_blocks: guesses as f64 / run.job.first().template.difficulty(),
        });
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
