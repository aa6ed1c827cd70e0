//! `self-test`.

use crate::bench::guess_rate;
use crate::device::{DeviceArgs, advise, describe};
use crate::units::rate;
use anyhow::ensure;
use std::env::consts::{ARCH, OS};
use std::io::{Write, stdout};
use std::time::{Duration, Instant};
use tip5_gpu::wgpu::Features;
use tip5_gpu::{DeviceInfo, DeviceKind, Hasher, Options, Wait};

#[derive(clap::Args)]
pub struct Args {
    /// Add what a bug report or a row of results needs: versions, drivers, features and timings
    #[arg(long)]
    report: bool,
}

pub fn run(args: Args, flags: &DeviceArgs) -> anyhow::Result<()> {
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
    devices.retain(|device| device.kind != DeviceKind::Cpu);
    if devices.is_empty() {
        advise(DeviceKind::Cpu);
    }
    ensure!(
        !devices.is_empty(),
        "there is no GPU or software adapter to test"
    );
    let mut failures = 0;
    for device in &devices {
        writeln!(stdout(), "{}", describe(device))?;
        if args.report {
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

fn details(device: &DeviceInfo) -> String {
    let features = [
        ("int64", Features::SHADER_INT64),
        ("f64", Features::SHADER_F64),
        ("subgroups", Features::SUBGROUP),
    ];
    let features = features.map(|(name, feature)| {
        format!(
            "{name} {}",
            if device.features.contains(feature) {
                "yes"
            } else {
                "no"
            }
        )
    });
    let (vendor, model) = (device.vendor_id, device.device_id);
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

/// The verdict on the options' kernel, if it passes.
fn test(options: &Options, with_timings: bool) -> anyhow::Result<String> {
    let began = Instant::now();
    // Opening a kernel by name tests its search, and warming it up tests the other entry points.
    let hasher = Hasher::open(options).wait()?;
    let seconds = began.elapsed().as_secs_f64();
    hasher.warm_up().wait()?;
    if !with_timings {
        return Ok("ok".into());
    }
    let guesses = rate(guess_rate(&hasher, Duration::from_secs(1))?);
    Ok(format!(
        "ok, search compiled and tested in {seconds:.2} s, guesses {guesses}"
    ))
}
