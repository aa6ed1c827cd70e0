//! `self-test`.

use crate::device::{DeviceArgs, advise, describe};
use anyhow::ensure;
use std::io::{Write, stdout};
use tip5_gpu::{DeviceKind, Hasher, Wait};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, flags: &DeviceArgs) -> anyhow::Result<()> {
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
        for kernel in flags.kernels(device) {
            // Opening a kernel by name runs its self-test.
            let verdict = Hasher::open(&flags.options_for(device).kernel(kernel)).wait();
            failures += usize::from(verdict.is_err());
            let verdict = verdict.map_or_else(|error| format!("FAILED: {error}"), |_| "ok".into());
            writeln!(stdout(), "  {kernel:10} {verdict}")?;
        }
    }
    ensure!(failures == 0, "{failures} of the tests failed");
    Ok(())
}
