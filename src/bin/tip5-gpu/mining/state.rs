//! `--state-dir`: where found blocks are kept.

use anyhow::Context;
use std::path::PathBuf;
use tip5_gpu::miner::default_state_dir;

#[derive(clap::Args)]
pub struct StateArgs {
    /// Where found blocks are kept [default: the system's state folder]
    #[arg(long, value_name = "DIR", value_parser = crate::paths::parser())]
    state_dir: Option<PathBuf>,
}

impl StateArgs {
    /// Returns the folder that a miner writes to. It warns if `--state-dir` names one that does not
    /// exist, as that may be a typing mistake.
    pub fn to_write(&self) -> anyhow::Result<PathBuf> {
        if let Some(named) = self.state_dir.as_ref().filter(|it| !it.exists()) {
            log::warn!("the state folder {named:?} does not exist, so a new one is started there");
        }
        self.folder()
    }

    fn folder(&self) -> anyhow::Result<PathBuf> {
        let folder = self.state_dir.clone().or_else(default_state_dir);
        folder.context("this user has no state folder, so name one with --state-dir")
    }
}

/// The flags of a command that looks into a miner's state folder.
#[derive(clap::Args)]
pub struct MinersStateArgs {
    #[command(flatten)]
    state: StateArgs,
    /// Take the state folder from the TOML file of `mine` or `relay`
    #[arg(long, value_name = "FILE", value_parser = crate::paths::parser())]
    config: Option<PathBuf>,
}

impl MinersStateArgs {
    pub fn folder(&self) -> anyhow::Result<PathBuf> {
        let folder = self.state.folder()?;
        if folder.try_exists().is_ok_and(|exists| !exists) {
            log::warn!(
                "the state folder {folder:?} does not exist; name the miner's with --state-dir, \
                 which under systemd is /var/lib/tip5-gpu"
            );
        }
        Ok(folder)
    }
}
