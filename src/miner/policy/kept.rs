//! The proposals that a relay keeps after it has served them.
//!
//! A rig may find a block for a proposal that has since been replaced. To *honour* that rig's
//! ticket, the relay must still have the proposal. This file decides which proposals are kept, and
//! which of those keep their bodies in memory and not only on disk.

use super::Action;
use super::sources::Sources;
use crate::Digest;
use crate::miner::block::Proposal;
use std::collections::VecDeque;
use std::sync::Arc;

/// No bound applies to this many of the newest proposals. Rigs are mining the newest, and some may
/// still be on the one before.
const ALWAYS_WHOLE: usize = 2;

#[derive(Clone, Copy, Debug)]
pub(crate) struct KeptBounds {
    /// The most proposals to keep. Past this, the oldest are dropped.
    pub(crate) proposals: usize,
    /// The most bytes that their bodies may take in all. Past this too, the oldest are dropped.
    pub(crate) bytes: u64,
    /// The most bytes of bodies to keep in memory. Past this, the oldest bodies stay only on disk.
    pub(crate) bytes_in_memory: u64,
}

struct KeptProposal {
    proposal: Arc<Proposal>,
    is_stored: bool,
}

pub(super) struct KeptProposals {
    bounds: KeptBounds,
    /// Oldest first.
    all: VecDeque<KeptProposal>,
}

impl KeptProposals {
    pub(super) fn new(bounds: KeptBounds) -> Self {
        let all = VecDeque::new();
        Self { bounds, all }
    }

    /// Keeps a proposal that is about to be served. Even one that was served before is saved again,
    /// as a relay that shares the folder may have deleted its files.
    pub(super) fn add(&mut self, proposal: &Arc<Proposal>, out: &mut Vec<Action>) {
        self.all.retain(|old| old.proposal.id != proposal.id);
        self.all.push_back(KeptProposal {
            proposal: Arc::clone(proposal),
            is_stored: false,
        });
        out.push(Action::Honour(Arc::clone(proposal)));
        out.push(Action::SaveProposal(Arc::clone(proposal)));
        self.keep_to_bounds(out);
    }

    /// Keeps the proposals of an earlier run, which come oldest first and are older than any other.
    pub(super) fn restore(&mut self, proposals: Vec<Proposal>, out: &mut Vec<Action>) {
        for proposal in proposals.into_iter().rev() {
            if self.all.iter().all(|it| it.proposal.id != proposal.id) {
                let proposal = Arc::new(proposal);
                out.push(Action::Honour(Arc::clone(&proposal)));
                self.all.push_front(KeptProposal {
                    proposal,
                    is_stored: true,
                });
            }
        }
        self.keep_to_bounds(out);
    }

    pub(super) fn hear_stored(&mut self, id: Digest, out: &mut Vec<Action>) {
        if let Some(kept) = self.all.iter_mut().find(|it| it.proposal.id == id) {
            kept.is_stored = true;
        }
        self.keep_to_bounds(out);
    }

    /// Drops a proposal whose body is in neither memory nor the store.
    pub(super) fn hear_lost(&mut self, id: Digest, out: &mut Vec<Action>) {
        self.drop_if(|it| it.id == id && it.body.is_none(), out);
    }

    /// Drops the proposals whose height the heaviest chain has grown past. While a rival is only
    /// the tip, a proposal is kept, as a found block is.
    pub(super) fn drop_buried(&mut self, sources: &Sources, out: &mut Vec<Action>) {
        let is_buried = |proposal: &Proposal| {
            let best = sources.heaviest(proposal.origin.network).next();
            best.is_some_and(|chain| chain.buries(proposal.origin.height))
        };
        self.drop_if(is_buried, out);
    }

    fn drop_if(&mut self, is_dropped: impl Fn(&Proposal) -> bool, out: &mut Vec<Action>) {
        self.all.retain(|kept| {
            let is_dropped = is_dropped(&kept.proposal);
            if is_dropped {
                out.push(Action::DropProposal(kept.proposal.id));
            }
            !is_dropped
        });
    }

    fn keep_to_bounds(&mut self, out: &mut Vec<Action>) {
        let mut bytes = 0u64;
        let mut surplus = 0;
        // Go from the newest to the oldest, adding up sizes. A proposal is within a bound if it and
        // all newer ones together are.
        for (newer, kept) in self.all.iter_mut().rev().enumerate() {
            bytes = bytes.saturating_add(kept.proposal.bytes);
            if newer < ALWAYS_WHOLE {
                continue;
            }
            if newer >= self.bounds.proposals || bytes > self.bounds.bytes {
                out.push(Action::DropProposal(kept.proposal.id));
                surplus += 1;
            } else if bytes > self.bounds.bytes_in_memory
                && kept.is_stored
                && kept.proposal.body.is_some()
            {
                kept.proposal = Arc::new(kept.proposal.without_body());
                out.push(Action::Honour(Arc::clone(&kept.proposal)));
            }
        }
        self.all.drain(..surplus);
    }
}
