//! `tip5-prover bench`: times one job on the GPU and on the stock prover. Both get the same seed,
//! so their proofs must be equal.

use crate::device::ProverArgs;
use crate::{built_in, progress, proxy};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::collections::HashSet;
use std::io::Write;
use std::ops::ControlFlow;
use std::time::Instant;
use tip5_prover::triton_vm::prelude::{Proof, Tip5};
use tip5_prover::{Activity, Fallback, Job, ManagedProver, Progress};

const SEED: [u8; 32] = [0xf7; 32];

#[derive(clap::Args)]
pub struct ProofBenchArgs {
    /// The program's tables have two to this power of rows. A block's largest proof has 21
    #[arg(long, value_name = "N", default_value_t = 18, value_parser = 10..=23)]
    log2_height: i64,
    /// Prove a node's job from stdin, in place of the built-in program
    #[arg(long, conflicts_with = "log2_height")]
    stdin: bool,
    /// Leave out the stock prover, which takes minutes and 28 GiB at 21
    #[arg(long)]
    no_stock: bool,
    /// Then make this many further proofs, as `serve` does of a block, and time them too
    #[arg(long, value_name = "N", value_parser = 1..=255)]
    further: Option<i64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// What `bench` prints. The names of the fields are those of `--json`.
#[derive(Serialize)]
struct BenchReport {
    device: String,
    log2_height: u32,
    stages: Vec<TimedStage>,
    seconds: f64,
    /// The mean time of a further proof, with `--further`.
    further_seconds: Option<f64>,
    stock_seconds: Option<f64>,
    /// The proof's hash. The seed is fixed, so it is the same on every device.
    proof_hash: String,
}

#[derive(Serialize)]
struct TimedStage {
    name: String,
    seconds: f64,
}

/// Proves the job on the GPU, and times each activity by the progress reports. With `keeps_tables`,
/// the tables stay on the card for further proofs.
fn on_gpu(
    job: &Job,
    keeps_tables: bool,
    prover: &mut ManagedProver,
) -> Result<(BenchReport, Proof)> {
    let bar = progress::bar();
    let mut starts: Vec<(Activity, Instant)> = Vec::new();
    let mut log2_height = None;
    let start = Instant::now();
    let on_progress = |progress: Progress| {
        if starts.last().is_none_or(|last| last.0 != progress.activity) {
            starts.push((progress.activity, Instant::now()));
        }
        log2_height = progress.log2_height;
        progress::show(&bar, progress)
    };
    let proof = match keeps_tables {
        true => prover.prove_and_keep_tables(job, on_progress)?,
        false => prover.prove(job, on_progress)?,
    };
    let end = Instant::now();

    let mut stages = Vec::new();
    for (index, &(activity, began)) in starts.iter().enumerate() {
        // Each activity lasts until the next one starts.
        let ended = starts.get(index + 1).map_or(end, |next| next.1);
        stages.push(TimedStage {
            name: activity.to_string(),
            seconds: (ended - began).as_secs_f64(),
        });
    }
    let report = BenchReport {
        device: prover.survey(|_| ControlFlow::Continue(()))?.device,
        log2_height: log2_height.unwrap_or_default(),
        stages,
        seconds: (end - starts.first().map_or(start, |first| first.1)).as_secs_f64(),
        further_seconds: None,
        stock_seconds: None,
        proof_hash: Tip5::hash_varlen(&proof.0).to_hex(),
    };
    Ok((report, proof))
}

/// Makes `count` further proofs, which must all differ, and returns their mean time. Together they
/// could reveal the job's secrets, so none of them leaves this process.
fn further_seconds(
    job: &Job,
    first: &Proof,
    count: i64,
    prover: &mut ManagedProver,
) -> Result<f64> {
    let bar = progress::bar();
    let mut proofs = HashSet::from([first.0.clone()]);
    let start = Instant::now();
    for _ in 0..count {
        let on_progress = |progress| progress::show(&bar, progress);
        let proof = prover.prove_further_which_may_leak_secrets(job, on_progress)?;
        ensure!(proofs.insert(proof.0), "two of the proofs are the same");
    }
    let seconds = start.elapsed().as_secs_f64() / count as f64;
    prover.release_tables();
    Ok(seconds)
}

pub fn run(arguments: &ProofBenchArgs, flags: &ProverArgs) -> Result<()> {
    ensure!(
        !flags.names_cpu(),
        "`bench` times a GPU, and --device names the CPU"
    );
    let prover = flags.prover()?.with_fallback(Fallback::None);
    let mut prover = prover.with_seed_which_may_leak_secrets(SEED);
    let job = if arguments.stdin {
        Job::from_json(&proxy::read_stdin(|| prover.warm_up())?)?
    } else {
        built_in::job(arguments.log2_height as u32)
    };
    let (mut report, proof) = on_gpu(&job, arguments.further.is_some(), &mut prover)?;
    if let Some(count) = arguments.further {
        report.further_seconds = Some(further_seconds(&job, &proof, count, &mut prover)?);
    }
    if !arguments.no_stock {
        let bar = progress::bar();
        let start = Instant::now();
        let theirs = prover.prove_on_cpu(&job, |progress| progress::show(&bar, progress))?;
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

fn table(report: &BenchReport) -> String {
    let row = |name: &str, seconds: f64| format!("  {name:<20} {seconds:8.2} s");
    let mut lines = vec![format!(
        "2^{} rows on {:?}",
        report.log2_height, report.device
    )];
    lines.extend(report.stages.iter().map(|it| row(&it.name, it.seconds)));
    lines.push(row("in all", report.seconds));
    if let Some(seconds) = report.further_seconds {
        lines.push(row("each further proof", seconds));
    }
    if let Some(seconds) = report.stock_seconds {
        let ratio = seconds / report.seconds;
        lines.push(format!(
            "{}, or {ratio:.1} times as long, for the same proof",
            row("stock prover", seconds)
        ));
    }
    lines.join("\n")
}
