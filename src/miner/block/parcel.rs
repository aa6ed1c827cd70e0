//! A solved block, and the form in which it is stored and sent.

use super::proof::{proof_digest_of, replace_proof};
use super::proposal::Form;
use super::stamper::header_of;
use super::variant::{Edit, Variant};
use crate::Digest;
use crate::neptune::Pow;
use serde_json::value::RawValue;

/// A variant with a proof of work that has been checked.
pub(crate) struct Solution {
    pub(crate) variant: Variant,
    pub(crate) hash: Digest,
    pow: Pow,
}

/// Who chose a block's timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stamp {
    Composer,
    Ours,
    Relay,
}

/// Everything that is needed to send a found block to a source.
pub(crate) struct Parcel {
    pub(crate) hash: Digest,
    pub(crate) parent: Digest,
    pub(crate) height: u64,
    /// The name of the source that offered the block's proposal.
    pub(crate) source: Option<String>,
    pub(crate) form: Form,
    pub(crate) stamp: Stamp,
    pub(crate) pow: Pow,
    /// What is sent beside `pow`, as JSON: a whole block, an id or a ticket, as `form` says.
    pub(crate) block: Box<RawValue>,
}

impl Solution {
    /// `None` unless `pow` solves the variant.
    pub(crate) fn check(variant: Variant, pow: Pow) -> Option<Self> {
        let hash = variant.template.winning_hash(&pow)?;
        Some(Self { variant, hash, pow })
    }

    /// Makes the parcel, by writing the variant's edit into `body`, which is its proposal's text.
    ///
    /// The body may have been on disk, so nothing about it is taken on trust. If we can read this
    /// kind of header, we read it back from the edited text, and likewise any proof that we have
    /// put in. Then we hash the block again from the start, and fail unless that gives the hash
    /// that was found.
    pub(crate) fn seal(&self, body: &RawValue) -> Result<Parcel, String> {
        let proposal = &self.variant.proposal;
        if body.get().len() as u64 != proposal.bytes {
            return Err("its proposal's text has changed in length".to_owned());
        }
        let block = self.edited(body)?;
        let mut template = match proposal.stamper() {
            Some(_) => proposal.template.under(&header_of(&block)?),
            None => Some(self.variant.template.clone()),
        };
        if self.variant.proof.is_some() && proposal.form.is_whole() {
            let digest = proof_digest_of(&block)?;
            template = template.map(|it| it.with_proof_digest(digest));
        }
        if template.and_then(|it| it.winning_hash(&self.pow)) != Some(self.hash) {
            return Err("the edited block does not have the hash that was found".to_owned());
        }
        Ok(Parcel {
            hash: self.hash,
            parent: proposal.parent(),
            height: proposal.origin.height,
            source: proposal.origin.source.clone(),
            form: proposal.form,
            stamp: self.stamp(),
            pow: self.pow.clone(),
            block,
        })
    }

    /// The text to send: the variant's ticket, or else `body` with the variant's header and proof.
    fn edited(&self, body: &RawValue) -> Result<Box<RawValue>, String> {
        let variant = &self.variant;
        if variant.proposal.form == Form::Ticket {
            return Ok(variant.ticket_with(body));
        }
        let block = match (&variant.header, variant.proposal.stamper()) {
            (Some(header), Some(stamper)) => stamper.replace_header(body, header)?,
            _ => body.to_owned(),
        };
        match &variant.proof {
            Some(proof) => {
                let words = proof.words.as_ref().ok_or("its proof has not been read")?;
                replace_proof(&block, words)
            }
            None => Ok(block),
        }
    }

    fn stamp(&self) -> Stamp {
        // While restamping is paused, an open relay's members mine at the composer's timestamp. We
        // write their headers, but have then changed only the address.
        let composers_timestamp = self
            .variant
            .proposal
            .stamper()
            .map(|it| it.header.timestamp);
        let is_only_readdressed = matches!(self.variant.edit, Edit::Member { .. })
            && self.variant.own_timestamp() == composers_timestamp;
        if self.variant.header.is_some() && !is_only_readdressed {
            Stamp::Ours
        } else if self.variant.proposal.form == Form::Ticket {
            Stamp::Relay
        } else {
            Stamp::Composer
        }
    }
}

impl Parcel {
    /// Whether the two parcels came from the same source, and have the same text for the block.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        self.source == other.source && self.block.get() == other.block.get()
    }
}
