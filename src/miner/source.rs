//! Where puzzles come from: nodes, or a demo.

use super::node::{BlockForm, Network, Proposal, StampedBlock, Variants};
use super::timers::Timers;
use super::{Address, Node, Work};
use crate::Digest;
use crate::neptune::Template;
use std::collections::HashSet;
use std::num::NonZeroU128;
use std::sync::Arc;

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
    pub(super) min_reward: f64,
    pub(super) timers: Timers,
}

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
            min_reward: 0.0,
            timers: Timers::default(),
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
        let mut seen = HashSet::new();
        let is_new = |address: &Address| seen.insert(address.as_str().to_owned());
        self.addresses = addresses.into_iter().filter(is_new).collect();
        self
    }

    /// Skips proposals that pay fewer coins than this.
    pub fn min_reward(mut self, coins: f64) -> Self {
        self.min_reward = coins;
        self
    }

    /// For the tests of the program, and not stable interface.
    #[doc(hidden)]
    pub fn timer(mut self, name: &str, milliseconds: u16) -> crate::Result<Self> {
        self.timers.set(name, milliseconds)?;
        Ok(self)
    }
}

/// Blocks to mine together, and the index of the node that offered them.
pub(super) struct Job {
    /// One or more variants of one proposal.
    pub(super) blocks: Vec<StampedBlock>,
    pub(super) node: usize,
}

impl Job {
    pub(super) fn first(&self) -> &StampedBlock {
        &self.blocks[0]
    }

    pub(super) fn parent(&self) -> Digest {
        self.first().template.parent()
    }

    pub(super) fn describe(&self, node: Option<&Node>) -> Work {
        let template = &self.first().template;
        Work {
            node: node.map(Node::to_string),
            height: self.first().proposal.height,
            parent: template.parent(),
            difficulty: template.difficulty(),
            reward: template.reward(),
            restamped: self.first().restamped(),
            headers: self.blocks.len(),
        }
    }

    /// The demo's job, at about this difficulty.
    pub(super) fn demo(difficulty: f64) -> Arc<Self> {
        let difficulty = NonZeroU128::new(difficulty as u128).unwrap_or(NonZeroU128::MIN);
        let block = |template: Template| {
            let proposal = Proposal {
                template: template.with_difficulty(difficulty),
                network: Network::RegTest,
                height: 0,
                form: BlockForm::Id(Digest::ZERO),
                variants: Variants::None,
            };
            Arc::new(proposal).unchanged()
        };
        let blocks = Template::example_variants(1)
            .into_iter()
            .map(block)
            .collect();
        Arc::new(Self { blocks, node: 0 })
    }
}
