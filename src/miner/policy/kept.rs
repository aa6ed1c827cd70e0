//! Which of the offers that a relay has served it must still honour.

use super::sources::Sources;
use super::{Action, Offer};
use crate::Digest;
use crate::miner::node::Network;
use std::collections::VecDeque;

/// Past either bound the oldest offers go, but never the newest two.
#[derive(Clone, Copy)]
pub(crate) struct KeptBounds {
    pub(crate) offers: usize,
    pub(crate) bytes: u64,
}

struct KeptOffer {
    id: Digest,
    network: Network,
    height: u64,
    bytes: u64,
}

pub(super) struct KeptOffers {
    bounds: KeptBounds,
    /// Oldest first.
    offers: VecDeque<KeptOffer>,
}

impl KeptOffers {
    pub(super) fn new(bounds: KeptBounds) -> Self {
        let offers = VecDeque::new();
        Self { bounds, offers }
    }

    pub(super) fn add<P>(&mut self, offer: &Offer<P>, out: &mut Vec<Action<P>>) {
        self.offers.retain(|old| old.id != offer.id);
        self.offers.push_back(KeptOffer {
            id: offer.id,
            network: offer.network,
            height: offer.height,
            bytes: offer.bytes,
        });
        while self.offers.len() > 2 && self.is_over_bounds() {
            out.extend(self.offers.pop_front().map(|it| Action::DropOffer(it.id)));
        }
    }

    fn is_over_bounds(&self) -> bool {
        let bytes: u64 = self.offers.iter().map(|offer| offer.bytes).sum();
        self.offers.len() > self.bounds.offers || bytes > self.bounds.bytes
    }

    /// An offer outlives its parent's time as the tip by one block, as a found block does.
    pub(super) fn drop_buried<P: Clone>(&mut self, sources: &Sources<P>, out: &mut Vec<Action<P>>) {
        self.offers.retain(|offer| {
            let mut chains = sources.heaviest(offer.network);
            let is_buried = chains.next().is_some_and(|it| it.buries(offer.height));
            out.extend(is_buried.then_some(Action::DropOffer(offer.id)));
            !is_buried
        });
    }
}
