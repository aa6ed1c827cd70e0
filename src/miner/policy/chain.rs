//! What one source has shown of its chain.

use crate::Digest;
use crate::miner::block::{Form, Parcel};
use crate::neptune::network::Network;
use std::collections::BTreeMap;

/// How many blocks under the tip are remembered. A fate this deep is taken as final.
pub(crate) const SETTLED_DEPTH: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tip {
    pub(crate) hash: Digest,
    pub(crate) height: u64,
    /// The cumulative proof of work. A relay of early 0.1.0 does not give it.
    pub(crate) work: Option<u128>,
}

impl Tip {
    /// Whether a source with this tip might put the block on a chain.
    ///
    /// A node can only if the block's parent is its tip. A relay may have several nodes, and shows
    /// the tip of only one. Another's tip may be that parent, so a relay counts until its tip is as
    /// high as the block.
    pub(crate) fn could_take(&self, parcel: &Parcel) -> bool {
        self.hash == parcel.parent || parcel.form == Form::Ticket && self.height < parcel.height
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Chain {
    pub(crate) network: Network,
    pub(crate) tip: Tip,
    /// The known blocks by height: the newest ones, and deeper ones that were looked up.
    hashes: BTreeMap<u64, Digest>,
}

impl Chain {
    /// The chain that ends at `tip`, with the [`SETTLED_DEPTH`] blocks under it.
    ///
    /// `old` is the chain as it was last read, and `block_at` is called only for blocks that `old`
    /// lacks or may have wrong. Deeper blocks of `old` are kept if their heights are `watched` and
    /// they are still on the chain.
    pub(crate) fn follow<E>(
        old: Option<&Self>,
        network: Network,
        tip: Tip,
        watched: &[u64],
        mut block_at: impl FnMut(u64) -> Result<Option<Digest>, E>,
    ) -> Result<Self, E> {
        let recent = tip.height.saturating_sub(SETTLED_DEPTH)..tip.height;
        let old = old.filter(|old| old.network == network);
        let mut hashes = old.map(|old| old.hashes.clone()).unwrap_or_default();
        hashes.retain(|&at, _| recent.contains(&at) || at < tip.height && watched.contains(&at));
        hashes.insert(tip.height, tip.hash);

        // Walk down from the tip until a block matches the old chain. The two chains join there,
        // and no block below has changed.
        let mut is_joined = old.is_some_and(|old| old.tip.hash == tip.hash);
        for height in recent.clone().rev() {
            if is_joined {
                break;
            }
            is_joined = match block_at(height)? {
                Some(hash) => hashes.insert(height, hash) == Some(hash),
                // The source has no archive, so the tips that we saw are all that we have.
                None => true,
            };
        }
        if !is_joined {
            hashes.retain(|&height, _| height >= recent.start);
        }
        Ok(Self {
            network,
            tip,
            hashes,
        })
    }

    /// Adds the blocks at these heights, as far as it lacks them and `block_at` knows them.
    pub(crate) fn look_up<E>(
        &mut self,
        heights: &[u64],
        mut block_at: impl FnMut(u64) -> Result<Option<Digest>, E>,
    ) -> Result<(), E> {
        for &height in heights {
            if self.lacks(height)
                && let Some(hash) = block_at(height)?
            {
                self.hashes.insert(height, hash);
            }
        }
        Ok(())
    }

    /// Whether the chain has a block at this height that we do not know.
    pub(crate) fn lacks(&self, height: u64) -> bool {
        height <= self.tip.height && self.at(height).is_none()
    }

    pub(crate) fn at(&self, height: u64) -> Option<Digest> {
        self.hashes.get(&height).copied()
    }

    /// Whether the chain has grown past this height. Another block of that height then cannot win.
    pub(super) fn buries(&self, height: u64) -> bool {
        self.tip.height > height
    }
}
