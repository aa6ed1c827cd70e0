//! What a miner asks of a source, whichever protocol that speaks.

use super::jsonrpc::{Http, JsonRpc};
use super::tarpc::{NodeMemory, Tarpc};
use super::{Address, Answer, Node};
use crate::Digest;
use crate::miner::block::{Form, Parcel};
use crate::miner::policy::{Poll, Tip, Verdict};
use crate::miner::runtime::Runtime;
use crate::miner::shares::Reporter;
use crate::miner::timers::Timers;
use crate::neptune::network::Network;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// One connection to a source of work: a node, a relay or the demo. After a failure it is dropped.
///
/// Only [`poll`](Self::poll) may move megabytes or make many calls. Connecting and the rest must be
/// quick, as a found block waits for them.
pub(crate) trait Client: Send {
    fn network(&self) -> Network;

    /// The form in which it takes blocks that other sources offered, if that is known.
    fn takes(&self) -> Option<Form>;

    /// How long to rest between polls.
    fn pace(&self) -> Duration;

    fn tip(&mut self) -> Answer<Tip>;

    /// The hash of the chain's block at a height, if it can say.
    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>>;

    /// The proposal that extends the tip that it last gave. An unchanged one is the same `Arc`.
    fn poll(&mut self, tip: Tip) -> Answer<Poll>;

    fn submit(&mut self, parcel: &Parcel) -> Answer<Verdict>;
}

/// All that it takes to connect to one source, again and again.
pub(crate) struct Dialer {
    pub(crate) node: Node,
    /// Empty to pay whom the source pays.
    pub(super) addresses: Arc<[Address]>,
    pub(super) timers: Timers,
    pub(super) runtime: Arc<dyn Runtime>,
    /// Only a rig has one.
    pub(super) reporter: Option<Arc<Reporter>>,
    pub(super) memory: Arc<Mutex<NodeMemory>>,
}

impl Dialer {
    pub(crate) fn new(
        node: Node,
        addresses: Arc<[Address]>,
        timers: Timers,
        runtime: Arc<dyn Runtime>,
        reporter: Option<Arc<Reporter>>,
    ) -> Self {
        let memory = NodeMemory::new(Arc::clone(&addresses));
        Self {
            node,
            addresses,
            timers,
            runtime,
            reporter,
            memory: Arc::new(Mutex::new(memory)),
        }
    }

    /// Connects over the real network.
    pub(crate) fn connect(&self) -> Answer<Box<dyn Client>> {
        Ok(match self.node.is_http() {
            true => Box::new(JsonRpc::connect(self, Http::new(&self.node))?),
            false => Box::new(Tarpc::connect(self)?),
        })
    }
}
