//! The Neptune nodes, and the rival miners beyond them.

use super::blocks::{BlockTree, ModelProposal};
use super::dice::Dice;
use super::threads::now;
use crate::miner::block::Form;
use std::sync::Arc;
use std::time::Duration;

#[derive(Default)]
pub(super) struct NodeFaults {
    pub(super) is_down: bool,
    /// The node hears nothing from the other nodes, and tells them nothing.
    is_stuck: bool,
    has_no_composer: bool,
    pub(super) is_unreadable: bool,
    /// A proposal takes seconds to fetch. Other calls are as quick as ever.
    pub(super) is_slow_to_fetch: bool,
    /// The node refuses every block, as when its rules have changed.
    refuses_all: bool,
    /// It refuses restamped blocks, as when its clock is behind.
    refuses_stamps: bool,
    refuses_further_proofs: bool,
}

impl NodeFaults {
    /// Each fault, with the mean seconds between its spells in a storm.
    fn each(&mut self) -> [(&mut bool, usize); 8] {
        [
            (&mut self.is_down, 40),
            (&mut self.is_stuck, 25),
            (&mut self.has_no_composer, 40),
            (&mut self.is_unreadable, 70),
            (&mut self.is_slow_to_fetch, 20),
            (&mut self.refuses_all, 120),
            (&mut self.refuses_stamps, 60),
            (&mut self.refuses_further_proofs, 60),
        ]
    }
}

pub(super) struct ModelNode {
    /// The form of its own proposals. A node that gives ids also takes `Tarpc` blocks.
    pub(super) form: Form,
    /// Only a JSON-RPC node can lack this or the next. One that gives no work with its tip stands
    /// for a relay of early 0.1.0.
    pub(super) has_archive: bool,
    pub(super) gives_work: bool,
    pub(super) tip: usize,
    pub(super) proposal: Option<Arc<ModelProposal>>,
    /// The numbers of the proposals whose ids it has given since it started.
    pub(super) exported: Vec<usize>,
    /// Blocks that it has taken, each with the time at which it will have put it on its chain.
    queue: Vec<(usize, Duration)>,
    pub(super) faults: NodeFaults,
}

impl ModelNode {
    fn new(dice: &mut Dice) -> Self {
        let form = dice.pick(&[Form::Tarpc, Form::Tarpc, Form::Id, Form::JsonRpc]);
        Self {
            form,
            has_archive: form != Form::JsonRpc || dice.one_in(2),
            gives_work: form != Form::JsonRpc || dice.one_in(2),
            tip: 0,
            proposal: None,
            exported: Vec::new(),
            queue: Vec::new(),
            faults: NodeFaults::default(),
        }
    }

    pub(super) fn takes(&self) -> Form {
        match self.form {
            Form::Id => Form::Tarpc,
            form => form,
        }
    }
}

pub(super) struct ModelNetwork {
    pub(super) blocks: BlockTree,
    pub(super) nodes: Vec<ModelNode>,
    /// The heaviest block that has been announced.
    pub(super) best: usize,
    /// The greatest height that any node's tip has had.
    pub(super) highest: u64,
    /// The greatest height of a tip that a node then left for another fork.
    pub(super) highest_fork: u64,
}

/// Blocks differ in their work, so that height does not decide between forks.
fn any_difficulty(dice: &mut Dice) -> u128 {
    2 + dice.below(5) as u128
}

impl ModelNetwork {
    pub(super) fn new(dice: &mut Dice) -> Self {
        let blocks = BlockTree::new();
        Self {
            nodes: (0..=dice.below(3)).map(|_| ModelNode::new(dice)).collect(),
            best: 0,
            highest: blocks[0].height,
            highest_fork: 0,
            blocks,
        }
    }

    /// Whether a node would take one of our blocks now, sent in this form.
    pub(super) fn would_take(&self, node: usize, block: usize, form: Form) -> bool {
        let node = &self.nodes[node];
        let block = &self.blocks[block];
        let serial = block.proposal.as_ref().unwrap().serial;
        let knows_it = form == node.takes() || form == Form::Id && node.exported.contains(&serial);
        let refuses = node.faults.refuses_all
            || node.faults.refuses_stamps && block.is_restamped
            || node.faults.refuses_further_proofs && block.further_proof.is_some();
        !node.faults.is_down && node.tip == block.parent && knows_it && !refuses
    }

    /// The node has found this block valid, and will have it as its tip in a moment.
    pub(super) fn queue(&mut self, node: usize, block: usize, dice: &mut Dice) {
        self.nodes[node]
            .queue
            .push((block, now() + dice.millis(0, 600)));
    }

    /// A rival's block reaches this node before any other, and will be its tip in a moment.
    pub(super) fn queue_rival(&mut self, node: usize, dice: &mut Dice) {
        let block = self
            .blocks
            .add_rival(self.nodes[node].tip, any_difficulty(dice));
        self.queue(node, block, dice);
    }

    /// Makes a rival's new block this node's tip at once.
    pub(super) fn move_tip(&mut self, node: usize, dice: &mut Dice) {
        let block = self
            .blocks
            .add_rival(self.nodes[node].tip, any_difficulty(dice));
        self.adopt(node, block);
    }

    /// Once a second in a storm, faults come and go, and rivals mine: on the best chain, on a fork,
    /// or on a stuck node's.
    pub(super) fn storm(&mut self, dice: &mut Dice) {
        for node in &mut self.nodes {
            for (fault, rarity) in node.faults.each() {
                dice.flicker(fault, rarity);
            }
        }
        if dice.one_in(12) {
            // How far below the best block the rivals start, and how many blocks they add.
            let shapes = [(0, 1), (0, 1), (1, 1), (1, 1), (1, 2), (3, 4), (0, 18)];
            let (back, count) = dice.pick(&shapes);
            let mut block = self.best;
            for _ in 0..back {
                block = self.blocks[block].parent;
            }
            for _ in 0..count {
                block = self.blocks.add_rival(block, any_difficulty(dice));
            }
            self.announce(block);
        }
        let node = dice.below(self.nodes.len());
        if self.nodes[node].faults.is_stuck && dice.one_in(15) {
            self.move_tip(node, dice);
        }
    }

    /// Ends the faults, but for those that `stays` picks.
    pub(super) fn heal(&mut self, mut stays: impl FnMut() -> bool) {
        for node in &mut self.nodes {
            for (fault, _) in node.faults.each() {
                *fault &= stays();
            }
        }
    }

    /// Rivals take the best chain this many blocks past every block that anyone has mined.
    pub(super) fn outgrow_everything(&mut self, blocks: u64, dice: &mut Dice) {
        let all = self.blocks.all.iter();
        let height = all.clone().map(|block| block.height).max().unwrap() + blocks;
        let work = all.map(|block| block.work).max().unwrap();
        while self.blocks[self.best].height < height || self.blocks[self.best].work <= work {
            self.best = self.blocks.add_rival(self.best, any_difficulty(dice));
        }
    }

    /// Nodes adopt blocks, pass them on and compose. It is called five times a second.
    pub(super) fn advance(&mut self, is_stormy: bool, dice: &mut Dice) {
        for index in 0..self.nodes.len() {
            let node = &mut self.nodes[index];
            if node.faults.is_down {
                node.proposal = None;
                node.exported.clear();
                node.queue.clear();
                continue;
            }
            let is_stuck = node.faults.is_stuck;
            for (block, _) in Vec::from_iter(node.queue.extract_if(.., |(_, at)| *at <= now())) {
                if self.blocks[block].parent == self.nodes[index].tip {
                    self.adopt(index, block);
                }
            }
            if !is_stuck && (!is_stormy || dice.one_in(6)) {
                self.announce(self.nodes[index].tip);
                self.adopt(index, self.best);
            }
            self.compose(index, is_stormy, dice);
        }
    }

    fn announce(&mut self, block: usize) {
        if self.blocks[block].work > self.blocks[self.best].work {
            self.best = block;
        }
    }

    fn adopt(&mut self, node: usize, block: usize) {
        let node = &mut self.nodes[node];
        let old = &self.blocks[node.tip];
        if self.blocks[block].work <= old.work {
            return;
        }
        if self.blocks.ancestor(block, old.height) != Some(node.tip) {
            self.highest_fork = self.highest_fork.max(old.height);
        }
        self.blocks.all[block].was_adopted = true;
        self.highest = self.highest.max(self.blocks[block].height);
        node.tip = block;
        node.proposal = None;
        node.exported.clear();
    }

    fn compose(&mut self, index: usize, is_stormy: bool, dice: &mut Dice) {
        let node = &self.nodes[index];
        let is_due = match node.proposal {
            Some(_) => is_stormy && dice.one_in(10),
            None => !is_stormy || dice.one_in(4),
        };
        if !is_due || node.faults.has_no_composer {
            return;
        }
        // It may get the proposal that another node has.
        let tip = node.tip;
        let peers = self.nodes[dice.below(self.nodes.len())].proposal.clone();
        let peers = peers.filter(|it| it.parent == tip && node.proposal.is_none());
        let proposal = peers.unwrap_or_else(|| self.blocks.compose(tip, any_difficulty(dice)));
        self.nodes[index].proposal = Some(proposal);
    }
}
