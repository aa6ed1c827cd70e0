//! What a miner asks of a source, whichever protocol the source speaks.

use super::jsonrpc::{Http, connect_json_rpc};
use super::tarpc::{NodeMemory, Tarpc};
use super::{Answer, Node, SharedCredentials};
use crate::Digest;
use crate::miner::block::{Form, Parcel};
use crate::miner::policy::{Poll, Ruling, Tip};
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

    /// The form in which this source takes blocks that other sources offered, if that is known.
    fn takes(&self) -> Option<Form>;

    /// How long to rest between polls.
    fn pace(&self) -> Duration;

    fn tip(&mut self) -> Answer<Tip>;

    /// The hash of the chain's block at a height, or `None` if the source cannot say.
    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>>;

    /// Asks what there is to mine on `tip`, which must be the tip that this client last gave. A
    /// proposal that has not changed comes back as the same `Arc`.
    fn poll(&mut self, tip: Tip) -> Answer<Poll>;

    fn submit(&mut self, parcel: &Parcel) -> Answer<Ruling>;

    /// The coins that the node's wallet got for composing the tip that this client last gave, if it
    /// got any. Only a node's tarpc port can say.
    fn composer_reward(&mut self) -> Answer<Option<f64>> {
        Ok(None)
    }
}

/// Everything that is needed to connect to one source. It outlives each connection.
pub(crate) struct Dialer {
    pub(crate) node: Node,
    pub(crate) credentials: Arc<SharedCredentials>,
    pub(crate) timers: Timers,
    pub(crate) runtime: Arc<dyn Runtime>,
    /// Makes a rig's reports to a relay. A relay sends no reports, and has none.
    pub(crate) reporter: Option<Arc<Reporter>>,
    /// True for an open relay, which must write its members' addresses into a header.
    pub(crate) needs_whole_blocks: bool,
    pub(crate) memory: Arc<Mutex<NodeMemory>>,
}

impl Dialer {
    /// Connects over the real network.
    pub(crate) fn connect(&self) -> Answer<Box<dyn Client>> {
        match self.node.is_http() {
            true => connect_json_rpc(self, Http::new(self)),
            false => Ok(Box::new(Tarpc::connect(self)?)),
        }
    }
}
