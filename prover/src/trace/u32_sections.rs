//! The rows that an operation on 32-bit numbers takes in the u32 table.
//!
//! A *call* is an instruction with its two operands. Each distinct call has a *section* of rows.
//! The first has the whole operands, and each later row drops their lowest bit, until none is left.

use triton_vm::isa::instruction::Instruction;
use triton_vm::table::u32::U32TableEntry as Call;

/// The call's operands without their lowest `dropped` bits. The base of a `pow` is never shortened.
pub(crate) fn operands(call: &Call, dropped: usize) -> [u64; 2] {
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

/// The rows of a call's section. It ends with the row in which no bit is left to drop.
pub(crate) fn section_height(call: &Call) -> usize {
    let [left, right] = operands(call, 0);
    let bits = if call.instruction == Instruction::Pow {
        right
    } else {
        left | right
    };
    1 + (u64::BITS - bits.leading_zeros()) as usize
}
