//! Other headers for a whole block: later timestamps, and other addresses.

use super::{Network, Template, json};
use crate::neptune::header::{Guesser, Header, timestamps_for};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::ops::RangeInclusive;

/// An announcement of these two elements and a time makes any later block invalid.
pub(super) const RETIREMENT_FLAG: [u64; 2] = [0x004d_434d_5858_5856, 15_725_664_001_572_566_400];
/// How much later than its transaction a block may be stamped: three days, in milliseconds.
pub(super) const BACKDATING_LIMIT: u64 = 3 * 86_400_000;
/// How far ahead of a node's clock a block may be stamped, in milliseconds.
const FUTURE_LIMIT: u64 = 60_000;

/// An address that a block may pay.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Payee {
    /// As the node wrote it in a header.
    pub(crate) guesser: Guesser,
    /// How to show it. The node's own address has no text.
    pub(crate) label: Option<String>,
}

/// It exists only if our rules gave the node's own puzzle.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stamper {
    pub(super) header: Header,
    pub(super) header_text: String,
    parent: Header,
    network: Network,
    /// The timestamps that the parent and the block's transaction allow.
    valid: RangeInclusive<u64>,
    /// One or more. The first is the one in the node's own header.
    pub(super) payees: Vec<Payee>,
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
    timestamp: u64,
}

#[derive(Deserialize)]
struct Announcement {
    message: Vec<u64>,
}

fn unknown_form(error: crate::Error) -> String {
    format!("the block has a form that we do not know ({error})")
}

/// Whom a block pays.
pub(super) fn guesser_of(block: &RawValue) -> Result<Guesser, String> {
    let Block { kernel } = json::parse(block.get()).map_err(unknown_form)?;
    let header: Header = json::parse(kernel.header.get()).map_err(unknown_form)?;
    Ok(header.guesser_receiver_data)
}

impl Stamper {
    /// `label` is that of the address in the block, and `others` are the further ones to pay.
    pub(crate) fn new(
        block: &RawValue,
        parent: &RawValue,
        template: &Template,
        network: Network,
        label: Option<String>,
        others: &[Payee],
    ) -> Result<Self, String> {
        let Block { kernel } = json::parse(block.get()).map_err(unknown_form)?;
        let transaction = kernel.body.transaction_kernel;
        let retirements = transaction.announcements.iter().filter_map(|announcement| {
            match announcement.message.strip_prefix(&RETIREMENT_FLAG)? {
                &[time] => Some(time),
                _ => None,
            }
        });
        let header: Header = json::parse(kernel.header.get()).map_err(unknown_form)?;
        let parent: Header = json::parse(parent.get()).map_err(unknown_form)?;
        let earliest = (parent
            .timestamp
            .saturating_add(network.minimum_block_time()))
        .max(header.timestamp);
        let deadline = retirements.fold(
            transaction.timestamp.saturating_add(BACKDATING_LIMIT),
            u64::min,
        );
        if header.pow_path() != template.0.pow_mast_paths.pow {
            return Err("the node hashes headers by other rules than ours".to_owned());
        }
        let ours = header.stamped(header.timestamp, &parent, network);
        if ours.and_then(|ours| template.under(&ours)).as_ref() != Some(template) {
            return Err("the node sets the difficulty by other rules than ours".to_owned());
        }
        let guesser = header.guesser_receiver_data;
        Ok(Self {
            header,
            header_text: kernel.header.get().to_owned(),
            parent,
            network,
            valid: earliest..=deadline,
            payees: [&[Payee { guesser, label }], others].concat(),
        })
    }

    /// The valid timestamps to search when the clock shows `now`: from then on, or as near to that
    /// as they fit. It may be empty.
    pub(crate) fn timestamps(&self, now: u64) -> RangeInclusive<u64> {
        let (earliest, span) = (
            *self.valid.start(),
            timestamps_for(self.payees.len()) as u64 - 1,
        );
        // The node has taken its own timestamp, whatever our clock says.
        let soon = now.saturating_add(FUTURE_LIMIT).max(self.header.timestamp);
        let last = (now.max(earliest).saturating_add(span))
            .min(soon)
            .min(*self.valid.end());
        last.saturating_sub(span).max(earliest)..=last
    }

    /// `None` if the timestamp is not valid.
    pub(super) fn header_at(&self, timestamp: u64, payee: &Payee) -> Option<Header> {
        let timestamp = Some(timestamp).filter(|it| self.valid.contains(it))?;
        let mut header = self.header.stamped(timestamp, &self.parent, self.network)?;
        header.guesser_receiver_data = payee.guesser;
        Some(header)
    }
}
