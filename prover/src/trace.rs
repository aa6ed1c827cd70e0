//! Running a program, and keeping what its tables are made from.
//!
//! The stock trace also builds the hash table's rows as it goes, on the one thread that runs the
//! program. This keeps only the permutations, so that all cores can build the rows later.

use crate::field::Base;
use crate::{Error, Result};
use indexmap::IndexMap;
use num_traits::{ConstOne, ConstZero};
use triton_vm::isa::instruction::Instruction;
use triton_vm::isa::op_stack::OpStackError;
use triton_vm::prelude::{
    Claim, Digest, InstructionError, NonDeterminism, Program, TableId, Tip5, VMState, tip5,
};
use triton_vm::table::{op_stack::OpStackTableEntry, ram::RamTableCall, u32::U32TableEntry};
use triton_vm::twenty_first::prelude::Sponge;
use triton_vm::vm::CoProcessorCall as Call;

pub(crate) type State = [Base; tip5::STATE_SIZE];

/// One row of the hash table.
pub(crate) struct HashRow {
    pub(crate) state: State,
    pub(crate) round: u32,
    pub(crate) opcode: u32,
}

/// One run of a program, from which a [`Prover`](crate::Prover) makes the tables.
/// It holds the program's secret input.
pub struct Trace {
    pub(crate) claim: Claim,
    /// The program's words, and how often each was the instruction at hand.
    pub(crate) program: Vec<Base>,
    pub(crate) visits: Vec<u32>,
    /// The processor's rows, end to end.
    pub(crate) processor: Vec<Base>,
    pub(crate) cycles: usize,
    pub(crate) op_stack: Vec<OpStackTableEntry>,
    pub(crate) ram: Vec<RamTableCall>,
    /// The hash table's three parts: hashing the program, the sponge, and `hash`.
    pub(crate) hash: [Vec<HashRow>; 3],
    /// The 16-bit limbs that were looked up, in the order first seen, and how often each was.
    pub(crate) limbs: Vec<u16>,
    pub(crate) limb_counts: Vec<u32>,
    pub(crate) u32_calls: IndexMap<U32TableEntry, u64, foldhash::fast::RandomState>,
    u32_rows: usize,
}

impl Trace {
    /// Recording stops once a table has more rows than two to this power.
    pub const MAX_LOG2_HEIGHT: u32 = 24;

    /// Runs the program on the claim's input. Fails unless it reads it all and halts with the claim's output, and
    /// the claim has its digest and the supported proof version.
    pub fn record(claim: &Claim, program: Program, secrets: NonDeterminism) -> Result<Self> {
        Self::record_up_to(Self::MAX_LOG2_HEIGHT, claim, program, secrets)
    }

    fn record_up_to(
        log2_limit: u32,
        claim: &Claim,
        program: Program,
        secrets: NonDeterminism,
    ) -> Result<Self> {
        let invalid = |cause: &str| Err(Error::InvalidJob(cause.to_owned()));
        let (theirs, ours) = (claim.version, triton_vm::proof::CURRENT_VERSION);
        if theirs != ours {
            return invalid(&format!(
                "the claim is for proof version {theirs}, and this prover makes version {ours}"
            ));
        }
        let mut trace = Self::empty(claim, &program);
        if trace.hash_program() != claim.program_digest {
            return invalid("the claim is about another program");
        }
        let mut vm = VMState::new(program, claim.input.clone().into(), secrets);
        while !vm.halting {
            let address = vm.instruction_pointer;
            if let Err(cause) = trace.step(&mut vm) {
                return invalid(&format!(
                    "the program fails at address {address}: {}",
                    without_values(cause)
                ));
            }
            if (vm.halting || trace.cycles.is_multiple_of(1024)) && trace.log2_height() > log2_limit
            {
                return Err(Error::TooLong(log2_limit));
            }
        }
        if !vm.public_input.is_empty() {
            return invalid("the program does not read all of the claim's input");
        }
        if vm.public_output != claim.output {
            return invalid("the program's output is not the claim's");
        }
        Ok(trace)
    }

    /// The padded height is two to this power. Time and memory follow it.
    pub fn log2_height(&self) -> u32 {
        let tallest = self
            .heights()
            .into_iter()
            .fold(1, |most, (_, rows)| rows.max(most));
        tallest.next_power_of_two().ilog2()
    }

    pub(crate) fn heights(&self) -> [(TableId, usize); 9] {
        [
            (TableId::Program, self.padded_program_length()),
            (TableId::Processor, self.cycles),
            (TableId::OpStack, self.op_stack.len()),
            (TableId::Ram, self.ram.len()),
            (TableId::JumpStack, self.cycles),
            (TableId::Hash, self.hash.iter().map(Vec::len).sum()),
            (TableId::Cascade, self.limbs.len()),
            (TableId::Lookup, tip5::LOOKUP_TABLE.len()),
            (TableId::U32, self.u32_rows),
        ]
    }

    pub(crate) fn padded_program_length(&self) -> usize {
        (self.program.len() + 1).next_multiple_of(tip5::RATE)
    }

    /// The program's words, then a one, then zeros.
    pub(crate) fn padded_program(&self, address: usize) -> Base {
        let padding = if address == self.program.len() {
            Base::ONE
        } else {
            Base::ZERO
        };
        self.program.get(address).copied().unwrap_or(padding)
    }

    fn empty(claim: &Claim, program: &Program) -> Self {
        let program = program.to_bwords();
        Self {
            claim: claim.clone(),
            visits: vec![0; program.len()],
            program,
            processor: Vec::new(),
            cycles: 0,
            op_stack: Vec::new(),
            ram: Vec::new(),
            hash: Default::default(),
            limbs: Vec::new(),
            limb_counts: vec![0; 1 << 16],
            u32_calls: IndexMap::default(),
            u32_rows: 0,
        }
    }

    fn hash_program(&mut self) -> Digest {
        let mut sponge = Tip5::init();
        for start in (0..self.padded_program_length()).step_by(tip5::RATE) {
            for lane in 0..tip5::RATE {
                sponge.state[lane] = self.padded_program(start + lane);
            }
            self.add_permutation(0, Instruction::Hash, &sponge.trace());
        }
        Digest::new(std::array::from_fn(|lane| sponge.state[lane]))
    }

    fn step(&mut self, vm: &mut VMState) -> Result<(), InstructionError> {
        let visits = self.visits.get_mut(vm.instruction_pointer);
        *visits.ok_or(InstructionError::InstructionPointerOverflow)? += 1;
        let row = vm.to_processor_row();
        (self.processor).extend_from_slice(row.as_slice().expect("a new row is contiguous"));
        self.cycles += 1;
        for call in vm.step()? {
            match call {
                Call::OpStack(entry) => self.op_stack.push(entry),
                Call::Ram(entry) => self.ram.push(entry),
                Call::U32(entry) => {
                    let count = self.u32_calls.entry(entry).or_insert_with(|| {
                        self.u32_rows += crate::tables::u32_section_height(&entry);
                        0
                    });
                    *count += 1;
                }
                Call::SpongeStateReset => self.hash[1].push(HashRow {
                    state: Tip5::init().state,
                    round: 0,
                    opcode: Instruction::SpongeInit.opcode(),
                }),
                Call::Tip5Trace(Instruction::Hash, states) => {
                    self.add_permutation(2, Instruction::Hash, &*states)
                }
                Call::Tip5Trace(instruction, states) => {
                    self.add_permutation(1, instruction, &*states)
                }
            }
        }
        Ok(())
    }

    /// Takes the state before each round, and the last one.
    fn add_permutation(&mut self, part: usize, instruction: Instruction, states: &[State]) {
        for state in &states[..tip5::NUM_ROUNDS] {
            for limb in state[..tip5::NUM_SPLIT_AND_LOOKUP]
                .iter()
                .flat_map(|lane| lane.raw_u16s())
            {
                let count = &mut self.limb_counts[usize::from(limb)];
                if *count == 0 {
                    self.limbs.push(limb);
                }
                *count += 1;
            }
        }
        let opcode = instruction.opcode();
        self.hash[part].extend((0..).zip(states).map(|(round, &state)| HashRow {
            state,
            round,
            opcode,
        }));
    }
}

/// Some of the stock messages quote the stack, which may hold a secret.
fn without_values(error: InstructionError) -> String {
    use InstructionError as E;
    match error {
        E::AssertionFailed(failure) | E::VectorAssertionFailed(_, failure) => match failure.id {
            Some(id) => format!("assertion {id} does not hold"),
            None => "an assertion does not hold".into(),
        },
        E::OpStackError(OpStackError::FailedU32Conversion(_)) => "an operand is not a u32".into(),
        E::OpStackError(OpStackError::TooShallow)
        | E::InstructionPointerOverflow
        | E::JumpStackIsEmpty
        | E::InverseOfZero
        | E::DivisionByZero
        | E::SpongeNotInitialized
        | E::LogarithmOfZero
        | E::EmptyPublicInput(_)
        | E::EmptySecretInput(_)
        | E::EmptySecretDigestInput => error.to_string(),
        _ => "the instruction is not valid".into(),
    }
}

#[test]
fn a_program_that_never_halts_is_stopped() {
    let program = Program::from_code("call spin spin: recurse").unwrap();
    let claim = Claim::about_program(&program);
    let outcome = Trace::record_up_to(12, &claim, program, NonDeterminism::default());
    assert!(matches!(outcome, Err(Error::TooLong(12))));
}
