//! Merkle trees, laid out as `twenty-first`'s are.

use super::Hasher;
use crate::batch::types::{words, words_mut, zeroed};
use crate::batch::{Items, Meter, Output, Request, Task, copy_on_all_cores};
use crate::engine::Kept;
use crate::tip5::DIGEST;
use crate::{AnyDigest, Digest, Error, FieldElement, Result, Table};
use std::collections::BTreeSet;

/// A level of at most this many digests is finished on the CPU. One thread reaches the root from
/// there sooner than any GPU answers.
const SMALL_TOP: usize = 256;

/// Every node of a Merkle tree, from [`Hasher::merkle_tree`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MerkleTree<D = Digest> {
    nodes: Vec<D>,
}

impl<D: AnyDigest> MerkleTree<D> {
    /// The root.
    pub fn root(&self) -> D {
        self.nodes[1]
    }

    /// All the nodes, which are twice as many as the leaves. Node 0 is an unused zero digest, node
    /// 1 is the root, and node n has the children 2n and 2n + 1.
    pub fn nodes(&self) -> &[D] {
        &self.nodes
    }

    /// Takes the [`nodes`](Self::nodes) out of the tree, without a copy.
    pub fn into_nodes(self) -> Vec<D> {
        self.nodes
    }

    /// The leaves, which are the second half of the nodes.
    pub fn leafs(&self) -> &[D] {
        &self.nodes[self.nodes.len() / 2..]
    }

    /// The number of levels above the leaves.
    pub fn height(&self) -> u32 {
        self.leafs().len().ilog2()
    }

    /// The nodes that a verifier needs, besides the leaves at these indices, to compute the root.
    /// Each node appears once, and the node with the highest index comes first. For a single leaf
    /// the result is its authentication path, from the bottom up.
    ///
    /// Fails if an index is past the last leaf.
    pub fn authentication_structure(&self, leaf_indices: &[usize]) -> Result<Vec<D>> {
        let count = self.leafs().len();
        if let Some(index) = leaf_indices.iter().find(|&&index| index >= count) {
            return Err(Error::invalid(format!(
                "there is no leaf {index} in a tree of {count} leaves"
            )));
        }
        let mut known: BTreeSet<usize> = leaf_indices.iter().map(|leaf| count + leaf).collect();
        let mut structure = Vec::new();
        for _ in 0..self.height() {
            let siblings = known.iter().rev().map(|node| node ^ 1);
            let missing = siblings.filter(|sibling| !known.contains(sibling));
            structure.extend(missing.map(|sibling| self.nodes[sibling]));
            known = known.iter().map(|node| node / 2).collect();
        }
        Ok(structure)
    }
}

#[cfg(feature = "twenty-first")]
impl MerkleTree<twenty_first::prelude::Digest> {
    /// A proof for `twenty-first`'s verifier. Fails if an index is past the last leaf.
    pub fn inclusion_proof_for_leaf_indices(
        &self,
        leaf_indices: &[usize],
    ) -> Result<twenty_first::prelude::MerkleTreeInclusionProof> {
        Ok(twenty_first::prelude::MerkleTreeInclusionProof {
            authentication_structure: self.authentication_structure(leaf_indices)?,
            indexed_leafs: leaf_indices
                .iter()
                .map(|&leaf| (leaf, self.leafs()[leaf]))
                .collect(),
            tree_height: self.height(),
        })
    }
}

/// Fails unless a tree can have this many leaves.
pub(super) fn check_leaf_count(count: u64) -> Result<()> {
    match count.is_power_of_two() {
        true => Ok(()),
        false => Err(Error::invalid(format!(
            "a Merkle tree takes a power of two of leaves, not {count}"
        ))),
    }
}

/// Calls that build Merkle trees from inputs in host memory. Each fails unless the number of leaves
/// is a power of two.
impl Hasher {
    /// The root of the tree over these leaves. No other node is kept.
    pub async fn merkle_root<D: AnyDigest>(&self, leafs: &[D]) -> Result<D> {
        check_leaf_count(leafs.len() as u64)?;
        match leafs {
            [leaf] => Ok(*leaf),
            _ => self.root(Task::Pair, &Items::pairs(words(leafs))).await,
        }
    }

    /// The root of the tree whose leaves are the rows' hashes. No other node is kept.
    pub async fn merkle_root_of_rows<T: FieldElement>(
        &self,
        table: &Table<'_, T>,
    ) -> Result<T::Digest> {
        check_leaf_count(table.items.count() as u64)?;
        self.root(Task::Varlen, &table.items).await
    }

    /// The whole tree over these leaves.
    pub async fn merkle_tree<D: AnyDigest>(&self, leafs: &[D]) -> Result<MerkleTree<D>> {
        check_leaf_count(leafs.len() as u64)?;
        let mut nodes = zeroed(2 * leafs.len())?;
        let lowest = words_mut(&mut nodes[leafs.len()..]);
        copy_on_all_cores(&mut [lowest], bytemuck::cast_slice(words(leafs)));
        let meter = &mut self.settings.meter(leafs.len() as u64 - 1);
        self.fill_above(words_mut(&mut nodes), meter).await?;
        Ok(MerkleTree { nodes })
    }

    /// The whole tree whose leaves are the rows' hashes.
    pub async fn merkle_tree_of_rows<T: FieldElement>(
        &self,
        table: &Table<'_, T>,
    ) -> Result<MerkleTree<T::Digest>> {
        let request = self.settings.request(Task::Varlen, &table.items);
        check_leaf_count(request.range.len() as u64)?;
        let mut nodes = zeroed(2 * request.range.len())?;
        let meter = &mut self.settings.meter(tree_cost(&request));
        let rest = self
            .fill_lowest(request, words_mut(&mut nodes), meter)
            .await?;
        self.fill_above(&mut words_mut(&mut nodes)[..rest], meter)
            .await?;
        Ok(MerkleTree { nodes })
    }

    /// Writes the items' digests as the leaves of the tree `nodes`, and as many levels above them
    /// as one request can build.
    ///
    /// What remains is a smaller tree at the front of `nodes`, whose leaves are the last level
    /// written. Returns that tree's length in words.
    async fn fill_lowest(
        &self,
        mut request: Request<'_>,
        nodes: &mut [u64],
        meter: &mut Meter<'_>,
    ) -> Result<usize> {
        let route = self.engine.route(&request, Kept::Tree).await?;
        request.folds = route.most_folds(&request);
        route
            .run(&request, Output::tree(&request, nodes), meter)
            .await?;
        Ok(nodes.len() >> request.folds)
    }

    /// Completes a tree whose leaves are in place.
    async fn fill_above(&self, mut nodes: &mut [u64], meter: &mut Meter<'_>) -> Result<()> {
        while nodes.len() > 2 * DIGEST {
            let (above, leaves) = nodes.split_at_mut(nodes.len() / 2);
            let pairs = Items::pairs(leaves);
            let request = self.settings.request(Task::Pair, &pairs);
            let rest = self.fill_lowest(request, above, meter).await?;
            nodes = &mut above[..rest];
        }
        Ok(())
    }

    /// Computes the root of the tree whose leaves are the items' digests. A tree that is too large
    /// for the memory budget is built one subtree at a time.
    async fn root<D: AnyDigest>(&self, task: Task<'_>, items: &Items<'_>) -> Result<D> {
        let mut request = self.settings.request(task, items);
        let meter = &mut self.settings.meter(tree_cost(&request));
        let route = self.engine.route(&request, Kept::Root).await?;
        request.folds = route.most_folds(&request);
        // Two levels are in memory at once, the one that a request returns and the one above it.
        // Together they must fit one share of the budget.
        let widest_level = 1
            << (request.budget_share() / (2 * DIGEST as u64))
                .ilog2()
                .min(20);
        let size = items.count().min(widest_level << request.folds);

        // The roots of finished subtrees, at most one of each height. Two of the same height are
        // joined at once, like the carries of a binary counter.
        let mut pending: Vec<D> = Vec::new();
        for index in 0..items.count() / size {
            request.range = index * size..(index + 1) * size;
            let mut level = zeroed(size >> request.folds)?;
            let output = Output::top(&request, words_mut(&mut level));
            route.run(&request, output, meter).await?;
            pending.push(self.root_above(level, meter).await?);
            for _ in 0..index.trailing_ones() {
                let children = pending.split_off(pending.len() - 2);
                pending.push(self.root_above(children, meter).await?);
            }
        }
        Ok(pending[0])
    }

    /// Computes the root above a level of digests that is small enough for the memory budget.
    async fn root_above<D: AnyDigest>(
        &self,
        mut level: Vec<D>,
        meter: &mut Meter<'_>,
    ) -> Result<D> {
        while level.len() > 1 {
            let pairs = Items::pairs(words(&level));
            let mut request = self.settings.request(Task::Pair, &pairs);
            let route = match level.len() {
                ..=SMALL_TOP => self.engine.route_to_cpu(&request).await?,
                _ => self.engine.route(&request, Kept::Root).await?,
            };
            request.folds = route.most_folds(&request);
            let mut higher = zeroed(pairs.count() >> request.folds)?;
            let output = Output::top(&request, words_mut(&mut higher));
            route.run(&request, output, meter).await?;
            level = higher;
        }
        Ok(level[0])
    }
}

/// The number of permutations that the items and the whole tree above them take.
fn tree_cost(request: &Request<'_>) -> u64 {
    request.cost_of(&request.range) + request.range.len() as u64 - 1
}
