//! A disk that can be slow, hung, full or failing, and that machines can share.

use super::dice::Dice;
use super::threads::{ProcessId, now, running_process, sleep};
use super::with_world;
use crate::Digest;
use crate::miner::store::disk::{Disk, ListedFile, Survives};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

/// How long after a fault a miner may still be catching up with its writing.
const RECOVERY: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DiskFault {
    Slow,
    /// No call returns if its path contains this text.
    Hung(&'static str),
    /// The disk has only this many bytes left.
    Full(usize),
    /// Every call fails, as when a process may open no more files.
    Failing,
}

pub(super) struct ModelFile {
    pub(super) content: Vec<u8>,
    written: Duration,
    pub(super) writer: ProcessId,
    pub(super) survives: Survives,
}

#[derive(Default)]
pub(super) struct ModelDisk {
    pub(super) files: BTreeMap<String, ModelFile>,
    /// Each path that each machine has ever written.
    ever_written: BTreeSet<(usize, String)>,
    /// Each machine that has written a further proof, with that proof's digest.
    pub(super) proofs_written: BTreeSet<(Digest, usize)>,
    pub(super) fault: Option<DiskFault>,
    last_fault: Option<Duration>,
}

impl ModelDisk {
    pub(super) fn storm(&mut self, dice: &mut Dice) {
        use DiskFault::{Failing, Full, Hung, Slow};
        let mut is_faulty = self.fault.is_some();
        dice.flicker(&mut is_faulty, 25);
        let kind = dice.pick(&[
            Slow,
            Hung(""),
            Hung("proposals"),
            Hung("proofs"),
            Full(0),
            Failing,
        ]);
        self.set_fault(is_faulty.then(|| self.fault.unwrap_or(kind)));
    }

    pub(super) fn set_fault(&mut self, fault: Option<DiskFault>) {
        if self.fault.is_some() {
            self.last_fault = Some(now());
        }
        self.fault = fault;
    }

    /// Whether the disk has had no fault from [`RECOVERY`] before `time` until now.
    pub(super) fn is_calm_since(&self, time: Duration) -> bool {
        self.fault.is_none() && self.last_fault.is_none_or(|at| at + RECOVERY <= time)
    }

    /// The files whose paths start like this.
    pub(super) fn files_at(&self, prefix: &str) -> impl Iterator<Item = (&String, &ModelFile)> {
        let later = self.files.range(prefix.to_owned()..);
        later.take_while(move |(path, _)| path.starts_with(prefix))
    }

    pub(super) fn was_written(&self, machine: usize, prefix: &str) -> bool {
        let next = self
            .ever_written
            .range((machine, prefix.to_owned())..)
            .next();
        next.is_some_and(|(writer, path)| *writer == machine && path.starts_with(prefix))
    }

    fn file(&mut self, path: &str) -> io::Result<&mut ModelFile> {
        Ok(self.files.get_mut(path).ok_or(ErrorKind::NotFound)?)
    }

    fn remove(&mut self, path: &str) -> io::Result<()> {
        let file = self.files.remove(path).ok_or(ErrorKind::NotFound)?;
        if let Some(DiskFault::Full(free)) = &mut self.fault {
            *free += file.content.len();
        }
        Ok(())
    }
}

/// One machine's access to the world's disk of this index.
pub(super) struct MountedDisk(pub(super) usize);

impl MountedDisk {
    /// Waits as long as the disk takes, and then applies `effect` unless the disk is failing.
    fn call<T>(
        &self,
        path: &Path,
        effect: impl FnOnce(&mut ModelDisk, &str) -> io::Result<T>,
    ) -> io::Result<T> {
        let path = path.to_string_lossy().replace('\\', "/");
        let fault = || with_world(|world| world.disks[self.0].fault);
        while matches!(fault(), Some(DiskFault::Hung(part)) if path.contains(part)) {
            sleep(Duration::from_millis(250));
        }
        let (least, most) = match fault() {
            Some(DiskFault::Slow) => (50, 600),
            _ => (1, 4),
        };
        sleep(with_world(|world| world.dice.millis(least, most)));
        if fault() == Some(DiskFault::Failing) {
            return Err(io::Error::other("too many open files"));
        }
        let result = with_world(|world| effect(&mut world.disks[self.0], &path));
        // The process can be killed before it learns of the effect.
        sleep(Duration::from_millis(1));
        result
    }
}

impl Disk for MountedDisk {
    fn list(&self, folder: &Path) -> io::Result<Vec<ListedFile>> {
        self.call(folder, |disk, folder| {
            let listed = disk.files_at(folder).map(|(path, file)| ListedFile {
                path: path.into(),
                age: now() - file.written,
            });
            let mut listed = Vec::from_iter(listed);
            listed.sort_by_key(|file| std::cmp::Reverse(file.age));
            Ok(listed)
        })
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        self.call(path, |disk, path| Ok(disk.file(path)?.content.len() as u64))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.call(path, |disk, path| Ok(disk.file(path)?.content.clone()))
    }

    fn write(&self, path: &Path, content: &[u8], survives: Survives) -> io::Result<()> {
        self.call(path, |disk, path| {
            if let Some(DiskFault::Full(free)) = &mut disk.fault {
                *free = free
                    .checked_sub(content.len())
                    .ok_or(ErrorKind::StorageFull)?;
            }
            let _replaced = disk.remove(path);
            let file = ModelFile {
                content: content.to_vec(),
                written: now(),
                writer: running_process(),
                survives,
            };
            disk.files.insert(path.to_owned(), file);
            let writer = running_process().machine;
            disk.ever_written.insert((writer, path.to_owned()));
            if let Some(name) = path.strip_suffix(".proof") {
                let (_, digest) = name.rsplit_once('.').unwrap();
                disk.proofs_written
                    .insert((digest.parse().unwrap(), writer));
            }
            Ok(())
        })
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.call(path, |disk, path| {
            disk.file(path)?.survives = Survives::PowerCut;
            Ok(())
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.call(path, ModelDisk::remove)
    }
}
