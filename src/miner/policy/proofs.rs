//! Which further proofs to mine a proposal with, or why there are none.

use super::outcome::Outcome;
use super::sources::Sources;
use super::stored_proofs::StoredProofs;
use super::{Action, ProofNews};
use crate::Digest;
use crate::miner::block::{Form, ProofSet, Proposal, ProvedBlock};
use crate::miner::{Composer, Event, Proofs};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// If a block's first proof is still not written after this long, the disk is named as the cause
/// for having no further proofs.
const SLOW_SAVE: Duration = Duration::from_secs(2);
/// For how many blocks the composer is remembered. A solution may come for an earlier proposal than
/// the one in hand.
const REMEMBERED_COMPOSERS: usize = 64;

pub(super) struct ProofPolicy {
    /// `None` without a state folder.
    pub(super) stored: Option<StoredProofs>,
    /// The block whose proofs the service is being asked for.
    fetching: Option<ProvedBlock>,
    /// The last cause that came for getting no next proof of that block.
    lack: Option<Arc<str>>,
    /// The blocks with further proofs that a node has refused, since a block with a further proof
    /// was last accepted. While there is any, no further proof is used.
    ///
    /// A node does not say why it refuses a block. If the rules have changed, every such block is
    /// lost. So, unlike restamping, further proofs are not tried again after a pause.
    refused: Vec<Digest>,
    /// What the last event said: the base-2 logarithm of the proofs in use, and why there were no
    /// further ones. The logarithm makes a new event come only when the count has about doubled.
    told: Option<(u32, Option<String>)>,
    /// Who composed each block that the service has answered about, oldest first.
    composers: VecDeque<(ProvedBlock, Composer)>,
    /// Whether the service answered the last request, or why not. `None` before the first.
    pub(super) service: Option<Result<(), String>>,
}

impl ProofPolicy {
    pub(super) fn new(stored: Option<StoredProofs>) -> Self {
        Self {
            stored,
            fetching: None,
            lack: None,
            refused: Vec::new(),
            told: None,
            composers: VecDeque::new(),
            service: None,
        }
    }

    pub(super) fn hear(
        &mut self,
        block: ProvedBlock,
        news: ProofNews,
        now: Duration,
        out: &mut Vec<Action>,
    ) {
        self.service = Some(Ok(()));
        let lack = match news {
            ProofNews::Proof(proof) => {
                self.note_composer(block, Composer::Ours);
                if let Some(stored) = &mut self.stored
                    && self.fetching == Some(block)
                {
                    stored.add(block, proof, now, out);
                }
                return;
            }
            ProofNews::Lack(cause) => {
                self.note_composer(block, Composer::Ours);
                cause
            }
            ProofNews::UnknownBlock => {
                self.note_composer(block, Composer::Other);
                "the prover's service has not proved this block".to_owned()
            }
            ProofNews::NoService(cause) => {
                self.service = Some(Err(cause.clone()));
                cause
            }
        };
        if self.fetching == Some(block) {
            self.lack = Some(lack.into());
        }
    }

    /// Remembers who composed a block. The service's first answer stands, because a service that
    /// restarts forgets what it has proved.
    fn note_composer(&mut self, block: ProvedBlock, composer: Composer) {
        if self.composers.iter().all(|(known, _)| *known != block) {
            self.composers.push_back((block, composer));
        }
        if self.composers.len() > REMEMBERED_COMPOSERS {
            self.composers.pop_front();
        }
    }

    /// Who composed this block, if that is known.
    ///
    /// The service proves only for a node on this machine. So a block is ours if the service has
    /// proved it, or if an earlier run of this program has stored further proofs of it.
    pub(super) fn composer_of(&self, block: ProvedBlock) -> Option<Composer> {
        if self
            .stored
            .as_ref()
            .is_some_and(|it| it.of(block).is_some())
        {
            return Some(Composer::Ours);
        }
        let noted = self.composers.iter().find(|(known, _)| *known == block);
        noted.map(|(_, composer)| *composer)
    }

    /// Whether further proofs are out of use because a node has refused a block with one.
    pub(super) fn are_distrusted(&self) -> bool {
        !self.refused.is_empty()
    }

    /// Stops or resumes the use of further proofs, by what became of blocks.
    pub(super) fn review(&mut self, outcomes: &[Outcome], out: &mut Vec<Action>) {
        let was_trusted = self.refused.is_empty();
        for outcome in outcomes {
            match *outcome {
                Outcome::ProofRejected(block) => self.refused.push(block),
                Outcome::Late(block) => self.refused.retain(|&it| it != block),
                Outcome::Accepted {
                    has_further_proof: true,
                    ..
                } => self.refused.clear(),
                _ => {}
            }
        }
        match (was_trusted, self.refused.is_empty()) {
            (true, false) => out.push(Action::notice(
                "the node rejected a block that had a further proof, so none is used until this \
                 program restarts, and mining is several times slower; the node's log says why, and \
                 the network's rules may have changed",
            )),
            (false, true) => out.push(Action::notice("further proofs are used again")),
            _ => {}
        }
    }

    /// Keeps up with the proposal that is being mined: drops the proofs of buried blocks, orders
    /// that this proposal's be fetched, and announces how many are in use.
    pub(super) fn follow(
        &mut self,
        mined: Option<&Arc<Proposal>>,
        sources: &Sources,
        now: Duration,
        out: &mut Vec<Action>,
    ) {
        if let Some(stored) = &mut self.stored {
            stored.drop_buried(sources, out);
        }
        let wanted = mined.filter(|it| it.form == Form::Tarpc && self.obstacle().is_none());
        let block = wanted.map(|proposal| proposal.proved_block());
        if block != self.fetching {
            self.fetching = block;
            self.lack = None;
            out.push(Action::FetchProofs(wanted.cloned()));
        }
        if let Some(proposal) = mined {
            self.announce(self.for_proposal(proposal, sources, now).summary(), out);
        }
    }

    fn announce(&mut self, proofs: Proofs, out: &mut Vec<Action>) {
        let is_known = proofs.in_use > 1 || proofs.lack.is_some();
        let news = Some((proofs.in_use.ilog2(), proofs.lack.clone()));
        if is_known && news != self.told {
            self.told = news;
            out.push(Action::Emit(Event::Proofs(proofs)));
        }
    }

    /// Why we use none of the service's proofs, whatever it has. `None` if we may use them.
    fn obstacle(&self) -> Option<&'static str> {
        if !self.refused.is_empty() {
            return Some("the node rejected a block that had a further proof");
        }
        if self.stored.is_none() {
            return Some("there is no state folder to keep further proofs in");
        }
        None
    }

    pub(super) fn for_proposal(
        &self,
        proposal: &Proposal,
        sources: &Sources,
        now: Duration,
    ) -> ProofSet {
        match proposal.form {
            Form::Tarpc => self.of_whole_block(proposal.proved_block(), now),
            Form::Ticket => sources.relayed_proofs(proposal),
            Form::Id => {
                ProofSet::lacking("the node gives no whole block without an address to pay")
            }
            Form::JsonRpc => ProofSet::lacking("a block from a JSON-RPC port takes no other proof"),
            Form::Demo => ProofSet::default(),
        }
    }

    fn of_whole_block(&self, block: ProvedBlock, now: Duration) -> ProofSet {
        if let Some(cause) = self.obstacle() {
            return ProofSet::lacking(cause);
        }
        let proofs = self.stored.as_ref().and_then(|stored| stored.of(block));
        if let Some(proofs) = proofs.filter(|it| !it.usable.is_empty()) {
            return ProofSet {
                further: Arc::clone(&proofs.usable),
                lack: None,
            };
        }
        match proofs.and_then(|it| it.saving_since()) {
            Some(since) if now - since >= SLOW_SAVE => {
                ProofSet::lacking("further proofs cannot be written to the state folder")
            }
            _ => ProofSet {
                further: Arc::default(),
                lack: self.lack.clone().filter(|_| self.fetching == Some(block)),
            },
        }
    }
}
