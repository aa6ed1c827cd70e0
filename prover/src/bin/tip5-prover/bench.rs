//! `tip5-prover bench`: one job through both provers, with the same seed.

use crate::device::DeviceArgs;
use crate::job::Job;
use crate::{progress, stock};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::io::Write;
use std::time::Instant;
use tip5_prover::triton_vm::prelude::{Claim, NonDeterminism, Program, Proof, Tip5};

const SEED: [u8; 32] = [0xf7; 32];

#[derive(clap::Args)]
pub struct Arguments {
    /// The program's tables have two to this power of rows. A block's largest proof has 21
    #[arg(long, value_name = "N", default_value_t = 18, value_parser = 10..=22)]
    log2_height: i64,
    /// Prove a node's job from stdin, in place of the built-in program
    #[arg(long, conflicts_with = "log2_height")]
    stdin: bool,
    /// Leave out the stock prover, which takes minutes and 28 GiB at 21
    #[arg(long)]
    no_stock: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    device: String,
    log2_height: u32,
    stages: Vec<TimedStage>,
    seconds: f64,
    stock_seconds: Option<f64>,
    /// Of the proof, which is the same on every device.
    proof_hash: String,
}

#[derive(Serialize)]
struct TimedStage {
    name: String,
    seconds: f64,
}

/// A loop whose tables are about as full as a Neptune proof's: the RAM's is the tallest, and then
/// the processor's, the op stack's and the hash table. A turn reads 25 words, 10 of them new.
fn built_in_job(log2_height: u32) -> Job {
    let turns = (1u64 << log2_height) * 3 / 100;
    // New states fill the cascade table, which would make a short job 2^16 rows tall.
    let reset = if log2_height < 17 { "sponge_init" } else { "" };
    let code = format!(
        "sponge_init push {turns} push 0 push 0 push 0 push 0 push 0 call turn halt
         turn: dup 5 push 0 eq skiz return
           {reset} sponge_absorb_mem addi -10 sponge_absorb_mem
           dup 0 addi -1 read_mem 5 pop 5 pop 1
           swap 5 addi -1 swap 5 recurse"
    );
    let program = Program::from_code(&code).expect("the program is valid");
    Job {
        claim: Claim::about_program(&program),
        program,
        non_determinism: NonDeterminism::default(),
        max_log2_padded_height: None,
        env_vars: Default::default(),
    }
}

fn on_gpu(job: &Job, device: &DeviceArgs) -> Result<(Report, Proof)> {
    let (spinner, mut starts) = (progress::spinner(), Vec::new());
    let mut begin = |name: String| {
        spinner.set_message(name.clone());
        starts.push((name, Instant::now()));
    };
    begin("opening the device".into());
    let mut prover = device.open()?;
    begin("running the program".into());
    let trace = job.record()?;
    let proof =
        prover.prove_with_seed_which_may_leak_secrets(&trace, SEED, |it| begin(it.to_string()))?;
    begin(String::new());
    let timed = |[(name, start), (_, end)]: &[(String, Instant); 2]| TimedStage {
        name: name.clone(),
        seconds: (*end - *start).as_secs_f64(),
    };
    let stages: Vec<_> = starts.array_windows().map(timed).collect();
    let report = Report {
        device: prover.device().name.clone(),
        log2_height: trace.log2_height(),
        seconds: stages.iter().map(|it| it.seconds).sum(),
        stages,
        stock_seconds: None,
        proof_hash: Tip5::hash_varlen(&proof.0).to_hex(),
    };
    Ok((report, proof))
}

pub fn run(arguments: &Arguments, device: &DeviceArgs) -> Result<()> {
    let job = if arguments.stdin {
        Job::read()?
    } else {
        built_in_job(arguments.log2_height as u32)
    };
    let (mut report, proof) = on_gpu(&job, device)?;
    if !arguments.no_stock {
        let start = Instant::now();
        let theirs = stock::prove(&job, Some(SEED))?;
        report.stock_seconds = Some(start.elapsed().as_secs_f64());
        ensure!(
            proof == theirs,
            "the proof differs from the stock prover's, with the same seed"
        );
    }
    let text = if arguments.json {
        serde_json::to_string(&report)?
    } else {
        table(&report)
    };
    writeln!(std::io::stdout(), "{text}").context("cannot write the report")
}

fn table(report: &Report) -> String {
    let row = |name: &str, seconds: f64| format!("  {name:<20} {seconds:8.2} s");
    let mut lines = vec![format!(
        "2^{} rows on {:?}",
        report.log2_height, report.device
    )];
    lines.extend(report.stages.iter().map(|it| row(&it.name, it.seconds)));
    lines.push(row("in all", report.seconds));
    if let Some(seconds) = report.stock_seconds {
        let ratio = seconds / report.seconds;
        lines.push(format!(
            "{}, or {ratio:.1} times as long, for the same proof",
            row("stock prover", seconds)
        ));
    }
    lines.join("\n")
}
