//! The rigs that a relay has heard from, and their shares. It reads no clock.

use super::caller::{Caller, ClientId};
use super::listed_rig::{ListedRig, trimmed};
use super::rig_key::RigKey;
use super::status::RigStatus;
use crate::Digest;
use crate::miner::Event;
use crate::miner::protocol::{MemberKey, ReportAnswer, RigReport};
use crate::miner::shares::check_name;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

const MAX_RIGS: usize = 4096;
const MAX_RIGS_OF_A_CLIENT: usize = 256;
/// A guest that has been silent this long is no longer listed.
const GUEST_MEMORY: Duration = Duration::from_secs(86_400);
/// A duplicate is known among the last half a million shares or more, which take 20 MB.
const REMEMBERED: usize = 1 << 19;

/// What the work of a share came to.
pub(super) enum ShareCheck {
    Good(GoodShare),
    Stale,
    Invalid,
}

pub(super) struct GoodShare {
    pub(super) hash: Digest,
    /// What it claims, and meets.
    pub(super) difficulty: u64,
    /// The leaf of the address that its header pays, if that is known.
    pub(super) payee: Option<Digest>,
}

#[derive(Default)]
pub(super) struct Farm {
    rigs: BTreeMap<RigKey, ListedRig>,
    /// How many of them each client of an open relay has brought.
    counts: HashMap<ClientId, usize>,
    /// A word of each share's hash, in two generations.
    seen: [HashSet<u64>; 2],
    events: Vec<Event>,
}

impl Farm {
    /// Notes a request from a rig that does not report itself.
    pub(super) fn hear_anonymous(&mut self, caller: &Caller, now: Duration) {
        if let Some(address) = caller.address {
            let _ = self.meet(&RigKey::new(address, None, None, caller), caller, now);
        }
    }

    /// Takes a rig's report, with what each of its shares came to. Also returns those it accepts.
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
                        accepted.push(share);
                        continue;
                    }
                    (&mut rig.refused.duplicate, "duplicate")
                }
                ShareCheck::Good(_) | ShareCheck::Stale => (&mut rig.refused.stale, "stale"),
                ShareCheck::Invalid => (&mut rig.refused.invalid, "invalid"),
            };
            *count += 1;
            refused.push(reason.to_owned());
        }
        let mined = match report.is_mining {
            true => silence.min(key.quiet_after()),
            false => Duration::ZERO,
        };
        let report = trimmed(report);
        rig.difficulty.advance(mined.as_secs_f64(), report.speed);
        rig.report = Some(report);
        let answer = ReportAnswer {
            difficulty: rig.difficulty.current,
            refused,
            unknown: Vec::new(),
        };
        Ok((answer, accepted))
    }

    /// A block is a share too, of the lower of the two difficulties. Returns that, unless the rig is
    /// not listed or the block has been counted.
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
        Some(guesses)
    }

    /// Notes contact, and returns the time since the last.
    fn meet(&mut self, key: &RigKey, caller: &Caller, now: Duration) -> Result<Duration, String> {
        if !self.rigs.contains_key(key) {
            self.list(key, caller.client.as_ref(), now)?;
        }
        let rig = self.rigs.get_mut(key).expect("it was just listed");
        if rig.address.as_deref() != caller.address {
            rig.address = caller.address.map(str::to_owned);
        }
        rig.is_quiet = false;
        if std::mem::take(&mut rig.is_silent) && !rig.is_guest {
            self.events.push(Event::RigJoined {
                rig: key.name.clone(),
                address: rig.address.clone(),
            });
        }
        let silence = rig.silence(now);
        rig.heard = now;
        Ok(silence)
    }

    /// Adds a rig to the list. If an earlier run of it has gone quiet, it takes over that entry.
    fn list(
        &mut self,
        key: &RigKey,
        client: Option<&ClientId>,
        now: Duration,
    ) -> Result<(), String> {
        let mut runs = self.rigs.range(key.runs());
        let earlier_run = runs.find(|(_, rig)| rig.silence(now) > key.quiet_after());
        let earlier_run = earlier_run.map(|(old, _)| old.clone());
        if let Some(rig) = earlier_run.and_then(|old| self.rigs.remove(&old)) {
            self.rigs.insert(key.clone(), rig);
            return Ok(());
        }
        self.make_room(client)?;
        if let Some(client) = client {
            *self.counts.entry(client.clone()).or_default() += 1;
        }
        let rig = ListedRig::new(client.cloned(), key.is_guest(), now);
        self.rigs.insert(key.clone(), rig);
        Ok(())
    }

    /// Only a silent rig gives up its place: a guest before the operator's own, and one of the same
    /// client if that has its fill.
    fn make_room(&mut self, client: Option<&ClientId>) -> Result<(), String> {
        let count = client.and_then(|client| self.counts.get(client));
        let has_its_fill = count.is_some_and(|&count| count >= MAX_RIGS_OF_A_CLIENT);
        if !has_its_fill && self.rigs.len() < MAX_RIGS {
            return Ok(());
        }
        let may_go =
            |rig: &ListedRig| rig.is_silent && (!has_its_fill || rig.origin.as_ref() == client);
        let candidates = self.rigs.iter().filter(|(_, rig)| may_go(rig));
        let oldest = candidates.min_by_key(|(_, rig)| (!rig.is_guest, rig.heard));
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

    /// Notices rigs that have been silent this long, and returns the events since the last call.
    pub(super) fn watch(&mut self, silence: Duration, now: Duration) -> Vec<Event> {
        let mut lapsed = Vec::new();
        let mut long_gone = Vec::new();
        for (key, rig) in &mut self.rigs {
            if rig.silence(now) >= key.quiet_after() && !rig.is_quiet {
                rig.is_quiet = true;
                lapsed.push((key.clone(), rig.heard));
            } else if rig.is_guest && rig.silence(now) >= GUEST_MEMORY {
                long_gone.push(key.clone());
            }
        }
        for key in long_gone {
            self.forget(&key);
        }
        // A rig that joined under the same name just as one went quiet is that one, restarted.
        for (key, heard) in lapsed {
            let successor = self
                .rigs
                .range(key.runs())
                .find(|(_, rig)| rig.joined > heard);
            if let Some(next) = successor.map(|(next, _)| next.clone()) {
                let shares = self.forget(&key).map_or(0, |old| old.shares);
                self.rigs.entry(next).and_modify(|rig| rig.shares += shares);
            }
        }
        for (key, rig) in &mut self.rigs {
            if rig.silence(now) >= silence && !rig.is_silent {
                rig.is_silent = true;
                if !rig.is_guest {
                    let rig = key.name.clone();
                    self.events.push(Event::RigSilent { rig });
                }
            }
        }
        std::mem::take(&mut self.events)
    }

    /// The guesses a second of the rigs that are mining our work. The prover's service plans by this,
    /// so a guest counts by its shares, and only the operator's own rigs by their word.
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

    /// By name, each with the member that it mines for. `has_work` says whether the relay has a
    /// puzzle to give.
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
        // Each has reported whether it is mining, so the relay's own work does not matter.
        let statuses = rigs.map(|(key, rig)| rig.status(&key.name, false, now));
        statuses.take(count).collect()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::miner::RigState;

    const SILENCE: Duration = Duration::from_secs(30);

    fn hear(farm: &mut Farm, name: &str, instance: u32, second: u64) -> Result<(), String> {
        hear_from(farm, None, name, instance, second)
    }

    /// With a client's IP address, as an open relay does.
    fn hear_from(
        farm: &mut Farm,
        address: Option<&str>,
        name: &str,
        instance: u32,
        second: u64,
    ) -> Result<(), String> {
        let report = RigReport {
            name: name.to_owned(),
            instance,
            ..RigReport::default()
        };
        let caller = Caller {
            name: None,
            address,
            client: address.map(|_| ClientId::of(address)),
        };
        let heard = farm.hear_report(report, Vec::new(), &caller, Duration::from_secs(second));
        heard.map(drop)
    }

    fn states(farm: &mut Farm, second: u64) -> Vec<RigState> {
        let now = Duration::from_secs(second);
        farm.watch(SILENCE, now);
        farm.status(true, now)
            .iter()
            .map(|(_, rig)| rig.state)
            .collect()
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

    #[test]
    fn a_stranger_can_neither_take_over_nor_push_out_the_rig_of_another() {
        let [own, stranger] = [Some("10.0.0.1"), Some("192.0.2.1")];
        let mut farm = Farm::default();
        hear_from(&mut farm, own, "0", 1, 0).unwrap();
        assert_eq!(farm.watch(SILENCE, SILENCE).len(), 2);
        let flood = |farm: &mut Farm, names: std::ops::Range<usize>, second| {
            let heard = names.map(|it| hear_from(farm, stranger, &it.to_string(), 1, second));
            heard.filter(Result::is_ok).count()
        };
        assert_eq!(flood(&mut farm, 0..5000, 31), MAX_RIGS_OF_A_CLIENT);
        assert_eq!(farm.watch(SILENCE, 3 * SILENCE), []);
        assert_eq!(flood(&mut farm, 5000..9000, 91), MAX_RIGS_OF_A_CLIENT);
        assert_eq!(states(&mut farm, 91).len(), 1 + MAX_RIGS_OF_A_CLIENT);

        assert_eq!(states(&mut farm, 100).len(), 1 + MAX_RIGS_OF_A_CLIENT);
        assert_eq!(states(&mut farm, 100_000), [RigState::Silent]);
        assert_eq!(farm.status(true, SILENCE)[0].1.address.as_deref(), own);
        assert_eq!(farm.counts.len(), 1);
    }
}
