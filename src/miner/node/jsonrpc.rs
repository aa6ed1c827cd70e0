//! JSON-RPC over HTTP, to a relay or to a node that has it turned on.

use super::{Address, Answer, Client, Failure, Form, Network, Node, Parcel, Poll, Proposal};
use super::{MAX_REPLY, ReadPuzzle, RelayedVariant, SUBMIT_TIMEOUT, SetupProblem, Timers, Tip};
use super::{Variants, Verdict, Waiting, json};
use crate::Digest;
use crate::miner::shares::Reporter;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A block up to this size, such as a relay's ticket, is fetched at every poll.
const SMALL_BLOCK: u64 = 4096;
/// No cheap call shows a better proposal, so a large block is fetched again this often.
const REFETCH_INTERVAL: Duration = Duration::from_secs(20);

pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
pub(crate) const INVALID_PARAMETERS: i64 = -32602;
const INTERNAL_ERROR: i64 = -32603;

/// The `error` of a reply.
#[derive(Serialize, Deserialize)]
pub(crate) struct RpcError {
    pub(crate) code: i64,
    pub(crate) message: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(crate) data: Value,
}

#[derive(Deserialize)]
struct RpcReply<T> {
    result: Option<T>,
    error: Option<RpcError>,
}

#[derive(Deserialize)]
struct Hash<T> {
    digest: T,
}

#[derive(Deserialize)]
struct Offered {
    #[serde(deserialize_with = "Option::deserialize")]
    template: Option<OfferedBlock>,
    /// Only a relay says why it has no template.
    waiting: Option<Waiting>,
    /// A relay gives the rest too, unless it is of the first release.
    #[serde(default)]
    has_variants: bool,
    tip: Option<Tip>,
    #[serde(default)]
    is_cut_off: bool,
    doubt: Option<String>,
}

#[derive(Deserialize)]
struct OfferedBlock {
    block: Box<RawValue>,
    metadata: Box<RawValue>,
}

pub(super) struct JsonRpc {
    agent: ureq::Agent,
    node: Node,
    timers: Timers,
    network: Network,
    /// Empty to take the relay's own.
    addresses: Vec<Address>,
    tip: Option<Tip>,
    takes: Option<Form>,
    /// Whether its templates come with its tip, and one that has come and is yet to be read.
    gives_tip: bool,
    unread: Option<Offered>,
    /// A rig has one. It reports only to a relay that gives its tip, and last did so then.
    reporter: Option<Arc<Reporter>>,
    reported: Option<Instant>,
    /// The last proposal, and when it was fetched.
    proposal: Option<(Instant, Arc<Proposal>)>,
}

impl JsonRpc {
    pub(super) fn connect(
        node: &Node,
        addresses: &[Address],
        timers: Timers,
        reporter: Option<Arc<Reporter>>,
    ) -> Answer<Self> {
        #[derive(Deserialize)]
        struct Named {
            network: String,
        }
        // A relay is on the local network, and the token is for it alone.
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        let mut client = Self {
            agent: config.http_status_as_error(false).build().new_agent(),
            node: node.clone(),
            timers,
            network: Network::Main,
            addresses: addresses.to_vec(),
            tip: None,
            takes: None,
            gives_tip: false,
            unread: None,
            reporter,
            reported: None,
            proposal: None,
        };
        let Named { network } = client.ask("node_network", json!([]))?;
        client.network = Network::from_name(&network)
            .ok_or_else(|| Failure::garbage("node_network", format!("no network {network}")))?;
        for address in addresses {
            (address.check_network(client.network)).map_err(Failure::lasting)?;
        }
        Ok(client)
    }

    fn ask<T: DeserializeOwned>(&self, method: &str, params: Value) -> Answer<T> {
        let reply = self.call(method, &params.to_string(), self.timers.reply)?;
        reply.map_err(|error| self.explain(method, &error))
    }

    fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: &str,
        timeout: Duration,
    ) -> Answer<Result<T, RpcError>> {
        let failed = |error| match error {
            ureq::Error::Timeout(_) => Failure::silent(method, timeout),
            ureq::Error::BodyExceedsLimit(_) => Failure::too_long(method),
            ureq::Error::Protocol(error) => Failure::garbage(method, error),
            error => Failure::passing(format!("cannot connect: {error}")),
        };
        let mut request = (self.agent.post(&self.node.place)).content_type("application/json");
        if let Some(token) = &self.node.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let request = request.config().timeout_global(Some(timeout)).build();
        // A rig's name is its request's id, which any server takes. A relay lists others by address.
        let id = (self.reporter.as_ref()).map_or(json!(1), |reporter| json!(reporter.name));
        let body =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#);
        let mut response = request.send(body).map_err(failed)?;
        match response.status().as_u16() {
            200 => {}
            401 => {
                let cause = match self.node.token {
                    Some(_) => "it says that the token is wrong",
                    None => "it needs the relay's token",
                };
                return Err(Failure::setup(SetupProblem::Token, cause));
            }
            _ => return Err(Failure::garbage(method, response.status())),
        }
        let text = response.body_mut().with_config().limit(MAX_REPLY);
        let text = text.read_to_string().map_err(failed)?;
        let reply: RpcReply<T> = json::parse(&text).map_err(|e| Failure::garbage(method, e))?;
        let outcome = reply.error.map(Err).or(reply.result.map(Ok));
        outcome.ok_or_else(|| Failure::garbage(method, "it has no result"))
    }

    fn explain(&self, method: &str, error: &RpcError) -> Failure {
        let (code, message) = (error.code, &error.message);
        if code == METHOD_NOT_FOUND {
            let message = format!("it has no {method}, as one of its RPC modules is off");
            Failure::setup(SetupProblem::RpcModules, message)
        } else if code == INTERNAL_ERROR && method == "mining_getBlockTemplate" {
            Failure::setup(
                SetupProblem::RpcTemplates,
                "it answers \"Internal error\" for a template, as a stock neptune-core 0.19.4 \
                 cannot write one in JSON-RPC",
            )
        } else if error.data != "InvalidAddress" {
            let data = &error.data;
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

    /// The relay's variants of a ticket, but for those that pay an address which is not ours. There
    /// are none if it has gone on to another ticket.
    fn variants(&self, ticket: &RawValue) -> Answer<Variants> {
        #[derive(Deserialize)]
        struct Listed {
            variants: Vec<RelayedVariant>,
        }
        let method = "relay_getVariants";
        let reply = self.call(method, &format!("[{ticket}]"), self.timers.reply)?;
        let Listed { mut variants } = reply.map_err(|error| self.explain(method, &error))?;
        let ours: Vec<_> = self
            .addresses
            .iter()
            .map(|it| Some(it.to_string()))
            .collect();
        variants.retain(|variant| ours.is_empty() || ours.contains(&variant.address));
        variants.truncate(crate::Search::MAX_TAILS);
        for address in variants.iter_mut().filter_map(|it| it.address.as_mut()) {
            *address = json::printable(address);
        }
        Ok(match variants.is_empty() {
            true => Variants::None,
            false => Variants::Relayed(variants),
        })
    }

    fn offered(&self) -> Answer<Offered> {
        let address = self.addresses.first().map_or("", Address::as_str);
        self.ask("mining_getBlockTemplate", json!([address]))
    }

    /// The tip's height and work. Only a node has the method that gives both.
    fn height_and_work(&mut self) -> Answer<(u64, Option<u128>)> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Height {
            height: u64,
            #[serde(default, with = "json::optional_amount")]
            cumulative_proof_of_work: Option<u128>,
        }
        #[derive(Deserialize)]
        struct Headed {
            header: Height,
        }
        let read: Height = match self.call("chain_tipHeader", "[]", self.timers.reply)? {
            Ok(Headed { header }) => {
                self.takes = Some(Form::JsonRpc);
                header
            }
            Err(_) => self.ask("chain_height", json!([]))?,
        };
        Ok((read.height, read.cumulative_proof_of_work))
    }

    /// Sends the rig's state and shares, if it is time. A relay that will not list it still gives work.
    fn report(&mut self) -> Answer<()> {
        let is_due = (self.reported).is_none_or(|at| at.elapsed() >= self.timers.report);
        if let Some(reporter) = self.reporter.as_ref().filter(|_| self.gives_tip && is_due) {
            let report = [reporter.report(&self.node.place)];
            let params = serde_json::to_string(&report).expect("a report is plain data");
            if let Ok(answer) = self.call("relay_report", &params, self.timers.reply)? {
                reporter.hear(&self.node.place, &answer);
            }
            self.reported = Some(Instant::now());
        }
        Ok(())
    }

    /// The proposal in a reply, if it extends `tip`.
    fn read(&mut self, offered: Offered, tip: Tip) -> Answer<Result<Arc<Proposal>, Waiting>> {
        let old = self.proposal.take().map(|(_, old)| old);
        let Some(OfferedBlock { block, metadata }) = offered.template else {
            return Ok(Err(offered.waiting.unwrap_or(Waiting::NoPuzzle)));
        };
        let puzzle = ReadPuzzle::new(&metadata);
        let puzzle = puzzle.map_err(|error| Failure::garbage("mining_getBlockTemplate", error))?;
        let has_all = |it: &Proposal| offered.has_variants != matches!(it.variants, Variants::None);
        let proposal = match old {
            _ if puzzle.template.parent() != tip.hash => return Ok(Err(Waiting::NoPuzzle)),
            Some(same) if same.template == puzzle.template && has_all(&same) => same,
            _ => {
                let is_ticket = block.get().len() as u64 <= SMALL_BLOCK
                    && json::parse::<Value>(block.get()).is_ok_and(|it| it["proposal"].is_string());
                let form = if is_ticket {
                    Form::Ticket
                } else {
                    Form::JsonRpc
                };
                let variants = match offered.has_variants {
                    true => self.variants(&block)?,
                    false => Variants::None,
                };
                let place = (Some(self.node.to_string()), self.network, tip);
                self.takes = Some(form);
                Arc::new(Proposal::new(place, puzzle, (form, block), variants))
            }
        };
        self.proposal = Some((Instant::now(), Arc::clone(&proposal)));
        Ok(Ok(proposal))
    }
}

impl Client for JsonRpc {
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
        self.unread = self.gives_tip.then(|| self.offered()).transpose()?;
        if let Some(tip) = self.unread.as_ref().and_then(|offered| offered.tip) {
            return Ok(tip);
        }
        let hash = |client: &Self| client.ask::<Hash<Digest>>("chain_tipDigest", json!([]));
        let mut before = hash(self)?.digest;
        if let Some(tip) = self.tip.filter(|tip| tip.hash == before) {
            return Ok(tip);
        }
        // The height belongs to the hash only if the tip stood still between the calls.
        for _ in 0..10 {
            let (height, work) = self.height_and_work()?;
            let hash = hash(self)?.digest;
            if std::mem::replace(&mut before, hash) == hash {
                return Ok(*self.tip.insert(Tip { hash, height, work }));
            }
        }
        Err(Failure::passing("its tip never stands still"))
    }

    fn poll(&mut self, tip: Tip) -> Answer<Poll<Arc<Proposal>>> {
        if let Some((fetched, proposal)) = &self.proposal
            && proposal.bytes > SMALL_BLOCK
            && fetched.elapsed() < REFETCH_INTERVAL
            && proposal.template.parent() == tip.hash
        {
            return Ok(Proposal::poll(Ok(proposal)));
        }
        let mut offered = self.unread.take().map_or_else(|| self.offered(), Ok)?;
        self.gives_tip = offered.tip.is_some();
        self.takes = self.gives_tip.then_some(Form::Ticket).or(self.takes);
        let (is_cut_off, doubt) = (offered.is_cut_off, offered.doubt.take());
        let own = Proposal::poll(self.read(offered, tip)?.as_ref().map_err(|reason| *reason));
        self.report().map_err(Failure::not_of_a_proposal)?;
        Ok(Poll {
            offer: own.offer,
            is_cut_off,
            doubt: doubt.map(|it| json::printable(&it).into()).or(own.doubt),
        })
    }

    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>> {
        let method = "archival_getBlockDigest";
        match self.call(method, &format!("[{height}]"), self.timers.reply)? {
            Ok(Hash { digest }) => Ok(digest),
            Err(error) if error.code == METHOD_NOT_FOUND => Ok(None),
            Err(error) => Err(self.explain(method, &error)),
        }
    }

    fn submit(&mut self, parcel: &Parcel) -> Answer<Verdict> {
        #[derive(Deserialize)]
        struct Queued {
            success: bool,
        }
        let (method, block) = ("mining_submitBlock", &parcel.block);
        let params = format!("[{block},{}]", json!(parcel.pow));
        let error = match self.call(method, &params, SUBMIT_TIMEOUT)? {
            Ok(Queued { success: true }) => return Ok(Verdict::Taken),
            Ok(_) => return Err(Failure::passing("it could not queue a valid block")),
            Err(error) => error,
        };
        let data = |name: &str| error.data[name].as_str().map(json::printable);
        match data("reason").or(data("SubmitBlock").map(|it| format!("it answers {it}"))) {
            Some(reason) if error.data["is_unknown"] == true => Ok(Verdict::Unknown(reason)),
            Some(reason) => Ok(Verdict::Invalid(reason)),
            None if error.code == INVALID_PARAMETERS => {
                Ok(Verdict::Unknown("it cannot read the block".into()))
            }
            None => Err(self.explain(method, &error)),
        }
    }
}
