//! Reads a request to a relay, and calls its method.
//!
//! `submissions.rs` has the methods for blocks and reports, `members.rs` has those for members, and
//! the rest are here. They run on the caller's thread, and none waits for a node or a disk.

use super::caller::{Caller, ClientId};
use super::limits::{Allowance, cost};
use super::reply::{Reply, arguments, error, invalid_address};
use super::responder::Responder;
use super::served::to_json;
use crate::miner::coordinator::Message;
use crate::miner::protocol::{self, DigestResult, HeightResult, IncomingRequest};
use crate::miner::protocol::{NetworkResult, OutgoingReply};
use crate::miner::shares::check_name;
use crate::miner::{Address, lock};
use serde_json::value::RawValue;

impl Responder {
    pub(super) fn reply(&self, request: &[u8], address: Option<&str>) -> String {
        let mut caller = Caller {
            name: None,
            address,
            client: self.open.as_ref().map(|_| ClientId::of(address)),
        };
        // A client that is over its limit is refused before its request is even read.
        if let Err(refusal) = self.check_limit(&caller, Allowance::Requests) {
            return reply_text(None, &Err(refusal));
        }
        let text = match serde_json::from_slice::<IncomingRequest>(request) {
            Ok(request) => {
                caller.name = request.id.and_then(name_in);
                reply_text(request.id, &self.call(&request, &caller))
            }
            Err(cause) if cause.is_data() => {
                reply_text(None, &Err(error(protocol::INVALID_REQUEST, cause)))
            }
            Err(cause) => reply_text(None, &Err(error(protocol::PARSE_ERROR, cause))),
        };
        let traffic = (request.len() + text.len()) / cost::BYTES_A_UNIT;
        let units = cost::REQUEST.saturating_add(traffic.try_into().unwrap_or(u32::MAX));
        self.charge(&caller, Allowance::Requests, units);
        text
    }

    fn call(&self, request: &IncomingRequest, caller: &Caller) -> Reply {
        let params = request.params.map_or("[]", RawValue::get);
        match request.method.as_str() {
            protocol::GET_TEMPLATE => self.template(arguments(params)?, caller),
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
            protocol::REPORT => self.hear_report(arguments(params)?, caller),
            protocol::NETWORK => Ok(to_json(&NetworkResult {
                network: self.chain()?.network.to_string(),
            })),
            protocol::TIP_HEIGHT => Ok(to_json(&HeightResult {
                height: self.chain()?.tip.height,
            })),
            protocol::TIP_DIGEST => Ok(to_json(&DigestResult {
                digest: self.chain()?.tip.hash,
            })),
            protocol::BLOCK_DIGEST => self.block_digest(arguments(params)?, caller),
            method => {
                let not_found = || Err(error(protocol::METHOD_NOT_FOUND, "Method not found"));
                self.call_as_member(method, params, caller)
                    .unwrap_or_else(not_found)
            }
        }
    }

    fn template(&self, [asked]: [String; 1], caller: &Caller) -> Reply {
        let addresses = self.thread.addresses();
        let is_asked = |address: &Address| address.as_str().eq_ignore_ascii_case(&asked);
        if !asked.is_empty() && !addresses.first().is_some_and(is_asked) {
            if let Some(open) = &self.open {
                return self.template_for(open, &asked, caller);
            }
            let own = addresses.first().map(Address::to_string);
            let own = own.as_deref().unwrap_or("its node's");
            return Err(invalid_address(format!(
                "this relay pays only its own addresses, of which the first is {own}"
            )));
        }
        if caller.name.is_none() {
            lock(&self.farm).hear_anonymous(caller, self.runtime.now());
        }
        Ok(lock(&self.served).template())
    }

    /// Answers `archival_getBlockDigest`. For a deep block that is not in memory, the answer is
    /// null and the sources are asked, so that a later request can succeed.
    fn block_digest(&self, [height]: [u64; 1], caller: &Caller) -> Reply {
        let tip = self.chain()?.tip;
        let digest = lock(&self.served).block_at(height);
        if digest.is_none() && height < tip.height {
            self.charge(caller, Allowance::Requests, cost::SLOW_STEP);
            self.thread.post.send(Message::Asked(height));
        }
        Ok(to_json(&DigestResult { digest }))
    }
}

/// The rig's name that a request's id holds, if it holds one.
fn name_in(id: &RawValue) -> Option<String> {
    let name: String = serde_json::from_str(id.get()).ok()?;
    check_name(&name).is_ok().then_some(name)
}

fn reply_text(id: Option<&RawValue>, outcome: &Reply) -> String {
    let reply = OutgoingReply {
        jsonrpc: protocol::JSON_RPC_VERSION,
        id,
        result: outcome.as_deref().ok(),
        error: outcome.as_ref().err(),
    };
    serde_json::to_string(&reply).expect("a reply is plain data")
}
