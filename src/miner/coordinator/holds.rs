//! What waits a moment for the disk before it leaves the miner.
//!
//! A block should be on disk before it is sent or announced, and a relay's proposal before it is
//! served, so that a crash loses neither. But a late block is lost too. So each waits only while the
//! disk is working on it, and for at most [`Timers::disk`](crate::miner::timers::Timers::disk).

use crate::Digest;
use crate::miner::block::Parcel;
use crate::miner::job::MiningJob;
use crate::miner::store::{Clerk, Subject};
use crate::miner::{Event, Waiting};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// Something that goes on by `deadline` at the latest.
struct Held<T> {
    item: T,
    deadline: Duration,
}

impl<T> Held<T> {
    fn waits_for(&self, subject: Subject, clerk: Option<&Clerk>, now: Duration) -> bool {
        now < self.deadline && clerk.is_some_and(|clerk| clerk.expects_soon(subject, now))
    }
}

pub(super) struct Holds {
    patience: Duration,
    /// The blocks whose parcels are being written.
    saving: Vec<Held<Digest>>,
    /// Parcels to send, each with the number of its source.
    parcels: Vec<(usize, Arc<Parcel>)>,
    job: Option<Held<Result<Arc<MiningJob>, Waiting>>>,
    /// In order. One that waits holds up those behind it.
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

    /// The parcels that may be sent now. A block that has not reached the disk gets a warning.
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

    /// Replaces a job that is still held, and takes over its deadline. Otherwise a stream of new
    /// proposals on a slow disk could hold back all of them.
    pub(super) fn queue_job(&mut self, job: Result<Arc<MiningJob>, Waiting>, now: Duration) {
        let earlier_deadline = self.job.take().map(|held| held.deadline);
        self.job = Some(Held {
            item: job,
            deadline: earlier_deadline.unwrap_or(now + self.patience),
        });
    }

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

    /// An event about a block waits for that block's record, so that whoever hears it finds the
    /// same in the history. The record is written after the parcel.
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
