//! The commands that deal with Neptune blocks.

mod addresses;
mod api;
pub mod blocks;
pub mod config;
mod http;
mod journal;
pub mod mine;
mod nodes;
pub mod relay;
mod sensors;
mod session;
pub mod solve;
mod state;
mod table;

use anyhow::{Context, ensure};
use std::io::Read;
use std::path::Path;

/// Reads a UTF-8 file of at most `mib` MiB, without its byte-order mark.
fn read_text(path: &Path, mib: u64) -> anyhow::Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        (std::fs::File::open(path)?.take((mib << 20) + 1)).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= mib << 20, "it is over {mib} MiB");
        let text = String::from_utf8(bytes)
            .ok()
            .context("save it as UTF-8 text")?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
