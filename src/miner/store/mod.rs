//! The state folder: found blocks, further proofs, the proposals that a relay has served, each
//! miner's logbook, and an open relay's shares by address.
//!
//! A found block has two kinds of file. Its *record* is its line in the history, and is kept for
//! good. A *parcel* holds all that it takes to send the block, and is dropped once that is
//! pointless.
//!
//! Each file is written whole under another name and then renamed, and its name follows from its
//! content. So a crash leaves the old file or the new one, and processes can share the folder with
//! no lock. A file of a later format is never replaced or removed.
//!
//! The calls of a [`Store`] wait for the disk. A miner makes them through a [`Clerk`].

mod accounts;
mod chore;
mod clerk;
pub(super) mod disk;
mod folder;
mod format;
mod logbooks;
mod proofs;
#[cfg(test)]
mod tests;

pub(super) use accounts::{EarlierAccounts, ShareAccount};
pub(super) use chore::{Chore, ChoreOutcome, Finding, Subject};
pub(super) use clerk::Clerk;
pub(super) use disk::{Disk, Survives, SystemDisk};
pub use folder::{default_state_dir, forget_rig};

use super::FoundBlock;
use super::block::{Parcel, Proposal, text_hash};
use crate::neptune::json;
use crate::{Digest, Error, Result};
use format::{AnyFile, ParcelFile, ProposalFile, RecordFile, VERSION, form_in_file_name};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const RECORDS: &str = "blocks";
const PARCELS: &str = "unsent";
const PROPOSALS: &str = "proposals";
/// A file that only holds space. It is removed to make room when a block finds the disk full.
const RESERVE: &str = "reserve";
/// The space reserved beyond the block itself. It covers the rest of a parcel's file, and a record.
const RESERVE_MARGIN: u64 = 32 << 10;
/// A temporary file this old was left by a crash.
const ABANDONED: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(super) struct Store {
    disk: Arc<dyn Disk>,
    root: PathBuf,
}

/// A block that an earlier run found, and whose fate may still change.
pub(super) struct UnsettledBlock {
    pub(super) record: FoundBlock,
    /// One for each rig or relay that has stored it in this folder, oldest first.
    pub(super) parcels: Vec<Parcel>,
}

/// What went wrong while folders were read. The other files were read all the same.
#[derive(Default)]
pub(super) struct Skipped {
    /// A warning for each file or folder that another try would not read either.
    pub(super) warnings: Vec<String>,
    /// A failure that may pass, such as a disk that does not answer.
    pub(super) failure: Option<Error>,
}

impl Store {
    pub(super) fn new(disk: Arc<dyn Disk>, root: &Path) -> Self {
        let root = root.to_owned();
        Self { disk, root }
    }

    /// Makes sure that blocks can be written, long before the first one is found.
    fn probe(&self) -> Result<()> {
        let path = self.root.join(PARCELS).join("probe.tmp");
        self.write(&path, b"probe", Survives::Crash)?;
        self.remove(&path)
    }

    /// Holds enough space for the parcel of a block of this size.
    fn reserve(&self, block_bytes: u64) -> Result<()> {
        let path = self.root.join(RESERVE);
        let needed = block_bytes + RESERVE_MARGIN;
        if self.disk.size(&path).is_ok_and(|size| size >= needed) {
            return Ok(());
        }
        // Rounding up spares a new file for each block that is a little larger than the last.
        let zeros = vec![0; needed.next_power_of_two() as usize];
        self.write(&path, &zeros, Survives::Crash)
    }

    /// Writes and syncs a parcel. If the disk is full, it gives up the reserve and tries again.
    fn save_parcel(&self, record: &FoundBlock, parcel: &Parcel) -> Result<()> {
        let path = self.parcel_path(parcel);
        if self.is_of_later_format(&path)? {
            return Ok(());
        }
        let content = to_json(&ParcelFile::new(record, parcel));
        let write = || self.disk.write(&path, &content, Survives::PowerCut);
        let mut outcome = write();
        if outcome.as_ref().is_err_and(is_out_of_space) {
            self.remove(&self.root.join(RESERVE))?;
            outcome = write();
        }
        outcome.map_err(|error| failed("write", &path, error))
    }

    /// Removes every parcel of the block with this hash.
    fn drop_parcels(&self, hash: Digest) -> Result<()> {
        let folder = self.root.join(PARCELS);
        let listed = if_present(self.disk.list(&folder));
        let listed = listed.map_err(|error| failed("read", &folder, error))?;
        let prefix = format!("{hash}.");
        for file in listed.unwrap_or_default() {
            let name = file.path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(&prefix) && !self.is_of_later_format(&file.path)? {
                self.remove(&file.path)?;
            }
        }
        Ok(())
    }

    fn save_record(&self, record: &FoundBlock) -> Result<()> {
        let path = self.path(RECORDS, record.hash, "json");
        let old_text = self.read(&path)?.unwrap_or_default();
        if is_later_format(&old_text) {
            return Ok(());
        }
        // A rig and its relay may both record a block, so merge the two. The first writer knows the
        // rig's name best. The second may be late, and must not erase a fate.
        let mut record = record.clone();
        if let Ok(old) = parse_file(&old_text).map(RecordFile::into_record) {
            record.rig = old.rig.or(record.rig);
            record.payee = record.payee.or(old.payee);
            record.composer_reward = record.composer_reward.or(old.composer_reward);
            if record.fate.is_none() {
                record.fate = old.fate;
                record.reason = old.reason;
            }
        }
        let content = to_json(&RecordFile::new(&record));
        self.write(&path, &content, Survives::PowerCut)
    }

    /// Every record, oldest first.
    pub(super) fn history(&self, skipped: &mut Skipped) -> Result<Vec<FoundBlock>> {
        let files = self.read_all(RECORDS, skipped)?.into_iter();
        let mut records = Vec::from_iter(files.map(RecordFile::into_record));
        records.sort_by_key(|record| (record.time, record.height));
        Ok(records)
    }

    /// The blocks whose fate may still change or that still have a parcel, oldest first.
    fn unsettled_blocks(&self, skipped: &mut Skipped) -> Vec<UnsettledBlock> {
        let parcel_files = self.read_all::<ParcelFile>(PARCELS, skipped);
        let records = self.history(skipped);
        let without_parcels = |record| UnsettledBlock {
            record,
            parcels: Vec::new(),
        };
        let records = skipped.or_empty(records).into_iter();
        let mut blocks = Vec::from_iter(records.map(without_parcels));
        for file in skipped.or_empty(parcel_files) {
            let (record, parcel) = file.into_parts();
            match blocks.iter_mut().find(|it| it.record.hash == record.hash) {
                Some(block) => block.parcels.push(parcel),
                None => blocks.push(UnsettledBlock {
                    record,
                    parcels: vec![parcel],
                }),
            }
        }
        blocks.retain(|block| !block.record.is_settled || !block.parcels.is_empty());
        blocks
    }

    /// On return the files survive a crash of this process. Rigs are waiting for the proposal, so
    /// [`Self::sync_proposal`] makes them survive a power cut only afterwards.
    fn save_proposal(&self, proposal: &Proposal) -> Result<()> {
        let [description, body] = self.proposal_paths(proposal.id);
        let Some(text) = &proposal.body else {
            return Ok(());
        };
        if self.is_of_later_format(&description)? {
            return Ok(());
        }
        // The body comes first, so that a description never stands without one.
        self.write(&body, text.get().as_bytes(), Survives::Crash)?;
        let content = to_json(&ProposalFile::new(proposal));
        self.write(&description, &content, Survives::Crash)
    }

    fn sync_proposal(&self, id: Digest) -> Result<()> {
        for path in self.proposal_paths(id) {
            // The file is gone if the chain has passed the proposal meanwhile.
            if_present(self.disk.sync(&path)).map_err(|error| failed("sync", &path, error))?;
        }
        Ok(())
    }

    fn drop_proposal(&self, id: Digest) -> Result<()> {
        let [description, body] = self.proposal_paths(id);
        if self.is_of_later_format(&description)? {
            return Ok(());
        }
        self.remove(&description)?;
        self.remove(&body)
    }

    /// The stored proposals, oldest first and without their bodies.
    fn proposals(&self, skipped: &mut Skipped) -> Vec<Proposal> {
        let files = self.read_all(PROPOSALS, skipped);
        let files = skipped.or_empty(files).into_iter();
        files.map(ProposalFile::into_proposal).collect()
    }

    /// Reads a proposal's body. Returns `None` if the file is gone, or is not JSON.
    fn body_of(&self, id: Digest) -> Result<Option<Box<RawValue>>> {
        let [_, body] = self.proposal_paths(id);
        let text = self.read(&body)?;
        Ok(text.and_then(|text| RawValue::from_string(text).ok()))
    }

    fn path(&self, folder: &str, hash: Digest, ending: &str) -> PathBuf {
        self.root.join(folder).join(format!("{hash}.{ending}"))
    }

    /// A proposal's description, and its body.
    fn proposal_paths(&self, id: Digest) -> [PathBuf; 2] {
        ["json", "block"].map(|ending| self.path(PROPOSALS, id, ending))
    }

    fn parcel_path(&self, parcel: &Parcel) -> PathBuf {
        let form = form_in_file_name(parcel.form);
        if parcel.form.is_whole() {
            return self.path(PARCELS, parcel.hash, &format!("{form}.json"));
        }
        // A rig and each relay on its way have different tickets for one block.
        let tag = text_hash(parcel.block.get());
        self.path(PARCELS, parcel.hash, &format!("{form}.{tag:.16}.json"))
    }

    /// Reads a folder's JSON files, oldest first. It also removes what a crash has left there: old
    /// temporary files, and old bodies with no description.
    fn read_all<T: DeserializeOwned>(&self, folder: &str, skipped: &mut Skipped) -> Result<Vec<T>> {
        let folder = self.root.join(folder);
        let listed = if_present(self.disk.list(&folder));
        let listed = listed.map_err(|error| failed("read", &folder, error))?;
        let listed = listed.unwrap_or_default();
        let paths: HashSet<&PathBuf> = listed.iter().map(|file| &file.path).collect();
        let mut files = Vec::new();
        for file in &listed {
            let path = &file.path;
            match path.extension().and_then(|it| it.to_str()) {
                Some("json") => files.extend(self.read_or_skip(path, skipped)),
                Some("block") if paths.contains(&path.with_extension("json")) => {}
                // What cannot be removed now is removed at the next start.
                Some("tmp" | "block") if file.age > ABANDONED => _ = self.remove(path),
                _ => {}
            }
        }
        Ok(files)
    }

    fn read_or_skip<T: DeserializeOwned>(&self, path: &Path, skipped: &mut Skipped) -> Option<T> {
        use ErrorKind::{InvalidData, IsADirectory, PermissionDenied};
        let lasting_cause = match self.disk.read_text(path).map(|text| parse_file(&text)) {
            Ok(Ok(file)) => return Some(file),
            Ok(Err(error)) => error.to_string(),
            Err(error) => match error.kind() {
                // Another process has dropped it just now.
                ErrorKind::NotFound => return None,
                InvalidData | IsADirectory | PermissionDenied => error.to_string(),
                _ => {
                    skipped.failure = Some(failed("read", path, error));
                    return None;
                }
            },
        };
        let error = failed("read", path, lasting_cause);
        skipped.warnings.push(format!("{error}; it is skipped"));
        None
    }

    /// Reads a file of running counts. The next write will replace it, so a file that cannot be
    /// parsed is first copied aside. Returns `None` for such a file, and for one that is absent or
    /// of a later format. `counts` names what the file holds, for the warning.
    fn read_or_set_aside<T: DeserializeOwned>(
        &self,
        path: &Path,
        counts: &str,
        skipped: &mut Skipped,
    ) -> Result<Option<T>> {
        let bytes = if_present(self.disk.read(path));
        let Some(bytes) = bytes.map_err(|error| failed("read", path, error))? else {
            return Ok(None);
        };
        let text = String::from_utf8_lossy(&bytes);
        let error = match parse_file(&text) {
            Ok(file) => return Ok(Some(file)),
            Err(cause) => failed("read", path, cause),
        };
        let warning = if is_later_format(&text) {
            format!("{error}; it is left alone, and {counts} are not saved")
        } else {
            let copy = path.with_extension("damaged");
            self.write(&copy, &bytes, Survives::PowerCut)?;
            format!("{error}; it is copied to {copy:?}, and {counts} are counted afresh")
        };
        skipped.warnings.push(warning);
        Ok(None)
    }

    fn is_of_later_format(&self, path: &Path) -> Result<bool> {
        Ok(self.read(path)?.is_some_and(|text| is_later_format(&text)))
    }

    /// `None` if there is no such file, or it is not text.
    fn read(&self, path: &Path) -> Result<Option<String>> {
        match self.disk.read_text(path) {
            Err(error) if error.kind() == ErrorKind::InvalidData => Ok(None),
            outcome => if_present(outcome).map_err(|error| failed("read", path, error)),
        }
    }

    fn write(&self, path: &Path, content: &[u8], survives: Survives) -> Result<()> {
        let outcome = self.disk.write(path, content, survives);
        outcome.map_err(|error| failed("write", path, error))
    }

    fn remove(&self, path: &Path) -> Result<()> {
        let outcome = if_present(self.disk.remove(path));
        outcome.map_err(|error| failed("remove", path, error))?;
        Ok(())
    }
}

impl Skipped {
    /// Puts all that went wrong into the log.
    pub(super) fn log(self) {
        let failure = self.failure.map(|error| error.to_string());
        for warning in self.warnings.into_iter().chain(failure) {
            log::warn!("{warning}");
        }
    }

    /// Returns a folder's files. If the folder could not be listed, it notes the failure and
    /// returns none.
    fn or_empty<T>(&mut self, files: Result<Vec<T>>) -> Vec<T> {
        files.unwrap_or_else(|error| {
            self.failure = Some(error);
            Vec::new()
        })
    }
}

fn failed(verb: &str, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("cannot {verb} {path:?}: {cause}"))
}

/// `None` in place of the error that the file or folder does not exist.
fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn is_out_of_space(error: &io::Error) -> bool {
    [ErrorKind::StorageFull, ErrorKind::QuotaExceeded].contains(&error.kind())
}

fn to_json(file: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(file).expect("a file is plain data")
}

fn without_byte_order_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

fn is_later_format(text: &str) -> bool {
    let file = serde_json::from_str::<AnyFile>(without_byte_order_mark(text));
    file.is_ok_and(|file| file.version > VERSION)
}

fn parse_file<T: DeserializeOwned>(text: &str) -> Result<T> {
    let text = without_byte_order_mark(text);
    match json::parse::<AnyFile>(text)?.version {
        VERSION => json::parse(text),
        version => Err(Error::invalid(format!(
            "its format {version} needs a newer program"
        ))),
    }
}
