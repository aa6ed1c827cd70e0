//! Hashing the caller's own buffers, in the caller's own encoder.

use super::Hasher;
use super::merkle::check_leaf_count;
use crate::gpu::{Planner, checked, checked_output};
use crate::tip5::DIGEST;
use crate::{BufferJob, BufferTable, Result};
use wgpu::BufferSlice;

/// The words of two digests.
const PAIR: u64 = 2 * DIGEST as u64;

/// Batches in the caller's buffers. The handle must come from [`from_device`](Self::from_device).
/// Each call fails, with nothing recorded, if a slice breaks a rule of [`BufferJob`].
impl Hasher {
    /// Permutes each state in place.
    pub async fn prepare_permute(&self, states: BufferSlice<'_>) -> Result<BufferJob> {
        let states = checked(states, "the input", 16, "states")?;
        let stage = self.engine.callers_sponge().await?;
        let passes = Planner::new(stage).permute(&states);
        BufferJob::new(stage, self.settings.params, &passes).await
    }

    /// Hashes each two digests of `pairs` to one of `digests`, which must not overlap them.
    pub async fn prepare_hash_pairs(
        &self,
        pairs: BufferSlice<'_>,
        digests: BufferSlice<'_>,
    ) -> Result<BufferJob> {
        let pairs = [checked(pairs, "the input", PAIR, "pairs")?];
        let digests = checked_output(digests, pairs[0].len() / PAIR, &pairs)?;
        let stage = self.engine.callers_sponge().await?;
        let passes = Planner::new(stage).pairs(&pairs[0], &digests);
        BufferJob::new(stage, self.settings.params, &passes).await
    }

    /// Writes `hash_varlen` of each row to `digests`, which must not overlap the table.
    ///
    /// If no one binding holds a row, the job keeps sponge states, within the memory budget.
    pub async fn prepare_hash_rows(
        &self,
        table: &BufferTable,
        digests: BufferSlice<'_>,
    ) -> Result<BufferJob> {
        let digests = checked_output(digests, table.height, &table.parts)?;
        let stage = self.engine.callers_sponge().await?;
        let planner = Planner::new(stage);
        let passes = planner.rows(table, &digests, self.settings.budget).await?;
        BufferJob::new(stage, self.settings.params, &passes).await
    }

    /// Completes a Merkle tree in place. `nodes` holds 2n digests in the order of
    /// [`MerkleTree::nodes`](crate::MerkleTree::nodes), with the n leaves as its second half.
    ///
    /// It writes nodes 1 to n − 1, so the root is bytes 40 to 79. For rows to a root, record a
    /// job that hashes the rows into the second half, and then this one.
    pub async fn prepare_merkle_tree(&self, nodes: BufferSlice<'_>) -> Result<BufferJob> {
        let nodes = checked(nodes, "the tree", PAIR, "pairs of nodes")?;
        check_leaf_count(nodes.len() / PAIR)?;
        let stage = self.engine.callers_sponge().await?;
        let passes = Planner::new(stage).tree(&nodes);
        BufferJob::new(stage, self.settings.params, &passes).await
    }
}
