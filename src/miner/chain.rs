//! The newest blocks of one node's chain.

use super::node::{Answer, Client, Network, Tip};
use crate::Digest;
use std::collections::BTreeMap;

/// How many blocks under the tip are remembered, and so how deep an orphan is noticed.
const DEPTH: u64 = 16;

#[derive(Clone)]
pub(super) struct RecentBlocks {
    pub(super) network: Network,
    pub(super) tip: Tip,
    hashes: BTreeMap<u64, Digest>,
}

impl RecentBlocks {
    /// The chain that ends at `tip`. It asks the node only for blocks that `old` lacks.
    pub(super) fn follow(old: Option<&Self>, tip: Tip, client: &mut dyn Client) -> Answer<Self> {
        let below = tip.height.saturating_sub(DEPTH)..tip.height;
        let mut hashes = old.map(|old| old.hashes.clone()).unwrap_or_default();
        hashes.retain(|height, _| below.contains(height));
        hashes.insert(tip.height, tip.hash);
        for height in below.rev() {
            match client.block_at(height)? {
                Some(hash) if hashes.insert(height, hash) != Some(hash) => {}
                _ => break,
            }
        }
        Ok(Self {
            network: client.network(),
            tip,
            hashes,
        })
    }

    pub(super) fn at(&self, height: u64) -> Option<Digest> {
        self.hashes.get(&height).copied()
    }

    /// Whether a block already stands on `parent`.
    pub(super) fn is_past(&self, parent: Digest) -> bool {
        self.tip.hash != parent && self.hashes.values().any(|&hash| hash == parent)
    }
}
