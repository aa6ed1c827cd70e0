//! A mining job as an open relay's members get it. The parts that do not depend on a member's
//! address are computed once, as thousands of rigs ask for a new job in the same half second.

use crate::miner::block::{Edit, Proposal, Variant};
use crate::miner::job::MiningJob;
use crate::miner::protocol::MemberOffer;
use crate::neptune::Template;
use crate::neptune::header::{Guesser, HEADERS_AT_ONCE, Header};
use crate::neptune::template::Fields;
use std::sync::Arc;

pub(super) struct MemberJob {
    proposal: Arc<Proposal>,
    /// The header of the first timestamp and its puzzle, for the relay's own address.
    header: Header,
    template: Template,
    last_timestamp: u64,
    parent: Header,
}

impl MemberJob {
    /// `None` if the job cannot be made to pay any address.
    pub(super) fn new(job: &MiningJob) -> Option<Self> {
        let proposal = job.proposal();
        let stamper = proposal.stamper_for_members().ok()?;
        let earliest = *stamper.valid.start();
        let timestamps = match job.first().own_timestamp() {
            Some(first) => {
                stamper.member_timestamps(first, job.variants.len().min(HEADERS_AT_ONCE))
            }
            // Restamping is paused. The earliest valid timestamp is the composer's own.
            None => earliest..=earliest,
        };
        let own_guesser = stamper.header.guesser_receiver_data;
        let header = stamper.header_at(*timestamps.start(), own_guesser)?;
        Some(Self {
            proposal: Arc::clone(proposal),
            template: proposal.template.under(&header)?,
            header: header.without_pow(),
            last_timestamp: *timestamps.end(),
            parent: stamper.parent.without_pow(),
        })
    }

    /// The variant that pays this member at the first timestamp.
    pub(super) fn first_variant(&self, guesser: Guesser) -> Option<Variant> {
        let timestamp = self.header.timestamp;
        self.proposal.apply(Edit::Member { timestamp, guesser })
    }

    /// The job as `relay_getWork` offers it, with a header and a puzzle that pay this member.
    pub(super) fn offer(&self, guesser: Guesser) -> MemberOffer<Fields> {
        let path = self
            .header
            .pow_path_paying(self.template.pow_path(), guesser);
        let mut header = self.header.clone();
        header.guesser_receiver_data = guesser;
        MemberOffer {
            proposal: self.proposal.id,
            metadata: self.template.with_path(path, self.template.threshold()).0,
            header,
            last_timestamp: self.last_timestamp,
            parent: self.parent.clone(),
        }
    }
}
