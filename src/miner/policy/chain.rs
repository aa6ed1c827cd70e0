//! What one source has shown of its chain.

use crate::Digest;
use crate::miner::node::Network;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// How many blocks under the tip are remembered. A fate this deep is taken as final.
pub(crate) const SETTLED_DEPTH: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tip {
    pub(crate) hash: Digest,
    pub(crate) height: u64,
    /// The cumulative proof of work. A relay of the first release does not give it.
    #[serde(with = "crate::neptune::json::optional_amount")]
    pub(crate) work: Option<u128>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Chain {
    pub(crate) network: Network,
    pub(crate) tip: Tip,
    hashes: BTreeMap<u64, Digest>,
}

impl Chain {
    /// The chain that ends at `tip`, with its newest blocks and those at the `watched` heights.
    /// It calls `block_at` only for what `old` lacks, or may have wrong.
    pub(crate) fn follow<E>(
        old: Option<&Self>,
        (network, tip): (Network, Tip),
        watched: &[u64],
        mut block_at: impl FnMut(u64) -> Result<Option<Digest>, E>,
    ) -> Result<Self, E> {
        let recent = tip.height.saturating_sub(SETTLED_DEPTH)..tip.height;
        let old = old.filter(|old| old.network == network);
        let mut hashes = old.map(|old| old.hashes.clone()).unwrap_or_default();
        hashes.retain(|&at, _| recent.contains(&at) || at < tip.height && watched.contains(&at));
        hashes.insert(tip.height, tip.hash);

        // Below the first block that has not changed, none has.
        let mut is_joined = old.is_some_and(|old| old.tip.hash == tip.hash);
        for height in recent.clone().rev() {
            if is_joined {
                break;
            }
            is_joined = match block_at(height)? {
                Some(hash) => hashes.insert(height, hash) == Some(hash),
                // It has no archive, so the tips that we saw are all that we have.
                None => true,
            };
        }
        if !is_joined {
            hashes.retain(|&height, _| height >= recent.start);
        }
        for &height in watched.iter().filter(|&&height| height < tip.height) {
            if !hashes.contains_key(&height) {
                hashes.extend(block_at(height)?.map(|hash| (height, hash)));
            }
        }
        Ok(Self {
            network,
            tip,
            hashes,
        })
    }

    pub(crate) fn at(&self, height: u64) -> Option<Digest> {
        self.hashes.get(&height).copied()
    }

    /// Whether a block stands on the one at this height. A rival of that one is then hopeless.
    pub(super) fn buries(&self, height: u64) -> bool {
        self.tip.height > height
    }
}
