//! Runs a program to its end, and notes what each step adds to the tables.

use super::machine::RecordingVm;
use super::{Cycle, HashPart, HashStep, Heights, StackAccess, Tip5State, Trace};
use crate::field::Base;
use crate::{Error, Result};
use triton_vm::isa::instruction::Instruction;
use triton_vm::isa::op_stack::OpStackError;
use triton_vm::prelude::{
    Claim, Digest, InstructionError, NonDeterminism, Program, Tip5, VMState, tip5,
};
use triton_vm::table::{ram::RamTableCall, u32::U32TableEntry};
use triton_vm::twenty_first::prelude::Sponge;

/// The cycles between two looks at the tables' heights, at which a run may also be cancelled.
const CYCLES_PER_LOOK: usize = 1024;
/// Once a run has this many cycles, its lists reserve room for all the rows that it may keep.
const CYCLES_OF_A_LONG_RUN: usize = 32 * CYCLES_PER_LOOK;

/// The result of a run that halted as its claim says.
pub(crate) enum Recording {
    /// Every row was kept.
    Whole(Box<Trace>),
    /// The tables grew past the rows that could be kept. This is the logarithm of their height.
    Counted(u32),
}

/// A program and its inputs.
#[derive(Clone, Copy)]
pub(crate) struct RunInputs<'a> {
    pub(crate) claim: &'a Claim,
    pub(crate) program: &'a Program,
    pub(crate) secrets: &'a NonDeterminism,
}

impl RunInputs<'_> {
    /// Runs the program, and checks the run against the claim. It keeps tables of up to
    /// `2^log2_kept` rows, and only counts the rows of taller ones.
    ///
    /// Every `CYCLES_PER_LOOK` cycles and at the end, `watch` is given the logarithm of the height
    /// so far. If it returns an error, the run ends with that error.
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
        let mut machine = RecordingVm::new(self, trace);
        while !machine.has_halted {
            if machine.step().is_none() {
                return Err(self.failure_within(machine.trace.heights.cycles + 1));
            }
            let trace = &mut machine.trace;
            if machine.has_halted || trace.heights.cycles.is_multiple_of(CYCLES_PER_LOOK) {
                let log2_height = trace.log2_height();
                if log2_height > Trace::MAX_LOG2_HEIGHT {
                    return Err(Error::TooLong(Trace::MAX_LOG2_HEIGHT));
                }
                if log2_height > log2_kept {
                    trace.drop_rows();
                } else if trace.heights.cycles == CYCLES_OF_A_LONG_RUN {
                    trace.reserve_rows(1 << log2_kept);
                }
                watch(log2_height)?;
            }
        }
        if machine.input.next().is_some() {
            return invalid("the program does not read all of the claim's input");
        }
        if machine.output != self.claim.output {
            return invalid("the program's output is not the claim's");
        }
        let trace = machine.trace;
        if trace.log2_height() > log2_kept {
            return Ok(Recording::Counted(trace.log2_height()));
        }
        Ok(Recording::Whole(Box::new(trace)))
    }

    /// Runs the stock VM for this many cycles, to have it name the failure that our VM met. If the
    /// stock VM meets none, ours has a bug.
    fn failure_within(self, cycles: usize) -> Error {
        let input = self.claim.input.clone().into();
        let mut vm = VMState::new(self.program.clone(), input, self.secrets.clone());
        for _ in 0..cycles {
            let address = vm.instruction_pointer;
            if let Err(cause) = vm.step() {
                let cause = without_values(cause);
                return Error::InvalidJob(format!(
                    "the program fails at address {address}: {cause}"
                ));
            }
        }
        Error::Bug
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

    /// Reserves room for tables of this height. A list that grows by doubling copies its rows, and
    /// has the system clear twice their memory. Room that is reserved and never written costs
    /// neither.
    fn reserve_rows(&mut self, rows: usize) {
        // A table may outgrow the height before the next look, by at most ten rows a cycle.
        let rows = rows + 10 * CYCLES_PER_LOOK;
        self.cycles.reserve_exact(rows - self.cycles.len());
        self.op_stack.reserve_exact(rows - self.op_stack.len());
        self.ram.reserve_exact(rows - self.ram.len());
        for part in &mut self.hash[HashPart::SPONGE..] {
            part.steps.reserve_exact(rows / (tip5::NUM_ROUNDS + 1));
        }
    }

    /// Frees the lists of rows, and keeps their counts. The u32 calls stay, as counting that
    /// table's rows takes knowing whether a call is new.
    fn drop_rows(&mut self) {
        self.cycles = Vec::new();
        self.siblings = Vec::new();
        self.op_stack = Vec::new();
        self.ram = Vec::new();
        for part in &mut self.hash {
            part.steps = Vec::new();
        }
    }

    /// Returns the program's digest, and records the permutations that compute it.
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
            self.heights.u32 += crate::tables::u32_section_height(&call);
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

/// Describes a failure of the stock VM with none of the run's values. Some of the stock messages
/// quote the stack, which may hold a secret.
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
