//! The record of a found block.

use super::node::Network;
use super::store::Store;
use super::{Event, Fate};
use crate::{Digest, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;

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
    pub(super) network: Network,
    pub(super) parent: Digest,
    /// The timestamp that we or a relay gave it.
    pub(super) timestamp: Option<u64>,
    /// Whether it is so deep that its fate is no longer watched.
    pub(super) is_settled: bool,
}

/// Its JSON in the store, which is no part of the library's interface.
#[derive(Serialize, Deserialize)]
#[serde(remote = "FoundBlock")]
pub(super) struct StoredBlock {
    time: u64,
    height: u64,
    hash: Digest,
    reward: f64,
    address: Option<String>,
    rig: Option<String>,
    fate: Option<Fate>,
    reason: Option<String>,
    network: Network,
    parent: Digest,
    timestamp: Option<u64>,
    is_settled: bool,
}

impl FoundBlock {
    /// The blocks in a [state folder](super::Nodes::state_dir), oldest first. A folder that does
    /// not exist has none. A file that cannot be read is left out, with a warning in the log.
    pub fn all(state_dir: impl AsRef<Path>) -> Result<Vec<Self>> {
        Store::new(state_dir.as_ref()).history(&mut |warning| log::warn!("{warning}"))
    }

    /// The name of its network, such as `main`.
    pub fn network(&self) -> String {
        self.network.to_string()
    }

    pub(super) fn new(network: Network, height: u64, hash: Digest, parent: Digest) -> Self {
        Self {
            time: 0,
            height,
            hash,
            reward: 0.0,
            address: None,
            rig: None,
            fate: None,
            reason: None,
            network,
            parent,
            timestamp: None,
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
        }
    }
}
