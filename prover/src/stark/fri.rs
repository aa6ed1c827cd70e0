//! FRI: shows that the codeword, 8N values on the domain, is close to those of a polynomial of
//! degree below 2N.
//!
//! Write f(x) as even(x²) + x·odd(x²). A round commits to f, samples a challenge c, and *folds* f
//! into even + c·odd. That has half the degree, on half as many points. If f was far from every
//! polynomial within its bound, the folded values almost surely are too.
//!
//! Triton VM stops folding at a bound of 128, the least power of two above the 80 queries. A
//! codeword that short is cheaper to check whole than by Merkle paths. So there are log₂(2N) − 7
//! rounds, which is at least three. The last codeword has 4 · 128 = 512 values, and is sent whole,
//! with its polynomial.
//!
//! The verifier then picks 80 points, and checks each fold at each of them. The values are four
//! times as many as the coefficients, so a false codeword is conjectured to pass one such query
//! with a chance of about 1/4, and all of them with 2^−160.
//!
//! A leaf of FRI's trees is not hashed. It is a cubic value's three words and two zeros, and only
//! the three words are stored.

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

/// Sends FRI's part of the proof. `codeword` has a matrix for each coset of the domain. Returns the
/// indices in the domain that the verifier asks about.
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

    // The queries are sampled only now that every round is committed to. To check a fold, the
    // verifier needs f(x) and f(−x), and −x lies half a codeword from x. It gets f(x) from the fold
    // before. So only the first round is opened at the indices themselves, and then every round at
    // their opposites.
    let indices = stream.sample_indices(domain.length, fri.num_collinearity_checks);
    stream.enqueue(response(gpu, &earlier[0], &indices)?);
    for (round, tree) in earlier.iter().enumerate() {
        let length = domain.length >> round;
        let opposites = Vec::from_iter(indices.iter().map(|it| (it + length / 2) % length));
        stream.enqueue(response(gpu, tree, &opposites)?);
    }
    Ok(indices)
}

/// Folds a codeword on `points` into one of half the length, on their squares. The new value at x²
/// is that of the line through (x, f(x)) and (−x, f(−x)) at the challenge c:
///
/// ```text
/// (f(x) + f(−x)) / 2 + c·(f(x) − f(−x)) / 2x
/// ```
///
/// The points are dealt out to the parts in turn, so x and −x lie in one part, half of it apart.
fn fold(gpu: &ProofGpu, parts: &[Matrix], points: Coset, challenge: Cubic) -> Result<Matrix> {
    let graph = Graph::new();
    let here = graph.cubic(0);
    let opposite = graph.cubic(1);
    let one_half = Base::new(2).inverse();
    // Each row is given 1/x as its point, so no row needs an inversion.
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

/// The values of one round's codeword at these indices, and the nodes that prove them.
fn response(gpu: &ProofGpu, tree: &Tree, indices: &[usize]) -> Result<Item> {
    let (leaves, auth_structure) = tree.open(gpu, indices)?;
    let value = |Digest([a, b, c, ..]): Digest| Cubic::new([a, b, c]);
    let revealed_leaves = leaves.into_iter().map(value).collect();
    Ok(Item::FriResponse(FriResponse {
        auth_structure,
        revealed_leaves,
    }))
}
