//! Further proofs of a block: STARK proofs other than the one that its proposal came with.
//!
//! A block's proof is about its body, and not about its header. Proving is randomised, so the
//! composer can make many proofs of one body. Each gives a guess another block hash, for only one
//! more permutation. A proof is a list of field elements, which are called its *words*.

use super::proposal::Proposal;
use crate::miner::Proofs;
use crate::neptune::json;
use crate::neptune::network::Network;
use crate::neptune::whole_block::{proof_digest, proof_text};
use crate::{Digest, Element, Result, Search};
use serde_json::value::RawValue;
use std::sync::Arc;

/// The most further proofs of one block. A search also takes the composer's own proof, which uses
/// up one of its siblings.
pub(crate) const MAX_FURTHER_PROOFS: usize = Search::MAX_SIBLINGS - 1;

/// Identifies the block that a proof is about. It is the same for a proposal under any header, and
/// so for any address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ProvedBlock {
    pub(crate) network: Network,
    pub(crate) height: u64,
    /// One element of the body's digest, which is enough to tell apart the blocks of one height.
    pub(crate) body_tag: u64,
}

impl Proposal {
    pub(crate) fn proved_block(&self) -> ProvedBlock {
        ProvedBlock {
            network: self.origin.network,
            height: self.origin.height,
            body_tag: self.template.body_digest().0[0].value(),
        }
    }
}

/// Names a proof in the state folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ProofName {
    pub(crate) block: ProvedBlock,
    pub(crate) digest: Digest,
}

/// A proof other than the one that a proposal came with.
#[derive(Clone)]
pub(crate) struct FurtherProof {
    pub(crate) digest: Digest,
    /// The proof itself. It is `None` if only a relay or the state folder has it.
    pub(crate) words: Option<Arc<[Element]>>,
}

impl FurtherProof {
    /// Makes a proof from the canonical values of its words. Fails if a value is not below the
    /// modulus.
    pub(crate) fn from_values(values: impl IntoIterator<Item = u64>) -> Result<Self> {
        let words = values.into_iter().map(Element::try_from);
        let words: Arc<[Element]> = words.collect::<Result<_>>()?;
        Ok(Self {
            digest: proof_digest(&words),
            words: Some(words),
        })
    }

    pub(crate) fn without_words(digest: Digest) -> Self {
        let words = None;
        Self { digest, words }
    }
}

/// The further proofs to mine a block with. The list only grows, until it is withdrawn whole.
#[derive(Clone, Default)]
pub(crate) struct ProofSet {
    pub(crate) further: Arc<[FurtherProof]>,
    /// Why there are no further proofs, if there are none and the cause is known.
    pub(crate) lack: Option<Arc<str>>,
}

impl ProofSet {
    pub(crate) fn lacking(cause: impl Into<Arc<str>>) -> Self {
        Self {
            further: Arc::default(),
            lack: Some(cause.into()),
        }
    }

    /// The digest of the last proof. As the list only grows, this tells one state of it from any
    /// other.
    pub(crate) fn newest(&self) -> Option<Digest> {
        self.further.last().map(|proof| proof.digest)
    }

    /// The set as the status and the events show it.
    pub(crate) fn summary(&self) -> Proofs {
        Proofs {
            in_use: 1 + self.further.len(),
            lack: self.lack.as_deref().map(str::to_owned),
        }
    }

    pub(crate) fn repeats(&self, other: &Self) -> bool {
        self.newest() == other.newest() && self.lack == other.lack
    }
}

fn unknown_form(error: crate::Error) -> String {
    format!("the block's proof has a form that we do not know ({error})")
}

/// Hashes the proof in a whole block of the tarpc form, by our rules.
pub(crate) fn proof_digest_of(block: &RawValue) -> Result<Digest, String> {
    let values = proof_text(block).and_then(json::parse::<Vec<u64>>);
    let proof = values.and_then(FurtherProof::from_values);
    Ok(proof.map_err(unknown_form)?.digest)
}

/// The block with another proof. Every other byte stays the node's own.
pub(super) fn replace_proof(block: &RawValue, words: &[Element]) -> Result<Box<RawValue>, String> {
    let text = block.get();
    let old = proof_text(block).map_err(unknown_form)?;
    // A short proof's text could also occur elsewhere in the block, so a search might find the
    // wrong place. `old` is a slice of `text`, so their pointers give its offset.
    let start = old.as_ptr().addr() - text.as_ptr().addr();
    let values = Vec::from_iter(words.iter().map(|word| word.value()));
    let new = serde_json::to_string(&values).expect("numbers are plain data");
    RawValue::from_string([&text[..start], &new, &text[start + old.len()..]].concat())
        .map_err(|error| format!("the edited block is not JSON: {error}"))
}
