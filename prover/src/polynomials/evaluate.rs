//! The values of a table's polynomials at a few points.
//!
//! In bit-reversed order, coefficient b of block a has the exponent rev(b)·blocks + rev(a). So the
//! GPU weighs every block with the same powers, and the host adds up the blocks.

use super::Polynomials;
use crate::Result;
use crate::field::{Base, Cubic, reversed};
use crate::gpu::{Dock, Gpu, Job, Matrix, Shader};
use num_traits::{ConstOne, ConstZero};
use rayon::prelude::*;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use triton_vm::twenty_first::math::traits::ModPowU64;

/// The longest block. Its powers of 80 points should stay in a card's cache.
const BLOCK: usize = 1 << 14;
/// The most blocks of one submission.
const LONGEST_RUN: usize = 1024;

/// For each point, the value of each polynomial.
pub(crate) fn evaluate(
    gpu: &Gpu,
    table: &[Polynomials],
    points: &[Cubic],
) -> Result<Vec<Vec<Cubic>>> {
    let mut powers: HashMap<usize, Powers> = HashMap::new();
    let mut rows = vec![Vec::new(); points.len()];
    let dock = Dock::new(gpu, table.iter().map(|group| &group.low))?;
    for group in table {
        let mut values_of = |matrix: &Matrix| match powers.entry(matrix.height) {
            Entry::Occupied(known) => known.get().values(gpu, matrix, &dock),
            Entry::Vacant(new) => new
                .insert(Powers::new(gpu, points, matrix.height)?)
                .values(gpu, matrix, &dock),
        };
        let parts = values_of(&group.low)?
            .into_iter()
            .zip(values_of(&group.high)?);
        for ((row, point), (low, high)) in rows.iter_mut().zip(points).zip(parts) {
            let shift = point.mod_pow_u64(group.low.height as u64);
            row.extend(
                low.into_iter()
                    .zip(high)
                    .map(|(low, high)| low + shift * high),
            );
        }
    }
    Ok(rows)
}

/// The points' powers, for columns of one height.
struct Powers {
    /// 1 if every point is in the base field, and else 3.
    limbs: usize,
    /// A list for each limb of each point, and then zeros up to a multiple of four lists.
    in_block: Matrix,
    of_blocks: Vec<Vec<Cubic>>,
}

fn reversed_powers(point: Cubic, length: usize) -> Vec<Cubic> {
    let powers = std::iter::successors(Some(Cubic::ONE), |&it| Some(it * point));
    let powers: Vec<Cubic> = powers.take(length).collect();
    (0..length)
        .map(|index| powers[reversed(index, length)])
        .collect()
}

impl Powers {
    fn new(gpu: &Gpu, points: &[Cubic], height: usize) -> Result<Self> {
        let limbs = if points.iter().all(|it| it.unlift().is_some()) {
            1
        } else {
            3
        };
        let (length, blocks) = (height.min(BLOCK), height.div_ceil(BLOCK));
        let mut words = vec![0; (limbs * points.len()).next_multiple_of(4) * length];
        words
            .par_chunks_mut(limbs * length)
            .zip(points)
            .for_each(|(lists, point)| {
                let powers = reversed_powers(point.mod_pow_u64(blocks as u64), length);
                for (index, word) in lists.iter_mut().enumerate() {
                    *word = powers[index % length].coefficients[index / length].raw_u64();
                }
            });
        Ok(Self {
            limbs,
            in_block: gpu.list(&words)?,
            of_blocks: points
                .iter()
                .map(|&it| reversed_powers(it, blocks))
                .collect(),
        })
    }

    /// For each point, the value of each column.
    fn values(&self, gpu: &Gpu, matrix: &Matrix, dock: &Dock<'_>) -> Result<Vec<Vec<Cubic>>> {
        let (length, blocks) = (matrix.height.min(BLOCK), matrix.height.div_ceil(BLOCK));
        let (vectors, lists) = (matrix.width * blocks, self.in_block.height / length);
        let dots = gpu.matrix(1, vectors * lists)?;
        let on_card = dock.fetch(matrix);
        for first in (0..vectors).step_by(LONGEST_RUN) {
            let job = Job::new(&[], &[length, first, vectors, lists]);
            let workgroups = [lists / 4, (vectors - first).min(LONGEST_RUN).div_ceil(4)];
            gpu.dispatch(
                Shader::Dots,
                job,
                &[on_card, &self.in_block, &dots],
                workgroups,
            );
        }
        let dots = gpu.download(&[dots.view()])?;
        let limb_count = self.limbs;
        let at_point = |(point, powers): (usize, &Vec<Cubic>)| {
            let term = |(block, &power): (&[Base], &Cubic)| {
                let mut limbs = [Base::ZERO; 3];
                limbs[..limb_count].copy_from_slice(&block[point * limb_count..][..limb_count]);
                Cubic::new(limbs) * power
            };
            let value = |column: &[Base]| column.chunks(lists).zip(powers).map(term).sum();
            dots.chunks(blocks * lists).map(value).collect()
        };
        Ok(self
            .of_blocks
            .par_iter()
            .enumerate()
            .map(at_point)
            .collect())
    }
}
