//! `tune`.

use crate::units::rate;
use anyhow::ensure;
use std::io::{Write, stdout};
use tip5_gpu::Wait;
use tip5_gpu::flags::{DeviceArgs, describe};

pub fn run(flags: &DeviceArgs) -> anyhow::Result<()> {
    let mut devices = flags.listed()?;
    if !flags.names_devices() {
        devices = tip5_gpu::cards(&devices);
    }
    ensure!(
        !devices.is_empty(),
        "there is no GPU or software adapter to tune"
    );
    for device in &devices {
        log::info!(
            "timing each kernel and workgroup size on {}",
            describe(device)
        );
        let candidates = tip5_gpu::tune(&flags.options_for(device)).wait()?;
        let mut out = stdout().lock();
        writeln!(
            out,
            "{}\n  kernel     workgroup  start-up  guesses",
            describe(device)
        )?;
        for candidate in &candidates {
            let outcome = match &candidate.guesses_per_second {
                Ok(per_second) => rate(*per_second),
                Err(error) => format!("FAILED: {error}"),
            };
            let (kernel, size) = (candidate.kernel, candidate.workgroup_size);
            let seconds = candidate.start_time.as_secs_f64();
            writeln!(out, "  {kernel:10} {size:9} {seconds:7.2} s  {outcome}")?;
        }
        let works = candidates
            .first()
            .is_some_and(|best| best.guesses_per_second.is_ok());
        ensure!(works, "no kernel works on {}", describe(device));
        let (kernel, size) = (candidates[0].kernel, candidates[0].workgroup_size);
        let is_kept = !flags.names_kernel();
        let fate = if is_kept {
            "later runs use it"
        } else {
            "with --kernel, that is not kept"
        };
        writeln!(
            out,
            "  the choice is {kernel} with workgroups of {size}; {fate}"
        )?;
    }
    Ok(())
}
