//! Variants: a proposal with one edit applied. Each is a puzzle of its own.

use super::proof::{FurtherProof, ProofName};
use super::proposal::{AllowedEdits, Form, Proposal, RelayedHeader};
use crate::Digest;
use crate::miner::protocol::ProvedTicket;
use crate::neptune::Template;
use crate::neptune::header::{Guesser, Header};
use serde_json::value::RawValue;
use std::sync::Arc;

/// A change to a proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edit {
    None,
    /// Another timestamp, and one of the stamper's payees, which is named by its leaf.
    Header {
        timestamp: u64,
        payee: Digest,
    },
    /// Another timestamp, and any address at all. Only an open relay allows this, for its members.
    Member {
        timestamp: u64,
        guesser: Guesser,
    },
    /// The header at this index in a relay's list.
    Relayed(usize),
}

/// A block that is ready to be searched.
#[derive(Clone)]
pub(crate) struct Variant {
    pub(crate) proposal: Arc<Proposal>,
    pub(crate) edit: Edit,
    pub(crate) template: Template,
    /// The address that it pays, abbreviated, if that is known.
    pub(crate) address: Option<String>,
    /// The further proof that takes the place of the proposal's own, if there is one.
    pub(crate) proof: Option<FurtherProof>,
    /// The header that we wrote, if the edit is `Header` or `Member`.
    pub(super) header: Option<Box<Header>>,
}

impl Proposal {
    /// `None` if this proposal does not allow the edit.
    pub(crate) fn apply(self: &Arc<Self>, edit: Edit) -> Option<Variant> {
        let mut variant = self.unchanged();
        variant.edit = edit;
        match edit {
            Edit::None => {}
            Edit::Header { timestamp, payee } => {
                let stamper = self.stamper()?;
                let payee = stamper.payees.iter().find(|it| it.leaf == payee)?;
                variant.set_header(stamper.header_at(timestamp, payee.guesser)?)?;
                variant.address.clone_from(&payee.label);
            }
            Edit::Member { timestamp, guesser } => {
                variant.set_header(self.stamper()?.header_at(timestamp, guesser)?)?;
                variant.address = None;
            }
            Edit::Relayed(index) => {
                let header = self.relayed_header(index)?;
                variant.template = self.template.with_path(header.pow_path, header.threshold);
                variant.address.clone_from(&header.address);
            }
        }
        Some(variant)
    }

    /// The variants to search together, ordered by timestamp and then by address. The list is never
    /// empty.
    ///
    /// A relay's proposal gets the relay's headers. A whole block gets about `count` headers of our
    /// own, which start at the time `now`, or none if `now` is `None`. With no headers, the one
    /// variant is the proposal as it came.
    pub(crate) fn variants(self: &Arc<Self>, now: Option<u64>, count: usize) -> Vec<Variant> {
        let mut edits = Vec::new();
        match (&self.edits, now) {
            (AllowedEdits::Relayed(headers), _) => {
                edits.extend((0..headers.len()).map(Edit::Relayed));
            }
            (AllowedEdits::Headers(stamper), Some(now)) => {
                for timestamp in stamper.timestamps(now, count) {
                    let payees = stamper.payees.iter().map(|payee| payee.leaf);
                    edits.extend(payees.map(|payee| Edit::Header { timestamp, payee }));
                }
            }
            _ => {}
        }
        let mut variants = Vec::from_iter(edits.into_iter().filter_map(|edit| self.apply(edit)));
        if variants.is_empty() {
            variants.push(self.unchanged());
        }
        variants
    }

    fn unchanged(self: &Arc<Self>) -> Variant {
        let own_payee = self.stamper().and_then(|stamper| stamper.payees.first());
        Variant {
            proposal: Arc::clone(self),
            edit: Edit::None,
            template: self.template.clone(),
            address: own_payee.and_then(|payee| payee.label.clone()),
            proof: None,
            header: None,
        }
    }

    fn relayed_header(&self, index: usize) -> Option<&RelayedHeader> {
        match &self.edits {
            AllowedEdits::Relayed(headers) => headers.get(index),
            _ => None,
        }
    }
}

impl Variant {
    /// Puts the variant under this header. `None` if the header's difficulty gives no threshold.
    fn set_header(&mut self, header: Header) -> Option<()> {
        self.template = self.template.under(&header)?;
        self.header = Some(Box::new(header));
        Some(())
    }

    /// The leaf of the address that it pays, if we can read its header.
    pub(crate) fn payee(&self) -> Option<Digest> {
        match self.edit {
            Edit::Header { payee, .. } => Some(payee),
            Edit::Member { guesser, .. } => Some(guesser.hash()),
            Edit::None => Some(self.proposal.stamper()?.payees.first()?.leaf),
            Edit::Relayed(_) => None,
        }
    }

    /// The same block with a further proof of it.
    pub(crate) fn with_proof(mut self, proof: FurtherProof) -> Self {
        self.template = self.template.with_proof_digest(proof.digest);
        self.proof = Some(proof);
        self
    }

    /// The proof whose words must be read from the state folder before its block can be sealed.
    pub(crate) fn unread_proof(&self) -> Option<ProofName> {
        let proof = self.proof.as_ref()?;
        if proof.words.is_some() || !self.proposal.form.is_whole() {
            return None;
        }
        Some(ProofName {
            digest: proof.digest,
            block: self.proposal.proved_block(),
        })
    }

    /// The timestamp that we gave it, if we did.
    pub(crate) fn own_timestamp(&self) -> Option<u64> {
        self.header.as_ref().map(|header| header.timestamp)
    }

    /// The timestamp that we or a relay gave it.
    pub(crate) fn timestamp(&self) -> Option<u64> {
        match self.relayed_header() {
            Some(header) => header.timestamp,
            None => self.own_timestamp(),
        }
    }

    /// The ticket that names this variant to its relay, if its source is a relay.
    pub(crate) fn ticket(&self) -> Option<Box<RawValue>> {
        let is_relayed = self.proposal.form == Form::Ticket;
        let body = self.proposal.body.as_deref().filter(|_| is_relayed)?;
        Some(self.ticket_with(body))
    }

    /// The variant's ticket, given its proposal's `body`, which is the ticket for the proposal as
    /// it came.
    pub(super) fn ticket_with(&self, body: &RawValue) -> Box<RawValue> {
        let ticket = self.relayed_header().map_or(body, |header| &header.ticket);
        match &self.proof {
            Some(proof) => ProvedTicket::text(ticket, proof.digest),
            None => ticket.to_owned(),
        }
    }

    pub(super) fn relayed_header(&self) -> Option<&RelayedHeader> {
        match self.edit {
            Edit::Relayed(index) => self.proposal.relayed_header(index),
            _ => None,
        }
    }
}
