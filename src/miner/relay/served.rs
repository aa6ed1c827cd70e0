//! All that a relay tells its rigs, kept ready so that no request waits for a node or a disk.

use super::ticket::ticket_for;
use crate::Digest;
use crate::miner::block::{Form, FurtherProof, ProofName, ProofSet, Proposal, Variant};
use crate::miner::job::Job;
use crate::miner::policy::{BlockProofs, Chain};
use crate::miner::protocol::{ListedVariant, OfferedBlock, RelayTip, TemplateMetadata};
use crate::miner::protocol::{
    ProofsNotice, ProofsResult, RelayTicket, TemplateResult, VariantsResult,
};
use crate::miner::{Blocks, FoundBlock, Proofs, Waiting, Work};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use std::collections::HashMap;
use std::sync::Arc;

pub(super) fn to_json(result: &impl Serialize) -> Box<RawValue> {
    to_raw_value(result).expect("a result is plain data")
}

/// A job as rigs get it.
pub(super) struct ServedJob {
    proposal: Arc<Proposal>,
    work: Option<Work>,
    /// The JSON of its first variant's [`OfferedBlock`], and that one's ticket.
    template: Box<RawValue>,
    ticket: RelayTicket,
    has_variants: bool,
    /// The JSON of its [`VariantsResult`].
    variants: Box<RawValue>,
    via: Vec<u32>,
}

impl ServedJob {
    /// `instance` is the number that this relay drew when it started.
    pub(super) fn new(job: &Job, instance: u32) -> Self {
        let first = &job.first().template;
        let ticket = ticket_for(job.first());
        let offered = OfferedBlock {
            block: &ticket,
            metadata: TemplateMetadata {
                digest: first.block_hash(&first.pow(Digest::ZERO, Digest::ZERO)),
                puzzle: &first.0,
            },
        };
        let listed = |variant: &Variant| ListedVariant {
            block: ticket_for(variant),
            pow: variant.template.pow_path(),
            threshold: variant.template.threshold(),
            timestamp: variant.timestamp(),
            address: variant.address.clone(),
        };
        let variants = job.variants.iter().map(listed).collect();
        Self {
            proposal: Arc::clone(job.proposal()),
            work: job.describe(),
            template: to_json(&offered),
            ticket,
            has_variants: job.variants.len() > 1,
            variants: to_json(&VariantsResult { variants }),
            via: [&job.proposal().via[..], &[instance]].concat(),
        }
    }
}

pub(super) struct Served {
    pub(super) job: Result<ServedJob, Waiting>,
    /// The job's further proofs, and all those that tickets may name.
    pub(super) proofs: ProofSet,
    pub(super) stored_proofs: Vec<BlockProofs>,
    /// The chain that rigs are shown, as each source that is on it knows it.
    pub(super) chains: Vec<Arc<Chain>>,
    pub(super) is_cut_off: bool,
    pub(super) doubt: Option<String>,
    /// The proposals whose tickets are good, by id.
    pub(super) honoured: HashMap<Digest, Arc<Proposal>>,
    /// Whether those of earlier runs are yet to be read.
    pub(super) is_restoring: bool,
    pub(super) blocks: Vec<FoundBlock>,
    pub(super) counts: Blocks,
    pub(super) on_their_way: usize,
    pub(super) trouble: Option<String>,
    /// A refusal that is yet to be logged.
    pub(super) refusal: Option<String>,
    pub(super) is_stopping: bool,
}

impl Served {
    pub(super) fn new() -> Self {
        Self {
            job: Err(Waiting::NoNode),
            proofs: ProofSet::default(),
            stored_proofs: Vec::new(),
            chains: Vec::new(),
            is_cut_off: false,
            doubt: None,
            honoured: HashMap::new(),
            is_restoring: true,
            blocks: Vec::new(),
            counts: Blocks::default(),
            on_their_way: 0,
            trouble: Some("starting".to_owned()),
            refusal: None,
            is_stopping: false,
        }
    }

    pub(super) fn chain(&self) -> Option<&Arc<Chain>> {
        self.chains.first()
    }

    pub(super) fn block_at(&self, height: u64) -> Option<Digest> {
        self.chains.iter().find_map(|chain| chain.at(height))
    }

    /// The job to hand out. The one for a new tip waits a moment for the disk, and meanwhile that
    /// for the old tip is not served.
    fn live_job(&self) -> Result<&ServedJob, Waiting> {
        let job = self.job.as_ref().map_err(|reason| *reason)?;
        let tip = self.chain().map(|chain| chain.tip.hash);
        match Some(job.proposal.parent()) == tip {
            true => Ok(job),
            false => Err(Waiting::NoPuzzle),
        }
    }

    pub(super) fn work(&self) -> Result<Option<Work>, Waiting> {
        self.live_job().map(|job| job.work.clone())
    }

    /// The result of `mining_getBlockTemplate`.
    pub(super) fn template(&self) -> Box<RawValue> {
        let job = match self.is_stopping {
            true => Err(Waiting::NoNode),
            false => self.live_job(),
        };
        to_json(&TemplateResult {
            template: job.ok().map(|job| &job.template),
            waiting: job.err(),
            has_variants: job.is_ok_and(|job| job.has_variants),
            tip: self.chain().map(|chain| RelayTip {
                hash: chain.tip.hash,
                height: chain.tip.height,
                work: chain.tip.work,
            }),
            is_cut_off: self.is_cut_off,
            doubt: self.doubt.clone(),
            via: job.map(|job| job.via.clone()).unwrap_or_default(),
            proofs: job.ok().map(|_| ProofsNotice {
                newest: self.proofs.newest(),
                lack: self.proofs.lack.as_deref().map(str::to_owned),
            }),
        })
    }

    pub(super) fn proofs_in_use(&self) -> Proofs {
        (self.live_job()).map_or_else(|_| Proofs::default(), |_| Proofs::of(&self.proofs))
    }

    /// The result of `relay_getProofs`, for the block whose body has this digest.
    pub(super) fn proof_digests(&self, body: Digest) -> ProofsResult {
        let is_served = |job: &ServedJob| job.proposal.template.body_digest() == body;
        let further = match self.job.as_ref().is_ok_and(is_served) {
            true => &self.proofs.further[..],
            false => &[],
        };
        let proofs = further.iter().map(|proof| proof.digest).collect();
        ProofsResult { proofs }
    }

    /// The further proof of a proposal that a ticket names, if we may have handed it out.
    pub(super) fn proof(&self, proposal: &Proposal, digest: Digest) -> Option<FurtherProof> {
        let block = proposal.proved_block();
        let name = ProofName { block, digest };
        match proposal.form {
            Form::Tarpc => self.stored_proofs.iter().find_map(|it| it.find(name)),
            // The relay that it came from has the proof, and is the judge of that.
            Form::Ticket => Some(FurtherProof::without_words(digest)),
            Form::Id | Form::JsonRpc | Form::Demo => None,
        }
    }

    /// The result of `relay_getVariants`.
    pub(super) fn variants(&self, asked: &RelayTicket) -> Box<RawValue> {
        match &self.job {
            Ok(job) if job.ticket == *asked => job.variants.clone(),
            _ => to_json(&VariantsResult::<RelayTicket> {
                variants: Vec::new(),
            }),
        }
    }

    /// A proposal that has been served. The present one is honoured whatever the bounds.
    pub(super) fn proposal(&self, id: Digest) -> Option<Arc<Proposal>> {
        let present = self.job.as_ref().ok().map(|job| &job.proposal);
        let found = present.filter(|it| it.id == id).or(self.honoured.get(&id));
        found.cloned()
    }
}
