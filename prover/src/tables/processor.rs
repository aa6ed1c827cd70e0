//! The program table and the processor table.

use super::{Writer, row};
use crate::field::Base;
use crate::{Result, Trace};
use num_traits::ConstOne;
use triton_vm::air::table::{PROCESSOR_TABLE_END, PROCESSOR_TABLE_START};
use triton_vm::air::table_column::{MasterMainColumn, ProcessorMainColumn, ProgramMainColumn};
use triton_vm::prelude::tip5::RATE;
use triton_vm::twenty_first::math::traits::Inverse;

const WIDTH: usize = PROCESSOR_TABLE_END - PROCESSOR_TABLE_START;

impl Trace {
    pub(crate) fn processor_cell(&self, cycle: usize, column: ProcessorMainColumn) -> Base {
        self.processor[cycle * WIDTH + column.main_index()]
    }
}

pub(super) fn write_program(writer: &Writer<'_>, trace: &Trace) -> Result<()> {
    use ProgramMainColumn::*;
    let inverses: [Base; RATE] =
        std::array::from_fn(|it| Base::from(RATE - 1 - it).inverse_or_zero());
    let flag = |is_set: bool| Base::from(u8::from(is_set));
    writer.generate::<7>(Address, 0..writer.height, |address| {
        row([
            (Address, address.into()),
            (Instruction, trace.padded_program(address)),
            (
                LookupMultiplicity,
                trace.visits.get(address).copied().unwrap_or(0).into(),
            ),
            (IndexInChunk, (address % RATE).into()),
            (MaxMinusIndexInChunkInv, inverses[address % RATE]),
            (IsHashInputPadding, flag(address >= trace.program.len())),
            (
                IsTablePadding,
                flag(address >= trace.padded_program_length()),
            ),
        ])
    })
}

/// All but the count of clock jumps, which comes from the memory tables. The padding repeats the
/// last row while the clock runs on.
pub(super) fn write_processor(writer: &Writer<'_>, trace: &Trace) -> Result<()> {
    use ProcessorMainColumn::{CLK, IsPadding};
    writer.write(CLK, 0..trace.cycles, &trace.processor, WIDTH)?;
    let mut padding = trace.processor[trace.processor.len() - WIDTH..].to_vec();
    padding[IsPadding.main_index()] = Base::ONE;
    writer.pad(CLK, trace.cycles, &padding)?;
    writer.generate(CLK, trace.cycles..writer.height, |clock| [clock.into()])
}
