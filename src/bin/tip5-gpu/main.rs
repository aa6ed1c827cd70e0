//! The `tip5-gpu` program. Results go to stdout and logs to stderr.

mod bench;
mod device;
mod devices;
mod self_test;
mod tune;
mod units;

use clap::{Parser, Subcommand};
use std::io::Write;
use std::process::ExitCode;

/// Tip5 hashing and Neptune Cash mining on any GPU.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    device: device::DeviceArgs,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices and their kernels
    Devices(devices::Args),
    /// Test every kernel on every device
    SelfTest(self_test::Args),
    /// Time each kernel beside twenty-first on all CPU cores
    Bench(bench::Args),
    /// Time every kernel and workgroup size, and keep the fastest for later runs
    Tune,
}

fn run() -> anyhow::Result<()> {
    let Cli { command, device } = Cli::parse();
    match command {
        Command::Devices(args) => devices::run(args, &device),
        Command::SelfTest(args) => self_test::run(args, &device),
        Command::Bench(args) => bench::run(args, &device),
        Command::Tune => tune::run(&device),
    }
}

fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("tip5_gpu=info"))
        .format(|out, record| match record.level() {
            log::Level::Info => writeln!(out, "{}", record.args()),
            level => writeln!(out, "{}: {}", level.as_str().to_lowercase(), record.args()),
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
