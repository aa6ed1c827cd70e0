//! The record of a found block.

use super::block::Solution;
use super::store::{Skipped, Store, SystemDisk};
use super::{Event, Fate};
use crate::neptune::network::Network;
use crate::{Digest, Result};
use std::path::Path;
use std::sync::Arc;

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
    /// What it pays if it is accepted, in coins.
    pub reward: f64,
    /// The address that it pays, abbreviated. The node's own address is not known.
    pub address: Option<String>,
    /// The rig that found it, if that had a name.
    pub rig: Option<String>,
    /// What became of it, when that was last known.
    pub fate: Option<Fate>,
    /// What is known of why it was rejected.
    pub reason: Option<String>,
    /// The digest of the further proof that it has, or `None` if it has its composer's own.
    pub proof: Option<Digest>,
    /// The leaf of the address that it pays, if its header was known. An open relay finds a
    /// member's blocks by this.
    pub(super) payee: Option<Digest>,
    pub(super) network: Network,
    pub(super) parent: Digest,
    /// The timestamp that we or a relay gave it.
    pub(super) timestamp: Option<u64>,
    /// Whether it is so deep that its fate is no longer watched.
    pub(super) is_settled: bool,
}

impl FoundBlock {
    /// The blocks in a [state folder](super::Nodes::state_dir), oldest first. A folder that does
    /// not exist has none. A file that cannot be read is left out, with a warning in the log.
    pub fn all(state_dir: impl AsRef<Path>) -> Result<Vec<Self>> {
        let store = Store::new(Arc::new(SystemDisk::default()), state_dir.as_ref());
        let mut skipped = Skipped::default();
        let records = store.history(&mut skipped);
        let failure = skipped.failure.map(|error| error.to_string());
        for warning in skipped.warnings.into_iter().chain(failure) {
            log::warn!("{warning}");
        }
        records
    }

    /// The name of its network, such as `main`.
    pub fn network(&self) -> String {
        self.network.to_string()
    }

    /// The record of a block that this rig found at this time, in milliseconds since 1970.
    pub(super) fn new(solution: &Solution, rig: Option<String>, time: u64) -> Self {
        let variant = &solution.variant;
        Self {
            time,
            height: variant.proposal.origin.height,
            hash: solution.hash,
            reward: variant.template.reward(),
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
        }
    }
}
