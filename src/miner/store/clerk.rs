//! Does the store's chores on threads of its own, so that the miner never waits for a disk.
//!
//! A chore that fails is tried again until it works or a later one supersedes it.

use super::Store;
use super::chore::{Chore, ChoreOutcome, Finding, Subject};
use crate::Result;
use crate::miner::Event;
use crate::miner::runtime::{Helper, Runtime};
use crate::miner::timers::Timers;
use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

/// A *lane* is a queue of chores with a thread of its own. So writing megabytes of a proposal holds
/// up neither a found block's parcel, nor the reading of the body that a found block needs. A
/// stream of further proofs holds up none of these.
const BLOCK_LANE: usize = 0;
const PROPOSAL_LANE: usize = 1;
const READING_LANE: usize = 2;
const PROOF_LANE: usize = 3;
/// A lane with this many chores drops its oldest to take another, but never the saving of a parcel.
/// That happens only if the disk has been dead for thousands of blocks.
const MAX_BACKLOG: usize = 4096;
/// A chore that takes this many times [`Timers::disk`] gets a warning.
const HUNG_FACTOR: u32 = 5;

struct Queued {
    chore: Chore,
    has_failed: bool,
}

struct Lane {
    helper: Helper,
    /// Oldest first.
    queue: VecDeque<Queued>,
    /// The chore that the helper has, and when it got it.
    running: Option<(Queued, Duration)>,
    /// The earliest time to try a failed chore again.
    next_retry: Duration,
}

impl Lane {
    fn chores(&self) -> impl Iterator<Item = &Queued> {
        let running = self.running.iter().map(|(queued, _)| queued);
        running.chain(&self.queue)
    }

    /// For how long its present chore has been running.
    fn busy_for(&self, now: Duration) -> Duration {
        let started = self.running.as_ref().map(|(_, started)| *started);
        now.saturating_sub(started.unwrap_or(now))
    }

    /// Takes the chore to run next. A new parcel goes first, then the other new chores. Failed
    /// chores come last, and only once `next_retry` has come.
    fn take_next(&mut self, now: Duration) -> Option<Queued> {
        let is_new = |queued: &Queued| !queued.has_failed;
        let is_new_parcel = |queued: &Queued| is_new(queued) && queued.chore.saves_a_parcel();
        let first = |is_wanted: &dyn Fn(&Queued) -> bool| self.queue.iter().position(is_wanted);
        let place = first(&is_new_parcel)
            .or(first(&is_new))
            .or(first(&|_| now >= self.next_retry))?;
        self.queue.remove(place)
    }
}

pub(in crate::miner) struct Clerk {
    store: Store,
    timers: Timers,
    lanes: [Lane; 4],
    report: Arc<dyn Fn(ChoreOutcome) + Send + Sync>,
    /// Why the folder is failing. It is set with the first warning, and cleared when all works
    /// again.
    fault: Option<String>,
    /// The warnings about single files that have been given, so that none is given twice.
    skipped_files: HashSet<String>,
}

impl Clerk {
    /// Starts the lanes' threads. They call `report` with the outcome of each chore, which must
    /// then be passed to [`Self::hear`].
    pub(in crate::miner) fn start(
        store: Store,
        runtime: &Arc<dyn Runtime>,
        timers: Timers,
        report: impl Fn(ChoreOutcome) + Send + Sync + 'static,
    ) -> Result<Self> {
        let lane = || -> Result<Lane> {
            Ok(Lane {
                helper: Helper::start(runtime, "tip5 store")?,
                queue: VecDeque::new(),
                running: None,
                next_retry: Duration::ZERO,
            })
        };
        Ok(Self {
            store,
            timers,
            lanes: [lane()?, lane()?, lane()?, lane()?],
            report: Arc::new(report),
            fault: None,
            skipped_files: HashSet::new(),
        })
    }

    /// Queues a chore in place of any that it supersedes. It starts at a later [`Self::tend`].
    pub(in crate::miner) fn add(&mut self, chore: Chore) {
        let queue = &mut self.lanes[lane_of(chore.subject())].queue;
        queue.retain(|earlier| !chore.supersedes(&earlier.chore));
        if queue.len() >= MAX_BACKLOG
            && let Some(oldest) = queue.iter().position(|it| !it.chore.saves_a_parcel())
        {
            queue.remove(oldest);
        }
        queue.push_back(Queued {
            chore,
            has_failed: false,
        });
    }

    /// Gives each idle thread its next chore, and tells of a disk that hangs or has recovered.
    pub(in crate::miner) fn tend(&mut self, now: Duration, events: &mut Vec<Event>) {
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            if lane.running.is_none()
                && let Some(queued) = lane.take_next(now)
            {
                let chore = queued.chore.clone();
                let store = self.store.clone();
                let report = Arc::clone(&self.report);
                lane.helper
                    .run(move || report(chore.perform(&store, index)));
                lane.running = Some((queued, now));
            }
        }
        let hung = self.timers.disk * HUNG_FACTOR;
        if self.lanes.iter().any(|lane| lane.busy_for(now) >= hung) {
            let cause = format!("the state folder {:?} does not answer", self.store.root);
            self.warn(&cause, events);
        } else if self.fault.is_some() && self.chores().next().is_none() {
            self.fault = None;
            events.push(Event::notice("the state folder works again"));
        }
    }

    /// Notes the end of a chore, and returns what the miner learns from it.
    pub(in crate::miner) fn hear(
        &mut self,
        outcome: ChoreOutcome,
        now: Duration,
        events: &mut Vec<Event>,
    ) -> Option<Finding> {
        for warning in outcome.skipped.warnings {
            if self.skipped_files.insert(warning.clone()) {
                events.push(Event::notice(warning));
            }
        }
        let lane = &mut self.lanes[outcome.lane];
        let (Queued { chore, .. }, _) = lane.running.take()?;
        if let Some(error) = outcome.skipped.failure {
            lane.next_retry = now + self.timers.retry;
            if !lane.queue.iter().any(|it| it.chore.supersedes(&chore)) {
                lane.queue.push_back(Queued {
                    chore,
                    has_failed: true,
                });
            }
            self.warn(&error.to_string(), events);
        } else if let Chore::SaveProposal(proposal) = chore {
            self.add(Chore::SyncProposal(proposal.id));
        }
        outcome.finding
    }

    /// Why the folder is failing, if it is.
    pub(in crate::miner) fn fault(&self) -> Option<&str> {
        self.fault.as_deref()
    }

    /// Whether a chore about this subject has yet to succeed.
    pub(in crate::miner) fn has_open(&self, subject: Subject) -> bool {
        self.chores().any(|it| it.chore.subject() == subject)
    }

    /// Whether a chore about this subject is worth waiting for: it has not failed, and its thread
    /// is not stuck.
    pub(in crate::miner) fn expects_soon(&self, subject: Subject, now: Duration) -> bool {
        let lane = &self.lanes[lane_of(subject)];
        let is_hopeful = |it: &Queued| it.chore.subject() == subject && !it.has_failed;
        lane.chores().any(is_hopeful) && lane.busy_for(now) < self.timers.disk
    }

    /// Whether any chore has yet to finish its first try.
    pub(in crate::miner) fn has_untried(&self) -> bool {
        self.chores().any(|it| !it.has_failed)
    }

    fn chores(&self) -> impl Iterator<Item = &Queued> {
        self.lanes.iter().flat_map(Lane::chores)
    }

    /// Warns that the folder is failing, unless it has been failing since the last warning.
    fn warn(&mut self, cause: &str, events: &mut Vec<Event>) {
        if self.fault.is_none() {
            self.fault = Some(cause.to_owned());
            let message = format!("{cause}; mining goes on, but a crash could lose a block");
            events.push(Event::notice(message));
        }
    }
}

fn lane_of(subject: Subject) -> usize {
    match subject {
        Subject::Probe | Subject::Parcels(_) | Subject::Record(_) => BLOCK_LANE,
        Subject::Reserve | Subject::Proposal(_) | Subject::ProposalSync(_) => PROPOSAL_LANE,
        Subject::EarlierBlocks | Subject::EarlierProposals | Subject::Body(_) => READING_LANE,
        Subject::EarlierProofs | Subject::ProofWords(_) => READING_LANE,
        // No found block waits for this lane.
        Subject::Proof(_) | Subject::EarlierAccounts | Subject::Accounts => PROOF_LANE,
        Subject::EarlierLogbook | Subject::Logbook | Subject::ForgetOrders => PROOF_LANE,
    }
}
