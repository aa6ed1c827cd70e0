//! Merkle trees whose leaves stay on the GPU.

use super::{Polynomials, Transform};
use crate::Result;
use crate::field::{Base, Coset};
use crate::gpu::{Gpu, Job, Matrix, Shader};
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};
use triton_vm::prelude::{Digest, tip5};
use triton_vm::twenty_first::prelude::MerkleTree;

/// A tree keeps no node inside a subtree of this many leaves. An opening hashes those again.
const SUBTREE: usize = 256;
/// The most hashes of one submission.
const LONGEST_RUN: usize = 1 << 20;

pub(crate) struct Tree {
    /// One column, with five words for each leaf.
    pub(crate) leaves: Matrix,
    /// The tree above the subtrees.
    top: MerkleTree,
}

fn tree_of(words: &[Base]) -> MerkleTree {
    let leaves: Vec<_> = words
        .as_chunks()
        .0
        .iter()
        .map(|&it| Digest::new(it))
        .collect();
    MerkleTree::par_new(&leaves).expect("the leaves are a power of two")
}

impl Tree {
    /// Takes a power of two of leaves, and at least a subtree's.
    pub(crate) fn new(gpu: &Gpu, leaves: Matrix) -> Result<Self> {
        let mut level = parents(gpu, &leaves)?;
        while level.height > leaves.height / SUBTREE {
            level = parents(gpu, &level)?;
        }
        let top = tree_of(&gpu.download(&[level.view()])?);
        Ok(Self { leaves, top })
    }

    pub(crate) fn root(&self) -> Digest {
        self.top.root()
    }

    /// These leaves, and the nodes that prove them.
    pub(crate) fn open(&self, gpu: &Gpu, indices: &[usize]) -> Result<(Vec<Digest>, Vec<Digest>)> {
        let touched = Vec::from_iter(BTreeSet::from_iter(indices.iter().map(|it| it / SUBTREE)));
        let words = SUBTREE * Digest::LEN;
        let view = |subtree: &usize| self.leaves.view().rows(subtree * words, words);
        let leaves = gpu.download(&Vec::from_iter(touched.iter().map(view)))?;
        let subtrees: HashMap<_, _> = touched
            .into_par_iter()
            .zip(leaves.par_chunks(words).map(tree_of))
            .collect();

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
}

fn parents(gpu: &Gpu, children: &Matrix) -> Result<Matrix> {
    let parents = gpu.matrix(1, children.height / 2)?;
    let count = parents.height / Digest::LEN;
    for first in (0..count).step_by(LONGEST_RUN) {
        let end = count.min(first + LONGEST_RUN);
        let workgroups = [(end - first).div_ceil(128), 1];
        gpu.dispatch(
            Shader::Parents,
            Job::new(&[], &[first, end]),
            &[children, &parents],
            workgroups,
        );
    }
    Ok(parents)
}

/// The tree over the hashes of the table's rows, on a domain eight times its height.
///
/// No more than one group on one coset exists at a time. Every group but the last is a multiple of
/// ten wide, and none is wider than the first.
pub(crate) fn commit(gpu: &Gpu, table: &[Polynomials], domain: Coset) -> Result<Tree> {
    let height = table[0].low.height;
    let leaves = gpu.matrix(1, Digest::LEN * domain.length)?;
    let transform = Transform::new(gpu, height)?;
    let values = gpu.matrix(table[0].low.width, height)?;
    let capacity = gpu.matrix(tip5::CAPACITY, height)?;
    let cosets = domain.length / height;
    for coset in 0..cosets {
        transform.extend(table, domain.part(coset, cosets), &values, |group| {
            let width = table[group].low.width;
            let permutations = width / tip5::RATE + usize::from(group + 1 == table.len());
            let job = Job::new(
                &[],
                &[height, width, permutations, usize::from(group == 0), coset],
            );
            gpu.dispatch(
                Shader::Absorb,
                job,
                &[&values, &capacity, &leaves],
                [height / 128, 1],
            );
        });
    }
    drop((transform, values, capacity));
    Tree::new(gpu, leaves)
}
