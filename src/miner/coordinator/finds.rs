//! Turns a *find*, which is a solution and its finder, into a parcel that can be stored and sent.
//! That step is called *sealing*.
//!
//! Sealing needs the proposal's body, and the words of any further proof that was used. A relay may
//! first have to read those from its state folder.

use super::Coordinator;
use crate::Digest;
use crate::miner::block::{FurtherProof, ProofName, Solution};
use crate::miner::policy::{EXIT_PATIENCE, UnsentBlock};
use crate::miner::store::Chore;
use crate::miner::{Event, FoundBlock};
use serde_json::value::RawValue;
use std::sync::Arc;
use std::time::Duration;

/// A solution, and who found it.
pub(in crate::miner) struct Find {
    pub(in crate::miner) solution: Solution,
    pub(in crate::miner) rig: Option<String>,
    /// The index of the device that found it. It is `None` for a find that a relay's rig sent.
    pub(in crate::miner) device: Option<usize>,
}

/// A find that waits for its turn to be sealed, or for a read from the state folder.
pub(super) struct UnsealedFind {
    find: Find,
    /// The proposal's body. It is `None` while that is being read.
    body: Option<Arc<RawValue>>,
    since: Duration,
}

impl UnsealedFind {
    fn lacks_body_of(&self, id: Digest) -> bool {
        self.body.is_none() && self.find.solution.variant.proposal.id == id
    }

    fn unread_proof(&self) -> Option<ProofName> {
        self.find.solution.variant.unread_proof()
    }

    fn is_ready(&self) -> bool {
        self.body.is_some() && self.unread_proof().is_none()
    }
}

impl Coordinator {
    /// Queues a find for sealing, and starts to read what it lacks. A find that is queued already,
    /// or that the policy has no use for, is dropped.
    pub(super) fn take_find(&mut self, find: Find, now: Duration) {
        let hash = find.solution.hash;
        let is_unsealed = self.unsealed.iter().any(|it| it.find.solution.hash == hash);
        if is_unsealed || !self.policy.wants_block(hash) {
            return;
        }
        let variant = &find.solution.variant;
        let body = variant.proposal.body.clone();
        if body.is_none() {
            self.store(Chore::ReadBody(variant.proposal.id));
        }
        if let Some(name) = variant.unread_proof() {
            self.store(Chore::ReadProof(name));
        }
        let since = now;
        self.unsealed.push(UnsealedFind { find, body, since });
    }

    /// Gives a proposal's body to the finds that wait for it, or gives them up if there is none.
    pub(super) fn hear_body(&mut self, id: Digest, body: Option<Arc<RawValue>>) {
        if body.is_none() {
            // When the rig sends the block again, it is told that the proposal is unknown.
            self.policy.hear_lost(id);
            self.give_up(|it| it.lacks_body_of(id), "its proposal");
        }
        for unsealed in self.unsealed.iter_mut().filter(|it| it.lacks_body_of(id)) {
            unsealed.body.clone_from(&body);
        }
    }

    /// Gives a further proof to the finds that wait for it, or gives them up if there is none.
    pub(super) fn hear_proof(&mut self, name: ProofName, proof: Option<FurtherProof>) {
        let lacks_it = |unsealed: &UnsealedFind| unsealed.unread_proof() == Some(name);
        if proof.is_none() {
            self.policy.hear_lost_proof(name);
            self.give_up(lacks_it, "its proof");
        }
        for unsealed in self.unsealed.iter_mut().filter(|it| lacks_it(it)) {
            unsealed.find.solution.variant.proof.clone_from(&proof);
        }
    }

    /// Drops the finds that `is_hopeless` picks, and reports each as lost. `what` names the missing
    /// file for the message.
    fn give_up(&mut self, is_hopeless: impl Fn(&UnsealedFind) -> bool, what: &str) {
        let hopeless = Vec::from_iter(self.unsealed.extract_if(.., |it| is_hopeless(it)));
        for unsealed in hopeless {
            let cause = format!("{what} is no longer in the state folder");
            self.note_loss(&unsealed.find.solution, cause);
        }
    }

    fn note_loss(&mut self, solution: &Solution, cause: String) {
        let hash = solution.hash;
        self.events.push(Event::notice(format!(
            "block {hash} cannot be sent, as {cause}"
        )));
        self.overseer.note_loss(UnsentBlock {
            height: solution.variant.proposal.origin.height,
            hash,
            cause,
        });
    }

    pub(super) fn has_find_to_seal(&self) -> bool {
        self.unsealed.iter().any(UnsealedFind::is_ready)
    }

    /// Seals the oldest find that is ready. A turn seals only one, because on a test chain sealing
    /// takes longer than finding the next block. The rest of the turn must get to run, as it is
    /// what stops the devices and sends the first block.
    pub(super) fn seal_next_find(&mut self) {
        let next = self.unsealed.extract_if(.., |it| it.is_ready()).next();
        if let Some(unsealed) = next
            && let Some(body) = &unsealed.body
        {
            self.seal(unsealed.find, body, self.runtime.now());
        }
    }

    /// Makes a find into a parcel, and hands that to the policy.
    fn seal(&mut self, find: Find, body: &RawValue, now: Duration) {
        let solution = &find.solution;
        match solution.seal(body) {
            Ok(parcel) => {
                let mut record = FoundBlock::new(solution, find.rig, self.runtime.wall_clock());
                record.composer_reward = self.policy.composer_reward(&solution.variant.proposal);
                self.policy.add_block(record, parcel, find.device, now);
            }
            Err(cause) => {
                self.policy.hear_lost(solution.variant.proposal.id);
                self.note_loss(solution, cause);
            }
        }
    }

    /// How many blocks an exit should wait for: those being sent, and recent unsealed finds.
    pub(super) fn blocks_on_their_way(&self, now: Duration) -> usize {
        let is_recent = |it: &&UnsealedFind| now - it.since < EXIT_PATIENCE;
        self.policy.blocks_on_their_way(now) + self.unsealed.iter().filter(is_recent).count()
    }
}
