//! The public functions on a state folder. They work whether or not a miner is using it.

use super::{RECORDS, Skipped, Store, SystemDisk};
use crate::error::quoted;
use crate::miner::FoundBlock;
use crate::miner::logbook::ForgetOrder;
use crate::miner::runtime::{Runtime, SystemRuntime};
use crate::{Error, Result};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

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

impl FoundBlock {
    /// The blocks in a [state folder](crate::miner::Nodes::state_dir), oldest first. A folder
    /// that does not exist has none. A file that cannot be read is left out, with a warning in the
    /// log.
    pub fn all(state_dir: impl AsRef<Path>) -> Result<Vec<Self>> {
        let store = Store::new(Arc::new(SystemDisk::default()), state_dir.as_ref());
        let mut skipped = Skipped::default();
        let records = store.history(&mut skipped);
        skipped.log();
        records
    }

    /// When the list that [`all`](Self::all) returns last changed, or `None` if no block is
    /// recorded. This is much quicker than reading the list.
    pub fn last_change(state_dir: impl AsRef<Path>) -> Option<SystemTime> {
        // Every write is a rename, which updates the time of the records' folder.
        let records = state_dir.as_ref().join(RECORDS);
        records.metadata().ok()?.modified().ok()
    }
}
