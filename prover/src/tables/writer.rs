//! Uploads the rows of the nine tables, each to its own columns of the main table.

use crate::Result;
use crate::field::Base;
use crate::gpu::{ProofGpu, View};
use crate::polynomials::Polynomials;
use num_traits::ConstZero;
use std::ops::Range;
use triton_vm::air::table_column::MasterMainColumn;

/// Writes to the main table on the GPU, which starts as zeros. A later write replaces an earlier
/// one.
pub(super) struct TableWriter<'a> {
    pub(super) gpu: &'a ProofGpu,
    columns: Vec<View<'a>>,
    pub(super) height: usize,
}

impl<'a> TableWriter<'a> {
    pub(super) fn new(gpu: &'a ProofGpu, table: &'a [Polynomials]) -> Self {
        Self {
            gpu,
            columns: Polynomials::lows(table),
            height: table[0].low.height,
        }
    }

    /// Views of these rows of `width` columns from `first` on. They may lie in several groups.
    fn targets(
        &self,
        first: impl MasterMainColumn,
        width: usize,
        rows: Range<usize>,
    ) -> Vec<View<'a>> {
        let first = first.master_main_index();
        let columns = View::select(&self.columns, first..first + width);
        Vec::from_iter(columns.iter().map(|it| it.rows(rows.start, rows.len())))
    }

    /// Has all cores make these rows of the `WIDTH` columns from `first` on. `batch` is given the
    /// index of a row in the table, and zeros for that row and some after it, which it fills.
    pub(super) fn generate_batches<const WIDTH: usize>(
        &self,
        first: impl MasterMainColumn,
        rows: Range<usize>,
        batch: impl Fn(usize, &mut [[Base; WIDTH]]) + Sync,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let targets = self.targets(first, WIDTH, rows.clone());
        self.gpu.upload_from(&targets, &|first_row, cells| {
            batch(rows.start + first_row, cells.as_chunks_mut().0);
        })
    }

    /// Like [`Self::generate_batches`], with a function that makes one row from its index in the
    /// table.
    pub(super) fn generate<const WIDTH: usize>(
        &self,
        first: impl MasterMainColumn,
        rows: Range<usize>,
        row: impl Fn(usize) -> [Base; WIDTH] + Sync,
    ) -> Result<()> {
        self.generate_batches(first, rows, |first_row, batch| {
            for (index, cells) in (first_row..).zip(batch) {
                *cells = row(index);
            }
        })
    }

    /// Writes `row` to the columns from `first` on, in every row from `start` to the table's end.
    pub(super) fn pad(
        &self,
        first: impl MasterMainColumn,
        start: usize,
        row: &[Base],
    ) -> Result<()> {
        if start == self.height {
            return Ok(());
        }
        let targets = self.targets(first, row.len(), start..self.height);
        self.gpu.upload_repeated(row, &targets)
    }
}

/// A row of one of the nine tables, with these cells, and zeros in its other columns.
pub(super) fn row<C: MasterMainColumn, const WIDTH: usize>(
    cells: impl IntoIterator<Item = (C, Base)>,
) -> [Base; WIDTH] {
    let mut row = [Base::ZERO; WIDTH];
    for (column, value) in cells {
        row[column.main_index()] = value;
    }
    row
}
