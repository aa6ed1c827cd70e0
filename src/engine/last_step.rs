//! The kernel for a search's last step, which hashes with each sibling. Few programs search with
//! siblings, so this kernel is chosen only at the first such search.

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

    /// Returns the last step's runner, on the device that `search` runs on. The first call chooses
    /// it. Calls that overlap then each compile, and the result of the first to finish is kept.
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
            Runner::Gpu(shader) => {
                let race = Race::new(Role::Siblings, &shader.gpu, info, &self.options);
                Ok(race.choose().await?.runner)
            }
        }
    }
}
