//! The record of a found block, which is kept in the state folder and so outlives a run.

use super::block::Solution;
use super::{Event, Fate};
use crate::Digest;
use crate::neptune::network::Network;
use crate::neptune::rewards::LOCK_PERIOD;

/// A block that a rig or a relay has found, as its state folder keeps it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FoundBlock {
    /// When it was found, in milliseconds since 1970.
    pub time: u64,
    /// Its height.
    pub height: u64,
    /// Its hash.
    pub hash: Digest,
    /// What it pays its guesser if it is accepted, in coins.
    pub reward: f64,
    /// The coins that the block also pays our own node for composing it, if that is known.
    pub composer_reward: Option<f64>,
    /// The address that the block pays, abbreviated. It is `None` for the node's own address, which
    /// we do not know.
    pub address: Option<String>,
    /// The name of the rig that found it, if that rig had a name.
    pub rig: Option<String>,
    /// The block's last known fate, or `None` if it has none yet.
    pub fate: Option<Fate>,
    /// If the block was rejected: what is known of why.
    pub reason: Option<String>,
    /// The digest of the block's [further proof](super::Proofs), or `None` if it has its composer's
    /// own proof.
    pub proof: Option<Digest>,
    /// The hash by which the block's header names the address that it pays, if we could read that
    /// header. An open relay finds a member's blocks by this.
    pub(super) payee: Option<Digest>,
    pub(super) network: Network,
    pub(super) parent: Digest,
    /// The timestamp that we or a relay gave the block, or `None` if it has its composer's.
    pub(super) timestamp: Option<u64>,
    /// Whether the block is so deep in the chain that its fate is no longer watched.
    pub(super) is_settled: bool,
}

impl FoundBlock {
    /// The name of its network, such as `main`.
    pub fn network(&self) -> String {
        self.network.to_string()
    }

    /// About when the locked half of the block's rewards can be spent, in milliseconds since 1970.
    /// Half of the guesser's reward and half of the composer's are locked for three years.
    pub fn locked_until(&self) -> u64 {
        let stamped = self.timestamp.unwrap_or(self.time);
        stamped.saturating_add(LOCK_PERIOD)
    }

    /// The record of a block that the rig named `rig` found at `time`, in milliseconds since 1970.
    pub(super) fn new(solution: &Solution, rig: Option<String>, time: u64) -> Self {
        let variant = &solution.variant;
        Self {
            time,
            height: variant.proposal.origin.height,
            hash: solution.hash,
            reward: variant.template.reward(),
            composer_reward: None,
            address: variant.address.clone(),
            rig,
            fate: None,
            reason: None,
            proof: variant.proof.as_ref().map(|proof| proof.digest),
            payee: variant.payee(),
            network: variant.proposal.origin.network,
            parent: variant.template.parent(),
            timestamp: variant.timestamp(),
            is_settled: false,
        }
    }

    pub(super) fn event(&self, device: Option<usize>) -> Event {
        Event::Found {
            device,
            height: self.height,
            hash: self.hash,
            address: self.address.clone(),
            timestamp: self.timestamp,
            rig: self.rig.clone(),
            proof: self.proof,
            reward: self.reward,
        }
    }

    pub(super) fn fate_event(&self, fate: Fate) -> Event {
        Event::Block {
            height: self.height,
            hash: self.hash,
            fate,
            reason: self.reason.clone(),
            network: self.network(),
            reward: self.reward,
            composer_reward: self.composer_reward,
            rig: self.rig.clone(),
        }
    }
}
