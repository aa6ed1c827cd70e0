//! The flags that say where a proof is made.

use anyhow::{Context, Result};
use clap::ValueEnum;
use std::process::Command;
use std::time::Duration;
use tip5_prover::tip5_gpu::Options;
use tip5_prover::tip5_gpu::flags::DeviceArgs;
use tip5_prover::{Error, Fallback, ManagedProver};

pub const GIB: f64 = (1u64 << 30) as f64;

#[derive(Clone, Copy, ValueEnum)]
enum FallbackName {
    Cpu,
    None,
}

#[derive(Clone, clap::Args)]
pub struct ProverArgs {
    #[command(flatten)]
    device: DeviceArgs,
    /// The most of the card's memory to use [default: what its driver says is free]
    #[arg(long, global = true, value_name = "GIB", value_parser = bytes)]
    memory: Option<u64>,
    /// Whether the stock prover takes what the GPU cannot prove [default: none with --device or
    /// --require-gpu, and else cpu]
    #[arg(long, global = true, ignore_case = true)]
    fallback: Option<FallbackName>,
    /// How long a GPU may be silent before it counts as hung, and how long a busy one is awaited
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    patience: u64,
}

/// Parses a number of GiB into bytes. It rounds up, so that a user who passes back the size that a
/// refusal named gets enough.
fn bytes(text: &str) -> Result<u64, &'static str> {
    let gib = text.parse().ok().filter(|&it: &f64| it > 0.0);
    let gib = gib.ok_or("expected a number of GiB above zero, such as 14 or 7.5")?;
    Ok((gib * GIB).ceil() as u64)
}

impl ProverArgs {
    pub fn fallback(&self) -> Fallback {
        let insists = self.device.names_devices() || self.device.requires_gpu();
        match self.fallback {
            Some(FallbackName::Cpu) => Fallback::Cpu,
            Some(FallbackName::None) => Fallback::None,
            None if insists => Fallback::None,
            None => Fallback::Cpu,
        }
    }

    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.patience)
    }

    pub fn names_cpu(&self) -> bool {
        self.device.names_cpu()
    }

    /// Returns a prover that works in child processes. Each child is this program again, with
    /// `--worker` and then this run's arguments.
    pub fn prover(&self) -> Result<ManagedProver> {
        let program = std::env::current_exe().context("cannot find this program's own file")?;
        let mut command = Command::new(program);
        command.arg("--worker").args(std::env::args_os().skip(1));
        Ok(ManagedProver::in_processes(command)
            .with_fallback(self.fallback())
            .with_memory_limit(self.memory.unwrap_or(u64::MAX))
            .with_patience(self.patience()))
    }

    /// Returns the options that choose the GPU. This may call a driver, which can hang or crash, so
    /// only a worker process may call it.
    pub fn options(&self) -> tip5_prover::Result<Options> {
        let options = self.device.check_gpu().and_then(|()| self.device.one());
        options.map_err(|cause| Error::Unavailable(format!("{cause:#}")))
    }
}
