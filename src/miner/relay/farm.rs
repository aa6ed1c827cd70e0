//! The rigs that a relay has heard from, and their shares. It reads no clock.

use super::status::{RefusedShares, RigState, RigStatus};
use crate::Digest;
use crate::miner::Event;
use crate::miner::protocol::{ReportAnswer, RigReport};
use crate::miner::shares::{MAX_CARDS, MAX_NAME_CHARS, ShareDifficulty, check_name};
use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

pub(super) const MAX_RIGS: usize = 4096;
/// A rig's rate is measured over this long, in steps.
const WINDOW: Duration = Duration::from_secs(600);
const STEP: Duration = Duration::from_secs(5);
/// A rig reports each second. One that has not for this long may have restarted.
const QUIET: Duration = Duration::from_millis(2500);
/// A duplicate is known among the last half a million shares or more, which take 20 MB.
const REMEMBERED: usize = 1 << 19;

/// A rig that reports itself has a name and an instance. An older one has only its address.
type RigKey = (String, Option<u32>);

/// What the work of a share came to.
pub(super) enum ShareCheck {
    /// Its hash, and the difficulty that it claims and meets.
    Good(Digest, u64),
    Stale,
    Invalid,
}

struct KnownRig {
    address: Option<String>,
    joined: Duration,
    heard: Duration,
    /// Whether it has missed a report, and whether it has been given up.
    is_quiet: bool,
    is_silent: bool,
    /// Its last report, without the shares.
    report: Option<RigReport>,
    difficulty: ShareDifficulty,
    shares: u64,
    refused: RefusedShares,
    best: f64,
    /// The guesses that its shares stand for, by the start of each step.
    credits: VecDeque<(Duration, f64)>,
}

impl KnownRig {
    fn new(now: Duration) -> Self {
        Self {
            address: None,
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

    fn credit(&mut self, hash: Digest, guesses: f64, now: Duration) {
        (self.shares, self.best) = (self.shares + 1, self.best.max(1.0 / hash.share()));
        self.credits
            .retain(|(at, _)| now.saturating_sub(*at) <= WINDOW);
        match self.credits.back_mut() {
            Some((at, sum)) if now.saturating_sub(*at) < STEP => *sum += guesses,
            _ => self.credits.push_back((now, guesses)),
        }
    }

    fn status(&self, name: &str, has_work: bool, now: Duration) -> RigStatus {
        let since = |at: Duration| now.saturating_sub(at);
        let recent = self.credits.iter().filter(|(at, _)| since(*at) <= WINDOW);
        let guesses = recent.fold(0.0, |sum, (_, guesses)| sum + guesses);
        let report = self.report.as_ref();
        RigStatus {
            name: name.to_owned(),
            address: self.address.clone(),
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
            measured_rate: guesses / since(self.joined).clamp(STEP, WINDOW).as_secs_f64(),
            reported_rate: report.map(|it| it.rate),
            last_contact_seconds: since(self.heard).as_secs_f64(),
            cards: report.map(|it| it.cards.clone()).unwrap_or_default(),
        }
    }
}

#[derive(Default)]
pub(super) struct Farm {
    rigs: HashMap<RigKey, KnownRig>,
    /// A word of each share's hash, in two generations.
    seen: [HashSet<u64>; 2],
    events: Vec<Event>,
}

impl Farm {
    /// Notes a request from a rig that does not report itself.
    pub(super) fn hear_anonymous(&mut self, address: &str, now: Duration) {
        let _ = self.meet((address.to_owned(), None), Some(address), now);
    }

    /// Takes a rig's report, with what each of its shares came to.
    pub(super) fn hear_report(
        &mut self,
        mut report: RigReport,
        checks: Vec<ShareCheck>,
        address: Option<&str>,
        now: Duration,
    ) -> Result<ReportAnswer, String> {
        check_name(&report.name)?;
        let key = (report.name.clone(), Some(report.instance));
        let silence = self.meet(key.clone(), address, now)?;
        let (rig, seen) = (
            self.rigs.get_mut(&key).expect("it was just met"),
            &mut self.seen,
        );
        let mut refused = Vec::new();
        for check in checks {
            let (count, reason) = match check {
                ShareCheck::Good(hash, difficulty) if rig.difficulty.allows(difficulty) => {
                    if is_new(seen, hash) {
                        rig.difficulty.count(difficulty);
                        rig.credit(hash, difficulty as f64, now);
                        continue;
                    }
                    (&mut rig.refused.duplicate, "duplicate")
                }
                ShareCheck::Good(..) | ShareCheck::Stale => (&mut rig.refused.stale, "stale"),
                ShareCheck::Invalid => (&mut rig.refused.invalid, "invalid"),
            };
            *count += 1;
            refused.push(reason.to_owned());
        }
        let mined = if report.is_mining {
            silence.min(QUIET)
        } else {
            Duration::ZERO
        };
        rig.difficulty.advance(mined.as_secs_f64(), report.speed);
        report.shares = Vec::new();
        rig.report = Some(trimmed(report));
        let difficulty = rig.difficulty.current;
        Ok(ReportAnswer {
            difficulty,
            refused,
        })
    }

    /// A block is a share too, of the lower of the two difficulties.
    pub(super) fn credit_block(
        &mut self,
        name: &str,
        hash: Digest,
        difficulty: f64,
        now: Duration,
    ) {
        let named = self.rigs.iter_mut().filter(|(key, _)| key.0 == name);
        if let Some((_, rig)) = named.max_by_key(|(_, rig)| rig.heard)
            && is_new(&mut self.seen, hash)
        {
            let own = rig.report.as_ref().map(|_| rig.difficulty.current as f64);
            rig.credit(hash, own.map_or(difficulty, |own| own.min(difficulty)), now);
        }
    }

    /// Notes contact, and returns the time since the last.
    fn meet(
        &mut self,
        key: RigKey,
        address: Option<&str>,
        now: Duration,
    ) -> Result<Duration, String> {
        if !self.rigs.contains_key(&key) {
            let quiet = |rig: &KnownRig| now.saturating_sub(rig.heard);
            let earlier_run = self
                .rigs
                .iter()
                .find(|(old, rig)| old.0 == key.0 && quiet(rig) > QUIET);
            let earlier_run = earlier_run.map(|(old, _)| old.clone());
            let rig = earlier_run.and_then(|old| self.rigs.remove(&old));
            if self.rigs.len() >= MAX_RIGS {
                let silent = self.rigs.iter().filter(|(_, rig)| rig.is_silent);
                let oldest = silent
                    .min_by_key(|(_, rig)| rig.heard)
                    .map(|(key, _)| key.clone());
                self.rigs
                    .remove(&oldest.ok_or(format!("it lists {MAX_RIGS} rigs already"))?);
            }
            self.rigs
                .insert(key.clone(), rig.unwrap_or_else(|| KnownRig::new(now)));
        }
        let rig = self.rigs.get_mut(&key).expect("it was just added");
        if rig.address.as_deref() != address {
            rig.address = address.map(str::to_owned);
        }
        rig.is_quiet = false;
        if std::mem::take(&mut rig.is_silent) {
            let address = rig.address.clone();
            self.events.push(Event::RigJoined {
                rig: key.0,
                address,
            });
        }
        Ok(now.saturating_sub(std::mem::replace(&mut rig.heard, now)))
    }

    /// Notices rigs that have been silent this long, and returns the events since the last call.
    pub(super) fn watch(&mut self, silence: Duration, now: Duration) -> Vec<Event> {
        let mut lapsed = Vec::new();
        for (key, rig) in &mut self.rigs {
            if now.saturating_sub(rig.heard) >= QUIET && !std::mem::replace(&mut rig.is_quiet, true)
            {
                lapsed.push((key.clone(), rig.heard));
            }
        }
        // A rig that joined under the same name just as one went quiet is that one, restarted.
        for (key, heard) in lapsed {
            let mut successors =
                (self.rigs.iter()).filter(|(it, rig)| it.0 == key.0 && rig.joined > heard);
            if let Some(next) = successors.next().map(|(next, _)| next.clone()) {
                let shares = self.rigs.remove(&key).map_or(0, |old| old.shares);
                self.rigs.entry(next).and_modify(|rig| rig.shares += shares);
            }
        }
        for (key, rig) in &mut self.rigs {
            if now.saturating_sub(rig.heard) >= silence
                && !std::mem::replace(&mut rig.is_silent, true)
            {
                self.events.push(Event::RigSilent { rig: key.0.clone() });
            }
        }
        std::mem::take(&mut self.events)
    }

    /// The guesses a second of the rigs that are mining our work, by their own word.
    pub(super) fn speed(&self) -> f64 {
        let live = self.rigs.values().filter(|rig| !rig.is_quiet);
        let reports = live.filter_map(|rig| rig.report.as_ref());
        reports.filter(|it| it.is_mining).map(|it| it.speed).sum()
    }

    pub(super) fn has_live_rig(&self) -> bool {
        self.rigs.values().any(|rig| !rig.is_silent)
    }

    /// By name. `has_work` says whether the relay has a puzzle to give.
    pub(super) fn status(&self, has_work: bool, now: Duration) -> Vec<RigStatus> {
        let mut rigs: Vec<_> = self.rigs.iter().collect();
        rigs.sort_by_key(|(key, _)| *key);
        (rigs
            .into_iter()
            .map(|(key, rig)| rig.status(&key.0, has_work, now)))
        .collect()
    }
}

fn is_new(seen: &mut [HashSet<u64>; 2], hash: Digest) -> bool {
    if seen[0].len() >= REMEMBERED {
        seen.swap(0, 1);
        seen[0].clear();
    }
    // Only the last element of a share's hash is small.
    let word = hash.0[0].value();
    !seen[1].contains(&word) && seen[0].insert(word)
}

/// The report within our limits, with no control character in its text and no absurd number.
fn trimmed(mut report: RigReport) -> RigReport {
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

#[cfg(test)]
mod tests {
    use super::*;

    const SILENCE: Duration = Duration::from_secs(30);

    fn hear(
        farm: &mut Farm,
        name: &str,
        instance: u32,
        second: u64,
    ) -> Result<ReportAnswer, String> {
        let report = RigReport {
            name: name.to_owned(),
            instance,
            ..RigReport::default()
        };
        farm.hear_report(report, Vec::new(), None, Duration::from_secs(second))
    }

    fn states(farm: &mut Farm, second: u64) -> Vec<RigState> {
        let now = Duration::from_secs(second);
        farm.watch(SILENCE, now);
        farm.status(true, now).iter().map(|rig| rig.state).collect()
    }

    #[test]
    fn a_restarted_rig_is_listed_once_and_twins_twice() {
        let mut farm = Farm::default();
        hear(&mut farm, "a", 1, 0).unwrap();
        hear(&mut farm, "a", 2, 1).unwrap();
        hear(&mut farm, "a", 2, 4).unwrap();
        assert_eq!(states(&mut farm, 4), [RigState::Waiting]);

        hear(&mut farm, "a", 3, 5).unwrap();
        hear(&mut farm, "a", 2, 6).unwrap();
        hear(&mut farm, "a", 3, 7).unwrap();
        assert_eq!(states(&mut farm, 35), [RigState::Waiting; 2]);
        assert_eq!(states(&mut farm, 36), [RigState::Silent, RigState::Waiting]);
    }

    #[test]
    fn a_full_list_makes_room_only_by_forgetting_a_silent_rig() {
        let mut farm = Farm::default();
        (0..MAX_RIGS).for_each(|it| drop(hear(&mut farm, &it.to_string(), 0, 0)));
        assert!(hear(&mut farm, "late", 0, 1).is_err_and(|it| it.contains("4096 rigs")));
        farm.watch(SILENCE, SILENCE);
        hear(&mut farm, "late", 0, 31).unwrap();
        assert_eq!(states(&mut farm, 31).len(), MAX_RIGS);
    }
}
