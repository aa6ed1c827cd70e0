//! What the policy hears, and what it orders.

use super::Chain;
use crate::Digest;
use crate::miner::node::{Failure, Network};
use crate::miner::{Event, FoundBlock, Waiting};
use crate::neptune::Pow;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::sync::Arc;

/// What goes back to a source beside the proof of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    /// The name of a block that one node keeps until it restarts.
    Id,
    /// A whole block, for any node's tarpc port.
    Tarpc,
    /// A whole block, for any node's JSON-RPC port.
    JsonRpc,
    /// A relay's name for a block, which any relay that has served it knows.
    Ticket,
    /// Nothing goes back.
    Demo,
}

impl Form {
    pub(crate) fn is_whole(self) -> bool {
        matches!(self, Self::Tarpc | Self::JsonRpc)
    }
}

/// A proposal, as far as the policy needs to know it.
#[derive(Clone, Debug)]
pub(crate) struct Offer<P> {
    /// Names it, the same in every process.
    pub(crate) id: Digest,
    pub(crate) network: Network,
    pub(crate) parent: Digest,
    pub(crate) height: u64,
    pub(crate) reward: f64,
    pub(crate) form: Form,
    pub(crate) bytes: u64,
    /// Whether we can give it other timestamps.
    pub(crate) can_restamp: bool,
    pub(crate) proposal: P,
}

/// A source's answer to "what is there to mine?".
#[derive(Clone, Debug)]
pub(crate) struct Poll<P> {
    pub(crate) offer: Result<Offer<P>, Waiting>,
    /// It is a relay whose own node has failed.
    pub(crate) is_cut_off: bool,
    /// Why blocks from this offer may be worthless.
    pub(crate) doubt: Option<Arc<str>>,
}

/// What a source did with a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// It found the block valid. That does not yet put it on the chain.
    Taken,
    /// It found the block invalid, and this is all that is known of why.
    Invalid(String),
    /// It does not have the proposal that the block names.
    Unknown(String),
    /// No answer came, or its tip was not the block's parent.
    Lost,
}

/// News of one source. A source reports only changes, but everything anew after a failure.
#[derive(Clone, Debug)]
pub(crate) enum Report<P> {
    /// Its chain, and the form of other sources' blocks that it takes.
    Chain(Arc<Chain>, Option<Form>),
    /// It follows the report of the chain that it extends.
    Poll(Poll<P>),
    /// Every `Send` gets one. Any but `Lost` follows a report of the chain as it was afterwards.
    Verdict(Digest, Verdict),
    Failure(Failure),
}

/// Who chose a block's timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stamp {
    Composer,
    Ours,
    Relay,
}

/// All that it takes to send a found block.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parcel {
    pub(crate) hash: Digest,
    pub(crate) parent: Digest,
    /// The name of the source that offered it.
    pub(crate) source: Option<String>,
    pub(crate) form: Form,
    pub(crate) stamp: Stamp,
    pub(crate) pow: Pow,
    /// The block in that form.
    pub(crate) block: Box<RawValue>,
}

/// An offer that is to be mined.
#[derive(Clone, Debug)]
pub(crate) struct Assignment<P> {
    pub(crate) source: usize,
    /// Counts the offers of that source, so that equal numbers mean the very same one.
    pub(super) serial: u64,
    pub(crate) offer: Offer<P>,
    /// Whether to give it timestamps of our own, starting now.
    pub(crate) restamps: bool,
    pub(super) doubt: Option<Arc<str>>,
}

impl<P> Assignment<P> {
    pub(super) fn is_same(&self, other: &Self) -> bool {
        let key = |it: &Self| (it.source, it.serial, it.restamps);
        key(self) == key(other) && self.doubt == other.doubt
    }
}

#[derive(Debug)]
pub(crate) enum Action<P> {
    Emit(Event),
    /// Replaces the work of the devices, or of a relay's rigs.
    Mine(Result<Assignment<P>, Waiting>),
    /// Writes a block's record durably, and with it a parcel if there is one.
    SaveBlock(FoundBlock, Option<Arc<Parcel>>),
    /// No node can take this block any more.
    DropParcel(Digest),
    /// Sends a block to this source, as soon as that answers.
    Send(usize, Arc<Parcel>),
    /// Has every source's chain include these heights, however deep they are.
    Watch(Vec<u64>),
    /// A relay is about to serve this offer, and must honour it until `DropOffer`.
    KeepOffer(Offer<P>),
    DropOffer(Digest),
}
