//! The state folder: found blocks, and the proposals that a relay has served.
//!
//! Each file is written whole under another name and then renamed, and is named by its content's
//! hash. So a crash leaves the old file or the new one, and processes can share the folder with no
//! lock. `docs/mining-reference.md` gives the format.

use super::FoundBlock;
use super::history::StoredBlock;
use super::node::Proposal;
use super::policy::{Form, Parcel};
use crate::neptune::json;
use crate::{Digest, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const VERSION: u32 = 1;
const BLOCKS: &str = "blocks";
const PARCELS: &str = "unsent";
const PROPOSALS: &str = "proposals";
/// A reply of a node is at most 64 MiB, so no file of ours is near this.
const MAX_FILE: u64 = 128 << 20;
/// A temporary file this old was left by a crash.
const ABANDONED: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize)]
struct BlockFile {
    version: u32,
    #[serde(with = "StoredBlock")]
    block: FoundBlock,
}

/// It repeats the record, so that this one file is enough to send the block.
#[derive(Serialize, Deserialize)]
struct ParcelFile<'a> {
    version: u32,
    #[serde(with = "StoredBlock")]
    block: FoundBlock,
    parcel: Cow<'a, Parcel>,
}

#[derive(Serialize, Deserialize)]
struct ProposalFile {
    version: u32,
    proposal: Proposal,
}

type Warn<'a> = &'a mut dyn FnMut(String);

#[derive(Clone)]
pub(super) struct Store(PathBuf);

impl Store {
    pub(super) fn new(folder: &Path) -> Self {
        Self(folder.to_owned())
    }

    /// Makes sure that blocks can be written, long before the first one is found.
    pub(super) fn check(&self) -> Result<()> {
        let folder = self.0.join(PARCELS);
        let probe = || {
            fs::create_dir_all(&folder)?;
            tempfile::tempfile_in(&folder)?.write_all(b"probe")
        };
        probe().map_err(|error| failed("write in", &folder, error))
    }

    /// It is durable when this returns.
    pub(super) fn save_block(&self, block: &FoundBlock, parcel: Option<&Parcel>) -> Result<()> {
        let saved = parcel.map_or(Ok(()), |parcel| {
            let file = ParcelFile {
                version: VERSION,
                block: block.clone(),
                parcel: Cow::Borrowed(parcel),
            };
            write_json(&self.parcel_path(block.hash, parcel.form), &file, true)
        });
        // A rig and its relay may both record it. The first knows the rig's name best, and the
        // second may be late with a block that already has a fate.
        let (path, mut block) = (self.path(BLOCKS, block.hash, "json"), block.clone());
        if let Ok(BlockFile { block: old, .. }) = read_json(&path) {
            block.rig = old.rig.or(block.rig);
            if block.fate.is_none() {
                (block.fate, block.reason) = (old.fate, old.reason);
            }
        }
        let version = VERSION;
        saved.and(write_json(&path, &BlockFile { version, block }, true))
    }

    pub(super) fn drop_parcel(&self, hash: Digest) {
        for form in [Form::Id, Form::Tarpc, Form::JsonRpc, Form::Ticket] {
            // One that stays is dropped after the next start.
            let _ = fs::remove_file(self.parcel_path(hash, form));
        }
    }

    /// Every record, oldest first.
    pub(super) fn history(&self, warn: Warn) -> Result<Vec<FoundBlock>> {
        let files = self.read_all::<BlockFile>(BLOCKS, warn)?.into_iter();
        let mut blocks: Vec<_> = files.map(|file| file.block).collect();
        blocks.sort_by_key(|block| (block.time, block.height));
        Ok(blocks)
    }

    /// The blocks that are not settled, oldest first. Of a block's parcels it takes one for a
    /// source that `is_ours`, or else a whole block.
    pub(super) fn unsettled(
        &self,
        is_ours: impl Fn(&Option<String>) -> bool,
        warn: Warn,
    ) -> Result<Vec<(FoundBlock, Option<Parcel>)>> {
        let mut parcels = self.read_all::<ParcelFile>(PARCELS, warn)?;
        parcels.sort_by_key(|it| (!is_ours(&it.parcel.source), !it.parcel.form.is_whole()));
        let history = self.history(warn).unwrap_or_else(|error| {
            warn(error.to_string());
            Vec::new()
        });
        let mut blocks: Vec<_> = history.into_iter().map(|block| (block, None)).collect();
        for ParcelFile { block, parcel, .. } in parcels {
            match blocks.iter_mut().find(|(it, _)| it.hash == block.hash) {
                Some((_, chosen)) => _ = chosen.get_or_insert(parcel.into_owned()),
                None => blocks.push((block, Some(parcel.into_owned()))),
            }
        }
        blocks.retain(|(block, parcel)| !block.is_settled || parcel.is_some());
        Ok(blocks)
    }

    /// It outlives this process when this returns, and a power cut a moment later: rigs must not
    /// wait for the disk. Returns the proposal without its block.
    pub(super) fn save_proposal(&self, proposal: &Proposal) -> Result<Arc<Proposal>> {
        let paths = ["block", "json"].map(|kind| self.path(PROPOSALS, proposal.id, kind));
        let file = ProposalFile {
            version: VERSION,
            proposal: Proposal {
                block: None,
                ..proposal.clone()
            },
        };
        write_json(&paths[0], &proposal.block.as_deref(), false)?;
        write_json(&paths[1], &file, false).inspect_err(|_| self.drop_proposal(proposal.id))?;
        super::spawn("tip5 store", move || {
            // The file is gone if its parent has been buried meanwhile.
            let open = |path| File::options().write(true).open(path);
            let _ = paths.iter().try_for_each(|path| open(path)?.sync_all());
            sync_folder_of(&paths[0]);
        })?;
        Ok(Arc::new(file.proposal))
    }

    pub(super) fn drop_proposal(&self, id: Digest) {
        for kind in ["json", "block"] {
            let _ = fs::remove_file(self.path(PROPOSALS, id, kind));
        }
    }

    /// Oldest first, and without their blocks.
    pub(super) fn proposals(&self, warn: Warn) -> Result<Vec<Arc<Proposal>>> {
        let files = self.read_all::<ProposalFile>(PROPOSALS, warn)?.into_iter();
        Ok(files.map(|file| Arc::new(file.proposal)).collect())
    }

    pub(super) fn block_of(&self, proposal: &Proposal) -> Result<Box<RawValue>> {
        let path = self.path(PROPOSALS, proposal.id, "block");
        json::parse(&read(&path)?).map_err(|error| failed("read", &path, error))
    }

    fn path(&self, folder: &str, hash: Digest, kind: &str) -> PathBuf {
        self.0.join(folder).join(format!("{hash}.{kind}"))
    }

    fn parcel_path(&self, hash: Digest, form: Form) -> PathBuf {
        self.path(PARCELS, hash, &format!("{form:?}.json").to_lowercase())
    }

    /// A folder's JSON files, oldest first. It also clears what a crash has left there.
    fn read_all<T: DeserializeOwned>(&self, folder: &str, warn: Warn) -> Result<Vec<T>> {
        let folder = self.0.join(folder);
        let entries = match folder.read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|error| failed("read", &folder, error))?,
        };
        let dated =
            |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
        let mut paths: Vec<_> = entries.flatten().filter_map(dated).collect();
        paths.sort();
        let mut files = Vec::new();
        for (modified, path) in paths {
            match path.extension().and_then(|it| it.to_str()) {
                Some("json") => match read_json(&path) {
                    Ok(file) => files.push(file),
                    // Another process may have dropped it just now.
                    Err(_) if !path.exists() => {}
                    Err(error) => warn(format!("{error}; it is skipped")),
                },
                Some("block") if path.with_extension("json").exists() => {}
                Some("tmp" | "block") if modified.elapsed().is_ok_and(|age| age > ABANDONED) => {
                    let _ = fs::remove_file(path);
                }
                _ => {}
            }
        }
        Ok(files)
    }
}

fn failed(verb: &str, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("cannot {verb} {path:?}: {cause}"))
}

fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE).read_to_string(&mut text));
    read.map_err(|error| failed("read", path, error))?;
    Ok(text)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let text = read(path)?;
    let text = text.trim_start_matches('\u{feff}');
    let parsed = json::parse(text).and_then(|Versioned { version }| match version {
        VERSION => json::parse(text),
        _ => Err(Error::invalid(format!(
            "its format {version} needs a newer program"
        ))),
    });
    parsed.map_err(|error| failed("read", path, error))
}

fn write_json(path: &Path, content: &impl Serialize, is_durable: bool) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .suffix(".tmp")
            .tempfile_in(folder)?;
        file.write_all(&serde_json::to_vec(content)?)?;
        if is_durable {
            file.as_file().sync_all()?;
        }
        file.persist(path)?;
        if is_durable {
            sync_folder_of(path);
        }
        Ok(())
    };
    write().map_err(|error| failed("write", path, error))
}

/// Makes a rename durable. Windows cannot open a folder, and needs no such step.
fn sync_folder_of(path: &Path) {
    let _ = (path.parent()).map(|folder| File::open(folder).and_then(|it| it.sync_all()));
}
