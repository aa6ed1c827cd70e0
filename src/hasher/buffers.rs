//! Hashing the caller's own buffers, in the caller's own encoder.

use super::Hasher;
use super::merkle::check_leaf_count;
use crate::gpu::{Planner, checked, checked_output};
use crate::tip5::DIGEST;
use crate::{BufferJob, BufferTable, Result};
use wgpu::BufferSlice;

/// The number of words in two digests.
const PAIR: u64 = 2 * DIGEST as u64;

/// Calls that hash your own GPU buffers. Each returns a [`BufferJob`], which does its work when you
/// record it in a command encoder and submit that.
///
/// The hasher must come from [`from_device`](Self::from_device). Each call fails, with nothing
/// recorded, if a slice breaks a rule of [`BufferJob`].
impl Hasher {
    /// Prepares a job that permutes each state in place.
    pub async fn prepare_permute(&self, states: BufferSlice<'_>) -> Result<BufferJob> {
        let states = checked(states, "the input", 16, "states")?;
        let shader = self.engine.callers_sponge().await?;
        let passes = Planner::new(shader).permute(&states);
        BufferJob::new(shader, self.settings.params, &passes).await
    }

    /// Prepares a job that hashes each two consecutive digests of `pairs` to one digest of
    /// `digests`. The two slices must not overlap.
    pub async fn prepare_hash_pairs(
        &self,
        pairs: BufferSlice<'_>,
        digests: BufferSlice<'_>,
    ) -> Result<BufferJob> {
        let pairs = [checked(pairs, "the input", PAIR, "pairs")?];
        let digests = checked_output(digests, pairs[0].len() / PAIR, &pairs)?;
        let shader = self.engine.callers_sponge().await?;
        let passes = Planner::new(shader).pairs(&pairs[0], &digests);
        BufferJob::new(shader, self.settings.params, &passes).await
    }

    /// Prepares a job that writes `hash_varlen` of each row to `digests`, which must not overlap
    /// the table.
    ///
    /// A row that is very long, or that no single binding holds, is absorbed over several
    /// dispatches. The job then keeps the sponges' states in a buffer of its own, within the memory
    /// budget.
    pub async fn prepare_hash_rows(
        &self,
        table: &BufferTable,
        digests: BufferSlice<'_>,
    ) -> Result<BufferJob> {
        let digests = checked_output(digests, table.height, &table.parts)?;
        let shader = self.engine.callers_sponge().await?;
        let planner = Planner::new(shader);
        let passes = planner.rows(table, &digests, self.settings.budget).await?;
        BufferJob::new(shader, self.settings.params, &passes).await
    }

    /// Prepares a job that completes a Merkle tree in place. `nodes` holds 2n digests in the order
    /// of [`MerkleTree::nodes`](crate::MerkleTree::nodes), with the n leaves as its second half.
    ///
    /// The job writes nodes 1 to n − 1, so the root is bytes 40 to 79. To go from a table's rows to
    /// a root, record a job that hashes the rows into the second half, and then this job.
    pub async fn prepare_merkle_tree(&self, nodes: BufferSlice<'_>) -> Result<BufferJob> {
        let nodes = checked(nodes, "the tree", PAIR, "pairs of nodes")?;
        check_leaf_count(nodes.len() / PAIR)?;
        let shader = self.engine.callers_sponge().await?;
        let passes = Planner::new(shader).tree(&nodes);
        BufferJob::new(shader, self.settings.params, &passes).await
    }
}
