//! Commits to a table: *extends* its columns, which is to evaluate them on a larger domain, hashes
//! the row at each point there, and builds a Merkle tree over the hashes.
//!
//! The whole extension would be eight times the table's size, so it is never stored. Each point has
//! a Tip5 sponge, and the columns go into the sponges one group and one coset at a time.

use super::{Polynomials, Transform, Tree};
use crate::Result;
use crate::field::Coset;
use crate::gpu::params::AbsorbParams;
use crate::gpu::{Matrix, Place, ProofGpu, ShaderCall};
use triton_vm::prelude::{Digest, tip5};

/// The most rows that one dispatch hashes, which keeps each submission short.
const LONGEST_RUN: usize = 1 << 21;

/// The Merkle tree over the hashes of the table's rows on the domain. The domain's length is a
/// multiple of the table's height.
///
/// The table holds its values on the coset `values_on`, or with `None` its coefficients. It is left
/// as it is, and read once. A sponge takes ten columns at a time, so the width of every group but
/// the last must be a multiple of ten. No group may be wider than the first.
pub(crate) fn commit(
    gpu: &ProofGpu,
    table: &[Polynomials],
    values_on: Option<Coset>,
    domain: Coset,
) -> Result<Tree> {
    let leaves = hash_rows(gpu, table, values_on, domain)?;
    let mut tree = Tree::new(gpu, leaves, Digest::LEN)?;
    if gpu.plan.spills_leaves {
        tree.spill(gpu)?;
    }
    Ok(tree)
}

/// Tells the pool to allocate ahead the buffers that each commitment uses and then leaves for the
/// next: one group's coefficients and its values on a coset. If the leaves move to the host, the
/// sponges are such buffers too.
pub(crate) fn order_scratch(gpu: &ProofGpu, height: usize, coset_count: usize) {
    gpu.order(Place::Card, gpu.plan.group_width, height);
    gpu.order(Place::Card, gpu.plan.group_width, height);
    if gpu.plan.spills_leaves {
        for _ in 0..coset_count {
            gpu.order(Place::Card, tip5::CAPACITY, height);
        }
    }
}

/// Tells the pool to allocate ahead the buffers in which one commitment's tree keeps its leaves.
pub(crate) fn order_leaves(gpu: &ProofGpu, height: usize, coset_count: usize) {
    for _ in 0..coset_count {
        if gpu.plan.spills_leaves {
            gpu.order(Place::Host, Digest::LEN, height);
        } else {
            gpu.order(Place::Card, tip5::CAPACITY, height);
        }
    }
}

/// Hashes the table's row at each point of the domain. Returns a matrix for each coset, whose first
/// five columns hold the digests. The arguments are those of [`commit`].
fn hash_rows(
    gpu: &ProofGpu,
    table: &[Polynomials],
    values_on: Option<Coset>,
    domain: Coset,
) -> Result<Vec<Matrix>> {
    let widest = table[0].low.width;
    let height = table[0].low.height;
    let coset_count = domain.length / height;
    let mut sponges = Vec::new();
    let mut extensions = Vec::new();
    for index in 0..coset_count {
        sponges.push(gpu.matrix(tip5::CAPACITY, height)?);
        extensions.push(Transform::to_values(gpu, domain.part(index, coset_count))?);
    }
    let interpolation = match values_on {
        Some(coset) => Some((
            Transform::to_coefficients(gpu, coset)?,
            gpu.matrix(widest, height)?,
        )),
        None => None,
    };
    let values = gpu.matrix(widest, height)?;

    for (index, Polynomials { low, high }) in table.iter().enumerate() {
        let coefficients = match &interpolation {
            Some((transform, scratch)) => {
                gpu.copy_columns(low, scratch);
                transform.apply(scratch, high);
                scratch
            }
            None => low,
        };
        let is_last = index + 1 == table.len();
        for (extension, sponges) in extensions.iter().zip(&sponges) {
            extension.extend(coefficients, high, &values);
            absorb(gpu, &values, low.width, is_last, sponges);
        }
    }
    Ok(sponges)
}

/// Feeds the first `width` columns of `values` to each row's sponge. With `is_last`, it also pads
/// the row, and leaves its digest in the sponge's place.
fn absorb(gpu: &ProofGpu, values: &Matrix, width: usize, is_last: bool, sponges: &Matrix) {
    let height = values.height;
    for first_row in (0..height).step_by(LONGEST_RUN) {
        let params = AbsorbParams {
            height: height as u32,
            width: width as u32,
            permutations: (width / tip5::RATE) as u32 + u32::from(is_last),
            first_row: first_row as u32,
        };
        let workgroups = [height.min(LONGEST_RUN) / 128, 1];
        let call = ShaderCall::Absorb {
            params,
            cells: values,
            sponges,
        };
        gpu.dispatch(call, workgroups);
    }
}
