//! `devices`: lists the devices that the flags select, with the kernels that each can run.

use std::io::{Write, stdout};
use tip5_gpu::DeviceKind;
use tip5_gpu::flags::{DeviceArgs, advise, describe};

#[derive(clap::Args)]
pub struct ListingArgs {
    /// Print an array of {index, name, backend, kernels, pci_bus_id}
    #[arg(long)]
    json: bool,
}

/// One element of the array that `--json` prints.
#[derive(serde::Serialize)]
struct DeviceRow<'a> {
    index: Option<usize>,
    name: &'a str,
    backend: Option<String>,
    kernels: &'a [&'a str],
    pci_bus_id: Option<&'a str>,
}

pub fn run(args: ListingArgs, flags: &DeviceArgs) -> anyhow::Result<()> {
    let devices = flags.listed()?;
    if args.json {
        let rows: Vec<DeviceRow> = devices
            .iter()
            .map(|device| DeviceRow {
                index: device.index,
                name: &device.name,
                backend: device.backend.map(|backend| backend.to_string()),
                kernels: &device.kernels,
                pci_bus_id: Some(device.pci_bus_id.as_str()).filter(|it| !it.is_empty()),
            })
            .collect();
        return Ok(writeln!(stdout(), "{}", serde_json::to_string(&rows)?)?);
    }
    for device in &devices {
        let index = device.index.map_or("cpu".into(), |index| index.to_string());
        let kernels = device.kernels.join(" ");
        let at = if device.pci_bus_id.is_empty() {
            ""
        } else {
            " at "
        };
        writeln!(
            stdout(),
            "{index:>3}  {}{at}{}\n     kernels: {kernels}",
            describe(device),
            device.pci_bus_id
        )?;
    }
    match devices.first() {
        None => advise(DeviceKind::Cpu),
        Some(best) if best.index == Some(0) && !best.is_gpu() => advise(DeviceKind::Cpu),
        Some(_) => {}
    }
    Ok(())
}
