//! What the policy hears, and what it orders.

use super::Chain;
use crate::miner::block::{Form, FurtherProof, Parcel, ProofName, ProofSet, Proposal};
use crate::miner::node::Failure;
use crate::miner::{Event, FoundBlock, Waiting};
use crate::{Digest, Element};
use std::sync::Arc;
use std::time::Duration;

/// A source's answer to "what is there to mine?".
#[derive(Clone)]
pub(crate) struct Poll {
    pub(crate) offer: Result<Arc<Proposal>, Waiting>,
    /// It is a relay whose own node has failed.
    pub(crate) is_cut_off: bool,
    /// Why blocks from this offer may be worthless.
    pub(crate) doubt: Option<Arc<str>>,
    /// What a relay has of further proofs for its offer.
    pub(crate) proofs: ProofSet,
    /// Where an open relay shows this rig's owner their rigs and blocks.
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
    /// It found the block valid. That does not yet put it on the chain.
    Taken,
    /// It found the block invalid, and this is all that is known of why.
    Invalid(String),
    /// It does not have the proposal that the block names.
    Unknown(String),
    /// No answer came, or its tip had moved on.
    Lost,
}

/// News of one source. A source reports only changes, but everything anew after a failure.
pub(crate) enum Report {
    /// Its chain, and the form of other sources' blocks that it takes.
    Chain(Arc<Chain>, Option<Form>),
    /// It follows the report of the chain that it extends.
    Poll(Poll),
    /// Every `Send` gets one. Any but `Lost` follows a report of the chain as it was afterwards.
    Ruling(Digest, Ruling),
    /// The node's wallet got this many coins for composing this block of ours. It comes just before
    /// the report of the chain that has the block.
    ComposerReward(Digest, f64),
    Failure(Failure),
}

/// News from the prover's service, about one block.
pub(crate) enum ProofNews {
    /// It has its words.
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
    /// If its offer is being mined: the longest that this will go on if the fault lasts.
    pub(crate) grace_left: Option<Duration>,
    pub(crate) refuses_our_timestamps: bool,
}

pub(crate) enum SourceFault {
    Failed(Failure),
    /// It is a relay whose own node has failed.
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

pub(crate) enum Action {
    Emit(Event),
    /// Replaces the work of the devices, or of a relay's rigs.
    Mine(Result<Assignment, Waiting>),
    /// Sends a block to this source, as soon as that answers.
    Send(usize, Arc<Parcel>),
    /// Has every source's chain include these heights, however deep they are.
    Watch(Vec<u64>),
    SaveParcel(FoundBlock, Arc<Parcel>),
    /// No node can take this block any more.
    DropParcels(Digest),
    SaveRecord(FoundBlock),
    /// A relay must honour tickets for this proposal, in place of any earlier copy of it.
    Honour(Arc<Proposal>),
    SaveProposal(Arc<Proposal>),
    /// A relay need no longer honour or store this proposal.
    DropProposal(Digest),
    /// Has the prover's service asked for this proposal's further proofs, in place of any other's.
    FetchProofs(Option<Arc<Proposal>>),
    SaveProof(ProofName, Arc<[Element]>),
    DropProof(ProofName),
}

impl Action {
    pub(super) fn notice(message: impl Into<String>) -> Self {
        Self::Emit(Event::notice(message))
    }
}
