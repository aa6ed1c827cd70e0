//! The state folder's files, in version 1 of their format.
//!
//! The name of each field and variant here is a name on disk, which later versions of the program
//! must go on reading. Puzzles, headers, networks and proofs of work are kept as the node writes
//! them. `docs/mining-reference.md` says which files there are.

use crate::Digest;
use crate::miner::block::{AllowedEdits, Form, Origin, Parcel, Payee, Proposal};
use crate::miner::block::{RelayedHeader, Stamp, Stamper};
use crate::miner::{Fate, FoundBlock};
use crate::neptune::header::{Guesser, Header};
use crate::neptune::network::Network;
use crate::neptune::template::Fields;
use crate::neptune::{Pow, Template};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(super) const VERSION: u32 = 1;

/// What every version of every JSON file has.
#[derive(Deserialize)]
pub(super) struct AnyFile {
    pub(super) version: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RecordFile {
    version: u32,
    block: StoredRecord,
}

/// A parcel's file. It repeats the block's record, so that this one file is enough to send the
/// block.
#[derive(Serialize, Deserialize)]
pub(super) struct ParcelFile {
    version: u32,
    block: StoredRecord,
    parcel: StoredParcel,
}

/// A proposal's description. The body is in a file of its own, which is read only for a found
/// block.
#[derive(Serialize, Deserialize)]
pub(super) struct ProposalFile {
    version: u32,
    proposal: StoredProposal,
}

#[derive(Serialize, Deserialize)]
struct StoredRecord {
    time: u64,
    height: u64,
    hash: Digest,
    reward: f64,
    address: Option<String>,
    rig: Option<String>,
    fate: Option<StoredFate>,
    reason: Option<String>,
    network: Network,
    parent: Digest,
    timestamp: Option<u64>,
    is_settled: bool,
    /// Late 0.1.0 writes none of these three fields, and ignores them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    composer_reward: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    proof: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    payee: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
enum StoredFate {
    #[serde(rename = "accepted")]
    Accepted,
    #[serde(rename = "rejected")]
    Rejected,
    #[serde(rename = "stale")]
    Stale,
    #[serde(rename = "orphaned")]
    Orphaned,
}

#[derive(Serialize, Deserialize)]
struct StoredParcel {
    hash: Digest,
    parent: Digest,
    source: Option<String>,
    #[serde(with = "StoredForm")]
    form: Form,
    #[serde(with = "StoredStamp")]
    stamp: Stamp,
    pow: Pow,
    block: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Form")]
enum StoredForm {
    #[serde(rename = "id")]
    Id,
    #[serde(rename = "tarpc")]
    Tarpc,
    #[serde(rename = "json_rpc")]
    JsonRpc,
    #[serde(rename = "ticket")]
    Ticket,
    #[serde(rename = "demo")]
    Demo,
}

/// What a parcel's file name says of its form.
pub(super) fn form_in_file_name(form: Form) -> &'static str {
    match form {
        Form::Id => "id",
        Form::Tarpc => "tarpc",
        Form::JsonRpc => "jsonrpc",
        Form::Ticket => "ticket",
        Form::Demo => "demo",
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Stamp")]
enum StoredStamp {
    #[serde(rename = "composer")]
    Composer,
    #[serde(rename = "ours")]
    Ours,
    #[serde(rename = "relay")]
    Relay,
}

#[derive(Serialize, Deserialize)]
struct StoredProposal {
    id: Digest,
    template: Fields,
    source: Option<String>,
    network: Network,
    height: u64,
    #[serde(with = "StoredForm")]
    form: Form,
    bytes: u64,
    variants: StoredEdits,
}

#[derive(Serialize, Deserialize)]
enum StoredEdits {
    #[serde(rename = "none")]
    None,
    #[serde(rename = "unknown_address")]
    UnknownAddress,
    #[serde(rename = "unstampable")]
    Forbidden(String),
    #[serde(rename = "stamped")]
    Headers(Box<StoredStamper>),
    #[serde(rename = "relayed")]
    Relayed(Vec<StoredRelayedHeader>),
}

#[derive(Serialize, Deserialize)]
struct StoredStamper {
    header: Header,
    header_text: String,
    parent: Header,
    network: Network,
    valid: StoredSpan,
    payees: Vec<StoredPayee>,
}

/// A range of timestamps that includes its end.
#[derive(Serialize, Deserialize)]
struct StoredSpan {
    start: u64,
    end: u64,
}

#[derive(Serialize, Deserialize)]
struct StoredPayee {
    guesser: Guesser,
    label: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredRelayedHeader {
    block: Box<RawValue>,
    pow: [Digest; 3],
    threshold: Digest,
    timestamp: Option<u64>,
    address: Option<String>,
}

impl RecordFile {
    pub(super) fn new(record: &FoundBlock) -> Self {
        Self {
            version: VERSION,
            block: StoredRecord::new(record),
        }
    }

    pub(super) fn into_record(self) -> FoundBlock {
        self.block.into_record()
    }
}

impl ParcelFile {
    pub(super) fn new(record: &FoundBlock, parcel: &Parcel) -> Self {
        Self {
            version: VERSION,
            block: StoredRecord::new(record),
            parcel: StoredParcel {
                hash: parcel.hash,
                parent: parcel.parent,
                source: parcel.source.clone(),
                form: parcel.form,
                stamp: parcel.stamp,
                pow: parcel.pow.clone(),
                block: parcel.block.clone(),
            },
        }
    }

    pub(super) fn into_parts(self) -> (FoundBlock, Parcel) {
        let record = self.block.into_record();
        let parcel = Parcel {
            hash: self.parcel.hash,
            parent: self.parcel.parent,
            height: record.height,
            source: self.parcel.source,
            form: self.parcel.form,
            stamp: self.parcel.stamp,
            pow: self.parcel.pow,
            block: self.parcel.block,
        };
        (record, parcel)
    }
}

impl ProposalFile {
    pub(super) fn new(proposal: &Proposal) -> Self {
        Self {
            version: VERSION,
            proposal: StoredProposal {
                id: proposal.id,
                template: proposal.template.0.clone(),
                source: proposal.origin.source.clone(),
                network: proposal.origin.network,
                height: proposal.origin.height,
                form: proposal.form,
                bytes: proposal.bytes,
                variants: StoredEdits::new(&proposal.edits),
            },
        }
    }

    /// The proposal keeps the id that it was stored with, as its tickets name that id. It has no
    /// body.
    pub(super) fn into_proposal(self) -> Proposal {
        let stored = self.proposal;
        Proposal {
            id: stored.id,
            origin: Origin {
                source: stored.source,
                network: stored.network,
                height: stored.height,
            },
            template: Template(stored.template),
            form: stored.form,
            body: None,
            bytes: stored.bytes,
            edits: stored.variants.into_edits(),
            doubt: None,
            node_clock: None,
            via: Vec::new(),
        }
    }
}

impl StoredRecord {
    fn new(record: &FoundBlock) -> Self {
        Self {
            time: record.time,
            height: record.height,
            hash: record.hash,
            reward: record.reward,
            composer_reward: record.composer_reward,
            address: record.address.clone(),
            rig: record.rig.clone(),
            fate: record.fate.map(|fate| match fate {
                Fate::Accepted => StoredFate::Accepted,
                Fate::Rejected => StoredFate::Rejected,
                Fate::Stale => StoredFate::Stale,
                Fate::Orphaned => StoredFate::Orphaned,
            }),
            reason: record.reason.clone(),
            network: record.network,
            parent: record.parent,
            timestamp: record.timestamp,
            is_settled: record.is_settled,
            proof: record.proof,
            payee: record.payee,
        }
    }

    fn into_record(self) -> FoundBlock {
        FoundBlock {
            time: self.time,
            height: self.height,
            hash: self.hash,
            reward: self.reward,
            composer_reward: self.composer_reward,
            address: self.address,
            rig: self.rig,
            fate: self.fate.map(|fate| match fate {
                StoredFate::Accepted => Fate::Accepted,
                StoredFate::Rejected => Fate::Rejected,
                StoredFate::Stale => Fate::Stale,
                StoredFate::Orphaned => Fate::Orphaned,
            }),
            reason: self.reason,
            network: self.network,
            parent: self.parent,
            timestamp: self.timestamp,
            is_settled: self.is_settled,
            proof: self.proof,
            payee: self.payee,
        }
    }
}

impl StoredEdits {
    fn new(edits: &AllowedEdits) -> Self {
        let payee = |payee: &Payee| StoredPayee {
            guesser: payee.guesser,
            label: payee.label.clone(),
        };
        let header = |header: &RelayedHeader| StoredRelayedHeader {
            block: header.ticket.clone(),
            pow: header.pow_path,
            threshold: header.threshold,
            timestamp: header.timestamp,
            address: header.address.clone(),
        };
        match edits {
            AllowedEdits::None => Self::None,
            AllowedEdits::UnknownAddress => Self::UnknownAddress,
            AllowedEdits::Forbidden(cause) => Self::Forbidden(cause.clone()),
            AllowedEdits::Headers(stamper) => Self::Headers(Box::new(StoredStamper {
                header: stamper.header.clone(),
                header_text: stamper.header_text.clone(),
                parent: stamper.parent.clone(),
                network: stamper.network,
                valid: StoredSpan {
                    start: *stamper.valid.start(),
                    end: *stamper.valid.end(),
                },
                payees: stamper.payees.iter().map(payee).collect(),
            })),
            AllowedEdits::Relayed(headers) => Self::Relayed(headers.iter().map(header).collect()),
        }
    }

    fn into_edits(self) -> AllowedEdits {
        let payee = |stored: StoredPayee| Payee::new(stored.guesser, stored.label);
        let header = |stored: StoredRelayedHeader| RelayedHeader {
            ticket: stored.block,
            pow_path: stored.pow,
            threshold: stored.threshold,
            timestamp: stored.timestamp,
            address: stored.address,
        };
        match self {
            Self::None => AllowedEdits::None,
            Self::UnknownAddress => AllowedEdits::UnknownAddress,
            Self::Forbidden(cause) => AllowedEdits::Forbidden(cause),
            // A stamper has one payee or more, unless its file was edited by hand.
            Self::Headers(stored) if stored.payees.is_empty() => AllowedEdits::None,
            Self::Headers(stored) => AllowedEdits::Headers(Box::new(Stamper {
                header: stored.header,
                header_text: stored.header_text,
                parent: stored.parent,
                network: stored.network,
                valid: stored.valid.start..=stored.valid.end,
                payees: stored.payees.into_iter().map(payee).collect(),
                // This matters only for serving, and a stored proposal is never served again. It
                // only takes solutions to the work that was given.
                has_unknown_lock_script: false,
            })),
            Self::Relayed(stored) => {
                AllowedEdits::Relayed(stored.into_iter().map(header).collect())
            }
        }
    }
}
