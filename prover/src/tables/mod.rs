//! The original main columns, as Triton VM's specification defines them: nine tables side by side,
//! each padded to the same height.

mod hash;
mod memory;
mod processor;
mod u32;

pub(crate) use u32::section_height as u32_section_height;

use crate::field::Base;
use crate::gpu::{Gpu, View};
use crate::{Result, Trace};
use num_traits::ConstZero;
use rayon::prelude::*;
use std::ops::Range;
use triton_vm::air::table_column::MasterMainColumn;

/// The main table on the GPU, which starts as zeros. A later write replaces an earlier one.
struct Writer<'a> {
    gpu: &'a Gpu,
    columns: &'a [View<'a>],
    height: usize,
}

impl Writer<'_> {
    /// Writes rows that lie end to end, from a column on. One row repeats.
    fn write(
        &self,
        first: impl MasterMainColumn,
        rows: Range<usize>,
        cells: &[Base],
        width: usize,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let first = first.master_main_index();
        let columns = View::select(self.columns, first..first + width).into_iter();
        let targets: Vec<_> = columns.map(|it| it.rows(rows.start, rows.len())).collect();
        self.gpu.upload(cells, &targets)
    }

    /// Makes each of these rows from its index in the table, on all cores.
    fn generate<const WIDTH: usize>(
        &self,
        first: impl MasterMainColumn,
        rows: Range<usize>,
        row: impl Fn(usize) -> [Base; WIDTH] + Sync,
    ) -> Result<()> {
        let cells: Vec<[Base; WIDTH]> = rows.clone().into_par_iter().map(&row).collect();
        self.write(first, rows, cells.as_flattened(), WIDTH)
    }

    /// Repeats a row from this index to the bottom.
    fn pad(&self, first: impl MasterMainColumn, start: usize, row: &[Base]) -> Result<()> {
        self.write(first, start..self.height, row, row.len())
    }
}

/// A row of a table with these cells, and zeros in the rest.
fn row<C: MasterMainColumn, const WIDTH: usize>(
    cells: impl IntoIterator<Item = (C, Base)>,
) -> [Base; WIDTH] {
    let mut row = [Base::ZERO; WIDTH];
    for (column, value) in cells {
        row[column.main_index()] = value;
    }
    row
}

/// Fills the first columns of a main table.
pub(crate) fn upload(gpu: &Gpu, trace: &Trace, columns: &[View<'_>]) -> Result<()> {
    let height = columns[0].height;
    let writer = &Writer {
        gpu,
        columns,
        height,
    };
    std::thread::scope(|scope| {
        // The RAM's Bézout coefficients take longer than all else here.
        let ram = scope.spawn(|| memory::RamTable::new(trace));
        let mut jumps = memory::ClockJumps::new(height);
        processor::write_program(writer, trace)?;
        processor::write_processor(writer, trace)?;
        hash::write_hash(writer, trace)?;
        hash::write_lookups(writer, trace)?;
        u32::write(writer, trace)?;
        memory::write_op_stack(writer, trace, &mut jumps)?;
        memory::write_jump_stack(writer, trace, &mut jumps)?;
        let ram = ram
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        ram.write(writer, &mut jumps)?;
        jumps.write(writer)
    })
}
