//! [`Trace`]: what is kept of a run, and the heights of the tables that follow from it.

use super::u32_sections::section_height;
use crate::field::Base;
use indexmap::IndexMap;
use num_traits::{ConstOne, ConstZero};
use triton_vm::isa::instruction::Instruction;
use triton_vm::isa::op_stack::NUM_OP_STACK_REGISTERS;
use triton_vm::prelude::{Claim, Digest, Program, TableId, Tip5, tip5};
use triton_vm::table::{ram::RamTableCall, u32::U32TableEntry};
use triton_vm::twenty_first::prelude::Sponge;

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
    pub(super) const SPONGE: usize = 1;
    pub(super) const FIXED: usize = 2;
}

/// The heights of the tables whose lists may be dropped, or do not have an entry for each row. They
/// go on growing while a run is only counted.
#[derive(Default)]
pub(super) struct Heights {
    pub(super) cycles: usize,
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
    pub(super) heights: Heights,
}

impl Trace {
    /// Recording stops once a table has more rows than two to this power.
    pub const MAX_LOG2_HEIGHT: u32 = 24;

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

/// What the VM and the recorder add to a trace.
impl Trace {
    pub(super) fn empty(claim: &Claim, program: &Program) -> Self {
        let words = program.to_bwords();
        Self {
            claim: claim.clone(),
            instructions: program.instructions.clone(),
            visits: vec![0; words.len()],
            program: words,
            cycles: Vec::new(),
            siblings: Vec::new(),
            op_stack: Vec::new(),
            ram: Vec::new(),
            hash: Default::default(),
            limbs: Vec::new(),
            limb_counts: vec![0; 1 << 16],
            u32_calls: Default::default(),
            heights: Heights::default(),
        }
    }

    /// Reserves room for tables of this height. A list that grows by doubling copies its rows, and
    /// has the system clear twice their memory. Room that is reserved and never written costs
    /// neither.
    pub(super) fn reserve_rows(&mut self, rows: usize) {
        self.cycles.reserve_exact(rows - self.cycles.len());
        self.op_stack.reserve_exact(rows - self.op_stack.len());
        self.ram.reserve_exact(rows - self.ram.len());
        for part in &mut self.hash[HashPart::SPONGE..] {
            part.steps.reserve_exact(rows / (tip5::NUM_ROUNDS + 1));
        }
    }

    /// Frees the lists of rows, and keeps their counts. The u32 calls stay, as counting that
    /// table's rows takes knowing whether a call is new.
    pub(super) fn drop_rows(&mut self) {
        self.cycles = Vec::new();
        self.siblings = Vec::new();
        self.op_stack = Vec::new();
        self.ram = Vec::new();
        for part in &mut self.hash {
            part.steps = Vec::new();
        }
    }

    /// Returns the program's digest, and records the permutations that compute it.
    pub(super) fn hash_program(&mut self) -> Digest {
        let mut sponge = Tip5::init();
        for start in (0..self.padded_program_length()).step_by(tip5::RATE) {
            for lane in 0..tip5::RATE {
                sponge.state[lane] = self.padded_program(start + lane);
            }
            self.add_permutation(HashPart::PROGRAM, Instruction::Hash, &sponge.trace());
        }
        Digest::new(std::array::from_fn(|lane| sponge.state[lane]))
    }

    pub(super) fn add_cycle(&mut self, cycle: Cycle) {
        self.cycles.push(cycle);
        self.heights.cycles += 1;
    }

    pub(super) fn add_stack_access(&mut self, access: StackAccess) {
        self.op_stack.push(access);
        self.heights.op_stack += 1;
    }

    pub(super) fn add_ram_access(&mut self, access: RamTableCall) {
        self.ram.push(access);
        self.heights.ram += 1;
    }

    /// Records an operation for the u32 table. Equal ones share a section of it, so only the first
    /// adds rows.
    pub(super) fn add_u32_call(&mut self, instruction: Instruction, left: Base, right: u32) {
        let call = U32TableEntry::new(instruction, left, right);
        let count = self.u32_calls.entry(call).or_insert_with(|| {
            self.heights.u32 += section_height(&call);
            0
        });
        *count += 1;
    }

    pub(super) fn add_sponge_reset(&mut self, state: Tip5State) {
        self.hash[HashPart::SPONGE].push(Instruction::SpongeInit, &[state]);
    }

    /// Records a permutation in this part of the hash table, and counts its S-box's lookups.
    /// `states` has the state before each round, and the one after the last.
    pub(super) fn add_permutation(
        &mut self,
        part: usize,
        instruction: Instruction,
        states: &[Tip5State],
    ) {
        for state in &states[..tip5::NUM_ROUNDS] {
            let split_lanes = &state[..tip5::NUM_SPLIT_AND_LOOKUP];
            for limb in split_lanes.iter().flat_map(Base::raw_u16s) {
                let count = &mut self.limb_counts[usize::from(limb)];
                if *count == 0 {
                    self.limbs.push(limb);
                }
                *count += 1;
            }
        }
        self.hash[part].push(instruction, states);
    }
}

impl HashPart {
    /// Counts a row for each state. It keeps only the first state, as the others can be computed
    /// from it again.
    fn push(&mut self, instruction: Instruction, states: &[Tip5State]) {
        self.steps.push(HashStep {
            input: states[0],
            opcode: instruction.opcode(),
            first_row: self.rows as u32,
        });
        self.rows += states.len();
    }
}
