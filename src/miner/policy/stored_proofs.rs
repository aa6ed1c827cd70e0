//! The further proofs that the state folder has or is about to have, by the block that they prove.
//!
//! A new proof is first `saving`, and becomes `usable` once it is written. When proofs of a newer
//! block come, it leaves memory and is `only_on_disk`.

use super::Action;
use super::sources::Sources;
use crate::Digest;
use crate::miner::block::{FurtherProof, MAX_FURTHER_PROOFS, ProofName, ProvedBlock};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// One block's further proofs, in three lists by where they are.
#[derive(Clone)]
pub(crate) struct BlockProofs {
    block: ProvedBlock,
    /// The proofs that are both on disk and in memory, in the order in which they came. Only these
    /// are mined, so that a found block never depends on reading a file.
    pub(super) usable: Arc<[FurtherProof]>,
    /// The proofs of an earlier run or an earlier block. They are no longer handed out, but a
    /// relay's rigs may still send a block with one.
    only_on_disk: Arc<[Digest]>,
    /// The proofs that are being written, each with the time at which it came.
    saving: Vec<(FurtherProof, Duration)>,
}

impl BlockProofs {
    /// The proof with this name, if it is one of these and is on disk.
    pub(crate) fn find(&self, name: ProofName) -> Option<FurtherProof> {
        if name.block != self.block {
            return None;
        }
        if let Some(usable) = self.usable.iter().find(|it| it.digest == name.digest) {
            return Some(usable.clone());
        }
        let is_on_disk = self.only_on_disk.contains(&name.digest);
        is_on_disk.then(|| FurtherProof::without_words(name.digest))
    }

    /// When the oldest of the proofs that are being written came.
    pub(super) fn saving_since(&self) -> Option<Duration> {
        self.saving.first().map(|(_, since)| *since)
    }

    fn in_memory(&self) -> impl Iterator<Item = Digest> {
        let saving = self.saving.iter().map(|(proof, _)| proof);
        self.usable.iter().chain(saving).map(|proof| proof.digest)
    }

    fn name(&self, digest: Digest) -> ProofName {
        let block = self.block;
        ProofName { block, digest }
    }

    fn forget_on_disk(&mut self, digest: Digest) {
        let others = self.only_on_disk.iter().filter(|&&it| it != digest);
        self.only_on_disk = others.copied().collect();
    }

    fn leave_memory(&mut self) {
        let usable = std::mem::take(&mut self.usable);
        let digests = usable.iter().map(|proof| proof.digest);
        self.only_on_disk = self.only_on_disk.iter().copied().chain(digests).collect();
    }

    fn drop_all(&self, out: &mut Vec<Action>) {
        let digests = self.in_memory().chain(self.only_on_disk.iter().copied());
        out.extend(digests.map(|digest| Action::DropProof(self.name(digest))));
    }
}

pub(super) struct StoredProofs {
    /// Past this many blocks, the oldest one's proofs are dropped.
    most_blocks: usize,
    /// Oldest first. Only the newest block has proofs in memory, as a hundred proofs take 100 MiB.
    blocks: VecDeque<BlockProofs>,
}

impl StoredProofs {
    pub(super) fn new(most_blocks: usize) -> Self {
        Self {
            most_blocks,
            blocks: VecDeque::new(),
        }
    }

    pub(super) fn of(&self, block: ProvedBlock) -> Option<&BlockProofs> {
        self.blocks.iter().find(|it| it.block == block)
    }

    pub(super) fn all(&self) -> Vec<BlockProofs> {
        self.blocks.iter().cloned().collect()
    }

    /// Takes a block's entry out of the list. A block that has none gets an empty entry.
    fn take(&mut self, block: ProvedBlock) -> BlockProofs {
        let place = self.blocks.iter().position(|it| it.block == block);
        let known = place.and_then(|place| self.blocks.remove(place));
        known.unwrap_or_else(|| BlockProofs {
            block,
            usable: Arc::default(),
            only_on_disk: Arc::default(),
            saving: Vec::new(),
        })
    }

    /// Orders that a proof be written, unless it is in memory already or its block has no room for
    /// more. Its block becomes the newest.
    ///
    /// A proof that an earlier run left is written again, as a power cut may have spoiled its file.
    pub(super) fn add(
        &mut self,
        block: ProvedBlock,
        proof: FurtherProof,
        now: Duration,
        out: &mut Vec<Action>,
    ) {
        let mut proofs = self.take(block);
        let digest = proof.digest;
        let count = proofs.in_memory().count() + proofs.only_on_disk.len();
        let has_room = count < MAX_FURTHER_PROOFS || proofs.only_on_disk.contains(&digest);
        let is_new = proofs.in_memory().all(|it| it != digest);
        if let Some(words) = proof.words.clone().filter(|_| has_room && is_new) {
            out.push(Action::SaveProof(proofs.name(digest), words));
            proofs.saving.push((proof, now));
        }
        for older in &mut self.blocks {
            older.leave_memory();
        }
        self.blocks.push_back(proofs);
        self.keep_to_bound(out);
    }

    /// Notes that a proof has been written. It is then usable, if its block is still the newest.
    pub(super) fn hear_stored(&mut self, name: ProofName) {
        let is_newest = self.blocks.back().is_some_and(|it| it.block == name.block);
        let Some(proofs) = self.blocks.iter_mut().find(|it| it.block == name.block) else {
            return;
        };
        let stored = proofs
            .saving
            .extract_if(.., |(proof, _)| proof.digest == name.digest);
        let stored = Vec::from_iter(stored.map(|(proof, _)| proof));
        if stored.is_empty() {
            return;
        }
        proofs.forget_on_disk(name.digest);
        proofs.usable = [&proofs.usable[..], &stored].concat().into();
        if !is_newest {
            proofs.leave_memory();
        }
    }

    /// Forgets a proof whose file proves to be gone or damaged, unless it has come again since.
    pub(super) fn hear_lost(&mut self, name: ProofName, out: &mut Vec<Action>) {
        let proofs = self.blocks.iter_mut().find(|it| it.block == name.block);
        if let Some(proofs) = proofs.filter(|it| it.in_memory().all(|it| it != name.digest)) {
            proofs.forget_on_disk(name.digest);
            out.push(Action::DropProof(name));
        }
    }

    /// Takes up the proofs of earlier runs, which come oldest first and are older than any other.
    pub(super) fn restore(&mut self, names: Vec<ProofName>, out: &mut Vec<Action>) {
        for name in names.into_iter().rev() {
            if self.of(name.block).is_none() {
                let proofs = self.take(name.block);
                self.blocks.push_front(proofs);
            }
            let is_unknown =
                |it: &&mut BlockProofs| it.block == name.block && it.find(name).is_none();
            if let Some(proofs) = self.blocks.iter_mut().find(is_unknown) {
                proofs.only_on_disk = [&proofs.only_on_disk[..], &[name.digest]].concat().into();
            }
        }
        self.keep_to_bound(out);
    }

    /// Drops the proofs of blocks whose height the heaviest chain has grown past. While a rival is
    /// only the tip, they are kept, as a found block is.
    pub(super) fn drop_buried(&mut self, sources: &Sources, out: &mut Vec<Action>) {
        self.blocks.retain(|proofs| {
            let best = sources.heaviest(proofs.block.network).next();
            let is_buried = best.is_some_and(|chain| chain.buries(proofs.block.height));
            if is_buried {
                proofs.drop_all(out);
            }
            !is_buried
        });
    }

    fn keep_to_bound(&mut self, out: &mut Vec<Action>) {
        let surplus = self.blocks.len().saturating_sub(self.most_blocks);
        for oldest in self.blocks.drain(..surplus) {
            oldest.drop_all(out);
        }
    }
}
