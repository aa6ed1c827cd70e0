//! The interface between the coordinator and the *consumer* of its mining jobs, which is a rig's
//! devices or a relay's rigs.

use crate::miner::block::{ProofSet, Proposal};
use crate::miner::job::MiningJob;
use crate::miner::logbook::{ForgetOrder, Roll, Totals, WorkDone};
use crate::miner::policy::{Policy, Readiness};
use crate::miner::store::{EarlierAccounts, ShareAccount};
use crate::miner::verdict::{Crew, SteadyWork};
use crate::miner::{Composition, Event, FoundBlock, Verdict, Waiting};
use crate::{Digest, Result};
use std::sync::Arc;

/// What takes the jobs: a rig's devices, or a relay's rigs.
pub(in crate::miner) trait JobConsumer: Supervised {
    /// Does the consumer's upkeep at the start of a turn, such as restarting a failed device.
    /// Returns how ready the consumer is to mine.
    fn tend(&mut self, events: &mut Vec<Event>) -> Readiness;

    /// Has a relay accept work on the proposal with this id, or stop doing so if given `None`.
    fn honour(&mut self, _id: Digest, _proposal: Option<Arc<Proposal>>) {}

    /// Tells of a block that is new, or has a new fate. An open relay lists each block under the
    /// address that it pays.
    fn note_block(&mut self, _record: &FoundBlock) {}

    /// Gives an open relay the shares and the blocks of its earlier runs.
    fn restore_accounts(&mut self, _earlier: EarlierAccounts) {}

    /// An open relay's shares by address, if it is time to write them.
    fn accounts_to_save(&mut self) -> Option<Arc<[ShareAccount]>> {
        None
    }

    /// Acts on the result of a turn, and updates the public status. Returns true once the consumer
    /// has stopped, and will find no more blocks.
    fn publish(&mut self, turn: TurnResult, events: &mut Vec<Event>) -> Result<bool>;

    /// The consumer's present rate, in guesses a second.
    fn rate(&self) -> f64;

    fn stop(&mut self);
}

/// What the coordinator hands to the consumer at the end of each turn.
pub(in crate::miner) struct TurnResult<'a> {
    pub(in crate::miner) policy: &'a Policy,
    pub(in crate::miner) overview: &'a Overview,
    /// What to mine from now on, or why there is nothing. `None` if that has not changed.
    pub(in crate::miner) new_job: Option<Result<Arc<MiningJob>, Waiting>>,
    /// The present further proofs for the consumer's job, which is `new_job` if there is one.
    pub(in crate::miner) proofs: ProofSet,
    pub(in crate::miner) blocks_on_their_way: usize,
    /// Whether a relay has yet to read the proposals and proofs of its earlier runs.
    pub(in crate::miner) is_restoring: bool,
}

/// What a consumer tells of itself for the verdict and the logbook.
pub(in crate::miner) trait Supervised {
    /// Returns the work done since the last call, which was `seconds` ago.
    fn take_work_done(&mut self, seconds: f64) -> WorkDone;

    /// Returns the condition of the consumer's cards or rigs. `seconds` is the time since the last
    /// call. If the work is `steady`, their rates are also compared with their usual rates.
    fn survey(&mut self, steady: Option<SteadyWork>, seconds: f64) -> Crew;

    /// What the logbook should keep for the next run: a rig's usual speed, or a relay's rigs.
    fn roll(&self) -> Roll;

    fn restore_roll(&mut self, roll: Roll);

    /// Whether a relay's rig has come or gone since the last call.
    fn take_roll_change(&mut self) -> bool {
        false
    }

    /// Whether a relay has a rig that its operator may want it to forget.
    fn has_absent_rig(&self) -> bool {
        false
    }

    /// Has a relay carry out the operator's orders to forget rigs.
    fn forget(&mut self, _orders: &[ForgetOrder]) {}
}

/// The figures that a rig's status and a relay's status have in common.
#[derive(Clone, Default)]
pub(in crate::miner) struct Overview {
    pub(in crate::miner) verdict: Option<Verdict>,
    pub(in crate::miner) network: Option<String>,
    pub(in crate::miner) composition: Option<Composition>,
    /// The totals of all runs on `network`. It is `None` until work has been done on that network.
    pub(in crate::miner) totals: Option<Totals>,
    /// The mean guesses a second over the last six hours of running. The next two fields are
    /// estimated from this rate.
    pub(in crate::miner) long_rate: f64,
    pub(in crate::miner) block_seconds: Option<f64>,
    pub(in crate::miner) coins_per_day: Option<f64>,
}
