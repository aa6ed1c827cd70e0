//! The rigs that a relay has heard from, and their shares. It reads no clock.

mod memory;
#[cfg(test)]
mod tests;

pub(super) use memory::BothClocks;

use super::caller::{Caller, ClientId};
use super::listed_rig::{ListedRig, trimmed};
use super::rig_key::RigKey;
use super::status::RigStatus;
use crate::Digest;
use crate::miner::Event;
use crate::miner::logbook::{RIG_MEMORY, WorkDone};
use crate::miner::protocol::{MemberKey, ReportAnswer, RigReport};
use crate::miner::shares::check_name;
use crate::miner::verdict::{RigCondition, SteadyWork};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Add;
use std::time::Duration;

const MAX_RIGS: usize = 4096;
const MAX_RIGS_OF_A_CLIENT: usize = 256;
/// A guest that has been silent this long is no longer listed.
const GUEST_MEMORY: Duration = Duration::from_secs(86_400);
/// How many shares one generation of `Farm::seen` holds. So a duplicate is recognised among the
/// last half a million shares or more, which take 20 MB.
const REMEMBERED: usize = 1 << 19;

/// The result of hashing a share, before its rig's difficulty and duplicates are considered.
pub(super) enum ShareCheck {
    Good(GoodShare),
    Stale,
    Invalid,
}

pub(super) struct GoodShare {
    pub(super) hash: Digest,
    /// The difficulty that the share claims, which its hash meets.
    pub(super) difficulty: u64,
    /// The leaf of the address that its header pays, if that is known.
    pub(super) payee: Option<Digest>,
}

#[derive(Default)]
pub(super) struct Farm {
    rigs: BTreeMap<RigKey, ListedRig>,
    /// How many of the listed rigs each client of an open relay has brought.
    counts: HashMap<ClientId, usize>,
    /// One word of each recent share's hash, to catch duplicates. The newer generation comes first.
    seen: [HashSet<u64>; 2],
    events: Vec<Event>,
    /// The shares that are yet to be entered into the logbook.
    pub(super) work_done: WorkDone,
    /// Whether one of the operator's rigs has come or gone since the logbook was last told.
    pub(super) has_roll_changed: bool,
}

impl Farm {
    /// Notes a request from a rig that does not report itself.
    pub(super) fn hear_anonymous(&mut self, caller: &Caller, now: Duration) {
        if let Some(address) = caller.address {
            let _ = self.meet(&RigKey::new(address, None, None, caller), caller, now);
        }
    }

    /// Takes a rig's report, and the result of checking each of its shares. Returns the answer for
    /// the rig, and the accepted shares. Fails if the rig's name is bad or the list has no room.
    pub(super) fn hear_report(
        &mut self,
        report: RigReport,
        checks: Vec<ShareCheck>,
        caller: &Caller,
        now: Duration,
    ) -> Result<(ReportAnswer, Vec<GoodShare>), String> {
        check_name(&report.name)?;
        let member = report.members.first().copied();
        let key = RigKey::new(&report.name, member, Some(report.instance), caller);
        let silence = self.meet(&key, caller, now)?;
        let rig = self.rigs.get_mut(&key).expect("it was just met");
        let mut accepted = Vec::new();
        let mut refused = Vec::new();
        for check in checks {
            let (count, reason) = match check {
                ShareCheck::Good(share) if rig.difficulty.allows(share.difficulty) => {
                    if is_new(&mut self.seen, share.hash) {
                        rig.difficulty.count(share.difficulty);
                        rig.credit(share.hash, share.difficulty as f64, now);
                        self.work_done.add_share(share.hash);
                        accepted.push(share);
                        continue;
                    }
                    (&mut rig.refused.duplicate, "duplicate")
                }
                ShareCheck::Good(_) | ShareCheck::Stale => (&mut rig.refused.stale, "stale"),
                ShareCheck::Invalid => (&mut rig.refused.invalid, "invalid"),
            };
            *count = count.saturating_add(1);
            refused.push(reason.to_owned());
        }
        let mined = match report.is_mining {
            true => silence.min(key.quiet_after()),
            false => Duration::ZERO,
        };
        let report = trimmed(report);
        rig.difficulty.advance(mined.as_secs_f64(), report.speed);
        rig.take_report(report, now);
        let answer = ReportAnswer {
            difficulty: rig.difficulty.current,
            refused,
            unknown: Vec::new(),
        };
        Ok((answer, accepted))
    }

    /// Credits a block to its rig as a share, at the lower of the block's difficulty and the rig's
    /// share difficulty. Returns that difficulty, or `None` if the rig is not listed or the block
    /// has been counted before.
    pub(super) fn credit_block(
        &mut self,
        name: &str,
        caller: &Caller,
        hash: Digest,
        difficulty: f64,
        now: Duration,
    ) -> Option<f64> {
        // At an open relay, strangers' rigs may have the same name.
        let is_the_callers =
            |rig: &ListedRig| caller.client.is_none() || rig.address.as_deref() == caller.address;
        let named = self
            .rigs
            .iter_mut()
            .filter(|(key, rig)| key.name == name && is_the_callers(rig));
        let (_, rig) = named.max_by_key(|(_, rig)| rig.heard)?;
        if !is_new(&mut self.seen, hash) {
            return None;
        }
        let own = rig.report.as_ref().map(|_| rig.difficulty.current as f64);
        let guesses = own.map_or(difficulty, |own| own.min(difficulty));
        rig.credit(hash, guesses, now);
        self.work_done.add_share(hash);
        Some(guesses)
    }

    /// Notes contact with a rig, and lists it if it is new. Returns the time since its last
    /// contact.
    fn meet(&mut self, key: &RigKey, caller: &Caller, now: Duration) -> Result<Duration, String> {
        if !self.rigs.contains_key(key) {
            self.list(key, caller.client.as_ref(), now)?;
        }
        let rig = self.rigs.get_mut(key).expect("it was just listed");
        if rig.address.as_deref() != caller.address {
            rig.address = caller.address.map(str::to_owned);
        }
        if (rig.is_silent || rig.is_only_remembered()) && !rig.is_guest {
            self.has_roll_changed = true;
            self.events.push(Event::RigJoined {
                rig: key.name.clone(),
                address: rig.address.clone(),
            });
        }
        let silence = rig.silence(now);
        rig.note_contact(now);
        Ok(silence)
    }

    /// Adds a rig to the list. If an earlier run of the same rig has gone quiet, the new run takes
    /// over that entry.
    fn list(
        &mut self,
        key: &RigKey,
        client: Option<&ClientId>,
        now: Duration,
    ) -> Result<(), String> {
        let mut runs = self.rigs.range(key.runs());
        let has_ended =
            |rig: &ListedRig| rig.is_only_remembered() || rig.silence(now) > key.quiet_after();
        let earlier_run = runs.find(|(_, rig)| has_ended(rig));
        let earlier_run = earlier_run.map(|(old, _)| old.clone());
        if let Some(rig) = earlier_run.and_then(|old| self.rigs.remove(&old)) {
            self.rigs.insert(key.clone(), rig);
            return Ok(());
        }
        let rig = ListedRig::new(client.cloned(), key.is_guest(), now);
        self.add(key.clone(), rig, now)
    }

    fn add(&mut self, key: RigKey, rig: ListedRig, now: Duration) -> Result<(), String> {
        self.make_room(rig.origin.as_ref(), now)?;
        if let Some(client) = &rig.origin {
            *self.counts.entry(client.clone()).or_default() += 1;
        }
        self.rigs.insert(key, rig);
        Ok(())
    }

    /// Evicts a rig if the list is full, or if this client has reached its own limit. Fails if no
    /// rig may go.
    ///
    /// Only a silent rig is evicted: a guest before one of the operator's, and then the one that
    /// has been silent longest. A client at its limit can evict only a rig of its own.
    fn make_room(&mut self, client: Option<&ClientId>, now: Duration) -> Result<(), String> {
        let count = client.and_then(|client| self.counts.get(client));
        let has_its_fill = count.is_some_and(|&count| count >= MAX_RIGS_OF_A_CLIENT);
        if !has_its_fill && self.rigs.len() < MAX_RIGS {
            return Ok(());
        }
        let may_go =
            |rig: &ListedRig| rig.is_silent && (!has_its_fill || rig.origin.as_ref() == client);
        let candidates = self.rigs.iter().filter(|(_, rig)| may_go(rig));
        let oldest = candidates.min_by_key(|(_, rig)| (!rig.is_guest, Reverse(rig.silence(now))));
        let Some(key) = oldest.map(|(key, _)| key.clone()) else {
            return Err(match has_its_fill {
                true => format!("it lists {MAX_RIGS_OF_A_CLIENT} rigs of this client already"),
                false => format!("it lists {MAX_RIGS} rigs already"),
            });
        };
        self.forget(&key);
        Ok(())
    }

    fn forget(&mut self, key: &RigKey) -> Option<ListedRig> {
        let rig = self.rigs.remove(key)?;
        self.has_roll_changed |= !rig.is_guest;
        if let Some(client) = &rig.origin
            && let Some(count) = self.counts.get_mut(client)
        {
            *count -= 1;
            if *count == 0 {
                self.counts.remove(client);
            }
        }
        Some(rig)
    }

    /// Marks rigs as quiet or, after `silence`, as silent. It also forgets rigs that are long gone.
    /// Returns the events since the last call.
    pub(super) fn watch(&mut self, silence: Duration, now: Duration) -> Vec<Event> {
        let mut lapsed = Vec::new();
        let mut long_gone = Vec::new();
        for (key, rig) in &mut self.rigs {
            let memory = if rig.is_guest {
                GUEST_MEMORY
            } else {
                RIG_MEMORY
            };
            if rig.silence(now) >= key.quiet_after() && !rig.is_quiet {
                rig.is_quiet = true;
                lapsed.push((key.clone(), rig.heard));
            } else if rig.silence(now) >= memory {
                long_gone.push(key.clone());
            }
        }
        for key in long_gone {
            self.forget(&key);
        }
        // If a rig of the same name joined just as one went quiet, that was a restart. Merge the
        // two.
        for (key, heard) in lapsed {
            let successor = self
                .rigs
                .range(key.runs())
                .find(|(_, rig)| rig.joined > heard);
            if let Some(next) = successor.map(|(next, _)| next.clone())
                && let Some(old) = self.forget(&key)
            {
                self.rigs.entry(next).and_modify(|rig| rig.inherit(old));
            }
        }
        self.give_up(|rig| !rig.is_only_remembered() && rig.silence(now) >= silence);
        std::mem::take(&mut self.events)
    }

    /// Marks the rigs that `is_lost` picks as silent, with an event for each that is not a guest.
    fn give_up(&mut self, is_lost: impl Fn(&ListedRig) -> bool) {
        for (key, rig) in &mut self.rigs {
            if !rig.is_silent && is_lost(rig) {
                rig.is_silent = true;
                if !rig.is_guest {
                    self.has_roll_changed = true;
                    let rig = key.name.clone();
                    self.events.push(Event::RigSilent { rig });
                }
            }
        }
    }

    /// Returns the condition of each of the operator's own rigs. `seconds` is the time since the
    /// last call. A rig that has mined steady work for all of `span` also has its rate compared
    /// with its usual one.
    pub(super) fn survey(
        &mut self,
        steady: Option<SteadyWork>,
        span: Duration,
        seconds: f64,
        now: Duration,
    ) -> Vec<RigCondition> {
        let mut conditions = Vec::new();
        for (key, rig) in self.rigs.iter_mut().filter(|(_, rig)| !rig.is_guest) {
            if let Some(work) = steady {
                rig.compare_rate(work, span, seconds, now);
            }
            conditions.push(rig.condition(&key.name, now));
        }
        conditions
    }

    pub(super) fn guests_in_touch(&self) -> usize {
        self.rigs
            .values()
            .filter(|rig| rig.is_guest && !rig.is_silent)
            .count()
    }

    /// The farm's guesses a second, pauses included. The first figure sums
    /// [`ListedRig::believed_rate`], and the second is measured from shares alone.
    pub(super) fn rates(&self, now: Duration) -> (f64, f64) {
        let believed = self.rigs.values().map(|rig| rig.believed_rate(now));
        let measured = self.rigs.values().map(|rig| rig.measured_rate(now));
        (believed.fold(0.0, f64::add), measured.fold(0.0, f64::add))
    }

    /// The guesses a second of the rigs that are mining our work. The prover's service plans by
    /// this figure, so only the operator's own rigs count by what they claim. A guest counts by its
    /// shares.
    pub(super) fn speed(&self, now: Duration) -> f64 {
        let speed = |rig: &ListedRig| {
            let report = rig
                .report
                .as_ref()
                .filter(|it| it.is_mining && !rig.is_quiet)?;
            Some(match rig.is_guest {
                true => rig.measured_rate(now),
                false => report.speed,
            })
        };
        self.rigs.values().filter_map(speed).sum()
    }

    pub(super) fn has_live_rig(&self) -> bool {
        self.rigs.values().any(|rig| !rig.is_silent)
    }

    /// Each rig's status, sorted by name, with the key of any member that it mines for. `has_work`
    /// says whether the relay has a puzzle to give.
    pub(super) fn status(
        &self,
        has_work: bool,
        now: Duration,
    ) -> Vec<(Option<MemberKey>, RigStatus)> {
        let entry = |(key, rig): (&RigKey, &ListedRig)| {
            (key.member(), rig.status(&key.name, has_work, now))
        };
        self.rigs.iter().map(entry).collect()
    }

    /// The first `count` rigs of these members, by name.
    pub(super) fn status_of_members(
        &self,
        members: &[MemberKey],
        count: usize,
        now: Duration,
    ) -> Vec<RigStatus> {
        let is_theirs = |key: &RigKey| key.member().is_some_and(|it| members.contains(&it));
        let rigs = self.rigs.iter().filter(|(key, _)| is_theirs(key));
        // `has_work` matters only for a rig that sends no report, and a member's rig sends one.
        let statuses = rigs.map(|(key, rig)| rig.status(&key.name, false, now));
        statuses.take(count).collect()
    }
}

/// Notes a share's hash, and returns whether it had not been seen. When the newer generation is
/// full, the older one is dropped.
fn is_new(seen: &mut [HashSet<u64>; 2], hash: Digest) -> bool {
    if seen[0].len() >= REMEMBERED {
        seen.swap(0, 1);
        seen[0].clear();
    }
    // A threshold makes only the last element of a hash small, so the first is still random.
    let word = hash.0[0].value();
    !seen[1].contains(&word) && seen[0].insert(word)
}
