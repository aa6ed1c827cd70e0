//! A block that a node offers, and the puzzle that it gives at a chosen timestamp.

use super::header::Header;
use super::{Network, Template, json};
use crate::{Digest, Params};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::sync::Arc;

/// An announcement of these two elements and a time makes any later block invalid.
const RETIREMENT_FLAG: [u64; 2] = [0x004d_434d_5858_5856, 15_725_664_001_572_566_400];

/// What goes back to the node beside the proof of work.
pub(crate) enum BlockForm {
    /// A block that the node keeps until it restarts.
    Id(Digest),
    /// A whole block, for any node's tarpc port.
    Tarpc(Box<RawValue>),
    /// A whole block or a relay's ticket, for JSON-RPC.
    JsonRpc(Box<RawValue>),
}

pub(crate) struct Proposal {
    pub(crate) template: Template,
    pub(crate) network: Network,
    pub(crate) height: u64,
    pub(crate) form: BlockForm,
    /// `Ok(None)` without a whole block. The error says why a whole block is left as it is.
    pub(crate) stamper: Result<Option<Stamper>, String>,
}

/// What restamping needs. It exists only if our rules gave the node's own puzzle.
pub(crate) struct Stamper {
    header: Header,
    header_text: String,
    parent: Header,
    /// The latest timestamp that the block's transactions allow.
    deadline: u64,
}

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(borrow)]
    kernel: BlockKernel<'a>,
}

#[derive(Deserialize)]
struct BlockKernel<'a> {
    #[serde(borrow)]
    header: &'a RawValue,
    body: Body,
}

#[derive(Deserialize)]
struct Body {
    transaction_kernel: Transaction,
}

#[derive(Deserialize)]
struct Transaction {
    announcements: Vec<Announcement>,
}

#[derive(Deserialize)]
struct Announcement {
    message: Vec<u64>,
}

impl Stamper {
    pub(crate) fn new(
        block: &RawValue,
        parent: &RawValue,
        template: &Template,
        network: Network,
    ) -> Result<Self, String> {
        let unknown = |error| format!("the block has a form that we do not know ({error})");
        let Block { kernel } = json::parse(block.get()).map_err(unknown)?;
        let announcements = kernel.body.transaction_kernel.announcements.iter();
        let retirements = announcements.filter_map(|announcement| {
            match announcement.message.strip_prefix(&RETIREMENT_FLAG)? {
                &[time] => Some(time),
                _ => None,
            }
        });
        let stamper = Self {
            header: json::parse(kernel.header.get()).map_err(unknown)?,
            header_text: kernel.header.get().to_owned(),
            parent: json::parse(parent.get()).map_err(unknown)?,
            deadline: retirements.min().unwrap_or(u64::MAX),
        };
        if stamper.header.pow_path() != template.0.pow_mast_paths.pow {
            return Err("the node hashes headers by other rules than ours".to_owned());
        }
        match stamper.stamp(stamper.header.timestamp, template, network) {
            Some((_, ours)) if ours == *template => Ok(stamper),
            _ => Err("the node sets the difficulty by other rules than ours".to_owned()),
        }
    }

    fn stamp(&self, time: u64, old: &Template, network: Network) -> Option<(Header, Template)> {
        let header = self.header.stamped(time, &self.parent, network)?;
        let mut template = old.clone();
        template.0.pow_mast_paths.pow = header.pow_path();
        template.0.threshold = header.threshold()?;
        Some((header, template))
    }
}

impl Proposal {
    /// Names it, the same in every process.
    pub(crate) fn fingerprint(&self) -> Digest {
        let pow = self.template.pow(Digest::ZERO, Digest::ZERO);
        Params::NEPTUNE.hash_pair(self.template.block_hash(&pow), self.template.threshold())
    }

    /// About how many bytes it holds.
    pub(crate) fn size(&self) -> usize {
        match &self.form {
            BlockForm::Id(_) => 0,
            BlockForm::Tarpc(block) | BlockForm::JsonRpc(block) => block.get().len(),
        }
    }

    /// The block stamped as near to `time` as is valid. With `None`, or if it cannot be stamped
    /// later than it is, the block as the node gave it.
    pub(crate) fn at(self: &Arc<Self>, time: Option<u64>) -> StampedBlock {
        let restamp = || {
            let stamper = self.stamper.as_ref().ok()?.as_ref()?;
            let time = Some(time?.min(stamper.deadline));
            let time = time.filter(|&time| time > stamper.header.timestamp)?;
            stamper.stamp(time, &self.template, self.network)
        };
        let (header, template) = restamp().unzip();
        StampedBlock {
            template: template.unwrap_or_else(|| self.template.clone()),
            header,
            proposal: Arc::clone(self),
        }
    }
}

/// A block that lacks only its proof of work.
pub(crate) struct StampedBlock {
    pub(crate) template: Template,
    pub(crate) proposal: Arc<Proposal>,
    /// Takes the place of the proposal's.
    header: Option<Header>,
}

impl StampedBlock {
    /// The timestamp that we gave it, if we did.
    pub(crate) fn restamped(&self) -> Option<u64> {
        self.header.as_ref().map(|header| header.timestamp)
    }

    /// The proposal's `block` with our header. Every other byte is the node's own.
    pub(crate) fn splice<'a>(&self, block: &'a RawValue) -> Cow<'a, str> {
        let (Some(header), Ok(Some(stamper))) = (&self.header, &self.proposal.stamper) else {
            return block.get().into();
        };
        let header = serde_json::to_string(header).expect("a header is plain data");
        (block.get().replacen(&stamper.header_text, &header, 1)).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A `FullPowPuzzleExternalKey` result from `testnet-mock`, and its parent's header.
    const FULL: &str = test_support::FULL_PUZZLE;
    const PARENT: &str = test_support::PARENT_HEADER;

    fn proposal(full: &str, parent: &str) -> Arc<Proposal> {
        let (block, fields): (Box<RawValue>, _) = json::parse(full).unwrap();
        let (template, network) = (Template(fields), Network::TestnetMock);
        let stamper = Stamper::new(&block, json::parse(parent).unwrap(), &template, network);
        Arc::new(Proposal {
            template,
            network,
            height: 0,
            form: BlockForm::Tarpc(block),
            stamper: stamper.map(Some),
        })
    }

    fn stamped_at() -> u64 {
        let proposal = proposal(FULL, PARENT);
        let stamper = proposal.stamper.as_ref().unwrap().as_ref().unwrap();
        stamper.header.timestamp
    }

    #[test]
    fn a_later_stamp_is_easier_and_changes_only_the_header() {
        let (proposal, later) = (proposal(FULL, PARENT), stamped_at() + 600_000);
        let stamped_block = proposal.at(Some(later));
        assert_eq!(stamped_block.restamped(), Some(later));
        assert!(stamped_block.template.threshold() > proposal.template.threshold());

        let BlockForm::Tarpc(block) = &proposal.form else {
            unreachable!()
        };
        let spliced = stamped_block.splice(block).into_owned();
        let body = |block: &str| block.split_once("\"body\"").unwrap().1.to_owned();
        assert_eq!(body(&spliced), body(block.get()));
        let (spliced, parent) = (json::parse(&spliced).unwrap(), json::parse(PARENT).unwrap());
        let again = Stamper::new(spliced, parent, &stamped_block.template, proposal.network);
        assert_eq!(again.unwrap().header.timestamp, later);
    }

    #[test]
    fn the_stamp_never_goes_back_or_past_a_retirement() {
        let start = stamped_at();
        assert_eq!(proposal(FULL, PARENT).at(Some(start - 1)).restamped(), None);
        let retiring = |time: u64| {
            let [a, b] = RETIREMENT_FLAG;
            let list = format!(r#""announcements":[{{"message":[{a},{b},{time}]}},"#);
            let proposal = proposal(&FULL.replace(r#""announcements":["#, &list), PARENT);
            proposal.at(Some(start + 9000)).restamped()
        };
        assert_eq!(retiring(start + 9001), Some(start + 9000));
        assert_eq!(retiring(start + 5000), Some(start + 5000));
        assert_eq!(retiring(start), None);
    }

    #[test]
    fn a_block_of_another_fork_is_mined_unchanged() {
        let edit = |text: &str, from, to| {
            assert!(text.contains(from));
            text.replacen(from, to, 1)
        };
        let other_work = edit(PARENT, "proof_of_work\":[", "proof_of_work\":[1");
        let new_field = edit(FULL, "\"version\"", "\"extra\":1,\"version\"");
        let other_hash = edit(FULL, "\"version\":0", "\"version\":1");
        for (proposal, cause) in [
            (proposal(FULL, &other_work), "difficulty"),
            (proposal(&new_field, PARENT), "unknown field `extra`"),
            (proposal(&other_hash, PARENT), "hashes headers"),
        ] {
            assert!(proposal.stamper.as_ref().err().unwrap().contains(cause));
            let stamped_block = proposal.at(Some(stamped_at() + 600_000));
            assert_eq!(stamped_block.template, proposal.template);
            assert_eq!(stamped_block.restamped(), None);
        }
    }
}
