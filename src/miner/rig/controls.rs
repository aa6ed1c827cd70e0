//! What a rig's workers are to do, and their means to wait for it to change.

use super::thermostat::Thermostat;
use crate::miner::block::FurtherProof;
use crate::miner::job::MiningJob;
use crate::miner::lock;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

pub(super) struct Controls {
    pub(super) job: Option<Arc<MiningJob>>,
    /// That job's further proofs.
    pub(super) proofs: Arc<[FurtherProof]>,
    pub(super) paused: bool,
    /// Whether each device is paused by itself.
    pub(super) resting: Vec<bool>,
    pub(super) thermostats: Vec<Thermostat>,
    pub(super) intensities: Vec<u8>,
    pub(super) share_difficulty: Option<u64>,
    pub(super) stopping: bool,
}

impl Controls {
    pub(super) fn new(intensities: Vec<u8>) -> Self {
        Self {
            job: None,
            proofs: Arc::default(),
            paused: false,
            resting: vec![false; intensities.len()],
            thermostats: vec![Thermostat::default(); intensities.len()],
            intensities,
            share_difficulty: None,
            stopping: false,
        }
    }

    /// Whether a device is paused, for any cause.
    pub(super) fn is_paused(&self, device: usize) -> bool {
        self.paused || self.resting[device] || self.thermostats[device].is_too_hot()
    }

    pub(super) fn job_for(&self, device: usize) -> Option<&Arc<MiningJob>> {
        let idle = self.stopping || self.is_paused(device);
        self.job.as_ref().filter(|_| !idle)
    }
}

pub(super) struct SharedControls {
    pub(super) current: Mutex<Controls>,
    changed: Condvar,
}

impl SharedControls {
    pub(super) fn new(controls: Controls) -> Self {
        Self {
            current: Mutex::new(controls),
            changed: Condvar::new(),
        }
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Controls)) {
        change(&mut lock(&self.current));
        self.wake_workers();
    }

    /// Has the workers that wait look at the controls again.
    pub(super) fn wake_workers(&self) {
        self.changed.notify_all();
    }

    /// The next job for a device, and its further proofs. `None` when the rig stops.
    pub(super) fn await_job(&self, device: usize) -> Option<(Arc<MiningJob>, Arc<[FurtherProof]>)> {
        let idle =
            |controls: &mut Controls| !controls.stopping && controls.job_for(device).is_none();
        let controls = self.changed.wait_while(lock(&self.current), idle);
        let controls = controls.unwrap_or_else(PoisonError::into_inner);
        let job = Arc::clone(controls.job_for(device)?);
        Some((job, Arc::clone(&controls.proofs)))
    }

    /// Rests so that work is `intensity` percent of the time.
    pub(super) fn rest(&self, device: usize, worked: Duration, intensity: u8) {
        let rest = worked * u32::from(100 - intensity) / u32::from(intensity);
        let unchanged = |controls: &mut Controls| {
            !controls.stopping && controls.intensities[device] == intensity
        };
        let rest = rest.min(Duration::from_secs(2));
        drop((self.changed).wait_timeout_while(lock(&self.current), rest, unchanged));
    }
}
