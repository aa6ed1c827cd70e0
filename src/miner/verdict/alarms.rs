//! Keeps the verdict from flickering, and gives each of its reasons an alarm and an all-clear.
//!
//! A reason enters the verdict, with an *alarm*, once it has lasted for the *settling time*. It
//! leaves, with an *all-clear*, once it has been gone for as long.

use crate::miner::Event;
use crate::miner::{Reason, ReasonKind, Verdict, VerdictLevel};
use std::collections::BTreeMap;
use std::time::Duration;

/// A reason that has this many alarms within [`FLAPPING_WINDOW`] is *flapping*, as with a card that
/// overheats again and again. It then stays in the verdict until it has been gone for
/// [`FLAPPING_LINGER`], so that it does not ring the owner's phone every minute.
const FLAPPING_ALARMS: usize = 3;
/// This and the next are multiples of the settling time. With the usual 3 s they are ten and five
/// minutes.
const FLAPPING_WINDOW: u32 = 200;
const FLAPPING_LINGER: u32 = 100;
/// What the text of a flapping reason starts with while its fault is absent.
const ON_AND_OFF: &str = "on and off: ";
/// Faults may take turns, each too short to count, as when a node keeps crashing as it starts. The
/// present fault counts once such a run has lasted this many settling times.
const RUN_OF_FAULTS: u32 = 2;

/// What tells one reason from another.
type ReasonKey = (ReasonKind, Option<String>);

fn key_of(reason: &Reason) -> ReasonKey {
    (reason.kind, reason.subject.clone())
}

/// A reason that was in a recent judgement.
struct SeenReason {
    reason: Reason,
    first_seen: Duration,
    last_seen: Duration,
    /// The reason as its last alarm gave it. Only a reason that has had an alarm is in the verdict.
    told: Option<Reason>,
    is_flapping: bool,
}

pub(crate) struct Alarms {
    /// How long a reason must last to count, and be gone to end.
    settle: Duration,
    seen: BTreeMap<ReasonKey, SeenReason>,
    /// Reasons that have had an alarm and no all-clear, and of which we cannot tell whether they
    /// still hold. They are an earlier run's, or are about a rig that has since gone missing.
    in_doubt: BTreeMap<ReasonKey, Reason>,
    /// The times of each reason's recent alarms, to notice flapping. A change of level does not
    /// count.
    raised: BTreeMap<ReasonKey, Vec<Duration>>,
    /// Since when each judgement has been worse than the verdict that is shown.
    worse_since: Option<Duration>,
    /// Whether start-up is far enough along for a verdict to be shown.
    has_verdict: bool,
}

impl Alarms {
    pub(crate) fn new(settle: Duration) -> Self {
        Self {
            settle,
            seen: BTreeMap::new(),
            in_doubt: BTreeMap::new(),
            raised: BTreeMap::new(),
            worse_since: None,
            has_verdict: false,
        }
    }

    /// Takes up the alarms that an earlier run left without an all-clear.
    pub(crate) fn restore(&mut self, open: Vec<Reason>) {
        for reason in open {
            self.in_doubt.insert(key_of(&reason), reason);
        }
    }

    /// The alarms that have had no all-clear.
    pub(crate) fn open(&self) -> Vec<Reason> {
        let told = self.seen.values().filter_map(|it| it.told.as_ref());
        told.chain(self.in_doubt.values()).cloned().collect()
    }

    /// Takes the latest judgement, adds any alarms and all-clears to `events`, and returns the
    /// verdict to show. At the start that is `None`, until all its inputs are known or something is
    /// known to be wrong.
    pub(crate) fn update(
        &mut self,
        mut judged: Verdict,
        is_starting: bool,
        now: Duration,
        events: &mut Vec<Event>,
    ) -> Option<Verdict> {
        if self.has_long_been_worse(judged.level, now) {
            judged.reasons[0].is_certain = true;
        }
        self.note(judged.reasons, now);
        let mut cleared = self.end_lapsed(now);
        let raised = self.raise_due(now);
        let shown = self.seen.values().filter(|it| it.told.is_some());
        let verdict = Verdict::new(shown.map(|it| it.reason.clone()).collect(), judged.activity);
        self.has_verdict |= !verdict.reasons.is_empty() || (!is_starting && self.seen.is_empty());
        if self.has_verdict && !is_starting {
            cleared.extend(self.end_doubts(now));
        }
        events.extend(raised.into_iter().map(|reason| Event::Alarm {
            reason,
            verdict: verdict.level,
        }));
        events.extend(cleared.into_iter().map(|reason| Event::AllClear {
            reason,
            verdict: verdict.level,
        }));
        self.has_verdict.then_some(verdict)
    }

    /// Whether the judgements have been worse than the shown verdict for a whole run of faults. It
    /// is never true of a judgement that is well, so if it is true the judgement has a reason.
    fn has_long_been_worse(&mut self, judged: VerdictLevel, now: Duration) -> bool {
        let told = self.seen.values().filter_map(|it| it.told.as_ref());
        let shown = told.map(|it| it.level).max().unwrap_or(VerdictLevel::Well);
        if judged <= shown {
            self.worse_since = None;
            return false;
        }
        now - *self.worse_since.get_or_insert(now) >= self.settle * RUN_OF_FAULTS
    }

    /// Records that these reasons hold now. They come worst first and are entered in reverse, so
    /// that of two rigs with one name and one fault, the worse counts.
    fn note(&mut self, reasons: Vec<Reason>, now: Duration) {
        for reason in reasons.into_iter().rev() {
            let seen = self
                .seen
                .entry(key_of(&reason))
                .or_insert_with(|| SeenReason {
                    reason: reason.clone(),
                    first_seen: now,
                    last_seen: now,
                    told: None,
                    is_flapping: false,
                });
            seen.reason = reason;
            seen.last_seen = now;
        }
    }

    /// Drops the reasons that have been gone long enough. Returns those that get an all-clear.
    fn end_lapsed(&mut self, now: Duration) -> Vec<Reason> {
        let settle = self.settle;
        let has_lapsed = |_: &ReasonKey, seen: &mut SeenReason| {
            let patience = match seen.told {
                None => Duration::ZERO,
                Some(_) if seen.is_flapping => settle * FLAPPING_LINGER,
                Some(_) => settle,
            };
            seen.last_seen < now && now - seen.last_seen >= patience
        };
        let lapsed = Vec::from_iter(self.seen.extract_if(.., has_lapsed));
        let mut cleared = Vec::new();
        for (key, seen) in lapsed {
            match seen.told {
                Some(told) if self.is_hidden(&key) => _ = self.in_doubt.insert(key, told),
                told => cleared.extend(told),
            }
        }
        for seen in self.seen.values_mut() {
            let is_off = seen.last_seen < now && now - seen.last_seen >= settle;
            if is_off && !seen.reason.text.starts_with(ON_AND_OFF) {
                seen.reason.text.insert_str(0, ON_AND_OFF);
                seen.reason.level = VerdictLevel::Degraded;
            }
        }
        cleared
    }

    /// Returns the reasons that get an alarm now.
    fn raise_due(&mut self, now: Duration) -> Vec<Reason> {
        let window = self.settle * FLAPPING_WINDOW;
        self.raised.retain(|_, times| {
            times.retain(|time| now - *time < window);
            !times.is_empty()
        });
        let mut due = Vec::new();
        for (key, seen) in &mut self.seen {
            let reason = &seen.reason;
            let is_due = match &seen.told {
                Some(told) => reason.level != told.level || reason.cards > told.cards,
                None => reason.is_certain || now - seen.first_seen >= self.settle,
            };
            if !is_due {
                continue;
            }
            if seen.told.replace(reason.clone()).is_none() {
                let times = self.raised.entry(key.clone()).or_default();
                times.push(now);
                // The owner may pause a rig as often as they like, so that is never flapping.
                seen.is_flapping = times.len() >= FLAPPING_ALARMS && key.0 != ReasonKind::Paused;
                self.in_doubt.remove(key);
            }
            due.push(reason.clone());
        }
        due
    }

    /// Removes and returns the reasons in doubt that get an all-clear. Those have had the chance to
    /// show themselves again, and have not.
    fn end_doubts(&mut self, now: Duration) -> Vec<Reason> {
        if now < self.settle {
            return Vec::new();
        }
        let is_over = |key: &&ReasonKey| !self.seen.contains_key(key) && !self.is_hidden(key);
        let over = Vec::from_iter(self.in_doubt.keys().filter(is_over).cloned());
        over.iter()
            .filter_map(|key| self.in_doubt.remove(key))
            .collect()
    }

    /// Whether a reason is about a rig that is missing, and so may still hold without our seeing
    /// it.
    fn is_hidden(&self, (kind, subject): &ReasonKey) -> bool {
        let missing = (ReasonKind::RigMissing, subject.clone());
        kind.needs_a_rigs_word() && self.seen.contains_key(&missing)
    }
}
