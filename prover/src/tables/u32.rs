//! The u32 table. Each distinct call has a section, whose every row drops the operands' lowest bit.

use super::{TableWriter, row};
use crate::field::{Base, inverses};
use crate::{Result, Trace};
use num_traits::{ConstOne, ConstZero};
use rayon::prelude::*;
use triton_vm::air::table_column::{MasterMainColumn, U32MainColumn as Column};
use triton_vm::isa::instruction::Instruction;
use triton_vm::table::u32::U32TableEntry as Call;

const WIDTH: usize = 10;
/// One more than the most bits that a section drops.
const TOO_MANY_BITS: usize = 33;
/// The result of `lt` while the remaining bits are equal.
const UNDECIDED: Base = Base::new(2);

/// The operands without their lowest bits. The base of a power keeps all of its own.
fn operands(call: &Call, dropped: usize) -> [u64; 2] {
    let left_shift = if call.instruction == Instruction::Pow {
        0
    } else {
        dropped
    };
    [
        call.left_operand.value() >> left_shift,
        call.right_operand.value() >> dropped,
    ]
}

/// A section ends with the row in which no bit is left to drop.
pub(crate) fn section_height(call: &Call) -> usize {
    let [left, right] = operands(call, 0);
    let bits = if call.instruction == Instruction::Pow {
        right
    } else {
        left | right
    };
    1 + (u64::BITS - bits.leading_zeros()) as usize
}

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
        // `split` only shows that its operands are short.
        _ => Base::ZERO,
    }
}

pub(super) fn write(writer: &TableWriter<'_>, trace: &Trace) -> Result<()> {
    use Column::*;
    let bit_inverses: [Base; TOO_MANY_BITS] =
        std::array::from_fn(|bits| (Base::from(bits) - Base::from(TOO_MANY_BITS)).inverse());
    let section = |(&call, &count): (&Call, &u64)| {
        (0..section_height(&call)).map(move |dropped| {
            let ([left, right], is_first) = (operands(&call, dropped), u64::from(dropped == 0));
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
    rows.par_chunks_mut(1024).for_each(|rows| {
        for (operand, inverse) in [(LHS, LhsInv), (RHS, RhsInv)] {
            let operands: Vec<_> = rows.iter().map(|row| row[operand.main_index()]).collect();
            (rows.iter_mut().zip(inverses(&operands)))
                .for_each(|(row, it)| row[inverse.main_index()] = it);
        }
    });
    writer.gpu.monitor.on_gpu();
    writer.generate(CopyFlag, 0..rows.len(), |index| rows[index])?;

    // The padding continues the last section.
    let last = (rows.last().copied()).unwrap_or(row([(CI, Instruction::Split.opcode_b())]));
    let kept = [CI, LHS, LhsInv, Result].map(|column| (column, last[column.main_index()]));
    let is_lt = last[CI.main_index()] == Instruction::Lt.opcode_b();
    let changed = [(BitsMinus33Inv, bit_inverses[0])]
        .into_iter()
        .chain(is_lt.then_some((Result, UNDECIDED)));
    writer.pad(
        CopyFlag,
        rows.len(),
        &row::<_, WIDTH>(kept.into_iter().chain(changed)),
    )
}
