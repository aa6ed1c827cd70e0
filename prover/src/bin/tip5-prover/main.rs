//! A prover for a Neptune node: one job on stdin, and its proof on stdout.
//!
//! The process that a node starts never calls a driver. It runs this program again with `--worker`
//! for that, and can kill that worker.

mod allocator;
mod bench;
mod built_in;
mod check;
mod device;
mod failure;
mod process;
mod progress;
mod proxy;
mod serve;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use device::ProverArgs;
use std::process::ExitCode;
use tip5_prover::tip5_gpu::manual::ManualCommand;

/// The version, and the commit if the program was built in a git checkout. The macro is used here and
/// not in a library, because it has its crate built again after every commit.
const VERSION: &str = git_version::git_version!(
    args = ["--always", "--exclude=*"],
    prefix = concat!(env!("CARGO_PKG_VERSION"), " ("),
    suffix = ")",
    fallback = env!("CARGO_PKG_VERSION"),
);

/// Triton VM proofs on any GPU. With no command it reads a Neptune node's job from stdin, and writes
/// the proof to stdout. Start the node with NEPTUNE_PROVER_PROXY=tip5-prover.
#[derive(Parser)]
#[command(version = VERSION)]
struct ProverCli {
    #[command(subcommand)]
    command: Option<ProverCommand>,
    /// Work for the process that started this one
    #[arg(long, hide = true)]
    worker: bool,
    #[command(flatten)]
    prover: ProverArgs,
}

#[derive(clap::Subcommand)]
enum ProverCommand {
    /// Tell whether this machine can compose blocks, and how to start the node
    Check(check::CheckArgs),
    /// Keep the GPU open for a node's jobs, and make further proofs of each block for miners
    Serve(serve::ServeArgs),
    /// Time a proof of a built-in program, beside the stock prover
    Bench(bench::ProofBenchArgs),
    #[command(flatten)]
    Manual(ManualCommand),
}

fn main() -> ExitCode {
    // SAFETY: no other Rust thread has started. jemalloc's own never read the environment.
    unsafe { tip5_prover::tip5_gpu::flags::quieten_mesa() };
    process::prepare();
    let arguments = match ProverCli::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => return failure::report_bad_flags(&error),
    };
    match run(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => failure::report(&error),
    }
}

fn run(arguments: ProverCli) -> Result<()> {
    if matches!(arguments.command, None | Some(ProverCommand::Serve(_))) {
        process::yield_to_the_node();
    }
    if arguments.worker {
        allocator::note_that_this_is_a_worker();
        tip5_prover::serve_as_worker(move || arguments.prover.options())?;
        process::end_at_once(0);
    }
    match &arguments.command {
        Some(ProverCommand::Check(check)) => check::run(check, &arguments.prover),
        Some(ProverCommand::Serve(serve)) => serve::run(serve, &arguments.prover),
        Some(ProverCommand::Bench(bench)) => bench::run(bench, &arguments.prover),
        Some(ProverCommand::Manual(manual)) => manual.run(ProverCli::command()),
        None => proxy::run(&arguments.prover),
    }
}
