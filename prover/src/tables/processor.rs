//! The program table, which has a row for each word of the program, and the processor table, which
//! has a row for each cycle.

use super::writer::{TableWriter, row};
use crate::field::{Base, inverses};
use crate::trace::Cycle;
use crate::{Result, Trace};
use num_traits::{ConstOne, ConstZero};
use std::ops::Range;
use triton_vm::air::table::{PROCESSOR_TABLE_END, PROCESSOR_TABLE_START};
use triton_vm::air::table_column::{MasterMainColumn, ProcessorMainColumn, ProgramMainColumn};
use triton_vm::isa::instruction::Instruction;
use triton_vm::prelude::tip5::RATE;
use triton_vm::twenty_first::math::traits::Inverse;

const WIDTH: usize = PROCESSOR_TABLE_END - PROCESSOR_TABLE_START;
const OPCODE_BITS: usize = 7;

impl Trace {
    /// The cycle in this row of the processor table. The rows of padding repeat the last cycle.
    pub(super) fn padded_cycle(&self, clock: usize) -> &Cycle {
        &self.cycles[clock.min(self.cycles.len() - 1)]
    }

    pub(crate) fn instruction_of(&self, cycle: &Cycle) -> Instruction {
        self.instructions[cycle.address as usize]
    }
}

pub(super) fn write_program(writer: &TableWriter<'_>, trace: &Trace) -> Result<()> {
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

/// Writes the processor table, but for its count of clock jumps, which comes with the memory
/// tables. The padding repeats the last row while the clock runs on.
pub(super) fn write_processor(writer: &TableWriter<'_>, trace: &Trace) -> Result<()> {
    use ProcessorMainColumn::{CLK, IsPadding};
    let count = trace.cycles.len();
    writer.generate_batches(CLK, 0..count, |first, rows| fill(trace, first, rows))?;
    let mut padding = [[Base::ZERO; WIDTH]];
    fill(trace, count - 1, &mut padding);
    padding[0][IsPadding.main_index()] = Base::ONE;
    writer.pad(CLK, count, &padding[0])?;
    writer.generate(CLK, count..writer.height, |clock| [clock.into()])
}

/// Fills `rows` with the processor table's rows from `first_clock` on. Taking many at once lets
/// them share one inversion.
fn fill(trace: &Trace, first_clock: usize, rows: &mut [[Base; WIDTH]]) {
    use ProcessorMainColumn::*;
    let cycles = &trace.cycles[first_clock..][..rows.len()];
    let divisors = Vec::from_iter(cycles.iter().map(|cycle| divisor(trace, cycle)));
    let inverses = inverses(&divisors);
    for (place, (cells, cycle)) in rows.iter_mut().zip(cycles).enumerate() {
        let opcode = trace.instruction_of(cycle).opcode();
        let next_word = trace.padded_program(cycle.address as usize + 1);
        *cells = row([
            (CLK, (first_clock + place).into()),
            (IP, cycle.address.into()),
            (CI, opcode.into()),
            (NIA, next_word),
            (JSP, cycle.jump_depth.into()),
            (JSO, cycle.jump_origin.into()),
            (JSD, cycle.jump_destination.into()),
            (OpStackPointer, cycle.stack_height.into()),
            (HV0, inverses[place]),
        ]);
        for bit in 0..OPCODE_BITS {
            cells[IB0.main_index() + bit] = (opcode >> bit & 1).into();
        }
        for (depth, &element) in cycle.stack_top.iter().rev().enumerate() {
            cells[ST0.main_index() + depth] = element;
        }
        let helpers = &mut cells[HV0.main_index()..=HV5.main_index()];
        fill_helpers(trace, cycle, next_word.value(), helpers);
    }
}

fn stack_element(cycle: &Cycle, depth: usize) -> Base {
    cycle.stack_top[cycle.stack_top.len() - 1 - depth]
}

/// The value whose inverse goes into the first helper variable, or zero if the instruction has
/// none.
///
/// A *helper variable* is a cell that only an instruction's constraints need. A constraint cannot
/// test a value for zero by itself, so an instruction that does is given the value's inverse.
fn divisor(trace: &Trace, cycle: &Cycle) -> Base {
    let stack = |depth: usize| stack_element(cycle, depth);
    match trace.instruction_of(cycle) {
        Instruction::Skiz => stack(0),
        Instruction::Eq => stack(1) - stack(0),
        Instruction::RecurseOrReturn => stack(6) - stack(5),
        // The halves must be those of a number below p. So if the low half is not zero, the high
        // half must not be all ones.
        Instruction::Split if stack(0).value() as u32 != 0 => {
            Base::new(stack(0).value() >> 32) - Base::from(u32::MAX)
        }
        _ => Base::ZERO,
    }
}

/// The helper variables that are not inverses: pieces of the program's next word, and words that
/// the instruction reads but does not put on the stack.
fn fill_helpers(trace: &Trace, cycle: &Cycle, next_word: u64, helpers: &mut [Base]) {
    use triton_vm::isa::instruction::AnInstruction::*;
    let first_read = cycle.first_read as usize;
    // Copies some of the instruction's reads of the RAM, counted from 0, to the first helpers.
    let mut take_reads = |numbers: Range<usize>| {
        for (helper, number) in helpers.iter_mut().zip(numbers) {
            *helper = trace.ram[first_read + number].ram_value;
        }
    };
    let is_right_child = || Base::new(stack_element(cycle, 5).value() % 2);
    match trace.instruction_of(cycle) {
        Pop(_) | Divine(_) | Pick(_) | Place(_) | Dup(_) | Swap(_) | ReadMem(_) | WriteMem(_)
        | ReadIo(_) | WriteIo(_) => {
            for (bit, helper) in helpers[..4].iter_mut().enumerate() {
                *helper = Base::new(next_word >> bit & 1);
            }
        }
        Skiz => {
            let pieces = [
                next_word & 1,
                next_word >> 1 & 3,
                next_word >> 3 & 3,
                next_word >> 5 & 3,
                next_word >> 7,
            ];
            helpers[1..].copy_from_slice(&pieces.map(Base::new));
        }
        SpongeAbsorbMem => take_reads(4..10),
        XxDotStep => take_reads(0..6),
        XbDotStep => take_reads(0..4),
        MerkleStepMem => {
            take_reads(0..5);
            helpers[5] = is_right_child();
        }
        MerkleStep => {
            helpers[..5].copy_from_slice(&trace.siblings[first_read].values());
            helpers[5] = is_right_child();
        }
        _ => {}
    }
}
