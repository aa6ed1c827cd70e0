//! The settings that tell a rig's workers what to do, and the means to wait for them to change.

use super::thermostat::Thermostat;
use crate::miner::block::FurtherProof;
use crate::miner::job::MiningJob;
use crate::miner::lock;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

pub(super) struct Controls {
    pub(super) job: Option<Arc<MiningJob>>,
    /// The further proofs for `job`.
    pub(super) proofs: Arc<[FurtherProof]>,
    pub(super) paused: bool,
    /// Whether each device has been paused on its own, whatever `paused` says.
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

    /// The job that a device should mine now. It is `None` while the device should be idle.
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

    /// Waits until there is a job for a device, and returns it with its further proofs. Returns
    /// `None` when the rig stops.
    pub(super) fn await_job(&self, device: usize) -> Option<(Arc<MiningJob>, Arc<[FurtherProof]>)> {
        let idle =
            |controls: &mut Controls| !controls.stopping && controls.job_for(device).is_none();
        let controls = self.changed.wait_while(lock(&self.current), idle);
        let controls = controls.unwrap_or_else(PoisonError::into_inner);
        let job = Arc::clone(controls.job_for(device)?);
        Some((job, Arc::clone(&controls.proofs)))
    }

    /// Rests after working for `worked`, so that work is `intensity` percent of the time. The rest
    /// lasts at most 2 s, and ends early if the rig stops or the intensity changes.
    pub(super) fn rest(&self, device: usize, worked: Duration, intensity: u8) {
        let rest = worked * u32::from(100 - intensity) / u32::from(intensity);
        let unchanged = |controls: &mut Controls| {
            !controls.stopping && controls.intensities[device] == intensity
        };
        let rest = rest.min(Duration::from_secs(2));
        let controls = lock(&self.current);
        drop(self.changed.wait_timeout_while(controls, rest, unchanged));
    }
}
