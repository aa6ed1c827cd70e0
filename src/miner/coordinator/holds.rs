//! Holds back blocks, jobs and events for a moment, until the disk has written what they rest on.
//!
//! A block should be on disk before it is sent or announced, and a relay's proposal before it is
//! served, so that a crash loses neither. But a block that is sent late is lost too. So an item
//! waits only while the disk is working on its file, and for at most
//! [`Timers::disk`](crate::miner::timers::Timers::disk).

use crate::Digest;
use crate::miner::block::Parcel;
use crate::miner::job::MiningJob;
use crate::miner::store::{Clerk, Subject};
use crate::miner::{Event, Waiting};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// An item that is released by `deadline` at the latest.
struct Held<T> {
    item: T,
    deadline: Duration,
}

impl<T> Held<T> {
    /// Whether the item should go on waiting for the clerk's chore about `subject`.
    fn waits_for(&self, subject: Subject, clerk: Option<&Clerk>, now: Duration) -> bool {
        now < self.deadline && clerk.is_some_and(|clerk| clerk.expects_soon(subject, now))
    }
}

pub(super) struct Holds {
    /// The longest that any item is held.
    patience: Duration,
    /// The blocks whose parcels are being written.
    saving: Vec<Held<Digest>>,
    /// Parcels to send, each with the number of its source.
    parcels: Vec<(usize, Arc<Parcel>)>,
    job: Option<Held<Result<Arc<MiningJob>, Waiting>>>,
    /// Oldest first. An event that waits holds up those behind it, so that the order is kept.
    events: VecDeque<Held<Event>>,
}

impl Holds {
    pub(super) fn new(patience: Duration) -> Self {
        Self {
            patience,
            saving: Vec::new(),
            parcels: Vec::new(),
            job: None,
            events: VecDeque::new(),
        }
    }

    /// Holds back this block's parcels until they are saved.
    pub(super) fn await_saving(&mut self, block: Digest, now: Duration) {
        self.saving.push(Held {
            item: block,
            deadline: now + self.patience,
        });
    }

    pub(super) fn queue_parcel(&mut self, source: usize, parcel: Arc<Parcel>) {
        self.parcels.push((source, parcel));
    }

    /// Returns the parcels that may be sent now, each with the index of its source. If a block's
    /// wait ends before it is on disk, a warning is added to `events`.
    pub(super) fn release_parcels(
        &mut self,
        clerk: Option<&Clerk>,
        now: Duration,
        events: &mut Vec<Event>,
    ) -> Vec<(usize, Arc<Parcel>)> {
        let is_over =
            |held: &mut Held<Digest>| !held.waits_for(Subject::Parcels(held.item), clerk, now);
        for Held { item: hash, .. } in self.saving.extract_if(.., is_over) {
            if clerk.is_some_and(|clerk| clerk.has_open(Subject::Parcels(hash))) {
                events.push(Event::notice(format!(
                    "block {hash} is sent without being on disk, as the state folder is slow or \
                     failing; a crash now could lose it"
                )));
            }
        }
        let is_saving = |hash: Digest| self.saving.iter().any(|held| held.item == hash);
        let released = self
            .parcels
            .extract_if(.., |(_, parcel)| !is_saving(parcel.hash));
        released.collect()
    }

    /// Holds a new job. It replaces a job that is still held, and takes over that job's deadline.
    /// Otherwise a stream of new proposals on a slow disk could hold back all of them.
    pub(super) fn queue_job(&mut self, job: Result<Arc<MiningJob>, Waiting>, now: Duration) {
        let earlier_deadline = self.job.take().map(|held| held.deadline);
        self.job = Some(Held {
            item: job,
            deadline: earlier_deadline.unwrap_or(now + self.patience),
        });
    }

    /// Returns the held job, if it need wait no longer. A reason to stop mining never waits.
    pub(super) fn release_job(
        &mut self,
        clerk: Option<&Clerk>,
        now: Duration,
    ) -> Option<Result<Arc<MiningJob>, Waiting>> {
        let released = self.job.take_if(|held| match &held.item {
            Ok(job) => !held.waits_for(Subject::Proposal(job.proposal().id), clerk, now),
            Err(_) => true,
        });
        released.map(|held| held.item)
    }

    pub(super) fn queue_events(&mut self, events: impl Iterator<Item = Event>, now: Duration) {
        let deadline = now + self.patience;
        self.events
            .extend(events.map(|item| Held { item, deadline }));
    }

    /// Passes the events that need wait no longer to `on_event`, in order.
    ///
    /// An event about a block waits until that block's record is written, so that whoever hears the
    /// event finds the same facts in the history. The record is written after the parcel.
    pub(super) fn release_events(
        &mut self,
        clerk: Option<&Clerk>,
        now: Duration,
        on_event: &mut impl FnMut(Event),
    ) {
        let is_free = |held: &mut Held<Event>| match held.item {
            Event::Found { hash, .. } | Event::Block { hash, .. } => {
                !held.waits_for(Subject::Record(hash), clerk, now)
            }
            _ => true,
        };
        while let Some(held) = self.events.pop_front_if(is_free) {
            on_event(held.item);
        }
    }

    /// The earliest time at which something stops waiting, or `Duration::MAX` if nothing waits.
    pub(super) fn next_deadline(&self) -> Duration {
        let blocks = self.saving.iter().map(|held| held.deadline);
        let job = self.job.iter().map(|held| held.deadline);
        let event = self.events.front().map(|held| held.deadline);
        blocks
            .chain(job)
            .chain(event)
            .min()
            .unwrap_or(Duration::MAX)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.next_deadline() == Duration::MAX
    }
}
