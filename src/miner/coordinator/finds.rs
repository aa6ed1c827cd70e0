//! The queue of *finds*, each a solution and its finder, that wait to be *sealed*: made into a
//! parcel that can be stored and sent.
//!
//! Sealing needs the proposal's body, and the words of any further proof that was used. A relay may
//! first have to read those from its state folder.

use crate::Digest;
use crate::miner::block::{FurtherProof, ProofName, Solution};
use crate::miner::policy::EXIT_PATIENCE;
use crate::miner::store::Chore;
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
struct UnsealedFind {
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

    fn lacks_proof(&self, name: ProofName) -> bool {
        self.unread_proof() == Some(name)
    }

    fn is_ready(&self) -> bool {
        self.body.is_some() && self.unread_proof().is_none()
    }
}

/// The finds that have yet to be sealed, oldest first.
#[derive(Default)]
pub(super) struct UnsealedFinds(Vec<UnsealedFind>);

impl UnsealedFinds {
    /// Queues a find, unless it is queued already. Returns the reads that it has to wait for.
    pub(super) fn add(&mut self, find: Find, now: Duration) -> Vec<Chore> {
        let mut reads = Vec::new();
        let hash = find.solution.hash;
        if self.0.iter().any(|it| it.find.solution.hash == hash) {
            return reads;
        }
        let variant = &find.solution.variant;
        let body = variant.proposal.body.clone();
        if body.is_none() {
            reads.push(Chore::ReadBody(variant.proposal.id));
        }
        if let Some(name) = variant.unread_proof() {
            reads.push(Chore::ReadProof(name));
        }
        let since = now;
        self.0.push(UnsealedFind { find, body, since });
        reads
    }

    /// Gives a proposal's body to the finds that wait for it.
    pub(super) fn supply_body(&mut self, id: Digest, body: &Arc<RawValue>) {
        for unsealed in self.0.iter_mut().filter(|it| it.lacks_body_of(id)) {
            unsealed.body = Some(Arc::clone(body));
        }
    }

    /// Gives a further proof to the finds that wait for it.
    pub(super) fn supply_proof(&mut self, name: ProofName, proof: &FurtherProof) {
        for unsealed in self.0.iter_mut().filter(|it| it.lacks_proof(name)) {
            unsealed.find.solution.variant.proof = Some(proof.clone());
        }
    }

    /// Removes and returns the finds that wait for this proposal's body.
    pub(super) fn take_lacking_body(&mut self, id: Digest) -> Vec<Find> {
        let taken = self.0.extract_if(.., |it| it.lacks_body_of(id));
        taken.map(|it| it.find).collect()
    }

    /// Removes and returns the finds that wait for this proof.
    pub(super) fn take_lacking_proof(&mut self, name: ProofName) -> Vec<Find> {
        let taken = self.0.extract_if(.., |it| it.lacks_proof(name));
        taken.map(|it| it.find).collect()
    }

    pub(super) fn has_one_ready(&self) -> bool {
        self.0.iter().any(UnsealedFind::is_ready)
    }

    /// Removes the oldest find that lacks nothing, and returns it with its proposal's body.
    pub(super) fn take_next_ready(&mut self) -> Option<(Find, Arc<RawValue>)> {
        let unsealed = self.0.extract_if(.., |it| it.is_ready()).next()?;
        Some((unsealed.find, unsealed.body?))
    }

    /// How many finds are recent enough for an exit to wait for them.
    pub(super) fn count_recent(&self, now: Duration) -> usize {
        let is_recent = |it: &&UnsealedFind| now - it.since < EXIT_PATIENCE;
        self.0.iter().filter(is_recent).count()
    }
}
