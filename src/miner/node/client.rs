//! What a miner asks of a source, whichever protocol the source speaks.

use crate::Digest;
use crate::miner::block::{Form, Parcel};
use crate::miner::failure::Answer;
use crate::miner::policy::{Poll, Ruling, Tip};
use crate::neptune::network::Network;
use std::time::Duration;

/// How long to wait for the answer to a submitted block. It is long, because a node verifies the
/// block's proof before it answers.
pub(super) const SUBMIT_TIMEOUT: Duration = Duration::from_secs(60);
/// The most bytes that a reply may have.
pub(super) const MAX_REPLY: u64 = 64 << 20;

/// Opens a new connection to one source, each time that it is called.
pub(crate) type Connect = Box<dyn Fn() -> Answer<Box<dyn Client>> + Send>;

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
