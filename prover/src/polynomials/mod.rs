//! Polynomials that stay on the GPU: transforms, sums, values at points and Merkle commitments.
//!
//! A *table* is a list of [`Polynomials`], each of which is a *group* of columns that share a
//! buffer. A cubic polynomial takes three columns.
//!
//! Coefficients are stored in *bit-reversed order*: coefficient i is in the row whose index has the
//! bits of i reversed. A transform takes that order to values in their natural order and back, so
//! no pass is spent on reordering.

mod commit;
mod evaluate;
mod ntt;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use commit::{commit, order_leaves, order_scratch};
pub(crate) use evaluate::{evaluate, values_on_small_coset};
pub(crate) use ntt::{Transform, transform_table};
pub(crate) use tree::Tree;

use crate::Result;
use crate::field::{Base, Cubic, reversed};
use crate::gpu::{Matrix, Place, ProofGpu, View};
use crate::rows::{Graph, Points, map_rows};

/// A group of polynomials. Each column stands for `low + x^N·high`, where N is the height of `low`.
///
/// A randomised column has only a few coefficients more than N. Keeping those apart lets the
/// transforms have N points and not 2N: on a coset of N points, x^N is a constant.
///
/// Both parts hold coefficients in bit-reversed order, and `high` is no taller than `low`. After a
/// transform in place, `low` holds the whole polynomial's values on a coset instead. `high` stays
/// as it is, which lets the opposite transform recover `low`.
pub(crate) struct Polynomials {
    pub(crate) low: Matrix,
    pub(crate) high: Matrix,
}

impl Polynomials {
    pub(crate) fn zeros(
        gpu: &ProofGpu,
        width: usize,
        height: usize,
        high_height: usize,
    ) -> Result<Self> {
        Ok(Self {
            low: gpu.matrix(width, height)?,
            high: gpu.matrix(width, high_height)?,
        })
    }

    /// A table of zeros, in groups of the plan's width. The low parts of the first `spilled`
    /// columns are in the host's memory.
    pub(crate) fn table(
        gpu: &ProofGpu,
        width: usize,
        height: usize,
        high_height: usize,
        spilled: usize,
    ) -> Result<Vec<Self>> {
        let mut table = Vec::new();
        for (place, width) in groups(gpu, width, spilled) {
            table.push(Self {
                low: gpu.matrix_at(place, width, height)?,
                high: gpu.matrix(width, high_height)?,
            });
        }
        Ok(table)
    }

    /// Tells the pool that [`Self::table`] will be called with these sizes, so that it can allocate
    /// the low parts ahead.
    pub(crate) fn order_table(gpu: &ProofGpu, width: usize, height: usize, spilled: usize) {
        for (place, width) in groups(gpu, width, spilled) {
            gpu.order(place, width, height);
        }
    }

    pub(crate) fn highs(table: &[Self]) -> Vec<View<'_>> {
        table.iter().map(|group| group.high.view()).collect()
    }

    pub(crate) fn lows(table: &[Self]) -> Vec<View<'_>> {
        table.iter().map(|group| group.low.view()).collect()
    }

    /// The sum of the table's columns, each times its weight, as one cubic polynomial. The table
    /// holds coefficients.
    pub(crate) fn combine(gpu: &ProofGpu, table: &[Self], weights: &[Cubic]) -> Result<Self> {
        let tallest_high = table
            .iter()
            .map(|group| group.high.height)
            .fold(1, usize::max);
        let sum = Self::zeros(gpu, 3, table[0].low.height, tallest_high)?;
        let mut weights = weights.iter().copied();
        for group in table {
            let graph = Graph::new();
            // The first three slots hold the sum so far, and the group's columns follow.
            let columns = (0..group.low.width).map(|column| graph.cell(3 + column, false, false));
            let value = graph.cubic(0) + graph.weighted(columns, &mut weights);
            for (sum, part) in [(&sum.low, &group.low), (&sum.high, &group.high)] {
                // In bit-reversed order, a shorter part's coefficients lie evenly spread over the
                // rows of a taller one.
                let sum = sum.view().part(0, sum.height / part.height);
                map_rows(gpu, &[sum, part.view()], &[value], &[sum], Points::Unused)?;
            }
        }
        Ok(sum)
    }
}

/// The place and the width of each group of a table.
fn groups(gpu: &ProofGpu, width: usize, spilled: usize) -> impl Iterator<Item = (Place, usize)> {
    let group_width = gpu.plan.group_width;
    (0..width).step_by(group_width).map(move |first| {
        let place = if first < spilled {
            Place::Host
        } else {
            Place::Card
        };
        (place, group_width.min(width - first))
    })
}

/// Stores coefficients, in bit-reversed order, in targets that stand side by side and hold zeros.
/// Row i of `rows` has coefficient i of each column. There may be fewer rows than the targets have.
pub(crate) fn upload_coefficients(
    gpu: &ProofGpu,
    rows: &[Base],
    targets: &[View<'_>],
) -> Result<()> {
    let width = View::total_width(targets);
    // In bit-reversed order, the lowest `length` coefficients lie evenly spread over a column.
    let length = (rows.len() / width).next_power_of_two();
    let step = targets[0].height / length;
    let places = Vec::from_iter(targets.iter().map(|it| it.part(0, step)));
    gpu.upload_from(&places, &|first_place, cells| {
        for (place, row) in (first_place..).zip(cells.chunks_mut(width)) {
            if let Some(coefficients) = rows.chunks(width).nth(reversed(place, length)) {
                row.copy_from_slice(coefficients);
            }
        }
    })
}
