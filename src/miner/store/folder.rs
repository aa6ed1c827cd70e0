//! The public functions on a state folder. They work whether or not a miner is using it.

use super::{Skipped, Store, SystemDisk};
use crate::error::quoted;
use crate::miner::logbook::ForgetOrder;
use crate::miner::runtime::{Runtime, SystemRuntime};
use crate::{Error, Result};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Returns the [state folder](crate::miner::Nodes::state_dir) that the `tip5-gpu` program uses by
/// default. It is `None` for a user with no home folder.
pub fn default_state_dir() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let system = named
        .filter(|it| it.is_absolute())
        .or_else(dirs::state_dir)
        .or_else(dirs::data_local_dir);
    system.map(|it| it.join("tip5-gpu"))
}

/// Retires a rig, so that the relays which use this state folder no longer report it as missing.
///
/// A running relay forgets the rig within seconds, and lists it again if it comes back. Fails if no
/// relay of the folder remembers a rig of this name.
pub fn forget_rig(state_dir: impl AsRef<Path>, name: &str) -> Result<()> {
    let folder = state_dir.as_ref();
    let store = Store::new(Arc::new(SystemDisk::default()), folder);
    let mut skipped = Skipped::default();
    let remembered = store.remembered_rigs(&mut skipped)?;
    skipped.log();
    if !remembered.iter().any(|it| it == name) {
        let name = quoted(name);
        return Err(Error::invalid(format!(
            "no relay of the state folder {folder:?} remembers a rig {name}"
        )));
    }
    store.add_forget_order(ForgetOrder {
        rig: name.to_owned(),
        time: SystemRuntime::new().wall_clock(),
    })
}
