//! FRI: shows that a codeword is near a short polynomial, by folding it in half again and again.
//!
//! A leaf of its trees is a value and two zeros, of which only the value is stored.

use crate::Result;
use crate::field::{Base, Coset, Cubic, cubics};
use crate::gpu::{Matrix, ProofGpu};
use crate::polynomials::Tree;
use crate::rows::{Graph, Points, map_rows};
use triton_vm::fri::Fri;
use triton_vm::prelude::Digest;
use triton_vm::proof_item::{FriResponse, ProofItem as Item};
use triton_vm::proof_stream::ProofStream;
use triton_vm::twenty_first::math::ntt::intt;
use triton_vm::twenty_first::prelude::Polynomial;

/// Takes the codeword's values on each coset of the domain.
/// Returns the indices that the verifier asks about.
pub(super) fn prove(
    gpu: &ProofGpu,
    fri: Fri,
    domain: Coset,
    codeword: Vec<Matrix>,
    stream: &mut ProofStream,
) -> Result<Vec<usize>> {
    let mut earlier = Vec::new();
    let mut points = domain;
    let mut tree = Tree::new(gpu, codeword, 3)?;
    stream.enqueue(Item::MerkleRoot(tree.root()));
    for _ in 0..fri.num_rounds() {
        let folded = fold(gpu, &tree.parts, points, stream.sample_scalars(1)[0])?;
        earlier.push(tree);
        tree = Tree::new(gpu, vec![folded], 3)?;
        stream.enqueue(Item::MerkleRoot(tree.root()));
        points = Coset::subgroup(points.length / 2).with_offset(points.offset * points.offset);
    }
    let mut last = cubics(&gpu.download(&[tree.parts[0].view()])?);
    stream.enqueue(Item::FriCodeword(last.clone()));
    intt(&mut last);
    stream.enqueue(Item::FriPolynomial(Polynomial::new(last)));

    // The first round is opened at the indices, and then every round at their opposites.
    let indices = stream.sample_indices(domain.length, fri.num_collinearity_checks);
    stream.enqueue(response(gpu, &earlier[0], &indices)?);
    for (round, tree) in earlier.iter().enumerate() {
        let length = domain.length >> round;
        let opposites = Vec::from_iter(indices.iter().map(|it| (it + length / 2) % length));
        stream.enqueue(response(gpu, tree, &opposites)?);
    }
    Ok(indices)
}

/// The value at the challenge of the line through (x, f(x)) and (−x, f(−x)).
/// The points are dealt out to the parts in turn, so x and −x lie half a part apart.
fn fold(gpu: &ProofGpu, parts: &[Matrix], points: Coset, challenge: Cubic) -> Result<Matrix> {
    let graph = Graph::new();
    let here = graph.cubic(0);
    let opposite = graph.cubic(1);
    let one_half = Base::new(2).inverse();
    let value = (here + opposite) * graph.constant(one_half)
        + (here - opposite) * graph.point() * graph.constant(challenge * one_half);

    let folded = gpu.matrix(3, points.length / 2)?;
    for (index, part) in parts.iter().enumerate() {
        let half = part.height / 2;
        let sources = [0, half].map(|first| part.view().rows(first, half));
        let target = folded.view().part(index, parts.len());
        let inverses = Points::Of(points.part(index, parts.len()).inverse());
        map_rows(gpu, &sources, &[value], &[target], inverses)?;
    }
    Ok(folded)
}

fn response(gpu: &ProofGpu, tree: &Tree, indices: &[usize]) -> Result<Item> {
    let (leaves, auth_structure) = tree.open(gpu, indices)?;
    let value = |Digest([a, b, c, ..]): Digest| Cubic::new([a, b, c]);
    let revealed_leaves = leaves.into_iter().map(value).collect();
    Ok(Item::FriResponse(FriResponse {
        auth_structure,
        revealed_leaves,
    }))
}
