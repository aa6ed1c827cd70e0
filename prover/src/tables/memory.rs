//! The op stack, the jump stack and the RAM. Each table lists its accesses by address, and then by
//! clock.

use super::{Writer, row};
use crate::field::{Base, inverses};
use crate::{Result, Trace};
use num_traits::{ConstOne, ConstZero};
use rayon::prelude::*;
use triton_vm::air::table::{op_stack, ram};
use triton_vm::air::table_column::{
    JumpStackMainColumn, MasterMainColumn, OpStackMainColumn, ProcessorMainColumn, RamMainColumn,
};
use triton_vm::isa::op_stack::NUM_OP_STACK_REGISTERS;
use triton_vm::table::ram::bezout_coefficient_polynomials_coefficients as bezout_coefficients;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Access {
    address: u64,
    clock: u32,
    /// Its place in the trace.
    index: u32,
}

fn sorted(count: usize, address_and_clock: impl Fn(usize) -> (Base, u32) + Sync) -> Vec<Access> {
    let access = |index| {
        let (address, clock) = address_and_clock(index);
        Access {
            address: address.value(),
            clock,
            index: index as u32,
        }
    };
    let mut accesses: Vec<_> = (0..count).into_par_iter().map(access).collect();
    accesses.par_sort_unstable();
    accesses
}

/// How often each number of cycles lies between two accesses to an address. The processor's row
/// with that clock vouches for them.
pub(super) struct ClockJumps(Vec<u32>);

impl ClockJumps {
    pub(super) fn new(height: usize) -> Self {
        Self(vec![0; height])
    }

    fn count(&mut self, accesses: &[Access]) {
        for [earlier, later] in accesses.array_windows() {
            if earlier.address == later.address {
                self.0[(later.clock - earlier.clock) as usize] += 1;
            }
        }
    }

    pub(super) fn write(self, writer: &Writer<'_>) -> Result<()> {
        let column = ProcessorMainColumn::ClockJumpDifferenceLookupMultiplicity;
        writer.generate(column, 0..writer.height, |clock| [self.0[clock].into()])
    }
}

pub(super) fn write_op_stack(
    writer: &Writer<'_>,
    trace: &Trace,
    jumps: &mut ClockJumps,
) -> Result<()> {
    use OpStackMainColumn::*;
    let entries = &trace.op_stack;
    let accesses = sorted(entries.len(), |it| {
        (entries[it].op_stack_pointer, entries[it].clk)
    });
    jumps.count(&accesses);
    let row_at = |place: usize| -> [Base; 4] {
        let entry = entries[accesses[place].index as usize];
        row([
            (CLK, entry.clk.into()),
            (IB1ShrinkStack, u8::from(entry.shrinks_stack()).into()),
            (StackPointer, entry.op_stack_pointer),
            (FirstUnderflowElement, entry.underflow_io.payload()),
        ])
    };
    writer.generate(CLK, 0..entries.len(), row_at)?;
    let unused = row([(StackPointer, NUM_OP_STACK_REGISTERS.into())]);
    let mut padding = entries.len().checked_sub(1).map_or(unused, row_at);
    padding[IB1ShrinkStack.main_index()] = op_stack::PADDING_VALUE;
    writer.pad(CLK, entries.len(), &padding)
}

/// It has a row for each of the processor's, padding included, at the depth of the jump stack.
pub(super) fn write_jump_stack(
    writer: &Writer<'_>,
    trace: &Trace,
    jumps: &mut ClockJumps,
) -> Result<()> {
    use {JumpStackMainColumn as Ours, ProcessorMainColumn as Theirs};
    let cell = |clock: usize, column| trace.processor_cell(clock.min(trace.cycles - 1), column);
    let accesses = sorted(writer.height, |clock| {
        (cell(clock, Theirs::JSP), clock as u32)
    });
    jumps.count(&accesses);
    writer.generate::<5>(Ours::CLK, 0..writer.height, |place| {
        let clock = accesses[place].clock as usize;
        row([
            (Ours::CLK, clock.into()),
            (Ours::CI, cell(clock, Theirs::CI)),
            (Ours::JSP, cell(clock, Theirs::JSP)),
            (Ours::JSO, cell(clock, Theirs::JSO)),
            (Ours::JSD, cell(clock, Theirs::JSD)),
        ])
    })
}

pub(super) struct RamTable {
    accesses: Vec<Access>,
    rows: Vec<[Base; 7]>,
}

impl RamTable {
    /// A region is the rows of one address. Bézout's identity for the polynomial with those roots
    /// and its derivative shows that no address has two. Each region holds one coefficient of both
    /// of its factors, the highest first.
    pub(super) fn new(trace: &Trace) -> Self {
        use RamMainColumn::*;
        let accesses = sorted(trace.ram.len(), |it| {
            (trace.ram[it].ram_pointer, trace.ram[it].clk)
        });
        let regions: Vec<_> = accesses.chunk_by(|a, b| a.address == b.address).collect();
        let addresses: Vec<_> = regions.iter().map(|it| Base::new(it[0].address)).collect();
        let (first_factor, second_factor) = bezout_coefficients(&addresses);
        let gaps: Vec<_> = addresses.array_windows().map(|&[a, b]| b - a).collect();
        let gap_inverses = inverses(&gaps);

        let rows_of = |(region, accesses): (usize, &&[Access])| {
            let degree = regions.len() - 1 - region;
            let (first, second) = (first_factor[degree], second_factor[degree]);
            let (to_next, count) = (gap_inverses.get(region).copied(), accesses.len());
            let row_of = move |(place, access): (usize, &Access)| {
                let call = trace.ram[access.index as usize];
                let kinds = [ram::INSTRUCTION_TYPE_READ, ram::INSTRUCTION_TYPE_WRITE];
                row([
                    (CLK, call.clk.into()),
                    (InstructionType, kinds[usize::from(call.is_write)]),
                    (RamPointer, call.ram_pointer),
                    (RamValue, call.ram_value),
                    (
                        InverseOfRampDifference,
                        to_next.filter(|_| place + 1 == count).unwrap_or(Base::ZERO),
                    ),
                    (BezoutCoefficientPolynomialCoefficient0, first),
                    (BezoutCoefficientPolynomialCoefficient1, second),
                ])
            };
            Vec::from_iter(accesses.iter().enumerate().map(row_of))
        };
        let rows = regions
            .par_iter()
            .enumerate()
            .flat_map_iter(rows_of)
            .collect();
        Self { accesses, rows }
    }

    pub(super) fn write(self, writer: &Writer<'_>, jumps: &mut ClockJumps) -> Result<()> {
        use RamMainColumn::*;
        jumps.count(&self.accesses);
        writer.write(CLK, 0..self.rows.len(), self.rows.as_flattened(), 7)?;
        let unused = row([(BezoutCoefficientPolynomialCoefficient1, Base::ONE)]);
        let mut padding = self.rows.last().copied().unwrap_or(unused);
        padding[InstructionType.main_index()] = ram::PADDING_INDICATOR;
        writer.pad(CLK, self.rows.len(), &padding)
    }
}
