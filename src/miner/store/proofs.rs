//! The files of further proofs, in version 1 of the state folder's format.
//!
//! A proof is `proofs/NETWORK.HEIGHT.TAG.DIGEST.proof`, and holds only its canonical values, eight
//! little-endian bytes each. So listing the proofs needs only their names, and the digest in the
//! name shows whether a file is damaged.

use super::{ABANDONED, Store, Survives, failed, if_present};
use crate::miner::block::{FurtherProof, ProofName, ProvedBlock};
use crate::neptune::network::Network;
use crate::{Element, Result};
use std::path::{Path, PathBuf};

const PROOFS: &str = "proofs";

impl Store {
    /// The file survives a crash of this process, but is not synced. A block has a hundred or so,
    /// each of a megabyte, and all are removed within minutes.
    pub(super) fn save_proof(&self, name: ProofName, words: &[Element]) -> Result<()> {
        let bytes = Vec::from_iter(words.iter().flat_map(|it| it.value().to_le_bytes()));
        self.write(&self.proof_path(name), &bytes, Survives::Crash)
    }

    /// `None` if the file is gone or damaged.
    pub(super) fn proof(&self, name: ProofName) -> Result<Option<FurtherProof>> {
        let path = self.proof_path(name);
        let bytes = if_present(self.disk.read(&path));
        let bytes = bytes.map_err(|error| failed("read", &path, error))?;
        let bytes = bytes.unwrap_or_default();
        let values = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let proof = FurtherProof::from_values(values).ok();
        Ok(proof.filter(|it| it.digest == name.digest))
    }

    pub(super) fn drop_proof(&self, name: ProofName) -> Result<()> {
        self.remove(&self.proof_path(name))
    }

    /// Lists the stored proofs, oldest first. It also removes old temporary files that a crash
    /// left.
    pub(super) fn proof_names(&self) -> Result<Vec<ProofName>> {
        let folder = self.root.join(PROOFS);
        let listed = if_present(self.disk.list(&folder));
        let listed = listed.map_err(|error| failed("read", &folder, error))?;
        let mut names = Vec::new();
        for file in listed.unwrap_or_default() {
            if file.age > ABANDONED && file.path.extension().is_some_and(|it| it == "tmp") {
                // What cannot be removed now is removed at the next start.
                drop(self.remove(&file.path));
            }
            names.extend(name_of(&file.path));
        }
        Ok(names)
    }

    fn proof_path(&self, ProofName { block, digest }: ProofName) -> PathBuf {
        let ProvedBlock {
            network,
            height,
            body_tag,
        } = block;
        let name = format!("{network}.{height}.{body_tag:016x}.{digest}.proof");
        self.root.join(PROOFS).join(name)
    }
}

/// Parses the name of a proof's file. Returns `None` for any other file.
fn name_of(path: &Path) -> Option<ProofName> {
    let parts = Vec::from_iter(path.file_name()?.to_str()?.split('.'));
    let [network, height, body_tag, digest, "proof"] = parts[..] else {
        return None;
    };
    let block = ProvedBlock {
        network: Network::from_name(network)?,
        height: height.parse().ok()?,
        body_tag: u64::from_str_radix(body_tag, 16).ok()?,
    };
    let digest = digest.parse().ok()?;
    Some(ProofName { block, digest })
}
