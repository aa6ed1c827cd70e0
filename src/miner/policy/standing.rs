//! What the policy tells the rest of the miner: the facts from which the verdict is made, and who
//! composed the block that is being mined.

use super::{Policy, SourceCondition, Trouble};
use crate::Digest;
use crate::miner::block::Proposal;
use crate::miner::{Composer, Composition, FoundBlock, Waiting};
use crate::neptune::rewards::least_composer_reward;
use std::time::Duration;

/// How things stand with the sources, the work and the found blocks.
#[derive(Default)]
pub(crate) struct Standing {
    pub(crate) trouble: Option<Trouble>,
    /// Why the work in hand may be worthless.
    pub(crate) doubt: Option<String>,
    /// Why there is no work, if there is none.
    pub(crate) waiting: Option<Waiting>,
    /// The height of the block that is being mined, if there is work.
    pub(crate) height: Option<u64>,
    pub(crate) network: Option<String>,
    /// How each source is doing. This is empty in a demo.
    pub(crate) sources: Vec<SourceCondition>,
    /// Whether further proofs are out of use because a node has refused a block with one.
    pub(crate) distrusts_proofs: bool,
    pub(crate) unsent: Vec<UnsentBlock>,
}

/// A found block that is not getting to a node.
#[derive(Clone)]
pub(crate) struct UnsentBlock {
    pub(crate) height: u64,
    pub(crate) hash: Digest,
    pub(crate) cause: String,
}

impl Policy {
    pub(in crate::miner) fn standing(&self, now: Duration) -> Standing {
        let choice = self.ordered.as_ref().map(|order| &order.choice);
        let source_in_use = self.assignment().map(|it| it.source);
        let unsent = |block: &FoundBlock| UnsentBlock {
            height: block.height,
            hash: block.hash,
            cause: "no node has taken it yet, and it is tried again".to_owned(),
        };
        let stuck = self.tracker.stuck(&self.sources, now, &self.timers);
        Standing {
            trouble: self.health.trouble.clone(),
            doubt: self.doubt(),
            waiting: choice.and_then(|it| it.as_ref().err().copied()),
            height: self.assignment().map(|it| it.proposal.origin.height),
            network: self.network(),
            sources: self.sources.conditions(source_in_use, now, &self.timers),
            distrusts_proofs: self.proofs.are_distrusted(),
            unsent: stuck.into_iter().map(unsent).collect(),
        }
    }

    /// The name of the network that is being mined, or was last shown. The demo has none.
    pub(in crate::miner) fn network(&self) -> Option<String> {
        let is_demo = self.sources.has_one_named(&None);
        let chains = self.chains();
        let chain = chains.first().filter(|_| !is_demo)?;
        Some(chain.network.to_string())
    }

    /// Whether the prover's service answered the last request, or why not. `None` before the first.
    pub(in crate::miner) fn prover_service(&self) -> Option<&Result<(), String>> {
        self.proofs.service.as_ref()
    }

    /// What is known of how the block that is being mined was composed.
    pub(in crate::miner) fn composition(&self) -> Option<Composition> {
        let assignment = self.assignment()?;
        let proposal = &assignment.proposal;
        // The demo's block has no source.
        proposal.origin.source.as_ref()?;
        let delay = self.sources.offer_delay(assignment.source);
        Some(Composition {
            composer: self.proofs.composer_of(proposal.proved_block()),
            seconds: delay.map(|it| it.as_secs_f64()),
            composer_reward: self.composer_reward(proposal),
        })
    }

    /// The least that a block of this proposal pays our own node, if that is known to have composed it.
    pub(in crate::miner) fn composer_reward(&self, proposal: &Proposal) -> Option<f64> {
        let is_ours = self.proofs.composer_of(proposal.proved_block()) == Some(Composer::Ours);
        is_ours.then(|| least_composer_reward(proposal.origin.height, proposal.template.reward()))
    }
}
