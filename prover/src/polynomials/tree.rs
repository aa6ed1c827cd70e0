//! Merkle trees whose leaves stay where the GPU put them.
//!
//! A tree keeps its leaves, and on the host its *top*: the nodes from the roots of *subtrees* of
//! 256 leaves upwards. A proof opens few leaves, so hashing their subtrees again is cheap, and the
//! nodes in between need no memory.

use crate::Result;
use crate::field::Base;
use crate::gpu::params::ParentsParams;
use crate::gpu::{Matrix, Place, ProofGpu, ShaderCall};
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};
use triton_vm::prelude::Digest;
use triton_vm::twenty_first::prelude::MerkleTree;

/// The leaves of a subtree. A tree keeps no node inside one, so an opening hashes those again.
const SUBTREE: usize = 256;
/// The most hashes of one dispatch, which keeps each submission short.
const LONGEST_RUN: usize = 1 << 20;

pub(crate) struct Tree {
    /// The leaves, dealt out in turn to a power of two of matrices, so that none is too large to
    /// bind. With p parts, leaf i is row i / p of part i mod p.
    pub(crate) parts: Vec<Matrix>,
    /// The words of a leaf that are stored: 5, or 3 if the last two are zeros.
    leaf_width: usize,
    /// The tree above the subtrees.
    top: MerkleTree,
}

/// The digest that begins with these words, and has zeros after them.
fn digest(words: &[Base]) -> Digest {
    let mut digest = Digest::default();
    digest.0[..words.len()].copy_from_slice(words);
    digest
}

impl Tree {
    /// Builds the tree over these leaves. Their number is a power of two, and at least `SUBTREE`.
    pub(crate) fn new(gpu: &ProofGpu, parts: Vec<Matrix>, leaf_width: usize) -> Result<Self> {
        let subtree_count = parts.len() * parts[0].height / SUBTREE;
        let mut level = match &parts[..] {
            [leaves] => parents(gpu, Children::Neighbours(leaves), leaf_width)?,
            _ => roots_of_rows(gpu, &parts, leaf_width)?,
        };
        while level.height > subtree_count {
            level = parents(gpu, Children::Neighbours(&level), Digest::LEN)?;
        }
        let words = gpu.download(&[level.view()])?;
        let roots = Vec::from_iter(words.chunks(Digest::LEN).map(digest));
        Ok(Self {
            parts,
            leaf_width,
            top: MerkleTree::par_new(&roots).expect("the subtrees are a power of two"),
        })
    }

    pub(crate) fn root(&self) -> Digest {
        self.top.root()
    }

    /// Moves the leaves to the host's memory.
    pub(super) fn spill(&mut self, gpu: &ProofGpu) -> Result<()> {
        for part in &mut self.parts {
            let spilled = gpu.matrix_at(Place::Host, self.leaf_width, part.height)?;
            gpu.copy_columns(part, &spilled);
            *part = spilled;
        }
        Ok(())
    }

    /// Returns the leaves at these indices, and the other nodes that a verifier needs to compute
    /// the root from them. Triton VM calls those the authentication structure.
    pub(crate) fn open(
        &self,
        gpu: &ProofGpu,
        indices: &[usize],
    ) -> Result<(Vec<Digest>, Vec<Digest>)> {
        let subtrees = self.subtrees_with(gpu, indices)?;

        // Node 1 is the root, and node n has the children 2n and 2n + 1.
        let subtree_count = self.top.num_leafs();
        let node = |index: usize| {
            let depth = index.ilog2().saturating_sub(subtree_count.ilog2());
            let found = self.top.node(index).or_else(|| {
                subtrees[&((index >> depth) - subtree_count)]
                    .node((1 << depth) + index % (1 << depth))
            });
            found.expect("a path's siblings are in the top or in its own subtree")
        };
        let leaf_count = subtree_count * SUBTREE;
        let siblings = MerkleTree::authentication_structure_node_indices(leaf_count, indices);
        let siblings = siblings.expect("the indices are those of leaves");
        Ok((
            indices.iter().map(|it| node(leaf_count + it)).collect(),
            siblings.map(node).collect(),
        ))
    }

    /// Downloads the subtrees that hold the leaves at these indices, and hashes them on the host.
    /// The keys are the subtrees' numbers, counted from the left.
    fn subtrees_with(
        &self,
        gpu: &ProofGpu,
        indices: &[usize],
    ) -> Result<HashMap<usize, MerkleTree>> {
        let numbers = Vec::from_iter(BTreeSet::from_iter(indices.iter().map(|it| it / SUBTREE)));
        let part_count = self.parts.len();
        let rows_each = SUBTREE / part_count;
        let rows_of = |number: &usize| number * rows_each..(number + 1) * rows_each;
        let rows = Vec::from_iter(numbers.iter().flat_map(rows_of));
        let leaf_width = self.leaf_width;
        let words = gpu.download_rows(&self.parts, leaf_width, &rows)?;

        let subtree = |(place, &number): (usize, &usize)| {
            let leaf = |index: usize| {
                let part = index % part_count;
                let row = place * rows_each + index / part_count;
                digest(&words[(part * rows.len() + row) * leaf_width..][..leaf_width])
            };
            let tree = MerkleTree::sequential_new(&Vec::from_iter((0..SUBTREE).map(leaf)));
            (
                number,
                tree.expect("a subtree has a power of two of leaves"),
            )
        };
        Ok(numbers.par_iter().enumerate().map(subtree).collect())
    }
}

/// Where the two children of each parent are.
#[derive(Clone, Copy)]
enum Children<'a> {
    /// In the same row of two matrices.
    SideBySide(&'a Matrix, &'a Matrix),
    /// In an even row and the next.
    Neighbours(&'a Matrix),
}

/// Hashes the lowest levels of a tree with two or more parts. The same row of every part makes a
/// run of neighbouring leaves, and the result has the root above each such run.
fn roots_of_rows(gpu: &ProofGpu, parts: &[Matrix], leaf_width: usize) -> Result<Matrix> {
    if let [left, right] = parts {
        return parents(gpu, Children::SideBySide(left, right), leaf_width);
    }
    let (left, right) = parts.split_at(parts.len() / 2);
    let left = roots_of_rows(gpu, left, leaf_width)?;
    let right = roots_of_rows(gpu, right, leaf_width)?;
    parents(gpu, Children::SideBySide(&left, &right), Digest::LEN)
}

/// Hashes one level of a tree from the level below, of which `child_width` words a node are stored.
fn parents(gpu: &ProofGpu, children: Children<'_>, child_width: usize) -> Result<Matrix> {
    let (lefts, rights, row_step) = match children {
        Children::SideBySide(lefts, rights) => (lefts, rights, 1),
        Children::Neighbours(both) => (both, both, 2),
    };
    let count = lefts.height / row_step;
    let parents = gpu.matrix(Digest::LEN, count)?;
    for first in (0..count).step_by(LONGEST_RUN) {
        let end = count.min(first + LONGEST_RUN);
        let params = ParentsParams {
            first: first as u32,
            end: end as u32,
            parent_count: count as u32,
            row_step: row_step as u32,
            child_width: child_width as u32,
        };
        let workgroups = [(end - first).div_ceil(128), 1];
        let call = ShaderCall::Parents {
            params,
            lefts,
            rights,
            parents: &parents,
        };
        gpu.dispatch(call, workgroups);
    }
    Ok(parents)
}
