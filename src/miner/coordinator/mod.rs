//! The main loop of a rig or a relay. It passes news to the policy, and carries out the actions
//! that the policy returns.
//!
//! One pass of the loop is a *turn*. The mining jobs that result go to a [`JobConsumer`], which is
//! a rig's devices or a relay's rigs. A solution that comes back is a *find*. It is *sealed* into a
//! *parcel*, which holds all that it takes to store and send the block.
//!
//! The loop never waits for a source or a disk. Each [`SourceLink`] and the [`Clerk`] do that on
//! threads of their own, and post a [`Message`] with the result.

mod consumer;
mod finds;
mod holds;
mod outlook;
mod overseer;
mod start;

pub(super) use consumer::{JobConsumer, Overview, Supervised, TurnResult};
pub(super) use finds::Find;
pub(super) use start::{Platform, Running};

use super::block::{FurtherProof, ProofName, Proposal, ProvedBlock};
use super::job::MiningJob;
use super::link::SourceLink;
use super::node::SharedCredentials;
use super::policy::{Action, Assignment, Policy, ProofNews, Report, UnsentBlock};
use super::prover_link::{MiningPace, ProverLink};
use super::runtime::{Mailbox, Runtime};
use super::store::{Chore, ChoreOutcome, Clerk, Finding, Subject};
use super::timers::Timers;
use super::{Event, FoundBlock, Waiting, Work, lock};
use crate::{Digest, Error, Result};
use finds::UnsealedFinds;
use holds::Holds;
use overseer::{Overseer, TurnFacts};
use serde_json::value::RawValue;
use std::sync::Arc;
use std::time::Duration;

/// How long an exit waits for the disk to take the last records.
const LAST_WRITES: Duration = Duration::from_secs(2);
/// The most messages that are taken in between two turns.
const MESSAGES_PER_TURN: usize = 4096;

/// What other threads post to the coordinator.
pub(super) enum Message {
    /// News from the link to the source with this index.
    Source(usize, Report),
    /// News from the prover's service about this block's further proofs.
    Prover(ProvedBlock, ProofNews),
    /// The clerk has tried a chore.
    Store(ChoreOutcome),
    Found(Box<Find>),
    /// A rig asked its relay for the block at this height.
    Asked(u64),
    /// The addresses have changed, so each source needs a new connection.
    Redial,
    /// Something has changed that the consumer should look at.
    Wake,
}

pub(super) struct Coordinator {
    policy: Policy,
    runtime: Arc<dyn Runtime>,
    /// The addresses and tokens that the links connect with. The demo has none.
    credentials: Option<Arc<SharedCredentials>>,
    timers: Timers,
    /// How many headers a job gets when we may write our own.
    headers: usize,
    mailbox: Mailbox<Message>,
    links: Vec<SourceLink>,
    /// The clerk and the prover's link both need a state folder, and are `None` without one.
    clerk: Option<Clerk>,
    prover: Option<ProverLink>,
    overseer: Overseer,
    holds: Holds,
    unsealed: UnsealedFinds,
    /// The last job that the policy ordered. It may still be waiting in `holds`.
    job: Option<Arc<MiningJob>>,
    /// The last job's [notice](MiningJob::notice), so that the next job does not repeat it.
    job_notice: Option<Event>,
    /// The proposal of the job that the consumer has. A newer one may be waiting for the disk.
    released: Option<Arc<Proposal>>,
    /// The consumer's job, as the status shows it.
    released_work: Option<Work>,
    /// This turn's events.
    events: Vec<Event>,
}

impl Coordinator {
    /// Runs turns until the consumer has stopped and no found block is still being sent. Returns
    /// the first error that made the miner stop itself.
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
            let has_heard_all = self.take_messages(consumer, next_turn);
            self.seal_next_find();
            let now = self.runtime.now();
            let published = self.turn(consumer, now);
            self.holds
                .release_events(self.clerk.as_ref(), now, on_event);
            next_turn = self.holds.next_deadline().min(now + self.timers.tick);
            if self.unsealed.has_one_ready() {
                next_turn = now;
            }

            // A consumer's last find may come just before it stops, so the end is a turn later.
            let is_idle = has_heard_all && self.holds.is_empty();
            if has_stopped && is_idle && self.blocks_on_their_way(now) == 0 {
                let is_writing = self.clerk.as_ref().is_some_and(Clerk::has_untried);
                if !is_writing || now - *drained_at.get_or_insert(now) >= LAST_WRITES {
                    return outcome;
                }
            }
            if !has_stopped && matches!(published, Ok(true)) {
                has_stopped = true;
                if let Some(chore) = self.overseer.save(consumer) {
                    self.store(chore);
                }
                next_turn = now;
            }
            let hopeless = self.policy.hopeless().map(Error::Unavailable);
            if let Some(error) = published.err().or(hopeless) {
                consumer.stop();
                outcome = outcome.and(Err(error));
            }
        }
    }

    /// Waits for a first message until the deadline, and then handles the messages that are queued.
    /// Returns whether it emptied the mailbox.
    ///
    /// It handles at most [`MESSAGES_PER_TURN`], so that a flood cannot put off the next turn.
    fn take_messages(&mut self, consumer: &mut impl JobConsumer, mut deadline: Duration) -> bool {
        for _ in 0..MESSAGES_PER_TURN {
            let Some(message) = self.mailbox.next_before(deadline) else {
                return true;
            };
            deadline = Duration::ZERO;
            let now = self.runtime.now();
            match message {
                Message::Source(index, report) => self.policy.hear(index, report, now),
                Message::Prover(block, news) => self.policy.hear_of_proofs(block, news, now),
                Message::Store(outcome) => self.hear_store(outcome, consumer, now),
                Message::Found(find) => self.take_find(*find, now),
                Message::Asked(height) => self.policy.ask_about(height),
                Message::Redial => self.links.iter().for_each(SourceLink::redial),
                Message::Wake => {}
            }
        }
        false
    }

    /// Has the policy decide, carries out its actions, and hands the result to the consumer.
    /// Returns true once the consumer has stopped.
    fn turn(&mut self, consumer: &mut impl JobConsumer, now: Duration) -> Result<bool> {
        let readiness = consumer.tend(&mut self.events);
        for action in self.policy.step(readiness, now) {
            self.perform(action, consumer, now);
        }
        if let Some(accounts) = consumer.accounts_to_save() {
            self.store(Chore::SaveAccounts(accounts));
        }
        if let Some(clerk) = &mut self.clerk {
            clerk.tend(now, &mut self.events);
        }
        let clerk = self.clerk.as_ref();
        for (source, parcel) in self.holds.release_parcels(clerk, now, &mut self.events) {
            self.links[source].send(parcel);
        }
        let new_job = self.holds.release_job(clerk, now);
        if let Some(job) = &new_job {
            self.released = job.as_ref().ok().map(|job| Arc::clone(job.proposal()));
            self.released_work = job.as_ref().ok().and_then(|job| job.describe());
        }
        let proofs = match &self.released {
            Some(proposal) => self.policy.proofs_for(proposal, now),
            None => Default::default(),
        };
        // The composer's own proof counts too.
        let proofs_in_use = 1 + proofs.further.len();
        if let Some(prover) = &self.prover {
            prover.set_pace(MiningPace {
                rate: consumer.rate(),
                proofs_in_use,
            });
        }
        let facts = TurnFacts {
            work: self.released_work.as_ref().map(|it| (it, proofs_in_use)),
            store_fault: clerk.and_then(Clerk::fault),
            now,
        };
        let chores = self
            .overseer
            .look(&self.policy, facts, consumer, &mut self.events);
        for chore in chores {
            self.store(chore);
        }
        let is_unread = |subject| self.clerk.as_ref().is_some_and(|it| it.has_open(subject));
        let result = TurnResult {
            policy: &self.policy,
            overview: &self.overseer.overview,
            new_job,
            proofs,
            blocks_on_their_way: self.blocks_on_their_way(now),
            is_restoring: is_unread(Subject::EarlierProposals) || is_unread(Subject::EarlierProofs),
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
            Action::SaveRecord(record) => {
                consumer.note_block(&record);
                lock(&self.overseer.logbook).note_block(&record);
                self.store(Chore::SaveRecord(record));
            }
            Action::Honour(proposal) => consumer.honour(proposal.id, Some(proposal)),
            Action::SaveProposal(proposal) => self.store(Chore::SaveProposal(proposal)),
            Action::DropProposal(id) => {
                consumer.honour(id, None);
                self.store(Chore::DropProposal(id));
                self.hear_body(id, None);
            }
            Action::FetchProofs(proposal) => {
                if let Some(prover) = &self.prover {
                    prover.fetch(proposal);
                }
            }
            Action::SaveProof(name, words) => self.store(Chore::SaveProof(name, words)),
            Action::DropProof(name) => self.store(Chore::DropProof(name)),
        }
    }

    /// Queues a chore for the disk. Without a state folder the chore is dropped.
    fn store(&mut self, chore: Chore) {
        if let Some(clerk) = &mut self.clerk {
            clerk.add(chore);
        }
    }

    /// Makes a job of the policy's order, and queues it for the consumer unless it repeats the last
    /// job. An `Err` is the reason why there is nothing to mine.
    fn assign(&mut self, order: Result<Assignment, Waiting>, now: Duration) {
        let job = order.map(|it| {
            let time = it.restamps.then(|| self.runtime.wall_clock());
            Arc::new(MiningJob::new(&it.proposal, time, self.headers))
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

    /// Tells the clerk that a chore has ended, and passes on what the chore read or stored.
    fn hear_store(
        &mut self,
        outcome: ChoreOutcome,
        consumer: &mut impl JobConsumer,
        now: Duration,
    ) {
        let clerk = self.clerk.as_mut();
        match clerk.and_then(|it| it.hear(outcome, now, &mut self.events)) {
            Some(Finding::Blocks(blocks)) => {
                for block in blocks {
                    self.policy.restore_block(block.record, block.parcels, now);
                }
            }
            Some(Finding::Proposals(proposals)) => self.policy.restore_proposals(proposals),
            Some(Finding::StoredProposal(id)) => self.policy.hear_stored(id),
            Some(Finding::Body(id, body)) => self.hear_body(id, body.map(Arc::from)),
            Some(Finding::ProofNames(names)) => self.policy.restore_proofs(names),
            Some(Finding::StoredProof(name)) => self.policy.hear_stored_proof(name),
            Some(Finding::Proof(name, proof)) => self.hear_proof(name, proof),
            Some(Finding::Accounts(earlier)) => consumer.restore_accounts(earlier),
            Some(Finding::Logbook(saved, orders)) => {
                self.overseer.restore(*saved, consumer);
                consumer.forget(&orders);
            }
            Some(Finding::ForgetOrders(orders)) => consumer.forget(&orders),
            None => {}
        }
    }

    /// Queues a find for sealing, and starts to read what it lacks. A find that the policy has no
    /// use for is dropped.
    fn take_find(&mut self, find: Find, now: Duration) {
        if self.policy.wants_block(find.solution.hash) {
            for read in self.unsealed.add(find, now) {
                self.store(read);
            }
        }
    }

    /// Gives a proposal's body to the finds that wait for it, or gives them up if there is none.
    fn hear_body(&mut self, id: Digest, body: Option<Arc<RawValue>>) {
        if let Some(body) = body {
            return self.unsealed.supply_body(id, &body);
        }
        // When the rig sends the block again, it is told that the proposal is unknown.
        self.policy.hear_lost(id);
        for find in self.unsealed.take_lacking_body(id) {
            self.note_loss(&find, "its proposal is no longer in the state folder");
        }
    }

    /// Gives a further proof to the finds that wait for it, or gives them up if there is none.
    fn hear_proof(&mut self, name: ProofName, proof: Option<FurtherProof>) {
        if let Some(proof) = proof {
            return self.unsealed.supply_proof(name, &proof);
        }
        self.policy.hear_lost_proof(name);
        for find in self.unsealed.take_lacking_proof(name) {
            self.note_loss(&find, "its proof is no longer in the state folder");
        }
    }

    /// Makes the oldest find that is ready into a parcel, and hands that to the policy.
    ///
    /// A turn seals only one, because on a test chain sealing takes longer than finding the next
    /// block. The rest of the turn must get to run, as it is what stops the devices and sends the
    /// first block.
    fn seal_next_find(&mut self) {
        let Some((find, body)) = self.unsealed.take_next_ready() else {
            return;
        };
        let now = self.runtime.now();
        let solution = &find.solution;
        match solution.seal(&body) {
            Ok(parcel) => {
                let mut record = FoundBlock::new(solution, find.rig, self.runtime.wall_clock());
                record.composer_reward = self.policy.composer_reward(&solution.variant.proposal);
                self.policy.add_block(record, parcel, find.device, now);
            }
            Err(cause) => {
                self.policy.hear_lost(solution.variant.proposal.id);
                self.note_loss(&find, &cause);
            }
        }
    }

    /// Reports a find that can never be sent, in the log and in the verdict.
    fn note_loss(&mut self, find: &Find, cause: &str) {
        let hash = find.solution.hash;
        let message = format!("block {hash} cannot be sent, as {cause}");
        self.events.push(Event::notice(message));
        self.overseer.note_loss(UnsentBlock {
            height: find.solution.variant.proposal.origin.height,
            hash,
            cause: cause.to_owned(),
        });
    }

    /// How many blocks an exit should wait for: those being sent, and recent unsealed finds.
    fn blocks_on_their_way(&self, now: Duration) -> usize {
        self.policy.blocks_on_their_way(now) + self.unsealed.count_recent(now)
    }
}
