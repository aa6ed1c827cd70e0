//! Steps the stock VM, and notes what each step adds to the tables.

use super::{Cycle, HashPart, HashStep, Heights, State, Trace};
use crate::field::Base;
use crate::{Error, Result};
use triton_vm::isa::instruction::Instruction;
use triton_vm::isa::op_stack::{NUM_OP_STACK_REGISTERS, OpStackError};
use triton_vm::prelude::{
    Claim, Digest, InstructionError, NonDeterminism, Program, Tip5, VMState, tip5,
};
use triton_vm::twenty_first::prelude::Sponge;
use triton_vm::vm::CoProcessorCall as Call;

/// The cycles between two looks at the tables' heights.
const CYCLES_PER_LOOK: usize = 1024;

/// What a run of a program came to.
pub(crate) enum Recording {
    Whole(Box<Trace>),
    /// The tables grew past the rows that could be kept. This is the logarithm of their height.
    Counted(u32),
}

/// A program and its inputs.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub(crate) claim: &'a Claim,
    pub(crate) program: &'a Program,
    pub(crate) secrets: &'a NonDeterminism,
}

impl Run<'_> {
    /// Keeps tables of up to `2^log2_kept` rows, and only counts the rows of taller ones.
    /// `watch` is often told the logarithm of the height so far, and may end the run.
    pub(crate) fn record(
        self,
        log2_kept: u32,
        watch: &mut dyn FnMut(u32) -> Result<()>,
    ) -> Result<Recording> {
        let invalid = |cause: &str| Err(Error::InvalidJob(cause.to_owned()));
        let theirs = self.claim.version;
        let ours = triton_vm::proof::CURRENT_VERSION;
        if theirs != ours {
            return invalid(&format!(
                "the claim is for proof version {theirs}, and this prover makes version {ours}"
            ));
        }
        let mut trace = Trace::empty(self.claim, self.program);
        if trace.hash_program() != self.claim.program_digest {
            return invalid("the claim is about another program");
        }
        let input = self.claim.input.clone().into();
        let mut vm = VMState::new(self.program.clone(), input, self.secrets.clone());
        while !vm.halting {
            let address = vm.instruction_pointer;
            if let Err(cause) = trace.step(&mut vm) {
                let cause = without_values(cause);
                return invalid(&format!("the program fails at address {address}: {cause}"));
            }
            if vm.halting || trace.heights.cycles.is_multiple_of(CYCLES_PER_LOOK) {
                let log2_height = trace.log2_height();
                if log2_height > Trace::MAX_LOG2_HEIGHT {
                    return Err(Error::TooLong(Trace::MAX_LOG2_HEIGHT));
                }
                if log2_height > log2_kept {
                    trace.drop_rows();
                }
                watch(log2_height)?;
            }
        }
        if !vm.public_input.is_empty() {
            return invalid("the program does not read all of the claim's input");
        }
        if vm.public_output != self.claim.output {
            return invalid("the program's output is not the claim's");
        }
        if trace.log2_height() > log2_kept {
            return Ok(Recording::Counted(trace.log2_height()));
        }
        Ok(Recording::Whole(Box::new(trace)))
    }
}

impl Trace {
    fn empty(claim: &Claim, program: &Program) -> Self {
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

    /// Frees the rows, and keeps their count. The u32 calls stay, as only a new one adds rows.
    fn drop_rows(&mut self) {
        self.cycles = Vec::new();
        self.siblings = Vec::new();
        self.op_stack = Vec::new();
        self.ram = Vec::new();
        for part in &mut self.hash {
            part.steps = Vec::new();
        }
    }

    fn hash_program(&mut self) -> Digest {
        let mut sponge = Tip5::init();
        for start in (0..self.padded_program_length()).step_by(tip5::RATE) {
            for lane in 0..tip5::RATE {
                sponge.state[lane] = self.padded_program(start + lane);
            }
            self.add_permutation(HashPart::PROGRAM, Instruction::Hash, &sponge.trace());
        }
        Digest::new(std::array::from_fn(|lane| sponge.state[lane]))
    }

    fn step(&mut self, vm: &mut VMState) -> Result<(), InstructionError> {
        let visits = self.visits.get_mut(vm.instruction_pointer);
        *visits.ok_or(InstructionError::InstructionPointerOverflow)? += 1;
        self.add_cycle(vm)?;
        for call in vm.step()? {
            match call {
                Call::OpStack(entry) => {
                    self.op_stack.push(entry);
                    self.heights.op_stack += 1;
                }
                Call::Ram(entry) => {
                    self.ram.push(entry);
                    self.heights.ram += 1;
                }
                Call::U32(entry) => {
                    let count = self.u32_calls.entry(entry).or_insert_with(|| {
                        self.heights.u32 += crate::tables::u32_section_height(&entry);
                        0
                    });
                    *count += 1;
                }
                Call::SpongeStateReset => {
                    let reset = [Tip5::init().state];
                    self.hash[HashPart::SPONGE].push(Instruction::SpongeInit, &reset);
                }
                Call::Tip5Trace(Instruction::Hash, states) => {
                    self.add_permutation(HashPart::FIXED, Instruction::Hash, &*states);
                }
                Call::Tip5Trace(instruction, states) => {
                    self.add_permutation(HashPart::SPONGE, instruction, &*states);
                }
            }
        }
        Ok(())
    }

    /// Each number fits a `u32` in any run that ends well, as a run has under 2^25 rows.
    fn add_cycle(&mut self, vm: &VMState) -> Result<(), InstructionError> {
        let mut first_read = self.ram.len();
        if vm.current_instruction()? == Instruction::MerkleStep {
            first_read = self.siblings.len();
            self.siblings.extend(vm.secret_digests.front());
        }
        let stack = &vm.op_stack.stack;
        let top: Option<&[Base; NUM_OP_STACK_REGISTERS]> = stack.last_chunk();
        let (origin, destination) = vm.jump_stack.last().copied().unwrap_or_default();
        self.cycles.push(Cycle {
            stack_top: *top.ok_or(OpStackError::TooShallow)?,
            stack_height: stack.len() as u32,
            address: vm.instruction_pointer as u32,
            jump_depth: vm.jump_stack.len() as u32,
            jump_origin: origin.value() as u32,
            jump_destination: destination.value() as u32,
            first_read: first_read as u32,
        });
        self.heights.cycles += 1;
        Ok(())
    }

    /// Takes the state before each round, and the last one.
    fn add_permutation(&mut self, part: usize, instruction: Instruction, states: &[State]) {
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
    /// Adds a row for each state, of which it keeps only the first.
    fn push(&mut self, instruction: Instruction, states: &[State]) {
        self.steps.push(HashStep {
            input: states[0],
            opcode: instruction.opcode(),
            first_row: self.rows as u32,
        });
        self.rows += states.len();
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
