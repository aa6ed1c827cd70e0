//! A *relay* serves its nodes' puzzles to many rigs, so that no rig holds a node's cookie.
//!
//! A rig gets a small *ticket* in place of a block, and sends the ticket back with its solution.
//! The relay then builds the whole block, and sends it to the nodes.
//!
//! An *open* relay also serves *members*, who mine for addresses of their own. Rigs that are not
//! the operator's are its *guests*, and it limits what each *client*, or IP address, may ask.

mod access;
mod accounts;
mod caller;
mod consumer;
mod farm;
#[cfg(test)]
mod fuzz;
mod limits;
mod listed_rig;
mod member_job;
mod members;
mod reply;
mod requests;
mod responder;
mod rig_key;
mod served;
mod status;
mod submissions;
mod ticket;

pub use access::{Access, Denial};
pub use status::{AddressStatus, RefusedShares, RelayStatus, RigStatus};

use super::coordinator::{Coordinator, Message, Platform};
use super::policy::RelayRole;
use super::{Address, Blocks, Event, History, Node, Nodes, RigState, lock};
use crate::{Error, Result};
use consumer::RelayConsumer;
use farm::Farm;
use responder::{OpenDoors, Responder};
use served::Served;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// The most bytes of proposals that a relay keeps if it has no state folder, and so must keep them
/// all in memory.
const KEPT_BYTES_WITHOUT_DISK: u64 = 256 << 20;

/// Stands between nodes and many rigs. It answers a node's JSON-RPC mining methods from memory,
/// however many rigs ask, and sends the blocks that they find to the nodes.
///
/// It has no socket of its own: pass each request's body to [`answer`](Self::answer). Dropping the
/// relay calls [`stop`](Self::stop), so its thread ends once the found blocks are sent.
pub struct Relay {
    responder: Responder,
}

impl Relay {
    /// Starts following the nodes. `on_event` runs on the relay's thread, and must not block. If
    /// it panics, the relay stops with no further event, and `join` fails.
    pub fn start(nodes: Nodes, on_event: impl FnMut(Event) + Send + 'static) -> Result<Self> {
        Self::start_on(Platform::system(), nodes, false, on_event)
    }

    /// As [`start`](Self::start), but for an *open* relay, which also gives each rig work that pays
    /// the rig's own address. Fails unless one of the nodes is reached by tarpc.
    ///
    /// An open relay limits what each client may ask. Pass it requests by
    /// [`answer_from`](Self::answer_from), so that it can tell its clients apart.
    pub fn start_open(nodes: Nodes, on_event: impl FnMut(Event) + Send + 'static) -> Result<Self> {
        if nodes.list.iter().all(Node::is_http) {
            return Err(Error::invalid(
                "an open relay writes its members' addresses into whole blocks, which only a \
                 node's own RPC port gives",
            ));
        }
        Self::start_on(Platform::system(), nodes, true, on_event)
    }

    pub(super) fn start_on(
        platform: Platform,
        nodes: Nodes,
        is_open: bool,
        on_event: impl FnMut(Event) + Send + 'static,
    ) -> Result<Self> {
        let runtime = Arc::clone(&platform.runtime);
        let mut role = RelayRole {
            instance: runtime.random(),
            bounds: nodes.limits.kept,
            is_open,
        };
        if nodes.state_dir.is_none() {
            role.bounds.bytes = role.bounds.bytes.min(KEPT_BYTES_WITHOUT_DISK);
        }
        let served = Arc::new(Mutex::new(Served::new(role.instance, is_open)));
        let farm = Arc::<Mutex<Farm>>::default();
        let open = is_open.then(Arc::<OpenDoors>::default);
        let consumer = RelayConsumer {
            served: Arc::clone(&served),
            farm: Arc::clone(&farm),
            open: open.clone(),
            runtime: Arc::clone(&runtime),
            instance: role.instance,
            timers: nodes.timers,
            next_refusal: Duration::ZERO,
            next_save: Duration::ZERO,
            rates: (0.0, 0.0),
            difficulty: None,
        };
        let coordinator = Coordinator::for_nodes(platform, nodes, Some(role), None)?;
        let responder = Responder {
            served,
            farm,
            runtime,
            open,
            thread: coordinator.spawn("tip5 relay", consumer, on_event)?,
        };
        Ok(Self { responder })
    }

    /// Returns the JSON-RPC reply to the body of one request. It never waits for a node or a disk.
    /// The caller must limit the size of requests: a rig's are under 32 KiB.
    pub fn answer(&self, request: &[u8]) -> String {
        self.responder.reply(request, None)
    }

    /// As [`answer`](Self::answer), for a request from the client with this IP address. A rig that
    /// gives no name is listed under the address, and an open relay counts its limits by it.
    pub fn answer_from(&self, request: &[u8], address: &str) -> String {
        self.responder.reply(request, Some(address))
    }

    /// Returns a snapshot of the state of the relay and of its rigs.
    pub fn status(&self) -> RelayStatus {
        let served = lock(&self.responder.served);
        let work = served.work();
        let proofs = served.proofs_in_use();
        let trouble = served.trouble.clone();
        let blocks = served.counts;
        let overview = served.overview.clone();
        let network = served.chain().map(|chain| chain.network);
        drop(served);
        let uptime = self.responder.runtime.now();
        let listed = lock(&self.responder.farm).status(work.is_ok(), uptime);
        let accounts = self
            .responder
            .open
            .as_ref()
            .map(|open| lock(&open.accounts));
        let mut rigs = Vec::new();
        for (member, mut rig) in listed {
            rig.pays = member.and_then(|key| accounts.as_ref()?.address_of(key));
            rigs.push(rig);
        }
        let addresses = accounts.map(|it| it.status(network, self.responder.runtime.wall_clock()));
        let is_ours = |rig: &&RigStatus| matches!(rig.state, RigState::Mining | RigState::Waiting);
        let reported_rates = rigs
            .iter()
            .filter(is_ours)
            .filter_map(|rig| rig.reported_rate);
        let totals = overview.totals.unwrap_or_default();
        RelayStatus {
            verdict: overview.verdict,
            network: overview.network,
            uptime_seconds: uptime.as_secs_f64(),
            waiting: work.as_ref().err().copied(),
            work: work.ok().flatten(),
            composition: overview.composition,
            proofs,
            trouble,
            measured_rate: rigs.iter().fold(0.0, |sum, rig| sum + rig.measured_rate),
            reported_rate: reported_rates.fold(0.0, |sum, rate| sum + rate),
            long_rate: overview.long_rate,
            expected_block_seconds: overview.block_seconds,
            expected_coins_per_day: overview.coins_per_day,
            blocks,
            counted_since: overview.totals.map(|it| it.since),
            counted_blocks: totals.blocks,
            expected_blocks: totals.expected_blocks,
            luck: totals.luck(),
            rigs,
            addresses,
        }
    }

    /// Returns the combined rate of the relay's rigs over the last day, and this run's blocks.
    pub fn history(&self) -> History {
        self.responder.thread.history()
    }

    /// Counts the blocks that rigs have sent to this run, by what became of them.
    pub fn blocks(&self) -> Blocks {
        lock(&self.responder.served).counts
    }

    /// Replaces the relay's own [addresses](Nodes::addresses). The change takes effect with the
    /// next proposal from each source, and work that was handed out stays good. On an error the old
    /// addresses stay.
    pub fn set_addresses(&self, addresses: impl IntoIterator<Item = Address>) -> Result<()> {
        self.responder
            .thread
            .set_addresses(addresses.into_iter().collect())
    }

    /// Replaces the [tokens](Nodes::tokens) that this relay offers to sources that are relays too.
    pub fn set_tokens(&self, tokens: impl IntoIterator<Item = String>) {
        self.responder
            .thread
            .set_tokens(tokens.into_iter().collect());
    }

    /// Stops handing out work. [`Event::Stopped`] follows when no found block is still being sent.
    pub fn stop(&self) {
        lock(&self.responder.served).is_stopping = true;
        self.responder.thread.post.send(Message::Wake);
    }

    /// Waits until the relay has stopped. The first call returns an error if the relay stopped
    /// itself, because no node was set up to give it work.
    pub fn join(&self) -> Result<()> {
        self.responder.thread.join()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.stop();
    }
}
