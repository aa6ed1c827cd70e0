//! Polynomials that stay on the GPU: transforms, sums, values at points and Merkle commitments.

mod commit;
mod evaluate;
mod ntt;
#[cfg(test)]
mod tests;

pub(crate) use commit::{Tree, commit};
pub(crate) use evaluate::evaluate;
pub(crate) use ntt::Transform;

use crate::Result;
use crate::field::{Base, Cubic, reversed};
use crate::gpu::{Gpu, Matrix, View};
use crate::rows::{Graph, Points, map_rows};
use num_traits::ConstZero;
use rayon::prelude::*;

/// The most polynomials in one buffer. A sponge takes ten columns at a time, and a cubic
/// polynomial is three.
pub(crate) const GROUP: usize = 30;

/// A column stands for `low + x^N·high`, where N is the height of `low`.
///
/// Both hold coefficients in bit-reversed order, and `high` is no taller than `low`. Between two
/// transforms in place, `low` holds the polynomial's values on a coset.
pub(crate) struct Polynomials {
    pub(crate) low: Matrix,
    pub(crate) high: Matrix,
}

impl Polynomials {
    pub(crate) fn zeros(
        gpu: &Gpu,
        width: usize,
        height: usize,
        high_height: usize,
    ) -> Result<Self> {
        Ok(Self {
            low: gpu.matrix(width, height)?,
            high: gpu.matrix(width, high_height)?,
        })
    }

    /// Zeros, in groups that may be spilled.
    pub(crate) fn table(
        gpu: &Gpu,
        width: usize,
        height: usize,
        high_height: usize,
    ) -> Result<Vec<Self>> {
        let group = |first: usize| {
            let width = GROUP.min(width - first);
            Ok(Self {
                low: gpu.matrix_that_may_spill(width, height)?,
                high: gpu.matrix(width, high_height)?,
            })
        };
        (0..width).step_by(GROUP).map(group).collect()
    }

    pub(crate) fn lows(table: &[Self]) -> Vec<View<'_>> {
        table.iter().map(|group| group.low.view()).collect()
    }

    /// One cubic polynomial: the sum of each of the table's times its weight.
    pub(crate) fn combine(gpu: &Gpu, table: &[Self], weights: &[Cubic]) -> Result<Self> {
        let tallest_high = table
            .iter()
            .map(|group| group.high.height)
            .fold(1, usize::max);
        let sum = Self::zeros(gpu, 3, table[0].low.height, tallest_high)?;
        let mut weights = weights.iter().copied();
        for group in table {
            let graph = Graph::new();
            let columns = (0..group.low.width).map(|column| graph.cell(3 + column, false, false));
            let value = graph.cubic(0) + graph.weighted(columns, &mut weights);
            for (sum, part) in [(&sum.low, &group.low), (&sum.high, &group.high)] {
                let sum = sum.view().part(0, sum.height / part.height);
                map_rows(gpu, &[sum, part.view()], &[value], &[sum], Points::Unused)?;
            }
        }
        Ok(sum)
    }
}

/// Rows of coefficients in bit-reversed order, with zeros up to a power of two of them.
pub(crate) fn bit_reversed(rows: &[Base], width: usize) -> Vec<Base> {
    let length = (rows.len() / width).next_power_of_two();
    let mut shuffled = vec![Base::ZERO; length * width];
    shuffled
        .par_chunks_mut(width)
        .enumerate()
        .for_each(|(index, row)| {
            if let Some(coefficients) = rows.chunks(width).nth(reversed(index, length)) {
                row.copy_from_slice(coefficients);
            }
        });
    shuffled
}

/// Stores coefficients in targets that hold zeros. Row i of `rows` has coefficient i of each column.
pub(crate) fn upload_coefficients(gpu: &Gpu, rows: &[Base], targets: &[View<'_>]) -> Result<()> {
    let width = View::total_width(targets);
    let rows = bit_reversed(rows, width);
    let step = targets[0].height / (rows.len() / width);
    gpu.upload(
        &rows,
        &Vec::from_iter(targets.iter().map(|it| it.part(0, step))),
    )
}
