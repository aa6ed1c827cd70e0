//! A prover for a Neptune node: one job on stdin, and its proof on stdout.

mod bench;
mod device;
mod job;
mod process;
mod progress;
mod stock;

use anyhow::{Context, Result};
use clap::Parser;
use device::DeviceArgs;
use job::Job;
use std::io::Write;
use std::process::ExitCode;
use tip5_prover::triton_vm::prelude::Proof;
use tip5_prover::{Error, Prover, Trace};

/// A node reads this plus the padded height's logarithm as "over the job's limit".
const TOO_TALL: u8 = 200;
/// The stock prover ends a shorter job before a GPU has been opened.
const LEAST_LOG2_HEIGHT: u32 = 14;

/// Triton VM proofs on any GPU. With no command it reads a Neptune node's job from stdin, and writes
/// the proof to stdout. Start the node with NEPTUNE_PROVER_PROXY=tip5-prover.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Time a proof of a built-in program, beside the stock prover
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    process::prepare();
    let arguments = Arguments::parse();
    let outcome = match &arguments.command {
        Some(Command::Bench(bench)) => {
            bench::run(bench, &arguments.device).map(|()| ExitCode::SUCCESS)
        }
        None => serve(&arguments.device),
    };
    outcome.unwrap_or_else(|error| {
        log::error!("{error:#}");
        ExitCode::FAILURE
    })
}

fn serve(device: &DeviceArgs) -> Result<ExitCode> {
    process::work_for_a_node();
    let job = Job::read()?;
    let trace = job.record();
    let log2_height = match &trace {
        Err(Error::TooLong(limit)) => limit + 1,
        other => other.as_ref().map_err(Error::clone)?.log2_height(),
    };
    if let Some(limit) = job
        .max_log2_padded_height
        .filter(|&it| log2_height > it.into())
    {
        log::error!("the job has 2^{log2_height} rows, and the node's limit is 2^{limit}");
        return Ok(ExitCode::from(TOO_TALL + log2_height as u8));
    }
    let trace = trace?;
    job.settings(log2_height).apply()?;
    let proof = prove(&job, trace, device)?;

    let words = [proof.0.len() as u64]
        .into_iter()
        .chain(proof.0.iter().map(|it| it.value()));
    let mut stdout = std::io::stdout();
    let written = stdout.write_all(&Vec::from_iter(words.flat_map(u64::to_le_bytes)));
    written
        .and_then(|()| stdout.flush())
        .context("cannot write the proof")?;
    Ok(ExitCode::SUCCESS)
}

fn prove(job: &Job, trace: Trace, device: &DeviceArgs) -> Result<Proof> {
    let log2_height = trace.log2_height();
    if !device.is_named() && log2_height < LEAST_LOG2_HEIGHT {
        log::info!("using the stock prover: a job of 2^{log2_height} rows is too small for a GPU");
        return stock::prove(job, None);
    }
    let on_gpu = |mut prover: Prover| {
        log::info!("proving 2^{log2_height} rows on {:?}", prover.device().name);
        let spinner = progress::spinner();
        let outcome = prover.prove(&trace, |stage| {
            log::debug!("{stage}");
            spinner.set_message(stage.to_string());
        });
        // Releasing a device waits for its work, which on a hung one never ends.
        if matches!(outcome, Err(Error::Gpu(_))) {
            std::mem::forget(prover);
        }
        outcome
    };
    match device.open().and_then(on_gpu) {
        Err(cause) if !device.is_named() => {
            log::warn!("using the stock prover: {cause}");
            drop(trace);
            stock::prove(job, None)
        }
        outcome => Ok(outcome?),
    }
}
