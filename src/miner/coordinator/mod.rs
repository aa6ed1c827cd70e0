//! The thread of a rig or a relay. It feeds the policy, and does what that orders.
//!
//! It never waits for a source or a disk: links and the clerk do that, on threads of their own.

mod holds;
mod start;

pub(super) use start::{Platform, Running};

use super::block::{Proposal, Solution};
use super::job::Job;
use super::link::SourceLink;
use super::policy::{Action, Assignment, EXIT_PATIENCE, Policy, Readiness, Report};
use super::runtime::{Mailbox, Runtime};
use super::store::{Chore, ChoreOutcome, Clerk, Finding, Subject};
use super::timers::Timers;
use super::{Event, FoundBlock, Waiting};
use crate::{Digest, Error, Result};
use holds::Holds;
use serde_json::value::RawValue;
use std::sync::Arc;
use std::time::Duration;

/// How long an exit waits for the disk to take the last records.
const LAST_WRITES: Duration = Duration::from_secs(2);

pub(super) enum Message {
    Source(usize, Report),
    Store(ChoreOutcome),
    Found(Box<Find>),
    /// A rig asked its relay for the block at this height.
    Asked(u64),
    /// Something has changed that the consumer should look at.
    Wake,
}

/// A solution, and who found it.
pub(super) struct Find {
    pub(super) solution: Solution,
    pub(super) rig: Option<String>,
    /// The device, if it is one of ours.
    pub(super) device: Option<usize>,
}

/// What takes the jobs: a rig's devices, or a relay's rigs.
pub(super) trait JobConsumer {
    /// Looks after itself, and says how fit it is to mine.
    fn tend(&mut self, events: &mut Vec<Event>) -> Readiness;

    /// A relay must honour tickets for this proposal, or with `None` no longer.
    fn honour(&mut self, _id: Digest, _proposal: Option<Arc<Proposal>>) {}

    /// Takes up the result of a turn, and shows it to its users. True once it has stopped, and will
    /// find no more.
    fn publish(&mut self, turn: TurnResult, events: &mut Vec<Event>) -> Result<bool>;

    fn stop(&mut self);
}

pub(super) struct TurnResult<'a> {
    pub(super) policy: &'a Policy,
    /// What to mine from now on, or why there is nothing. `None` if that has not changed.
    pub(super) new_job: Option<Result<Arc<Job>, Waiting>>,
    pub(super) blocks_on_their_way: usize,
    /// Whether a relay has yet to read the proposals of its earlier runs.
    pub(super) is_restoring: bool,
}

/// A find whose proposal's body is being read from the store.
struct UnsealedFind {
    find: Find,
    since: Duration,
}

pub(super) struct Coordinator {
    policy: Policy,
    runtime: Arc<dyn Runtime>,
    timers: Timers,
    /// How many headers of our own a job gets.
    headers: usize,
    mailbox: Mailbox<Message>,
    links: Vec<SourceLink>,
    /// There is none without a state folder.
    clerk: Option<Clerk>,
    holds: Holds,
    unsealed: Vec<UnsealedFind>,
    /// The last job that was ordered, and the last notice that a job called for.
    job: Option<Arc<Job>>,
    job_notice: Option<Event>,
    /// This turn's events.
    events: Vec<Event>,
}

impl Coordinator {
    /// Runs until the consumer has stopped and no block is on its way.
    fn run(
        mut self,
        consumer: &mut impl JobConsumer,
        on_event: &mut impl FnMut(Event),
    ) -> Result<()> {
        let mut outcome = Ok(());
        let mut has_stopped = false;
        // Since when there has been nothing to wait for but the disk.
        let mut drained_at = None;
        let mut next_turn = Duration::ZERO;
        loop {
            self.take_messages(next_turn);
            let now = self.runtime.now();
            let published = self.turn(consumer, now);
            self.holds
                .release_events(self.clerk.as_ref(), now, on_event);
            next_turn = self.holds.next_deadline().min(now + self.timers.tick);

            // A consumer's last find may come just before it stops, so the end is a turn later.
            if has_stopped && self.blocks_on_their_way(now) == 0 && self.holds.is_empty() {
                let is_writing = self.clerk.as_ref().is_some_and(Clerk::has_untried);
                if !is_writing || now - *drained_at.get_or_insert(now) >= LAST_WRITES {
                    return outcome;
                }
            }
            if !has_stopped && matches!(published, Ok(true)) {
                has_stopped = true;
                next_turn = now;
            }
            let hopeless = self.policy.hopeless().map(Error::Unavailable);
            if let Some(error) = published.err().or(hopeless) {
                consumer.stop();
                outcome = outcome.and(Err(error));
            }
        }
    }

    /// Waits for a message until the deadline, and then takes in all that have come.
    fn take_messages(&mut self, mut deadline: Duration) {
        while let Some(message) = self.mailbox.next_before(deadline) {
            deadline = Duration::ZERO;
            let now = self.runtime.now();
            match message {
                Message::Source(index, report) => self.policy.hear(index, report, now),
                Message::Store(outcome) => self.hear_store(outcome, now),
                Message::Found(find) => self.take_find(*find, now),
                Message::Asked(height) => self.policy.ask_about(height),
                Message::Wake => {}
            }
        }
    }

    /// Returns what [`JobConsumer::publish`] does.
    fn turn(&mut self, consumer: &mut impl JobConsumer, now: Duration) -> Result<bool> {
        let readiness = consumer.tend(&mut self.events);
        for action in self.policy.step(readiness, now) {
            self.perform(action, consumer, now);
        }
        if let Some(clerk) = &mut self.clerk {
            clerk.tend(now, &mut self.events);
        }
        let clerk = self.clerk.as_ref();
        for (source, parcel) in self.holds.release_parcels(clerk, now, &mut self.events) {
            self.links[source].send(parcel);
        }
        let result = TurnResult {
            policy: &self.policy,
            new_job: self.holds.release_job(clerk, now),
            blocks_on_their_way: self.blocks_on_their_way(now),
            is_restoring: clerk.is_some_and(|it| it.has_open(Subject::EarlierProposals)),
        };
        let published = consumer.publish(result, &mut self.events);
        self.holds.queue_events(self.events.drain(..), now);
        published
    }

    fn perform(&mut self, action: Action, consumer: &mut impl JobConsumer, now: Duration) {
        match action {
            Action::Emit(event) => self.events.push(event),
            Action::Mine(order) => self.assign(order, now),
            Action::Send(source, parcel) => self.holds.queue_parcel(source, parcel),
            Action::Watch(heights) => {
                for link in &self.links {
                    link.watch(heights.clone());
                }
            }
            Action::SaveParcel(record, parcel) => {
                self.holds.await_saving(parcel.hash, now);
                self.store(Chore::SaveParcel(record, parcel));
            }
            Action::DropParcels(hash) => self.store(Chore::DropParcels(hash)),
            Action::SaveRecord(record) => self.store(Chore::SaveRecord(record)),
            Action::Honour(proposal) => consumer.honour(proposal.id, Some(proposal)),
            Action::SaveProposal(proposal) => self.store(Chore::SaveProposal(proposal)),
            Action::DropProposal(id) => {
                consumer.honour(id, None);
                self.store(Chore::DropProposal(id));
                self.finish_unsealed(id, None, now);
            }
        }
    }

    fn store(&mut self, chore: Chore) {
        if let Some(clerk) = &mut self.clerk {
            clerk.add(chore);
        }
    }

    fn assign(&mut self, order: Result<Assignment, Waiting>, now: Duration) {
        let job = order.map(|it| {
            let time = it.restamps.then(|| self.runtime.wall_clock());
            Arc::new(Job::new(&it.proposal, time, self.headers))
        });
        if let Ok(job) = &job {
            if self.job.as_ref().is_some_and(|old| job.repeats(old)) {
                return;
            }
            let notice = job.notice();
            if notice != self.job_notice {
                self.events.extend(notice.clone());
                self.job_notice = notice;
            }
            self.store(Chore::Reserve(job.proposal().bytes));
        }
        self.job = job.clone().ok();
        self.holds.queue_job(job, now);
    }

    fn hear_store(&mut self, outcome: ChoreOutcome, now: Duration) {
        let clerk = self.clerk.as_mut();
        match clerk.and_then(|it| it.hear(outcome, now, &mut self.events)) {
            Some(Finding::Blocks(blocks)) => {
                for block in blocks {
                    self.policy.restore_block(block.record, block.parcels, now);
                }
            }
            Some(Finding::Proposals(proposals)) => self.policy.restore_proposals(proposals),
            Some(Finding::StoredProposal(id)) => self.policy.hear_stored(id),
            Some(Finding::Body(id, body)) => self.finish_unsealed(id, body.as_deref(), now),
            None => {}
        }
    }

    fn take_find(&mut self, find: Find, now: Duration) {
        let hash = find.solution.hash;
        let is_unsealed = self.unsealed.iter().any(|it| it.find.solution.hash == hash);
        if is_unsealed || !self.policy.wants_block(hash) {
            return;
        }
        let proposal = Arc::clone(&find.solution.variant.proposal);
        match &proposal.body {
            Some(body) => self.seal(find, Some(body), now),
            None => {
                self.unsealed.push(UnsealedFind { find, since: now });
                self.store(Chore::ReadBody(proposal.id));
            }
        }
    }

    /// Seals the finds that wait for this proposal's body, or gives them up if there is none.
    fn finish_unsealed(&mut self, id: Digest, body: Option<&RawValue>, now: Duration) {
        let waits_for_it = |it: &mut UnsealedFind| it.find.solution.variant.proposal.id == id;
        let waiting = Vec::from_iter(self.unsealed.extract_if(.., waits_for_it));
        for UnsealedFind { find, .. } in waiting {
            self.seal(find, body, now);
        }
    }

    /// Makes a find into a parcel, and hands that to the policy.
    fn seal(&mut self, find: Find, body: Option<&RawValue>, now: Duration) {
        let solution = &find.solution;
        let body = body.ok_or_else(|| "its proposal is no longer in the state folder".to_owned());
        match body.and_then(|body| solution.seal(body)) {
            Ok(parcel) => {
                let record = FoundBlock::new(solution, find.rig, self.runtime.wall_clock());
                self.policy.add_block(record, parcel, find.device, now);
            }
            Err(cause) => {
                // When the rig sends the block again, it is told that the proposal is unknown.
                self.policy.hear_lost(solution.variant.proposal.id);
                let message = format!("block {} cannot be sent, as {cause}", solution.hash);
                self.events.push(Event::notice(message));
            }
        }
    }

    fn blocks_on_their_way(&self, now: Duration) -> usize {
        let unsealed = self
            .unsealed
            .iter()
            .filter(|it| now - it.since < EXIT_PATIENCE);
        self.policy.blocks_on_their_way(now) + unsealed.count()
    }
}
