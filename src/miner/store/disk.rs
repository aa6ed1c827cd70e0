//! The file operations that the store needs. They are a trait, so that the simulation can supply a
//! disk of its own.

use crate::miner::lock;
use std::fs::{self, File};
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

/// The most that is read of a file. A node's reply is at most 64 MiB, so no file of ours is near
/// it.
const MAX_FILE: u64 = 128 << 20;
/// One for each of the store's four threads, and one more in case another thread takes a freed
/// handle first.
const SPARE_HANDLES: usize = 5;

/// What a file survives once it has been written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Survives {
    /// The end of this process, however sudden.
    Crash,
    /// A power cut too. Writing then takes much longer.
    PowerCut,
}

pub(crate) struct ListedFile {
    pub(crate) path: PathBuf,
    /// The time since it was written.
    pub(crate) age: Duration,
}

/// A file system. Any of these calls may block for ever.
pub(crate) trait Disk: Send + Sync {
    /// A folder's files, oldest first.
    fn list(&self, folder: &Path) -> io::Result<Vec<ListedFile>>;

    fn size(&self, path: &Path) -> io::Result<u64>;

    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    fn read_text(&self, path: &Path) -> io::Result<String> {
        let text = String::from_utf8(self.read(path)?);
        text.map_err(|_| io::Error::new(ErrorKind::InvalidData, "it is not valid UTF-8"))
    }

    /// Creates or replaces a file, and its folder. A reader sees the old content or all of the new.
    fn write(&self, path: &Path, content: &[u8], survives: Survives) -> io::Result<()>;

    /// Makes a file that has been written survive a power cut.
    fn sync(&self, path: &Path) -> io::Result<()>;

    fn remove(&self, path: &Path) -> io::Result<()>;
}

/// The real file system.
#[derive(Default)]
pub(crate) struct SystemDisk {
    /// Handles that are held in reserve. One is closed to make room when the process has reached
    /// its limit of open files.
    spare_handles: Mutex<Vec<PipeReader>>,
}

impl SystemDisk {
    /// Runs an operation that opens one file at a time. If it fails, it is tried again with a spare
    /// handle closed, as the cause may be that clients' connections have used up all the others.
    fn with_handle<T>(&self, operation: impl Fn() -> io::Result<T>) -> io::Result<T> {
        let mut outcome = operation();
        while outcome.as_ref().is_err_and(may_lack_handles) && self.close_spare() {
            outcome = operation();
        }
        self.replenish();
        outcome
    }

    fn close_spare(&self) -> bool {
        lock(&self.spare_handles).pop().is_some()
    }

    fn replenish(&self) {
        let mut spares = lock(&self.spare_handles);
        while spares.len() < SPARE_HANDLES {
            // A new pipe takes two handles for a moment, so copy an existing spare if there is one.
            let spare = match spares.first() {
                Some(first) => first.try_clone(),
                None => io::pipe().map(|(reader, _writer)| reader),
            };
            match spare {
                Ok(spare) => spares.push(spare),
                Err(_) => break,
            }
        }
    }
}

/// Whether an error may mean "too many open files". The standard library has no kind for that, so
/// this rules out the other common errors.
fn may_lack_handles(error: &io::Error) -> bool {
    use ErrorKind::{FileTooLarge, InvalidData, NotFound, QuotaExceeded, StorageFull};
    !matches!(
        error.kind(),
        NotFound | InvalidData | StorageFull | QuotaExceeded | FileTooLarge
    )
}

impl Disk for SystemDisk {
    fn list(&self, folder: &Path) -> io::Result<Vec<ListedFile>> {
        let entries = self.with_handle(|| folder.read_dir()?.collect::<io::Result<Vec<_>>>())?;
        let mut dated = Vec::new();
        for entry in entries {
            // Another process may have removed it just now.
            if let Ok(modified) = entry.metadata().and_then(|it| it.modified()) {
                dated.push((modified, entry.path()));
            }
        }
        dated.sort();
        let listed = dated.into_iter().map(|(modified, path)| ListedFile {
            path,
            age: modified.elapsed().unwrap_or_default(),
        });
        Ok(listed.collect())
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(path.metadata()?.len())
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.with_handle(|| {
            let mut bytes = Vec::new();
            File::open(path)?.take(MAX_FILE).read_to_end(&mut bytes)?;
            Ok(bytes)
        })
    }

    fn write(&self, path: &Path, content: &[u8], survives: Survives) -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        self.with_handle(|| {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::Builder::new()
                .suffix(".tmp")
                .tempfile_in(folder)?;
            file.write_all(content)?;
            if survives == Survives::PowerCut {
                file.as_file().sync_all()?;
            }
            file.persist(path)?;
            if survives == Survives::PowerCut {
                sync_folder(folder);
            }
            Ok(())
        })
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.with_handle(|| {
            File::options().write(true).open(path)?.sync_all()?;
            sync_folder(path.parent().unwrap_or(path));
            Ok(())
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }
}

/// Makes a rename survive a power cut. Windows cannot open a folder, and needs no such step.
fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|it| it.sync_all());
}
