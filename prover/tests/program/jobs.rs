//! A node's jobs, good and bad, on a sound GPU.

use crate::harness::{SECRET, command, job, job_of_height, run, run_command, start};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};

#[test]
fn a_named_device_proves_even_a_small_job_and_no_two_runs_share_their_randomness() {
    let job = job("divine 1 halt");
    for (flags, place) in [("-d 0 --without F64", "GPU"), ("--device cpu", "CPU")] {
        let [first, second] = [(); 2].map(|()| run(flags, &job));
        first.proves(&job, place);
        second.proves(&job, place);
        assert!(first.stdout != second.stdout);
    }
}

#[test]
fn the_stock_prover_takes_what_a_gpu_should_not_or_cannot() {
    let small = job("halt");
    for flags in ["", "--device 0 --fallback CPU"] {
        run(flags, &small)
            .proves(&small, "CPU")
            .says("INFO: using the stock prover: a job of 2^8 rows is too small");
    }
    let tall = job_of_height(14);
    // No system has both.
    let missing = if cfg!(windows) { "metal" } else { "dx12" };
    run(&format!("--backend {missing}"), &tall)
        .proves(&tall, "CPU")
        .says("WARN: using the stock prover: no ")
        .never_says("trying again");
    run(
        "--device 0 --fallback cpu --memory 0.1 --without f64",
        &tall,
    )
    .proves(&tall, "CPU")
    .says("WARN: using the stock prover: a proof of 2^14 rows does not fit: it needs")
    .never_says("trying again");
}

#[test]
fn with_a_device_named_or_no_fallback_those_are_errors() {
    for (flags, cause) in [
        ("--device 99", "there is no device 99"),
        ("--device ff:1f.7", "no device is at 0000:ff:1f.7"),
        ("--device 0,1", "uses one device"),
        ("--device 0 --kernel none", "none"),
        ("--device cpu --require-gpu", "is no real GPU"),
        (
            "--backend vulkan --fallback none --without f64 --memory 0.01",
            "the limit is 0.01 GiB",
        ),
    ] {
        run(flags, job("halt"))
            .fails(1, cause)
            .never_says("trying again");
    }
}

#[test]
fn a_job_over_its_limit_gives_its_height_in_the_exit_code() {
    let mut job = job_of_height(10);
    job["max_log2_padded_height"] = 9.into();
    run("", &job).fails(210, "the node's limit is 2^9");
    job["max_log2_padded_height"] = 10.into();
    run("", &job).proves(&job, "CPU");
}

#[test]
fn a_jobs_variables_apply_at_its_height() {
    let mut job = job("halt");
    let run_with_variables = |job: &Value| {
        let mut command = command("");
        command.env("RUST_LOG", "tip5_prover=debug");
        command.env("RAYON_NUM_THREADS", "5");
        run_command(command, job)
    };
    let known = json!([["RAYON_NUM_THREADS", "3"], ["TVM_LDE_TRACE", "NO_CACHE"]]);
    job["env_vars"] = json!({"8": known, "9": [["OTHER", "1"]]});
    run_with_variables(&job)
        .proves(&job, "CPU")
        .says("has 3 threads, and its tables are NoCache")
        .never_says("ignoring");
    job["env_vars"] = json!({"8": [["OTHER", SECRET.to_string()]], "9": known});
    run_with_variables(&job)
        .proves(&job, "CPU")
        .says("has 5 threads, and its tables are Cache")
        .says("WARN: ignoring a variable");
}

#[test]
fn a_job_saved_by_an_editor_is_read() {
    let job = job("halt");
    let text = format!("\u{feff}{job:#}\n\n").replace('\n', "\r\n");
    run("", text).proves(&job, "CPU");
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
        run("", text).fails(1, cause);
    }
}

/// The log ends only once the worker, which shares it, has ended too.
#[test]
fn it_and_its_worker_end_when_its_stdout_closes_or_it_is_killed() {
    for is_killed in [false, true] {
        let mut child = start(command("--device 0 --without f64"), job_of_height(18));
        let log = BufReader::new(child.stderr.take().unwrap());
        let mut lines = log.lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains("proving")));
        if is_killed {
            child.kill().unwrap();
            assert_eq!(Vec::from_iter(lines), [""; 0]);
            assert!(!child.wait().unwrap().success());
        } else {
            drop(child.stdout.take());
            assert_eq!(
                Vec::from_iter(lines),
                ["INFO: cancelled: nothing is waiting for the proof"]
            );
            assert_eq!(child.wait().unwrap().code(), Some(1));
        }
    }
}
