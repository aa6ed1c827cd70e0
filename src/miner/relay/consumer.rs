//! A relay's side of the coordinator: it keeps ready all that rigs are told.

use super::farm::Farm;
use super::ticket::RelayTicket;
use crate::miner::coordinator::{JobConsumer, LivePolicy};
use crate::miner::job::Job;
use crate::miner::node::{Proposal, RelayedVariant};
use crate::miner::policy::{Chain, Readiness};
use crate::miner::{Blocks, Event, FoundBlock, Waiting, Work, lock};
use crate::{Digest, Result};
use serde_json::json;
use serde_json::value::to_raw_value;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Anyone who reaches the relay can make it refuse a block, so the log gets at most one so often.
const REFUSAL_INTERVAL: Duration = Duration::from_secs(1);

/// A job as rigs get it.
struct ServedJob {
    proposal: Arc<Proposal>,
    work: Option<Work>,
    /// The members of the template's JSON object.
    template: String,
    /// That template's ticket, and the result of `relay_getVariants` for it.
    ticket: RelayTicket,
    variants: String,
}

impl ServedJob {
    fn new(job: &Job) -> Self {
        let (template, ticket) = (&job.first().template, RelayTicket::new(0, job.first()));
        // The fields hold a 128-bit number, which a `Value` cannot.
        let fields = serde_json::to_string(&template.0).expect("a puzzle is plain data");
        let digest = template.block_hash(&template.pow(Digest::ZERO, Digest::ZERO));
        let metadata = format!(r#"{{"digest":"{digest}",{}"#, &fields[1..]);
        let (block, has_variants) = (json!(ticket), job.blocks.len() > 1);
        let variant = |(index, block)| RelayedVariant {
            block: to_raw_value(&RelayTicket::new(index, block)).expect("it is plain data"),
            pow: block.template.0.pow_mast_paths.pow,
            threshold: block.template.threshold(),
            timestamp: block.timestamp(),
            address: block.address.clone(),
        };
        let variants: Vec<_> = job.blocks.iter().enumerate().map(variant).collect();
        Self {
            proposal: Arc::clone(&job.first().proposal),
            work: job.describe(),
            template: format!(
                r#""template":{{"block":{block},"metadata":{metadata}}},"has_variants":{has_variants}"#
            ),
            ticket,
            variants: json!({"variants": variants}).to_string(),
        }
    }
}

/// What requests are answered from. No request waits for a node.
pub(super) struct Served {
    job: Result<ServedJob, Waiting>,
    /// The rest of the template's reply, as a JSON object: the tip, and what is amiss.
    context: String,
    /// The last chain that a node showed.
    pub(super) chain: Option<Arc<Chain>>,
    kept: HashMap<Digest, Arc<Proposal>>,
    pub(super) blocks: Vec<FoundBlock>,
    pub(super) counts: Blocks,
    pub(super) on_their_way: usize,
    pub(super) trouble: Option<String>,
    /// A refusal that is yet to be logged.
    pub(super) refusal: Option<String>,
    pub(super) is_stopping: bool,
}

impl Served {
    pub(super) fn new(kept: Vec<Arc<Proposal>>) -> Self {
        Self {
            job: Err(Waiting::NoNode),
            context: json!({"tip": null}).to_string(),
            chain: None,
            kept: kept.into_iter().map(|it| (it.id, it)).collect(),
            blocks: Vec::new(),
            counts: Blocks::default(),
            on_their_way: 0,
            trouble: Some("starting".to_owned()),
            refusal: None,
            is_stopping: false,
        }
    }

    pub(super) fn work(&self) -> Result<Option<Work>, Waiting> {
        self.job
            .as_ref()
            .map(|job| job.work.clone())
            .map_err(|reason| *reason)
    }

    /// The result of `mining_getBlockTemplate`.
    pub(super) fn template(&self) -> String {
        let rest = &self.context[1..];
        let none = |reason| format!(r#"{{"template":null,"waiting":{},{rest}"#, json!(reason));
        match &self.job {
            _ if self.is_stopping => none(Waiting::NoNode),
            Ok(job) => format!("{{{},{rest}", job.template),
            Err(reason) => none(*reason),
        }
    }

    /// The result of `relay_getVariants`.
    pub(super) fn variants(&self, asked: &RelayTicket) -> String {
        match &self.job {
            Ok(job) if job.ticket == *asked => job.variants.clone(),
            _ => json!({"variants": []}).to_string(),
        }
    }

    /// A proposal that has been served. The present one has its block at hand.
    pub(super) fn proposal(&self, id: Digest) -> Option<Arc<Proposal>> {
        let present = self.job.as_ref().ok().map(|job| &job.proposal);
        (present.filter(|it| it.id == id).or(self.kept.get(&id))).cloned()
    }
}

pub(super) struct RelayConsumer {
    pub(super) served: Arc<Mutex<Served>>,
    pub(super) farm: Arc<Mutex<Farm>>,
    /// The farm's times count from here.
    pub(super) started: Instant,
    silence: Duration,
    /// It is served together with the chain that it extends.
    assigned: Option<Result<Arc<Job>, Waiting>>,
    logged_refusal: Option<Instant>,
}

impl RelayConsumer {
    /// A rig is silent after `silence`.
    pub(super) fn new(served: Served, silence: Duration) -> Self {
        Self {
            served: Arc::new(Mutex::new(served)),
            farm: Arc::default(),
            started: Instant::now(),
            silence,
            assigned: None,
            logged_refusal: None,
        }
    }
}

impl JobConsumer for RelayConsumer {
    fn tend(&mut self, events: &mut Vec<Event>) -> Readiness {
        if (self.logged_refusal).is_none_or(|at| at.elapsed() >= REFUSAL_INTERVAL)
            && let Some(message) = lock(&self.served).refusal.take()
        {
            let problem = None;
            events.push(Event::Notice { message, problem });
            self.logged_refusal = Some(Instant::now());
        }
        let mut farm = lock(&self.farm);
        events.extend(farm.watch(self.silence, self.started.elapsed()));
        if farm.has_live_rig() {
            Readiness::Ready
        } else {
            Readiness::NoRigs
        }
    }

    fn assign(&mut self, job: Result<Arc<Job>, Waiting>) {
        self.assigned = Some(job);
    }

    fn keep(&mut self, id: Digest, proposal: Option<Arc<Proposal>>) {
        let kept = &mut lock(&self.served).kept;
        match proposal {
            Some(proposal) => kept.insert(id, proposal),
            None => kept.remove(&id),
        };
    }

    fn publish(
        &mut self,
        policy: &LivePolicy,
        now: Duration,
        events: &mut Vec<Event>,
    ) -> Result<bool> {
        let assigned = self.assigned.take();
        let event = assigned.as_ref().and_then(|job| match job {
            Ok(job) => job.describe().map(Event::Work),
            &Err(reason) => Some(Event::Waiting { reason }),
        });
        // Writing out a job takes milliseconds, which requests must not wait for.
        let job = assigned.map(|job| job.map(|job| ServedJob::new(&job)));
        let context = json!({
            "tip": policy.chain().map(|chain| chain.tip),
            "is_cut_off": policy.is_cut_off(),
            "doubt": policy.doubt(),
        });
        let mut served = lock(&self.served);
        if let Some(job) = job {
            served.job = job;
        }
        (served.context, served.chain) = (context.to_string(), policy.chain().cloned());
        (served.blocks, served.counts) = (policy.blocks().cloned().collect(), policy.counts());
        (served.on_their_way, served.trouble) = (policy.blocks_on_their_way(now), policy.trouble());
        events.extend(event.filter(|_| !served.is_stopping));
        Ok(served.is_stopping)
    }

    fn stop(&mut self) {
        lock(&self.served).is_stopping = true;
    }
}

/// However the relay's thread ends, even by a panic, rigs get no more work from it.
impl Drop for RelayConsumer {
    fn drop(&mut self) {
        self.stop();
        lock(&self.served).trouble = Some("the relay has stopped".to_owned());
    }
}
