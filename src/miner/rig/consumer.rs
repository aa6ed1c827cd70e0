//! A rig's side of the coordinator: jobs go to the devices, and their figures to the status.

use super::controls::SharedControls;
use super::share_counter::ShareCounter;
use super::supervisor::DeviceSupervisor;
use crate::Result;
use crate::miner::coordinator::{JobConsumer, LivePolicy};
use crate::miner::job::Job;
use crate::miner::policy::Readiness;
use crate::miner::{Event, Rates, Status, Waiting, Work, lock};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How long a stopping rig waits for its workers, one of which may be about to report a block.
const LAST_CALL: Duration = Duration::from_secs(1);

pub(super) struct RigConsumer {
    supervisor: DeviceSupervisor,
    shares: ShareCounter,
    controls: Arc<SharedControls>,
    published: Arc<Mutex<Status>>,
    status: Status,
    block_limit: Option<u64>,
    /// A job that waits until this turn's blocks are counted, lest it be mined past the limit.
    withheld: Option<Arc<Job>>,
    /// Why there is no job, and whether there is a new one that has not been announced.
    lack: Option<Waiting>,
    is_job_new: bool,
    measured: Instant,
    stopped: Option<Instant>,
}

impl RigConsumer {
    pub(super) fn new(
        supervisor: DeviceSupervisor,
        shares: ShareCounter,
        controls: Arc<SharedControls>,
        published: Arc<Mutex<Status>>,
        block_limit: Option<u64>,
    ) -> Self {
        let status = lock(&published).clone();
        Self {
            supervisor,
            shares,
            controls,
            published,
            status,
            block_limit,
            withheld: None,
            lack: None,
            is_job_new: false,
            measured: Instant::now(),
            stopped: None,
        }
    }

    fn announce(&mut self, events: &mut Vec<Event>) {
        let is_paused = lock(&self.controls.current).paused;
        let waiting = is_paused.then_some(Waiting::Paused).or(self.lack);
        let has_changed = std::mem::replace(&mut self.status.waiting, waiting) != waiting;
        events.extend(match (waiting, std::mem::take(&mut self.is_job_new)) {
            (Some(reason), _) => has_changed.then_some(Event::Waiting { reason }),
            (None, is_new) if is_new || has_changed => self.status.work.clone().map(Event::Work),
            (None, _) => None,
        });
    }

    /// Adds the time since the last call to the figures.
    fn measure(&mut self, now: Instant) {
        let span = (now - std::mem::replace(&mut self.measured, now)).as_secs_f64();
        let (status, controls) = (&mut self.status, lock(&self.controls.current));
        let is_idle = controls.paused || controls.job.is_none();
        status.intensity = controls.intensities.iter().copied().max().unwrap_or(100);
        drop(controls);
        status.uptime_seconds += span;
        // The rates that a rig ends with are those of its work, not of its winding down.
        if self.stopped.is_some() {
            return;
        }
        if self.supervisor.has_started() && span > 0.0 {
            let before = status.idle_share * status.mining_seconds;
            status.mining_seconds += span;
            status.idle_share = (before + if is_idle { span } else { 0.0 }) / status.mining_seconds;
        }
        status.devices = self.supervisor.status(now);
        let rates = status.devices.iter().map(|device| device.rates);
        status.rates = rates.fold(Rates::default(), Rates::plus);
        (status.expected_block_seconds, status.expected_coins_per_day) =
            Work::outlook(status.work.as_ref(), status.rates.last_60s);
        status.expected_blocks = self.supervisor.expected_blocks;
        status.luck = (status.expected_blocks > 0.0)
            .then(|| status.blocks.found as f64 / status.expected_blocks);

        (self.supervisor.shares.drain(..)).for_each(|share| self.shares.count(share, status));
        let difficulty = self.shares.update(status);
        lock(&self.controls.current).share_difficulty = difficulty;
    }
}

impl JobConsumer for RigConsumer {
    fn tend(&mut self, events: &mut Vec<Event>) -> Readiness {
        let now = Instant::now();
        self.supervisor.listen(now, events);
        if self.stopped.is_none() {
            self.supervisor.watch(now, events);
        }
        self.supervisor.readiness()
    }

    fn assign(&mut self, job: Result<Arc<Job>, Waiting>) {
        if self.stopped.is_none() {
            self.status.work = job.as_ref().ok().and_then(|job| job.describe());
            (self.lack, self.is_job_new) = (job.as_ref().err().copied(), job.is_ok());
            self.withheld = job.clone().ok().filter(|_| self.block_limit.is_some());
            if self.withheld.is_none() {
                self.controls.change(|controls| controls.job = job.ok());
            }
        }
    }

    fn publish(
        &mut self,
        policy: &LivePolicy,
        _: Duration,
        events: &mut Vec<Event>,
    ) -> Result<bool> {
        let (now, blocks) = (Instant::now(), policy.counts());
        (self.status.blocks, self.status.trouble) = (blocks, policy.trouble());
        // Only a demo's blocks are in none of the parts.
        let in_vain = blocks.pending + blocks.rejected + blocks.stale + blocks.orphaned;
        if (self.block_limit).is_some_and(|limit| blocks.found - in_vain >= limit) {
            self.stop();
        }
        if let Some(job) = self.withheld.take() {
            self.controls.change(|controls| controls.job = Some(job));
        }
        if lock(&self.controls.current).stopping {
            self.stopped.get_or_insert(now);
        } else {
            self.announce(events);
        }
        self.measure(now);
        lock(&self.published).clone_from(&self.status);
        match self.stopped {
            Some(at) => Ok(self.supervisor.has_ended() || now - at > LAST_CALL),
            None => self.supervisor.check().map(|()| false),
        }
    }

    fn stop(&mut self) {
        self.controls.change(|controls| controls.stopping = true);
    }
}

/// However the rig's thread ends, even by a panic, the devices stop and the status says so.
impl Drop for RigConsumer {
    fn drop(&mut self) {
        self.stop();
        lock(&self.published).trouble = Some("the rig has stopped".to_owned());
    }
}
