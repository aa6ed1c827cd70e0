//! Devices that fail, or that let a test watch them.

use crate::miner::rig::device::{ChosenDevice, IsStopping, RigDevice};
use crate::miner::rig::heartbeat::{BATCH_LIMIT, Heartbeat};
use crate::miner::{RigBuilder, lock};
use crate::{Batch, Digest, Error, Hasher, Hit, Options, Result, Search};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use test_support::script::until;

/// What a search returns when it is asked for its next batch.
type NextBatch = Result<Option<Batch>>;

/// A real device, each of whose batches goes through a function on its way to the rig.
struct Tampered<D, F> {
    device: D,
    tamper: F,
}

pub(super) fn tampered(
    device: impl RigDevice,
    tamper: impl Fn(&Arc<Heartbeat>, NextBatch) -> NextBatch + Send + Sync,
) -> impl RigDevice {
    Tampered { device, tamper }
}

impl<D, F> RigDevice for Tampered<D, F>
where
    D: RigDevice,
    F: Fn(&Arc<Heartbeat>, NextBatch) -> NextBatch + Send + Sync,
{
    fn open(&self, is_stopping: IsStopping) -> Result<Hasher> {
        self.device.open(is_stopping)
    }

    fn next_batch(&self, search: &mut Search, heartbeat: &Arc<Heartbeat>) -> NextBatch {
        (self.tamper)(heartbeat, self.device.next_batch(search, heartbeat))
    }
}

/// A device that a function opens.
struct OpenedBy<F>(F);

pub(in crate::miner::rig) fn opened_by(
    open: impl Fn(IsStopping) -> Result<Hasher> + Send + Sync,
) -> impl RigDevice {
    OpenedBy(open)
}

impl<F: Fn(IsStopping) -> Result<Hasher> + Send + Sync> RigDevice for OpenedBy<F> {
    fn open(&self, is_stopping: IsStopping) -> Result<Hasher> {
        self.0(is_stopping)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Lost,
    Panic,
    /// The worker blocks until the watchdog gives it up. Its deadline is brought forward, so the
    /// test need not wait.
    Hang,
    SkippedBatch,
    /// The search's own check of a submission fails.
    WrongDigest,
    FalseHit,
}

impl Fault {
    pub(super) const ALL: [(Self, &str); 6] = [
        (Self::Lost, "was lost"),
        (Self::Panic, "panicked"),
        (Self::Hang, "hangs"),
        (Self::SkippedBatch, "skipped a batch"),
        (Self::WrongDigest, "wrong result"),
        (Self::FalseHit, "does not solve"),
    ];

    fn strike(self, heartbeat: &Heartbeat, mut batch: Batch) -> NextBatch {
        match self {
            Self::Lost => return Err(Error::DeviceLost("injected".to_owned())),
            Self::WrongDigest => return Err(Error::WrongResult("injected".to_owned())),
            Self::Panic => std::panic::resume_unwind(Box::new(())),
            Self::Hang => {
                assert!(
                    heartbeat.is_overdue(Instant::now() + BATCH_LIMIT + Duration::from_millis(1))
                );
                heartbeat.allow(Some(Duration::ZERO));
                until(|| heartbeat.is_dismissed());
            }
            Self::SkippedBatch => batch.counters.start += 1,
            Self::FalseHit => {
                batch.hits = vec![Hit {
                    counter: 0,
                    nonce: Digest::MAX,
                    hash: Digest::ZERO,
                    tail: 0,
                    sibling: 0,
                }];
            }
        }
        Ok(Some(batch))
    }
}

type Trap = Arc<Mutex<Option<Fault>>>;

/// Adds a device whose next batch suffers whatever is put in the trap.
pub(super) fn with_trap(rig: RigBuilder, options: Options) -> (RigBuilder, Trap) {
    let trap = Trap::default();
    let set = Arc::clone(&trap);
    let device = tampered(
        ChosenDevice::new(options, None),
        move |heartbeat, outcome| {
            let fault = lock(&set).take();
            match (fault, outcome) {
                (Some(fault), Ok(Some(batch))) => fault.strike(heartbeat, batch),
                (_, outcome) => outcome,
            }
        },
    );
    (rig.add(device), trap)
}
