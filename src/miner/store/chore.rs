//! A *chore* is one piece of work for the disk, which the miner's thread hands to the clerk. What
//! the miner learns from it comes back as a *finding*.

use super::{EarlierAccounts, ShareAccount, Skipped, Store, UnsettledBlock};
use crate::miner::FoundBlock;
use crate::miner::block::{FurtherProof, Parcel, ProofName, Proposal};
use crate::miner::logbook::{ForgetOrder, SavedLogbook};
use crate::{Digest, Element, Result};
use serde_json::value::RawValue;
use std::sync::Arc;

#[derive(Clone)]
pub(in crate::miner) enum Chore {
    /// Checks that the folder can be written.
    Probe,
    /// Holds space for a block of this many bytes.
    Reserve(u64),
    ReadBlocks,
    ReadProposals,
    /// Reads the body of the proposal with this id.
    ReadBody(Digest),
    SaveParcel(FoundBlock, Arc<Parcel>),
    DropParcels(Digest),
    SaveRecord(FoundBlock),
    SaveProposal(Arc<Proposal>),
    SyncProposal(Digest),
    DropProposal(Digest),
    ListProofs,
    SaveProof(ProofName, Arc<[Element]>),
    ReadProof(ProofName),
    DropProof(ProofName),
    ReadAccounts,
    SaveAccounts(Arc<[ShareAccount]>),
    /// Reads or writes the logbook of this name.
    ReadLogbook(Arc<str>),
    SaveLogbook(Arc<str>, Arc<SavedLogbook>),
    ReadForgetOrders,
}

/// What a chore is about. It lets the miner wait for a chore, and a later chore replace an earlier
/// one. A block is named by its hash, a proposal by its id, and a proof by its digest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::miner) enum Subject {
    Probe,
    Reserve,
    EarlierBlocks,
    EarlierProposals,
    Body(Digest),
    Parcels(Digest),
    Record(Digest),
    Proposal(Digest),
    ProposalSync(Digest),
    EarlierProofs,
    Proof(Digest),
    ProofWords(Digest),
    EarlierAccounts,
    Accounts,
    EarlierLogbook,
    Logbook,
    ForgetOrders,
}

/// What the miner learns from a chore.
pub(in crate::miner) enum Finding {
    Blocks(Vec<UnsettledBlock>),
    Proposals(Vec<Proposal>),
    /// The body of the proposal with this id, or `None` if that is lost.
    Body(Digest, Option<Box<RawValue>>),
    /// The proposal with this id is now on disk.
    StoredProposal(Digest),
    /// The proofs that earlier runs left, oldest first.
    ProofNames(Vec<ProofName>),
    StoredProof(ProofName),
    /// A proof with its words, or `None` if it is lost.
    Proof(ProofName, Option<FurtherProof>),
    Accounts(EarlierAccounts),
    /// The saved logbook, and the orders to forget rigs, which may have been given while the relay
    /// was not running.
    Logbook(Box<SavedLogbook>, Vec<ForgetOrder>),
    ForgetOrders(Vec<ForgetOrder>),
}

pub(in crate::miner) struct ChoreOutcome {
    /// The queue that the chore came from.
    pub(super) lane: usize,
    pub(super) finding: Option<Finding>,
    pub(super) skipped: Skipped,
}

impl Chore {
    pub(super) fn subject(&self) -> Subject {
        match self {
            Self::Probe => Subject::Probe,
            Self::Reserve(_) => Subject::Reserve,
            Self::ReadBlocks => Subject::EarlierBlocks,
            Self::ReadProposals => Subject::EarlierProposals,
            Self::ReadBody(id) => Subject::Body(*id),
            Self::SaveParcel(_, parcel) => Subject::Parcels(parcel.hash),
            Self::DropParcels(hash) => Subject::Parcels(*hash),
            Self::SaveRecord(record) => Subject::Record(record.hash),
            Self::SaveProposal(proposal) => Subject::Proposal(proposal.id),
            Self::DropProposal(id) => Subject::Proposal(*id),
            Self::SyncProposal(id) => Subject::ProposalSync(*id),
            Self::ListProofs => Subject::EarlierProofs,
            Self::SaveProof(name, _) | Self::DropProof(name) => Subject::Proof(name.digest),
            Self::ReadProof(name) => Subject::ProofWords(name.digest),
            Self::ReadAccounts => Subject::EarlierAccounts,
            Self::SaveAccounts(_) => Subject::Accounts,
            Self::ReadLogbook(_) => Subject::EarlierLogbook,
            Self::SaveLogbook(..) => Subject::Logbook,
            Self::ReadForgetOrders => Subject::ForgetOrders,
        }
    }

    pub(super) fn saves_a_parcel(&self) -> bool {
        matches!(self, Self::SaveParcel(..))
    }

    /// Whether this chore makes an earlier one needless. Saving a parcel never does, as a block can
    /// have several parcels.
    pub(super) fn supersedes(&self, earlier: &Self) -> bool {
        self.subject() == earlier.subject() && !self.saves_a_parcel()
    }

    /// Does the chore, and blocks for as long as the disk takes.
    pub(super) fn perform(&self, store: &Store, lane: usize) -> ChoreOutcome {
        let mut skipped = Skipped::default();
        let finding = self.attempt(store, &mut skipped).unwrap_or_else(|error| {
            skipped.failure = Some(error);
            None
        });
        ChoreOutcome {
            lane,
            finding,
            skipped,
        }
    }

    fn attempt(&self, store: &Store, skipped: &mut Skipped) -> Result<Option<Finding>> {
        let mut finding = None;
        match self {
            Self::Probe => store.probe()?,
            Self::Reserve(bytes) => store.reserve(*bytes)?,
            Self::ReadBlocks => finding = Some(Finding::Blocks(store.unsettled_blocks(skipped))),
            Self::ReadProposals => finding = Some(Finding::Proposals(store.proposals(skipped))),
            Self::ReadBody(id) => finding = Some(Finding::Body(*id, store.body_of(*id)?)),
            Self::SaveParcel(record, parcel) => store.save_parcel(record, parcel)?,
            Self::DropParcels(hash) => store.drop_parcels(*hash)?,
            Self::SaveRecord(record) => store.save_record(record)?,
            Self::SaveProposal(proposal) => {
                store.save_proposal(proposal)?;
                finding = Some(Finding::StoredProposal(proposal.id));
            }
            Self::SyncProposal(id) => store.sync_proposal(*id)?,
            Self::DropProposal(id) => store.drop_proposal(*id)?,
            Self::ListProofs => finding = Some(Finding::ProofNames(store.proof_names()?)),
            Self::SaveProof(name, words) => {
                store.save_proof(*name, words)?;
                finding = Some(Finding::StoredProof(*name));
            }
            Self::ReadProof(name) => finding = Some(Finding::Proof(*name, store.proof(*name)?)),
            Self::DropProof(name) => store.drop_proof(*name)?,
            Self::ReadAccounts => finding = Some(Finding::Accounts(store.accounts(skipped)?)),
            Self::SaveAccounts(accounts) => store.save_accounts(accounts)?,
            Self::ReadLogbook(name) => {
                let orders = store.forget_orders(skipped)?;
                // A failed chore is done again. Give no finding then, or the logbook's totals would
                // be added twice.
                if skipped.failure.is_none() {
                    let logbook = store.logbook(name, skipped)?;
                    finding = Some(Finding::Logbook(Box::new(logbook), orders));
                }
            }
            Self::SaveLogbook(name, logbook) => store.save_logbook(name, logbook)?,
            Self::ReadForgetOrders => {
                finding = Some(Finding::ForgetOrders(store.forget_orders(skipped)?))
            }
        }
        Ok(finding)
    }
}
