//! FRI: shows that a codeword is near a short polynomial, by folding it in half again and again.

use crate::Result;
use crate::field::{Base, Coset, Cubic, cubics};
use crate::gpu::{Gpu, Matrix, View};
use crate::polynomials::Tree;
use crate::rows::{Graph, Points, map_rows};
use triton_vm::fri::Fri;
use triton_vm::prelude::Digest;
use triton_vm::proof_item::{FriResponse, ProofItem as Item};
use triton_vm::proof_stream::ProofStream;
use triton_vm::twenty_first::math::ntt::intt;
use triton_vm::twenty_first::prelude::Polynomial;

/// A leaf is a value and two zeros.
pub(super) fn values(leaves: &Matrix) -> View<'_> {
    leaves.rows_from(0, Digest::LEN).columns(0, 3)
}

/// Returns the indices that the verifier asks about.
pub(super) fn prove(
    gpu: &Gpu,
    fri: Fri,
    domain: Coset,
    leaves: Matrix,
    stream: &mut ProofStream,
) -> Result<Vec<usize>> {
    let (mut earlier, mut tree, mut points) = (Vec::new(), Tree::new(gpu, leaves)?, domain);
    stream.enqueue(Item::MerkleRoot(tree.root()));
    for _ in 0..fri.num_rounds() {
        let folded = fold(gpu, &tree.leaves, points, stream.sample_scalars(1)[0])?;
        earlier.push(std::mem::replace(&mut tree, Tree::new(gpu, folded)?));
        stream.enqueue(Item::MerkleRoot(tree.root()));
        points = Coset::subgroup(points.length / 2).with_offset(points.offset * points.offset);
    }
    let mut last = cubics(&gpu.download(&[values(&tree.leaves)])?);
    stream.enqueue(Item::FriCodeword(last.clone()));
    intt(&mut last);
    stream.enqueue(Item::FriPolynomial(Polynomial::new(last)));

    // The first round is opened at the indices, and then every round at their opposites.
    let indices = stream.sample_indices(domain.length, fri.num_collinearity_checks);
    stream.enqueue(response(gpu, &earlier[0], &indices)?);
    for (round, tree) in earlier.iter().enumerate() {
        let length = domain.length >> round;
        let opposites: Vec<_> = indices
            .iter()
            .map(|it| (it + length / 2) % length)
            .collect();
        stream.enqueue(response(gpu, tree, &opposites)?);
    }
    Ok(indices)
}

/// The value at the challenge of the line through (x, f(x)) and (−x, f(−x)).
fn fold(gpu: &Gpu, leaves: &Matrix, points: Coset, challenge: Cubic) -> Result<Matrix> {
    let (folded, half) = (gpu.matrix(1, leaves.height / 2)?, points.length / 2);
    let graph = Graph::new();
    let (here, opposite, one_half) = (graph.cubic(0), graph.cubic(1), Base::new(2).inverse());
    let value = (here + opposite) * graph.constant(one_half)
        + (here - opposite) * graph.point() * graph.constant(challenge * one_half);
    let sources = [0, half].map(|first| values(leaves).rows(first, half));
    map_rows(
        gpu,
        &sources,
        &[value],
        &[values(&folded)],
        Points::Of(points.inverse()),
    )?;
    Ok(folded)
}

fn response(gpu: &Gpu, tree: &Tree, indices: &[usize]) -> Result<Item> {
    let (leaves, auth_structure) = tree.open(gpu, indices)?;
    let value = |Digest([a, b, c, ..]): Digest| Cubic::new([a, b, c]);
    let revealed_leaves = leaves.into_iter().map(value).collect();
    Ok(Item::FriResponse(FriResponse {
        auth_structure,
        revealed_leaves,
    }))
}
