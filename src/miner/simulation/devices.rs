//! A model of a rig's devices. It takes jobs as the real ones do, but finds a block only when the
//! world decides so.

use crate::Result;
use crate::miner::block::ProofSet;
use crate::miner::coordinator::{Find, JobConsumer, Message, Supervised, TurnResult};
use crate::miner::job::MiningJob;
use crate::miner::logbook::{Roll, WorkDone};
use crate::miner::policy::Readiness;
use crate::miner::runtime::Post;
use crate::miner::verdict::{Crew, SteadyWork};
use crate::miner::{Blocks, Card, Event, lock};
use std::sync::{Arc, Mutex};

const RECENT_JOBS: usize = 4;

pub(super) struct ModelDevices {
    pub(super) post: Post<Message>,
    pub(super) readiness: Readiness,
    pub(super) job: Option<Arc<MiningJob>>,
    pub(super) proofs: ProofSet,
    /// The last few jobs, on any of which a late hit may still come. Each has the last further
    /// proofs that it was given.
    pub(super) recent_jobs: Vec<(Arc<MiningJob>, ProofSet)>,
    pub(super) is_stopping: bool,
    /// A block that the devices report at the last moment before they end.
    pub(super) last_find: Option<Find>,
    pub(super) trouble: Option<String>,
    pub(super) counts: Blocks,
}

impl ModelDevices {
    pub(super) fn new(post: Post<Message>) -> Self {
        Self {
            post,
            readiness: Readiness::Ready,
            job: None,
            proofs: ProofSet::default(),
            recent_jobs: Vec::new(),
            is_stopping: false,
            last_find: None,
            trouble: None,
            counts: Blocks::default(),
        }
    }
}

impl JobConsumer for Arc<Mutex<ModelDevices>> {
    fn tend(&mut self, _: &mut Vec<Event>) -> Readiness {
        lock(self).readiness
    }

    fn publish(&mut self, turn: TurnResult, events: &mut Vec<Event>) -> Result<bool> {
        let mut devices = lock(self);
        if let Some(job) = turn.new_job {
            devices.job = job.clone().ok();
            let work = devices.job.as_ref().and_then(|job| job.describe());
            events.extend(work.map(Event::Work));
            let without_proofs = job.map(|job| (job, ProofSet::default()));
            devices.recent_jobs.splice(..0, without_proofs);
            devices.recent_jobs.truncate(RECENT_JOBS);
        }
        if !turn.proofs.further.is_empty() {
            devices.recent_jobs[0].1 = turn.proofs.clone();
        }
        devices.proofs = turn.proofs;
        devices.trouble = turn.policy.trouble();
        devices.counts = turn.policy.counts();
        if let Some(find) = devices.last_find.take() {
            devices.post.send(Message::Found(Box::new(find)));
        }
        Ok(devices.is_stopping)
    }

    fn rate(&self) -> f64 {
        1.0
    }

    fn stop(&mut self) {
        lock(self).is_stopping = true;
    }
}

impl Supervised for Arc<Mutex<ModelDevices>> {
    fn take_work_done(&mut self, _: f64) -> WorkDone {
        WorkDone::default()
    }

    fn survey(&mut self, _: Option<SteadyWork>, _: f64) -> Crew {
        let state = match lock(self).readiness {
            Readiness::Down => "failed",
            Readiness::Paused => "paused",
            _ => "mining",
        };
        let card = Card {
            state: state.to_owned(),
            ..Card::default()
        };
        Crew::Cards {
            cards: vec![card],
            is_paused: false,
            slowness: None,
        }
    }

    fn roll(&self) -> Roll {
        Roll::default()
    }

    fn restore_roll(&mut self, _: Roll) {}
}
