//! What the policy hears, and what it orders.

use super::Chain;
use crate::miner::block::{Form, FurtherProof, Parcel, ProofName, ProofSet, Proposal};
use crate::miner::failure::Failure;
use crate::miner::{Event, FoundBlock, Waiting};
use crate::{Digest, Element};
use std::sync::Arc;
use std::time::Duration;

/// A source's answer to "what is there to mine?".
#[derive(Clone)]
pub(crate) struct Poll {
    pub(crate) offer: Result<Arc<Proposal>, Waiting>,
    /// Whether the source is a relay whose own node has failed.
    pub(crate) is_cut_off: bool,
    /// Why blocks from this offer may be worthless.
    pub(crate) doubt: Option<Arc<str>>,
    /// The further proofs that a relay has for its offer.
    pub(crate) proofs: ProofSet,
    /// The URL at which an open relay shows this rig's owner their rigs and blocks.
    pub(crate) page: Option<Arc<str>>,
}

impl Poll {
    /// The answer of a node that has this proposal, or this reason for having none.
    pub(crate) fn new(offer: Result<Arc<Proposal>, Waiting>) -> Self {
        Self {
            doubt: offer.as_ref().ok().and_then(|it| it.doubt.clone()),
            offer,
            is_cut_off: false,
            proofs: ProofSet::default(),
            page: None,
        }
    }

    pub(crate) fn repeats(&self, other: &Self) -> bool {
        let has_same_offer =
            self.offer.as_ref().map(Arc::as_ptr) == other.offer.as_ref().map(Arc::as_ptr);
        has_same_offer
            && self.is_cut_off == other.is_cut_off
            && self.doubt == other.doubt
            && self.page == other.page
            && self.proofs.repeats(&other.proofs)
    }
}

/// What a source did with a block that we sent it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ruling {
    /// The source found the block valid. That does not yet put the block on the chain.
    Taken,
    /// The source found the block invalid. The text is all that is known of why.
    Invalid(String),
    /// The source does not have the proposal that the block names, or cannot read the block's form.
    Unknown(String),
    /// No answer came, or the source's tip had moved on.
    Lost,
}

/// News of one source, from its link. A link reports only changes, but everything anew after a
/// failure.
pub(crate) enum Report {
    /// The source's chain, and the form in which it takes blocks that other sources offered.
    Chain(Arc<Chain>, Option<Form>),
    /// The source's offer. This always comes after the report of the chain that the offer extends.
    Poll(Poll),
    /// The answer to the block with this hash. Every [`Action::Send`] gets one. Any ruling but
    /// `Lost` comes after a report of the chain as it was once the block had been sent.
    Ruling(Digest, Ruling),
    /// The node's wallet got this many coins for composing this block of ours. It comes just before
    /// the report of the chain that has the block.
    ComposerReward(Digest, f64),
    Failure(Failure),
}

/// News from the prover's service, about one block.
pub(crate) enum ProofNews {
    /// A new further proof, with its words.
    Proof(FurtherProof),
    /// The service has proved the block, and this is why there is no next proof now.
    Lack(String),
    /// The service has not proved the block.
    UnknownBlock,
    /// Why the service gave no answer.
    NoService(String),
}

/// How one source is doing, for the verdict.
pub(crate) struct SourceCondition {
    pub(crate) name: String,
    pub(crate) fault: Option<SourceFault>,
    /// If this source's offer is being mined: how much longer that can go on if the fault lasts.
    pub(crate) grace_left: Option<Duration>,
    pub(crate) refuses_our_timestamps: bool,
}

pub(crate) enum SourceFault {
    Failed(Failure),
    /// The source is a relay whose own node has failed.
    CutOff,
}

/// An offer that is to be mined.
#[derive(Clone)]
pub(crate) struct Assignment {
    pub(super) source: usize,
    pub(crate) proposal: Arc<Proposal>,
    /// Whether to give it timestamps of our own, starting now.
    pub(crate) restamps: bool,
    pub(super) doubt: Option<Arc<str>>,
}

impl Assignment {
    pub(super) fn repeats(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.proposal, &other.proposal)
            && self.restamps == other.restamps
            && self.doubt == other.doubt
    }
}

/// What the policy orders the coordinator to do.
pub(crate) enum Action {
    Emit(Event),
    /// Replaces the work of the devices, or of a relay's rigs.
    Mine(Result<Assignment, Waiting>),
    /// Sends a block to the source with this index, as soon as that source answers.
    Send(usize, Arc<Parcel>),
    /// Makes every source's chain include the blocks at these heights, however deep they are.
    Watch(Vec<u64>),
    SaveParcel(FoundBlock, Arc<Parcel>),
    /// Deletes the stored parcels of this block, which will not be sent again.
    DropParcels(Digest),
    SaveRecord(FoundBlock),
    /// Makes a relay accept tickets for this proposal. It replaces any earlier copy of the
    /// proposal, such as one whose body was still in memory.
    Honour(Arc<Proposal>),
    SaveProposal(Arc<Proposal>),
    /// A relay need no longer honour or store this proposal.
    DropProposal(Digest),
    /// Starts to fetch this proposal's further proofs from the prover's service, and stops fetching
    /// any other proposal's. `None` only stops.
    FetchProofs(Option<Arc<Proposal>>),
    SaveProof(ProofName, Arc<[Element]>),
    DropProof(ProofName),
}

impl Action {
    pub(super) fn notice(message: impl Into<String>) -> Self {
        Self::Emit(Event::notice(message))
    }
}
