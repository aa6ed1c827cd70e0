//! `forget`: tells a relay that a missing rig is gone for good.

use super::state::MinersStateArgs;
use std::io::{Write, stdout};

#[derive(clap::Args)]
pub struct ForgetArgs {
    /// The name of each rig, as the dashboard shows it
    #[arg(required = true, value_name = "RIG")]
    rigs: Vec<String>,
    #[command(flatten)]
    state: MinersStateArgs,
}

pub fn run(args: ForgetArgs) -> anyhow::Result<()> {
    let folder = args.state.folder()?;
    for rig in &args.rigs {
        tip5_gpu::miner::forget_rig(&folder, rig)?;
        writeln!(
            stdout(),
            "rig {rig} is forgotten, unless it is heard from again"
        )?;
    }
    Ok(())
}
