//! Where puzzles come from: nodes, or a demo.

use super::node::Tokens;
use super::policy::KeptBounds;
use super::timers::Timers;
use super::{Address, Node};
use crate::neptune::header::HEADERS_AT_ONCE;
use crate::{Error, Result};
use std::path::PathBuf;

/// Where a rig gets its puzzles.
#[derive(Clone, Debug)]
pub struct Source(pub(super) Option<Nodes>);

impl Source {
    /// A source that needs no node. It offers a recorded puzzle, at a difficulty that gives a block
    /// every second or two. Its blocks are worth nothing.
    pub fn demo() -> Self {
        Self(None)
    }

    /// A source of real blocks: these nodes or relays.
    pub fn nodes(nodes: Nodes) -> Self {
        Self(Some(nodes))
    }
}

/// The nodes or relays to mine for, with the addresses to pay and the other settings of real
/// mining.
#[derive(Clone, Debug)]
#[must_use]
pub struct Nodes {
    pub(super) list: Vec<Node>,
    pub(super) addresses: Vec<Address>,
    pub(super) tokens: Tokens,
    pub(super) min_reward: f64,
    pub(super) state_dir: Option<PathBuf>,
    pub(super) logbook: Option<String>,
    pub(super) timers: Timers,
    pub(super) limits: Limits,
}

/// Sizes that no user sets. The simulation has smaller ones, so that its histories reach them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// How many headers of our own a job gets.
    pub(super) headers: usize,
    /// What a relay keeps of the proposals that it has served.
    pub(super) kept: KeptBounds,
    /// How many blocks may have further proofs in the state folder at once.
    pub(super) proof_sets: usize,
}

const LIMITS: Limits = Limits {
    headers: HEADERS_AT_ONCE,
    kept: KeptBounds {
        proposals: 1024,
        bytes: 1 << 30,
        bytes_in_memory: 32 << 20,
    },
    proof_sets: 3,
};

impl Nodes {
    /// Takes the nodes in order of preference. An empty list means [`Node::default`].
    pub fn new(nodes: impl IntoIterator<Item = Node>) -> Self {
        let mut list: Vec<_> = nodes.into_iter().collect();
        if list.is_empty() {
            list.push(Node::default());
        }
        Self {
            list,
            addresses: Vec::new(),
            tokens: Tokens::default(),
            min_reward: 0.0,
            state_dir: None,
            logbook: None,
            timers: Timers::default(),
            limits: LIMITS,
        }
    }

    /// Makes blocks pay this address, and not the node's or the relay's own. It replaces any
    /// addresses given before.
    pub fn address(self, address: Address) -> Self {
        self.addresses([address])
    }

    /// Makes each block pay one of these addresses. They replace any given before.
    ///
    /// Headers that differ only in their address share some hashing, so sixteen addresses make a
    /// guess an eighth cheaper than one address does. A repeated address counts once, and a rig or
    /// a relay refuses to start with over 256.
    pub fn addresses(mut self, addresses: impl IntoIterator<Item = Address>) -> Self {
        self.addresses = addresses.into_iter().collect();
        self
    }

    /// Sets the bearer tokens for relays that have no [token](Node::token) of their own. They
    /// replace any given before. Each such relay is offered the first eight in turn, until it
    /// accepts one.
    pub fn tokens(mut self, tokens: impl IntoIterator<Item = String>) -> Self {
        self.tokens = tokens.into_iter().collect();
        self
    }

    /// Skips proposals that pay fewer coins than this.
    pub fn min_reward(mut self, coins: f64) -> Self {
        self.min_reward = coins;
        self
    }

    /// Sets the state folder. Found blocks are kept there, so that they are sent even after a
    /// crash, and so is their [history](super::FoundBlock::all). A relay also keeps up to 1 GiB of
    /// proposals there. Several rigs and relays may share one folder.
    ///
    /// Without a state folder nothing is written. No [further proofs](super::Proofs) are fetched
    /// either, because each must be on disk before it is mined.
    pub fn state_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(folder.into());
        self
    }

    /// Names the logbook: the file in the state folder that keeps the [history](super::History) of
    /// the rate, the shares, the luck and a relay's rigs for the next run.
    ///
    /// The default is `relay`, or `rig` and the rig's name. So relays that share a folder each need
    /// a name for their logbook, and so do rigs that have the same name.
    pub fn logbook(mut self, name: impl Into<String>) -> Self {
        self.logbook = Some(name.into());
        self
    }

    /// Sets one of the miner's waits, by a name that is not stable interface.
    #[doc(hidden)]
    #[deprecated(
        since = "0.1.1",
        note = "other waits than the miner's own can lose a block"
    )]
    pub fn timer(mut self, name: &str, milliseconds: u16) -> Result<Self> {
        self.timers.set(name, milliseconds)?;
        Ok(self)
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.min_reward.is_nan() || self.min_reward < 0.0 {
            return Err(Error::invalid("the minimum reward must be 0 coins or more"));
        }
        Ok(())
    }
}
