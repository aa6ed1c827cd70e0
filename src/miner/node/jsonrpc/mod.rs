//! JSON-RPC, to a relay or to a node that has it turned on.

mod http;

pub(crate) use http::{Http, Transport};

use super::puzzle::ReadPuzzle;
use super::{Address, Answer, Client, Dialer, Failure, SUBMIT_TIMEOUT, SetupProblem, Waiting};
use crate::Digest;
use crate::miner::block::{AllowedEdits, Form, Origin, Parcel, Proposal, RelayedHeader};
use crate::miner::block::{FurtherProof, MAX_FURTHER_PROOFS, ProofSet};
use crate::miner::policy::{Poll, Tip, Verdict};
use crate::miner::protocol::{self, BlockRefusal, DigestResult, HeightResult, IncomingReply};
use crate::miner::protocol::{ListedVariant, ProofsNotice, ProofsResult, VariantsResult};
use crate::miner::protocol::{NetworkResult, OfferedBlock, OutgoingRequest, RpcError};
use crate::miner::protocol::{RelayTicket, SubmitResult, TemplateResult, TipHeaderResult};
use crate::miner::runtime::Runtime;
use crate::miner::shares::Reporter;
use crate::miner::timers::Timers;
use crate::neptune::json;
use crate::neptune::network::Network;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_json::value::RawValue;
use std::sync::Arc;
use std::time::Duration;

/// A block up to this size, such as a relay's ticket, is fetched at every poll.
const SMALL_BLOCK: u64 = 4096;
/// No cheap call shows a better proposal, so a large block is fetched again this often.
const REFETCH_INTERVAL: Duration = Duration::from_secs(20);
const NO_PARAMETERS: [(); 0] = [];

/// The last proposal, and the text that it was read from.
struct HeldProposal {
    proposal: Arc<Proposal>,
    metadata: Box<RawValue>,
    fetched: Duration,
}

impl HeldProposal {
    /// Whether a new reply offers the very same, so that it need not be read.
    fn is_offered_again(&self, offered: &OfferedBlock, has_variants: bool, via: &[u32]) -> bool {
        let proposal = &self.proposal;
        let body = proposal.body.as_deref().map(RawValue::get);
        self.metadata.get() == offered.metadata.get()
            && body == Some(offered.block.get())
            && has_variants == matches!(proposal.edits, AllowedEdits::Relayed(_))
            && proposal.via == via
    }
}

pub(crate) struct JsonRpc<T> {
    transport: T,
    name: String,
    timers: Timers,
    runtime: Arc<dyn Runtime>,
    request_id: Value,
    network: Network,
    /// Empty to take the relay's own.
    addresses: Arc<[Address]>,
    tip: Option<Tip>,
    takes: Option<Form>,
    /// Whether it is a relay whose templates come with its tip. One of the first release is not.
    gives_tip: bool,
    /// A template that was asked for to learn the tip, and that the next poll will use.
    unread: Option<TemplateResult<OfferedBlock>>,
    /// A rig has one. It reports only to a relay that gives its tip.
    reporter: Option<Arc<Reporter>>,
    next_report: Duration,
    held: Option<HeldProposal>,
    /// The last list of further proofs that a relay gave.
    proofs: ProofSet,
}

impl<T: Transport> JsonRpc<T> {
    pub(crate) fn connect(dialer: &Dialer, transport: T) -> Answer<Self> {
        let rig_name = dialer.reporter.as_ref().map(|it| it.name.as_str());
        let mut client = Self {
            transport,
            name: dialer.node.to_string(),
            timers: dialer.timers,
            runtime: Arc::clone(&dialer.runtime),
            request_id: rig_name.map_or(Value::from(1), Value::from),
            network: Network::Main,
            addresses: Arc::clone(&dialer.addresses),
            tip: None,
            takes: None,
            gives_tip: false,
            unread: None,
            reporter: dialer.reporter.clone(),
            next_report: Duration::ZERO,
            held: None,
            proofs: ProofSet::default(),
        };
        let NetworkResult { network } = client.ask(protocol::NETWORK, NO_PARAMETERS)?;
        client.network = Network::from_name(&network)
            .ok_or_else(|| Failure::garbage(protocol::NETWORK, format!("no network {network}")))?;
        // Just those relays that give their tip have this method. A template would tell too, but a
        // node's is megabytes.
        let probe = client.call::<IgnoredAny>(protocol::GET_VARIANTS, [RelayTicket::default()])?;
        client.gives_tip = probe.is_ok();
        client.takes = client.gives_tip.then_some(Form::Ticket);
        Ok(client)
    }

    /// A call for which an error reply is a failure.
    fn ask<R: DeserializeOwned>(&self, method: &str, params: impl Serialize) -> Answer<R> {
        let reply = self.call(method, params)?;
        reply.map_err(|error| self.explain(method, &error))
    }

    fn call<R: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Answer<Result<R, RpcError>> {
        let request = OutgoingRequest {
            jsonrpc: protocol::JSON_RPC_VERSION,
            id: &self.request_id,
            method,
            params,
        };
        let request = serde_json::to_string(&request).expect("a request is plain data");
        let timeout = match method {
            protocol::SUBMIT_BLOCK => SUBMIT_TIMEOUT,
            _ => self.timers.reply,
        };
        let text = self.transport.exchange(method, request, timeout)?;
        let reply: IncomingReply<R> =
            json::parse(&text).map_err(|error| Failure::garbage(method, error))?;
        let outcome = reply.error.map(Err).or(reply.result.map(Ok));
        outcome.ok_or_else(|| Failure::garbage(method, "it has no result"))
    }

    fn explain(&self, method: &str, error: &RpcError) -> Failure {
        let RpcError {
            code,
            message,
            data,
        } = error;
        if *code == protocol::METHOD_NOT_FOUND {
            let message = format!("it has no {method}, as one of its RPC modules is off");
            Failure::setup(SetupProblem::RpcModules, message)
        } else if *code == protocol::INTERNAL_ERROR && method == protocol::GET_TEMPLATE {
            Failure::setup(
                SetupProblem::RpcTemplates,
                "it answers \"Internal error\" for a template, as a stock neptune-core 0.19.4 \
                 cannot write one in JSON-RPC",
            )
        } else if data != protocol::INVALID_ADDRESS {
            Failure::passing(format!(
                "it answers {method} with {code} {message} ({data})"
            ))
        } else if self.addresses.is_empty() {
            Failure::setup(
                SetupProblem::Address,
                "a node's JSON-RPC interface needs an address to pay",
            )
        } else {
            Failure::lasting(format!("it refuses the address: {message}"))
        }
    }

    fn template_parameters(&self) -> [&str; 1] {
        [self.addresses.first().map_or("", Address::as_str)]
    }

    /// The tip of a source whose templates do not have it.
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
        let DigestResult { digest } = self.ask(protocol::TIP_DIGEST, NO_PARAMETERS)?;
        Ok(digest)
    }

    /// The tip's height and work. Only a node has the method that gives both.
    fn height_and_work(&mut self) -> Answer<(u64, Option<u128>)> {
        if let Ok(TipHeaderResult { header }) = self.call(protocol::TIP_HEADER, NO_PARAMETERS)? {
            self.takes = Some(Form::JsonRpc);
            return Ok((header.height, header.work));
        }
        let HeightResult { height } = self.ask(protocol::TIP_HEIGHT, NO_PARAMETERS)?;
        Ok((height, None))
    }

    /// The relay's headers for a ticket, but for those that pay an address which is not ours. There
    /// are none if it has gone on to another ticket.
    fn relayed_headers(&self, ticket: &RawValue) -> Answer<AllowedEdits> {
        let listed: VariantsResult = self.ask(protocol::GET_VARIANTS, [ticket])?;
        let ours = Vec::from_iter(self.addresses.iter().map(|it| Some(it.to_string())));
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

    /// A relay's further proofs for its proposal, given what its template said of them.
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
            let ProofsResult { proofs } = self.ask(protocol::GET_PROOFS, [body])?;
            let digests = proofs.into_iter().take(MAX_FURTHER_PROOFS);
            self.proofs = ProofSet {
                further: digests.map(FurtherProof::without_words).collect(),
                lack: None,
            };
        }
        Ok(self.proofs.clone())
    }

    /// The proposal in a reply, if it extends `tip`.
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
                let origin = Origin {
                    source: Some(self.name.clone()),
                    network: self.network,
                    height: tip.height.saturating_add(1),
                };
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
            fetched: self.runtime.now(),
        });
        Ok(Ok(proposal))
    }

    /// Sends the rig's state and shares, if it is time. A relay that will not list it still gives work.
    fn report(&mut self) -> Answer<()> {
        let is_due = self.gives_tip && self.runtime.now() >= self.next_report;
        if let Some(reporter) = self.reporter.as_ref().filter(|_| is_due) {
            if let Ok(answer) = self.call(protocol::REPORT, [reporter.report(&self.name)])? {
                reporter.hear(&self.name, &answer);
            }
            self.next_report = self.runtime.now() + self.timers.report;
        }
        Ok(())
    }
}

/// A ticket of any release is a small object whose `proposal` is a string.
fn form_of(block: &RawValue) -> Form {
    let is_ticket = block.get().len() as u64 <= SMALL_BLOCK
        && json::parse::<Value>(block.get()).is_ok_and(|it| it["proposal"].is_string());
    if is_ticket {
        Form::Ticket
    } else {
        Form::JsonRpc
    }
}

impl<T: Transport> Client for JsonRpc<T> {
    fn network(&self) -> Network {
        self.network
    }

    fn pace(&self) -> Duration {
        Duration::from_millis(200)
    }

    fn takes(&self) -> Option<Form> {
        self.takes
    }

    fn tip(&mut self) -> Answer<Tip> {
        if self.gives_tip {
            // A relay that refuses our address still takes found blocks. The poll tells the cause.
            let reply = self.call(protocol::GET_TEMPLATE, self.template_parameters())?;
            self.unread = reply.ok();
        }
        match self.unread.as_ref().and_then(|reply| reply.tip) {
            Some(tip) => Ok(Tip {
                hash: tip.hash,
                height: tip.height,
                work: tip.work,
            }),
            None => self.ask_for_tip(),
        }
    }

    fn poll(&mut self, tip: Tip) -> Answer<Poll> {
        if let Some(held) = &self.held
            && held.proposal.bytes > SMALL_BLOCK
            && self.runtime.now() - held.fetched < REFETCH_INTERVAL
            && held.proposal.parent() == tip.hash
        {
            return Ok(Poll::new(Ok(Arc::clone(&held.proposal))));
        }
        Address::check_networks(&self.addresses, self.network)?;
        let mut reply = match self.unread.take() {
            Some(reply) => reply,
            None => self.ask(protocol::GET_TEMPLATE, self.template_parameters())?,
        };
        let is_cut_off = reply.is_cut_off;
        let relays_doubt = reply.doubt.take().map(|it| json::printable(&it).into());
        let notice = reply.proofs.take();
        let own = Poll::new(self.read(reply, tip)?);
        let proofs = match &own.offer {
            Ok(proposal) => self.relayed_proofs(proposal, notice)?,
            Err(_) => ProofSet::default(),
        };
        self.report().map_err(Failure::not_of_a_proposal)?;
        Ok(Poll {
            offer: own.offer,
            is_cut_off,
            doubt: relays_doubt.or(own.doubt),
            proofs,
        })
    }

    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>> {
        match self.call(protocol::BLOCK_DIGEST, [height])? {
            Ok(DigestResult { digest }) => Ok(digest),
            Err(error) if error.code == protocol::METHOD_NOT_FOUND => Ok(None),
            Err(error) => Err(self.explain(protocol::BLOCK_DIGEST, &error)),
        }
    }

    fn submit(&mut self, parcel: &Parcel) -> Answer<Verdict> {
        let error = match self.call(protocol::SUBMIT_BLOCK, (&parcel.block, &parcel.pow))? {
            Ok(SubmitResult { success: true }) => return Ok(Verdict::Taken),
            Ok(_) => return Err(Failure::passing("it could not queue a valid block")),
            Err(error) => error,
        };
        let refusal: BlockRefusal = serde_json::from_value(error.data.clone()).unwrap_or_default();
        let answer = refusal.kind.map(|kind| format!("it answers {kind}"));
        match refusal.reason.or(answer).as_deref().map(json::printable) {
            Some(reason) if refusal.is_unknown => Ok(Verdict::Unknown(reason)),
            Some(reason) => Ok(Verdict::Invalid(reason)),
            None if error.code == protocol::TRY_AGAIN => Ok(Verdict::Lost),
            None if error.code == protocol::INVALID_PARAMETERS => {
                Ok(Verdict::Unknown("it cannot read the block".into()))
            }
            None => Err(self.explain(protocol::SUBMIT_BLOCK, &error)),
        }
    }
}
