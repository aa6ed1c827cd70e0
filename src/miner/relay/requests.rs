//! A relay's JSON-RPC methods. They run on the caller's thread, and none waits for a node or a disk.

use super::Relay;
use super::farm::ShareCheck;
use super::served::to_json;
use super::ticket::variant_for;
use crate::Digest;
use crate::miner::block::{Solution, Variant};
use crate::miner::coordinator::{Find, Message};
use crate::miner::policy::Chain;
use crate::miner::protocol::{self, BlockRefusal, DigestResult, HeightResult, IncomingRequest};
use crate::miner::protocol::{NetworkResult, OutgoingReply, RigReport, RpcError, Share};
use crate::miner::protocol::{RelayTicket, SubmitResult, read_ticket};
use crate::miner::shares::{MAX_SHARES, check_name, threshold_of};
use crate::miner::{Address, Fate, lock};
use crate::neptune::{Pow, json::printable};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use std::sync::Arc;

/// Past this many blocks on their way, a rig is told to try again.
const MAX_ON_THEIR_WAY: usize = 64;

/// The JSON of a method's result, or its error.
type Reply = Result<Box<RawValue>, RpcError>;

/// Why a rig's block is not taken.
enum Refusal {
    /// The relay cannot tell which block it is.
    Unknown(&'static str),
    /// The node has rejected it, for this reason.
    Invalid(String),
    Weak,
    /// The relay cannot take it now. This says what the relay is doing.
    Later(&'static str),
}

/// Who a request is from, as far as that is known.
struct Caller<'a> {
    /// A rig gives its name as the request's id.
    name: Option<String>,
    address: Option<&'a str>,
}

impl Relay {
    pub(super) fn reply(&self, request: &[u8], address: Option<&str>) -> String {
        let request = serde_json::from_slice::<IncomingRequest>(request);
        let outcome = match &request {
            Ok(request) => self.call(request, address),
            Err(cause) if cause.is_data() => Err(error(protocol::INVALID_REQUEST, cause)),
            Err(cause) => Err(error(protocol::PARSE_ERROR, cause)),
        };
        let reply = OutgoingReply {
            jsonrpc: protocol::JSON_RPC_VERSION,
            id: request.ok().and_then(|request| request.id),
            result: outcome.as_deref().ok(),
            error: outcome.as_ref().err(),
        };
        serde_json::to_string(&reply).expect("a reply is plain data")
    }

    fn call(&self, request: &IncomingRequest, address: Option<&str>) -> Reply {
        let params = request.params.map_or("[]", RawValue::get);
        let name = request
            .id
            .and_then(|id| serde_json::from_str::<String>(id.get()).ok());
        let caller = Caller {
            name: name.filter(|name| check_name(name).is_ok()),
            address,
        };
        match request.method.as_str() {
            protocol::GET_TEMPLATE => self.template(arguments(params)?, &caller),
            protocol::SUBMIT_BLOCK => self.submit(arguments(params)?, caller),
            protocol::GET_VARIANTS => {
                let [asked] = arguments(params)?;
                Ok(lock(&self.served).variants(&asked))
            }
            protocol::GET_PROOFS => {
                let [body] = arguments(params)?;
                let digests = lock(&self.served).proof_digests(body);
                Ok(to_json(&digests))
            }
            protocol::REPORT => self.hear_report(arguments(params)?, &caller),
            protocol::NETWORK => Ok(to_json(&NetworkResult {
                network: self.chain()?.network.to_string(),
            })),
            protocol::TIP_HEIGHT => Ok(to_json(&HeightResult {
                height: self.chain()?.tip.height,
            })),
            protocol::TIP_DIGEST => Ok(to_json(&DigestResult {
                digest: self.chain()?.tip.hash,
            })),
            protocol::BLOCK_DIGEST => self.block_digest(arguments(params)?),
            _ => Err(error(protocol::METHOD_NOT_FOUND, "Method not found")),
        }
    }

    fn chain(&self) -> Result<Arc<Chain>, RpcError> {
        let chain = lock(&self.served).chain().cloned();
        chain.ok_or_else(|| later("has no node yet"))
    }

    fn template(&self, [asked]: [String; 1], caller: &Caller) -> Reply {
        let is_ours = |address: &Address| address.as_str().eq_ignore_ascii_case(&asked);
        if !asked.is_empty() && !self.address.as_ref().is_some_and(is_ours) {
            let own = self.address.as_ref().map(Address::to_string);
            let own = own.as_deref().unwrap_or("its node's");
            return Err(RpcError {
                code: protocol::REFUSED,
                message: format!(
                    "this relay pays only its own addresses, of which the first is {own}"
                ),
                data: protocol::INVALID_ADDRESS.into(),
            });
        }
        if let (None, Some(address)) = (&caller.name, caller.address) {
            lock(&self.farm).hear_anonymous(address, self.runtime.now());
        }
        Ok(lock(&self.served).template())
    }

    fn block_digest(&self, [height]: [u64; 1]) -> Reply {
        let tip = self.chain()?.tip;
        let digest = lock(&self.served).block_at(height);
        if digest.is_none() && height < tip.height {
            self.thread.post.send(Message::Asked(height));
        }
        Ok(to_json(&DigestResult { digest }))
    }

    fn hear_report(&self, [report]: [RigReport; 1], caller: &Caller) -> Reply {
        let shares = report.shares.iter().take(MAX_SHARES);
        let checks = shares.map(|share| self.check_share(share)).collect();
        let now = self.runtime.now();
        let answer = lock(&self.farm).hear_report(report, checks, caller.address, now);
        let answer = answer.map_err(|cause| error(protocol::REFUSED, cause))?;
        Ok(to_json(&answer))
    }

    fn check_share(&self, share: &Share) -> ShareCheck {
        let Ok((ticket, proof)) = read_ticket(&share.block) else {
            return ShareCheck::Invalid;
        };
        let served = lock(&self.served);
        let proposal = served.proposal(ticket.proposal);
        let tip = served.chain().map(|chain| chain.tip.hash);
        drop(served);
        let Some(proposal) = proposal.filter(|it| Some(it.parent()) == tip) else {
            return ShareCheck::Stale;
        };
        let Some(variant) = variant_for(&ticket, &proposal, self.runtime.wall_clock()) else {
            return ShareCheck::Invalid;
        };
        // A proof that we no longer have was most likely good when the rig got it.
        let Ok(Variant { template, .. }) = self.with_proof(variant, proof) else {
            return ShareCheck::Stale;
        };
        let hash = template.block_hash(&template.pow(share.nonce, share.root));
        match hash <= threshold_of(share.difficulty) {
            true => ShareCheck::Good(hash, share.difficulty),
            false => ShareCheck::Invalid,
        }
    }

    fn submit(&self, (block, pow): (Box<RawValue>, Pow), caller: Caller) -> Reply {
        let ticket = read_ticket(&block);
        let (ticket, proof) = ticket.map_err(|it| error(protocol::INVALID_PARAMETERS, it))?;
        let rig = caller.name.or(caller.address.map(printable));
        let solution = self.check(&ticket, proof, pow);
        match solution.and_then(|solution| self.take(solution, rig.clone())) {
            Ok(()) => Ok(to_json(&SubmitResult { success: true })),
            Err(refusal) => Err(self.refuse(refusal, rig.as_deref().unwrap_or("a rig"))),
        }
    }

    /// The solution that a ticket, any further proof and a proof of work come to.
    fn check(
        &self,
        ticket: &RelayTicket,
        proof: Option<Digest>,
        pow: Pow,
    ) -> Result<Solution, Refusal> {
        let served = lock(&self.served);
        let proposal = match served.proposal(ticket.proposal) {
            Some(proposal) => proposal,
            None if served.is_restoring => {
                return Err(Refusal::Later("is reading its state folder"));
            }
            None => return Err(Refusal::Unknown("does not have that proposal")),
        };
        drop(served);
        let variant = variant_for(ticket, &proposal, self.runtime.wall_clock());
        let variant = variant.ok_or(Refusal::Unknown("gave no such timestamp and address"))?;
        Solution::check(self.with_proof(variant, proof)?, pow).ok_or(Refusal::Weak)
    }

    /// The variant with the further proof that has this digest, if one is named.
    fn with_proof(&self, variant: Variant, digest: Option<Digest>) -> Result<Variant, Refusal> {
        let Some(digest) = digest else {
            return Ok(variant);
        };
        let served = lock(&self.served);
        match served.proof(&variant.proposal, digest) {
            Some(proof) => Ok(variant.with_proof(proof)),
            None if served.is_restoring => Err(Refusal::Later("is reading its state folder")),
            None => Err(Refusal::Unknown("does not have that proof")),
        }
    }

    /// Hands a solution to the relay's thread, which has its block made, stored and sent. It gets
    /// one that it knows too, as after a crash it may have no more than that block's record.
    fn take(&self, solution: Solution, rig: Option<String>) -> Result<(), Refusal> {
        // A stop takes this lock, so the coordinator's last turn sees every block that was taken.
        let mut served = lock(&self.served);
        let known = served.blocks.iter().find(|it| it.hash == solution.hash);
        let rejected = known.filter(|it| it.fate == Some(Fate::Rejected));
        let rejection = rejected.map(|it| it.reason.clone().unwrap_or_default());
        if known.is_none() {
            if served.is_stopping || served.on_their_way >= MAX_ON_THEIR_WAY {
                return Err(Refusal::Later("cannot take a block now"));
            }
            served.on_their_way += 1;
        }
        if let Some(rig) = &rig {
            let difficulty = solution.variant.template.difficulty();
            lock(&self.farm).credit_block(rig, solution.hash, difficulty, self.runtime.now());
        }
        let find = Find {
            solution,
            rig,
            device: None,
        };
        self.thread.post.send(Message::Found(Box::new(find)));
        rejection.map_or(Ok(()), |reason| Err(Refusal::Invalid(reason)))
    }

    /// Leaves a line for the log, and returns the error for the rig.
    fn refuse(&self, refusal: Refusal, rig: &str) -> RpcError {
        let is_unknown = matches!(refusal, Refusal::Unknown(_));
        let (kind, reason) = match refusal {
            Refusal::Later(cause) => return later(cause),
            Refusal::Unknown(cause) => ("InvalidBlock", format!("the relay {cause}")),
            Refusal::Invalid(reason) => ("InvalidBlock", reason),
            Refusal::Weak => ("InsufficientWork", "it does not solve the puzzle".into()),
        };
        let line = format!("refused a block of {rig}: {reason}");
        lock(&self.served).refusal.get_or_insert(line);
        let data = BlockRefusal {
            kind: Some(kind.to_owned()),
            reason: Some(reason),
            is_unknown,
        };
        RpcError {
            data: serde_json::json!(data),
            ..error(protocol::REFUSED, "RPC error")
        }
    }
}

fn error(code: i64, message: impl ToString) -> RpcError {
    RpcError {
        code,
        message: message.to_string(),
        data: Value::Null,
    }
}

fn later(cause: &str) -> RpcError {
    error(protocol::TRY_AGAIN, format!("the relay {cause}"))
}

fn arguments<T: DeserializeOwned>(params: &str) -> Result<T, RpcError> {
    serde_json::from_str(params).map_err(|cause| error(protocol::INVALID_PARAMETERS, cause))
}
