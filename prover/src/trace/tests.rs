//! Our VM against the stock VM, and counting a run that cannot be kept.

use super::{Recording, RunInputs};
use crate::field::Base;
use crate::self_test::edges;
use crate::{Error, Result, Trace};
use rand::prelude::*;
use std::collections::HashSet;
use triton_vm::isa::instruction::ALL_INSTRUCTIONS;
use triton_vm::prelude::*;
use triton_vm::table::op_stack::OpStackTableEntry;
use triton_vm::vm::CoProcessorCall as Call;

fn record(
    code: &str,
    log2_kept: u32,
    mut watch: impl FnMut(u32) -> Result<()>,
) -> Result<Recording> {
    let program = Program::from_code(code).unwrap();
    let run = RunInputs {
        claim: &Claim::about_program(&program),
        program: &program,
        secrets: &NonDeterminism::default(),
    };
    run.record(log2_kept, &mut watch)
}

#[test]
fn a_run_that_is_only_counted_has_the_height_of_one_that_is_kept() {
    for body in [
        "nop",
        "push 0 read_mem 5 pop 5 pop 1",
        "sponge_init sponge_squeeze sponge_absorb",
        "dup 0 addi 4000000000 pop_count pop 1",
    ] {
        let code =
            format!("push 3000 call turn halt turn: {body} addi -1 dup 0 skiz recurse return");
        let Ok(Recording::Whole(trace)) = record(&code, 22, |_| Ok(())) else {
            panic!("{body} was not kept");
        };
        let height = trace.log2_height();
        for kept in [8, height - 1] {
            let counted = record(&code, kept, |_| Ok(()));
            assert!(matches!(counted, Ok(Recording::Counted(it)) if it == height));
        }
        assert!(matches!(
            record(&code, height, |_| Ok(())),
            Ok(Recording::Whole(_))
        ));
    }
}

#[test]
fn whoever_watches_a_run_can_end_it() {
    let mut seen = Vec::new();
    let outcome = record("call spin spin: recurse", 22, |log2_height| {
        seen.push(log2_height);
        if log2_height < 12 {
            Ok(())
        } else {
            Err(Error::Cancelled)
        }
    });
    assert!(matches!(outcome, Err(Error::Cancelled)));
    assert_eq!(seen, [10, 11, 12]);
}

/// A random word. Most are small, so that addresses coincide and operands are equal, and some are
/// edges.
fn word(rng: &mut StdRng) -> Base {
    let near_u32 = [1 << 31, u64::from(u32::MAX), 1 << 32];
    match rng.random_range(0..10) {
        0 => *edges().choose(rng).unwrap(),
        1 => -Base::new(rng.random_range(1..6)),
        2 => Base::new(*near_u32.choose(rng).unwrap()),
        3..7 => Base::new(rng.random_range(0..2)),
        _ => Base::new(rng.random_range(0..20)),
    }
}

/// A few random instructions, usually inside a function. Up to thirteen words are pushed first, so
/// that some programs run out of stack.
fn random_program(rng: &mut StdRng) -> Program {
    let mut code = Vec::new();
    for _ in 0..rng.random_range(0..14) {
        code.push(format!("push {}", word(rng)));
    }
    code.push(
        ["sponge_init", "sponge_init", "nop"]
            .choose(rng)
            .unwrap()
            .to_string(),
    );
    code.push(
        ["call body halt", "call body halt", "nop"]
            .choose(rng)
            .unwrap()
            .to_string(),
    );
    code.push("body:".into());
    for _ in 0..rng.random_range(1..6) {
        let name = ALL_INSTRUCTIONS.choose(rng).unwrap().name();
        code.push(match name {
            "push" | "addi" => format!("{name} {}", word(rng)),
            "call" => "call end".into(),
            "dup" | "swap" | "pick" | "place" => format!("{name} {}", rng.random_range(0..16)),
            "pop" | "divine" | "read_mem" | "write_mem" | "read_io" | "write_io" => {
                format!("{name} {}", rng.random_range(1..6))
            }
            _ => name.into(),
        });
    }
    code.push(
        ["end: return", "end: halt", "end: nop"]
            .choose(rng)
            .unwrap()
            .to_string(),
    );
    Program::from_code(&code.join(" ")).unwrap()
}

/// What the two machines must agree on, each list in the order of its table.
#[derive(Debug, Default, PartialEq)]
struct Effects {
    registers: Vec<(usize, usize, Vec<Base>)>,
    op_stack: Vec<(u64, u32, bool, u64)>,
    ram: Vec<(u64, u32, bool, u64)>,
    u32_calls: indexmap::IndexMap<triton_vm::table::u32::U32TableEntry, u64>,
    /// Each hash step's opcode and input: those of the sponge, and those of `hash`.
    hashed: [Vec<(u32, [Base; 16])>; 2],
}

impl Effects {
    fn add_stack_entry(&mut self, entry: OpStackTableEntry) {
        let word = entry.underflow_io.payload().value();
        self.op_stack.push((
            entry.op_stack_pointer.value(),
            entry.clk,
            entry.shrinks_stack(),
            word,
        ));
    }

    fn add_ram_call(&mut self, call: &triton_vm::table::ram::RamTableCall) {
        self.ram.push((
            call.ram_pointer.value(),
            call.clk,
            call.is_write,
            call.ram_value.value(),
        ));
    }

    fn sorted(mut self) -> Self {
        self.op_stack.sort_unstable();
        self.ram.sort_unstable();
        self
    }

    fn of_stock_step(&mut self, vm: &mut VMState) -> Result<(), InstructionError> {
        let stack = &vm.op_stack.stack;
        let top = stack[stack.len() - 16..].to_vec();
        self.registers
            .push((vm.instruction_pointer, vm.jump_stack.len(), top));
        for call in vm.step()? {
            match call {
                Call::OpStack(entry) => self.add_stack_entry(entry),
                Call::Ram(call) => self.add_ram_call(&call),
                Call::U32(call) => *self.u32_calls.entry(call).or_default() += 1,
                Call::SpongeStateReset => {
                    let opcode = triton_vm::isa::instruction::Instruction::SpongeInit.opcode();
                    self.hashed[0].push((opcode, Default::default()));
                }
                Call::Tip5Trace(instruction, states) => {
                    let part = usize::from(instruction.name() == "hash");
                    self.hashed[part].push((instruction.opcode(), states[0]));
                }
            }
        }
        Ok(())
    }

    fn of_ours(trace: &Trace) -> Self {
        let mut effects = Self::default();
        for it in &trace.cycles {
            effects.registers.push((
                it.address as usize,
                it.jump_depth as usize,
                it.stack_top.into(),
            ));
        }
        for it in &trace.op_stack {
            effects.op_stack.push((
                it.pointer.into(),
                it.clock,
                it.is_shrinking,
                it.word.value(),
            ));
        }
        for call in &trace.ram {
            effects.add_ram_call(call);
        }
        effects.u32_calls.extend(&trace.u32_calls);
        for (hashed, part) in effects.hashed.iter_mut().zip(&trace.hash[1..]) {
            hashed.extend(part.steps.iter().map(|it| (it.opcode, it.input)));
        }
        effects.sorted()
    }
}

#[test]
fn the_machine_does_what_the_stock_vm_does_and_fails_where_it_fails() {
    let mut rng = StdRng::seed_from_u64(5);
    let mut in_good_runs = HashSet::new();
    let mut failures = HashSet::new();
    for _ in 0..10_000 {
        let program = random_program(&mut rng);
        let mut words = |count| Vec::from_iter((0..count).map(|_| word(&mut rng)));
        let input = words(6);
        let secrets = NonDeterminism::new(words(6))
            .with_digests([Digest::new(words(5).try_into().unwrap())])
            .with_ram(std::collections::HashMap::from_iter(
                words(40).into_iter().zip(words(40)),
            ));

        let mut vm = VMState::new(program.clone(), input.clone().into(), secrets.clone());
        let mut theirs = Effects::default();
        let mut outcome = Ok(());
        while outcome.is_ok() && !vm.halting && vm.cycle_count < 200 {
            outcome = theirs.of_stock_step(&mut vm);
        }
        let claim = Claim::about_program(&program).with_output(vm.public_output);
        if let Err(failure) = outcome {
            failures.insert(std::mem::discriminant(&failure));
            let ours = Trace::record(&claim.with_input(input), program.clone(), secrets);
            let error = ours.err().unwrap().to_string();
            assert!(
                error.starts_with("the program fails at"),
                "{error} in {program}"
            );
        } else if vm.halting {
            let claim = claim.with_input(input[..input.len() - vm.public_input.len()].to_vec());
            let trace = Trace::record(&claim, program.clone(), secrets).unwrap();
            assert_eq!(Effects::of_ours(&trace), theirs.sorted(), "{program}");
            in_good_runs.extend(
                trace
                    .cycles
                    .iter()
                    .map(|it| trace.instruction_of(it).opcode()),
            );
        }
    }
    assert_eq!(in_good_runs.len(), ALL_INSTRUCTIONS.len());
    assert_eq!(failures.len(), 12);
}
