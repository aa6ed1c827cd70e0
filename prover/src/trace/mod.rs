//! Running a program, and keeping what its tables are made from.
//!
//! The stock trace builds the tables' rows as it goes, on the one thread that runs the program. A
//! [`Trace`] keeps only what the rows follow from, so that all cores can build them later, in
//! `tables`.
//!
//! A run's height is not known until it ends. So a run that outgrows a limit is only *counted* from
//! there on, with its rows dropped. If the host has room for that height, it is then run again and
//! *kept*.

mod machine;
mod ram;
mod recorder;
#[cfg(test)]
mod tests;

pub(crate) use recorder::{Recording, RunInputs};

use crate::field::Base;
use crate::memory::{TRACE_BYTES_PER_ROW, free_host_bytes, needed_gib, offered_gib};
use crate::{Error, Result};
use indexmap::IndexMap;
use num_traits::{ConstOne, ConstZero};
use triton_vm::isa::instruction::Instruction;
use triton_vm::isa::op_stack::NUM_OP_STACK_REGISTERS;
use triton_vm::prelude::{Claim, Digest, NonDeterminism, Program, TableId, tip5};
use triton_vm::table::{ram::RamTableCall, u32::U32TableEntry};

/// A first run keeps at most two to this power of rows. A taller one is counted to its end before
/// any of it is kept, as it may be an endless loop.
const MOST_LOG2_KEPT_AT_FIRST: u32 = 22;

pub(crate) type Tip5State = [Base; tip5::STATE_SIZE];

/// The VM's registers before one instruction, from which a row of the processor table follows.
pub(crate) struct Cycle {
    /// The top of the stack is last.
    pub(crate) stack_top: [Base; NUM_OP_STACK_REGISTERS],
    pub(crate) stack_height: u32,
    pub(crate) address: u32,
    pub(crate) jump_depth: u32,
    pub(crate) jump_origin: u32,
    pub(crate) jump_destination: u32,
    /// The index of the first thing that the instruction reads: in the trace's `siblings` for
    /// `merkle_step`, and in its `ram` for any other instruction.
    pub(crate) first_read: u32,
}

/// A word that moves between the stack's sixteen registers and the memory under them.
pub(crate) struct StackAccess {
    pub(crate) word: Base,
    /// The stack's height without that word.
    pub(crate) pointer: u32,
    pub(crate) clock: u32,
    pub(crate) is_shrinking: bool,
}

/// One use of the hash table. It is a permutation, which has a row before each round and one after
/// the last, or a reset of the sponge, which has one row.
pub(crate) struct HashStep {
    pub(crate) input: Tip5State,
    pub(crate) opcode: u32,
    /// The step's first row, counted from the start of its part of the table.
    pub(crate) first_row: u32,
}

/// One of the hash table's three parts.
#[derive(Default)]
pub(crate) struct HashPart {
    pub(crate) steps: Vec<HashStep>,
    pub(crate) rows: usize,
}

/// The parts' indices in `Trace::hash`, which is also their order in the table.
impl HashPart {
    const PROGRAM: usize = 0;
    const SPONGE: usize = 1;
    const FIXED: usize = 2;
}

/// The heights of the tables whose lists may be dropped, or do not have an entry for each row. They
/// go on growing while a run is only counted.
#[derive(Default)]
struct Heights {
    cycles: usize,
    op_stack: usize,
    ram: usize,
    u32: usize,
}

/// One run of a program, from which a [`Prover`](crate::Prover) makes the tables.
/// It holds the program's secret input.
pub struct Trace {
    pub(crate) claim: Claim,
    /// The instruction at each address of the program.
    pub(crate) instructions: Vec<Instruction>,
    /// The word at each address.
    pub(crate) program: Vec<Base>,
    /// How often the instruction at each address was executed.
    pub(crate) visits: Vec<u32>,
    pub(crate) cycles: Vec<Cycle>,
    /// The secret digests that `merkle_step` has read.
    pub(crate) siblings: Vec<Digest>,
    pub(crate) op_stack: Vec<StackAccess>,
    pub(crate) ram: Vec<RamTableCall>,
    /// The hash table's parts: hashing the program, the sponge's instructions, and the hashes of
    /// fixed length that `hash` and the Merkle steps make.
    pub(crate) hash: [HashPart; 3],
    /// The 16-bit pieces of words that Tip5's S-box has looked up, each once, in the order first
    /// seen.
    pub(crate) limbs: Vec<u16>,
    /// How often each of the 2^16 possible pieces was looked up.
    pub(crate) limb_counts: Vec<u32>,
    /// Each distinct operation for the u32 table, in the order first seen, and how often it was
    /// made.
    pub(crate) u32_calls: IndexMap<U32TableEntry, u64, foldhash::fast::RandomState>,
    heights: Heights,
}

impl Trace {
    /// Recording stops once a table has more rows than two to this power.
    pub const MAX_LOG2_HEIGHT: u32 = 24;

    /// Runs the program on the claim's input.
    ///
    /// It fails unless the claim has the program's digest and the supported proof version, the
    /// program reads all the input and halts with the claim's output, and the host has the memory
    /// for the trace.
    pub fn record(claim: &Claim, program: Program, secrets: NonDeterminism) -> Result<Self> {
        let run = RunInputs {
            claim,
            program: &program,
            secrets: &secrets,
        };
        let mut go_on = |_| Ok(());
        match run.record(Self::log2_kept_at_first(), &mut go_on)? {
            Recording::Whole(trace) => Ok(*trace),
            Recording::Counted(log2_height) => run.record_again(log2_height, &mut go_on),
        }
    }

    /// The logarithm of the most rows to keep of a run whose height is not known yet.
    pub(crate) fn log2_kept_at_first() -> u32 {
        // Lists that grow by doubling take more for a while, and the proof needs room of its own.
        let rows = free_host_bytes() / (4 * TRACE_BYTES_PER_ROW);
        rows.max(1).ilog2().min(MOST_LOG2_KEPT_AT_FIRST)
    }

    /// The tables are padded to two to this power of rows. A proof's time and memory grow with that
    /// height.
    pub fn log2_height(&self) -> u32 {
        let heights = self.heights().map(|(_, rows)| rows);
        let tallest = heights.into_iter().fold(1, usize::max);
        tallest.next_power_of_two().ilog2()
    }

    /// Each table's rows, before padding.
    pub(crate) fn heights(&self) -> [(TableId, usize); 9] {
        [
            (TableId::Program, self.padded_program_length()),
            (TableId::Processor, self.heights.cycles),
            (TableId::OpStack, self.heights.op_stack),
            (TableId::Ram, self.heights.ram),
            (TableId::JumpStack, self.heights.cycles),
            (TableId::Hash, self.hash.iter().map(|it| it.rows).sum()),
            (TableId::Cascade, self.limbs.len()),
            (TableId::Lookup, tip5::LOOKUP_TABLE.len()),
            (TableId::U32, self.heights.u32),
        ]
    }

    /// The program's length once it is padded for hashing: with a one, and then zeros up to a
    /// multiple of the sponge's rate.
    pub(crate) fn padded_program_length(&self) -> usize {
        (self.program.len() + 1).next_multiple_of(tip5::RATE)
    }

    /// The word at this address of the padded program: the program's words, then a one, then zeros.
    pub(crate) fn padded_program(&self, address: usize) -> Base {
        let padding = if address == self.program.len() {
            Base::ONE
        } else {
            Base::ZERO
        };
        self.program.get(address).copied().unwrap_or(padding)
    }
}

impl RunInputs<'_> {
    /// Runs a program again whose height has been counted, and keeps all of its trace. It fails if
    /// the host has no room for that.
    pub(crate) fn record_again(
        self,
        log2_height: u32,
        watch: &mut dyn FnMut(u32) -> Result<()>,
    ) -> Result<Trace> {
        let needed = TRACE_BYTES_PER_ROW << log2_height;
        let free = free_host_bytes();
        if needed > free {
            let cause = format!(
                "its trace needs {} of the host's memory, and {} is free",
                needed_gib(needed),
                offered_gib(free)
            );
            return Err(Error::DoesNotFit { log2_height, cause });
        }
        match self.record(log2_height, watch)? {
            Recording::Whole(trace) => Ok(*trace),
            Recording::Counted(_) => unreachable!("a program runs the same way each time"),
        }
    }
}
