//! Serves nodes' puzzles to many rigs, so that none of them holds a cookie.

mod consumer;
mod ticket;

use super::coordinator::{Coordinator, Message};
use super::job::Solution;
use super::node::{INVALID_PARAMETERS, METHOD_NOT_FOUND, RpcError};
use super::policy::KeptBounds;
use super::store::Store;
use super::{Address, Blocks, Event, Fate, Nodes, lock};
use crate::Result;
use crate::neptune::{Pow, json::printable};
use consumer::{RelayConsumer, Served};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use ticket::RelayTicket;

/// How many proposals are honoured at once, and their size in the store or, with none, in memory.
const KEPT: usize = 1024;
const KEPT_BYTES_ON_DISK: u64 = 1 << 30;
const KEPT_BYTES_IN_MEMORY: u64 = 256 << 20;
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

/// Answers the node's JSON-RPC mining methods from memory, on one connection to each node.
///
/// It has no socket of its own: pass each request's body to [`answer`](Self::answer). It stops
/// when dropped, once its found blocks are sent.
pub struct Relay {
    served: Arc<Mutex<Served>>,
    /// The first of its addresses, which a rig that knows no variants is given.
    address: Option<Address>,
    store: Option<Store>,
    coordinator: Sender<Message>,
    thread: Mutex<Option<JoinHandle<Result<()>>>>,
}

impl Relay {
    /// Starts following the nodes. `on_event` runs on the relay's thread, and must not block. If
    /// it panics, the relay stops with no further event, and `join` fails.
    pub fn start(nodes: Nodes, mut on_event: impl FnMut(Event) + Send + 'static) -> Result<Self> {
        let address = nodes.addresses.first().cloned();
        let bytes = (nodes.state_dir.as_ref()).map_or(KEPT_BYTES_IN_MEMORY, |_| KEPT_BYTES_ON_DISK);
        let offers = KEPT;
        let mut coordinator = Coordinator::for_nodes(nodes, Some(KeptBounds { offers, bytes }))?;
        let served = Arc::new(Mutex::new(Served::new(coordinator.take_restored())));
        let mut consumer = RelayConsumer::new(Arc::clone(&served));
        let (store, sender) = (coordinator.store.clone(), coordinator.sender.clone());
        let thread = super::spawn("tip5 relay", move || {
            let result = coordinator.run(&mut consumer, &mut on_event);
            on_event(Event::Stopped);
            result
        })?;
        Ok(Self {
            served,
            address,
            store,
            coordinator: sender,
            thread: Mutex::new(Some(thread)),
        })
    }

    /// The JSON-RPC reply to one request. The caller limits its size: a rig's are under 8 KiB.
    pub fn answer(&self, request: &[u8]) -> String {
        self.reply(request, None)
    }

    /// As [`answer`](Self::answer), for a rig that the log and the history are to call this.
    pub fn answer_rig(&self, request: &[u8], rig: &str) -> String {
        self.reply(request, Some(rig))
    }

    /// What became of the blocks that rigs have sent.
    pub fn blocks(&self) -> Blocks {
        lock(&self.served).counts
    }

    /// Stops handing out work. [`Event::Stopped`] follows when no found block is on its way.
    pub fn stop(&self) {
        lock(&self.served).is_stopping = true;
        let _ = self.coordinator.send(Message::Wake);
    }

    /// Waits until it has stopped. The first call fails if no node was set up to give it work.
    pub fn join(&self) -> Result<()> {
        super::join(&self.thread)
    }

    fn reply(&self, request: &[u8], rig: Option<&str>) -> String {
        let (id, outcome) = match serde_json::from_slice::<RpcRequest>(request) {
            Ok(request) => {
                let params = request.params.map_or("[]", RawValue::get);
                (request.id, self.call(&request.method, params, rig))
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

    fn call(&self, method: &str, params: &str, rig: Option<&str>) -> Result<String, RpcError> {
        let chain = || (lock(&self.served).chain.clone()).ok_or_else(|| later("has no node yet"));
        let result = match method {
            "mining_getBlockTemplate" => {
                let [asked]: [String; 1] = arguments(params)?;
                let ours = |address: &Address| address.as_str().eq_ignore_ascii_case(&asked);
                if asked.is_empty() || self.address.as_ref().is_some_and(ours) {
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
                self.submit(&ticket, pow, rig)?;
                json!({"success": true})
            }
            "relay_getVariants" => {
                let [asked]: [RelayTicket; 1] = arguments(params)?;
                return Ok(lock(&self.served).variants(&asked));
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

    fn submit(&self, ticket: &RelayTicket, pow: Pow, rig: Option<&str>) -> Result<(), RpcError> {
        let rig = rig.map(printable);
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

impl Drop for Relay {
    fn drop(&mut self) {
        self.stop();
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
