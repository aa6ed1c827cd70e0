//! The policy makes every decision of a rig or a relay: what to mine, what to send where, each
//! block's fate, and whether the health check passes.
//!
//! Nothing here has a clock, a socket, a disk or a thread. The coordinator passes in reports and
//! the time, calls [`Policy::step`], and does the actions that come out. Times count from the
//! policy's start, and a source is known by its index in the order of preference.
//!
//! A source's *offer* is the proposal that it has for its tip. A *doubt* is a sign that the
//! network's rules have changed, so that our blocks may be worthless.

mod chain;
mod health;
mod kept;
mod messages;
mod outcome;
mod proofs;
mod sources;
mod standing;
mod stored_proofs;
#[cfg(test)]
mod tests;
mod tracked;
mod tracker;
mod trust;

pub(super) use chain::{Chain, SETTLED_DEPTH, Tip};
pub(super) use health::{Readiness, Trouble};
pub(super) use kept::KeptBounds;
pub(super) use messages::{Action, Assignment, Poll, ProofNews, Report, Ruling};
pub(super) use messages::{SourceCondition, SourceFault};
pub(super) use standing::{Standing, UnsentBlock};
pub(super) use stored_proofs::BlockProofs;
pub(super) use tracker::EXIT_PATIENCE;

use super::block::{Form, Parcel, ProofName, ProofSet, Proposal, ProvedBlock};
use super::timers::Timers;
use super::{Blocks, FoundBlock, Waiting};
use crate::Digest;
use health::Health;
use kept::KeptProposals;
use proofs::ProofPolicy;
use sources::Sources;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use stored_proofs::StoredProofs;
use tracker::BlockTracker;

/// The most heights that a relay's rigs can have it look up at once.
const MAX_ASKED_HEIGHTS: usize = 64;

/// What a relay's policy needs beyond a rig's.
#[derive(Clone, Copy)]
pub(super) struct RelayRole {
    /// The random number by which this relay knows its own work, should another relay offer that
    /// work back to it.
    pub(super) instance: u32,
    pub(super) bounds: KeptBounds,
    /// Whether the relay is open, and so lets each rig mine for its own address.
    pub(super) is_open: bool,
}

/// What the last [`Action::Mine`] said, and when.
struct Order {
    choice: Result<Assignment, Waiting>,
    at: Duration,
}

pub(super) struct Policy {
    timers: Timers,
    min_reward: f64,
    sources: Sources,
    tracker: BlockTracker,
    health: Health,
    proofs: ProofPolicy,
    /// See [`RelayRole::instance`]. A rig has none.
    instance: Option<u32>,
    /// The proposals that a relay has served. A rig has none.
    kept: Option<KeptProposals>,
    ordered: Option<Order>,
    /// The deep heights that a relay's rigs have asked about, oldest first.
    asked_heights: VecDeque<u64>,
    /// The heights that the sources were last told to look up: those asked about, and those of our
    /// own blocks.
    watched_heights: Vec<u64>,
    actions: Vec<Action>,
}

impl Policy {
    /// Takes the sources' names in order of preference. The demo's is `None`.
    pub(super) fn new(
        names: Vec<Option<String>>,
        min_reward: f64,
        timers: Timers,
        relay: Option<RelayRole>,
    ) -> Self {
        Self {
            timers,
            min_reward,
            sources: Sources::new(names),
            tracker: BlockTracker::default(),
            health: Health::new(relay.is_some_and(|role| role.is_open)),
            proofs: ProofPolicy::new(None),
            instance: relay.map(|role| role.instance),
            kept: relay.map(|role| KeptProposals::new(role.bounds)),
            ordered: None,
            asked_heights: VecDeque::new(),
            watched_heights: Vec::new(),
            actions: Vec::new(),
        }
    }

    /// Turns on the use of the service's further proofs. The state folder keeps those of at most
    /// `blocks` blocks.
    pub(super) fn with_room_for_proofs(mut self, blocks: usize) -> Self {
        self.proofs = ProofPolicy::new(Some(StoredProofs::new(blocks)));
        self
    }

    pub(super) fn hear(&mut self, source: usize, report: Report, now: Duration) {
        let actions = &mut self.actions;
        match report {
            Report::Chain(chain, takes) => self.sources.hear_chain(source, chain, takes, now),
            Report::Poll(mut poll) => {
                // Relays may be each other's spares. If our own work is offered back to us, a block
                // of it would only go round in a circle and reach no node.
                if let (Some(own), Ok(offer)) = (self.instance, &poll.offer)
                    && offer.via.contains(&own)
                {
                    poll.offer = Err(Waiting::NoNode);
                }
                self.sources.hear_poll(source, poll, now, actions);
            }
            Report::ComposerReward(hash, coins) => {
                self.tracker.hear_composer_reward(hash, coins, actions);
            }
            Report::Failure(failure) => self.sources.hear_failure(source, failure, now, actions),
            Report::Ruling(hash, ruling) => {
                self.tracker
                    .hear_ruling(source, hash, ruling, now, &self.timers);
            }
        }
    }

    /// Whether a parcel of this block would be of any use. Ask first, as making a parcel can take
    /// megabytes.
    pub(super) fn wants_block(&self, hash: Digest) -> bool {
        self.tracker.wants(hash)
    }

    /// Takes charge of a block that was just found, by one of our devices or by a relay's rig.
    pub(super) fn add_block(
        &mut self,
        record: FoundBlock,
        parcel: Parcel,
        device: Option<usize>,
        now: Duration,
    ) {
        let actions = &mut self.actions;
        if parcel.form == Form::Demo {
            self.tracker.counts.found += 1;
            actions.push(Action::Emit(record.event(device)));
        } else {
            self.tracker
                .add(record, parcel, device, &self.sources, now, actions);
        }
    }

    /// Takes up a block from the store, whose fate may still change.
    pub(super) fn restore_block(
        &mut self,
        record: FoundBlock,
        parcels: Vec<Parcel>,
        now: Duration,
    ) {
        self.tracker.restore(record, parcels, &self.sources, now);
    }

    /// Takes up the proposals that a relay served before it restarted. The oldest comes first.
    pub(super) fn restore_proposals(&mut self, mut proposals: Vec<Proposal>) {
        // A proposal that is only an id or a ticket can go back only to its own source. If that is
        // none of ours, the proposal belongs to another relay that shares the folder.
        proposals.retain(|it| it.form.is_whole() || self.sources.has_one_named(&it.origin.source));
        if let Some(kept) = &mut self.kept {
            kept.restore(proposals, &mut self.actions);
        }
    }

    /// Notes that a relay's proposal is on disk, so that its body may leave memory.
    pub(super) fn hear_stored(&mut self, id: Digest) {
        if let Some(kept) = &mut self.kept {
            kept.hear_stored(id, &mut self.actions);
        }
    }

    /// Notes that the stored body of a relay's proposal is gone or damaged.
    pub(super) fn hear_lost(&mut self, id: Digest) {
        if let Some(kept) = &mut self.kept {
            kept.hear_lost(id, &mut self.actions);
        }
    }

    pub(super) fn hear_of_proofs(&mut self, block: ProvedBlock, news: ProofNews, now: Duration) {
        self.proofs.hear(block, news, now, &mut self.actions);
    }

    /// Takes up the further proofs that earlier runs left on disk. The oldest comes first.
    pub(super) fn restore_proofs(&mut self, names: Vec<ProofName>) {
        if let Some(stored) = &mut self.proofs.stored {
            stored.restore(names, &mut self.actions);
        }
    }

    /// Notes that a further proof is on disk, so that it may be mined.
    pub(super) fn hear_stored_proof(&mut self, name: ProofName) {
        if let Some(stored) = &mut self.proofs.stored {
            stored.hear_stored(name);
        }
    }

    /// Notes that the file of a further proof is gone or damaged.
    pub(super) fn hear_lost_proof(&mut self, name: ProofName) {
        if let Some(stored) = &mut self.proofs.stored {
            stored.hear_lost(name, &mut self.actions);
        }
    }

    /// Has the sources look up a height that is too deep for their chains to hold.
    pub(super) fn ask_about(&mut self, height: u64) {
        if !self.asked_heights.contains(&height) {
            self.asked_heights.push_back(height);
        }
        if self.asked_heights.len() > MAX_ASKED_HEIGHTS {
            self.asked_heights.pop_front();
        }
    }

    /// Decides what follows from all that has been heard. The actions must be done in order.
    pub(super) fn step(&mut self, devices: Readiness, now: Duration) -> Vec<Action> {
        let sources = &mut self.sources;
        let actions = &mut self.actions;
        let outcomes = self.tracker.judge(sources, now, &self.timers, actions);
        sources.review_stamps(&outcomes, now, &self.timers, actions);
        self.proofs.review(&outcomes, actions);
        for outcome in outcomes {
            self.health.learn(outcome);
        }
        self.tracker.release(sources, actions);
        self.tracker.dispatch(sources, now, actions);
        if let Some(kept) = &mut self.kept {
            kept.drop_buried(sources, actions);
        }
        self.watch_heights();
        if self.sources.has_heard() {
            self.order(now);
        }
        let choice = self.ordered.as_ref().map(|order| &order.choice);
        let mined = choice
            .and_then(|it| it.as_ref().ok())
            .map(|it| &it.proposal);
        self.proofs
            .follow(mined, &self.sources, now, &mut self.actions);
        let change = self.health.assess(devices, choice, now, &self.timers);
        self.actions.extend(change.map(Action::Emit));
        std::mem::take(&mut self.actions)
    }

    /// Chooses the best offer, and orders that it be mined. Nothing is ordered if the choice is the
    /// same as before, unless it is due for new timestamps.
    fn order(&mut self, now: Duration) {
        let objection = |source: usize, offer: &Proposal| {
            let parent = offer.parent();
            let tracker = &self.tracker;
            if tracker.is_sending(source, &self.sources, parent, now, &self.timers) {
                Some(Waiting::Sending)
            } else {
                (offer.template.reward() < self.min_reward).then_some(Waiting::LowReward)
            }
        };
        let choice = self.sources.choose(objection, now, &self.timers);
        if let Some(old) = &self.ordered {
            let is_current = match (&old.choice, &choice) {
                (Ok(old_work), Ok(work)) if old_work.repeats(work) => {
                    !work.restamps || now - old.at < self.timers.restamp
                }
                (Err(old_reason), Err(reason)) => old_reason == reason,
                _ => false,
            };
            if is_current {
                return;
            }
        }
        if let Ok(Assignment { proposal, .. }) = &choice {
            let in_hand = self.assignment().map(|it| &it.proposal);
            let is_new = in_hand.is_none_or(|it| !Arc::ptr_eq(it, proposal));
            if let Some(kept) = self.kept.as_mut().filter(|_| is_new) {
                kept.add(proposal, &mut self.actions);
            }
        }
        self.actions.push(Action::Mine(choice.clone()));
        self.ordered = Some(Order { choice, at: now });
    }

    /// Tells the sources which heights to look up, if those have changed.
    fn watch_heights(&mut self) {
        let mut heights = Vec::from(self.asked_heights.clone());
        heights.extend(self.tracker.records().map(|record| record.height));
        heights.sort_unstable();
        heights.dedup();
        if heights != self.watched_heights {
            self.actions.push(Action::Watch(heights.clone()));
            self.watched_heights = heights;
        }
    }

    fn assignment(&self) -> Option<&Assignment> {
        self.ordered.as_ref()?.choice.as_ref().ok()
    }

    /// The further proofs to mine a proposal with.
    pub(super) fn proofs_for(&self, proposal: &Proposal, now: Duration) -> ProofSet {
        self.proofs.for_proposal(proposal, &self.sources, now)
    }

    /// The further proofs that a relay can put into a block, even if it no longer hands them out.
    pub(super) fn stored_proofs(&self) -> Vec<BlockProofs> {
        match &self.proofs.stored {
            Some(stored) => stored.all(),
            None => Vec::new(),
        }
    }

    pub(super) fn counts(&self) -> Blocks {
        self.tracker.counts
    }

    /// Why the health check fails, or `None` if it passes.
    pub(super) fn trouble(&self) -> Option<String> {
        self.health.trouble()
    }

    /// Why the work in hand may be worthless, for a relay to tell its rigs.
    pub(super) fn doubt(&self) -> Option<String> {
        self.health.doubt()
    }

    /// Whether the work in hand is from a source that has since failed, or lost its own node.
    pub(super) fn is_cut_off(&self) -> bool {
        self.assignment()
            .is_some_and(|it| self.sources.is_cut_off(it.source))
    }

    /// Each source's view of one chain: the chain that is being mined, or else the one with the
    /// most work. There can be several views, because a node with no archive knows fewer of the
    /// chain's blocks than another.
    pub(super) fn chains(&self) -> Vec<Arc<Chain>> {
        let own = self
            .assignment()
            .and_then(|it| self.sources.chain(it.source));
        let Some(shown) = own.or_else(|| self.sources.best_chain()) else {
            return Vec::new();
        };
        let is_another_view =
            |it: &&Arc<Chain>| it.tip.hash == shown.tip.hash && !Arc::ptr_eq(it, shown);
        let others = self.sources.chains().filter(is_another_view);
        std::iter::once(shown).chain(others).cloned().collect()
    }

    /// The blocks that are watched, with their fates.
    pub(super) fn blocks(&self) -> impl Iterator<Item = &FoundBlock> {
        self.tracker.records()
    }

    /// How many blocks are still on their way, and so worth waiting for before an exit.
    pub(super) fn blocks_on_their_way(&self, now: Duration) -> usize {
        self.tracker.on_their_way(now)
    }

    /// Why it is useless to go on: each source's failure, if no source has ever given work and each
    /// is set up so that it never will.
    pub(super) fn hopeless(&self) -> Option<String> {
        self.sources.hopeless()
    }
}
