//! What a relay knows of one rig. It reads no clock.
//!
//! A rig is *quiet* once it has missed a report, which may only mean that it has restarted. It is
//! *silent* once the relay has given it up as missing.

use super::caller::ClientId;
use super::rig_key::RigKey;
use super::status::{RefusedShares, RigStatus};
use crate::Digest;
use crate::miner::logbook::RememberedRig;
use crate::miner::protocol::RigReport;
use crate::miner::shares::{MAX_CARDS, MAX_NAME_CHARS, ShareDifficulty, difficulty_met};
use crate::miner::verdict::{RigCondition, SteadyWork, UsualSpeed};
use crate::miner::{Card, RigState};
use std::collections::VecDeque;
use std::time::Duration;

/// A rig's rate is measured over this long, in steps.
const WINDOW: Duration = Duration::from_secs(600);
const STEP: Duration = Duration::from_secs(5);

pub(super) struct ListedRig {
    pub(super) address: Option<String>,
    /// At an open relay, the client that the rig first came from. The rig counts against that
    /// client's limit.
    pub(super) origin: Option<ClientId>,
    pub(super) is_guest: bool,
    pub(super) joined: Duration,
    /// The time of its last contact. For a rig that is only remembered, the time it was restored.
    pub(super) heard: Duration,
    /// Whether it has missed a report.
    pub(super) is_quiet: bool,
    /// Whether it has been given up as missing.
    pub(super) is_silent: bool,
    /// Its last report, without the shares.
    pub(super) report: Option<RigReport>,
    pub(super) difficulty: ShareDifficulty,
    pub(super) shares: u64,
    pub(super) refused: RefusedShares,
    /// The greatest difficulty that one of its shares has met.
    best: f64,
    /// For each recent step, its start and the guesses that its shares stand for.
    credits: VecDeque<(Duration, f64)>,
    /// If only an earlier run of the relay has heard from the rig: how long before `heard` that
    /// was.
    earlier_silence: Option<Duration>,
    usual: UsualSpeed,
    /// Since when all its cards have been mining our work, with no report missed.
    mining_since: Option<Duration>,
}

impl ListedRig {
    pub(super) fn new(origin: Option<ClientId>, is_guest: bool, now: Duration) -> Self {
        Self {
            address: None,
            origin,
            is_guest,
            joined: now,
            heard: now,
            is_quiet: true,
            is_silent: true,
            report: None,
            difficulty: ShareDifficulty::new(),
            shares: 0,
            refused: RefusedShares::default(),
            best: 0.0,
            credits: VecDeque::new(),
            earlier_silence: None,
            usual: UsualSpeed::default(),
            mining_since: None,
        }
    }

    /// Lists a rig that an earlier run of the relay remembered. `silence` is the time since its
    /// last contact.
    pub(super) fn remembered(
        old: RememberedRig,
        origin: Option<ClientId>,
        silence: Duration,
        now: Duration,
    ) -> Self {
        let [stale, duplicate, invalid] = old.refused_shares;
        let report = RigReport {
            version: old.version,
            cards: old.cards,
            ..RigReport::default()
        };
        Self {
            address: old.address,
            is_silent: old.is_missing,
            // A rig of early 0.1.0 has no instance, and sends no report.
            report: old.instance.map(|_| trimmed(report)),
            shares: old.shares,
            refused: RefusedShares {
                stale,
                duplicate,
                invalid,
            },
            best: old.best_share,
            earlier_silence: Some(silence),
            usual: UsualSpeed::restored(old.usual_speed),
            ..Self::new(origin, false, now)
        }
    }

    /// The rig's entry for the logbook. `heard` is the time of its last contact, in milliseconds
    /// since 1970.
    pub(super) fn to_remember(&self, key: &RigKey, heard: u64) -> RememberedRig {
        let report = self.report.as_ref();
        RememberedRig {
            name: key.name.clone(),
            instance: key.instance,
            address: self.address.clone(),
            version: report.and_then(|it| it.version.clone()),
            heard,
            is_missing: self.is_silent,
            shares: self.shares,
            refused_shares: [
                self.refused.stale,
                self.refused.duplicate,
                self.refused.invalid,
            ],
            best_share: self.best,
            usual_speed: self.usual.usual(),
            cards: report.map(|it| it.cards.clone()).unwrap_or_default(),
        }
    }

    /// Takes over the record of an earlier run of the same rig.
    pub(super) fn inherit(&mut self, old: Self) {
        self.shares = self.shares.saturating_add(old.shares);
        self.refused.stale = self.refused.stale.saturating_add(old.refused.stale);
        self.refused.duplicate = self.refused.duplicate.saturating_add(old.refused.duplicate);
        self.refused.invalid = self.refused.invalid.saturating_add(old.refused.invalid);
        self.best = self.best.max(old.best);
        self.usual = old.usual;
    }

    /// Whether only an earlier run of the relay has heard from it.
    pub(super) fn is_only_remembered(&self) -> bool {
        self.earlier_silence.is_some()
    }

    pub(super) fn note_contact(&mut self, now: Duration) {
        if self.earlier_silence.take().is_some() {
            self.joined = now;
        }
        if self.is_quiet {
            self.mining_since = None;
        }
        self.is_quiet = false;
        self.is_silent = false;
        self.heard = now;
    }

    pub(super) fn take_report(&mut self, report: RigReport, now: Duration) {
        let is_all_mining = report.is_mining && report.cards.iter().all(Card::is_mining);
        self.mining_since = is_all_mining.then(|| self.mining_since.unwrap_or(now));
        self.report = Some(report);
    }

    /// Compares the rig's reported rate with its usual one. That rate is a mean over `span`, so
    /// nothing is compared unless all cards have mined for that long. `seconds` is the time since
    /// the last survey.
    pub(super) fn compare_rate(
        &mut self,
        mut work: SteadyWork,
        span: Duration,
        seconds: f64,
        now: Duration,
    ) {
        let mining_for = self.mining_since.map(|since| now.saturating_sub(since));
        let is_undisturbed = !self.is_quiet && mining_for.is_some_and(|time| time >= span);
        if is_undisturbed && let Some(report) = &self.report {
            // A rig that gives no version is of version 0.1.0, which uses no further proofs.
            if report.version.is_none() {
                work.proofs = 1;
            }
            self.usual.observe(report.rate, work, seconds);
        }
    }

    pub(super) fn condition(&self, name: &str, now: Duration) -> RigCondition {
        let mut condition = RigCondition {
            name: name.to_owned(),
            missing_for: self.is_silent.then(|| self.silence(now)),
            slowness: self.usual.slowness(),
            ..RigCondition::default()
        };
        if let Some(report) = self.report.as_ref().filter(|_| !self.is_only_remembered()) {
            condition.is_standing_by = report.is_standing_by;
            condition.trouble.clone_from(&report.trouble);
            condition.warning.clone_from(&report.warning);
            condition.cards.clone_from(&report.cards);
        }
        condition
    }

    /// The rig's guesses a second on our work. The operator's own rigs count by the rate that they
    /// report. A guest, or a rig that sends no report, counts by its shares.
    pub(super) fn believed_rate(&self, now: Duration) -> f64 {
        match &self.report {
            _ if self.is_silent => 0.0,
            Some(report) if report.is_standing_by => 0.0,
            Some(report) if !self.is_guest => report.rate,
            _ => self.measured_rate(now),
        }
    }

    /// Counts an accepted share, which stands for this many guesses.
    pub(super) fn credit(&mut self, hash: Digest, guesses: f64, now: Duration) {
        self.shares = self.shares.saturating_add(1);
        self.best = self.best.max(difficulty_met(hash));
        self.credits
            .retain(|(at, _)| now.saturating_sub(*at) <= WINDOW);
        match self.credits.back_mut() {
            Some((at, sum)) if now.saturating_sub(*at) < STEP => *sum += guesses,
            _ => self.credits.push_back((now, guesses)),
        }
    }

    /// How long it has not been heard from.
    pub(super) fn silence(&self, now: Duration) -> Duration {
        now.saturating_sub(self.heard) + self.earlier_silence.unwrap_or_default()
    }

    /// Its guesses a second, by its shares.
    pub(super) fn measured_rate(&self, now: Duration) -> f64 {
        let since = |at: Duration| now.saturating_sub(at);
        let recent = self.credits.iter().filter(|(at, _)| since(*at) <= WINDOW);
        let guesses = recent.fold(0.0, |sum, (_, guesses)| sum + guesses);
        guesses / since(self.joined).clamp(STEP, WINDOW).as_secs_f64()
    }

    pub(super) fn status(&self, name: &str, has_work: bool, now: Duration) -> RigStatus {
        let report = self.report.as_ref();
        RigStatus {
            name: name.to_owned(),
            address: self.address.clone(),
            version: report.and_then(|it| it.version.clone()),
            pays: None,
            is_guest: self.is_guest,
            state: match report {
                _ if self.is_silent => RigState::Silent,
                Some(report) if report.is_standing_by => RigState::Standby,
                _ if report.map_or(has_work, |it| it.is_mining) => RigState::Mining,
                _ => RigState::Waiting,
            },
            trouble: report.and_then(|it| it.trouble.clone()),
            shares: self.shares,
            refused_shares: self.refused,
            share_difficulty: report.map(|_| self.difficulty.current as f64),
            best_share: self.best,
            measured_rate: self.measured_rate(now),
            reported_rate: report.map(|it| it.rate),
            last_contact_seconds: self.silence(now).as_secs_f64(),
            cards: report.map(|it| it.cards.clone()).unwrap_or_default(),
        }
    }
}

/// Makes a rig's report safe to keep and show. It cuts texts and lists to our limits, removes
/// control characters, and clamps or drops absurd numbers. The shares and the members are left out.
pub(super) fn trimmed(mut report: RigReport) -> RigReport {
    let trim = |text: &mut String, chars: usize| {
        *text = text
            .chars()
            .filter(|c| !c.is_control())
            .take(chars)
            .collect();
    };
    for text in [&mut report.trouble, &mut report.warning]
        .into_iter()
        .flatten()
    {
        trim(text, 4 * MAX_NAME_CHARS);
    }
    if let Some(version) = &mut report.version {
        trim(version, 32);
    }
    report.shares = Vec::new();
    report.members = Vec::new();
    report.rate = report.rate.clamp(0.0, 1e18);
    report.speed = report.speed.clamp(0.0, 1e18);
    report.cards.truncate(MAX_CARDS);
    report.cards.shrink_to_fit();
    for card in &mut report.cards {
        trim(&mut card.name, MAX_NAME_CHARS);
        trim(&mut card.label, 16);
        trim(&mut card.state, 16);
        card.rate = card.rate.clamp(0.0, 1e18);
        card.celsius.take_if(|celsius| celsius.abs() > 1000.0);
        card.watts.take_if(|watts| !(0.0..=1e6).contains(watts));
    }
    report
}
