//! `tune`: times each kernel at each workgroup size, and prints the rates and the fastest. The
//! library keeps the choice for later runs.

use crate::units::rate;
use anyhow::{Context, Result, ensure};
use std::io::{Write, stdout};
use tip5_gpu::flags::{DeviceArgs, describe};
use tip5_gpu::{Candidate, Wait};

pub fn run(flags: &DeviceArgs) -> Result<()> {
    let mut devices = flags.listed()?;
    if !flags.names_devices() {
        devices = tip5_gpu::cards(&devices);
    }
    ensure!(
        !devices.is_empty(),
        "there is no GPU or software adapter to tune"
    );
    for device in &devices {
        let name = describe(device);
        log::info!("timing each kernel and workgroup size on {name}");
        let candidates = tip5_gpu::tune(&flags.options_for(device)).wait()?;
        let mut out = stdout().lock();
        writeln!(out, "{name}")?;
        writeln!(
            out,
            "  kernel     workgroup  start-up      guesses   last steps"
        )?;
        for candidate in &candidates {
            writeln!(
                out,
                "  {:10} {:9} {:7.2} s  {:>11}  {:>11}",
                candidate.kernel,
                candidate.workgroup_size,
                candidate.start_time.as_secs_f64(),
                outcome(&candidate.guesses_per_second),
                outcome(&candidate.last_steps_per_second)
            )?;
        }
        let choice = fastest(&candidates, |it| &it.guesses_per_second);
        let choice = choice.with_context(|| format!("no kernel works on {name}"))?;
        let fate = match flags.names_kernel() {
            true => "with --kernel, that is not kept",
            false => "later runs use it",
        };
        writeln!(out, "  the choice is {choice}; {fate}")?;
        if let Some(choice) = fastest(&candidates, |it| &it.last_steps_per_second) {
            writeln!(out, "  for the last step over many proofs, it is {choice}")?;
        }
    }
    Ok(())
}

fn outcome(per_second: &tip5_gpu::Result<f64>) -> String {
    match per_second {
        Ok(per_second) => rate(*per_second),
        Err(error) => format!("FAILED: {error}"),
    }
}

/// Describes the candidate with the highest of these rates, if any works.
fn fastest(
    candidates: &[Candidate],
    rate_of: fn(&Candidate) -> &tip5_gpu::Result<f64>,
) -> Option<String> {
    let with_rate = |it| Some((it, *rate_of(it).as_ref().ok()?));
    let working = candidates.iter().filter_map(with_rate);
    let (best, _) = working.min_by(|a, b| b.1.total_cmp(&a.1))?;
    let size = best.workgroup_size;
    Some(format!("{} with workgroups of {size}", best.kernel))
}
