//! The cache of kernel timings, which spares later starts a race. If anything here fails, the
//! kernels are just timed again.

use super::ranking::RaceStanding;
use crate::DeviceInfo;
use crate::kernel::{EntryPoint, Kernel};
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

/// A kernel that passed its test, with its timing. A cache file lists these fastest first.
#[derive(Serialize, Deserialize)]
struct Row {
    kernel: String,
    workgroup_size: u32,
    guesses_per_second: f64,
}

/// The path of the cache file. Its name is a hash of the adapter, the driver and the shaders' text,
/// so a change to any of them leads to a new timing.
pub(super) fn path(
    folder: &Path,
    info: &DeviceInfo,
    kernels: &[Kernel],
    entry: &EntryPoint,
) -> PathBuf {
    let mut key = DefaultHasher::new();
    let backend = info.backend.map(|backend| backend.to_string());
    let identity = (
        &info.name,
        info.vendor_id,
        info.device_id,
        &info.driver,
        backend,
    );
    identity.hash(&mut key);
    for kernel in kernels {
        kernel.source(entry).hash(&mut key);
    }
    folder.join(format!("tuning-{:016x}.json", key.finish()))
}

/// Reads the file's kernels with their guesses a second, fastest first. Rows that name none of
/// `variants` are ignored, and a missing or damaged file gives an empty list.
pub(super) fn load(path: &Path, variants: &[Kernel]) -> Vec<(Kernel, f64)> {
    let bytes = std::fs::read(path).unwrap_or_default();
    let rows: Vec<Row> = serde_json::from_slice(&bytes).unwrap_or_default();
    let named = |row: &Row| {
        let is_named = |v: &&Kernel| v.name == row.kernel && v.workgroup_size == row.workgroup_size;
        Some((*variants.iter().find(is_named)?, row.guesses_per_second))
    };
    rows.iter().filter_map(named).collect()
}

/// Writes the standings of the kernels that passed, in the order given. A failure is only logged.
pub(super) fn store(path: &Path, ranked: &[RaceStanding]) {
    let row = |standing: &RaceStanding| {
        Some(Row {
            kernel: standing.kernel.name.into(),
            workgroup_size: standing.kernel.workgroup_size,
            guesses_per_second: *standing.guesses_per_second.as_ref().ok()?,
        })
    };
    let rows: Vec<Row> = ranked.iter().filter_map(row).collect();
    let write = || -> std::io::Result<()> {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        std::fs::write(path, serde_json::to_vec(&rows)?)
    };
    if let Err(cause) = write() {
        log::warn!("cannot keep the kernel timings in {path:?}: {cause}");
    }
}
