//! The client that polls `mining_getBlockTemplate`. It serves for a node's JSON-RPC port, and for a
//! relay that chooses whom blocks pay.

use super::calls::{Calls, NO_PARAMETERS};
use super::payees::{check_payee, checkable_payees};
use crate::Digest;
use crate::miner::Waiting;
use crate::miner::block::{AllowedEdits, Form, Parcel, Payee, Proposal, RelayedHeader};
use crate::miner::block::{FurtherProof, MAX_FURTHER_PROOFS, ProofSet};
use crate::miner::failure::{Answer, Failure};
use crate::miner::node::puzzle::ReadPuzzle;
use crate::miner::node::{Address, Client};
use crate::miner::policy::{Poll, Ruling, Tip};
use crate::miner::protocol::{self, DigestResult, HeightResult, ListedVariant, OfferedBlock};
use crate::miner::protocol::{ProofsNotice, ProofsResult, TemplateResult};
use crate::miner::protocol::{TipHeaderResult, VariantsResult};
use crate::neptune::network::Network;
use crate::neptune::{Template, json};
use serde_json::Value;
use serde_json::value::RawValue;
use std::sync::Arc;
use std::time::Duration;

/// A block up to this size, such as a relay's ticket, is fetched at every poll.
const SMALL_BLOCK: u64 = 4096;
/// How often a larger block is fetched again. No cheap call shows whether there is a better
/// proposal.
const REFETCH_INTERVAL: Duration = Duration::from_secs(20);

/// The last proposal, and the text that it was read from.
struct HeldProposal {
    proposal: Arc<Proposal>,
    metadata: Box<RawValue>,
    fetched: Duration,
}

impl HeldProposal {
    /// Whether a new reply offers this very proposal, so that the reply need not be parsed.
    fn is_offered_again(&self, offered: &OfferedBlock, has_variants: bool, via: &[u32]) -> bool {
        let proposal = &self.proposal;
        let body = proposal.body.as_deref().map(RawValue::get);
        self.metadata.get() == offered.metadata.get()
            && body == Some(offered.block.get())
            && has_variants == matches!(proposal.edits, AllowedEdits::Relayed(_))
            && proposal.via == via
    }
}

pub(super) struct TemplateClient {
    calls: Calls,
    /// Our addresses as a header holds them, or why we cannot tell that.
    payees: Answer<Vec<Payee>>,
    tip: Option<Tip>,
    takes: Option<Form>,
    /// Whether the source is a relay whose templates come with its tip, and which takes reports. A
    /// relay of early 0.1.0 does neither.
    gives_tip: bool,
    /// A template that was asked for to learn the tip, and that the next poll will use.
    unread: Option<TemplateResult<OfferedBlock>>,
    held: Option<HeldProposal>,
    /// The last list of further proofs that a relay gave.
    proofs: ProofSet,
}

impl TemplateClient {
    pub(super) fn new(calls: Calls, gives_tip: bool) -> Self {
        Self {
            payees: checkable_payees(&calls.addresses),
            calls,
            tip: None,
            takes: gives_tip.then_some(Form::Ticket),
            gives_tip,
            unread: None,
            held: None,
            proofs: ProofSet::default(),
        }
    }

    /// Fails unless the template, and each header that comes with it, pays one of our addresses.
    /// With no address of our own there is nothing to check.
    ///
    /// An open relay that cheats could pose as any other kind of source, so all sources are
    /// checked. If we have an address that cannot be checked, an HTTPS source is refused. A source
    /// on plain HTTP is then trusted, as it is taken to be the farm's own.
    fn check_payees(&self, template: &Template, edits: &AllowedEdits) -> Answer<()> {
        let ours = match &self.payees {
            Ok(ours) if !ours.is_empty() => ours,
            Err(uncheckable) if self.calls.is_https => return Err(uncheckable.clone()),
            _ => return Ok(()),
        };
        if let AllowedEdits::Relayed(headers) = edits {
            for header in headers {
                check_payee(header.pow_path, header.threshold, ours)?;
            }
        }
        check_payee(template.pow_path(), template.threshold(), ours)
    }

    fn template_parameters(&self) -> [&str; 1] {
        [self.calls.addresses.first().map_or("", Address::as_str)]
    }

    /// Asks for the tip by separate calls, for a source whose templates do not come with it.
    fn ask_for_tip(&mut self) -> Answer<Tip> {
        let mut before = self.tip_hash()?;
        if let Some(tip) = self.tip.filter(|tip| tip.hash == before) {
            return Ok(tip);
        }
        // The height belongs to the hash only if the tip stood still between the calls.
        for _ in 0..10 {
            let (height, work) = self.height_and_work()?;
            let hash = self.tip_hash()?;
            if hash == before {
                return Ok(*self.tip.insert(Tip { hash, height, work }));
            }
            before = hash;
        }
        Err(Failure::passing("its tip never stands still"))
    }

    fn tip_hash(&self) -> Answer<Digest> {
        let DigestResult { digest } = self.calls.ask(protocol::TIP_DIGEST, NO_PARAMETERS)?;
        Ok(digest)
    }

    /// The tip's height and cumulative work. Only a node has the method that gives both, so a
    /// relay's work is `None`.
    fn height_and_work(&mut self) -> Answer<(u64, Option<u128>)> {
        if let Ok(TipHeaderResult { header }) =
            self.calls.call(protocol::TIP_HEADER, NO_PARAMETERS)?
        {
            self.takes = Some(Form::JsonRpc);
            return Ok((header.height, header.work));
        }
        let HeightResult { height } = self.calls.ask(protocol::TIP_HEIGHT, NO_PARAMETERS)?;
        Ok((height, None))
    }

    /// Fetches the relay's headers for a ticket, and leaves out those that pay an address which is
    /// not ours. There are none if the relay has gone on to another ticket.
    fn relayed_headers(&self, ticket: &RawValue) -> Answer<AllowedEdits> {
        let listed: VariantsResult = self.calls.ask(protocol::GET_VARIANTS, [ticket])?;
        let ours = Vec::from_iter(self.calls.addresses.iter().map(|it| Some(it.to_string())));
        let is_ours = |it: &ListedVariant<_>| ours.is_empty() || ours.contains(&it.address);
        let variants = listed.variants.into_iter().filter(is_ours);
        let headers = variants.map(|variant| RelayedHeader {
            ticket: variant.block,
            pow_path: variant.pow,
            threshold: variant.threshold,
            timestamp: variant.timestamp,
            address: variant.address.as_deref().map(json::printable),
        });
        let headers = Vec::from_iter(headers.take(crate::Search::MAX_TAILS));
        Ok(match headers.is_empty() {
            true => AllowedEdits::None,
            false => AllowedEdits::Relayed(headers),
        })
    }

    /// A relay's further proofs for its proposal. They are fetched only if `notice`, which came
    /// with the template, shows that our list is out of date.
    fn relayed_proofs(
        &mut self,
        proposal: &Proposal,
        notice: Option<ProofsNotice>,
    ) -> Answer<ProofSet> {
        let Some(ProofsNotice { newest, lack }) = notice else {
            return Ok(ProofSet::lacking(
                "the relay is too old to pass on further proofs",
            ));
        };
        if newest.is_none() {
            self.proofs = ProofSet {
                further: Arc::default(),
                lack: lack.map(|it| json::printable(&format!("at the relay, {it}")).into()),
            };
        } else if newest != self.proofs.newest() {
            let body = proposal.template.body_digest();
            let ProofsResult { proofs } = self.calls.ask(protocol::GET_PROOFS, [body])?;
            let digests = proofs.into_iter().take(MAX_FURTHER_PROOFS);
            self.proofs = ProofSet {
                further: digests.map(FurtherProof::without_words).collect(),
                lack: None,
            };
        }
        Ok(self.proofs.clone())
    }

    /// The proposal in a reply if it extends `tip`, and else why there is nothing to mine.
    fn read(
        &mut self,
        reply: TemplateResult<OfferedBlock>,
        tip: Tip,
    ) -> Answer<Result<Arc<Proposal>, Waiting>> {
        let held = self.held.take();
        let Some(offered) = reply.template else {
            return Ok(Err(reply.waiting.unwrap_or(Waiting::NoPuzzle)));
        };
        let same = held.filter(|it| it.is_offered_again(&offered, reply.has_variants, &reply.via));
        let proposal = match same {
            Some(held) => held.proposal,
            None => {
                let puzzle = ReadPuzzle::new(&offered.metadata)
                    .map_err(|error| Failure::garbage(protocol::GET_TEMPLATE, error))?;
                let edits = match reply.has_variants {
                    true => self.relayed_headers(&offered.block)?,
                    false => AllowedEdits::None,
                };
                self.check_payees(&puzzle.template, &edits)?;
                let origin = self.calls.origin_after(tip);
                let form = form_of(&offered.block);
                self.takes = Some(form);
                let mut proposal = puzzle.into_proposal(origin, form, offered.block, edits);
                proposal.via = reply.via;
                Arc::new(proposal)
            }
        };
        if proposal.parent() != tip.hash {
            return Ok(Err(Waiting::NoPuzzle));
        }
        self.held = Some(HeldProposal {
            proposal: Arc::clone(&proposal),
            metadata: offered.metadata,
            fetched: self.calls.runtime.now(),
        });
        Ok(Ok(proposal))
    }
}

/// Tells a relay's ticket from a node's whole block. In every version, a ticket is a small object
/// whose `proposal` is a string.
fn form_of(block: &RawValue) -> Form {
    let is_ticket = block.get().len() as u64 <= SMALL_BLOCK
        && json::parse::<Value>(block.get()).is_ok_and(|it| it["proposal"].is_string());
    if is_ticket {
        Form::Ticket
    } else {
        Form::JsonRpc
    }
}

impl Client for TemplateClient {
    fn network(&self) -> Network {
        self.calls.network
    }

    fn pace(&self) -> Duration {
        Duration::from_millis(200)
    }

    fn takes(&self) -> Option<Form> {
        self.takes
    }

    fn tip(&mut self) -> Answer<Tip> {
        if self.gives_tip {
            // An error reply is no failure here, because a relay that refuses our address still
            // takes found blocks. The next poll asks again, and reports the cause.
            let reply = self
                .calls
                .call(protocol::GET_TEMPLATE, self.template_parameters())?;
            self.unread = reply.ok();
        }
        match self.unread.as_ref().and_then(|reply| reply.tip) {
            Some(tip) => Ok(tip.into()),
            None => self.ask_for_tip(),
        }
    }

    fn poll(&mut self, tip: Tip) -> Answer<Poll> {
        if let Some(held) = &self.held
            && held.proposal.bytes > SMALL_BLOCK
            && self.calls.runtime.now() - held.fetched < REFETCH_INTERVAL
            && held.proposal.parent() == tip.hash
        {
            return Ok(Poll::new(Ok(Arc::clone(&held.proposal))));
        }
        Address::check_networks(&self.calls.addresses, self.calls.network)?;
        let mut reply = match self.unread.take() {
            Some(reply) => reply,
            None => self
                .calls
                .ask(protocol::GET_TEMPLATE, self.template_parameters())?,
        };
        let is_cut_off = reply.is_cut_off;
        let relays_doubt = reply.doubt.take().map(|it| json::printable(&it).into());
        let notice = reply.proofs.take();
        let own = Poll::new(self.read(reply, tip)?);
        let proofs = match &own.offer {
            Ok(proposal) => self.relayed_proofs(proposal, notice)?,
            Err(_) => ProofSet::default(),
        };
        if self.gives_tip {
            let reported = self.calls.report(&[], self.calls.timers.report);
            reported.map_err(Failure::not_of_a_proposal)?;
        }
        Ok(Poll {
            offer: own.offer,
            is_cut_off,
            doubt: relays_doubt.or(own.doubt),
            proofs,
            page: None,
        })
    }

    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>> {
        self.calls.block_at(height)
    }

    fn submit(&mut self, parcel: &Parcel) -> Answer<Ruling> {
        self.calls.submit(parcel)
    }
}
