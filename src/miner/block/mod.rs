//! The one model of a block, from a source's offer to the bytes that go back to it.
//!
//! - A [`Proposal`] is a block that lacks its proof of work, as a source gave it.
//! - A [`Variant`] is a proposal with one [`Edit`], such as another timestamp or address.
//! - A [`Solution`] is a variant with a proof of work that has been checked.
//! - A [`Parcel`] is a solution in the form that is stored and sent. Making one is *sealing*.
//!
//! ```text
//! Proposal ──apply(Edit)──▶ Variant ──Solution::check(pow)──▶ Solution ──seal──▶ Parcel
//! ```
//!
//! A variant may also take a further proof in place of the proposal's own.
//!
//! Each arrow can fail. No type here is serialised: `protocol/`, `node/` and `store/format.rs`
//! have types of their own for the wire and the disk.

mod parcel;
mod proof;
mod proposal;
mod stamper;
#[cfg(test)]
mod tests;
mod variant;

pub(crate) use parcel::{Parcel, Solution, Stamp};
pub(crate) use proof::{
    FurtherProof, MAX_FURTHER_PROOFS, ProofName, ProofSet, ProvedBlock, proof_digest_of,
};
pub(crate) use proposal::{AllowedEdits, Form, NodeClock, Origin, Proposal, RelayedHeader};
pub(crate) use proposal::{rules_may_have_changed, text_hash};
pub(crate) use stamper::{Payee, Stamper, header_of};
pub(crate) use variant::{Edit, Variant};
