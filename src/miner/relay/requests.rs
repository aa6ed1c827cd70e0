//! A relay's JSON-RPC methods.

use super::Relay;
use super::farm::ShareCheck;
use super::ticket::RelayTicket;
use crate::miner::coordinator::Message;
use crate::miner::job::Solution;
use crate::miner::node::{INVALID_PARAMETERS, METHOD_NOT_FOUND, RpcError};
use crate::miner::shares::{MAX_SHARES, RigReport, Share, check_name, threshold_of};
use crate::miner::{Address, Fate, lock};
use crate::neptune::{Pow, json::printable};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::sync::Arc;

/// Past this many blocks on their way, a rig is told to try again.
const MAX_ON_THEIR_WAY: usize = 64;

#[derive(Deserialize)]
struct RpcRequest<'a> {
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
}

/// Why a rig's block is not taken.
enum Refusal {
    /// The relay cannot tell which block it is.
    Unknown(String),
    Invalid(String),
    Weak,
}

/// Who a request is from, as far as that is known.
struct Caller<'a> {
    /// A rig gives its name as the request's id.
    name: Option<String>,
    address: Option<&'a str>,
}

impl Relay {
    pub(super) fn reply(&self, request: &[u8], address: Option<&str>) -> String {
        let (id, outcome) = match serde_json::from_slice::<RpcRequest>(request) {
            Ok(request) => {
                let params = request.params.map_or("[]", RawValue::get);
                let name = request
                    .id
                    .and_then(|id| serde_json::from_str::<String>(id.get()).ok());
                let name = name.filter(|name| check_name(name).is_ok());
                (
                    request.id,
                    self.call(&request.method, params, Caller { name, address }),
                )
            }
            Err(cause) if cause.is_data() => (None, Err(error(-32600, cause, Value::Null))),
            Err(cause) => (None, Err(error(-32700, cause, Value::Null))),
        };
        let id = id.map_or("null", RawValue::get);
        match outcome {
            Ok(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
            Err(error) => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, json!(error)),
        }
    }

    fn call(&self, method: &str, params: &str, caller: Caller) -> Result<String, RpcError> {
        let chain = || (lock(&self.served).chain.clone()).ok_or_else(|| later("has no node yet"));
        let result = match method {
            "mining_getBlockTemplate" => {
                let [asked]: [String; 1] = arguments(params)?;
                let ours = |address: &Address| address.as_str().eq_ignore_ascii_case(&asked);
                if asked.is_empty() || self.address.as_ref().is_some_and(ours) {
                    if let (None, Some(address)) = (caller.name, caller.address) {
                        lock(&self.farm).hear_anonymous(address, self.started.elapsed());
                    }
                    return Ok(lock(&self.served).template());
                }
                let own = self.address.as_ref().map(Address::to_string);
                let own = own.as_deref().unwrap_or("its node's");
                let message =
                    format!("this relay pays only its own addresses, of which the first is {own}");
                return Err(error(-32000, message, json!("InvalidAddress")));
            }
            "mining_submitBlock" => {
                let (ticket, pow) = arguments(params)?;
                self.submit(&ticket, pow, caller.name.or(caller.address.map(printable)))?;
                json!({"success": true})
            }
            "relay_getVariants" => {
                let [asked]: [RelayTicket; 1] = arguments(params)?;
                return Ok(lock(&self.served).variants(&asked));
            }
            "relay_report" => {
                let [report]: [RigReport; 1] = arguments(params)?;
                let checks = report
                    .shares
                    .iter()
                    .take(MAX_SHARES)
                    .map(|it| self.check_share(it));
                let (checks, now) = (checks.collect(), self.started.elapsed());
                let answer = lock(&self.farm).hear_report(report, checks, caller.address, now);
                json!(answer.map_err(|cause| error(-32000, cause, Value::Null))?)
            }
            "node_network" => json!({"network": chain()?.network.to_string()}),
            "chain_height" => json!({"height": chain()?.tip.height}),
            "chain_tipDigest" => json!({"digest": chain()?.tip.hash}),
            "archival_getBlockDigest" => {
                let ([height], chain) = (arguments(params)?, chain()?);
                if chain.at(height).is_none() && height < chain.tip.height {
                    let _ = self.coordinator.send(Message::Asked(height));
                }
                json!({"digest": chain.at(height)})
            }
            _ => return Err(error(METHOD_NOT_FOUND, "Method not found", Value::Null)),
        };
        Ok(result.to_string())
    }

    fn submit(&self, ticket: &RelayTicket, pow: Pow, rig: Option<String>) -> Result<(), RpcError> {
        let solution = self.check(ticket, pow).map_err(|refusal| {
            let is_unknown = matches!(refusal, Refusal::Unknown(_));
            let (kind, reason) = match refusal {
                Refusal::Unknown(reason) | Refusal::Invalid(reason) => ("InvalidBlock", reason),
                Refusal::Weak => ("InsufficientWork", "it does not solve the puzzle".into()),
            };
            let who = rig.as_deref().unwrap_or("a rig");
            (lock(&self.served).refusal)
                .get_or_insert(format!("refused a block of {who}: {reason}"));
            let data = json!({"SubmitBlock": kind, "reason": reason, "is_unknown": is_unknown});
            error(-32000, "RPC error", data)
        })?;
        let Some(mut solution) = solution else {
            return Ok(());
        };
        if let Some(rig) = &rig {
            let (hash, now) = (solution.record.hash, self.started.elapsed());
            lock(&self.farm).credit_block(rig, hash, solution.difficulty, now);
        }
        // A stop takes this lock, so the coordinator's last turn sees every block that was taken.
        let mut served = lock(&self.served);
        if served.is_stopping || served.on_their_way >= MAX_ON_THEIR_WAY {
            return Err(later("cannot take a block now"));
        }
        served.on_their_way += 1;
        solution.record.rig = rig;
        let sent = self.coordinator.send(Message::Found(solution));
        sent.map_err(|_| later("has stopped"))
    }

    fn check_share(&self, share: &Share) -> ShareCheck {
        let Ok(ticket) = serde_json::from_str::<RelayTicket>(share.block.get()) else {
            return ShareCheck::Invalid;
        };
        let served = lock(&self.served);
        let (proposal, tip) = (
            served.proposal(ticket.proposal),
            served.chain.as_ref().map(|it| it.tip.hash),
        );
        drop(served);
        let Some(proposal) = proposal.filter(|it| Some(it.template.parent()) == tip) else {
            return ShareCheck::Stale;
        };
        let hash = ticket.block(&proposal).map(|it| {
            it.template
                .block_hash(&it.template.pow(share.nonce, share.root))
        });
        match hash.filter(|hash| *hash <= threshold_of(share.difficulty)) {
            Some(hash) => ShareCheck::Good(hash, share.difficulty),
            None => ShareCheck::Invalid,
        }
    }

    /// The solution that a ticket and a proof of work come to, unless we have it already.
    fn check(&self, ticket: &RelayTicket, pow: Pow) -> Result<Option<Box<Solution>>, Refusal> {
        let proposal = lock(&self.served).proposal(ticket.proposal);
        let unknown = |cause: &str| Refusal::Unknown(format!("the relay {cause}"));
        let proposal = proposal.ok_or_else(|| unknown("does not have that proposal"))?;
        let stamped = ticket.block(&proposal);
        let stamped = stamped.ok_or_else(|| unknown("gave no such timestamp and address"))?;
        if !stamped.template.is_solved_by(&pow) {
            return Err(Refusal::Weak);
        }
        let hash = stamped.template.block_hash(&pow);
        if let Some(known) = lock(&self.served).blocks.iter().find(|it| it.hash == hash) {
            let is_rejected = known.fate == Some(Fate::Rejected);
            let reason = is_rejected.then(|| known.reason.clone().unwrap_or_default());
            return reason.map_or(Ok(None), |reason| Err(Refusal::Invalid(reason)));
        }
        let block = match (&proposal.block, &self.store) {
            (Some(block), _) => Arc::clone(block),
            (None, Some(store)) => (store.block_of(&proposal))
                .map_err(|error| unknown(&format!("has lost that proposal: {error}")))?
                .into(),
            (None, None) => return Err(unknown("has lost that proposal")),
        };
        Ok(Some(Box::new(Solution::new(&stamped, &block, pow))))
    }
}

fn error(code: i64, message: impl ToString, data: Value) -> RpcError {
    let message = message.to_string();
    RpcError {
        code,
        message,
        data,
    }
}

fn later(cause: &str) -> RpcError {
    error(-32001, format!("the relay {cause}"), Value::Null)
}

fn arguments<T: DeserializeOwned>(params: &str) -> Result<T, RpcError> {
    serde_json::from_str(params).map_err(|cause| error(INVALID_PARAMETERS, cause, Value::Null))
}
