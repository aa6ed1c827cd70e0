//! Merkle trees, laid out as `twenty-first`'s are.

use super::resident::Planner;
use super::settings::Meter;
use super::source::{Source, copy_out};
use super::stream::{Sink, Stream};
use super::types::{words, words_mut, zeroed};
use super::work::{DIGEST, Task, Work};
use super::{AnyDigest, FieldElement, Table, as_pairs};
use crate::gpu::staging::Resident;
use crate::{Digest, Error, Hasher, Result};
use std::collections::BTreeSet;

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

    /// Twice as many nodes as leaves. Node 0 is zero, node 1 is the root, and node n has the
    /// children 2n and 2n + 1.
    pub fn nodes(&self) -> &[D] {
        &self.nodes
    }

    /// The nodes, without a copy.
    pub fn into_nodes(self) -> Vec<D> {
        self.nodes
    }

    /// The leaves, which are the second half of the nodes.
    pub fn leafs(&self) -> &[D] {
        &self.nodes[self.nodes.len() / 2..]
    }

    /// The levels above the leaves.
    pub fn height(&self) -> u32 {
        self.leafs().len().ilog2()
    }

    /// The nodes that a verifier needs, beside these leaves, to compute the root: each once, the
    /// highest index first. For one leaf that is its authentication path, from the bottom up.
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
            indexed_leafs: (leaf_indices.iter().map(|&leaf| (leaf, self.leafs()[leaf]))).collect(),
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

/// Merkle trees from host memory. Each fails unless the count of leaves is a power of two.
impl Hasher {
    /// The root of the tree over these leaves. No other node is kept.
    pub async fn merkle_root<D: AnyDigest>(&self, leafs: &[D]) -> Result<D> {
        check_leaf_count(leafs.len() as u64)?;
        match leafs {
            [leaf] => Ok(*leaf),
            _ => self.root(Task::Pair, &as_pairs(words(leafs))).await,
        }
    }

    /// The root of the tree whose leaves are the rows' hashes, which stay on the GPU.
    pub async fn merkle_root_of_rows<T: FieldElement>(
        &self,
        table: &Table<'_, T>,
    ) -> Result<T::Digest> {
        check_leaf_count(table.source.count() as u64)?;
        self.root(Task::Varlen, &table.source).await
    }

    /// The whole tree over these leaves.
    pub async fn merkle_tree<D: AnyDigest>(&self, leafs: &[D]) -> Result<MerkleTree<D>> {
        check_leaf_count(leafs.len() as u64)?;
        let mut nodes = zeroed(2 * leafs.len())?;
        let bytes = bytemuck::cast_slice(words(leafs));
        copy_out(words_mut(&mut nodes[leafs.len()..]), bytes);
        let meter = &mut self.settings.meter(leafs.len() as u64 - 1);
        self.fill_above(words_mut(&mut nodes), meter).await?;
        Ok(MerkleTree { nodes })
    }

    /// The whole tree whose leaves are the rows' hashes.
    pub async fn merkle_tree_of_rows<T: FieldElement>(
        &self,
        table: &Table<'_, T>,
    ) -> Result<MerkleTree<T::Digest>> {
        let work = Work::new(Task::Varlen, self.settings.params, &table.source);
        check_leaf_count(work.items.len() as u64)?;
        let mut nodes = zeroed(2 * work.items.len())?;
        let meter = &mut self.settings.meter(tree_cost(&work));
        let rest = self.fill_lowest(work, words_mut(&mut nodes), meter).await?;
        self.fill_above(&mut words_mut(&mut nodes)[..rest], meter)
            .await?;
        Ok(MerkleTree { nodes })
    }

    /// Writes the items' digests as the leaves of these nodes, and as many levels above as one
    /// stream can. Returns the words of the smaller tree whose leaves are the last level written.
    async fn fill_lowest(
        &self,
        mut work: Work<'_>,
        mut nodes: &mut [u64],
        meter: &mut Meter<'_>,
    ) -> Result<usize> {
        let (stream, size) = (self.stream(&work).await?, nodes.len());
        let Some(stream) = stream else {
            work.run_on_cpu(&mut nodes[size / 2..], meter)?;
            return Ok(size);
        };
        work.folds = stream.most_folds(&work).min(work.items.len().ilog2());
        let mut levels = Vec::new();
        for _ in 0..=work.folds {
            let (above, level) = nodes.split_at_mut(nodes.len() / 2);
            levels.push(level);
            nodes = above;
        }
        stream.run(&work, Sink::Host(levels), meter).await?;
        Ok(size >> work.folds)
    }

    /// Completes a tree whose leaves are in place.
    async fn fill_above(&self, mut nodes: &mut [u64], meter: &mut Meter<'_>) -> Result<()> {
        while nodes.len() > 2 * DIGEST {
            let (above, leaves) = nodes.split_at_mut(nodes.len() / 2);
            let source = as_pairs(leaves);
            let work = Work::new(Task::Pair, self.settings.params, &source);
            let rest = self.fill_lowest(work, above, meter).await?;
            nodes = &mut above[..rest];
        }
        Ok(())
    }

    /// The root over the items' digests. A tree too large for the budget is taken a subtree at a
    /// time, and `pending` holds at most one root of each height.
    async fn root<D: AnyDigest>(&self, task: Task<'_>, source: &Source<'_>) -> Result<D> {
        let whole = Work::new(task, self.settings.params, source);
        let meter = &mut self.settings.meter(tree_cost(&whole));
        let stream = self.stream(&whole).await?;
        // The words that the top of a subtree may take, and the levels that never reach it.
        let (room, folds) = match stream {
            Some(stream) => (stream.room(), stream.most_folds(&whole)),
            None => (self.settings.budget / size_of::<u64>() as u64 / 11, 0),
        };
        let height = whole.items.len().ilog2();
        let top_height = (room / (2 * DIGEST as u64)).ilog2().min(height);
        let folds = folds.min(height - top_height);
        let size = 1 << (top_height + folds);

        let mut pending: Vec<u64> = Vec::new();
        for index in 0..whole.items.len() / size {
            let work = Work {
                items: index * size..(index + 1) * size,
                folds,
                ..whole
            };
            pending.extend(match stream {
                Some(stream) => root_on_gpu(stream, &work, meter).await?,
                None => self.root_by_levels(work, meter).await?,
            });
            for _ in 0..index.trailing_ones() {
                let children = pending.split_off(pending.len() - 2 * DIGEST);
                let mut parent = [0; DIGEST];
                Work::new(Task::Pair, whole.params, &as_pairs(&children))
                    .run_on_cpu(&mut parent, meter)?;
                pending.extend(parent);
            }
        }
        let mut root = zeroed(1)?;
        words_mut(&mut root).copy_from_slice(&pending);
        Ok(root[0])
    }

    /// The root over items that the CPU hashes.
    async fn root_by_levels(&self, work: Work<'_>, meter: &mut Meter<'_>) -> Result<Vec<u64>> {
        let mut nodes = zeroed::<Digest>(2 * work.items.len())?;
        work.run_on_cpu(words_mut(&mut nodes[work.items.len()..]), meter)?;
        self.fill_above(words_mut(&mut nodes), meter).await?;
        Ok(words(&nodes[1..2]).to_vec())
    }
}

/// The permutations of the items and of the whole tree above them.
fn tree_cost(work: &Work<'_>) -> u64 {
    work.cost_of(&work.items) + work.items.len() as u64 - 1
}

/// Each chunk leaves its top level in a small tree on the device, whose root alone is read back.
async fn root_on_gpu(
    stream: Stream<'_>,
    work: &Work<'_>,
    meter: &mut Meter<'_>,
) -> Result<Vec<u64>> {
    let (stage, digest) = (&stream.paced.stage, DIGEST as u64);
    let leaves = (work.items.len() >> work.folds) as u64;
    if leaves == 1 {
        let mut root = vec![0; DIGEST];
        stream.run(work, Sink::Host(vec![&mut root]), meter).await?;
        return Ok(root);
    }
    let top = stage.scratch(2 * leaves * digest).await?;
    let sink = Sink::Device(top.part(leaves * digest, leaves * digest));
    stream.run(work, sink, meter).await?;
    let passes = Planner::new(stage).tree(&top);
    let job = Resident::new(stage, &stream.keys(work).await?, &passes).await?;
    let root = job
        .check(work.params, Some(&top.part(digest, digest)))
        .await?;
    meter.advance(leaves - 1)?;
    Ok(root)
}
