//! `self-test`: tests every entry point of each kernel, on each device that the flags select.

use crate::bench::{guess_rate, guess_rate_with_proofs, start_search_with_proofs};
use crate::units::rate;
use anyhow::ensure;
use std::env::consts::{ARCH, OS};
use std::io::{Write, stdout};
use std::time::{Duration, Instant};
use tip5_gpu::flags::{DeviceArgs, advise, describe};
use tip5_gpu::wgpu::Features;
use tip5_gpu::{DeviceInfo, DeviceKind, Element, Hasher, Options, Wait};

/// The known hash of the empty input. The other tests compare a kernel with the CPU reference, so
/// this one guards against a fault that the two share.
const HASH_OF_NOTHING: &str =
    "403651cf544769206972310ae1752412618ccc448b11612fcb220e193b03b81d0a331f441175cd52";

#[derive(clap::Args)]
pub struct SelfTestArgs {
    /// Add what a bug report or a row of results needs: versions, drivers, features and timings
    #[arg(long)]
    report: bool,
}

pub fn run(args: SelfTestArgs, flags: &DeviceArgs) -> anyhow::Result<()> {
    if args.report {
        let version = env!("CARGO_PKG_VERSION");
        let profile = if cfg!(debug_assertions) {
            "debug"
        } else {
            "release"
        };
        writeln!(
            stdout(),
            "tip5-gpu {version} ({profile} build), wgpu 31, {OS} on {ARCH}"
        )?;
    }
    let mut devices = flags.listed()?;
    if devices.is_empty() {
        advise(DeviceKind::Cpu);
    }
    if devices.is_empty() || flags.names_nothing() {
        devices.push(flags.cpu()?);
    }
    let mut failures = 0;
    for device in &devices {
        writeln!(stdout(), "{}", describe(device))?;
        if args.report && device.kind != DeviceKind::Cpu {
            write!(stdout(), "{}", details(device))?;
        }
        for kernel in flags.kernels(device) {
            let verdict = test(&flags.options_for(device).kernel(kernel), args.report);
            failures += usize::from(verdict.is_err());
            let verdict = verdict.unwrap_or_else(|error| format!("FAILED: {error:#}"));
            writeln!(stdout(), "  {kernel:10} {verdict}")?;
        }
    }
    ensure!(failures == 0, "{failures} of the tests failed");
    Ok(())
}

/// The lines that `--report` adds about an adapter.
fn details(device: &DeviceInfo) -> String {
    let features = [
        ("int64", Features::SHADER_INT64),
        ("f64", Features::SHADER_F64),
        ("subgroups", Features::SUBGROUP),
    ];
    let features = features.map(|(name, feature)| {
        let is_present = device.features.contains(feature);
        format!("{name} {}", if is_present { "yes" } else { "no" })
    });
    let vendor = device.vendor_id;
    let model = device.device_id;
    let rows = [
        (
            "adapter",
            format!("{:?}, PCI id {vendor:04x}:{model:04x}", device.kind).to_lowercase(),
        ),
        ("driver", device.driver.replace(char::is_control, " ")),
        ("features", features.join(", ")),
    ];
    rows.map(|(name, value)| format!("  {name:10} {value}\n"))
        .concat()
}

/// Tests the kernel that the options name. Returns the text to print if it passes.
fn test(options: &Options, with_timings: bool) -> anyhow::Result<String> {
    let began = Instant::now();
    // Opening a kernel by name tests its search, and each other entry point is tested at its first use.
    let hasher = Hasher::open(options).wait()?;
    let seconds = began.elapsed().as_secs_f64();
    hasher.warm_up().wait()?;
    start_search_with_proofs(&hasher)?;
    let digest = hasher.hash_varlen_many(&[[Element::ZERO; 0]]).wait()?[0].to_string();
    ensure!(
        digest == HASH_OF_NOTHING,
        "the empty input hashes to {digest}"
    );
    if !with_timings {
        return Ok("ok".into());
    }
    let guesses = rate(guess_rate(&hasher, Duration::from_secs(1))?);
    let with_proofs = rate(guess_rate_with_proofs(&hasher, Duration::from_secs(1))?);
    Ok(format!(
        "ok, search compiled and tested in {seconds:.2} s, guesses {guesses}, with proofs {with_proofs}"
    ))
}
