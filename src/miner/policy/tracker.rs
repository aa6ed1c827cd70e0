//! Found blocks: which to send where, and what the chain with the most work says became of them.

use super::sources::Sources;
use super::{Action, Chain, Parcel, SETTLED_DEPTH, Stamp, Verdict, notice};
use crate::Digest;
use crate::miner::timers::Timers;
use crate::miner::{Blocks, Event, Fate, FoundBlock};
use std::sync::Arc;
use std::time::Duration;

/// How long an exit waits for a block: six block intervals.
const PATIENCE: Duration = Duration::from_secs(3600);
/// Parcels take megabytes, so only the newest few rejected blocks are tried again.
const MAX_RETRIED: usize = 8;
/// Past this many blocks, the oldest are no longer watched. The store still has them.
const MAX_WATCHED: usize = 256;

/// A fate that says something about more than its block.
pub(super) enum Outcome {
    Accepted,
    /// The timestamp was ours, and may have been the cause.
    StampRejected {
        source: usize,
    },
    /// The block was just as the node gave it. This is the reason for its rejection.
    Rejected(String),
}

/// Where a block stands with one source.
#[derive(Clone, Default)]
struct Delivery {
    /// The earliest time to send it again.
    due: Duration,
    attempts: u32,
    is_in_flight: bool,
    /// The last one that was not `Lost`.
    verdict: Option<Verdict>,
}

impl Delivery {
    fn refusal(&self) -> Option<&str> {
        match &self.verdict {
            Some(Verdict::Invalid(reason) | Verdict::Unknown(reason)) => Some(reason),
            _ => None,
        }
    }
}

struct TrackedBlock {
    record: FoundBlock,
    /// It is dropped once the block is buried.
    parcel: Option<Arc<Parcel>>,
    /// The source that offered it, if that is still one of ours.
    origin: Option<usize>,
    /// When it was found. A restored block has the policy's start.
    since: Duration,
    /// Whether it is in this run's counts. A restored block joins them when its network answers,
    /// unless it already has a fate.
    is_counted: bool,
    deliveries: Vec<Delivery>,
}

impl TrackedBlock {
    /// Whether this source could take it, by its form and by the last tip that it showed.
    fn suits<P: Clone>(&self, source: usize, sources: &Sources<P>) -> bool {
        let (Some(parcel), Some(chain)) = (&self.parcel, sources.chain(source)) else {
            return false;
        };
        // An earlier run's accepted block goes again only to its own node, should that lose it.
        let may_spread = self.is_counted || self.record.fate != Some(Fate::Accepted);
        (self.origin == Some(source) || may_spread && sources.takes(source, parcel.form))
            && (chain.network, chain.tip.hash) == (self.record.network, self.record.parent)
    }

    /// The source whose refusal stands, while none that is in touch with a node has taken the block
    /// or is being asked for the first time.
    fn refuser<P: Clone>(&self, sources: &Sources<P>) -> Option<usize> {
        let is_hopeful = |(source, it): (usize, &Delivery)| match &it.verdict {
            _ if sources.is_cut_off(source) => false,
            Some(verdict) => *verdict == Verdict::Taken,
            None => it.is_in_flight,
        };
        let refuses = |&source: &usize| match self.deliveries[source].verdict {
            Some(Verdict::Invalid(_)) => true,
            Some(Verdict::Unknown(_)) => self.origin == Some(source),
            _ => false,
        };
        let refuser = (0..self.deliveries.len()).find(refuses)?;
        (!self.deliveries.iter().enumerate().any(is_hopeful)).then_some(refuser)
    }

    /// Its fate by the heaviest chains. Where they cannot say, it stays as it is.
    fn fate<P: Clone>(&self, sources: &Sources<P>) -> Option<Fate> {
        let mut chains = sources.heaviest(self.record.network);
        let FoundBlock {
            height,
            hash,
            parent,
            fate,
            ..
        } = self.record;
        let differs = |chain: &Chain, height, ours| chain.at(height).is_some_and(|it| it != ours);
        let lacks_it = |chain: &Arc<Chain>| {
            differs(chain, height, hash) || differs(chain, height.saturating_sub(1), parent)
        };
        let is_next = chains.clone().any(|chain| chain.tip.hash == parent);
        let is_beaten = !is_next && chains.clone().any(lacks_it);
        match fate {
            _ if chains.any(|chain| chain.at(height) == Some(hash)) => Some(Fate::Accepted),
            Some(Fate::Accepted) if is_beaten || is_next => Some(Fate::Orphaned),
            None if is_beaten => Some(Fate::Stale),
            None if is_next && self.refuser(sources).is_some() => Some(Fate::Rejected),
            _ => fate,
        }
    }

    fn outcome<P: Clone>(&self, sources: &Sources<P>) -> Option<Outcome> {
        if self.record.fate == Some(Fate::Accepted) {
            return Some(Outcome::Accepted);
        }
        let source =
            (self.refuser(sources)).filter(|_| self.record.fate == Some(Fate::Rejected))?;
        match (
            &self.deliveries[source].verdict,
            self.parcel.as_ref()?.stamp,
        ) {
            (Some(Verdict::Invalid(_)), Stamp::Ours) => Some(Outcome::StampRejected { source }),
            (Some(Verdict::Invalid(why)), Stamp::Composer) => Some(Outcome::Rejected(why.clone())),
            // A relay draws its own conclusions, and tells them.
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct BlockTracker {
    /// Oldest first.
    blocks: Vec<TrackedBlock>,
    pub(super) counts: Blocks,
}

impl BlockTracker {
    pub(super) fn has(&self, hash: Digest) -> bool {
        self.blocks.iter().any(|it| it.record.hash == hash)
    }

    /// Takes a block that was found at this time, or with `None` in an earlier run.
    pub(super) fn add<P: Clone>(
        &mut self,
        record: FoundBlock,
        parcel: Option<Arc<Parcel>>,
        sources: &Sources<P>,
        found: Option<Duration>,
    ) {
        if found.is_some() {
            self.counts.add_pending();
        }
        self.blocks.push(TrackedBlock {
            record,
            origin: parcel.as_ref().and_then(|it| sources.named(&it.source)),
            parcel,
            since: found.unwrap_or_default(),
            is_counted: found.is_some(),
            deliveries: vec![Delivery::default(); sources.count()],
        });
    }

    pub(super) fn hear_verdict(
        &mut self,
        source: usize,
        hash: Digest,
        verdict: Verdict,
        now: Duration,
        timers: &Timers,
    ) {
        let Some(block) = self.blocks.iter_mut().find(|it| it.record.hash == hash) else {
            return;
        };
        let (parent, delivery) = (block.record.parent, &mut block.deliveries[source]);
        // A refusal may not last, as when a timestamp is ahead of the node's clock.
        let wait = match verdict {
            Verdict::Lost => timers.retry,
            Verdict::Taken => timers.resend,
            _ => timers.resend * delivery.attempts.min(6),
        };
        (delivery.is_in_flight, delivery.due) = (false, now + wait);
        let is_taken = verdict == Verdict::Taken;
        if verdict != Verdict::Lost {
            delivery.verdict = Some(verdict);
        }
        // Its siblings give it time to become the tip.
        for sibling in (self.blocks.iter_mut()).filter(|it| is_taken && it.record.parent == parent)
        {
            let due = &mut sibling.deliveries[source].due;
            *due = (*due).max(now + wait);
        }
    }

    /// Sends each source one block at a time, for as long as its tip is that block's parent. Even
    /// a stale block goes to a node that has not seen its rival, as it may still win.
    pub(super) fn dispatch<P: Clone>(
        &mut self,
        sources: &Sources<P>,
        now: Duration,
        out: &mut Vec<Action<P>>,
    ) {
        for source in 0..sources.count() {
            if (self.blocks.iter()).any(|it| it.deliveries[source].is_in_flight) {
                continue;
            }
            let blocks = self.blocks.iter_mut();
            let due =
                blocks.filter(|it| it.deliveries[source].due <= now && it.suits(source, sources));
            if let Some(block) = due.min_by_key(|it| it.deliveries[source].attempts) {
                let delivery = &mut block.deliveries[source];
                (delivery.is_in_flight, delivery.attempts) = (true, delivery.attempts + 1);
                out.extend(block.parcel.clone().map(|it| Action::Send(source, it)));
            }
        }
    }

    /// Updates every fate, and lets go of what is no longer needed.
    pub(super) fn judge<P: Clone>(
        &mut self,
        sources: &Sources<P>,
        out: &mut Vec<Action<P>>,
    ) -> Vec<Outcome> {
        let (mut outcomes, mut retried) = (Vec::new(), 0);
        for block in self.blocks.iter_mut().rev() {
            let Some(best) = sources.heaviest(block.record.network).next() else {
                continue;
            };
            let (height, hash, old) = (block.record.height, block.record.hash, block.record.fate);
            if old.is_none() && !std::mem::replace(&mut block.is_counted, true) {
                self.counts.add_pending();
                out.push(notice(format!(
                    "taking up block {height} from an earlier run: {hash}"
                )));
            }
            let new = block.fate(sources);
            if let Some(fate) = new.filter(|_| new != old) {
                let refusal = block
                    .refuser(sources)
                    .and_then(|it| block.deliveries[it].refusal());
                let reason = refusal
                    .filter(|_| fate == Fate::Rejected)
                    .map(str::to_owned);
                (block.record.fate, block.record.reason) = (new, reason.clone());
                if block.is_counted {
                    *self.counts.count(old) -= 1;
                    *self.counts.count(new) += 1;
                }
                outcomes.extend(block.outcome(sources));
                let event = Event::Block {
                    height,
                    hash,
                    fate,
                    reason,
                };
                out.extend([
                    Action::SaveBlock(block.record.clone(), None),
                    Action::Emit(event),
                ]);
            }
            retried += usize::from(new == Some(Fate::Rejected));
            let is_surplus = new == Some(Fate::Rejected) && retried > MAX_RETRIED;
            if (best.buries(height) || is_surplus) && block.parcel.take().is_some() {
                out.push(Action::DropParcel(hash));
            }
            let is_deep = best.tip.height >= height.saturating_add(SETTLED_DEPTH);
            let mut chains = sources.heaviest(block.record.network);
            if is_deep && chains.all(|chain| chain.at(height).is_some()) {
                block.record.is_settled = true;
                out.push(Action::SaveBlock(block.record.clone(), None));
            }
        }
        let mut surplus = self.blocks.len().saturating_sub(MAX_WATCHED);
        self.blocks.retain(|block| {
            let is_dropped = surplus > 0 && block.parcel.is_none();
            surplus -= usize::from(is_dropped);
            !is_dropped && !block.record.is_settled
        });
        outcomes
    }

    /// Whether a block on `parent` is on its way through this source, so that another would be
    /// worth nothing. One that is slow to arrive holds mining up for only so long.
    pub(super) fn is_sending(
        &self,
        source: usize,
        parent: Digest,
        now: Duration,
        timers: &Timers,
    ) -> bool {
        self.blocks.iter().any(|block| {
            let delivery = &block.deliveries[source];
            (block.record.parent, block.record.fate) == (parent, None)
                && (block.origin == Some(source) || delivery.attempts > 0)
                && delivery.refusal().is_none()
                && now - block.since < timers.hold
        })
    }

    pub(super) fn on_their_way(&self, now: Duration) -> usize {
        let is_open = |it: &&TrackedBlock| it.is_counted && it.record.fate.is_none();
        let is_alive = |it: &&TrackedBlock| it.parcel.is_some() && now - it.since < PATIENCE;
        self.blocks.iter().filter(is_open).filter(is_alive).count()
    }

    pub(super) fn heights(&self) -> impl Iterator<Item = u64> {
        self.blocks().map(|block| block.height)
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = &FoundBlock> {
        self.blocks.iter().map(|block| &block.record)
    }
}
