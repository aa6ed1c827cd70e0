//! One found block: where it stands with each source, and what the chains say became of it.

use super::sources::Sources;
use super::{Chain, Ruling};
use crate::miner::block::{Parcel, Stamp};
use crate::miner::{Fate, FoundBlock};
use std::sync::Arc;
use std::time::Duration;

/// Where a block stands with one source.
#[derive(Clone, Default)]
pub(super) struct Delivery {
    /// The earliest time to send the block to this source again.
    pub(super) due: Duration,
    pub(super) attempts: u32,
    pub(super) is_in_flight: bool,
    /// The source's last ruling that was not `Lost`.
    pub(super) ruling: Option<Ruling>,
}

impl Delivery {
    pub(super) fn refusal(&self) -> Option<&str> {
        match &self.ruling {
            Some(Ruling::Invalid(reason) | Ruling::Unknown(reason)) => Some(reason),
            _ => None,
        }
    }
}

/// A found block whose fate may still change.
pub(super) struct TrackedBlock {
    pub(super) record: FoundBlock,
    /// The ways to send the block, oldest first. There are several if it comes from a shared state
    /// folder, or has come back through another relay. They are dropped once the chain has grown
    /// past the block's height.
    pub(super) parcels: Vec<Arc<Parcel>>,
    /// Who chose its timestamp, if a parcel has told that.
    pub(super) stamp: Option<Stamp>,
    /// When this run found the block, or read it from the state folder.
    pub(super) since: Duration,
    /// When it was called rejected, if that was in this run.
    pub(super) rejected_at: Option<Duration>,
    /// Whether the block is in this run's counts. A block of an earlier run joins them once a
    /// source on its network answers, unless it already has a fate.
    pub(super) is_counted: bool,
    /// One for each source.
    pub(super) deliveries: Vec<Delivery>,
}

impl TrackedBlock {
    /// Whether this source offered the block.
    pub(super) fn came_from(&self, source: usize, sources: &Sources) -> bool {
        self.parcels.iter().any(|it| sources.is_origin(source, it))
    }

    /// Whether this run has yet to get the block onto a chain, and has a parcel to do that with.
    pub(super) fn is_on_its_way(&self) -> bool {
        self.is_counted && self.record.fate.is_none() && !self.parcels.is_empty()
    }

    /// Whether a source that is in touch with a node has taken the block, or is being sent it for
    /// the first time.
    pub(super) fn is_being_taken(&self, sources: &Sources) -> bool {
        self.deliveries
            .iter()
            .enumerate()
            .any(|(source, delivery)| {
                let is_first_try = delivery.is_in_flight && delivery.attempts == 1;
                !sources.is_cut_off(source)
                    && (is_first_try || delivery.ruling == Some(Ruling::Taken))
            })
    }

    /// The parcel that this source could take, by its form and by the last tip that it showed.
    pub(super) fn parcel_for(&self, source: usize, sources: &Sources) -> Option<&Arc<Parcel>> {
        let chain = sources.chain(source)?;
        let newest_first = || self.parcels.iter().rev();
        let own = newest_first().find(|it| sources.is_origin(source, it));
        // A block that an earlier run saw accepted is sent again only to the source that offered
        // it, in case that source has lost it.
        let may_spread = self.is_counted || self.record.fate != Some(Fate::Accepted);
        let readable = || newest_first().find(|it| may_spread && sources.takes(source, it));
        let parcel = own.or_else(readable)?;
        (chain.network == self.record.network && chain.tip.could_take(parcel)).then_some(parcel)
    }

    /// The source whose refusal makes the block rejected. There is none while any source that is in
    /// touch with a node has taken the block, or is being sent it and has given no ruling so far.
    ///
    /// "Unknown" counts as a refusal only from a source that offered the block, as no other is
    /// expected to know it.
    pub(super) fn refuser(&self, sources: &Sources) -> Option<usize> {
        let is_hopeful = |(source, delivery): (usize, &Delivery)| match &delivery.ruling {
            _ if sources.is_cut_off(source) => false,
            Some(ruling) => *ruling == Ruling::Taken,
            None => delivery.is_in_flight,
        };
        if self.deliveries.iter().enumerate().any(is_hopeful) {
            return None;
        }
        let refuses = |&source: &usize| match self.deliveries[source].ruling {
            Some(Ruling::Invalid(_)) => true,
            Some(Ruling::Unknown(_)) => self.came_from(source, sources),
            _ => false,
        };
        (0..self.deliveries.len()).find(refuses)
    }

    /// The block's fate by the chains with the most work. Where they cannot say, the fate stays as
    /// it is.
    ///
    /// `was_only_late` says that a refusal of the block can be put down to a rival that came just
    /// after.
    pub(super) fn fate(&self, sources: &Sources, was_only_late: bool) -> Option<Fate> {
        let record = &self.record;
        let heaviest = || sources.heaviest(record.network);
        if heaviest().any(|chain| chain.at(record.height) == Some(record.hash)) {
            return Some(Fate::Accepted);
        }
        let is_next = heaviest().any(|chain| chain.tip.hash == record.parent);
        let is_left_out = !is_next && heaviest().any(|chain| self.is_left_out_of(chain));
        let could_win = is_next || self.could_overtake(sources);
        let is_beaten = is_left_out && !could_win;
        match record.fate {
            Some(Fate::Accepted) if is_left_out || is_next => Some(Fate::Orphaned),
            Some(Fate::Rejected) if is_beaten && was_only_late => Some(Fate::Stale),
            None if is_beaten => Some(Fate::Stale),
            None if could_win && self.refuser(sources).is_some() => Some(Fate::Rejected),
            unchanged => unchanged,
        }
    }

    /// Whether the chain has another block in the place of this one, or of its parent.
    fn is_left_out_of(&self, chain: &Chain) -> bool {
        let record = &self.record;
        let differs = |height, ours| chain.at(height).is_some_and(|it| it != ours);
        differs(record.height, record.hash)
            || differs(record.height.saturating_sub(1), record.parent)
    }

    /// Whether some source would take the block, and its chain would then be taller than the
    /// heaviest chain.
    fn could_overtake(&self, sources: &Sources) -> bool {
        let mut heaviest = sources.heaviest(self.record.network);
        heaviest.all(|chain| chain.tip.height < self.record.height)
            && (0..sources.count()).any(|source| self.parcel_for(source, sources).is_some())
    }
}
