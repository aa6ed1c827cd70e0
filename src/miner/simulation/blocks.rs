//! Every block and proposal of a history. This is the truth that the miners' beliefs are checked
//! against.

use super::threads::{now, wall_clock};
use crate::miner::block::header_of;
use crate::neptune::whole_block::proof_digest;
use crate::neptune::{Template, json};
use crate::{Digest, Element};
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

/// The chain has this many blocks before the history begins, for rigs to ask about.
pub(super) const FIRST_HEIGHT: u64 = 100;

/// A made-up digest. Digests of different kinds, which are listed below, never collide.
pub(super) fn numbered(kind: u64, number: usize) -> Digest {
    Digest([number as u64, kind, 0, 0, 0].map(Element::new))
}

const RIVAL: u64 = 1;
const ANCIENT: u64 = 2;
const BODY: u64 = 3;
pub(super) const ADDRESS: u64 = 4;
pub(super) const NONCE: u64 = 5;

pub(super) struct ModelBlock {
    pub(super) hash: Digest,
    /// The parent's index in [`BlockTree::all`]. The simulation names every block by that index.
    pub(super) parent: usize,
    pub(super) height: u64,
    pub(super) work: u128,
    /// The block's proposal, if one of our rigs found it.
    pub(super) proposal: Option<Arc<ModelProposal>>,
    /// Whether it has another header than its proposal had.
    pub(super) is_restamped: bool,
    /// The machine that found it, if that is one of ours.
    pub(super) finder: Option<usize>,
    /// The digest of its further proof, if it has one.
    pub(super) further_proof: Option<Digest>,
    /// Whether it has ever been a node's tip.
    pub(super) was_adopted: bool,
    /// Whether any node or relay has refused it.
    pub(super) was_refused: bool,
}

/// A real block and puzzle, small enough to solve in a few guesses.
pub(super) struct ModelProposal {
    pub(super) serial: usize,
    pub(super) parent: usize,
    pub(super) difficulty: u128,
    pub(super) block: Box<RawValue>,
    pub(super) parent_header: Box<RawValue>,
    pub(super) template: Template,
    pub(super) composed: Duration,
}

impl ModelProposal {
    /// Whether our own composer made it, so that a prover's service can make further proofs of it.
    pub(super) fn is_ours(&self) -> bool {
        !self.serial.is_multiple_of(3)
    }

    /// Whether the proof's digest in the puzzle is the one that the miner would compute.
    pub(super) fn follows_known_rules(&self) -> bool {
        self.template.proof_digest() == proof_digest(&[Element::new(self.serial as u64)])
    }
}

pub(super) struct BlockTree {
    pub(super) all: Vec<ModelBlock>,
    places: HashMap<Digest, usize>,
    proposals: Vec<Arc<ModelProposal>>,
}

impl std::ops::Index<usize> for BlockTree {
    type Output = ModelBlock;

    fn index(&self, block: usize) -> &ModelBlock {
        &self.all[block]
    }
}

impl BlockTree {
    pub(super) fn new() -> Self {
        let hash = numbered(RIVAL, 0);
        let first = ModelBlock {
            hash,
            parent: 0,
            height: FIRST_HEIGHT,
            work: 0,
            proposal: None,
            finder: None,
            is_restamped: false,
            further_proof: None,
            was_adopted: true,
            was_refused: false,
        };
        Self {
            all: vec![first],
            places: [(hash, 0)].into(),
            proposals: Vec::new(),
        }
    }

    pub(super) fn place(&self, hash: Digest) -> usize {
        *self.places.get(&hash).expect("nobody has mined this block")
    }

    pub(super) fn add_rival(&mut self, parent: usize, difficulty: u128) -> usize {
        self.add(numbered(RIVAL, self.all.len()), parent, difficulty)
    }

    /// Adds a block that solves this template, which is a variant of one of the proposals.
    pub(super) fn add_ours(&mut self, hash: Digest, template: &Template) -> usize {
        let proposal = Arc::clone(self.proposal_with_body(template.body_digest()));
        let block = self.add(hash, proposal.parent, proposal.difficulty);
        self.all[block].is_restamped = template.pow_path() != proposal.template.pow_path();
        let is_further = |digest: &Digest| *digest != proposal.template.proof_digest();
        self.all[block].further_proof = Some(template.proof_digest()).filter(is_further);
        self.all[block].proposal = Some(proposal);
        block
    }

    fn add(&mut self, hash: Digest, parent: usize, difficulty: u128) -> usize {
        self.places.insert(hash, self.all.len());
        self.all.push(ModelBlock {
            hash,
            parent,
            height: self[parent].height + 1,
            work: self[parent].work + difficulty,
            proposal: None,
            finder: None,
            is_restamped: false,
            further_proof: None,
            was_adopted: false,
            was_refused: false,
        });
        self.all.len() - 1
    }

    /// The block at this height on the chain that ends with `block`. It is `None` above that block,
    /// and below [`FIRST_HEIGHT`].
    pub(super) fn ancestor(&self, mut block: usize, height: u64) -> Option<usize> {
        while self[block].height > height.max(FIRST_HEIGHT) {
            block = self[block].parent;
        }
        (self[block].height == height).then_some(block)
    }

    pub(super) fn hash_at(&self, tip: usize, height: u64) -> Option<Digest> {
        match height < FIRST_HEIGHT {
            true => Some(numbered(ANCIENT, height as usize)),
            false => self.ancestor(tip, height).map(|block| self[block].hash),
        }
    }

    /// How many of our blocks have this parent.
    pub(super) fn count_ours_on(&self, parent: usize) -> usize {
        let ours = self.all.iter().filter(|block| block.proposal.is_some());
        ours.filter(|block| block.parent == parent).count()
    }

    /// Finds a proposal by its body's digest, whose first element is the proposal's serial number.
    pub(super) fn proposal_with_body(&self, body: Digest) -> &Arc<ModelProposal> {
        &self.proposals[body.0[0].value() as usize]
    }

    pub(super) fn compose(&mut self, parent: usize, difficulty: u128) -> Arc<ModelProposal> {
        let serial = self.proposals.len();
        let ModelBlock {
            hash, height, work, ..
        } = self[parent];
        let timestamp = wall_clock() - 2000;
        let header = header_text(height + 1, hash, timestamp, work + difficulty, difficulty);
        let block = format!(
            r#"{{"kernel":{{"header":{header},"body":{{"transaction_kernel":
            {{"announcements":[],"timestamp":{timestamp}}}}}}},
            "proof":{{"SingleProof":{{"proof":[{serial}]}}}},"serial":{serial}}}"#
        );
        let block: Box<RawValue> = json::parse(&block).unwrap();
        // By the rules, only a child of height 0 may be easier than 6,000. It inherits its difficulty.
        let parent_header = header_text(0, Digest::ZERO, timestamp - 100_000, work, difficulty);
        let template = puzzle(hash, numbered(BODY, serial)).under(&header_of(&block).unwrap());
        let mut template = template.unwrap();
        // One proposal in seven keeps a wrong digest, to stand for a node that hashes its proofs by
        // other rules.
        if serial % 7 != 1 {
            template = template.with_proof_digest(proof_digest(&[Element::new(serial as u64)]));
        }
        self.proposals.push(Arc::new(ModelProposal {
            serial,
            parent,
            difficulty,
            block,
            parent_header: json::parse(&parent_header).unwrap(),
            template,
            composed: now(),
        }));
        Arc::clone(&self.proposals[serial])
    }
}

fn header_text(
    height: u64,
    parent: Digest,
    timestamp: u64,
    work: u128,
    difficulty: u128,
) -> String {
    static PAYEE: LazyLock<String> = LazyLock::new(|| {
        let digest = numbered(ADDRESS, 0);
        format!(r#"{{"receiver_digest":"{digest}","lock_script_hash":"{digest}"}}"#)
    });
    format!(
        r#"{{"version":0,"height":{height},"prev_block_digest":"{parent}","timestamp":{timestamp},
        "pow":null,"cumulative_proof_of_work":[{work},0,0,0,0,0],
        "difficulty":[{difficulty},0,0,0,0],"guesser_receiver_data":{}}}"#,
        *PAYEE
    )
}

/// A puzzle that lacks its header's path and threshold.
fn puzzle(parent: Digest, body: Digest) -> Template {
    let text = format!(
        r#"{{"pow_mast_paths":{{"pow":["{body}","{body}","{body}"],"header":["{body}","{body}"],
        "kernel":["{body}"]}},"threshold":"{body}","total_guesser_reward":1,
        "prev_block":"{parent}","lustration_status":null,"version":0}}"#
    );
    Template(json::parse(&text).unwrap())
}
