//! Whole proofs, against the stock prover's with the same seed. Only equality shows that every
//! randomiser is in its place.

#![expect(deprecated, reason = "only a proof with a known seed can be compared")]

use super::Commitments;
use crate::memory::Plan;
use crate::monitor::Monitor;
use crate::testing::provers;
use crate::{Prover, Trace};
use std::collections::BTreeSet;
use triton_vm::aet::AlgebraicExecutionTrace;
use triton_vm::isa::instruction::ALL_INSTRUCTIONS;
use triton_vm::prelude::*;

/// A seed whose bytes are nearly full, so that adding a stream's number to it must carry.
const SEED: [u8; 32] = [0xfe; 32];

/// Runs the code on our VM and the stock one, and checks each table's height.
fn both_traces(code: &str, tallest: TableId) -> (Claim, Trace, AlgebraicExecutionTrace) {
    println!("with the {tallest} table as the tallest");
    let program = Program::from_code(code).unwrap();
    let input = if code.contains("read_io") {
        bfe_vec![3, -1, 5]
    } else {
        Vec::new()
    };
    let secrets = NonDeterminism::new(bfe_vec![11, 12])
        .with_digests([Digest::default()])
        .with_ram([(bfe!(70), bfe!(71))]);
    let (theirs, output) =
        VM::trace_execution(program.clone(), input.clone().into(), secrets.clone()).unwrap();
    let claim = Claim::about_program(&program)
        .with_input(input)
        .with_output(output);
    let trace = Trace::record(&claim, program, secrets).unwrap();
    for (table, height) in trace.heights() {
        assert_eq!(height, theirs.height_of_table(table), "{table}");
        assert!(
            height <= theirs.height_of_table(tallest),
            "{table} is taller than {tallest}"
        );
    }
    (claim, trace, theirs)
}

fn assert_equals_stock(prover: &mut Prover, code: &str, tallest: TableId) -> Trace {
    let (claim, trace, theirs) = both_traces(code, tallest);
    let ours = prover
        .prove_with_seed_which_may_leak_secrets(&trace, SEED, drop)
        .unwrap();
    assert!(prover.peak_bytes <= Prover::memory_needed(trace.log2_height()));
    let stock = triton_vm::prelude::Prover::default()
        .set_randomness_seed_which_may_break_zero_knowledge(SEED);
    assert!(
        ours == stock.prove(&claim, &theirs).unwrap(),
        "the proofs differ"
    );
    trace
}

/// A program that runs `body` this many times. The body must leave the stack as it was.
fn repeated(times: usize, body: &str) -> String {
    format!("push {times} call turn halt turn: dup 0 push 0 eq skiz return {body} addi -1 recurse")
}

#[test]
fn every_instruction_with_and_without_int64() {
    let [wide, narrow] = provers();
    assert!(
        wide.device().has(tip5_gpu::Feature::Int64),
        "the adapter has no int64, so the prover's 64-bit shaders go untested; \
         on Windows, put dxcompiler.dll on the PATH"
    );
    for mut prover in [wide, narrow] {
        let trace = assert_equals_stock(
            &mut prover,
            include_str!("every_instruction.tasm"),
            TableId::Cascade,
        );
        let opcode = |cycle| trace.instruction_of(cycle).opcode();
        let all = BTreeSet::from_iter(ALL_INSTRUCTIONS.map(|it| it.opcode()));
        assert_eq!(BTreeSet::from_iter(trace.cycles.iter().map(opcode)), all);
    }
}

/// The cascade table is the tallest in `every_instruction_with_and_without_int64`, and the program
/// table in `the_program_table_as_the_tallest`. This has the other seven.
#[test]
fn each_table_as_the_tallest() {
    let [mut prover, _] = provers();
    for (code, tallest) in [
        ("halt".to_owned(), TableId::Lookup),
        (repeated(100, "nop"), TableId::Processor),
        (
            repeated(60, "push 0 read_mem 5 pop 5 pop 1"),
            TableId::OpStack,
        ),
        (RAM_HEAVY.to_owned(), TableId::Ram),
        (
            "push 0 call down halt down: addi 1 dup 0 push 90 eq push 0 eq skiz call down return"
                .to_owned(),
            TableId::JumpStack,
        ),
        // Every turn hashes the same states, and so adds no row to the cascade table.
        (
            repeated(
                30,
                &[
                    "push 0 ".repeat(8),
                    "merkle_step_mem ".repeat(8),
                    "pop 4 pop 4".into(),
                ]
                .concat(),
            ),
            TableId::Hash,
        ),
        (
            repeated(40, "dup 0 addi 4000000000 pop_count pop 1"),
            TableId::U32,
        ),
    ] {
        assert_equals_stock(&mut prover, &code, tallest);
    }
}

/// Proves a loop of this many turns by the fastest plan. Each plan that `other_plans` makes from
/// the fastest must then give the same proof.
fn assert_same_proof(turns: usize, other_plans: impl FnOnce(Plan) -> Vec<Plan>) {
    let [prover, _] = provers();
    let program = Program::from_code(&repeated(turns, "nop")).unwrap();
    let claim = Claim::about_program(&program);
    let trace = Trace::record(&claim, program, NonDeterminism::default()).unwrap();
    let proof_by = |plan: Plan| {
        let gpu = prover.gpu(plan, Monitor::unattended());
        let commitments = Commitments::new(&gpu, &trace, SEED, &mut drop).unwrap();
        commitments.into_proof(&gpu, &mut drop).unwrap()
    };
    let fastest = Plan::fastest(trace.log2_height(), 1 << 27);
    let expected = proof_by(fastest);
    for plan in other_plans(fastest) {
        assert!(proof_by(plan) == expected, "{plan:?}");
    }
}

/// The plans spill the trees' leaves, part of the aux table, part of the main table, and all of
/// both in narrow groups.
#[test]
fn with_the_tables_in_the_hosts_memory() {
    assert_same_proof(100, |fastest| {
        let plans = fastest.with_spilling();
        Vec::from([0, 3, 12, plans.len() - 1].map(|index| plans[index]))
    });
}

/// Bindings this small split the work as a tall proof's is split. They leave the wide workspace 256
/// rows and the narrow one 4,096, while the tables have 8,192.
#[test]
fn with_the_rows_in_many_chunks() {
    assert_same_proof(800, |mut plan| {
        assert_eq!(plan, Plan::fastest(13, plan.widest_binding));
        plan.widest_binding = 1 << 19;
        vec![plan]
    });
}

/// A program whose RAM table is the tallest. Each turn reads 24 words in nine cycles.
const RAM_HEAVY: &str = "push 0 push 0 push 0 push 100 push 0 call turn halt
    turn: xx_dot_step xx_dot_step xx_dot_step xx_dot_step dup 0 push 480 eq skiz return recurse";

/// Hashing a program fills the cascade table, which has up to 2^16 rows. So the program's table is
/// the tallest only from 2^17 rows on.
fn long_program() -> String {
    repeated(3000, "dup 0 read_mem 2 write_mem 2 pop_count pop 1") + &" nop".repeat(66_000)
}

#[test]
fn the_program_table_can_set_the_height() {
    let (_, ours, theirs) = both_traces(&long_program(), TableId::Program);
    assert_eq!(1 << ours.log2_height(), theirs.padded_height());
}

#[test]
#[ignore = "takes eight minutes on two cores"]
fn the_program_table_as_the_tallest() {
    let [mut prover, _] = provers();
    assert_equals_stock(&mut prover, &long_program(), TableId::Program);
}

#[test]
fn a_wrong_proof_is_never_returned() {
    let [mut prover, _] = provers();
    let mut trace = halting_at_once();
    trace.visits[0] += 1;
    let error = prover.prove(&trace, drop).unwrap_err();
    assert!(
        error.to_string().contains("the verifier refuses"),
        "{error}"
    );
}

fn halting_at_once() -> Trace {
    let program = triton_program!(halt);
    Trace::record(
        &Claim::about_program(&program),
        program,
        NonDeterminism::default(),
    )
    .unwrap()
}

#[test]
fn no_two_proofs_share_their_randomness() {
    let [mut prover, _] = provers();
    let trace = halting_at_once();
    assert!(prover.prove(&trace, drop).unwrap() != prover.prove(&trace, drop).unwrap());
}

/// Drawing the first seed again gives the stock prover's proof, which shows that a redraw leaves
/// nothing of the segment before it. The proof of `halt` has N = 512, so its last segment reaches
/// into the high part.
#[test]
fn a_redraw_gives_another_valid_proof_by_any_plan() {
    let [prover, _] = provers();
    for (code, tallest, is_spilled) in [
        ("halt".to_owned(), TableId::Lookup, false),
        (repeated(100, "nop"), TableId::Processor, true),
    ] {
        let (claim, trace, theirs) = both_traces(&code, tallest);
        let stock = triton_vm::prelude::Prover::default()
            .set_randomness_seed_which_may_break_zero_knowledge(SEED);
        let stock_proof = stock.prove(&claim, &theirs).unwrap();
        let mut plan = Plan::fastest(trace.log2_height(), 1 << 27);
        if is_spilled {
            plan = plan.with_spilling().pop().unwrap();
        }
        let gpu = prover.gpu(plan, Monitor::unattended());
        let mut commitments = Commitments::new(&gpu, &trace, SEED, &mut drop).unwrap();
        assert!(commitments.proof(&gpu, &mut drop).unwrap() == stock_proof);
        for seed in [[1; 32], SEED] {
            commitments.redraw(&gpu, seed).unwrap();
            let proof = commitments.proof(&gpu, &mut drop).unwrap();
            Stark::default().verify(&claim, &proof).unwrap();
            assert_eq!(proof == stock_proof, seed == SEED);
        }
        assert!(gpu.peak_bytes() <= plan.matrix_bytes());
    }
}
