//! The u32 table, which proves operations on 32-bit numbers a bit at a time.
//!
//! Each distinct operation, or *call*, has a *section* of rows: see `trace/u32_sections.rs`.

use super::writer::{TableWriter, row};
use crate::field::{Base, inverses};
use crate::trace::u32_sections::{operands, section_height};
use crate::{Result, Trace};
use num_traits::{ConstOne, ConstZero};
use rayon::prelude::*;
use triton_vm::air::table_column::{MasterMainColumn, U32MainColumn as Column};
use triton_vm::isa::instruction::Instruction;
use triton_vm::table::u32::U32TableEntry as Call;

const WIDTH: usize = 10;
/// One more than the most bits that a section drops. Each row holds the inverse of its count less
/// this, which shows that the count never gets here.
const TOO_MANY_BITS: usize = 33;
/// The result of `lt` while the remaining bits are equal.
const UNDECIDED: Base = Base::new(2);

/// The result column, in the row of the call's section that has dropped this many bits.
fn result(call: &Call, dropped: usize) -> Base {
    let [left, right] = operands(call, dropped);
    match call.instruction {
        Instruction::Lt if left == right && dropped > 0 => UNDECIDED,
        Instruction::Lt => u8::from(left < right).into(),
        Instruction::And => Base::new(left & right),
        Instruction::Log2Floor if left == 0 => -Base::ONE,
        Instruction::Log2Floor => call.left_operand.value().ilog2().into(),
        Instruction::Pow => call.left_operand.mod_pow(right),
        Instruction::PopCount => left.count_ones().into(),
        // `split` has no result. Its section only shows that both operands fit in 32 bits.
        _ => Base::ZERO,
    }
}

pub(super) fn write(writer: &TableWriter<'_>, trace: &Trace) -> Result<()> {
    use Column::*;
    let bit_inverses: [Base; TOO_MANY_BITS] =
        std::array::from_fn(|bits| (Base::from(bits) - Base::from(TOO_MANY_BITS)).inverse());
    let section = |(&call, &count): (&Call, &u64)| {
        (0..section_height(&call)).map(move |dropped| {
            let [left, right] = operands(&call, dropped);
            let is_first = u64::from(dropped == 0);
            row([
                (CopyFlag, is_first.into()),
                (Bits, dropped.into()),
                (BitsMinus33Inv, bit_inverses[dropped]),
                (CI, call.instruction.opcode_b()),
                (LHS, left.into()),
                (RHS, right.into()),
                (Result, result(&call, dropped)),
                (LookupMultiplicity, (is_first * count).into()),
            ])
        })
    };
    writer.gpu.monitor.on_host();
    let calls = Vec::from_iter(&trace.u32_calls);
    let mut rows: Vec<[Base; WIDTH]> = calls.into_par_iter().flat_map_iter(section).collect();
    // The operands' inverses are filled in afterwards, so that many rows share one inversion.
    rows.par_chunks_mut(1024).for_each(|rows| {
        for (operand, inverse) in [(LHS, LhsInv), (RHS, RhsInv)] {
            let operands: Vec<_> = rows.iter().map(|row| row[operand.main_index()]).collect();
            for (row, value) in rows.iter_mut().zip(inverses(&operands)) {
                row[inverse.main_index()] = value;
            }
        }
    });
    writer.gpu.monitor.on_gpu();
    writer.generate(CopyFlag, 0..rows.len(), |index| rows[index])?;

    // The padding continues the last section, or in an empty table that of a `split`.
    let unused = row([(CI, Instruction::Split.opcode_b())]);
    let last = rows.last().copied().unwrap_or(unused);
    let kept = [CI, LHS, LhsInv, Result].map(|column| (column, last[column.main_index()]));
    let mut padding: [Base; WIDTH] = row(kept);
    padding[BitsMinus33Inv.main_index()] = bit_inverses[0];
    if last[CI.main_index()] == Instruction::Lt.opcode_b() {
        padding[Result.main_index()] = UNDECIDED;
    }
    writer.pad(CopyFlag, rows.len(), &padding)
}
