//! The original columns of the main table, as Triton VM's specification defines them. The host
//! makes their rows from a [`Trace`], and uploads them.
//!
//! They are nine tables side by side, each padded to the same height. The processor table has a row
//! for each cycle. The other eight each vouch for something that it relies on: the program, the
//! three memories, hashing with its two lookup tables, and operations on 32-bit numbers.

mod hash;
mod memory;
mod processor;
mod u32;

pub(crate) use u32::section_height as u32_section_height;

use crate::field::Base;
use crate::gpu::{ProofGpu, View};
use crate::polynomials::Polynomials;
use crate::{Result, Trace};
use num_traits::ConstZero;
use std::ops::Range;
use std::sync::OnceLock;
use triton_vm::air::table_column::MasterMainColumn;

/// Writes to the main table on the GPU, which starts as zeros. A later write replaces an earlier
/// one.
struct TableWriter<'a> {
    gpu: &'a ProofGpu,
    columns: Vec<View<'a>>,
    height: usize,
}

impl<'a> TableWriter<'a> {
    fn new(gpu: &'a ProofGpu, table: &'a [Polynomials]) -> Self {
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
    fn generate_batches<const WIDTH: usize>(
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
    fn generate<const WIDTH: usize>(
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
    fn pad(&self, first: impl MasterMainColumn, start: usize, row: &[Base]) -> Result<()> {
        if start == self.height {
            return Ok(());
        }
        let targets = self.targets(first, row.len(), start..self.height);
        self.gpu.upload_repeated(row, &targets)
    }
}

/// A row of one of the nine tables, with these cells, and zeros in its other columns.
fn row<C: MasterMainColumn, const WIDTH: usize>(
    cells: impl IntoIterator<Item = (C, Base)>,
) -> [Base; WIDTH] {
    let mut row = [Base::ZERO; WIDTH];
    for (column, value) in cells {
        row[column.main_index()] = value;
    }
    row
}

/// Calls `allocate` for a main table of this height, fills its original columns, and returns it.
///
/// The memory tables take longest to prepare, so other cores start on them before anything else,
/// even the allocation.
pub(crate) fn fill(
    gpu: &ProofGpu,
    trace: &Trace,
    height: usize,
    allocate: impl FnOnce() -> Result<Vec<Polynomials>>,
) -> Result<Vec<Polynomials>> {
    let memories = OnceLock::new();
    let table = rayon::in_place_scope(|scope| {
        scope.spawn(|_| {
            memories.get_or_init(|| memory::Memories::new(trace, height));
        });
        let table = allocate().and_then(|table| {
            write_all_but_memories(&TableWriter::new(gpu, &table), trace)?;
            // Use the wait for the memory tables to allocate the buffers of later stages.
            while memories.get().is_none() && gpu.fill_an_order() {}
            Ok(table)
        });
        gpu.monitor.on_host();
        table
    })?;
    gpu.monitor.on_gpu();
    let memories = memories.get().expect("a scope waits for its tasks");
    memories.write(&TableWriter::new(gpu, &table), trace)?;
    Ok(table)
}

fn write_all_but_memories(writer: &TableWriter<'_>, trace: &Trace) -> Result<()> {
    processor::write_program(writer, trace)?;
    processor::write_processor(writer, trace)?;
    hash::write_hash(writer, trace)?;
    hash::write_lookups(writer, trace)?;
    u32::write(writer, trace)
}
