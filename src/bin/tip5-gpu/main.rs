//! The `tip5-gpu` program. Results go to stdout, and so do the events of `mine` and `relay`.
//! Warnings, faults and the library's log go to stderr.

mod bench;
mod devices;
mod hash;
mod lines;
mod merkle;
mod mining;
mod paths;
mod self_test;
mod shader;
mod tune;
mod units;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use std::io::Write;
use std::process::ExitCode;
use tip5_gpu::flags::{DeviceArgs, quieten_mesa};
use tip5_gpu::manual::ManualCommand;

/// The version, and the commit if the program was built in a git checkout. The macro is used here and
/// not in a library, because it has its crate built again after every commit.
const VERSION: &str = git_version::git_version!(
    args = ["--always", "--exclude=*"],
    prefix = concat!(env!("CARGO_PKG_VERSION"), " ("),
    suffix = ")",
    fallback = env!("CARGO_PKG_VERSION"),
);

/// The commands that open no device.
const WITHOUT_DEVICE: [&str; 5] = ["relay", "blocks", "forget", "completions", "man-pages"];

/// Tip5 hashing and Neptune Cash mining on any GPU.
#[derive(Parser)]
#[command(version = VERSION)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Mine Neptune Cash blocks for a node or a relay, or try it with --demo
    Mine(mining::mine::MineArgs),
    /// Serve a node's puzzles to many rigs
    Relay(mining::relay::RelayArgs),
    /// List the blocks that mine and relay have found, and the coins earned
    Blocks(mining::blocks::BlocksArgs),
    /// Have a relay stop missing a rig that is gone for good
    Forget(mining::forget::ForgetArgs),
    /// Find the proof of work for a puzzle in a file
    Solve(mining::solve::SolveArgs),
    /// Hash each line of a file or of standard input
    Hash(hash::HashArgs),
    /// Print the Merkle root of a file of hex digests
    Merkle(merkle::MerkleArgs),
    /// List the devices and their kernels
    Devices(devices::ListingArgs),
    /// Test every kernel on every device
    SelfTest(self_test::SelfTestArgs),
    /// Time each kernel beside twenty-first on all CPU cores
    Bench(bench::BenchArgs),
    /// Print the shader of the kernel that --kernel names
    Shader(shader::ShaderArgs),
    /// Time every kernel and workgroup size, and keep the fastest for later runs
    Tune,
    #[command(flatten)]
    Manual(ManualCommand),
}

/// The program's commands and flags. Every command accepts the device flags, but a command that opens
/// no device leaves them out of its help.
fn program() -> clap::Command {
    let mut program = Cli::command();
    // This copies the global flags into each command, where they can then be hidden.
    program.build();
    let hide_if_global = |arg: clap::Arg| match arg.is_global_set() {
        true => arg.hide(true),
        false => arg,
    };
    for name in WITHOUT_DEVICE {
        program = program.mut_subcommand(name, |command| command.mut_args(hide_if_global));
    }
    program
}

fn run() -> anyhow::Result<()> {
    let matches = program().get_matches_from(mining::config::arguments(program())?);
    let Cli { command, device } = Cli::from_arg_matches(&matches)?;
    let name = matches.subcommand_name().unwrap_or_default();
    // `shader` reads the device flags to choose a kernel, but needs no GPU.
    if !WITHOUT_DEVICE.contains(&name) && name != "shader" {
        device.check_gpu()?;
    }
    match command {
        Command::Mine(args) => mining::mine::run(args, &device),
        Command::Relay(args) => mining::relay::run(args),
        Command::Blocks(args) => mining::blocks::run(args),
        Command::Forget(args) => mining::forget::run(args),
        Command::Solve(args) => mining::solve::run(args, &device),
        Command::Hash(args) => hash::run(args, &device),
        Command::Merkle(args) => merkle::run(args, &device),
        Command::Devices(args) => devices::run(args, &device),
        Command::SelfTest(args) => self_test::run(args, &device),
        Command::Bench(args) => bench::run(args, &device),
        Command::Shader(args) => shader::run(args, &device),
        Command::Tune => tune::run(&device),
        Command::Manual(manual) => manual.run(program()),
    }
}

fn main() -> ExitCode {
    // SAFETY: this runs first in `main`, before there is another thread.
    unsafe { quieten_mesa() };
    env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("tip5_gpu=info"))
        .format(|out, record| {
            // The HTTP client logs each request, which can hold a token or a webhook's secret URL.
            if record.target().starts_with("ureq") {
                return Ok(());
            }
            mining::screen::erase_table();
            match record.level() {
                log::Level::Info => writeln!(out, "{}", record.args()),
                level => writeln!(out, "{}: {}", level.as_str().to_lowercase(), record.args()),
            }
        })
        .init();
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // With stderr closed too, only the exit status is left to tell.
            let _ = writeln!(std::io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
