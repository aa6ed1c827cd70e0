//! The opaque `block` that a relay's rigs get.

use crate::Digest;
use crate::miner::node::{Proposal, StampedBlock, Variants};
use crate::miner::wall_clock;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// How far the clock may have been set back since a ticket was stamped. A node allows a minute.
const CLOCK_SLACK_MS: u64 = 30_000;

/// It names the work by its content, so it is still good after the relay restarts.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct RelayTicket {
    pub(super) proposal: Digest,
    timestamp: Option<u64>,
    /// The hash of the address to pay. Without it, that is the relay's first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    payee: Option<Digest>,
    /// If this relay's source is another relay: the place in that one's list of variants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    variant: Option<usize>,
}

impl RelayTicket {
    /// Names the block at this place in its job.
    pub(super) fn new(index: usize, block: &StampedBlock) -> Self {
        Self {
            proposal: block.proposal.id,
            timestamp: block.restamped(),
            payee: (block.own_header()).map(|header| header.guesser_receiver_data.hash()),
            variant: matches!(block.proposal.variants, Variants::Relayed(_)).then_some(index),
        }
    }

    /// The block that it names, if we can have given that.
    pub(super) fn block(&self, proposal: &Arc<Proposal>) -> Option<StampedBlock> {
        match (self.variant, self.timestamp) {
            (Some(index), _) => proposal.relayed(index),
            (None, None) => Some(proposal.unchanged()),
            (None, Some(timestamp)) => {
                // A later stamp would be an easier puzzle.
                let given = proposal
                    .stamper()?
                    .timestamps(wall_clock() + CLOCK_SLACK_MS);
                let timestamp = Some(timestamp).filter(|it| it <= given.end())?;
                proposal.variant(timestamp, self.payee)
            }
        }
    }
}
