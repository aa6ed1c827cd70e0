//! Found blocks: which to send where, and when to let go of each.

use super::outcome::Outcome;
use super::sources::Sources;
use super::tracked::{Delivery, TrackedBlock};
use super::{Action, Ruling, SETTLED_DEPTH};
use crate::Digest;
use crate::miner::block::{Parcel, Stamp};
use crate::miner::timers::Timers;
use crate::miner::{Blocks, Fate, FoundBlock};
use std::sync::Arc;
use std::time::Duration;

/// How long an exit waits for a block: six block intervals.
pub(crate) const EXIT_PATIENCE: Duration = Duration::from_secs(3600);
/// How many of the newest rejected blocks are tried again. They are few, as their parcels take
/// megabytes.
const MAX_RETRIED: usize = 8;
/// Past this many blocks, the oldest are no longer watched. The store still has them.
const MAX_WATCHED: usize = 256;
/// The most parcels of one block. That is more than the relays that a block would pass on its way
/// to a node.
const MAX_PARCELS: usize = 16;
/// Each refusal makes the next try wait one more [`Timers::resend`], up to this many.
const MAX_RESEND_FACTOR: u32 = 6;

#[derive(Default)]
pub(super) struct BlockTracker {
    /// Oldest first.
    blocks: Vec<TrackedBlock>,
    pub(super) counts: Blocks,
}

impl BlockTracker {
    fn get(&self, hash: Digest) -> Option<&TrackedBlock> {
        self.blocks.iter().find(|it| it.record.hash == hash)
    }

    /// Whether another parcel of this block would be of use. It would not once we have the whole
    /// block, or [`MAX_PARCELS`] parcels.
    ///
    /// A block that we already track can still need one. A crash may have left only its record. And
    /// a block that we have as another relay's ticket may come back with a ticket that is nearer to
    /// the node.
    pub(super) fn wants(&self, hash: Digest) -> bool {
        self.get(hash).is_none_or(|block| {
            let mut parcels = block.parcels.iter();
            parcels.len() < MAX_PARCELS && parcels.all(|it| !it.form.is_whole())
        })
    }

    /// Takes a block that has just been found.
    pub(super) fn add(
        &mut self,
        record: FoundBlock,
        parcel: Parcel,
        device: Option<usize>,
        sources: &Sources,
        now: Duration,
        out: &mut Vec<Action>,
    ) {
        let is_new = self.get(record.hash).is_none();
        let block = self.track(record, sources, now);
        if let Some(parcel) = add_parcel(block, parcel) {
            out.push(Action::SaveParcel(block.record.clone(), parcel));
        }
        if is_new {
            block.is_counted = true;
            out.push(Action::SaveRecord(block.record.clone()));
            out.push(Action::Emit(block.record.event(device)));
            self.counts.add_pending();
        }
    }

    /// Takes a block that an earlier run found.
    pub(super) fn restore(
        &mut self,
        record: FoundBlock,
        parcels: Vec<Parcel>,
        sources: &Sources,
        now: Duration,
    ) {
        let block = self.track(record, sources, now);
        for parcel in parcels {
            add_parcel(block, parcel);
        }
    }

    /// The block of this record, which is added if it is new.
    fn track(&mut self, record: FoundBlock, sources: &Sources, now: Duration) -> &mut TrackedBlock {
        let known = self
            .blocks
            .iter()
            .position(|it| it.record.hash == record.hash);
        let place = known.unwrap_or_else(|| {
            let place = self
                .blocks
                .partition_point(|it| it.record.time <= record.time);
            let block = TrackedBlock {
                record,
                parcels: Vec::new(),
                stamp: None,
                since: now,
                rejected_at: None,
                is_counted: false,
                deliveries: vec![Delivery::default(); sources.count()],
            };
            self.blocks.insert(place, block);
            place
        });
        &mut self.blocks[place]
    }

    pub(super) fn hear_ruling(
        &mut self,
        source: usize,
        hash: Digest,
        ruling: Ruling,
        now: Duration,
        timers: &Timers,
    ) {
        let Some(block) = self.blocks.iter_mut().find(|it| it.record.hash == hash) else {
            return;
        };
        let parent = block.record.parent;
        let delivery = &mut block.deliveries[source];
        // A refused block is sent again too, because a refusal may not last, as when the timestamp
        // is ahead of the node's clock.
        let wait = match ruling {
            Ruling::Lost => timers.resend_lost(),
            Ruling::Taken => timers.resend,
            _ => timers.resend * delivery.attempts.min(MAX_RESEND_FACTOR),
        };
        delivery.is_in_flight = false;
        delivery.due = now + wait;
        if ruling != Ruling::Lost {
            delivery.ruling = Some(ruling.clone());
        }
        if ruling == Ruling::Taken {
            // The node took this block, so delay our other blocks on the same parent. They could
            // only compete with it.
            for sibling in self
                .blocks
                .iter_mut()
                .filter(|it| it.record.parent == parent)
            {
                let due = &mut sibling.deliveries[source].due;
                *due = (*due).max(now + wait);
            }
        }
    }

    pub(super) fn hear_composer_reward(&mut self, hash: Digest, coins: f64, out: &mut Vec<Action>) {
        if let Some(block) = self.blocks.iter_mut().find(|it| it.record.hash == hash) {
            block.record.composer_reward = Some(coins);
            out.push(Action::SaveRecord(block.record.clone()));
        }
    }

    /// Sends each source one block at a time, for as long as it could take that block. Even a stale
    /// block goes to a node that has not seen its rival, as it may still win.
    pub(super) fn dispatch(&mut self, sources: &Sources, now: Duration, out: &mut Vec<Action>) {
        for source in 0..sources.count() {
            let awaits_ruling = |block: &TrackedBlock| block.deliveries[source].is_in_flight;
            if self.blocks.iter().any(awaits_ruling) {
                continue;
            }
            let due = self.blocks.iter_mut().filter_map(|block| {
                let parcel = Arc::clone(block.parcel_for(source, sources)?);
                let delivery = &mut block.deliveries[source];
                (delivery.due <= now).then_some((delivery, parcel))
            });
            if let Some((delivery, parcel)) = due.min_by_key(|(delivery, _)| delivery.attempts) {
                delivery.is_in_flight = true;
                delivery.attempts += 1;
                out.push(Action::Send(source, parcel));
            }
        }
    }

    /// Updates every block's fate, and returns what the changes suggest about future blocks.
    pub(super) fn judge(
        &mut self,
        sources: &Sources,
        now: Duration,
        timers: &Timers,
        out: &mut Vec<Action>,
    ) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for index in 0..self.blocks.len() {
            let was_only_late = self.was_only_late(&self.blocks[index], sources, now, timers);
            let block = &mut self.blocks[index];
            let FoundBlock { height, hash, .. } = block.record;
            let old = block.record.fate;
            if old.is_none() && !block.is_counted {
                if sources.heaviest(block.record.network).next().is_none() {
                    continue;
                }
                block.is_counted = true;
                self.counts.add_pending();
                let message = format!("taking up block {height} from an earlier run: {hash}");
                out.push(Action::notice(message));
            }
            let new = block.fate(sources, was_only_late);
            let Some(fate) = new.filter(|_| new != old) else {
                continue;
            };
            if block.is_counted {
                *self.counts.count(old) -= 1;
                *self.counts.count(new) += 1;
            }
            outcomes.extend(change_fate(block, fate, sources, now));
            out.push(Action::SaveRecord(block.record.clone()));
            out.push(Action::Emit(block.record.fate_event(fate)));
        }
        outcomes
    }

    /// Whether the block was rejected a moment ago, and none of our own blocks has its place on the
    /// chain. A node that is busy with a rival refuses a block a moment before its tip shows that
    /// rival.
    fn was_only_late(
        &self,
        block: &TrackedBlock,
        sources: &Sources,
        now: Duration,
        timers: &Timers,
    ) -> bool {
        let is_recent = block.rejected_at.is_some_and(|at| now - at < timers.late);
        is_recent && {
            let chains = sources.heaviest(block.record.network);
            let mut winners = chains.filter_map(|chain| chain.at(block.record.height));
            winners.all(|winner| self.get(winner).is_none())
        }
    }

    /// Lets go of the parcels that no node will take, and of the blocks whose fate is final.
    pub(super) fn release(&mut self, sources: &Sources, out: &mut Vec<Action>) {
        let mut rejected = 0;
        for block in self.blocks.iter_mut().rev() {
            let FoundBlock { height, hash, .. } = block.record;
            // A crash can leave the parcels of a settled block, which no chain need be asked about.
            if block.record.is_settled && !block.parcels.is_empty() {
                block.parcels.clear();
                out.push(Action::DropParcels(hash));
            }
            let mut heaviest = sources.heaviest(block.record.network);
            let Some(best) = heaviest.clone().next() else {
                continue;
            };
            let is_rejected = block.record.fate == Some(Fate::Rejected);
            rejected += usize::from(is_rejected);
            let is_surplus = is_rejected && rejected > MAX_RETRIED;
            if (best.buries(height) || is_surplus) && !block.parcels.is_empty() {
                block.parcels.clear();
                out.push(Action::DropParcels(hash));
            }
            let is_deep = best.tip.height >= height.saturating_add(SETTLED_DEPTH);
            if is_deep && heaviest.any(|chain| chain.at(height).is_some()) {
                block.record.is_settled = true;
                out.push(Action::SaveRecord(block.record.clone()));
            }
        }
        let mut surplus = self.blocks.len().saturating_sub(MAX_WATCHED);
        self.blocks.retain(|block| {
            let is_dropped = surplus > 0 && block.parcels.is_empty();
            surplus -= usize::from(is_dropped);
            !is_dropped && !block.record.is_settled
        });
    }

    /// Whether a block on `parent` is on its way through this source, so that finding another would
    /// be worth nothing. A block that is slow to arrive counts only for [`Timers::hold`].
    pub(super) fn is_sending(
        &self,
        source: usize,
        sources: &Sources,
        parent: Digest,
        now: Duration,
        timers: &Timers,
    ) -> bool {
        self.blocks.iter().any(|block| {
            let delivery = &block.deliveries[source];
            block.record.parent == parent
                && block.record.fate.is_none()
                && (block.came_from(source, sources) || delivery.attempts > 0)
                && delivery.refusal().is_none()
                && now - block.since < timers.hold
        })
    }

    /// How many blocks an exit should still wait for.
    pub(super) fn on_their_way(&self, now: Duration) -> usize {
        let is_awaited = |it: &&TrackedBlock| it.is_on_its_way() && now - it.since < EXIT_PATIENCE;
        self.blocks.iter().filter(is_awaited).count()
    }

    /// The blocks that are on their way, and that no source is getting to a node.
    pub(super) fn stuck(
        &self,
        sources: &Sources,
        now: Duration,
        timers: &Timers,
    ) -> Vec<&FoundBlock> {
        let is_stuck = |block: &&TrackedBlock| {
            let is_overdue = now - block.since >= timers.hold;
            block.is_on_its_way() && (is_overdue || !block.is_being_taken(sources))
        };
        self.blocks
            .iter()
            .filter(is_stuck)
            .map(|it| &it.record)
            .collect()
    }

    pub(super) fn records(&self) -> impl Iterator<Item = &FoundBlock> {
        self.blocks.iter().map(|block| &block.record)
    }
}

/// Gives a block another way to be sent, and makes the block due at once at every source. Returns
/// the parcel, or `None` if the block had the same one already.
fn add_parcel(block: &mut TrackedBlock, parcel: Parcel) -> Option<Arc<Parcel>> {
    if block.parcels.iter().any(|old| old.repeats(&parcel)) {
        return None;
    }
    // A relay's ticket does not show whether the timestamp is the composer's. Only whoever wrote
    // the header knows, so a later parcel may correct `Stamp::Relay`.
    if block.stamp.is_none_or(|stamp| stamp == Stamp::Relay) {
        block.stamp = Some(parcel.stamp);
    }
    for delivery in &mut block.deliveries {
        delivery.due = Duration::ZERO;
    }
    block.parcels.push(Arc::new(parcel));
    block.parcels.last().cloned()
}

/// Records a new fate, and says what follows from it.
fn change_fate(
    block: &mut TrackedBlock,
    fate: Fate,
    sources: &Sources,
    now: Duration,
) -> Option<Outcome> {
    let hash = block.record.hash;
    let old = block.record.fate.replace(fate);
    block.record.reason = None;
    match fate {
        Fate::Accepted => Some(Outcome::Accepted {
            is_restamped: block.stamp == Some(Stamp::Ours),
            has_further_proof: block.record.proof.is_some(),
        }),
        Fate::Stale => (old == Some(Fate::Rejected)).then_some(Outcome::Late(hash)),
        Fate::Orphaned => None,
        Fate::Rejected => {
            let source = block.refuser(sources)?;
            let delivery = &block.deliveries[source];
            block.record.reason = delivery.refusal().map(str::to_owned);
            block.rejected_at = Some(now);
            match (&delivery.ruling, block.stamp?) {
                (Some(Ruling::Invalid(_)), Stamp::Ours | Stamp::Composer)
                    if block.record.proof.is_some() =>
                {
                    Some(Outcome::ProofRejected(hash))
                }
                (Some(Ruling::Invalid(_)), Stamp::Ours) => Some(Outcome::StampRejected {
                    block: hash,
                    source,
                }),
                (Some(Ruling::Invalid(reason)), Stamp::Composer) => Some(Outcome::Rejected {
                    block: hash,
                    reason: reason.clone(),
                }),
                // Our rules are not in question. Either the source did not know the block, or a
                // relay made its header. That relay draws its own conclusions, and tells its rigs.
                _ => None,
            }
        }
    }
}
