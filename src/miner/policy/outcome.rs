//! What the tracker of found blocks tells the other parts of the policy.

use crate::Digest;

/// What a block's new fate suggests about future blocks. It decides whether we restamp, use further
/// proofs, or doubt our rules.
pub(super) enum Outcome {
    Accepted {
        is_restamped: bool,
        has_further_proof: bool,
    },
    /// A rejected block had a further proof. That is the likelier cause, whoever chose the
    /// timestamp.
    ProofRejected(Digest),
    /// This source rejected a block whose timestamp was ours, which may have been the cause.
    StampRejected { block: Digest, source: usize },
    /// A rejected block had its composer's own timestamp and proof.
    Rejected { block: Digest, reason: String },
    /// This block was called rejected, but a rival was just then taking its place.
    Late(Digest),
}
