//! JSON-RPC over HTTP, to a relay or to a node that has it turned on.

use super::{Address, Answer, BlockForm, Client, Failure, Network, Node, Offer, StampedBlock};
use super::{Fields, Height, MAX_REPLY, SUBMIT_TIMEOUT, SetupProblem, Timers};
use super::{Pow, Proposal, Template, Tip, Waiting, json};
use crate::Digest;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A block up to this size, such as a relay's ticket, is fetched at every poll.
const SMALL_BLOCK: usize = 4096;
/// No cheap call shows a better proposal, so a large block is fetched again this often.
const REFETCH_INTERVAL: Duration = Duration::from_secs(20);

pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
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
}

#[derive(Deserialize)]
struct OfferedBlock {
    block: Box<RawValue>,
    metadata: Fields,
}

pub(super) struct JsonRpc {
    agent: ureq::Agent,
    node: Node,
    timers: Timers,
    network: Network,
    /// Empty to take the relay's own.
    address: String,
    tip: Option<Tip>,
    /// The last proposal, and when it was fetched.
    proposal: Option<(Instant, Arc<Proposal>)>,
}

impl JsonRpc {
    pub(super) fn connect(node: &Node, address: Option<&Address>, timers: Timers) -> Answer<Self> {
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
            address: address.map_or("", Address::as_str).to_owned(),
            tip: None,
            proposal: None,
        };
        let Named { network } = client.ask("node_network", json!([]))?;
        client.network = Network::from_name(&network)
            .ok_or_else(|| Failure::garbage("node_network", format!("no network {network}")))?;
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
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
        let mut response = request.send(body).map_err(failed)?;
        match response.status().as_u16() {
            200 => {}
            401 => {
                return Err(Failure::setup(
                    SetupProblem::Token,
                    "it needs the relay's token",
                ));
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
        } else if self.address.is_empty() {
            Failure::setup(
                SetupProblem::Address,
                "a node's JSON-RPC interface needs an address to pay",
            )
        } else {
            Failure::lasting(format!("it refuses the address: {message}"))
        }
    }

    fn tip(&mut self) -> Answer<Tip> {
        let hash = |client: &Self| client.ask::<Hash<Digest>>("chain_tipDigest", json!([]));
        let mut before = hash(self)?.digest;
        if let Some(tip) = self.tip.filter(|tip| tip.hash == before) {
            return Ok(tip);
        }
        // The height belongs to the hash only if the tip stood still between the two calls.
        for _ in 0..10 {
            let Height { height } = self.ask("chain_height", json!([]))?;
            let hash = hash(self)?.digest;
            if std::mem::replace(&mut before, hash) == hash {
                return Ok(*self.tip.insert(Tip { hash, height }));
            }
        }
        Err(Failure::garbage("chain_tipDigest", "it never stands still"))
    }
}

impl Client for JsonRpc {
    fn network(&self) -> Network {
        self.network
    }

    fn pace(&self) -> Duration {
        Duration::from_millis(200)
    }

    fn poll(&mut self) -> Answer<(Tip, Offer)> {
        let old = self.proposal.take();
        if let Some((fetched, proposal)) = &old
            && proposal.size() > SMALL_BLOCK
            && fetched.elapsed() < REFETCH_INTERVAL
            && let tip = self.tip()?
            && tip.hash == proposal.template.parent()
        {
            self.proposal.clone_from(&old);
            return Ok((tip, Ok(Arc::clone(proposal))));
        }
        let offered: Offered = self.ask("mining_getBlockTemplate", json!([self.address]))?;
        let Some(OfferedBlock { block, metadata }) = offered.template else {
            let reason = offered.waiting.unwrap_or(Waiting::NoPuzzle);
            return Ok((self.tip()?, Err(reason)));
        };
        let template = Template(metadata);
        let tip = match self.tip {
            Some(tip) if tip.hash == template.parent() => tip,
            _ => self.tip()?,
        };
        let proposal = match old {
            _ if tip.hash != template.parent() => return Ok((tip, Err(Waiting::NoPuzzle))),
            Some((_, same)) if same.template == template => same,
            _ => Arc::new(Proposal {
                template,
                network: self.network,
                height: tip.height.saturating_add(1),
                form: BlockForm::JsonRpc(block),
                stamper: Ok(None),
            }),
        };
        self.proposal = Some((Instant::now(), Arc::clone(&proposal)));
        Ok((tip, Ok(proposal)))
    }

    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>> {
        let method = "archival_getBlockDigest";
        match self.call(method, &format!("[{height}]"), self.timers.reply)? {
            Ok(Hash { digest }) => Ok(digest),
            Err(error) if error.code == METHOD_NOT_FOUND => Ok(None),
            Err(error) => Err(self.explain(method, &error)),
        }
    }

    fn submit(&mut self, stamped_block: &StampedBlock, pow: &Pow) -> Answer<bool> {
        #[derive(Deserialize)]
        struct Outcome {
            success: bool,
        }
        let BlockForm::JsonRpc(block) = &stamped_block.proposal.form else {
            return Ok(false);
        };
        let method = "mining_submitBlock";
        match self.call(method, &format!("[{block},{}]", json!(pow)), SUBMIT_TIMEOUT)? {
            Ok(Outcome { success: true }) => Ok(true),
            Ok(_) => Err(Failure::passing("it could not queue a valid block")),
            Err(error) if error.data.get("SubmitBlock").is_some() => Ok(false),
            Err(error) => Err(self.explain(method, &error)),
        }
    }
}
