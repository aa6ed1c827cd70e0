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
    /// No node: the recorded puzzle, at a difficulty that gives a block every second or two.
    /// Its blocks are worth nothing.
    pub fn demo() -> Self {
        Self(None)
    }

    /// Real blocks, for these nodes.
    pub fn nodes(nodes: Nodes) -> Self {
        Self(Some(nodes))
    }
}

/// The nodes to mine for, and on what terms.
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
    /// Of how many blocks the further proofs are kept.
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
    /// Nodes in order of preference. With none, it is [`Node::default`].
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

    /// Pays this address, not the node's or the relay's own.
    pub fn address(self, address: Address) -> Self {
        self.addresses([address])
    }

    /// Pays each block to one of these addresses, in place of any given before. Sixteen make a
    /// guess an eighth cheaper than one does. A repeated one counts once, and a rig or a relay
    /// refuses to start with over 256.
    pub fn addresses(mut self, addresses: impl IntoIterator<Item = Address>) -> Self {
        self.addresses = addresses.into_iter().collect();
        self
    }

    /// Bearer tokens for the relays that have no [token](Node::token) of their own, in place of
    /// any given before. Each such relay is offered the first eight in turn, until it takes one.
    pub fn tokens(mut self, tokens: impl IntoIterator<Item = String>) -> Self {
        self.tokens = tokens.into_iter().collect();
        self
    }

    /// Skips proposals that pay fewer coins than this.
    pub fn min_reward(mut self, coins: f64) -> Self {
        self.min_reward = coins;
        self
    }

    /// Keeps found blocks in this folder, so that they are sent even after a crash, and with them
    /// their [history](super::FoundBlock::all). A relay also keeps up to 1 GiB of proposals there.
    /// Several rigs and relays may share it. Without one, nothing is written, and no
    /// [further proofs](super::Proofs) are fetched, as each must first be kept there.
    pub fn state_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(folder.into());
        self
    }

    /// Names the logbook in the state folder, which keeps the [history](super::History) of the rate,
    /// the shares, the luck and a relay's rigs for the next run. Relays that share a folder need a
    /// name each, and so do rigs of one name. The default is `relay`, or `rig` and the rig's name.
    pub fn logbook(mut self, name: impl Into<String>) -> Self {
        self.logbook = Some(name.into());
        self
    }

    /// For the tests of the program, and not stable interface.
    #[doc(hidden)]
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
