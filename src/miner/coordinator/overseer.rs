//! Watches over the whole rig or farm. Each turn it enters the work done into the logbook. About
//! once a second it also has the verdict made, and decides whether the logbook should be saved.

use super::consumer::{Overview, Supervised};
use super::outlook::Outlook;
use crate::miner::logbook::{Logbook, RatePoint, SavedLogbook, Totals};
use crate::miner::policy::{Policy, Trouble, UnsentBlock};
use crate::miner::runtime::Runtime;
use crate::miner::store::Chore;
use crate::miner::timers::Timers;
use crate::miner::verdict::{Alarms, FarmState, WorkWatch, judge};
use crate::miner::{Event, Work, lock};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A prover's service that has not answered for this many milliseconds is no longer missed.
const PROVER_MEMORY: u64 = 86_400_000;
/// A block that had to be given up stays in the verdict this long.
const LOSS_MEMORY: Duration = Duration::from_secs(3600);
const MAX_LOSSES: usize = 16;

/// What the overseer needs to know of a turn, beyond what the policy can tell it.
pub(super) struct TurnFacts<'a> {
    /// The work that the consumer has, and the number of proofs that it is mined with.
    pub(super) work: Option<(&'a Work, usize)>,
    pub(super) store_fault: Option<&'a str>,
    pub(super) now: Duration,
}

pub(super) struct Overseer {
    runtime: Arc<dyn Runtime>,
    timers: Timers,
    /// The name to save the logbook under. It is `None` until the earlier logbook has been read, as
    /// a write before then would replace it.
    saved_as: Option<Arc<str>>,
    /// The name of a logbook that is still being read.
    unread: Option<Arc<str>>,
    pub(super) logbook: Arc<Mutex<Logbook>>,
    pub(super) overview: Overview,
    alarms: Alarms,
    outlook: Outlook,
    work_watch: WorkWatch,
    /// Blocks that had to be given up, and when.
    losses: Vec<(UnsentBlock, Duration)>,
    /// When the prover's service last answered, in milliseconds since 1970.
    prover_heard: Option<u64>,
    /// When work was last entered into the logbook.
    counted: Duration,
    /// When the verdict was last made.
    judged: Option<Duration>,
    /// When the logbook was last handed over to be written.
    saved: Option<Duration>,
    /// Whether the logbook has a change that a crash should not undo, and so is saved early.
    has_news: bool,
}

impl Overseer {
    pub(super) fn new(runtime: &Arc<dyn Runtime>, timers: Timers) -> Self {
        Self {
            runtime: Arc::clone(runtime),
            timers,
            saved_as: None,
            unread: None,
            logbook: Arc::default(),
            overview: Overview::default(),
            alarms: Alarms::new(timers.settle),
            outlook: Outlook::default(),
            work_watch: WorkWatch::default(),
            losses: Vec::new(),
            prover_heard: None,
            counted: Duration::ZERO,
            judged: None,
            saved: None,
            has_news: false,
        }
    }

    /// Returns the chore that reads the logbook of this name. Pass its result to [`Self::restore`].
    pub(super) fn open_logbook(&mut self, name: &str) -> Chore {
        Chore::ReadLogbook(Arc::clone(self.unread.insert(name.into())))
    }

    /// Adds the logbook of earlier runs to what this run has counted so far.
    pub(super) fn restore(&mut self, saved: SavedLogbook, consumer: &mut impl Supervised) {
        let mut logbook = lock(&self.logbook);
        logbook
            .chart
            .restore(saved.chart, self.runtime.wall_clock() / 1000);
        for (network, totals) in saved.totals {
            logbook.count(&network, totals);
        }
        self.alarms.restore(saved.alarms);
        self.prover_heard = self.prover_heard.or(saved.prover_heard);
        consumer.restore_roll(saved.roll);
        self.saved_as = self.unread.take();
    }

    pub(super) fn note_loss(&mut self, block: UnsentBlock) {
        self.losses.truncate(MAX_LOSSES - 1);
        self.losses.insert(0, (block, self.runtime.now()));
    }

    /// Brings the overview up to date, and returns any chores for the state folder. `events` must
    /// hold this turn's events so far, as found blocks are counted from them.
    pub(super) fn look(
        &mut self,
        policy: &Policy,
        facts: TurnFacts,
        consumer: &mut impl Supervised,
        events: &mut Vec<Event>,
    ) -> Vec<Chore> {
        let now = facts.now;
        self.overview.network = policy.network();
        self.overview.composition = policy.composition();
        self.work_watch
            .note(facts.work.map(|(_, proofs)| proofs), now);
        if let Some((work, _)) = facts.work {
            self.outlook
                .note(work, self.overview.composition.as_ref(), now);
        }
        self.count(consumer, events, now);
        let judgement_interval = self.timers.judgement();
        if self.judged.is_some_and(|at| now - at < judgement_interval) {
            return Vec::new();
        }
        self.estimate();
        self.give_verdict(policy, facts, consumer, events);

        let mut chores = Vec::new();
        if self.saved_as.is_some() && consumer.has_absent_rig() {
            chores.push(Chore::ReadForgetOrders);
        }
        self.has_news |= consumer.take_roll_change();
        let is_due = match self.has_news {
            true => self.saved.is_none_or(|at| now - at >= self.timers.settle),
            false => now - self.saved.unwrap_or_default() >= self.timers.accounts,
        };
        if is_due {
            chores.extend(self.save(consumer));
        }
        chores
    }

    /// Enters the work since the last turn into the logbook.
    fn count(&mut self, consumer: &mut impl Supervised, events: &[Event], now: Duration) {
        let seconds = (now - self.counted).as_secs_f64();
        if seconds == 0.0 && events.is_empty() {
            return;
        }
        self.counted = now;
        let done = consumer.take_work_done(seconds);
        let time = self.runtime.wall_clock();
        let mut logbook = lock(&self.logbook);
        // Start-up, when devices are opened and rigs reconnect, is left out of the rate.
        if self.overview.verdict.is_some() || done.guesses > 0.0 {
            logbook.chart.add(RatePoint {
                time: time / 1000,
                seconds,
                rate: done.guesses / seconds,
                measured_rate: done.measured_rate,
            });
        }
        let finds = events.iter().filter(|it| matches!(it, Event::Found { .. }));
        let more = Totals {
            since: time,
            shares: done.shares,
            best_share: done.best_share,
            expected_blocks: done.expected_blocks,
            blocks: finds.count() as u64,
        };
        self.has_news |= more.blocks > 0;
        // The demo has no network, and nor has a miner before a source has answered.
        let network = self.overview.network.as_deref().unwrap_or_default();
        if more.expected_blocks > 0.0 || more.shares + more.blocks > 0 {
            logbook.count(network, more);
        }
        self.overview.totals = logbook.totals.get(network).copied();
    }

    fn estimate(&mut self) {
        let rate = lock(&self.logbook).chart.long_rate();
        self.overview.long_rate = rate;
        self.overview.block_seconds = self.outlook.block_seconds(rate);
        self.overview.coins_per_day = self.outlook.coins_per_day(rate);
    }

    fn give_verdict(
        &mut self,
        policy: &Policy,
        facts: TurnFacts,
        consumer: &mut impl Supervised,
        events: &mut Vec<Event>,
    ) {
        let now = facts.now;
        let last_judged = self.judged.replace(now).unwrap_or(now);
        let since_last = now - last_judged;
        let steady = self.work_watch.steady_for(self.timers.steady, now);
        let crew = consumer.survey(steady, since_last.as_secs_f64());
        let mut standing = policy.standing(now);
        self.losses.retain(|(_, at)| now - *at < LOSS_MEMORY);
        // A lost block stops counting if its rig sends it again and the policy then has it.
        let is_still_lost = |block: &&UnsentBlock| policy.blocks().all(|it| it.hash != block.hash);
        let losses = self.losses.iter().map(|(block, _)| block);
        standing
            .unsent
            .extend(losses.filter(is_still_lost).cloned());

        let awaits_logbook = self.unread.is_some() && now < self.timers.roll_call();
        let is_starting =
            standing.trouble == Some(Trouble::Starting) || crew.is_calling_roll() || awaits_logbook;
        let state = FarmState {
            standing,
            crew,
            store_fault: facts.store_fault.map(str::to_owned),
            prover_fault: self.prover_fault(policy),
        };
        let earlier_events = events.len();
        self.overview.verdict = self.alarms.update(judge(&state), is_starting, now, events);
        self.has_news |= events.len() > earlier_events;
    }

    /// Why the prover's service fails, if it has answered within the last day. Most miners have no
    /// such service, so one that has never answered is no fault.
    fn prover_fault(&mut self, policy: &Policy) -> Option<String> {
        let time = self.runtime.wall_clock();
        match policy.prover_service()? {
            Ok(()) => {
                self.has_news |= self.prover_heard.replace(time).is_none();
                None
            }
            Err(cause) => {
                self.prover_heard
                    .take_if(|at| time.saturating_sub(*at) >= PROVER_MEMORY);
                self.prover_heard.map(|_| cause.clone())
            }
        }
    }

    /// Returns the chore that writes the logbook as it is now. It is `None` without a state folder,
    /// and until the earlier logbook has been read.
    pub(super) fn save(&mut self, consumer: &impl Supervised) -> Option<Chore> {
        let name = self.saved_as.clone()?;
        self.saved = Some(self.runtime.now());
        self.has_news = false;
        let roll = consumer.roll();
        let logbook = lock(&self.logbook);
        let saved = SavedLogbook {
            chart: logbook.chart.points(),
            totals: logbook.totals.clone(),
            roll,
            alarms: self.alarms.open(),
            prover_heard: self.prover_heard,
        };
        Some(Chore::SaveLogbook(name, Arc::new(saved)))
    }
}
