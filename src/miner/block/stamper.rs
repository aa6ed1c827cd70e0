//! Restamping: making other headers for a whole block, with later timestamps or other addresses.

use crate::Digest;
use crate::neptune::header::{Guesser, Header};
use crate::neptune::network::Network;
use crate::neptune::whole_block::{TransactionTimes, header_text};
use crate::neptune::{Template, json};
use serde_json::value::RawValue;
use std::ops::RangeInclusive;

/// How far ahead of a node's clock a block may be stamped, in milliseconds.
const FUTURE_LIMIT: u64 = 60_000;

/// An address that a block may pay.
#[derive(Clone)]
pub(crate) struct Payee {
    pub(crate) guesser: Guesser,
    /// The guesser's hash, which is its leaf in the header's Merkle tree. An edit names the address
    /// by this.
    pub(crate) leaf: Digest,
    /// The address, abbreviated for people. It is `None` for the node's own, whose text we lack.
    pub(crate) label: Option<String>,
}

impl Payee {
    pub(crate) fn new(guesser: Guesser, label: Option<String>) -> Self {
        Self {
            guesser,
            leaf: guesser.hash(),
            label,
        }
    }
}

/// Makes other headers for one whole block.
///
/// A stamper exists only if our rules for hashing and for difficulty, applied to the node's own
/// header, gave the node's own puzzle.
#[derive(Clone)]
pub(crate) struct Stamper {
    /// The header that the node gave.
    pub(crate) header: Header,
    /// That header's exact text in the block.
    pub(crate) header_text: String,
    pub(crate) parent: Header,
    pub(crate) network: Network,
    /// The timestamps that the parent and the block's transaction allow.
    pub(crate) valid: RangeInclusive<u64>,
    /// The addresses to pay. There is at least one, and the first is the one in the node's own
    /// header.
    pub(crate) payees: Vec<Payee>,
    /// Whether the node has been seen to write a generation address into a header differently from
    /// how we derive it. Coins that we paid to a form that we had derived could then never be
    /// spent.
    pub(crate) has_unknown_lock_script: bool,
}

fn unknown_form(error: crate::Error) -> String {
    format!("the block has a form that we do not know ({error})")
}

/// The header of a whole block in the tarpc form.
pub(crate) fn header_of(block: &RawValue) -> Result<Header, String> {
    let header = header_text(block).and_then(json::parse);
    header.map_err(unknown_form)
}

impl Stamper {
    /// A stamper whose one payee is the address in the block, with no label. The error says why
    /// the block must be left as it is.
    pub(crate) fn new(
        block: &RawValue,
        parent: &RawValue,
        template: &Template,
        network: Network,
    ) -> Result<Self, String> {
        let (header_text, transaction) = TransactionTimes::read(block).map_err(unknown_form)?;
        let header: Header = json::parse(header_text).map_err(unknown_form)?;
        let parent: Header = json::parse(parent.get()).map_err(unknown_form)?;
        if header.pow_path() != template.pow_path() {
            return Err("the node hashes headers by other rules than ours".to_owned());
        }
        let by_our_rules = header.stamped(header.timestamp, &parent, network);
        if by_our_rules.and_then(|it| template.under(&it)).as_ref() != Some(template) {
            return Err("the node sets the difficulty by other rules than ours".to_owned());
        }
        let after_parent = parent
            .timestamp
            .saturating_add(network.minimum_block_time());
        Ok(Self {
            valid: after_parent.max(header.timestamp)..=transaction.deadline(),
            payees: vec![Payee::new(header.guesser_receiver_data, None)],
            has_unknown_lock_script: false,
            header,
            header_text: header_text.to_owned(),
            parent,
            network,
        })
    }

    /// The timestamps to search when the clock shows `now`. They start at `now`, or as near to it
    /// as the valid range and [`FUTURE_LIMIT`] allow. Paired with every payee they make at least
    /// `headers` headers, unless a deadline leaves room for fewer or none.
    pub(crate) fn timestamps(&self, now: u64, headers: usize) -> RangeInclusive<u64> {
        let earliest = *self.valid.start();
        let span = headers.div_ceil(self.payees.len()) as u64 - 1;
        // The node has accepted the timestamp in its own header, so that is never too far ahead,
        // whatever our clock says.
        let soon = now.saturating_add(FUTURE_LIMIT).max(self.header.timestamp);
        let wanted_last = now.max(earliest).saturating_add(span);
        let last = wanted_last.min(soon).min(*self.valid.end());
        last.saturating_sub(span).max(earliest)..=last
    }

    /// Like [`timestamps`](Self::timestamps), for a member of an open relay. A member has one
    /// address, so `headers` headers take as many timestamps.
    pub(crate) fn member_timestamps(&self, now: u64, headers: usize) -> RangeInclusive<u64> {
        self.timestamps(now, headers * self.payees.len())
    }

    /// The header that has this timestamp and pays this guesser. `None` if the timestamp is not
    /// valid.
    pub(crate) fn header_at(&self, timestamp: u64, guesser: Guesser) -> Option<Header> {
        if !self.valid.contains(&timestamp) {
            return None;
        }
        let mut header = self.header.stamped(timestamp, &self.parent, self.network)?;
        header.guesser_receiver_data = guesser;
        Some(header)
    }

    /// The block under another header. Every other byte stays the node's own, because a trip
    /// through a JSON value would round its 128-bit numbers.
    pub(super) fn replace_header(
        &self,
        block: &RawValue,
        header: &Header,
    ) -> Result<Box<RawValue>, String> {
        let Some((before, after)) = block.get().split_once(&self.header_text) else {
            return Err("its proposal's text lacks the header that the node gave".to_owned());
        };
        let header = serde_json::to_string(header).expect("a header is plain data");
        RawValue::from_string([before, &header, after].concat())
            .map_err(|error| format!("the edited block is not JSON: {error}"))
    }
}
