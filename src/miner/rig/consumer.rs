//! A rig's side of the coordinator: jobs go to the devices, and their figures to the status.

use super::controls::SharedControls;
use super::share_counter::ShareCounter;
use super::supervisor::DeviceSupervisor;
use crate::Result;
use crate::miner::block::ProofSet;
use crate::miner::coordinator::{JobConsumer, Overview, Supervised, TurnResult};
use crate::miner::job::MiningJob;
use crate::miner::logbook::{Roll, WorkDone};
use crate::miner::policy::Readiness;
use crate::miner::timers::Timers;
use crate::miner::verdict::{Crew, SteadyWork, UsualSpeed};
use crate::miner::{Card, DeviceState, Event, Proofs, Rates, Status, Waiting, lock};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How often a dropped consumer checks whether the workers have ended. It has to wait for them only
/// if the rig's thread has panicked.
const WORKER_POLL: Duration = Duration::from_millis(10);

pub(super) struct RigConsumer {
    supervisor: DeviceSupervisor,
    shares: ShareCounter,
    controls: Arc<SharedControls>,
    /// The copy of `status` that the rig's handle reads. It is updated each turn.
    published: Arc<Mutex<Status>>,
    status: Status,
    block_limit: Option<u64>,
    /// Why there is no job.
    lack: Option<Waiting>,
    /// Whether the job has yet to be announced by an event.
    is_job_new: bool,
    /// When [`Self::measure`] last ran.
    measured: Instant,
    usual: UsualSpeed,
    /// How long mining must have been undisturbed before its rate is compared with the usual one.
    steady_span: Duration,
    /// How long every card has been mining with no change of intensity.
    undisturbed_seconds: f64,
    /// Each card's intensity at the last survey.
    intensities: Vec<u8>,
    is_stopping: bool,
}

impl RigConsumer {
    pub(super) fn new(
        supervisor: DeviceSupervisor,
        shares: ShareCounter,
        controls: Arc<SharedControls>,
        published: Arc<Mutex<Status>>,
        block_limit: Option<u64>,
        timers: Timers,
    ) -> Self {
        let status = lock(&published).clone();
        Self {
            supervisor,
            shares,
            controls,
            published,
            status,
            block_limit,
            lack: None,
            is_job_new: false,
            measured: Instant::now(),
            usual: UsualSpeed::default(),
            steady_span: timers.steady,
            undisturbed_seconds: 0.0,
            intensities: Vec::new(),
            is_stopping: false,
        }
    }

    /// Gives the devices the latest proofs, and any new job. Both change under one lock, so that no
    /// device gets a job with another job's proofs.
    fn assign(&mut self, new_job: Option<Result<Arc<MiningJob>, Waiting>>, proofs: ProofSet) {
        if let Some(job) = &new_job {
            self.status.work = job.as_ref().ok().and_then(|job| job.describe());
            self.lack = job.as_ref().err().copied();
            self.is_job_new = job.is_ok();
        }
        self.status.proofs = match self.status.work {
            Some(_) => proofs.summary(),
            None => Proofs::default(),
        };
        match new_job {
            Some(job) => self.controls.change(|controls| {
                controls.job = job.ok();
                controls.proofs = proofs.further;
            }),
            // A worker that has the job checks the proofs after each batch, and needs no waking.
            None => lock(&self.controls.current).proofs = proofs.further,
        }
    }

    /// Adds an event if the rig has new work, has resumed, or waits for a new reason.
    fn announce(&mut self, events: &mut Vec<Event>) {
        let is_paused = lock(&self.controls.current).paused;
        let waiting = is_paused.then_some(Waiting::Paused).or(self.lack);
        let has_changed = std::mem::replace(&mut self.status.waiting, waiting) != waiting;
        let is_job_new = std::mem::take(&mut self.is_job_new);
        match waiting {
            Some(reason) if has_changed => events.push(Event::Waiting { reason }),
            None if is_job_new || has_changed => {
                events.extend(self.status.work.clone().map(Event::Work))
            }
            _ => {}
        }
    }

    /// Copies the overview's figures into the status.
    fn show(&mut self, overview: &Overview) {
        let status = &mut self.status;
        let totals = overview.totals.unwrap_or_default();
        status.verdict.clone_from(&overview.verdict);
        status.network.clone_from(&overview.network);
        status.composition.clone_from(&overview.composition);
        status.long_rate = overview.long_rate;
        status.expected_block_seconds = overview.block_seconds;
        status.expected_coins_per_day = overview.coins_per_day;
        status.counted_since = overview.totals.map(|it| it.since);
        status.counted_blocks = totals.blocks;
        status.expected_blocks = totals.expected_blocks;
        status.luck = totals.luck();
        status.shares.found = totals.shares;
        status.shares.best = totals.best_share;
    }

    /// Pauses the devices that are too hot, and resumes those that have cooled.
    fn regulate_heat(&mut self, events: &mut Vec<Event>) {
        let mut messages = Vec::new();
        let mut controls = lock(&self.controls.current);
        for (device, thermostat) in self.status.devices.iter().zip(&mut controls.thermostats) {
            let change = thermostat.regulate();
            messages.extend(change.map(|it| format!("device {} {it}", device.label)));
        }
        drop(controls);
        if !messages.is_empty() {
            self.controls.wake_workers();
        }
        events.extend(messages.into_iter().map(Event::notice));
    }

    /// Brings the status's times, rates and devices up to date, and counts the new shares.
    fn measure(&mut self, now: Instant) {
        let span = (now - std::mem::replace(&mut self.measured, now)).as_secs_f64();
        let status = &mut self.status;
        let controls = lock(&self.controls.current);
        let is_idle = controls.paused || controls.job.is_none();
        status.intensity = controls.intensities.iter().copied().max().unwrap_or(100);
        drop(controls);
        status.uptime_seconds += span;
        // The rates are frozen at a stop, so that the final ones leave out the winding down.
        if self.is_stopping {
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

        for share in self.supervisor.shares.drain(..) {
            self.shares.count(share);
        }
        let difficulty = self.shares.update(status, span);
        lock(&self.controls.current).share_difficulty = difficulty;
    }
}

impl JobConsumer for RigConsumer {
    fn tend(&mut self, events: &mut Vec<Event>) -> Readiness {
        let now = Instant::now();
        self.supervisor.listen(now, events);
        if !self.is_stopping {
            self.supervisor.watch(now, events);
            self.regulate_heat(events);
        }
        self.supervisor.readiness()
    }

    fn publish(&mut self, turn: TurnResult, events: &mut Vec<Event>) -> Result<bool> {
        let blocks = turn.policy.counts();
        self.status.blocks = blocks;
        self.status.trouble = turn.policy.trouble();
        self.show(turn.overview);
        // A demo's blocks have no fate, and count as soon as they are found.
        let unpaid = blocks.pending + blocks.rejected + blocks.stale + blocks.orphaned;
        if let Some(limit) = self.block_limit
            && blocks.found - unpaid >= limit
        {
            self.stop();
        }
        // The block limit was checked first, so that no device gets a job once it is reached.
        if !self.is_stopping {
            self.assign(turn.new_job, turn.proofs);
        }
        self.is_stopping = lock(&self.controls.current).stopping;
        if !self.is_stopping {
            self.announce(events);
        }
        let now = Instant::now();
        self.measure(now);
        lock(&self.published).clone_from(&self.status);
        match self.is_stopping {
            true => Ok(self.supervisor.has_ended(now)),
            false => self.supervisor.check().map(|()| false),
        }
    }

    fn rate(&self) -> f64 {
        self.status.rates.last_10s
    }

    fn stop(&mut self) {
        self.controls.change(|controls| controls.stopping = true);
    }
}

impl Supervised for RigConsumer {
    fn take_work_done(&mut self, _seconds: f64) -> WorkDone {
        std::mem::take(&mut self.supervisor.work_done)
    }

    fn survey(&mut self, steady: Option<SteadyWork>, seconds: f64) -> Crew {
        let devices = &self.status.devices;
        let intensities = Vec::from_iter(devices.iter().map(|it| it.intensity));
        let are_all_mining = devices.iter().all(|it| it.state == DeviceState::Mining);
        self.undisturbed_seconds += seconds;
        if !are_all_mining || intensities != self.intensities || self.is_stopping {
            self.undisturbed_seconds = 0.0;
            self.intensities = intensities;
        }
        let is_undisturbed = self.undisturbed_seconds > self.steady_span.as_secs_f64();
        if is_undisturbed && let Some(work) = steady {
            // A low intensity is the owner's choice and no fault, so each rate is scaled to 100%.
            let rates = devices
                .iter()
                .map(|it| it.rates.last_60s * 100.0 / f64::from(it.intensity));
            self.usual.observe(rates.sum(), work, seconds);
        }
        Crew::Cards {
            cards: devices.iter().map(Card::of).collect(),
            is_paused: self.status.waiting == Some(Waiting::Paused),
            slowness: self.usual.slowness(),
        }
    }

    fn roll(&self) -> Roll {
        Roll {
            usual_speed: self.usual.usual(),
            rigs: Vec::new(),
        }
    }

    fn restore_roll(&mut self, roll: Roll) {
        self.usual = UsualSpeed::restored(roll.usual_speed);
    }
}

/// However the rig's thread ends, even by a panic, the devices stop and the status says so.
impl Drop for RigConsumer {
    fn drop(&mut self) {
        self.stop();
        while !self.supervisor.has_ended(Instant::now()) {
            std::thread::sleep(WORKER_POLL);
        }
        lock(&self.published).trouble = Some("the rig has stopped".to_owned());
    }
}
