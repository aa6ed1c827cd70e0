//! Runs a program to its end, and checks the run against its claim.

use super::machine::RecordingVm;
use super::{RunInputs, Trace};
use crate::memory::{TRACE_BYTES_PER_ROW, free_host_bytes, needed_gib, offered_gib};
use crate::{Error, Result};
use triton_vm::isa::op_stack::OpStackError;
use triton_vm::prelude::{Claim, InstructionError, NonDeterminism, Program, VMState};

/// A first run keeps at most two to this power of rows. A taller one is counted to its end before
/// any of it is kept, as it may be an endless loop.
const MOST_LOG2_KEPT_AT_FIRST: u32 = 22;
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

impl Trace {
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
                    // A table may outgrow that height before the next look, by ten rows a cycle.
                    trace.reserve_rows((1 << log2_kept) + 10 * CYCLES_PER_LOOK);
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
