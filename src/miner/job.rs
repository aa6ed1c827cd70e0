//! A job is what the devices, or a relay's rigs, work on: the variants of one proposal that are
//! searched together. `block/` explains proposals and variants.

use super::block::{AllowedEdits, Form, Proposal, Variant};
use super::demo::WARM_UP_DIFFICULTY;
use super::{Event, SetupProblem, Work};
use crate::Digest;
use std::sync::Arc;

/// How far our timestamps may be past the latest time that a node has shown, in milliseconds.
///
/// A node allows a minute past its own clock. Its clock has reached the time that it showed, unless
/// that time came from a composer whose clock was ahead.
const CLOCK_LEAD: u64 = 45_000;

pub(super) struct MiningJob {
    /// Never empty. All are of the same proposal.
    pub(super) variants: Vec<Variant>,
    /// Whether the timestamps were held back from our clock, to what the node is known to allow.
    is_held_back: bool,
}

impl MiningJob {
    /// Makes the job for a proposal. If `now` gives the time on our clock, and the proposal may be
    /// restamped, the job gets about `headers` headers of our own, whose timestamps start then.
    pub(super) fn new(proposal: &Arc<Proposal>, now: Option<u64>, headers: usize) -> Self {
        let node_time = proposal.node_clock.map_or(u64::MAX, |clock| clock.now());
        let limit = node_time.saturating_add(CLOCK_LEAD);
        Self {
            variants: proposal.variants(now.map(|now| now.min(limit)), headers),
            is_held_back: now.is_some_and(|now| now > limit),
        }
    }

    pub(super) fn first(&self) -> &Variant {
        &self.variants[0]
    }

    pub(super) fn proposal(&self) -> &Arc<Proposal> {
        &self.first().proposal
    }

    pub(super) fn parent(&self) -> Digest {
        self.proposal().parent()
    }

    /// Whether this job is the same work as `old`. Restamping gives the same work again once the
    /// timestamps have reached a deadline.
    pub(super) fn repeats(&self, old: &Self) -> bool {
        Arc::ptr_eq(self.proposal(), old.proposal())
            && self.variants.len() == old.variants.len()
            && self.first().template == old.first().template
    }

    /// The job as the status and the events show it. `None` while a demo only measures the rate.
    pub(super) fn describe(&self) -> Option<Work> {
        let proposal = self.proposal();
        let difficulty = self.first().template.difficulty();
        let is_warm_up = proposal.form == Form::Demo && difficulty > WARM_UP_DIFFICULTY / 2.0;
        (!is_warm_up).then(|| Work {
            node: proposal.origin.source.clone(),
            height: proposal.origin.height,
            parent: proposal.parent(),
            difficulty,
            reward: proposal.template.reward(),
            restamped: self.first().own_timestamp(),
            headers: self.variants.len(),
        })
    }

    /// A notice for the operator, if this job is slower to mine than it could be.
    pub(super) fn notice(&self) -> Option<Event> {
        match &self.proposal().edits {
            AllowedEdits::Forbidden(cause) => Some(Event::notice(format!(
                "mining without restamping, as {cause}"
            ))),
            AllowedEdits::UnknownAddress => Some(Event::Notice {
                message: "the node does not pay its newest address, so mining is a quarter faster \
                    with an address to pay"
                    .to_owned(),
                problem: Some(SetupProblem::Address),
            }),
            _ if self.is_held_back => Some(Event::notice(
                "this clock is well ahead of any time that the node has shown, so blocks are \
                 stamped by the node's times; check that the two clocks agree",
            )),
            _ => None,
        }
    }
}
