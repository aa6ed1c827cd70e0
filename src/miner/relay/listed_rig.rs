//! What a relay knows of one rig. It reads no clock.

use super::caller::ClientId;
use super::status::{RefusedShares, RigState, RigStatus};
use crate::Digest;
use crate::miner::protocol::RigReport;
use crate::miner::shares::{MAX_CARDS, MAX_NAME_CHARS, ShareDifficulty};
use std::collections::VecDeque;
use std::time::Duration;

/// A rig's rate is measured over this long, in steps.
const WINDOW: Duration = Duration::from_secs(600);
const STEP: Duration = Duration::from_secs(5);

pub(super) struct ListedRig {
    pub(super) address: Option<String>,
    /// At an open relay: the client that it first came from, whose limit it counts against.
    pub(super) origin: Option<ClientId>,
    pub(super) is_guest: bool,
    pub(super) joined: Duration,
    pub(super) heard: Duration,
    /// Whether it has missed a report, and whether it has been given up.
    pub(super) is_quiet: bool,
    pub(super) is_silent: bool,
    /// Its last report, without the shares.
    pub(super) report: Option<RigReport>,
    pub(super) difficulty: ShareDifficulty,
    pub(super) shares: u64,
    pub(super) refused: RefusedShares,
    best: f64,
    /// The guesses that its shares stand for, by the start of each step.
    credits: VecDeque<(Duration, f64)>,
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
        }
    }

    pub(super) fn credit(&mut self, hash: Digest, guesses: f64, now: Duration) {
        self.shares += 1;
        self.best = self.best.max(1.0 / hash.share());
        self.credits
            .retain(|(at, _)| now.saturating_sub(*at) <= WINDOW);
        match self.credits.back_mut() {
            Some((at, sum)) if now.saturating_sub(*at) < STEP => *sum += guesses,
            _ => self.credits.push_back((now, guesses)),
        }
    }

    /// How long it has not been heard from.
    pub(super) fn silence(&self, now: Duration) -> Duration {
        now.saturating_sub(self.heard)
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

/// What is kept of a report: within our limits, with no control character in its text and no absurd number.
pub(super) fn trimmed(mut report: RigReport) -> RigReport {
    let trim = |text: &mut String, chars: usize| {
        *text = text
            .chars()
            .filter(|c| !c.is_control())
            .take(chars)
            .collect();
    };
    report
        .trouble
        .iter_mut()
        .for_each(|text| trim(text, 4 * MAX_NAME_CHARS));
    report.shares = Vec::new();
    report.members = Vec::new();
    report.rate = report.rate.clamp(0.0, 1e18);
    report.speed = report.speed.clamp(0.0, 1e18);
    report.cards.truncate(MAX_CARDS);
    report.cards.shrink_to_fit();
    for card in &mut report.cards {
        trim(&mut card.name, MAX_NAME_CHARS);
        trim(&mut card.state, 16);
    }
    report
}
