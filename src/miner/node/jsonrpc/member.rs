//! The client of an open relay, for a *member*: a miner that has addresses of its own.
//!
//! It polls with a tiny call, and fetches work only when that call shows a change. It makes the
//! headers itself, from the one that the relay gives, and so knows whom each of them pays.

use super::calls::Calls;
use super::payees::{check_payee, checkable_payees, wrong_payee};
use crate::Digest;
use crate::miner::Waiting;
use crate::miner::block::{AllowedEdits, Form, Parcel, Payee, Proposal, RelayedHeader};
use crate::miner::block::{FurtherProof, MAX_FURTHER_PROOFS, ProofSet};
use crate::miner::failure::{Answer, Failure};
use crate::miner::node::puzzle::ReadPuzzle;
use crate::miner::node::{Address, Client};
use crate::miner::policy::{Poll, Ruling, Tip};
use crate::miner::protocol::{self, GET_WORK, JoinResult, MAX_MEMBER_ADDRESSES, MemberKey};
use crate::miner::protocol::{MemberOffer, NewsResult, ProofTag, ProofsUpdate};
use crate::miner::protocol::{RelayTicket, TemplateResult};
use crate::neptune::header::{Guesser, HEADERS_AT_ONCE};
use crate::neptune::json;
use crate::neptune::network::Network;
use serde_json::value::{RawValue, to_raw_value};
use std::sync::Arc;
use std::time::Duration;

/// After the relay has refused to list an address, no address is sent to it for this long.
const JOIN_RETRY: Duration = Duration::from_secs(60);

/// The relay's last work.
struct HeldWork {
    reply: TemplateResult<Box<RawValue>>,
    /// The proposal in `reply`, once a poll has read and checked it.
    proposal: Option<Arc<Proposal>>,
}

/// Where the answers to `block_at` have come from, since the tip was last read.
#[derive(Clone, Copy, PartialEq)]
enum Lookups {
    /// No block has been asked for.
    None,
    /// Only from the reply that gave that tip, so they surely belong to its chain.
    FromWork,
    /// From a call of their own, by which time the tip may have moved.
    FromRelay,
}

pub(super) struct MemberClient {
    calls: Calls,
    /// Our addresses as a header holds them, or why they cannot be mined for here. Found blocks are
    /// sent even then.
    payees: Answer<Vec<Payee>>,
    keys: Vec<MemberKey>,
    /// The URL of the relay's page for our addresses.
    page: Arc<str>,
    work: Option<HeldWork>,
    lookups: Lookups,
    proofs: Arc<[FurtherProof]>,
    next_join: Duration,
    /// The time between reports. It starts short, so that the relay soon sets a fitting difficulty
    /// for shares, and doubles up to `Timers::member_report`.
    report_interval: Duration,
}

impl MemberClient {
    /// `calls` must have at least one address.
    pub(super) fn new(calls: Calls) -> Self {
        let used = &calls.addresses[..calls.addresses.len().min(MAX_MEMBER_ADDRESSES)];
        let keys = Vec::from_iter(used.iter().filter_map(Address::member_key));
        let fragment = Vec::from_iter(keys.iter().map(MemberKey::to_string)).join(",");
        Self {
            payees: checkable_payees(used),
            page: format!("{}/#{fragment}", calls.name).into(),
            keys,
            report_interval: calls.timers.report,
            calls,
            work: None,
            lookups: Lookups::None,
            proofs: Arc::default(),
            next_join: Duration::ZERO,
        }
    }

    /// Brings the work and its further proofs up to date.
    fn catch_up(&mut self) -> Answer<()> {
        let last_proof = self.proofs.last().map(|it| ProofTag::of(it.digest));
        let news: NewsResult = self.ask_open(protocol::GET_NEWS, [last_proof])?;
        let is_current = |work: &HeldWork| work.reply.revision == Some(news.revision);
        let work = match self.work.take().filter(is_current) {
            Some(work) => work,
            None => HeldWork {
                reply: self.ask_open(GET_WORK, [self.first_guesser()])?,
                proposal: None,
            },
        };
        if !is_current(&work) {
            // The work has changed again between the two calls, so the news may be of another block.
            self.proofs = Arc::default();
        } else if let Some(ProofsUpdate { kept, new }) = news.proofs {
            let kept = self.proofs.iter().take(kept).cloned();
            let new = new.into_iter().map(FurtherProof::without_words);
            self.proofs = kept.chain(new).take(MAX_FURTHER_PROOFS).collect();
        }
        self.work = Some(work);
        Ok(())
    }

    /// The address to ask work for. If our addresses cannot be checked, this is a made-up one, as
    /// the work is then fetched only to learn the tip.
    fn first_guesser(&self) -> Guesser {
        match &self.payees {
            Ok(payees) => payees[0].guesser,
            Err(_) => Guesser::of_generation_address(Digest::ZERO, Digest::ZERO),
        }
    }

    /// Calls a method that only an open relay has. If the method is gone, the relay has been
    /// restarted as one that is not open. That is a failure, so that the next connection gets the
    /// right client.
    fn ask_open<R: serde::de::DeserializeOwned>(
        &self,
        method: &str,
        params: impl serde::Serialize,
    ) -> Answer<R> {
        let reply = self.calls.call(method, params)?;
        reply.map_err(|error| match error.code {
            protocol::METHOD_NOT_FOUND => Failure::passing("it is no longer open"),
            _ => self.calls.explain(method, &error),
        })
    }

    /// Reports the rig, and gives the relay each address that it says it does not know.
    fn report(&mut self) -> Answer<()> {
        let longest = self.calls.timers.member_report;
        let interval = self.report_interval.min(longest);
        let Some(unknown) = self.calls.report(&self.keys, interval)? else {
            return Ok(());
        };
        self.report_interval = 2 * interval;
        let now = self.calls.runtime.now();
        if unknown.is_empty() || now < self.next_join {
            return Ok(());
        }
        let is_unknown = |it: &&Address| it.member_key().is_some_and(|key| unknown.contains(&key));
        let used = self.calls.addresses.iter().take(MAX_MEMBER_ADDRESSES);
        for address in used.filter(is_unknown) {
            let joined = self
                .calls
                .call::<JoinResult>(protocol::JOIN, [address.as_str()])?;
            // An address that is not listed is paid all the same.
            if joined.is_err() {
                self.next_join = now + JOIN_RETRY;
                break;
            }
        }
        Ok(())
    }
}

/// Checks a template, and makes the headers that it allows: each payee under each timestamp.
fn read_offer(text: &RawValue, payees: &[Payee], calls: &Calls, tip: Tip) -> Answer<Proposal> {
    let garbage = |error| Failure::garbage(GET_WORK, error);
    let offer: MemberOffer = json::parse(text.get()).map_err(garbage)?;
    let puzzle = ReadPuzzle::new(&offer.metadata).map_err(garbage)?;
    let template = &puzzle.template;
    check_payee(template.pow_path(), template.threshold(), &payees[..1])?;
    if offer.header.guesser_receiver_data != payees[0].guesser {
        return Err(wrong_payee());
    }

    let timestamps = offer.header.timestamp..=offer.last_timestamp;
    let mut headers = Vec::new();
    for timestamp in timestamps.take(HEADERS_AT_ONCE.div_ceil(payees.len())) {
        let header = |payee| header_for(&offer, timestamp, payee, calls.network);
        headers.extend(payees.iter().filter_map(header));
    }
    let is_the_template = |it: &&RelayedHeader| {
        it.pow_path == template.pow_path() && it.threshold == template.threshold()
    };
    let Some(first) = headers.first().filter(is_the_template) else {
        let cause = "its puzzle does not follow from its header by our rules";
        return Err(Failure::garbage(GET_WORK, cause));
    };
    let ticket = first.ticket.clone();
    let edits = AllowedEdits::Relayed(headers);
    Ok(puzzle.into_proposal(calls.origin_after(tip), Form::Ticket, ticket, edits))
}

/// The offer's header with this timestamp and payee. `None` if no header can have this timestamp.
fn header_for(
    offer: &MemberOffer,
    timestamp: u64,
    payee: &Payee,
    network: Network,
) -> Option<RelayedHeader> {
    let mut header = offer.header.stamped(timestamp, &offer.parent, network)?;
    header.guesser_receiver_data = payee.guesser;
    let ticket = RelayTicket::of_member(offer.proposal, timestamp, payee.guesser, payee.leaf);
    Some(RelayedHeader {
        ticket: to_raw_value(&ticket).expect("a ticket is plain data"),
        pow_path: header.pow_path(),
        threshold: header.threshold()?,
        timestamp: Some(timestamp),
        address: payee.label.clone(),
    })
}

impl Client for MemberClient {
    fn network(&self) -> Network {
        self.calls.network
    }

    fn pace(&self) -> Duration {
        Duration::from_millis(600)
    }

    fn takes(&self) -> Option<Form> {
        Some(Form::Ticket)
    }

    fn tip(&mut self) -> Answer<Tip> {
        // After lookups, a link reads the tip again to check that they were all of one chain. A
        // lookup that was answered from the tip's own reply needs no such check. Skipping it spares
        // the relay a call from each of thousands of rigs, just when a new block has come.
        if std::mem::replace(&mut self.lookups, Lookups::None) != Lookups::FromWork {
            self.catch_up()?;
        }
        let tip = self.work.as_ref().and_then(|work| work.reply.tip);
        let no_node = || Failure::passing("the relay has no node yet");
        tip.map(Tip::from).ok_or_else(no_node)
    }

    fn poll(&mut self, tip: Tip) -> Answer<Poll> {
        Address::check_networks(&self.calls.addresses, self.calls.network)?;
        let payees = self.payees.as_ref().map_err(Failure::clone)?;
        let Some(HeldWork { reply, proposal }) = &mut self.work else {
            return Ok(Poll::new(Err(Waiting::NoPuzzle)));
        };
        if let (None, Some(text)) = (&proposal, &reply.template) {
            let mut read = read_offer(text, payees, &self.calls, tip)?;
            read.via.clone_from(&reply.via);
            *proposal = Some(Arc::new(read));
        }
        let offer = proposal.clone().filter(|it| it.parent() == tip.hash);
        let mut poll = Poll::new(offer.ok_or(reply.waiting.unwrap_or(Waiting::NoPuzzle)));
        poll.is_cut_off = reply.is_cut_off;
        if let Some(doubt) = &reply.doubt {
            poll.doubt = Some(json::printable(doubt).into());
        }
        if poll.offer.is_ok() {
            poll.proofs = match self.proofs.is_empty() {
                true => ProofSet::lacking("the relay has no further proofs of this block"),
                false => ProofSet {
                    further: Arc::clone(&self.proofs),
                    lack: None,
                },
            };
        }
        poll.page = Some(Arc::clone(&self.page));
        self.report().map_err(Failure::not_of_a_proposal)?;
        Ok(poll)
    }

    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>> {
        if let Some(HeldWork { reply, .. }) = &self.work
            && reply.tip.and_then(|tip| tip.height.checked_sub(1)) == Some(height)
            && reply.below_tip.is_some()
            && self.lookups == Lookups::None
        {
            self.lookups = Lookups::FromWork;
            return Ok(reply.below_tip);
        }
        self.lookups = Lookups::FromRelay;
        self.calls.block_at(height)
    }

    fn submit(&mut self, parcel: &Parcel) -> Answer<Ruling> {
        self.calls.submit(parcel)
    }
}
