//! The kernel for a search's last step over siblings. Few programs need it, so it is chosen at the
//! first such search.

use super::choice::Untested;
use super::race::Race;
use super::runner::Runner;
use super::self_test::Role;
use crate::{DeviceInfo, Error, Options, Result};
use std::sync::OnceLock;

#[derive(Debug)]
pub(super) struct LastStep {
    options: Options,
    /// An error here says that no kernel works. A fault of the device is not kept.
    chosen: OnceLock<Result<Runner>>,
}

impl LastStep {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            options: options.clone(),
            chosen: OnceLock::new(),
        }
    }

    /// The runner for the device that `search` runs on. Calls that race here each compile, and the
    /// first to end is kept.
    pub(super) async fn get(&self, search: &Runner, info: &DeviceInfo) -> Result<&Runner> {
        let chosen = match self.chosen.get() {
            Some(chosen) => chosen,
            None => match self.choose(search, info).await {
                Err(error) if !error.blames_kernels() => return Err(error),
                outcome => self.chosen.get_or_init(|| outcome),
            },
        };
        chosen.as_ref().map_err(Error::clone)
    }

    async fn choose(&self, search: &Runner, info: &DeviceInfo) -> Result<Runner> {
        match search {
            Runner::Cpu(kernel) => Untested::Cpu(*kernel).test(Role::Siblings).await?,
            Runner::Gpu(stage) => {
                let race = Race::new(Role::Siblings, &stage.gpu, info, &self.options);
                Ok(race.choose().await?.runner)
            }
        }
    }
}
