//! The blocks, the nodes and the network between them, as they truly are.

use super::OldFault;
use super::client::Desk;
use crate::miner::policy::{Form, Stamp, Tip};
use crate::{Digest, Element};
use std::sync::Arc;

/// SplitMix64.
pub(super) struct Dice(pub(super) u64);

impl Dice {
    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }

    pub(super) fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    /// Turns a fault on once in `rarity` seconds, and off again after about ten.
    pub(super) fn flicker(&mut self, fault: &mut bool, rarity: usize) {
        *fault ^= self.one_in(if *fault { 10 } else { rarity });
    }

    /// Whether a fault stays, which one in `keep` does. With 1 none does.
    pub(super) fn spares(&mut self, keep: usize) -> bool {
        self.below(keep) == 1
    }

    /// One or more of the choices, in any order.
    pub(super) fn some_of<T: Copy>(&mut self, choices: &[T]) -> Vec<T> {
        let (mut left, count) = (choices.to_vec(), 1 + self.below(choices.len().min(3)));
        (0..count)
            .map(|_| left.swap_remove(self.below(left.len())))
            .collect()
    }
}

/// Blocks and proposals are numbered, and a hash is that number.
pub(super) fn hash(number: usize) -> Digest {
    let mut digest = Digest::ZERO;
    digest.0[0] = Element::new(number as u64);
    digest
}

pub(super) fn number(hash: Digest) -> usize {
    hash.0[0].value() as usize
}

pub(super) struct ModelProposal {
    pub(super) id: usize,
    pub(super) node: usize,
    pub(super) parent: usize,
    pub(super) form: Form,
}

pub(super) struct ModelBlock {
    pub(super) parent: usize,
    pub(super) height: u64,
    pub(super) work: u128,
    /// If it is ours: its proposal, and whether it has another timestamp than that.
    pub(super) source: Option<(Arc<ModelProposal>, bool)>,
    /// Whether it has ever been a node's tip, and whether anyone has refused it.
    pub(super) was_adopted: bool,
    pub(super) was_refused: bool,
}

#[derive(Default)]
pub(super) struct Faults {
    pub(super) is_down: bool,
    /// It hears nothing from the network, and tells it nothing.
    pub(super) is_stuck: bool,
    pub(super) has_no_composer: bool,
    pub(super) is_unreadable: bool,
    /// Its rules have changed, or its clock is behind.
    pub(super) refuses_all: bool,
    pub(super) refuses_stamps: bool,
}

pub(super) struct ModelNode {
    pub(super) tip: usize,
    /// The form of its own proposals. A node that gives ids also takes `Tarpc` blocks.
    pub(super) form: Form,
    pub(super) proposal: Option<Arc<ModelProposal>>,
    /// The ids that it has given since it started.
    pub(super) exported: Vec<usize>,
    /// Blocks that it has taken, and is yet to put on its chain.
    pub(super) queue: Vec<usize>,
    pub(super) faults: Faults,
}

impl ModelNode {
    pub(super) fn takes(&self) -> Form {
        if self.form == Form::Id {
            Form::Tarpc
        } else {
            self.form
        }
    }
}

pub(super) struct World {
    pub(super) dice: Dice,
    pub(super) now: u64,
    pub(super) is_stormy: bool,
    pub(super) blocks: Vec<ModelBlock>,
    /// The heaviest block that the network has seen.
    pub(super) best: usize,
    pub(super) nodes: Vec<ModelNode>,
    /// What each running relay shows its rigs, and every proposal that each has ever served.
    pub(super) desks: Vec<Option<Desk>>,
    pub(super) served: Vec<(usize, usize)>,
    proposals: usize,
    /// The greatest height that any node has had, and that of any fork which then lost.
    pub(super) highest: u64,
    pub(super) highest_fork: u64,
    pub(super) fault: Option<OldFault>,
    pub(super) is_printed: bool,
    /// How many fates of each kind were reported, and how many machines crashed.
    pub(super) tally: [u64; 5],
}

impl World {
    pub(super) fn new(mut dice: Dice, fault: Option<OldFault>, is_printed: bool) -> Self {
        let node = |dice: &mut Dice| ModelNode {
            tip: 0,
            form: [Form::Tarpc, Form::Tarpc, Form::Id, Form::JsonRpc][dice.below(4)],
            proposal: None,
            exported: Vec::new(),
            queue: Vec::new(),
            faults: Faults::default(),
        };
        let nodes = (0..=dice.below(3)).map(|_| node(&mut dice)).collect();
        let genesis = ModelBlock {
            parent: 0,
            height: 0,
            work: 0,
            source: None,
            was_adopted: true,
            was_refused: false,
        };
        Self {
            dice,
            now: 0,
            is_stormy: false,
            blocks: vec![genesis],
            best: 0,
            nodes,
            desks: Vec::new(),
            served: Vec::new(),
            proposals: 0,
            highest: 0,
            highest_fork: 0,
            fault,
            is_printed,
            tally: [0; 5],
        }
    }

    /// A new block that nobody has seen yet. Its work varies, so height does not decide forks.
    pub(super) fn mine(
        &mut self,
        parent: usize,
        source: Option<(Arc<ModelProposal>, bool)>,
    ) -> usize {
        let ModelBlock { height, work, .. } = self.blocks[parent];
        self.blocks.push(ModelBlock {
            parent,
            height: height + 1,
            work: work + 3 + self.dice.below(5) as u128,
            source,
            was_adopted: false,
            was_refused: false,
        });
        self.blocks.len() - 1
    }

    pub(super) fn weight(&self, block: usize) -> (u128, u64) {
        (self.blocks[block].work, self.blocks[block].height)
    }

    pub(super) fn tip(&self, block: usize) -> Tip {
        let (hash, (work, height)) = (hash(block), self.weight(block));
        let work = Some(work);
        Tip { hash, height, work }
    }

    pub(super) fn ancestor(&self, mut block: usize, height: u64) -> Option<usize> {
        while self.blocks[block].height > height {
            block = self.blocks[block].parent;
        }
        (self.blocks[block].height == height).then_some(block)
    }

    /// Whether a node would take one of our blocks now, sent in this form.
    pub(super) fn would_take(&self, node: usize, block: usize, form: Form) -> bool {
        let (model, faults) = (&self.nodes[node], &self.nodes[node].faults);
        let (proposal, is_restamped) = self.blocks[block].source.as_ref().unwrap();
        let knows_it =
            form == model.takes() || form == Form::Id && model.exported.contains(&proposal.id);
        let refuses = faults.refuses_all || faults.refuses_stamps && *is_restamped;
        !faults.is_down && model.tip == proposal.parent && knows_it && !refuses
    }

    pub(super) fn stamp(&self, block: usize, form: Form) -> Stamp {
        match self.blocks[block].source {
            _ if form == Form::Ticket => Stamp::Relay,
            Some((_, true)) => Stamp::Ours,
            _ => Stamp::Composer,
        }
    }

    /// Faults come and go, and rivals mine: on the best chain, on a fork, or on a stuck node's.
    pub(super) fn storm(&mut self) {
        for ModelNode { faults, .. } in &mut self.nodes {
            self.dice.flicker(&mut faults.is_down, 30);
            self.dice.flicker(&mut faults.is_stuck, 25);
            self.dice.flicker(&mut faults.has_no_composer, 60);
            self.dice.flicker(&mut faults.is_unreadable, 50);
            self.dice.flicker(&mut faults.refuses_all, 120);
            self.dice.flicker(&mut faults.refuses_stamps, 80);
        }
        if self.dice.one_in(14) {
            let (back, count) =
                [(0, 1), (0, 1), (0, 1), (1, 1), (1, 2), (3, 4), (0, 18)][self.dice.below(7)];
            let height = self.blocks[self.best].height.saturating_sub(back);
            let parent = self.ancestor(self.best, height).unwrap();
            let block = (0..count).fold(parent, |parent, _| self.mine(parent, None));
            self.announce(block);
        }
        let node = self.dice.below(self.nodes.len());
        if self.nodes[node].faults.is_stuck && self.dice.one_in(20) {
            let block = self.mine(self.nodes[node].tip, None);
            self.adopt(node, block);
        }
    }

    pub(super) fn heal(&mut self, keep: usize) {
        for ModelNode { faults, .. } in &mut self.nodes {
            for fault in [
                &mut faults.is_down,
                &mut faults.is_stuck,
                &mut faults.has_no_composer,
                &mut faults.is_unreadable,
                &mut faults.refuses_all,
                &mut faults.refuses_stamps,
            ] {
                *fault &= self.dice.spares(keep);
            }
        }
    }

    /// Rivals take the best chain this many blocks past every block that anyone has mined.
    pub(super) fn outgrow_everything(&mut self, blocks: u64) {
        let heights = self.blocks.iter().map(|block| block.height);
        let works = self.blocks.iter().map(|block| block.work);
        let (height, work) = (heights.max().unwrap() + blocks, works.max().unwrap());
        while self.blocks[self.best].height < height || self.blocks[self.best].work <= work {
            self.best = self.mine(self.best, None);
        }
    }

    pub(super) fn tick(&mut self) {
        self.now += 1;
        for index in 0..self.nodes.len() {
            let node = &mut self.nodes[index];
            if node.faults.is_down {
                (node.proposal, node.exported, node.queue) = Default::default();
                continue;
            }
            let (tip, is_stuck) = (node.tip, node.faults.is_stuck);
            let queued = std::mem::take(&mut node.queue).into_iter();
            if let Some(block) = queued.into_iter().find(|&it| self.blocks[it].parent == tip) {
                self.adopt(index, block);
            }
            if !is_stuck && (!self.is_stormy || self.dice.one_in(2)) {
                self.announce(self.nodes[index].tip);
                self.adopt(index, self.best);
            }
            self.compose(index);
        }
    }

    fn announce(&mut self, block: usize) {
        if self.blocks[block].work > self.blocks[self.best].work {
            self.best = block;
        }
    }

    fn adopt(&mut self, node: usize, block: usize) {
        let old = self.nodes[node].tip;
        if self.blocks[block].work > self.blocks[old].work {
            if self.ancestor(block, self.blocks[old].height) != Some(old) {
                self.highest_fork = self.highest_fork.max(self.blocks[old].height);
            }
            self.blocks[block].was_adopted = true;
            self.highest = self.highest.max(self.blocks[block].height);
            let node = &mut self.nodes[node];
            (node.tip, node.proposal, node.exported) = (block, None, Vec::new());
        }
    }

    fn compose(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        let is_due = match node.proposal {
            Some(_) => self.is_stormy && self.dice.one_in(5),
            None => !self.is_stormy || self.dice.one_in(2),
        };
        if is_due && !node.faults.has_no_composer {
            self.proposals += 1;
            node.proposal = Some(Arc::new(ModelProposal {
                id: self.proposals,
                node: index,
                parent: node.tip,
                form: node.form,
            }));
        }
    }
}
