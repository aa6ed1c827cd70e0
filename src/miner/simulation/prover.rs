//! The prover's service on a machine that also has a composing node.

use super::blocks::ModelProposal;
use super::dice::Dice;
use super::threads::{now, running_process, sleep};
use super::with_world;
use crate::service::{ProofsReply, ProofsRequest};
use std::time::Duration;

/// The service makes this many further proofs of a block, one after another.
const MOST_PROOFS: u64 = 3;
const PROOF_TIME: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(super) struct ModelProver {
    is_down: bool,
    is_hung: bool,
    /// Goes up while the service is down, so that it makes other proofs after each restart.
    run: u64,
    last_fault: Option<Duration>,
}

impl ModelProver {
    pub(super) fn storm(&mut self, dice: &mut Dice) {
        self.note_fault();
        dice.flicker(&mut self.is_down, 30);
        dice.flicker(&mut self.is_hung, 60);
        self.run += u64::from(self.is_down);
    }

    /// Ends the faults, but for those that `stays` picks.
    pub(super) fn heal(&mut self, mut stays: impl FnMut() -> bool) {
        self.note_fault();
        self.is_down &= stays();
        self.is_hung &= stays();
    }

    fn note_fault(&mut self) {
        if self.is_down || self.is_hung {
            self.last_fault = Some(now());
        }
    }

    /// Whether it has answered every request for this long.
    pub(super) fn has_worked_for(&self, time: Duration) -> bool {
        !self.is_down && !self.is_hung && self.last_fault.is_none_or(|at| at + time <= now())
    }

    fn answer(&self, request: ProofsRequest, proposal: &ModelProposal) -> ProofsReply {
        let first = self.run * MOST_PROOFS;
        let last_fetched = request.after.filter(|it| it / MOST_PROOFS == self.run);
        let number = last_fetched.map_or(first, |it| it + 1);
        let made = (now() - proposal.composed).div_duration_f64(PROOF_TIME) as u64;
        if !proposal.is_ours() {
            return ProofsReply::UnknownBlock;
        }
        if number - first >= made.min(MOST_PROOFS) {
            return ProofsReply::None("it has no more".to_owned());
        }
        // A node takes any proof that begins with the proposal's number.
        let words = vec![proposal.serial as u64, number];
        ProofsReply::Proof { number, words }
    }
}

/// Asks the service on the machine of the running process.
pub(super) fn ask(request: ProofsRequest, patience: Duration) -> Result<ProofsReply, String> {
    let machine = running_process().machine;
    let is_hung = with_world(|world| {
        let prover = world.machines[machine].prover.as_ref();
        prover.is_some_and(|it| it.is_hung)
    });
    if is_hung {
        sleep(patience);
        return Err("it does not answer".to_owned());
    }
    sleep(Duration::from_millis(2));
    with_world(|world| {
        let prover = world.machines[machine].prover.as_ref();
        let prover = prover.filter(|it| !it.is_down).ok_or("none is running")?;
        Ok(prover.answer(
            request,
            world.network.blocks.proposal_with_body(request.body),
        ))
    })
}
