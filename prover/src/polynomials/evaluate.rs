//! The values of a table's polynomials at a few points, with no transform.
//!
//! Cut a column of bit-reversed coefficients into equal *blocks* of rows. Coefficient b of block a
//! then has the exponent rev(b)·blocks + rev(a), where rev reverses an index's bits. So the GPU
//! takes the dot product of every block with the same *weights*, the powers of x^blocks. That
//! leaves a short polynomial with one coefficient for each block, which the host evaluates at x.

use super::Polynomials;
use crate::Result;
use crate::field::{Base, Coset, Cubic, reversed};
use crate::gpu::params::DotsParams;
use crate::gpu::{Dock, Matrix, ProofGpu, ShaderCall};
use num_traits::{ConstOne, ConstZero};
use rayon::prelude::*;
use std::borrow::Borrow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::MulAssign;
use triton_vm::twenty_first::math::ntt::ntt;
use triton_vm::twenty_first::math::traits::ModPowU64;

/// The most rows of a block. The weights of all 80 opened points should stay in a card's cache.
const BLOCK: usize = 1 << 14;
/// The most coefficients that one dispatch reads, which keeps each submission short.
const LONGEST_RUN: usize = 1 << 24;
/// `dots.wgsl` takes this many blocks, and this many lists of weights, in each workgroup.
const TILE: usize = 4;

/// Returns a row for each point, with the value there of each column. The table holds coefficients.
///
/// If the groups are passed by value, each is dropped as soon as the commands that read it are
/// recorded, so that its memory can be freed while the card works on the next.
pub(crate) fn evaluate(
    gpu: &ProofGpu,
    table: Vec<impl Borrow<Polynomials>>,
    points: &[Cubic],
) -> Result<Vec<Vec<Cubic>>> {
    let height = table[0].borrow().low.height;
    let dock = Dock::new(gpu, table.iter().map(|group| &group.borrow().low))?;
    let mut by_height: HashMap<usize, Weights> = HashMap::new();
    let mut layouts = Vec::new();
    let mut sums = Vec::new();
    for group in table {
        let Polynomials { low, high } = group.borrow();
        for matrix in [low, high] {
            let weights = match by_height.entry(matrix.height) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let blocks = matrix.height.div_ceil(BLOCK);
                    new.insert(Weights::new(gpu, points, matrix.height, blocks)?)
                }
            };
            layouts.push(weights.layout);
            sums.push(weights.block_sums(gpu, matrix, &dock)?);
        }
    }
    let words = gpu.download_columns(&sums)?;

    let mut unread = &words[..];
    let mut parts = Vec::new();
    for (layout, sums) in layouts.into_iter().zip(&sums) {
        let (own, rest) = unread.split_at(sums.height);
        parts.push((layout, own));
        unread = rest;
    }
    let values_of = |(layout, sums): (SumsLayout, &[Base])| layout.values(sums, points);
    let values: Vec<_> = parts.into_par_iter().map(values_of).collect();

    // `values` has each group's low part and then its high part. Join them as low + x^N·high.
    let mut rows = vec![Vec::new(); points.len()];
    for (index, (row, point)) in rows.iter_mut().zip(points).enumerate() {
        let shift = point.mod_pow_u64(height as u64);
        for [lows, highs] in values.as_chunks().0 {
            let parts = lows[index].iter().zip(&highs[index]);
            row.extend(parts.map(|(&low, &high)| low + shift * high));
        }
    }
    Ok(rows)
}

/// For each column of the matrices, its values on a coset of few points. The matrices hold
/// bit-reversed coefficients, and all that are taller than the coset must be of one height.
///
/// A column is cut into as many blocks as the coset has points, so x^blocks is the same all over
/// the coset. One list of weights then gives the column's *remainder*: a polynomial with one
/// coefficient for each point, and the same values on the coset. The host transforms that.
pub(crate) fn values_on_small_coset(
    gpu: &ProofGpu,
    matrices: &[&Matrix],
    coset: Coset,
) -> Result<Vec<Vec<Base>>> {
    let tallest = matrices.iter().map(|it| it.height);
    let tallest = tallest.fold(coset.length, usize::max);
    let weights = Weights::new(gpu, &[coset.offset.lift()], tallest, coset.length)?;
    let dock = Dock::new(gpu, matrices.iter().copied())?;
    let mut folded = Vec::new();
    for matrix in matrices {
        let is_tall = matrix.height > coset.length;
        let sums = is_tall.then(|| weights.block_sums(gpu, matrix, &dock));
        folded.push(sums.transpose()?);
    }

    // A matrix that is no taller than the coset is its own remainder.
    let mut remainders = Vec::new();
    let mut lengths = Vec::new();
    for (matrix, sums) in matrices.iter().zip(&folded) {
        let length = matrix.height.min(coset.length);
        lengths.extend(std::iter::repeat_n(length, matrix.width));
        match sums {
            Some(sums) => remainders.push(sums.rows_from(0, TILE).columns(0, 1)),
            None => remainders.push(matrix.rows_from(0, 1)),
        }
    }
    let words = gpu.download(&remainders)?;

    let mut unread = &words[..];
    let mut columns = Vec::new();
    for length in lengths {
        let (own, rest) = unread.split_at(length);
        columns.push(own);
        unread = rest;
    }
    let offset_powers = powers(coset.offset, coset.length);
    let on_coset = |remainder: &[Base]| {
        let mut values = vec![Base::ZERO; coset.length];
        for (place, &coefficient) in remainder.iter().enumerate() {
            let degree = reversed(place, remainder.len());
            values[degree] = coefficient * offset_powers[degree];
        }
        ntt(&mut values);
        values
    };
    Ok(columns.into_par_iter().map(on_coset).collect())
}

/// 1, point, point² and so on, `length` in all.
fn powers<T: Copy + ConstOne + MulAssign>(point: T, length: usize) -> Vec<T> {
    let mut power = T::ONE;
    let mut powers = Vec::with_capacity(length);
    for _ in 0..length {
        powers.push(power);
        power *= point;
    }
    powers
}

/// The first `length` powers of a point, in bit-reversed order.
fn reversed_powers<T: Copy + ConstOne + MulAssign>(point: T, length: usize) -> Vec<T> {
    let powers = powers(point, length);
    Vec::from_iter((0..length).map(|index| powers[reversed(index, length)]))
}

/// How the dot products of a matrix's blocks lie in their buffer: by column, then by block, then by
/// point and limb. A *limb* is one of the three base elements of a cubic one.
#[derive(Clone, Copy)]
struct SumsLayout {
    /// The blocks of each column.
    blocks: usize,
    /// The lists of weights, and so the sums of each block. There is one for each limb of each
    /// point, padded to a multiple of `TILE`.
    lists: usize,
    /// The limbs of each point: 1 if every point is in the base field, and else 3.
    limbs: usize,
}

impl SumsLayout {
    /// Finishes the evaluation from the blocks' sums. Returns, for each point, each column's value.
    fn values(self, sums: &[Base], points: &[Cubic]) -> Vec<Vec<Cubic>> {
        let at_point = |(index, &point): (usize, &Cubic)| {
            let powers = reversed_powers(point, self.blocks);
            let term = |(block, &power): (&[Base], &Cubic)| {
                let sum = &block[index * self.limbs..];
                match self.limbs {
                    1 => power * sum[0],
                    _ => power * Cubic::new([sum[0], sum[1], sum[2]]),
                }
            };
            let value = |column: &[Base]| column.chunks(self.lists).zip(&powers).map(term).sum();
            sums.chunks(self.blocks * self.lists).map(value).collect()
        };
        points.par_iter().enumerate().map(at_point).collect()
    }
}

/// The weights within a block, for columns of one height.
struct Weights {
    layout: SumsLayout,
    /// A list for each limb of each point, and then lists of zeros.
    lists: Matrix,
}

impl Weights {
    fn new(gpu: &ProofGpu, points: &[Cubic], height: usize, blocks: usize) -> Result<Self> {
        let are_in_base_field = points.iter().all(|it| it.unlift().is_some());
        let limbs = if are_in_base_field { 1 } else { 3 };
        let layout = SumsLayout {
            blocks,
            lists: (limbs * points.len()).next_multiple_of(TILE),
            limbs,
        };
        let length = height / blocks;
        let fill = |(lists, point): (&mut [u64], &Cubic)| {
            let step = point.mod_pow_u64(blocks as u64);
            let powers = match step.unlift() {
                Some(step) => Vec::from_iter(reversed_powers(step, length).iter().map(Base::lift)),
                None => reversed_powers(step, length),
            };
            for (limb, list) in lists.chunks_mut(length).enumerate() {
                for (word, power) in list.iter_mut().zip(&powers) {
                    *word = power.coefficients[limb].raw_u64();
                }
            }
        };
        let mut words = vec![0; layout.lists * length];
        let by_point = words.par_chunks_mut(limbs * length).zip(points);
        by_point.for_each(fill);
        Ok(Self {
            layout,
            lists: gpu.list(&words)?,
        })
    }

    /// Has the GPU take the dot product of each block of the matrix with each list. Returns the
    /// sums as one column, laid out as `self.layout` says.
    fn block_sums(&self, gpu: &ProofGpu, matrix: &Matrix, dock: &Dock<'_>) -> Result<Matrix> {
        let SumsLayout { blocks, lists, .. } = self.layout;
        let length = self.lists.height / lists;
        assert_eq!(matrix.height, length * blocks);
        let vector_count = matrix.width * blocks;
        let sums = gpu.matrix(1, vector_count * lists)?;
        let on_card = dock.fetch(matrix);
        let run = LONGEST_RUN / length;
        for first_vector in (0..vector_count).step_by(run) {
            let params = DotsParams {
                length: length as u32,
                first_vector: first_vector as u32,
                vector_count: vector_count as u32,
                list_count: lists as u32,
            };
            let vectors = run.min(vector_count - first_vector);
            let workgroups = [lists / TILE, vectors.div_ceil(TILE)];
            let call = ShaderCall::Dots {
                params,
                vectors: on_card,
                weights: &self.lists,
                dots: &sums,
            };
            gpu.dispatch(call, workgroups);
        }
        Ok(sums)
    }
}
