//! What passes between the coordinator and the consumer of its jobs.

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
    /// Looks after itself, and says how fit it is to mine.
    fn tend(&mut self, events: &mut Vec<Event>) -> Readiness;

    /// A relay must honour tickets for this proposal, or with `None` no longer.
    fn honour(&mut self, _id: Digest, _proposal: Option<Arc<Proposal>>) {}

    /// An open relay lists each block under the address that it pays. This one is new, or has a
    /// new fate.
    fn note_block(&mut self, _record: &FoundBlock) {}

    /// An open relay takes up the shares and the blocks of its earlier runs.
    fn restore_accounts(&mut self, _earlier: EarlierAccounts) {}

    /// An open relay's shares by address, if it is time to write them.
    fn accounts_to_save(&mut self) -> Option<Arc<[ShareAccount]>> {
        None
    }

    /// Takes up the result of a turn, and shows it to its users. True once it has stopped, and will
    /// find no more.
    fn publish(&mut self, turn: TurnResult, events: &mut Vec<Event>) -> Result<bool>;

    /// The guesses a second that it is making now.
    fn rate(&self) -> f64;

    fn stop(&mut self);
}

pub(in crate::miner) struct TurnResult<'a> {
    pub(in crate::miner) policy: &'a Policy,
    pub(in crate::miner) overview: &'a Overview,
    /// What to mine from now on, or why there is nothing. `None` if that has not changed.
    pub(in crate::miner) new_job: Option<Result<Arc<MiningJob>, Waiting>>,
    /// The further proofs for the newest job that there has been, as they are now.
    pub(in crate::miner) proofs: ProofSet,
    pub(in crate::miner) blocks_on_their_way: usize,
    /// Whether a relay has yet to read the proposals and proofs of its earlier runs.
    pub(in crate::miner) is_restoring: bool,
}

/// What a consumer tells of itself for the verdict and the logbook.
pub(in crate::miner) trait Supervised {
    /// The work of this many seconds, which have passed since the last call.
    fn take_work_done(&mut self, seconds: f64) -> WorkDone;

    /// How its cards or rigs are, this many seconds after the last call. With steady work, it also
    /// compares their rates with the usual ones.
    fn survey(&mut self, steady: Option<SteadyWork>, seconds: f64) -> Crew;

    /// What it wants to remember in its next run.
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

    fn forget(&mut self, _orders: &[ForgetOrder]) {}
}

/// What the statuses of a rig and of a relay both show of the whole.
#[derive(Clone, Default)]
pub(in crate::miner) struct Overview {
    pub(in crate::miner) verdict: Option<Verdict>,
    pub(in crate::miner) network: Option<String>,
    pub(in crate::miner) composition: Option<Composition>,
    /// Of all runs on that network, once any work has been done on it.
    pub(in crate::miner) totals: Option<Totals>,
    /// The guesses a second over a long span, and what follows from that rate.
    pub(in crate::miner) long_rate: f64,
    pub(in crate::miner) block_seconds: Option<f64>,
    pub(in crate::miner) coins_per_day: Option<f64>,
}
