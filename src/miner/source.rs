//! Where puzzles come from: nodes, or a demo.

use super::node::{BlockForm, Network, Proposal, StampedBlock};
use super::timers::Timers;
use super::{Address, Node, Work};
use crate::Digest;
use crate::neptune::Template;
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
    pub(super) address: Option<Address>,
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
            address: None,
            min_reward: 0.0,
            timers: Timers::default(),
        }
    }

    /// Pays this address, not the node's or the relay's own. Over tarpc, it also lets blocks be
    /// restamped and survive a restart of the node.
    pub fn address(mut self, address: Address) -> Self {
        self.address = Some(address);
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

/// A block to mine, and the index of the node that offered it.
pub(super) struct Job {
    pub(super) stamped_block: StampedBlock,
    pub(super) node: usize,
}

impl Job {
    pub(super) fn parent(&self) -> Digest {
        self.stamped_block.template.parent()
    }

    pub(super) fn describe(&self, node: Option<&Node>) -> Work {
        let template = &self.stamped_block.template;
        Work {
            node: node.map(Node::to_string),
            height: self.stamped_block.proposal.height,
            parent: template.parent(),
            difficulty: template.difficulty(),
            reward: template.reward(),
            restamped: self.stamped_block.restamped(),
        }
    }

    /// The demo's job, at about this difficulty.
    pub(super) fn demo(difficulty: f64) -> Arc<Self> {
        let difficulty = NonZeroU128::new(difficulty as u128).unwrap_or(NonZeroU128::MIN);
        let proposal = Arc::new(Proposal {
            template: Template::example().with_difficulty(difficulty),
            network: Network::RegTest,
            height: 0,
            form: BlockForm::Id(Digest::ZERO),
            stamper: Ok(None),
        });
        let stamped_block = proposal.at(None);
        Arc::new(Self {
            stamped_block,
            node: 0,
        })
    }
}
