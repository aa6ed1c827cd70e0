//! Every decision of a rig or a relay: what to mine, what to send where, each block's fate, and
//! whether we are earning.
//!
//! Nothing here has a clock, a socket, a disk or a thread. Reports and the time go in, and actions
//! come out, so `simulation/` can run it through any history. Times count from the policy's start.

mod chain;
mod health;
mod kept;
mod messages;
mod sources;
mod tracker;

pub(super) use chain::{Chain, SETTLED_DEPTH, Tip};
pub(super) use health::{Readiness, rules_may_have_changed};
pub(super) use kept::KeptBounds;
pub(super) use messages::{Action, Assignment, Form, Offer, Parcel, Poll, Report, Stamp, Verdict};

use super::timers::Timers;
use super::{Blocks, Event, FoundBlock, Waiting};
use health::Health;
use kept::KeptOffers;
use sources::Sources;
use std::sync::Arc;
use std::time::Duration;
use tracker::BlockTracker;

/// The most heights that a relay's rigs can have it look up at once.
const MAX_ASKED_HEIGHTS: usize = 64;

/// `P` is what an offer carries, which the policy only hands on.
pub(super) struct Policy<P> {
    timers: Timers,
    min_reward: f64,
    sources: Sources<P>,
    tracker: BlockTracker,
    health: Health,
    /// Only a relay keeps offers.
    kept: Option<KeptOffers>,
    /// What was last ordered, and when.
    ordered: Option<(Result<Assignment<P>, Waiting>, Duration)>,
    /// Heights that rigs have asked about, oldest first, and all that the sources look up.
    asked_heights: Vec<u64>,
    watched_heights: Vec<u64>,
    actions: Vec<Action<P>>,
}

impl<P: Clone> Policy<P> {
    /// Takes the sources' names in order of preference. The demo's is `None`.
    pub(super) fn new(
        names: Vec<Option<String>>,
        min_reward: f64,
        timers: Timers,
        keeps_offers: Option<KeptBounds>,
    ) -> Self {
        Self {
            timers,
            min_reward,
            sources: Sources::new(names),
            tracker: BlockTracker::default(),
            health: Health::default(),
            kept: keeps_offers.map(KeptOffers::new),
            ordered: None,
            asked_heights: Vec::new(),
            watched_heights: Vec::new(),
            actions: Vec::new(),
        }
    }

    pub(super) fn hear(&mut self, source: usize, report: Report<P>, now: Duration) {
        let actions = &mut self.actions;
        match report {
            Report::Chain(chain, takes) => self.sources.hear_chain(source, chain, takes),
            Report::Poll(poll) => self.sources.hear_poll(source, poll, actions),
            Report::Failure(failure) => self.sources.hear_failure(source, failure, now, actions),
            Report::Verdict(hash, verdict) => {
                (self.tracker).hear_verdict(source, hash, verdict, now, &self.timers);
            }
        }
    }

    /// Takes charge of a block that was just found, by one of our devices or by a relay's rig.
    pub(super) fn add_block(
        &mut self,
        block: FoundBlock,
        parcel: Parcel,
        device: Option<usize>,
        now: Duration,
    ) {
        let found = Action::Emit(block.event(device));
        if parcel.form == Form::Demo {
            self.tracker.counts.found += 1;
            self.actions.push(found);
        } else if !self.tracker.has(block.hash) {
            let parcel = Arc::new(parcel);
            let save = Action::SaveBlock(block.clone(), Some(Arc::clone(&parcel)));
            self.actions.extend([save, found]);
            (self.tracker).add(block, Some(parcel), &self.sources, Some(now));
        }
    }

    /// Takes up a block from the store, whose fate may still change.
    pub(super) fn restore_block(&mut self, block: FoundBlock, parcel: Option<Parcel>) {
        (self.tracker).add(block, parcel.map(Arc::new), &self.sources, None);
    }

    /// Takes up an offer that a relay served before it restarted. The oldest comes first.
    pub(super) fn restore_offer(&mut self, offer: &Offer<P>) {
        if let Some(kept) = &mut self.kept {
            kept.add(offer, &mut self.actions);
        }
    }

    /// Has the sources look up a height that is too deep for their chains to hold.
    pub(super) fn ask_about(&mut self, height: u64) {
        if !self.asked_heights.contains(&height) {
            let surplus = (self.asked_heights.len() + 1).saturating_sub(MAX_ASKED_HEIGHTS);
            self.asked_heights.drain(..surplus);
            self.asked_heights.push(height);
        }
    }

    /// Decides what follows from all that has been heard. The actions must be done in order.
    pub(super) fn step(&mut self, devices: Readiness, now: Duration) -> Vec<Action<P>> {
        let (sources, actions) = (&mut self.sources, &mut self.actions);
        for outcome in self.tracker.judge(sources, actions) {
            sources.learn(&outcome, actions);
            self.health.learn(outcome);
        }
        self.tracker.dispatch(sources, now, actions);
        if let Some(kept) = &mut self.kept {
            kept.drop_buried(sources, actions);
        }
        self.watch_heights();
        if self.sources.has_heard() {
            self.order(now);
        }
        let order = self.ordered.as_ref().map(|(order, _)| order);
        let change = self.health.assess(devices, order, now, &self.timers);
        self.actions.extend(change.map(Action::Emit));
        std::mem::take(&mut self.actions)
    }

    /// Orders the best offer, if it is not the one in hand or that needs new timestamps.
    fn order(&mut self, now: Duration) {
        let objection = |source: usize, offer: &Offer<P>| {
            if (self.tracker).is_sending(source, offer.parent, now, &self.timers) {
                Some(Waiting::Sending)
            } else {
                (offer.reward < self.min_reward).then_some(Waiting::LowReward)
            }
        };
        let choice = self.sources.choose(objection, now, &self.timers);
        let (is_same, is_fresh) = match (&self.ordered, &choice) {
            (Some((Ok(old), at)), Ok(new)) if old.is_same(new) => {
                (true, !new.restamps || now - *at < self.timers.restamp)
            }
            (Some((Err(old), _)), Err(new)) => (old == new, true),
            _ => (false, true),
        };
        if let (Some(kept), Ok(new), false) = (&mut self.kept, &choice, is_same) {
            self.actions.push(Action::KeepOffer(new.offer.clone()));
            kept.add(&new.offer, &mut self.actions);
        }
        if !(is_same && is_fresh) {
            self.actions.push(Action::Mine(choice.clone()));
            self.ordered = Some((choice, now));
        }
    }

    fn watch_heights(&mut self) {
        let mut heights = self.asked_heights.clone();
        heights.extend(self.tracker.heights());
        heights.sort_unstable();
        heights.dedup();
        if heights != self.watched_heights {
            self.actions.push(Action::Watch(heights.clone()));
            self.watched_heights = heights;
        }
    }

    fn assignment(&self) -> Option<&Assignment<P>> {
        self.ordered.as_ref()?.0.as_ref().ok()
    }

    pub(super) fn counts(&self) -> Blocks {
        self.tracker.counts
    }

    /// Why we are earning nothing, if we are.
    pub(super) fn trouble(&self) -> Option<String> {
        self.health.trouble()
    }

    /// Why the work in hand may be worthless, for a relay to tell its rigs.
    pub(super) fn doubt(&self) -> Option<String> {
        self.health.doubt()
    }

    /// Whether the work in hand is from a source that has since failed, or lost its own node.
    pub(super) fn is_cut_off(&self) -> bool {
        (self.assignment()).is_some_and(|it| self.sources.is_cut_off(it.source))
    }

    /// The chain that is being mined, or else the one with the most work.
    pub(super) fn chain(&self) -> Option<&Arc<Chain>> {
        let own = (self.assignment()).and_then(|it| self.sources.chain(it.source));
        own.or_else(|| self.sources.best_chain())
    }

    /// The blocks that are watched, with their fates.
    pub(super) fn blocks(&self) -> impl Iterator<Item = &FoundBlock> {
        self.tracker.blocks()
    }

    /// How many blocks are still on their way, and so worth waiting for before an exit.
    pub(super) fn blocks_on_their_way(&self, now: Duration) -> usize {
        self.tracker.on_their_way(now)
    }

    /// The causes, if no source has ever given work and each is set up so that it never will.
    pub(super) fn hopeless(&self) -> Option<String> {
        self.sources.hopeless()
    }
}

fn notice<P>(message: String) -> Action<P> {
    let problem = None;
    Action::Emit(Event::Notice { message, problem })
}
