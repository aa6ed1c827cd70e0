//! Serves one node's puzzles to many rigs, so that none of them holds its cookie.

use super::chain::RecentBlocks;
use super::feed::{Announcer, Feed, clock};
use super::ledger::Solution;
use super::link::Report;
use super::node::{METHOD_NOT_FOUND, Proposal, RelayedVariant, RpcError, StampedBlock};
use super::source::Job;
use super::{Address, Blocks, Event, Nodes, Waiting, lock};
use crate::neptune::Pow;
use crate::{Digest, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// Replaced proposals are kept for rigs that still mine them, up to this many and this size.
const KEPT: usize = 256;
const KEPT_BYTES: usize = 48 << 20;
/// Past this many blocks on their way, a rig is told to try again.
const MAX_PENDING: u64 = 64;
/// How far the clock may have been set back since a ticket was stamped. A node allows a minute.
const CLOCK_SLACK_MS: u64 = 30_000;

/// The opaque `block` that rigs get. It names the work by its content, so it is still good after
/// the relay restarts.
#[derive(PartialEq, Serialize, Deserialize)]
struct RelayTicket {
    proposal: Digest,
    timestamp: Option<u64>,
    /// The hash of the address to pay. Without it, that is the relay's first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    payee: Option<Digest>,
}

impl RelayTicket {
    fn new(fingerprint: Digest, block: &StampedBlock) -> Self {
        Self {
            proposal: fingerprint,
            timestamp: block.restamped(),
            payee: (block.own_header()).map(|header| header.guesser_receiver_data.hash()),
        }
    }
}

#[derive(Deserialize)]
struct RpcRequest<'a> {
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
}

/// What requests are answered from. No request waits for the node.
#[derive(Default)]
struct Counter {
    /// The result of `mining_getBlockTemplate`.
    template: String,
    /// That template's ticket, and the result of `relay_getVariants` for it.
    variants: Option<(RelayTicket, String)>,
    /// The last chain that a node showed.
    chain: Option<Arc<RecentBlocks>>,
    /// Proposals with their fingerprints and nodes, newest first.
    proposals: VecDeque<(Digest, Arc<Proposal>, usize)>,
    rejected: Vec<Digest>,
    blocks: Blocks,
    /// Checked blocks that the relay's thread has yet to take.
    inbox: Vec<Solution>,
    stopping: bool,
}

/// Answers the node's JSON-RPC mining methods from memory, on one connection to each node.
///
/// It has no socket of its own: pass each request's body to [`answer`](Self::answer). It stops
/// when dropped, once its found blocks are sent.
pub struct Relay {
    counter: Arc<Mutex<Counter>>,
    /// The first of its addresses, which a rig that knows no variants is given.
    address: Option<Address>,
    wake: Sender<Option<Report>>,
    thread: Mutex<Option<JoinHandle<Result<()>>>>,
}

impl Relay {
    /// Starts following the nodes. `on_event` runs on the relay's thread, and must not block.
    pub fn start(nodes: Nodes, mut on_event: impl FnMut(Event) + Send + 'static) -> Result<Self> {
        let (wake, reports) = mpsc::channel();
        let (address, sender) = (nodes.addresses.first().cloned(), wake.clone());
        let feed = Feed::start(nodes, move |report| drop(sender.send(Some(report))))?;
        let counter = Arc::<Mutex<Counter>>::default();
        lock(&counter).show(&Err(Waiting::NoNode));
        let shared = Arc::clone(&counter);
        let thread = super::spawn("tip5 relay", move || {
            let result = follow(feed, &reports, &shared, &mut on_event);
            on_event(Event::Stopped);
            result
        })?;
        Ok(Self {
            counter,
            address,
            wake,
            thread: Mutex::new(Some(thread)),
        })
    }

    /// The JSON-RPC reply to one request. The caller limits its size: a rig's are under 8 KiB.
    pub fn answer(&self, request: &[u8]) -> String {
        let (id, outcome) = match serde_json::from_slice::<RpcRequest>(request) {
            Ok(request) => {
                let params = request.params.map_or("[]", RawValue::get);
                (request.id, self.call(&request.method, params))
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

    /// What became of the blocks that rigs have sent.
    pub fn blocks(&self) -> Blocks {
        lock(&self.counter).blocks
    }

    /// Stops handing out work. [`Event::Stopped`] follows when every found block has a fate.
    pub fn stop(&self) {
        lock(&self.counter).stopping = true;
        let _ = self.wake.send(None);
    }

    /// Waits until it has stopped. The first call fails if no node was set up to give it work.
    pub fn join(&self) -> Result<()> {
        super::rig::join(&self.thread)
    }

    fn call(&self, method: &str, params: &str) -> Result<String, RpcError> {
        let chain = || (lock(&self.counter).chain.clone()).ok_or_else(|| later("has no node yet"));
        let result = match method {
            "mining_getBlockTemplate" => {
                let [asked]: [String; 1] = arguments(params)?;
                let ours = |address: &Address| address.as_str().eq_ignore_ascii_case(&asked);
                if asked.is_empty() || self.address.as_ref().is_some_and(ours) {
                    return Ok(lock(&self.counter).template.clone());
                }
                let own = self.address.as_ref().map(Address::to_string);
                let own = own.as_deref().unwrap_or("its node's");
                let message =
                    format!("this relay pays only its own addresses, of which the first is {own}");
                return Err(error(-32000, message, json!("InvalidAddress")));
            }
            "mining_submitBlock" => {
                let (ticket, pow) = arguments(params)?;
                self.submit(&ticket, pow)?;
                json!({"success": true})
            }
            "relay_getVariants" => {
                let [asked]: [RelayTicket; 1] = arguments(params)?;
                match &lock(&self.counter).variants {
                    Some((ticket, variants)) if *ticket == asked => return Ok(variants.clone()),
                    _ => json!({"variants": []}),
                }
            }
            "node_network" => json!({"network": chain()?.network.to_string()}),
            "chain_height" => json!({"height": chain()?.tip.height}),
            "chain_tipDigest" => json!({"digest": chain()?.tip.hash}),
            "archival_getBlockDigest" => {
                let [height] = arguments(params)?;
                json!({"digest": chain()?.at(height)})
            }
            _ => return Err(error(METHOD_NOT_FOUND, "Method not found", Value::Null)),
        };
        Ok(result.to_string())
    }

    fn submit(&self, ticket: &RelayTicket, pow: Pow) -> Result<(), RpcError> {
        let refuse = |cause| error(-32000, "RPC error", json!({"SubmitBlock": cause}));
        let mut counter = lock(&self.counter);
        if counter.stopping || counter.blocks.pending + counter.inbox.len() as u64 >= MAX_PENDING {
            return Err(later("cannot take a block now"));
        } else if counter.proposals.is_empty() {
            return Err(later("has no proposal yet"));
        }
        let known = counter.proposals.iter().find(|it| it.0 == ticket.proposal);
        let (_, proposal, node) = known.ok_or_else(|| refuse("InvalidBlock"))?;
        let block = match ticket.timestamp {
            None => Some(proposal.unchanged()),
            // A later stamp is an easier puzzle, so one that we cannot have given is refused.
            Some(timestamp) => (proposal.stamper().zip(clock()))
                .filter(|(stamper, now)| {
                    timestamp <= *stamper.timestamps(now + CLOCK_SLACK_MS).end()
                })
                .and_then(|_| proposal.variant(timestamp, ticket.payee)),
        };
        let (blocks, node) = (vec![block.ok_or_else(|| refuse("InvalidBlock"))?], *node);
        let solution = Solution::checked(Arc::new(Job { blocks, node }), 0, pow);
        let solution = solution.ok_or_else(|| refuse("InsufficientWork"))?;
        if counter.rejected.contains(&solution.hash) {
            return Err(refuse("InvalidBlock"));
        }
        counter.inbox.push(solution);
        let _ = self.wake.send(None);
        Ok(())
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
    serde_json::from_str(params).map_err(|cause| error(-32602, cause, Value::Null))
}

impl Counter {
    fn show(&mut self, supply: &Result<Arc<Job>, Waiting>) {
        let job = match supply {
            Ok(job) => job,
            Err(reason) => {
                self.template = json!({"template": null, "waiting": reason}).to_string();
                return;
            }
        };
        let (template, proposal) = (&job.first().template, &job.first().proposal);
        let fingerprint = proposal.fingerprint();
        let ticket = RelayTicket::new(fingerprint, job.first());
        // The fields hold a 128-bit number, which a `Value` cannot.
        let fields = serde_json::to_string(&template.0).expect("a puzzle is plain data");
        let digest = template.block_hash(&template.pow(Digest::ZERO, Digest::ZERO));
        let metadata = format!(r#"{{"digest":"{digest}",{}"#, &fields[1..]);
        let block = json!(ticket);
        let has_variants = job.blocks.len() > 1;
        self.template = format!(
            r#"{{"template":{{"block":{block},"metadata":{metadata}}},"has_variants":{has_variants}}}"#
        );
        let variant = |block: &StampedBlock| RelayedVariant {
            block: to_raw_value(&RelayTicket::new(fingerprint, block)).expect("it is plain data"),
            pow: block.template.0.pow_mast_paths.pow,
            threshold: block.template.threshold(),
            timestamp: block.restamped(),
            address: block.address.clone(),
        };
        let variants: Vec<_> = job.blocks.iter().map(variant).collect();
        self.variants = Some((ticket, json!({"variants": variants}).to_string()));

        let kept = &mut self.proposals;
        kept.retain(|old| old.0 != fingerprint && old.1.height == proposal.height);
        kept.push_front((fingerprint, Arc::clone(proposal), job.node));
        let bytes =
            |kept: &VecDeque<(_, Arc<Proposal>, _)>| kept.iter().map(|it| it.1.size()).sum();
        while kept.len() > KEPT || kept.len() > 2 && KEPT_BYTES < bytes(kept) {
            kept.pop_back();
        }
    }
}

/// The relay's thread.
fn follow(
    mut feed: Feed,
    reports: &Receiver<Option<Report>>,
    counter: &Mutex<Counter>,
    on_event: &mut impl FnMut(Event),
) -> Result<()> {
    let (mut announcer, mut events) = (Announcer::default(), Vec::new());
    loop {
        let report = reports.recv_timeout(Duration::from_millis(100));
        let now = Instant::now();
        if let Ok(Some(report)) = report {
            feed.hear(report, now, &mut events);
        }
        let inbox = std::mem::take(&mut lock(counter).inbox);
        for solution in inbox {
            let found = solution.event(None);
            events.extend(feed.deliver(solution, now).then_some(found));
        }
        // Stamping a new proposal's headers takes milliseconds, which requests must not wait for.
        let supply = feed.step(now, &mut events);
        let mut counter = lock(counter);
        if let Some(supply) = supply {
            if counter.stopping {
                counter.show(&Err(Waiting::NoNode));
            } else if announcer.changed(&supply) {
                counter.show(&supply);
                events.push(match supply {
                    Ok(job) => Event::Work(feed.describe(&job)),
                    Err(reason) => Event::Waiting { reason },
                });
            }
        }
        counter.chain = feed.chain().or(counter.chain.take());
        (counter.rejected, counter.blocks) = (feed.ledger.rejected(), feed.ledger.counts);
        let done = counter.stopping && counter.blocks.pending == 0 && counter.inbox.is_empty();
        drop(counter);
        events.drain(..).for_each(&mut *on_event);
        feed.check()?;
        if done {
            return Ok(());
        }
    }
}
