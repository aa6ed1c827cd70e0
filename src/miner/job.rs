//! The blocks that are searched together, and what a solution to one of them comes to.

use super::demo::WARM_UP_DIFFICULTY;
use super::node::{Proposal, StampedBlock, Variants};
use super::policy::{Form, Parcel};
use super::{Event, FoundBlock, SetupProblem, Work, wall_clock};
use crate::Digest;
use crate::neptune::Pow;
use serde_json::value::RawValue;
use std::sync::Arc;

/// How far past the latest time that a node has shown we stamp, in milliseconds. A node allows a
/// minute past its clock, which is at least that time unless a composer's was ahead.
const CLOCK_LEAD: u64 = 45_000;

/// One or more variants of one proposal.
pub(super) struct Job {
    pub(super) blocks: Vec<StampedBlock>,
    /// Whether the timestamps were held back from our clock, to what the node is known to allow.
    is_held_back: bool,
}

impl Job {
    pub(super) fn new(proposal: &Arc<Proposal>, restamps: bool) -> Self {
        let limit = proposal.node_clock.map_or(u64::MAX, |(shown, at)| {
            shown.saturating_add(at.elapsed().as_millis() as u64 + CLOCK_LEAD)
        });
        let now = wall_clock();
        Self {
            blocks: proposal.blocks_at(restamps.then_some(now.min(limit))),
            is_held_back: restamps && now > limit,
        }
    }

    pub(super) fn first(&self) -> &StampedBlock {
        &self.blocks[0]
    }

    pub(super) fn parent(&self) -> Digest {
        self.first().template.parent()
    }

    /// Whether it is the same work, as when the timestamps have reached a deadline.
    pub(super) fn repeats(&self, old: &Self) -> bool {
        Arc::ptr_eq(&self.first().proposal, &old.first().proposal)
            && self.blocks.len() == old.blocks.len()
            && self.first().template == old.first().template
    }

    /// `None` while a demo only measures the rate.
    pub(super) fn describe(&self) -> Option<Work> {
        let StampedBlock {
            template, proposal, ..
        } = self.first();
        let difficulty = template.difficulty();
        let is_warm_up = proposal.form == Form::Demo && difficulty > WARM_UP_DIFFICULTY / 2.0;
        (!is_warm_up).then(|| Work {
            node: proposal.source.clone(),
            height: proposal.height,
            parent: template.parent(),
            difficulty,
            reward: template.reward(),
            restamped: self.first().restamped(),
            headers: self.blocks.len(),
        })
    }

    /// Why it is slower to mine than it could be, if it is.
    pub(super) fn notice(&self) -> Option<Event> {
        let (message, problem) = match &self.first().proposal.variants {
            Variants::Unstampable(cause) => {
                (format!("mining without restamping, as {cause}"), None)
            }
            Variants::UnknownAddress => {
                let message = "the node does not pay its newest address, so mining is a quarter \
                    faster with an address to pay";
                (message.to_owned(), Some(SetupProblem::Address))
            }
            _ if self.is_held_back => {
                let message = "this clock is well ahead of any time that the node has shown, so \
                    blocks are stamped by the node's times; check that the two clocks agree";
                (message.to_owned(), None)
            }
            _ => return None,
        };
        Some(Event::Notice { message, problem })
    }
}

/// A block whose proof of work has been checked.
pub(super) struct Solution {
    pub(super) record: FoundBlock,
    pub(super) parcel: Parcel,
    /// The guesses that it took on average.
    pub(super) difficulty: f64,
    /// The device that found it, if it is one of ours.
    pub(super) device: Option<usize>,
}

impl Solution {
    /// `pow` solves `stamped`, and `block` is its proposal's.
    pub(super) fn new(stamped: &StampedBlock, block: &RawValue, pow: Pow) -> Self {
        let (template, proposal) = (&stamped.template, &stamped.proposal);
        let (hash, parent) = (template.block_hash(&pow), template.parent());
        Self {
            record: FoundBlock {
                time: wall_clock(),
                timestamp: stamped.timestamp(),
                reward: template.reward(),
                address: stamped.address.clone(),
                ..FoundBlock::new(proposal.network, proposal.height, hash, parent)
            },
            parcel: Parcel {
                hash,
                parent,
                source: proposal.source.clone(),
                form: proposal.form,
                stamp: stamped.stamp(),
                pow,
                block: stamped.splice(block),
            },
            difficulty: template.difficulty(),
            device: None,
        }
    }
}
