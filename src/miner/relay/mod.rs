//! Serves nodes' puzzles to many rigs, so that none of them holds a cookie.

mod consumer;
mod difficulty;
mod farm;
mod requests;
mod status;
mod ticket;

pub use status::{RefusedShares, RelayStatus, RigState, RigStatus};

use super::coordinator::{Coordinator, Message};
use super::policy::KeptBounds;
use super::store::Store;
use super::{Address, Blocks, Event, Nodes, Work, lock};
use crate::Result;
use consumer::{RelayConsumer, Served};
use farm::Farm;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

/// How many proposals are honoured at once, and their size in the store or, with none, in memory.
const KEPT: usize = 1024;
const KEPT_BYTES_ON_DISK: u64 = 1 << 30;
const KEPT_BYTES_IN_MEMORY: u64 = 256 << 20;

/// Answers the node's JSON-RPC mining methods from memory, on one connection to each node.
///
/// It has no socket of its own: pass each request's body to [`answer`](Self::answer). It stops
/// when dropped, once its found blocks are sent.
pub struct Relay {
    served: Arc<Mutex<Served>>,
    farm: Arc<Mutex<Farm>>,
    started: Instant,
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
        let (offers, silence) = (KEPT, nodes.timers.silent);
        let mut coordinator =
            Coordinator::for_nodes(nodes, Some(KeptBounds { offers, bytes }), None)?;
        let mut consumer = RelayConsumer::new(Served::new(coordinator.take_restored()), silence);
        let (served, farm, started) = (
            Arc::clone(&consumer.served),
            Arc::clone(&consumer.farm),
            consumer.started,
        );
        let (store, sender) = (coordinator.store.clone(), coordinator.sender.clone());
        let thread = super::spawn("tip5 relay", move || {
            let result = coordinator.run(&mut consumer, &mut on_event);
            on_event(Event::Stopped);
            result
        })?;
        Ok(Self {
            served,
            farm,
            started,
            address,
            store,
            coordinator: sender,
            thread: Mutex::new(Some(thread)),
        })
    }

    /// The JSON-RPC reply to one request. The caller limits its size: a rig's are under 32 KiB.
    pub fn answer(&self, request: &[u8]) -> String {
        self.reply(request, None)
    }

    /// As [`answer`](Self::answer), for a request from this address. A rig that gives no name is
    /// listed by it.
    pub fn answer_from(&self, request: &[u8], address: &str) -> String {
        self.reply(request, Some(address))
    }

    /// Its state now, and its rigs'.
    pub fn status(&self) -> RelayStatus {
        let served = lock(&self.served);
        let (work, trouble, blocks) = (served.work(), served.trouble.clone(), served.counts);
        drop(served);
        let uptime = self.started.elapsed();
        let rigs = lock(&self.farm).status(work.is_ok(), uptime);
        let sum = |rate: fn(&RigStatus) -> Option<f64>| {
            let ours = rigs
                .iter()
                .filter(|it| matches!(it.state, RigState::Mining | RigState::Waiting));
            ours.filter_map(rate).fold(0.0, |sum, rate| sum + rate)
        };
        let (waiting, work) = (work.as_ref().err().copied(), work.ok().flatten());
        let rate = sum(|rig| rig.reported_rate.or(Some(rig.measured_rate)));
        let (expected_block_seconds, expected_coins_per_day) = Work::outlook(work.as_ref(), rate);
        RelayStatus {
            uptime_seconds: uptime.as_secs_f64(),
            work,
            waiting,
            trouble,
            measured_rate: rigs.iter().fold(0.0, |sum, rig| sum + rig.measured_rate),
            reported_rate: sum(|rig| rig.reported_rate),
            expected_block_seconds,
            expected_coins_per_day,
            blocks,
            rigs,
        }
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
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.stop();
    }
}
