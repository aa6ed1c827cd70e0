//! `--state-dir`: where found blocks are kept.

use anyhow::Context;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct StateArgs {
    /// Where found blocks are kept [default: the system's state folder]
    #[arg(long, value_name = "DIR", value_parser = crate::paths::parser())]
    state_dir: Option<PathBuf>,
}

impl StateArgs {
    pub fn required(&self) -> anyhow::Result<PathBuf> {
        let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
        let system = (named.filter(|it| it.is_absolute()))
            .or_else(dirs::state_dir)
            .or_else(dirs::data_local_dir);
        let folder = (self.state_dir.clone()).or(system.map(|it| it.join("tip5-gpu")));
        folder.context("this user has no state folder, so name one with --state-dir")
    }
}
