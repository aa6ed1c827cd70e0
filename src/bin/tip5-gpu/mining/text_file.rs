//! Reads a small text file, in any of the encodings that common editors save.

use anyhow::{Context, ensure};
use std::io::Read;
use std::path::Path;

/// Reads a file of at most `mib` MiB: UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path, mib: u64) -> anyhow::Result<String> {
    let read = || {
        let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .utf8_passthru(true)
            .build(std::fs::File::open(path)?);
        let mut bytes = Vec::new();
        text.take((mib << 20) + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= mib << 20, "it is over {mib} MiB");
        String::from_utf8(bytes)
            .ok()
            .context("save it as UTF-8 text")
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
