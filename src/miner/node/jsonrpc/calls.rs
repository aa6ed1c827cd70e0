//! The calls that are the same for a node's JSON-RPC port and for every kind of relay.

use super::Transport;
use crate::Digest;
use crate::miner::SetupProblem;
use crate::miner::block::{Origin, Parcel};
use crate::miner::failure::{Answer, Failure};
use crate::miner::node::{Address, Dialer, SUBMIT_TIMEOUT};
use crate::miner::policy::{Ruling, Tip};
use crate::miner::protocol::{self, BlockRefusal, DigestResult, IncomingReply, MemberKey};
use crate::miner::protocol::{
    NetworkResult, OutgoingRequest, ReportAnswer, RpcError, SubmitResult,
};
use crate::miner::runtime::Runtime;
use crate::miner::shares::Reporter;
use crate::miner::timers::Timers;
use crate::neptune::json;
use crate::neptune::network::Network;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

pub(super) const NO_PARAMETERS: [(); 0] = [];

/// A JSON-RPC connection to one source.
pub(super) struct Calls {
    transport: Box<dyn Transport>,
    pub(super) name: String,
    pub(super) is_https: bool,
    pub(super) timers: Timers,
    pub(super) runtime: Arc<dyn Runtime>,
    request_id: Value,
    pub(super) network: Network,
    /// The addresses to pay. If there are none, blocks pay the relay's own.
    pub(super) addresses: Arc<[Address]>,
    /// Makes a rig's reports to a relay. A relay sends no reports, and has none.
    reporter: Option<Arc<Reporter>>,
    next_report: Duration,
}

impl Calls {
    pub(super) fn connect(dialer: &Dialer, transport: Box<dyn Transport>) -> Answer<Self> {
        let rig_name = dialer.reporter.as_ref().map(|it| it.name.as_str());
        let mut calls = Self {
            transport,
            name: dialer.node.to_string(),
            is_https: dialer.node.is_https(),
            timers: dialer.timers,
            runtime: Arc::clone(&dialer.runtime),
            request_id: rig_name.map_or(Value::from(1), Value::from),
            network: Network::Main,
            addresses: dialer.credentials.addresses(),
            reporter: dialer.reporter.clone(),
            next_report: Duration::ZERO,
        };
        let NetworkResult { network } = calls.ask(protocol::NETWORK, NO_PARAMETERS)?;
        calls.network = Network::from_name(&network)
            .ok_or_else(|| Failure::garbage(protocol::NETWORK, format!("no network {network}")))?;
        Ok(calls)
    }

    /// Whether the source has this method, which is found by calling it. The reply "try again" does
    /// not tell, and so is a failure.
    pub(super) fn has(&self, method: &str, params: impl Serialize) -> Answer<bool> {
        match self.call::<IgnoredAny>(method, params)? {
            Err(error) if error.code == protocol::TRY_AGAIN => Err(self.explain(method, &error)),
            reply => Ok(reply.is_ok()),
        }
    }

    /// The origin of a proposal that this source offers on `tip`.
    pub(super) fn origin_after(&self, tip: Tip) -> Origin {
        Origin {
            source: Some(self.name.clone()),
            network: self.network,
            height: tip.height.saturating_add(1),
        }
    }

    /// A call for which an error reply is a failure.
    pub(super) fn ask<R: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Answer<R> {
        let reply = self.call(method, params)?;
        reply.map_err(|error| self.explain(method, &error))
    }

    /// Makes a call. The outer error means that no usable reply came, and the inner error is the
    /// source's own error reply.
    pub(super) fn call<R: DeserializeOwned>(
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
        match (reply.error, reply.result) {
            (Some(error), _) => Ok(Err(error)),
            (None, Some(result)) => Ok(Ok(result)),
            (None, None) => Err(Failure::garbage(method, "it has no result")),
        }
    }

    /// Turns an error reply into a failure, which names the setting at fault if the reply shows it.
    pub(super) fn explain(&self, method: &str, error: &RpcError) -> Failure {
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
        } else if *code == protocol::TRY_AGAIN {
            Failure::passing(message)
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

    /// Sends the rig's state and shares, if a report is due, and makes the next one due after
    /// `interval`. A refusal is no failure, as a relay that will not list the rig still gives work.
    ///
    /// Returns those of `members` that the relay does not know, or `None` if nothing was sent.
    pub(super) fn report(
        &mut self,
        members: &[MemberKey],
        interval: Duration,
    ) -> Answer<Option<Vec<MemberKey>>> {
        let is_due = self.runtime.now() >= self.next_report;
        let Some(reporter) = self.reporter.as_ref().filter(|_| is_due) else {
            return Ok(None);
        };
        let mut report = reporter.report(&self.name);
        report.members = members.to_vec();
        let answer = self.call::<ReportAnswer>(protocol::REPORT, [report])?;
        self.next_report = self.runtime.now() + interval;
        let Ok(answer) = answer else {
            return Ok(Some(Vec::new()));
        };
        reporter.hear(&self.name, &answer);
        Ok(Some(answer.unknown))
    }

    pub(super) fn block_at(&self, height: u64) -> Answer<Option<Digest>> {
        match self.call(protocol::BLOCK_DIGEST, [height])? {
            Ok(DigestResult { digest }) => Ok(digest),
            Err(error) if error.code == protocol::METHOD_NOT_FOUND => Ok(None),
            Err(error) => Err(self.explain(protocol::BLOCK_DIGEST, &error)),
        }
    }

    pub(super) fn submit(&self, parcel: &Parcel) -> Answer<Ruling> {
        let error = match self.call(protocol::SUBMIT_BLOCK, (&parcel.block, &parcel.pow))? {
            Ok(SubmitResult { success: true }) => return Ok(Ruling::Taken),
            Ok(_) => return Err(Failure::passing("it could not queue a valid block")),
            Err(error) => error,
        };
        let refusal: BlockRefusal = serde_json::from_value(error.data.clone()).unwrap_or_default();
        let answer = refusal.kind.map(|kind| format!("it answers {kind}"));
        match refusal.reason.or(answer).as_deref().map(json::printable) {
            Some(reason) if refusal.is_unknown => Ok(Ruling::Unknown(reason)),
            Some(reason) => Ok(Ruling::Invalid(reason)),
            None if error.code == protocol::TRY_AGAIN => Ok(Ruling::Lost),
            None if error.code == protocol::INVALID_PARAMETERS => {
                Ok(Ruling::Unknown("it cannot read the block".into()))
            }
            None => Err(self.explain(protocol::SUBMIT_BLOCK, &error)),
        }
    }
}
