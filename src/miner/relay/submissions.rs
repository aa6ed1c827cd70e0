//! The work that rigs send: blocks, and reports with their shares.

use super::caller::Caller;
use super::farm::{GoodShare, ShareCheck};
use super::limits::{Allowance, cost};
use super::reply::{Reply, error, later};
use super::responder::Responder;
use super::served::to_json;
use super::ticket::variant_for;
use crate::Digest;
use crate::miner::block::{Edit, Proposal, Solution, Variant};
use crate::miner::coordinator::{Find, Message};
use crate::miner::protocol::{
    self, BlockRefusal, MAX_MEMBER_ADDRESSES, RigReport, RpcError, Share,
};
use crate::miner::protocol::{MemberKey, RelayTicket, SubmitResult, read_ticket};
use crate::miner::shares::{MAX_SHARES, threshold_of};
use crate::miner::{Fate, lock};
use crate::neptune::{Pow, json::printable};
use serde_json::value::RawValue;
use std::sync::Arc;

/// While this many blocks are being sent, a rig with another is told to try again.
const MAX_ON_THEIR_WAY: usize = 64;

/// Why a rig's block is not taken.
enum Refusal {
    /// The relay cannot tell which block it is.
    Unknown(&'static str),
    /// The node has rejected it, for this reason.
    Invalid(String),
    /// The proof of work does not meet the threshold.
    Weak,
    /// The relay cannot take the block now. The text says why, and reads on from "the relay".
    Later(&'static str),
}

impl Responder {
    /// Answers `relay_report`. It checks and credits the shares, and tells the rig its difficulty.
    pub(super) fn hear_report(&self, [mut report]: [RigReport; 1], caller: &Caller) -> Reply {
        let now = self.runtime.now();
        report.members.truncate(MAX_MEMBER_ADDRESSES);
        let mut unknown = Vec::new();
        match &self.open {
            Some(open) => {
                let mut accounts = lock(&open.accounts);
                let is_unknown = |key: &MemberKey| !accounts.touch(*key, now);
                unknown.extend(report.members.iter().copied().filter(is_unknown));
            }
            None => report.members.clear(),
        }
        let mut checks = Vec::new();
        for share in report.shares.iter().take(MAX_SHARES) {
            self.check_limit(caller, Allowance::FalseShares)?;
            self.charge(caller, Allowance::Requests, cost::HASHING);
            let check = self.check_share(share);
            if matches!(check, ShareCheck::Invalid) {
                self.charge(caller, Allowance::FalseShares, 1);
            }
            checks.push(check);
        }
        let heard = lock(&self.farm).hear_report(report, checks, caller, now);
        let (mut answer, accepted) = heard.map_err(|cause| {
            // The failed search for room in the list took a pass over all rigs, so charge for it.
            self.charge(caller, Allowance::Requests, cost::SLOW_STEP);
            error(protocol::REFUSED, cause)
        })?;
        for share in accepted {
            self.credit_address(share.payee, share.difficulty as f64);
        }
        answer.unknown = unknown;
        Ok(to_json(&answer))
    }

    fn credit_address(&self, payee: Option<Digest>, guesses: f64) {
        if let Some((open, payee)) = self.open.as_ref().zip(payee) {
            lock(&open.accounts).credit(payee, guesses, self.runtime.wall_clock());
        }
    }

    /// The variant that a ticket names, or `None` if we cannot have given it. At an open relay, a
    /// member's variant also gets its address's label, and an address of the relay's own gets an
    /// account.
    fn variant_of(&self, ticket: &RelayTicket, proposal: &Arc<Proposal>) -> Option<Variant> {
        let time = self.runtime.wall_clock();
        let mut variant = variant_for(ticket, proposal, time, self.open.is_some())?;
        if let Some((open, payee)) = self.open.as_ref().zip(variant.payee()) {
            let mut accounts = lock(&open.accounts);
            match variant.edit {
                Edit::Member { .. } => variant.address = Some(accounts.label_of(payee)),
                _ => accounts.add_own(payee, variant.address.clone(), self.runtime.now()),
            }
        }
        Some(variant)
    }

    fn check_share(&self, share: &Share) -> ShareCheck {
        let Ok((ticket, proof)) = read_ticket(&share.block) else {
            return ShareCheck::Invalid;
        };
        let served = lock(&self.served);
        let proposal = served.proposal(ticket.proposal);
        let tip = served.chain().map(|chain| chain.tip.hash);
        drop(served);
        let Some(proposal) = proposal.filter(|it| Some(it.parent()) == tip) else {
            return ShareCheck::Stale;
        };
        let Some(variant) = self.variant_of(&ticket, &proposal) else {
            return ShareCheck::Invalid;
        };
        let payee = variant.payee();
        // A proof that we no longer have was most likely good when the rig got it.
        let Ok(Variant { template, .. }) = self.with_proof(variant, proof) else {
            return ShareCheck::Stale;
        };
        let hash = template.block_hash(&template.pow(share.nonce, share.root));
        match hash <= threshold_of(share.difficulty) {
            true => ShareCheck::Good(GoodShare {
                hash,
                difficulty: share.difficulty,
                payee,
            }),
            false => ShareCheck::Invalid,
        }
    }

    /// Answers `mining_submitBlock`.
    pub(super) fn submit(&self, (block, pow): (Box<RawValue>, Pow), caller: &Caller) -> Reply {
        self.check_limit(caller, Allowance::FalseBlocks)?;
        self.charge(caller, Allowance::Requests, cost::SLOW_STEP);
        let ticket = read_ticket(&block);
        let (ticket, proof) = ticket.map_err(|it| error(protocol::INVALID_PARAMETERS, it))?;
        let rig = caller.name.clone().or(caller.address.map(printable));
        let solution = self.check(&ticket, proof, pow);
        if matches!(solution, Err(Refusal::Weak)) {
            self.charge(caller, Allowance::FalseBlocks, 1);
        }
        match solution.and_then(|solution| self.take(solution, rig.clone(), caller)) {
            Ok(()) => Ok(to_json(&SubmitResult { success: true })),
            Err(refusal) => Err(self.refuse(refusal, rig.as_deref().unwrap_or("a rig"))),
        }
    }

    /// Rebuilds the variant from a ticket and any further proof, and checks that `pow` solves it.
    fn check(
        &self,
        ticket: &RelayTicket,
        proof: Option<Digest>,
        pow: Pow,
    ) -> Result<Solution, Refusal> {
        let served = lock(&self.served);
        let proposal = match served.proposal(ticket.proposal) {
            Some(proposal) => proposal,
            None if served.is_restoring => {
                return Err(Refusal::Later("is reading its state folder"));
            }
            None => return Err(Refusal::Unknown("does not have that proposal")),
        };
        drop(served);
        let variant = self.variant_of(ticket, &proposal);
        let variant = variant.ok_or(Refusal::Unknown("gave no such timestamp and address"))?;
        Solution::check(self.with_proof(variant, proof)?, pow).ok_or(Refusal::Weak)
    }

    /// The variant with the further proof that has this digest, if one is named.
    fn with_proof(&self, variant: Variant, digest: Option<Digest>) -> Result<Variant, Refusal> {
        let Some(digest) = digest else {
            return Ok(variant);
        };
        let served = lock(&self.served);
        match served.proof(&variant.proposal, digest) {
            Some(proof) => Ok(variant.with_proof(proof)),
            None if served.is_restoring => Err(Refusal::Later("is reading its state folder")),
            None => Err(Refusal::Unknown("does not have that proof")),
        }
    }

    /// Hands a solution to the relay's thread, which has its block made, stored and sent.
    ///
    /// A block that is known already is handed over again, as after a crash the thread may have
    /// only its record, and no parcel to send.
    fn take(
        &self,
        solution: Solution,
        rig: Option<String>,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        // A stop takes this lock, so the coordinator's last turn sees every block that was taken.
        let mut served = lock(&self.served);
        let known = served.blocks.iter().find(|it| it.hash == solution.hash);
        let rejected = known.filter(|it| it.fate == Some(Fate::Rejected));
        let rejection = rejected.map(|it| it.reason.clone().unwrap_or_default());
        if known.is_none() {
            if served.is_stopping || served.on_their_way >= MAX_ON_THEIR_WAY {
                return Err(Refusal::Later("cannot take a block now"));
            }
            served.on_their_way += 1;
        }
        if let Some(rig) = &rig {
            let difficulty = solution.variant.template.difficulty();
            let now = self.runtime.now();
            let guesses =
                lock(&self.farm).credit_block(rig, caller, solution.hash, difficulty, now);
            if let Some(guesses) = guesses {
                self.credit_address(solution.variant.payee(), guesses);
            }
        }
        let find = Find {
            solution,
            rig,
            device: None,
        };
        self.thread.post.send(Message::Found(Box::new(find)));
        rejection.map_or(Ok(()), |reason| Err(Refusal::Invalid(reason)))
    }

    /// Leaves a line for the log, and returns the error for the rig.
    fn refuse(&self, refusal: Refusal, rig: &str) -> RpcError {
        let is_unknown = matches!(refusal, Refusal::Unknown(_));
        let (kind, reason) = match refusal {
            Refusal::Later(cause) => return later(cause),
            Refusal::Unknown(cause) => ("InvalidBlock", format!("the relay {cause}")),
            Refusal::Invalid(reason) => ("InvalidBlock", reason),
            Refusal::Weak => ("InsufficientWork", "it does not solve the puzzle".into()),
        };
        let line = format!("refused a block of {rig}: {reason}");
        lock(&self.served).refusal.get_or_insert(line);
        let data = BlockRefusal {
            kind: Some(kind.to_owned()),
            reason: Some(reason),
            is_unknown,
        };
        RpcError {
            data: serde_json::json!(data),
            ..error(protocol::REFUSED, "RPC error")
        }
    }
}
