//! `--log-file`, which may be moved away while the program runs, as logrotate does.

use anyhow::Context;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub struct LogFile {
    file: File,
    /// The path, which is opened again for each line. It is `None` for a pipe or a device, as
    /// opening one of those again could block.
    path: Option<PathBuf>,
}

impl LogFile {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let file =
            open(path).with_context(|| format!("cannot open the log file {}", path.display()))?;
        let path = path.is_file().then(|| path.to_owned());
        Ok(Self { file, path })
    }

    /// Appends the line, without its colours, to whichever file has the path now, or else to the
    /// last that could be opened. A failure is ignored, as a full disk is no reason to stop mining.
    pub fn append(&mut self, line: &str) {
        if let Some(Ok(present)) = self.path.as_deref().map(open) {
            self.file = present;
        }
        let line = format!("{}\n", console::strip_ansi_codes(line));
        let _ = self.file.write_all(line.as_bytes());
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}
