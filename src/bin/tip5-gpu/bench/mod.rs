//! `bench`: times each kernel beside the *peer*, the `twenty-first` crate on all cores.
//!
//! A workload is either a search (`chains.rs` and `search.rs`) or a batch (`tables.rs` and
//! `batch.rs`).

mod batch;
mod chains;
mod search;
mod tables;

use crate::units::rate;
use anyhow::{Result, ensure};
use clap::ValueEnum;
use std::io::{Write, stdout};
use std::time::Duration;
use tip5_gpu::flags::{DeviceArgs, describe};
use tip5_gpu::{DeviceKind, Hasher, Wait};

#[derive(clap::Args)]
pub struct BenchArgs {
    /// What to time
    #[arg(long, default_value = "guess", ignore_case = true)]
    workload: Workload,
    /// How long to time each kernel, up to a day
    #[arg(long, value_name = "S", default_value = "2", value_parser = seconds)]
    seconds: Duration,
    /// Print a line of {device, kernel, workload, per_second} for each
    #[arg(long)]
    json: bool,
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    ensure!(
        seconds > 0.0 && seconds <= 86_400.0,
        "expected more than 0 and at most 86400"
    );
    Ok(Duration::from_secs_f64(seconds))
}

#[derive(Clone, Copy, ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
enum Workload {
    /// Guesses at Neptune's block hash as `mine` makes them for one address: eight permutations
    Guess,
    /// The same for sixteen addresses, seven permutations each
    GuessMany,
    /// `guess` with 64 proofs of the block, which share all but the last permutation
    GuessProofs,
    /// Guesses under one header, ten permutations each
    GuessPlain,
    /// Guesses at fast_kernel_mast_hash, seven permutations each
    KernelMast,
    /// Permutations, ten in a row on each thread
    Permute,
    /// Rows of 100 elements, from host memory to host memory
    Rows,
    /// Leaves of a Merkle tree, from host memory to the root
    Merkle,
}

impl Workload {
    /// Measures the workload's rate on the hasher, or on `twenty-first` if `hasher` is `None`.
    fn measure(self, hasher: Option<&Hasher>, time: Duration) -> Result<f64> {
        let chain = match self {
            Self::Guess => chains::GUESS,
            Self::GuessMany => chains::GUESS_MANY,
            Self::GuessProofs => chains::GUESS_PROOFS,
            Self::GuessPlain => chains::GUESS_PLAIN,
            Self::KernelMast => chains::KERNEL_MAST,
            Self::Permute => chains::PERMUTE,
            Self::Rows => return batch::rows(hasher, time),
            Self::Merkle => return batch::merkle(hasher, time),
        };
        match hasher {
            Some(hasher) => search::ours(chain, hasher, time),
            None => search::peer(chain, time),
        }
    }
}

/// Guesses a second at Neptune's block hash.
pub fn guess_rate(hasher: &Hasher, time: Duration) -> Result<f64> {
    Workload::Guess.measure(Some(hasher), time)
}

/// Guesses a second at Neptune's block hash, with many proofs of the block.
pub fn guess_rate_with_proofs(hasher: &Hasher, time: Duration) -> Result<f64> {
    Workload::GuessProofs.measure(Some(hasher), time)
}

/// Starts a search with many proofs, and drops it. That makes the hasher choose and test the kernel
/// for the search's last step.
pub fn start_search_with_proofs(hasher: &Hasher) -> Result<()> {
    chains::GUESS_PROOFS.search(hasher)?;
    Ok(())
}

/// One line of `--json`.
#[derive(serde::Serialize)]
struct RateRow<'a> {
    device: &'a str,
    kernel: &'a str,
    workload: Workload,
    per_second: f64,
}

impl BenchArgs {
    /// Prints one kernel's rate. `peer` is the rate of `twenty-first`, for the speed-up.
    fn print(&self, device: &str, kernel: &str, per_second: f64, peer: f64) -> Result<()> {
        let line = if self.json {
            let workload = self.workload;
            serde_json::to_string(&RateRow {
                device,
                kernel,
                workload,
                per_second,
            })?
        } else {
            format!(
                "{kernel:13} {:>11} {:>9.2} ×  {device}",
                rate(per_second),
                per_second / peer
            )
        };
        Ok(writeln!(stdout(), "{line}")?)
    }
}

pub fn run(args: BenchArgs, flags: &DeviceArgs) -> Result<()> {
    let mut devices = flags.cards()?;
    if flags.names_nothing() && devices[0].kind == DeviceKind::Software {
        devices.push(flags.cpu()?);
    }
    flags.advise_unless_chosen(devices[devices.len() - 1].kind);
    // Opening first refuses bad flags before any output, and tunes the workgroup sizes.
    for device in &devices {
        let hasher = Hasher::open(&flags.options_for(device)).wait()?;
        if matches!(args.workload, Workload::GuessProofs) {
            start_search_with_proofs(&hasher)?;
        }
        log::info!(
            "{} uses kernel {}",
            describe(hasher.device()),
            hasher.kernel()
        );
    }
    if !args.json {
        writeln!(
            stdout(),
            "{:13} {:>11} {:>11}  device",
            "kernel",
            "rate",
            "speed-up"
        )?;
    }
    let peer = args.workload.measure(None, args.seconds)?;
    let cores = format!("CPU, {} threads", rayon::current_num_threads());
    args.print(&cores, "twenty-first", peer, peer)?;

    let mut failures = 0;
    for device in &devices {
        for kernel in flags.kernels(device) {
            let hasher = Hasher::open(&flags.options_for(device).kernel(kernel)).wait();
            let measure = |hasher: Hasher| args.workload.measure(Some(&hasher), args.seconds);
            match hasher.map_err(Into::into).and_then(measure) {
                Ok(per_second) => args.print(&describe(device), kernel, per_second, peer)?,
                Err(error) => {
                    log::error!("kernel {kernel} on {}: {error}", describe(device));
                    failures += 1;
                }
            }
        }
    }
    ensure!(failures == 0, "{failures} of the kernels failed");
    Ok(())
}
