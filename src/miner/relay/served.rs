//! All that a relay tells its rigs, kept ready so that no request waits for a node or a disk.

use super::member_job::MemberJob;
use super::ticket::ticket_for;
use crate::Digest;
use crate::miner::block::{Form, FurtherProof, ProofName, ProofSet, Proposal, Variant};
use crate::miner::coordinator::Overview;
use crate::miner::job::MiningJob;
use crate::miner::policy::{BlockProofs, Chain, Tip};
use crate::miner::protocol::{ListedVariant, NewsResult, OfferedBlock, ProofTag};
use crate::miner::protocol::{ProofsNotice, ProofsResult, ProofsUpdate, RelayTicket, RelayTip};
use crate::miner::protocol::{TemplateMetadata, TemplateResult, VariantsResult};
use crate::miner::{Blocks, FoundBlock, Proofs, Waiting, Work};
use crate::neptune::header::Guesser;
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
    /// The JSON of the first variant's [`OfferedBlock`].
    template: Box<RawValue>,
    /// The first variant's ticket, by which a rig asks for the other variants.
    ticket: RelayTicket,
    has_variants: bool,
    /// The JSON of its [`VariantsResult`].
    variants: Box<RawValue>,
    /// The instance number of each relay that the job has passed, ending with ours. It lets a relay
    /// recognise its own work if that comes back to it.
    via: Vec<u32>,
    /// `None` if it cannot be made to pay an open relay's members.
    for_members: Option<MemberJob>,
}

/// A variant as `mining_getBlockTemplate` offers it.
fn offer_of(variant: &Variant) -> Box<RawValue> {
    let template = &variant.template;
    to_json(&OfferedBlock {
        block: ticket_for(variant),
        metadata: TemplateMetadata {
            digest: template.block_hash(&template.pow(Digest::ZERO, Digest::ZERO)),
            puzzle: &template.0,
        },
    })
}

impl ServedJob {
    /// `instance` is the number that this relay drew when it started.
    pub(super) fn new(job: &MiningJob, instance: u32) -> Self {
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
            template: offer_of(job.first()),
            ticket: ticket_for(job.first()),
            has_variants: job.variants.len() > 1,
            variants: to_json(&VariantsResult { variants }),
            via: [&job.proposal().via[..], &[instance]].concat(),
            for_members: MemberJob::new(job),
        }
    }
}

/// The facts other than the job that a member's work depends on. A change starts a new revision.
#[derive(Default, PartialEq)]
struct Headline {
    tip: Option<Tip>,
    is_cut_off: bool,
    doubt: Option<String>,
    is_stopping: bool,
}

pub(super) struct Served {
    is_open: bool,
    /// Goes up whenever the job or the headline changes. Members poll it to learn of new work.
    revision: u64,
    headline: Headline,
    pub(super) job: Result<ServedJob, Waiting>,
    /// The job's further proofs.
    pub(super) proofs: ProofSet,
    /// All the further proofs that a ticket may name, including those of earlier jobs.
    pub(super) stored_proofs: Vec<BlockProofs>,
    /// The chain that rigs are shown, as each source that is on it knows it.
    pub(super) chains: Vec<Arc<Chain>>,
    pub(super) is_cut_off: bool,
    pub(super) doubt: Option<String>,
    /// The proposals whose tickets are good, by id.
    pub(super) honoured: HashMap<Digest, Arc<Proposal>>,
    /// Whether the proposals and proofs of earlier runs are yet to be read.
    pub(super) is_restoring: bool,
    pub(super) blocks: Vec<FoundBlock>,
    pub(super) counts: Blocks,
    pub(super) on_their_way: usize,
    pub(super) trouble: Option<String>,
    pub(super) overview: Overview,
    /// The log's line about a refused block, until the relay's thread takes it.
    pub(super) refusal: Option<String>,
    pub(super) is_stopping: bool,
}

impl Served {
    /// `instance` is the number that this relay drew when it started.
    pub(super) fn new(instance: u32, is_open: bool) -> Self {
        Self {
            is_open,
            // Start from the random instance, so that a restart does not repeat revisions. They
            // stay below 2^53, which any JSON reader holds exactly.
            revision: u64::from(instance) << 20,
            headline: Headline::default(),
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
            overview: Overview::default(),
            refusal: None,
            is_stopping: false,
        }
    }

    /// Starts a new revision, if members must fetch their work again.
    pub(super) fn revise(&mut self, has_new_job: bool) {
        let headline = Headline {
            tip: self.chain().map(|chain| chain.tip),
            is_cut_off: self.is_cut_off,
            doubt: self.doubt.clone(),
            is_stopping: self.is_stopping,
        };
        if has_new_job || headline != self.headline {
            self.revision += 1;
            self.headline = headline;
        }
    }

    pub(super) fn chain(&self) -> Option<&Arc<Chain>> {
        self.chains.first()
    }

    pub(super) fn block_at(&self, height: u64) -> Option<Digest> {
        self.chains.iter().find_map(|chain| chain.at(height))
    }

    /// The job, if it builds on the present tip. The job for a new tip waits a moment for the disk,
    /// and the old tip's job must not be served meanwhile.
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

    fn job_to_serve(&self) -> Result<&ServedJob, Waiting> {
        match self.is_stopping {
            true => Err(Waiting::NoNode),
            false => self.live_job(),
        }
    }

    /// The result of `mining_getBlockTemplate`, for the relay's own addresses.
    pub(super) fn template(&self) -> Box<RawValue> {
        let mut result = self.result_with(|job| Some(&job.template));
        result.has_variants = self.job_to_serve().is_ok_and(|job| job.has_variants);
        to_json(&result)
    }

    /// The result of `mining_getBlockTemplate`, for a member whose miner knows no other method. The
    /// member gets only one header.
    pub(super) fn template_for(&self, guesser: Guesser) -> Box<RawValue> {
        let offer =
            |job: &ServedJob| Some(offer_of(&job.for_members.as_ref()?.first_variant(guesser)?));
        to_json(&self.result_with(offer))
    }

    /// The result of `relay_getWork`.
    pub(super) fn work_for(&self, guesser: Guesser) -> Box<RawValue> {
        let mut result = self.result_with(|job| Some(job.for_members.as_ref()?.offer(guesser)));
        result.revision = Some(self.revision);
        result.below_tip = result
            .tip
            .and_then(|tip| self.block_at(tip.height.checked_sub(1)?));
        to_json(&result)
    }

    /// What members can mine, or why there is nothing.
    pub(super) fn member_work(&self) -> Result<Option<Work>, Waiting> {
        let job = self.job_to_serve()?;
        match job.for_members {
            Some(_) => Ok(job.work.clone()),
            None => Err(Waiting::NoMemberWork),
        }
    }

    /// The result of `relay_getNews`, for a rig whose last further proof has this tag.
    pub(super) fn news(&self, last_proof: Option<ProofTag>) -> NewsResult {
        let proofs = &self.proofs.further;
        let is_last = |proof: &FurtherProof| Some(ProofTag::of(proof.digest)) == last_proof;
        let place = proofs.iter().rposition(is_last);
        let kept = place.map_or(0, |place| place + 1);
        let is_up_to_date = kept == proofs.len() && place.is_some() == last_proof.is_some();
        NewsResult {
            revision: self.revision,
            proofs: (!is_up_to_date).then(|| ProofsUpdate {
                kept,
                new: proofs[kept..].iter().map(|proof| proof.digest).collect(),
            }),
        }
    }

    /// Builds the result that the methods which give work have in common. `offer` makes the
    /// template from the job, and returns `None` if the job cannot pay the member who asks.
    fn result_with<'a, T>(
        &'a self,
        offer: impl FnOnce(&'a ServedJob) -> Option<T>,
    ) -> TemplateResult<T> {
        let job = self.job_to_serve();
        let template = job.and_then(|job| offer(job).ok_or(Waiting::NoMemberWork));
        // The cause can name a path on this machine, which is not for strangers.
        let lack = self.proofs.lack.as_deref().map(|cause| match self.is_open {
            true => "there are no further proofs of this block",
            false => cause,
        });
        TemplateResult {
            waiting: template.as_ref().err().copied(),
            template: template.ok(),
            has_variants: false,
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
                lack: lack.map(str::to_owned),
            }),
            revision: None,
            below_tip: None,
        }
    }

    pub(super) fn proofs_in_use(&self) -> Proofs {
        match self.live_job() {
            Ok(_) => self.proofs.summary(),
            Err(_) => Proofs::default(),
        }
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

    /// Looks up the further proof that a ticket names by its digest. Returns `None` if we cannot
    /// have handed out such a proof for this proposal, or no longer have it.
    pub(super) fn proof(&self, proposal: &Proposal, digest: Digest) -> Option<FurtherProof> {
        let block = proposal.proved_block();
        let name = ProofName { block, digest };
        match proposal.form {
            Form::Tarpc => self.stored_proofs.iter().find_map(|it| it.find(name)),
            // The proposal came from another relay, which holds the proof and will judge it.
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

    /// Looks up a proposal that has been served. The present job's is always found, even if the
    /// bounds on kept proposals leave no room for it.
    pub(super) fn proposal(&self, id: Digest) -> Option<Arc<Proposal>> {
        let present = self.job.as_ref().ok().map(|job| &job.proposal);
        let found = present.filter(|it| it.id == id).or(self.honoured.get(&id));
        found.cloned()
    }
}
