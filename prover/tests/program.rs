//! The program, as a node and a person run it. The first adapter may be a software one.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Output, Stdio};
use tip5_prover::triton_vm::prelude::*;

/// It is in every job's secret input, and must be in no message.
const SECRET: u64 = 987_654_321_987;

fn job(code: &str) -> Value {
    let program = Program::from_code(code).unwrap();
    let secrets = NonDeterminism::new(bfe_vec![SECRET]).with_ram([(bfe!(SECRET), bfe!(SECRET))]);
    json!({
        "claim": Claim::about_program(&program),
        "program": program,
        "non_determinism": secrets,
        "max_log2_padded_height": null,
        "env_vars": {},
    })
}

/// Its tallest table is the processor's.
fn job_of_height(log2: u32) -> Value {
    job(&format!(
        "push {} call turn halt turn: addi -1 dup 0 skiz recurse return",
        3 << (log2 - 4)
    ))
}

fn start(flags: &str, stdin: &[u8]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tip5-prover"));
    command
        .args(flags.split_whitespace())
        .env_remove("RUST_LOG");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(stdin).unwrap();
    child
}

/// Also returns the log.
fn run(flags: &str, stdin: impl ToString) -> (Output, String) {
    let output = start(flags, stdin.to_string().as_bytes())
        .wait_with_output()
        .unwrap();
    let log = String::from_utf8(output.stderr.clone()).unwrap();
    assert!(!log.contains(&SECRET.to_string()), "{log}");
    (output, log)
}

#[track_caller]
fn assert_proves(flags: &str, job: &Value, says: &str) {
    assert_proves_text(flags, job, job.to_string(), says);
}

#[track_caller]
fn assert_proves_text(flags: &str, job: &Value, text: String, says: &str) {
    let (output, log) = run(flags, text);
    assert!(output.status.success() && log.contains(says), "{log}");
    let (words, []) = output.stdout.as_chunks() else {
        panic!("stdout has more than a proof")
    };
    let words: Vec<u64> = words.iter().copied().map(u64::from_le_bytes).collect();
    assert_eq!(words[0] as usize, words.len() - 1);
    assert!(words.iter().all(|&it| it < BFieldElement::P));
    let proof = Proof(words[1..].iter().map(|&it| bfe!(it)).collect());
    Stark::default()
        .verify(
            &serde_json::from_value(job["claim"].clone()).unwrap(),
            &proof,
        )
        .unwrap();
}

#[track_caller]
fn assert_fails(flags: &str, stdin: impl ToString, code: i32, says: &str) {
    let (output, log) = run(flags, stdin);
    assert_eq!(
        (output.status.code(), &output.stdout[..]),
        (Some(code), &[][..]),
        "{log}"
    );
    assert!(
        log.lines()
            .any(|it| it.starts_with("ERROR: ") && it.contains(says)),
        "{log}"
    );
}

#[test]
fn a_named_device_proves_even_a_small_job() {
    assert_proves(
        "--device 0 --without F64",
        &job("divine 1 halt"),
        "INFO: proving 2^8 rows on",
    );
}

#[test]
fn the_stock_prover_takes_what_a_gpu_should_not_or_cannot() {
    assert_proves(
        "",
        &job("halt"),
        "INFO: using the stock prover: a job of 2^8 rows is too small",
    );
    let tall = job_of_height(14);
    // No system has both.
    let missing = if cfg!(windows) {
        "--backend metal"
    } else {
        "--backend dx12"
    };
    assert_proves(missing, &tall, "WARN: using the stock prover: no ");
    assert_proves(
        "--memory 0.01 --without f64",
        &tall,
        "WARN: using the stock prover: ",
    );
}

#[test]
fn with_a_device_named_those_are_errors() {
    assert_fails("--device 99", job("halt"), 1, "there is no device 99");
    assert_fails(
        "--device 0 --without f64 --memory 0.01",
        job("halt"),
        1,
        "and the limit is 0.01 GiB",
    );
}

#[test]
fn a_job_over_its_limit_gives_its_height_in_the_exit_code() {
    let mut job = job_of_height(10);
    job["max_log2_padded_height"] = 9.into();
    assert_fails("", &job, 210, "the node's limit is 2^9");
    job["max_log2_padded_height"] = 10.into();
    assert_proves("", &job, "");
}

#[test]
fn a_jobs_variables_apply_at_its_height() {
    let mut job = job("halt");
    let known = json!([["RAYON_NUM_THREADS", "1"], ["TVM_LDE_TRACE", "NO_CACHE"]]);
    job["env_vars"] = json!({"8": known, "9": [["OTHER", "1"]]});
    assert!(!run("", &job).1.contains("ignoring"));
    job["env_vars"] = json!({"8": [["OTHER", SECRET.to_string()]]});
    assert_proves("", &job, "WARN: ignoring a variable");
}

#[test]
fn a_job_saved_by_an_editor_is_read() {
    let job = job("halt");
    assert_proves_text(
        "",
        &job,
        format!("\u{feff}{job:#}\n\n").replace('\n', "\r\n"),
        "",
    );
}

#[test]
fn a_bad_job_is_an_error_that_names_its_cause_and_no_secret() {
    let changed = |pointer: &str, value: Value| {
        let mut job = job("halt");
        *job.pointer_mut(pointer).unwrap() = value;
        job.to_string()
    };
    let whole = job("halt").to_string();
    for (text, cause) in [
        (String::new(), "it ends too soon"),
        (whole[..whole.len() / 2].to_owned(), "it ends too soon"),
        (format!("{whole} {SECRET}"), "it is not JSON"),
        (
            format!("{{\"{SECRET}\": {}", "[".repeat(100_000)),
            "malformed",
        ),
        (SECRET.to_string(), "it must be an object"),
        (
            changed(
                &format!("/non_determinism/ram/{SECRET}"),
                SECRET.to_string().into(),
            ),
            "`non_determinism` has another form",
        ),
        (
            changed("/claim/version", 9.into()),
            "proof version 9, and this prover makes version 8",
        ),
        (
            changed("/claim/input", json!([1])),
            "does not read all of the claim's input",
        ),
        (
            changed("/claim/output", json!([1])),
            "output is not the claim's",
        ),
        (
            changed("/program/instructions", json!(["Nop", "Halt"])),
            "about another program",
        ),
        (
            job("divine 1 assert error_id 7 halt").to_string(),
            "at address 2: assertion 7 does not hold",
        ),
        (
            job("divine 1 pop_count halt").to_string(),
            "an operand is not a u32",
        ),
        (job("nop").to_string(), "outside of program"),
        (job("").to_string(), "outside of program"),
    ] {
        assert_fails("", text, 1, cause);
    }
}

#[test]
fn it_ends_when_its_stdout_closes() {
    let mut child = start(
        "--device 0 --without f64",
        job_of_height(16).to_string().as_bytes(),
    );
    let mut log = BufReader::new(child.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(log.any(|line| line.contains("proving")));
    drop(child.stdout.take());
    assert!(log.any(|line| line.starts_with("INFO: cancelled")));
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn bench_times_each_stage_beside_the_stock_prover() {
    let (output, log) = run("bench --device 0 --without f64 --log2-height 10 --json", "");
    assert!(output.status.success(), "{log}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["log2_height"], 10);
    let stages = report["stages"].as_array().unwrap().iter();
    let sum: f64 = stages.map(|it| it["seconds"].as_f64().unwrap()).sum();
    assert!(sum > 0.0 && (sum - report["seconds"].as_f64().unwrap()).abs() < 1e-6);
    assert!(report["stock_seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn bad_flags_are_refused() {
    for flags in [
        "--memory 0",
        "--memory nan",
        "--memory 14GB",
        "--device cpu",
        "bench --log2-height 23",
    ] {
        let (output, log) = run(flags, "");
        assert!(
            output.status.code() == Some(2) && log.contains("invalid value"),
            "{flags}: {log}"
        );
    }
}
