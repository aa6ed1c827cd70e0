//! JSON-RPC as it is on the wire: the node's mining methods, and what a relay adds to them.
//!
//! Both a rig and a relay use these types. The name of each field is part of the protocol, which
//! rigs and relays of version 0.1.0 speak too. `docs/relay-protocol.md` describes it.

mod open;

pub(crate) use open::*;

use super::{Card, Waiting};
use crate::Digest;
use crate::neptune::header::Guesser;
use crate::neptune::json;
use crate::neptune::template::Fields;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

pub(crate) const GET_TEMPLATE: &str = "mining_getBlockTemplate";
pub(crate) const SUBMIT_BLOCK: &str = "mining_submitBlock";
pub(crate) const GET_VARIANTS: &str = "relay_getVariants";
pub(crate) const GET_PROOFS: &str = "relay_getProofs";
pub(crate) const REPORT: &str = "relay_report";
pub(crate) const NETWORK: &str = "node_network";
pub(crate) const TIP_DIGEST: &str = "chain_tipDigest";
pub(crate) const TIP_HEIGHT: &str = "chain_height";
/// Only a node has this method, and no relay.
pub(crate) const TIP_HEADER: &str = "chain_tipHeader";
pub(crate) const BLOCK_DIGEST: &str = "archival_getBlockDigest";

pub(crate) const REFUSED: i64 = -32000;
pub(crate) const TRY_AGAIN: i64 = -32001;
pub(crate) const INVALID_REQUEST: i64 = -32600;
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
pub(crate) const INVALID_PARAMETERS: i64 = -32602;
pub(crate) const INTERNAL_ERROR: i64 = -32603;
pub(crate) const PARSE_ERROR: i64 = -32700;

pub(crate) const JSON_RPC_VERSION: &str = "2.0";
/// The `data` of the error for an address that will not be paid.
pub(crate) const INVALID_ADDRESS: &str = "InvalidAddress";

#[derive(Serialize)]
pub(crate) struct OutgoingRequest<'a, P> {
    pub(crate) jsonrpc: &'static str,
    /// A rig gives its name, which any server accepts as an id. A relay gives a number.
    pub(crate) id: &'a Value,
    pub(crate) method: &'a str,
    pub(crate) params: P,
}

#[derive(Deserialize)]
pub(crate) struct IncomingRequest<'a> {
    pub(crate) method: String,
    #[serde(borrow)]
    pub(crate) params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(crate) id: Option<&'a RawValue>,
}

#[derive(Serialize)]
pub(crate) struct OutgoingReply<'a> {
    pub(crate) jsonrpc: &'static str,
    pub(crate) id: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) result: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<&'a RpcError>,
}

#[derive(Deserialize)]
pub(crate) struct IncomingReply<T> {
    pub(crate) result: Option<T>,
    pub(crate) error: Option<RpcError>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RpcError {
    pub(crate) code: i64,
    pub(crate) message: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(crate) data: Value,
}

/// The `data` of the error for a block that is not taken.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct BlockRefusal {
    /// `InvalidBlock` or `InsufficientWork`. A node gives only this field.
    #[serde(rename = "SubmitBlock")]
    pub(crate) kind: Option<String>,
    pub(crate) reason: Option<String>,
    /// Whether the relay does not know the work that the ticket names.
    pub(crate) is_unknown: bool,
}

/// The result of [`GET_TEMPLATE`] and of [`GET_WORK`]. A node gives only `template`, and a relay of
/// early 0.1.0 only `template` and `waiting`.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "T: Deserialize<'de>"))]
pub(crate) struct TemplateResult<T> {
    /// An [`OfferedBlock`] or a [`MemberOffer`], or its JSON. It may be null, but not absent.
    #[serde(deserialize_with = "Option::deserialize")]
    pub(crate) template: Option<T>,
    /// Why there is no template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) waiting: Option<Waiting>,
    /// Whether [`GET_VARIANTS`] gives more headers for this template.
    #[serde(default)]
    pub(crate) has_variants: bool,
    pub(crate) tip: Option<RelayTip>,
    /// Whether the relay's own node has failed.
    #[serde(default)]
    pub(crate) is_cut_off: bool,
    /// Why blocks of this template may be worthless: a sign that the network's rules have changed.
    pub(crate) doubt: Option<String>,
    /// The relays that the template has passed through, ending with this one.
    #[serde(default)]
    pub(crate) via: Vec<u32>,
    /// The state of the template's further proofs. A relay of version 0.1.0 does not give this.
    pub(crate) proofs: Option<ProofsNotice>,
    /// Only from [`GET_WORK`]: the revision of this work, which [`GET_NEWS`] gives until the work
    /// changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) revision: Option<u64>,
    /// Only from [`GET_WORK`]: the hash of the tip's parent. With it a rig sees that the chain has
    /// only grown, and need not look that block up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) below_tip: Option<Digest>,
}

/// Tells a rig whether its list of further proofs is up to date, without sending the list.
#[derive(Serialize, Deserialize)]
pub(crate) struct ProofsNotice {
    /// The last digest that [`GET_PROOFS`] would give.
    pub(crate) newest: Option<Digest>,
    /// Why there are no further proofs, if that is known.
    pub(crate) lack: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct OfferedBlock<B = Box<RawValue>, M = Box<RawValue>> {
    /// A node's whole block, or a relay's [`RelayTicket`].
    pub(crate) block: B,
    pub(crate) metadata: M,
}

/// A template's `metadata` as a relay writes it. `digest` is the hash of the block before it has a
/// proof of work.
#[derive(Serialize)]
pub(crate) struct TemplateMetadata<'a> {
    pub(crate) digest: Digest,
    #[serde(flatten)]
    pub(crate) puzzle: &'a Fields,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RelayTip {
    pub(crate) hash: Digest,
    pub(crate) height: u64,
    /// The chain's cumulative proof of work.
    #[serde(with = "json::optional_amount")]
    pub(crate) work: Option<u128>,
}

/// A ticket: what a relay gives its rigs as `block`, in place of megabytes of block. A rig sends it
/// back unread, except that a member of an open relay makes its own tickets.
///
/// A ticket names the work by its content, so it is still good after the relay restarts.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RelayTicket {
    pub(crate) proposal: Digest,
    pub(crate) timestamp: Option<u64>,
    /// The hash of the address to pay. If this is absent, the block pays the relay's first address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) payee: Option<Digest>,
    /// If this relay's source is another relay: the index in that other relay's list of variants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) variant: Option<usize>,
    /// For an open relay: the address to pay, as a header holds it. So the relay can make the block
    /// of any member, even one of whom it remembers nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) guesser: Option<Guesser>,
}

impl RelayTicket {
    /// The ticket that a member of an open relay makes for one of its headers.
    ///
    /// `leaf` is the guesser's hash. A relay that is not open ignores `guesser` and reads only that
    /// hash, and so answers that it does not know the work. Without the hash, it would check the
    /// solution against its own address and call it false.
    pub(crate) fn of_member(
        proposal: Digest,
        timestamp: u64,
        guesser: Guesser,
        leaf: Digest,
    ) -> Self {
        Self {
            proposal,
            timestamp: Some(timestamp),
            payee: Some(leaf),
            variant: None,
            guesser: Some(guesser),
        }
    }
}

/// The `block` that a rig sends back for a guess under a further proof. A relay of version 0.1.0
/// cannot read this, and so does not mistake it for the block with the composer's proof.
#[derive(Serialize, Deserialize)]
pub(crate) struct ProvedTicket<T> {
    pub(crate) ticket: T,
    pub(crate) proof: Digest,
}

impl ProvedTicket<&RawValue> {
    pub(crate) fn text(ticket: &RawValue, proof: Digest) -> Box<RawValue> {
        to_raw_value(&ProvedTicket { ticket, proof }).expect("a ticket is plain data")
    }
}

/// Reads the `block` that a rig has sent: the relay's ticket, and any further proof's digest.
pub(crate) fn read_ticket(block: &RawValue) -> serde_json::Result<(RelayTicket, Option<Digest>)> {
    match serde_json::from_str(block.get()) {
        Ok(ProvedTicket { ticket, proof }) => Ok((ticket, Some(proof))),
        Err(_) => Ok((serde_json::from_str(block.get())?, None)),
    }
}

/// The result of [`GET_PROOFS`].
#[derive(Serialize, Deserialize)]
pub(crate) struct ProofsResult {
    /// The digests of the further proofs. Each can take the place of the template's
    /// `pow_mast_paths.kernel[0]`.
    pub(crate) proofs: Vec<Digest>,
}

/// The result of [`GET_VARIANTS`].
#[derive(Serialize, Deserialize)]
pub(crate) struct VariantsResult<B = Box<RawValue>> {
    pub(crate) variants: Vec<ListedVariant<B>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ListedVariant<B> {
    /// The ticket that goes back with a solution.
    pub(crate) block: B,
    /// Takes the place of the template's `pow_mast_paths.pow`.
    pub(crate) pow: [Digest; 3],
    /// Takes the place of the template's `threshold`.
    pub(crate) threshold: Digest,
    pub(crate) timestamp: Option<u64>,
    pub(crate) address: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SubmitResult {
    pub(crate) success: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct NetworkResult {
    pub(crate) network: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DigestResult<D> {
    pub(crate) digest: D,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct HeightResult {
    pub(crate) height: u64,
}

#[derive(Deserialize)]
pub(crate) struct TipHeaderResult {
    pub(crate) header: HeaderSummary,
}

#[derive(Deserialize)]
pub(crate) struct HeaderSummary {
    pub(crate) height: u64,
    #[serde(rename = "cumulativeProofOfWork")]
    #[serde(default, with = "json::optional_amount")]
    pub(crate) work: Option<u128>,
}

/// The parameter of [`REPORT`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RigReport {
    pub(crate) name: String,
    /// Drawn at random by each process, to tell apart rigs of one name.
    pub(crate) instance: u32,
    /// Whether the rig is mining this relay's work.
    pub(crate) is_mining: bool,
    /// Whether the rig has another source's work, and so keeps this relay as a spare.
    pub(crate) is_standing_by: bool,
    /// The version of the rig's program. A rig of version 0.1.0 gives neither this nor `warning`.
    pub(crate) version: Option<String>,
    /// Why the rig fails its health check, if it does.
    pub(crate) trouble: Option<String>,
    /// A fault that does not fail the rig's health check, and that its relay cannot see for itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) warning: Option<String>,
    /// The rig's guesses a second over the last minute.
    pub(crate) rate: f64,
    /// The rig's guesses a second while it has work.
    pub(crate) speed: f64,
    pub(crate) cards: Vec<Card>,
    pub(crate) shares: Vec<Share>,
    /// At an open relay: the keys of the addresses that the rig mines for. It is listed under the
    /// first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) members: Vec<MemberKey>,
}

/// A share as a rig sends it. The rest of its proof-of-work field follows from the ticket.
#[derive(Serialize, Deserialize)]
pub(crate) struct Share {
    pub(crate) block: Box<RawValue>,
    pub(crate) nonce: Digest,
    pub(crate) root: Digest,
    /// The difficulty that the relay had set.
    pub(crate) difficulty: u64,
}

/// The result of [`REPORT`].
#[derive(Serialize, Deserialize)]
pub(crate) struct ReportAnswer {
    pub(crate) difficulty: u64,
    /// For each share that was refused: `stale`, `duplicate` or `invalid`.
    pub(crate) refused: Vec<String>,
    /// Those of the report's `members` whose addresses the relay has yet to get by [`JOIN`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unknown: Vec<MemberKey>,
}
