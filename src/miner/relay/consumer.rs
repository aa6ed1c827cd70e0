//! A relay's side of the coordinator. Each turn it copies the job and the policy's state into
//! [`Served`], from which requests are answered.

use super::farm::{BothClocks, Farm};
use super::responder::OpenDoors;
use super::served::{Served, ServedJob};
use crate::miner::block::Proposal;
use crate::miner::coordinator::{JobConsumer, Supervised, TurnResult};
use crate::miner::logbook::{ForgetOrder, Roll, WorkDone};
use crate::miner::policy::Readiness;
use crate::miner::runtime::Runtime;
use crate::miner::store::{EarlierAccounts, ShareAccount};
use crate::miner::timers::Timers;
use crate::miner::verdict::{Crew, SteadyWork};
use crate::miner::{Event, FoundBlock, lock};
use crate::{Digest, Result};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// The least time between two refused blocks in the log. Anyone who reaches the relay can cause a
/// refusal, and could otherwise flood the log.
const REFUSAL_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct RelayConsumer {
    pub(super) served: Arc<Mutex<Served>>,
    pub(super) farm: Arc<Mutex<Farm>>,
    pub(super) open: Option<Arc<OpenDoors>>,
    pub(super) runtime: Arc<dyn Runtime>,
    /// The number that this relay drew when it started.
    pub(super) instance: u32,
    pub(super) timers: Timers,
    /// The earliest time at which another refusal is logged.
    pub(super) next_refusal: Duration,
    /// The earliest time at which the shares by address are written again.
    pub(super) next_save: Duration,
    /// The farm's rates at the last survey, as [`Farm::rates`] gives them.
    pub(super) rates: (f64, f64),
    /// The difficulty of the last job. It is kept through a pause, as the rigs' rates lag behind
    /// their work and so are still being counted then.
    pub(super) difficulty: Option<f64>,
}

impl RelayConsumer {
    fn clocks(&self) -> BothClocks {
        BothClocks {
            uptime: self.runtime.now(),
            wall: self.runtime.wall_clock(),
        }
    }
}

impl JobConsumer for RelayConsumer {
    fn tend(&mut self, events: &mut Vec<Event>) -> Readiness {
        let now = self.runtime.now();
        if now >= self.next_refusal
            && let Some(message) = lock(&self.served).refusal.take()
        {
            events.push(Event::notice(message));
            self.next_refusal = now + REFUSAL_INTERVAL;
        }
        let mut farm = lock(&self.farm);
        if now >= self.timers.roll_call() {
            farm.end_roll_call();
        }
        events.extend(farm.watch(self.timers.silent, now));
        if farm.has_live_rig() {
            Readiness::Ready
        } else {
            Readiness::NoRigs
        }
    }

    fn honour(&mut self, id: Digest, proposal: Option<Arc<Proposal>>) {
        let honoured = &mut lock(&self.served).honoured;
        match proposal {
            Some(proposal) => honoured.insert(id, proposal),
            None => honoured.remove(&id),
        };
    }

    fn note_block(&mut self, record: &FoundBlock) {
        if let Some(open) = &self.open {
            lock(&open.accounts).note_block(record);
        }
    }

    fn restore_accounts(&mut self, earlier: EarlierAccounts) {
        if let Some(open) = &self.open {
            lock(&open.accounts).restore(earlier);
        }
    }

    fn accounts_to_save(&mut self) -> Option<Arc<[ShareAccount]>> {
        let open = self.open.as_ref()?;
        let now = self.runtime.now();
        if now < self.next_save && !lock(&self.served).is_stopping {
            return None;
        }
        let accounts = lock(&open.accounts).take_unsaved()?;
        self.next_save = now + self.timers.accounts;
        Some(accounts)
    }

    fn publish(&mut self, turn: TurnResult, events: &mut Vec<Event>) -> Result<bool> {
        let event = turn.new_job.as_ref().and_then(|job| match job {
            Ok(job) => job.describe().map(Event::Work),
            &Err(reason) => Some(Event::Waiting { reason }),
        });
        if let Some(Event::Work(work)) = &event {
            self.difficulty = Some(work.difficulty);
        }
        // Encoding a job takes milliseconds, so do it before taking the lock that requests need.
        let new_job = turn
            .new_job
            .map(|job| job.map(|job| ServedJob::new(&job, self.instance)));
        let has_new_job = new_job.is_some();
        let policy = turn.policy;
        let mut served = lock(&self.served);
        if let Some(job) = new_job {
            served.job = job;
        }
        served.proofs = turn.proofs;
        served.stored_proofs = policy.stored_proofs();
        served.chains = policy.chains();
        served.is_cut_off = policy.is_cut_off();
        served.doubt = policy.doubt();
        served.is_restoring = turn.is_restoring;
        served.blocks = policy.blocks().cloned().collect();
        served.counts = policy.counts();
        served.on_their_way = turn.blocks_on_their_way;
        served.trouble = policy.trouble();
        served.overview.clone_from(turn.overview);
        served.revise(has_new_job);
        events.extend(event.filter(|_| !served.is_stopping));
        Ok(served.is_stopping)
    }

    fn rate(&self) -> f64 {
        lock(&self.farm).speed(self.runtime.now())
    }

    fn stop(&mut self) {
        lock(&self.served).is_stopping = true;
    }
}

impl Supervised for RelayConsumer {
    fn take_work_done(&mut self, seconds: f64) -> WorkDone {
        let (believed_rate, measured_rate) = self.rates;
        let guesses = believed_rate * seconds;
        WorkDone {
            guesses,
            expected_blocks: self.difficulty.map_or(0.0, |it| guesses / it),
            measured_rate: Some(measured_rate),
            ..std::mem::take(&mut lock(&self.farm).work_done)
        }
    }

    fn survey(&mut self, steady: Option<SteadyWork>, seconds: f64) -> Crew {
        let now = self.runtime.now();
        let mut farm = lock(&self.farm);
        self.rates = farm.rates(now);
        let awaits_rigs = farm.awaits_a_rig() || !farm.has_live_rig();
        Crew::Rigs {
            own: farm.survey(steady, self.timers.steady, seconds, now),
            guests: self.open.as_ref().map(|_| farm.guests_in_touch()),
            is_calling_roll: awaits_rigs && now < self.timers.roll_call(),
        }
    }

    fn roll(&self) -> Roll {
        Roll {
            usual_speed: None,
            rigs: lock(&self.farm).roll(self.clocks()),
        }
    }

    fn restore_roll(&mut self, roll: Roll) {
        lock(&self.farm).restore(roll.rigs, self.open.is_some(), self.clocks());
    }

    fn take_roll_change(&mut self) -> bool {
        std::mem::take(&mut lock(&self.farm).has_roll_changed)
    }

    fn has_absent_rig(&self) -> bool {
        lock(&self.farm).has_absent_rig()
    }

    fn forget(&mut self, orders: &[ForgetOrder]) {
        lock(&self.farm).obey(orders, self.clocks());
    }
}

/// However the relay's thread ends, even by a panic, rigs get no more work from it.
impl Drop for RelayConsumer {
    fn drop(&mut self) {
        self.stop();
        let mut served = lock(&self.served);
        served.trouble = Some("the relay has stopped".to_owned());
        served.revise(false);
    }
}
