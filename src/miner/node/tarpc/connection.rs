//! The state of one connection to a tarpc node, and opening it.

use super::calls::{Call, Token};
use super::memory::{AddressBook, NodeMemory};
use super::wire::Wire;
use crate::Digest;
use crate::miner::block::{NodeClock, Proposal};
use crate::miner::failure::{Answer, Failure};
use crate::miner::lock;
use crate::miner::node::{Address, Dialer};
use crate::miner::policy::Tip;
use crate::miner::runtime::Runtime;
use crate::miner::timers::Timers;
use crate::neptune::network::Network;
use serde_json::value::RawValue;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Whom blocks are to pay.
#[derive(Clone)]
pub(super) enum Payment {
    /// The addresses that we were given, which have yet to be checked on this connection.
    Unchecked,
    /// The addresses that we were given, once they have been checked.
    Ours,
    /// We were given no address, so blocks pay the node's own. We have yet to find out whether that
    /// is its wallet's newest address.
    Undecided,
    /// The wallet's newest address, in the node's form. Either the node pays that address itself,
    /// or we need whole blocks and so use it anyway.
    Newest(Arc<RawValue>),
    /// The node's own address, which is not its wallet's newest. We cannot name it, so the node
    /// gives puzzles and no whole blocks.
    Unknown,
}

/// The node's tip, with its header as the node wrote it.
pub(super) struct KnownTip {
    pub(super) tip: Tip,
    pub(super) header: Box<RawValue>,
    pub(super) timestamp: u64,
}

/// A proposal, with the name that `BestProposal` gave it.
pub(super) struct NamedProposal {
    pub(super) name: Digest,
    pub(super) proposal: Arc<Proposal>,
}

/// One connection to a node's own RPC port, and what has been learnt on it.
pub(in crate::miner::node) struct Tarpc {
    pub(super) wire: Wire,
    pub(super) name: String,
    pub(super) timers: Timers,
    pub(super) runtime: Arc<dyn Runtime>,
    pub(super) network: Network,
    pub(super) token: Token,
    pub(super) addresses: Arc<[Address]>,
    pub(super) book: Arc<Mutex<AddressBook>>,
    pub(super) memory: Arc<Mutex<NodeMemory>>,
    pub(super) needs_whole_blocks: bool,
    pub(super) payment: Payment,
    pub(super) tip: Option<KnownTip>,
    /// The proposal that was last fetched for the present tip.
    pub(super) in_hand: Option<NamedProposal>,
    /// The name of a proposal that is yet to be fetched, to replace the one in hand.
    pub(super) better: Option<Digest>,
    /// With a proposal in hand, the node is not made to encode a block again before this time.
    pub(super) next_encoding: Duration,
    /// Whether the node had a peer when it was last asked.
    pub(super) has_peers: bool,
    pub(super) next_peer_check: Duration,
    /// Whether the node has our clock. That is assumed if it told us where its cookie is, as only a
    /// node on this machine is asked.
    pub(super) shares_our_clock: bool,
    /// The latest time that the node has shown.
    pub(super) clock: Option<NodeClock>,
}

impl Tarpc {
    pub(in crate::miner::node) fn connect(
        dialer: &Dialer,
        memory: &Arc<Mutex<NodeMemory>>,
    ) -> Answer<Self> {
        let node = &dialer.node;
        let mut wire = Wire::connect(&node.place, dialer.timers.reply).map_err(|error| {
            Failure::passing(format!("cannot connect: {error}; is neptune-core running?"))
        })?;
        let network = wire.call(&Call::Network {})?;
        let cookie = match &node.cookie {
            Some(file) => read_cookie(file)?,
            None => read_cookie(&wire.cookie_hint()?)?,
        };
        let addresses = dialer.credentials.addresses();
        Ok(Self {
            wire,
            name: node.to_string(),
            timers: dialer.timers,
            runtime: Arc::clone(&dialer.runtime),
            network,
            token: Token::Cookie(cookie),
            book: lock(memory).book_of(&addresses),
            needs_whole_blocks: dialer.needs_whole_blocks,
            memory: Arc::clone(memory),
            payment: match addresses.is_empty() {
                true => Payment::Undecided,
                false => Payment::Unchecked,
            },
            addresses,
            tip: None,
            in_hand: None,
            better: None,
            next_encoding: Duration::ZERO,
            has_peers: false,
            next_peer_check: Duration::ZERO,
            shares_our_clock: node.cookie.is_none(),
            clock: None,
        })
    }
}

/// Reads a cookie file, which must have exactly 32 bytes.
fn read_cookie(file: &Path) -> Answer<[u8; 32]> {
    let refuse = |cause: &dyn std::fmt::Display| {
        let file = file.display();
        Failure::passing(format!("cannot read the cookie {file}: {cause}"))
    };
    let mut bytes = Vec::new();
    let read = std::fs::File::open(file).and_then(|file| file.take(33).read_to_end(&mut bytes));
    read.map_err(|error| refuse(&error))?;
    bytes
        .try_into()
        .map_err(|_| refuse(&"it is not 32 bytes long, as the node's .cookie is"))
}
