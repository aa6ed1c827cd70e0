//! Cards and hosts that are short of memory.

use crate::harness::{Run, job, job_of_height, on_gpu, run, run_command, run_with};
use faulty_driver::{Driver, Fault, Moment, Script};
use std::process::Command;

const MIB: u64 = 1 << 20;

fn card_with(free: u64, size: u64) -> Script {
    Script {
        memory: Some([free, size]),
        widest_binding: Some(1 << 30),
        ..Script::default()
    }
}

/// The size after "it needs", as it is written.
fn needed_gib(run: &Run) -> &str {
    let (_, rest) = run.log.split_once("it needs ").unwrap();
    rest.split(' ').next().unwrap()
}

#[test]
fn the_size_that_a_refusal_names_is_enough() {
    let job = job_of_height(12);
    let refusal = run(&on_gpu("--memory 0.1"), &job);
    let size = needed_gib(refusal.fails(1, "and the limit is 0.10 GiB"));
    run(&on_gpu(&format!("--memory {size}")), &job)
        .proves(&job, "GPU")
        .says("INFO: keeping");
}

#[test]
fn with_no_limit_given_it_spills_to_fit_the_drivers_budget() {
    let job = job_of_height(12);
    let crowded = card_with(400 * MIB, 8192 * MIB);
    run_with(&Driver::new(crowded), &on_gpu(""), &job)
        .proves(&job, "GPU")
        .says("INFO: keeping");

    // Spilling would save nothing of a budget that covers the host's memory too.
    let unified = Script {
        is_unified: true,
        ..card_with(400 * MIB, 400 * MIB)
    };
    run_with(&Driver::new(unified), &on_gpu(""), &job).fails(1, "on the card, which has 0.39 GiB");
}

#[test]
fn a_proof_that_runs_out_of_memory_starts_again_with_less() {
    let job = job_of_height(13);
    let moment = Moment::AllocationAfterCopy(8 * 128 * 379);
    let driver = Driver::new(Script::striking(Fault::RunOut, moment, 1));
    run_with(&driver, &on_gpu(""), &job)
        .proves(&job, "GPU")
        .says("out of memory");
    assert_eq!(driver.strikes(), 1);
}

/// With this many MiB of address space, which also bounds what it can hold.
fn run_within(mib: u64, flags: &str, stdin: impl ToString) -> Run {
    let mut shell = Command::new("sh");
    let script = format!("ulimit -v {} && exec \"$0\" {flags}", mib * 1024);
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_tip5-prover")]);
    shell.env_remove("RUST_LOG");
    run_command(shell, stdin)
}

#[test]
fn too_little_host_memory_is_named_at_whatever_step_it_runs_out() {
    for mib in [100, 200, 400, 700] {
        for flags in ["--patience 5", "--device 0 --without f64 --patience 5"] {
            run_within(mib, flags, job_of_height(16)).fails(1, "out of memory");
        }
    }
}

/// To keep either's rows would take several times the limit.
#[test]
fn rows_past_a_limit_are_only_counted() {
    let mut tall = job_of_height(23);
    tall["max_log2_padded_height"] = 11.into();
    run_within(600, "", &tall).fails(223, "the node's limit is 2^11");

    let mut endless = job("call spin spin: recurse");
    run_within(600, "--device cpu", &endless).fails(1, "over 2^24 rows, and may never halt");
    endless["max_log2_padded_height"] = 11.into();
    run_within(600, "", &endless).fails(225, "the node's limit is 2^11");
}

#[test]
fn a_job_that_fits_nowhere_is_refused_with_what_each_prover_needs() {
    let driver = Driver::new(card_with(2048 * MIB, 2048 * MIB));
    let mut shell = Command::new("sh");
    let script = on_gpu("ulimit -v 16000000 && exec \"$0\" --fallback cpu");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_tip5-prover")]);
    driver.install(&mut shell);
    run_command(shell, job_of_height(23))
        .fails(
            1,
            "on the card, which has 2.00 GiB; the stock prover needs 112.07 GiB",
        )
        .never_says("proving");
}

#[test]
fn check_refuses_a_card_that_is_too_small() {
    let driver = Driver::new(card_with(1024 * MIB, 1024 * MIB));
    let run = run_with(&driver, &on_gpu("check"), "");
    run.says("ERROR: this machine cannot compose, as a proof of 2^21 rows does not fit");
    run.says("on the card, which has 1.00 GiB");
    let report = String::from_utf8(run.stdout).unwrap();
    assert!(run.code == Some(1) && report.contains("The card has 1.0 GiB free of 1.0 GiB."));
}

/// The card is a software adapter in disguise, which takes hours over a block.
#[test]
fn check_reports_what_fits_and_times_what_it_can() {
    let driver = Driver::new(card_with(14_000 * MIB, 16_384 * MIB));
    let run = run_with(&driver, &on_gpu("check --seconds 40"), "");
    run.says("ERROR: this machine cannot compose, as the next block would usually come before");
    let report = String::from_utf8(run.stdout).unwrap();
    assert!(report.contains("for a block: fits by spilling"), "{report}");
    assert!(report.contains(" 2 of 2^21 rows, ") && report.contains("s each, estimated from 2^1"));
    assert!(run.code == Some(1) && !report.contains("neptune-core"));
}
