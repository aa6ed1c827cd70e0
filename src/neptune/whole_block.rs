//! The parts of a whole block that a miner reads, in the node's tarpc form.

use super::json;
use crate::{Digest, Element, Params, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

/// Marks a retirement: an announcement in a transaction that consists of these two elements and a
/// time. A block that holds the transaction is invalid if it is stamped after that time.
pub(crate) const RETIREMENT_FLAG: [u64; 2] = [0x004d_434d_5858_5856, 15_725_664_001_572_566_400];
/// How much later than its transaction a block may be stamped: three days, in milliseconds.
pub(crate) const BACKDATING_LIMIT: u64 = 3 * 86_400_000;

#[derive(Deserialize)]
struct WholeBlock<'a, B> {
    #[serde(borrow)]
    kernel: BlockKernel<'a, B>,
}

#[derive(Deserialize)]
struct BlockKernel<'a, B> {
    #[serde(borrow)]
    header: &'a RawValue,
    body: B,
}

#[derive(Deserialize)]
struct BlockBody {
    transaction_kernel: TransactionTimes,
}

/// The fields of a block's transaction that limit the block's timestamp.
#[derive(Deserialize)]
pub(crate) struct TransactionTimes {
    announcements: Vec<Announcement>,
    timestamp: u64,
}

#[derive(Deserialize)]
struct Announcement {
    message: Vec<u64>,
}

#[derive(Deserialize)]
struct WithProof<'a> {
    #[serde(borrow)]
    proof: BlockProof<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
enum BlockProof<'a> {
    SingleProof {
        #[serde(borrow)]
        proof: &'a RawValue,
    },
}

/// The JSON list of the words of a block's proof. The result is a slice of the block's own text.
pub(crate) fn proof_text(block: &RawValue) -> Result<&str> {
    let block: WithProof = json::parse(block.get())?;
    let BlockProof::SingleProof { proof } = block.proof;
    Ok(proof.get())
}

/// The digest of a proof, as it goes into a block's hash. The four numbers before the words are the
/// node's encoding: the kind of proof, and then the lengths of the nested fields that hold the
/// words.
pub(crate) fn proof_digest(words: &[Element]) -> Digest {
    let count = words.len() as u64;
    let before = [2, count + 2, count + 1, count].map(Element::new);
    Params::NEPTUNE.hash_varlen(&[&before, words].concat())
}

/// The exact text of a block's header.
pub(crate) fn header_text(block: &RawValue) -> Result<&str> {
    let block: WholeBlock<IgnoredAny> = json::parse(block.get())?;
    Ok(block.kernel.header.get())
}

impl TransactionTimes {
    /// Reads these fields from a whole block. It also returns the header's text, so that a block of
    /// megabytes is parsed only once.
    pub(crate) fn read(block: &RawValue) -> Result<(&str, Self)> {
        let WholeBlock::<BlockBody> { kernel } = json::parse(block.get())?;
        Ok((kernel.header.get(), kernel.body.transaction_kernel))
    }

    /// The latest timestamp that the block may have.
    pub(crate) fn deadline(&self) -> u64 {
        let retirements = self.announcements.iter().filter_map(|announcement| {
            match announcement.message.strip_prefix(&RETIREMENT_FLAG)? {
                &[time] => Some(time),
                _ => None,
            }
        });
        retirements.fold(self.timestamp.saturating_add(BACKDATING_LIMIT), u64::min)
    }
}
