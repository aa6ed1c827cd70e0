//! `devices`.

use crate::device::{DeviceArgs, advise, describe};
use std::io::{Write, stdout};
use tip5_gpu::DeviceKind;

#[derive(clap::Args)]
pub struct Args {
    /// Print an array of {index, name, backend, kernels}
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Row<'a> {
    index: Option<usize>,
    name: &'a str,
    backend: Option<String>,
    kernels: &'a [&'a str],
}

pub fn run(args: Args, flags: &DeviceArgs) -> anyhow::Result<()> {
    let devices = flags.listed()?;
    if args.json {
        let rows: Vec<Row> = (devices.iter())
            .map(|device| Row {
                index: device.index,
                name: &device.name,
                backend: device.backend.map(|backend| backend.to_string()),
                kernels: &device.kernels,
            })
            .collect();
        return Ok(writeln!(stdout(), "{}", serde_json::to_string(&rows)?)?);
    }
    for device in &devices {
        let index = device.index.map_or("cpu".into(), |index| index.to_string());
        let kernels = device.kernels.join(" ");
        writeln!(
            stdout(),
            "{index:>3}  {}\n     kernels: {kernels}",
            describe(device)
        )?;
    }
    match devices.first() {
        None => advise(DeviceKind::Cpu),
        Some(best) if best.index == Some(0) && !best.is_gpu() => advise(DeviceKind::Cpu),
        Some(_) => {}
    }
    Ok(())
}
