//! The three memory tables: the op stack, the jump stack and the RAM.
//!
//! Each lists its accesses by address, and then by clock. So a read lies right after the access
//! before it to that address, where a constraint on two neighbouring rows can compare their values.

use super::writer::{TableWriter, row};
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

/// The key by which an access is sorted. The order of the fields is the order of the sort.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MemoryAccess {
    address: u64,
    clock: u32,
    /// The access's index in the trace's list for its table.
    index: u32,
}

/// Sorts the accesses with indices below `count` by address, and then by clock.
fn sorted(
    count: usize,
    address_and_clock: impl Fn(usize) -> (u64, u32) + Sync,
) -> Vec<MemoryAccess> {
    let access = |index| {
        let (address, clock) = address_and_clock(index);
        MemoryAccess {
            address,
            clock,
            index: index as u32,
        }
    };
    let mut accesses: Vec<_> = (0..count).into_par_iter().map(access).collect();
    accesses.par_sort_unstable();
    accesses
}

/// What the three tables need beside the trace. It takes long to compute, and needs no GPU.
pub(super) struct Memories {
    sorted: Sorted,
    regions: Regions,
}

/// Each table's accesses, in its own order.
struct Sorted {
    op_stack: Vec<MemoryAccess>,
    /// The jump stack has an access for each of the processor's rows, padding included.
    jump_stack: Vec<MemoryAccess>,
    ram: Vec<MemoryAccess>,
    /// For each number of cycles, how often two successive accesses to an address are that far
    /// apart, in all three tables. Each such *clock jump* is looked up among the processor's
    /// clocks, which shows that it is not negative. The processor's row with that clock holds this
    /// count.
    clock_jumps: Vec<u32>,
}

impl Sorted {
    fn new(trace: &Trace, height: usize, ram: Vec<MemoryAccess>) -> Self {
        let op_stack = sorted(trace.op_stack.len(), |index| {
            let entry = &trace.op_stack[index];
            (entry.pointer.into(), entry.clock)
        });
        let jump_stack = sorted(height, |clock| {
            (trace.padded_cycle(clock).jump_depth.into(), clock as u32)
        });
        let mut clock_jumps = vec![0; height];
        for accesses in [&op_stack, &jump_stack, &ram] {
            for [earlier, later] in accesses.array_windows() {
                if earlier.address == later.address {
                    clock_jumps[(later.clock - earlier.clock) as usize] += 1;
                }
            }
        }
        Self {
            op_stack,
            jump_stack,
            ram,
            clock_jumps,
        }
    }
}

/// A *region* is a run of the RAM table's rows with one address. The proof must show that no
/// address has two regions.
///
/// Let f be the polynomial with a root at each region's address. No root is repeated exactly if f
/// and its derivative f' are coprime, and so if some a and b have a·f + b·f' = 1 (Bézout's
/// identity). Each region's rows hold one coefficient of a and one of b, the highest in the first
/// region.
struct Regions {
    /// Each region's address, in rising order.
    addresses: Vec<u64>,
    /// The coefficients of a and b, lowest first.
    factors: [Vec<Base>; 2],
    /// The inverse of each address's distance to the next, which shows that the address changes
    /// there.
    gap_inverses: Vec<Base>,
}

impl Regions {
    fn new(addresses: Vec<u64>) -> Self {
        let roots = Vec::from_iter(addresses.iter().copied().map(Base::new));
        let gaps = || Vec::from_iter(roots.array_windows().map(|&[a, b]| b - a));
        let (factors, gap_inverses) =
            rayon::join(|| bezout_coefficients(&roots), || inverses(&gaps()));
        Self {
            addresses,
            factors: factors.into(),
            gap_inverses,
        }
    }
}

impl Memories {
    pub(super) fn new(trace: &Trace, height: usize) -> Self {
        let ram = sorted(trace.ram.len(), |index| {
            let call = &trace.ram[index];
            (call.ram_pointer.value(), call.clk)
        });
        let regions = ram.chunk_by(|a, b| a.address == b.address);
        let addresses = regions.map(|region| region[0].address).collect();
        let (regions, sorted) = rayon::join(
            || Regions::new(addresses),
            || Sorted::new(trace, height, ram),
        );
        Self { sorted, regions }
    }

    /// Writes the three tables, and the processor table's column of clock jumps.
    pub(super) fn write(&self, writer: &TableWriter<'_>, trace: &Trace) -> Result<()> {
        self.write_op_stack(writer, trace)?;
        self.write_jump_stack(writer, trace)?;
        self.write_ram(writer, trace)?;
        let column = ProcessorMainColumn::ClockJumpDifferenceLookupMultiplicity;
        let count = |clock: usize| [self.sorted.clock_jumps[clock].into()];
        writer.generate(column, 0..writer.height, count)
    }

    fn write_op_stack(&self, writer: &TableWriter<'_>, trace: &Trace) -> Result<()> {
        use OpStackMainColumn::*;
        let accesses = &self.sorted.op_stack;
        let row_at = |place: usize| -> [Base; 4] {
            let entry = &trace.op_stack[accesses[place].index as usize];
            row([
                (CLK, entry.clock.into()),
                (IB1ShrinkStack, u8::from(entry.is_shrinking).into()),
                (StackPointer, entry.pointer.into()),
                (FirstUnderflowElement, entry.word),
            ])
        };
        writer.generate(CLK, 0..accesses.len(), row_at)?;
        // The padding is the last row, marked as padding. An empty table has a fixed row in its
        // place.
        let unused = row([(StackPointer, NUM_OP_STACK_REGISTERS.into())]);
        let mut padding = accesses.len().checked_sub(1).map_or(unused, row_at);
        padding[IB1ShrinkStack.main_index()] = op_stack::PADDING_VALUE;
        writer.pad(CLK, accesses.len(), &padding)
    }

    fn write_jump_stack(&self, writer: &TableWriter<'_>, trace: &Trace) -> Result<()> {
        use JumpStackMainColumn::*;
        writer.generate::<5>(CLK, 0..writer.height, |place| {
            let clock = self.sorted.jump_stack[place].clock;
            let cycle = trace.padded_cycle(clock as usize);
            row([
                (CLK, clock.into()),
                (CI, trace.instruction_of(cycle).opcode_b()),
                (JSP, cycle.jump_depth.into()),
                (JSO, cycle.jump_origin.into()),
                (JSD, cycle.jump_destination.into()),
            ])
        })
    }

    fn write_ram(&self, writer: &TableWriter<'_>, trace: &Trace) -> Result<()> {
        use RamMainColumn::*;
        let count = self.sorted.ram.len();
        let batch = |first: usize, rows: &mut [[Base; 7]]| self.fill_ram(trace, first, rows);
        writer.generate_batches(CLK, 0..count, batch)?;
        // The padding is the last row, marked as padding. An empty table has a fixed row in its
        // place.
        let mut padding = [row([(BezoutCoefficientPolynomialCoefficient1, Base::ONE)])];
        if count > 0 {
            batch(count - 1, &mut padding);
        }
        padding[0][InstructionType.main_index()] = ram::PADDING_INDICATOR;
        writer.pad(CLK, count, &padding[0])
    }

    /// Fills `rows` with the RAM table's rows from `first_row` on.
    fn fill_ram(&self, trace: &Trace, first_row: usize, rows: &mut [[Base; 7]]) {
        use RamMainColumn::*;
        let accesses = &self.sorted.ram;
        let Regions {
            addresses,
            factors,
            gap_inverses,
        } = &self.regions;
        let mut region = addresses.partition_point(|&it| it < accesses[first_row].address);
        for (place, cells) in (first_row..).zip(rows) {
            let access = accesses[place];
            let call = trace.ram[access.index as usize];
            let kind = if call.is_write {
                ram::INSTRUCTION_TYPE_WRITE
            } else {
                ram::INSTRUCTION_TYPE_READ
            };
            let next = accesses.get(place + 1);
            let is_before_gap = next.is_some_and(|next| next.address != access.address);
            let gap_inverse = if is_before_gap {
                gap_inverses[region]
            } else {
                Base::ZERO
            };
            let degree = addresses.len() - 1 - region;
            *cells = row([
                (CLK, call.clk.into()),
                (InstructionType, kind),
                (RamPointer, call.ram_pointer),
                (RamValue, call.ram_value),
                (InverseOfRampDifference, gap_inverse),
                (BezoutCoefficientPolynomialCoefficient0, factors[0][degree]),
                (BezoutCoefficientPolynomialCoefficient1, factors[1][degree]),
            ]);
            region += usize::from(is_before_gap);
        }
    }
}
