//! What must hold in every history. It is judged by the world as it is, not as a miner sees it.
//!
//! 1. A found block reaches a node that would take it, if one is reachable while its parent is the
//!    tip. It is on disk before it is sent, or else there is a warning, and it is on disk soon after
//!    the disk recovers. An exit waits for it.
//! 2. We mine only where a block could still win, and on the heaviest chain that has work.
//! 3. We are never idle while a source has usable work.
//! 4. Each block's reported fate ends up true.
//! 5. If we are earning nothing, we are in trouble within a stated time, and the log says why.
//! 6. Nothing that is not the node delays a found block or a new tip by more than a second, on any
//!    one machine.
//! 7. Speed that was given up after a fault comes back once the fault has passed.
//!
//! Most of them say that some state may not last. Those are checked here, five times a second.

use super::ledger::proposal_named_by;
use super::machine::{Endpoint, RunningProgram};
use super::threads::now;
use super::{World, timers};
use crate::Digest;
use crate::miner::block::{Form, Proposal};
use crate::miner::policy::{Readiness, SETTLED_DEPTH};
use crate::miner::protocol::{GET_TEMPLATE, IncomingReply, TemplateResult};
use crate::miner::store::Survives;
use crate::miner::{Blocks, Fate, Work, lock};
use serde::de::IgnoredAny;
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);
/// The time in which a block must arrive through any faults that pass. Refusals space its tries out
/// to six seconds.
const DELIVERY_TIME: Duration = Duration::from_secs(20);
/// The time in which a link has connected again after a fault.
const RECONNECTION: Duration = Duration::from_millis(1500);
/// With more rejected blocks than this, a machine stops trying the oldest.
const MAX_RETRIED: usize = 8;

/// What a running machine is doing, as its users see it.
struct Activity {
    work: Option<Work>,
    is_ready: bool,
    is_down: bool,
    trouble: Option<String>,
    counts: Blocks,
    /// What it shows its rigs, if it is a relay that has a node's chain.
    shown: Option<Sight>,
}

/// What a source shows.
#[derive(Clone, Copy, PartialEq)]
struct Sight {
    tip: usize,
    /// The difficulty of its work, if it has any.
    difficulty: Option<u128>,
    has_variants: bool,
    gives_work: bool,
    is_cut_off: bool,
}

/// What the source at the end of a path has shown, and since when.
#[derive(Clone, Copy, Default)]
pub(super) struct Sighting {
    sight: Option<Sight>,
    since: Duration,
    /// The same for its tip alone.
    tip: Option<usize>,
    tip_since: Duration,
    /// Since when the link has had time to get over the path's last failure.
    clear_since: Duration,
}

impl Sighting {
    fn update(&mut self, sight: Option<Sight>, last_failure: Option<Duration>) {
        if sight != self.sight {
            self.sight = sight;
            self.since = now();
        }
        if sight.map(|it| it.tip) != self.tip {
            self.tip = sight.map(|it| it.tip);
            self.tip_since = now();
        }
        self.clear_since = last_failure.map_or(Duration::ZERO, |at| at + RECONNECTION);
    }

    /// Its tip, if the link has had a second to see that.
    fn steady_tip(&self) -> Option<usize> {
        self.tip
            .filter(|_| now() >= self.tip_since.max(self.clear_since) + SECOND)
    }

    fn steady(&self) -> Option<Sight> {
        self.sight
            .filter(|_| now() >= self.since.max(self.clear_since) + SECOND)
    }
}

impl World {
    pub(super) fn check_invariants(&mut self) {
        let activities = Vec::from_iter((0..self.machines.len()).map(|it| self.activity(it)));
        for (machine, activity) in activities.iter().enumerate() {
            let Some(activity) = activity else { continue };
            self.look_along_paths(machine, &activities);
            self.check_blocks(machine, &activities);
            self.check_disk(machine);
            if self.log(machine).stopping_since.is_some() {
                let lingers = activity.counts.pending == 0 && self.is_disk_calm(machine);
                self.limit(machine, ("it does not stop", 0), lingers, 2 * SECOND);
            } else {
                self.check_work(machine, activity);
                self.check_speed(machine, activity);
                self.check_health(machine, activity);
            }
        }
    }

    /// Fails if a state, which has a name and a number, has held at every check for this long.
    fn limit(&mut self, machine: usize, state: (&'static str, usize), holds: bool, most: Duration) {
        let lasting = &mut self.log(machine).lasting;
        if !holds {
            lasting.remove(&state);
        } else if now() - *lasting.entry(state).or_insert(now()) >= most {
            panic!("{} ({}), on machine {machine}", state.0, state.1);
        }
    }

    fn activity(&self, machine: usize) -> Option<Activity> {
        let process = self.machines[machine].process.as_ref();
        let relay = match &process.filter(|it| !it.log.has_stopped)?.program {
            RunningProgram::Relay(relay) => relay,
            RunningProgram::Rig(devices) => {
                let devices = lock(devices);
                return Some(Activity {
                    work: devices.job.as_ref().and_then(|job| job.describe()),
                    is_ready: devices.readiness == Readiness::Ready,
                    is_down: devices.readiness == Readiness::Down,
                    trouble: devices.trouble.clone(),
                    counts: devices.counts,
                    shown: None,
                });
            }
        };
        let status = relay.status();
        let request = format!(r#"{{"method":"{GET_TEMPLATE}","params":[""]}}"#);
        let reply: IncomingReply<TemplateResult<IgnoredAny>> =
            serde_json::from_str(&relay.answer(request.as_bytes())).unwrap();
        let reply = reply.result.unwrap();
        let served = status.work.as_ref().filter(|_| reply.template.is_some());
        let shown = reply.tip.map(|tip| Sight {
            tip: self.network.blocks.place(tip.hash),
            difficulty: served.map(|work| work.difficulty as u128),
            has_variants: reply.has_variants,
            gives_work: tip.work.is_some(),
            is_cut_off: reply.is_cut_off,
        });
        Some(Activity {
            work: status.work,
            is_ready: true,
            is_down: false,
            trouble: status.trouble,
            counts: status.blocks,
            shown,
        })
    }

    fn sight_of(&self, endpoint: Endpoint, activities: &[Option<Activity>]) -> Option<Sight> {
        let node = match endpoint {
            Endpoint::Relay(relay) => return activities[relay].as_ref()?.shown,
            Endpoint::Node(node) => &self.network.nodes[node],
        };
        (!node.faults.is_down).then(|| Sight {
            tip: node.tip,
            difficulty: node.proposal.as_ref().map(|it| it.difficulty),
            has_variants: node.form == Form::Tarpc,
            gives_work: node.gives_work,
            is_cut_off: false,
        })
    }

    fn look_along_paths(&mut self, machine: usize, activities: &[Option<Activity>]) {
        for index in 0..self.machines[machine].paths.len() {
            let sight = self.sight_of(self.machines[machine].paths[index].endpoint, activities);
            let path = &mut self.machines[machine].paths[index];
            if path.is_broken || path.is_hung || sight.is_none() {
                path.note_fault();
            }
            let last_failure = path.last_fault.max(path.last_drop);
            self.log(machine).sights[index].update(sight, last_failure);
        }
    }

    /// Whether a block could still be the first at its height, and is not one of too many rejects.
    pub(super) fn is_owed(&self, block: usize) -> bool {
        let blocks = &self.network.blocks;
        let refused = blocks.all.iter().filter(|it| it.was_refused).count();
        !blocks[block].was_adopted
            && self.network.highest <= blocks[block].height
            && !(blocks[block].was_refused && refused > MAX_RETRIED)
    }

    /// Whether a running relay is sure to have the body of this proposal in memory.
    pub(super) fn has_in_memory(&self, relay: usize, id: Digest) -> bool {
        let log = &self.machines[relay].process.as_ref().unwrap().log;
        let keeps_bodies = self.limits.kept.bytes_in_memory > 0 || self.disk_of(relay).is_none();
        log.last_served == Some(id) || !self.evicts && keeps_bodies && log.served.contains(&id)
    }

    /// Whether a running relay must now take a solution to this proposal.
    fn must_honour(&self, relay: usize, id: Digest) -> bool {
        let log = &self.machines[relay].process.as_ref().unwrap().log;
        let path = format!("state/proposals/{id}.json");
        let is_on_disk = self
            .disk_of(relay)
            .is_some_and(|it| it.was_written(relay, &path));
        let can_read_it = is_on_disk && !self.evicts && self.is_disk_calm(relay);
        log.stopping_since.is_none() && (self.has_in_memory(relay, id) || can_read_it)
    }

    /// Whether a block of this proposal could go from a machine to a node that would take it.
    fn can_deliver(
        &self,
        machine: usize,
        block: usize,
        proposal: &Proposal,
        activities: &[Option<Activity>],
    ) -> bool {
        let origin = Endpoint::named(proposal.origin.source.as_ref().unwrap());
        let paths = self.machines[machine].paths.iter();
        let open = paths.filter(|path| !path.is_broken && !path.is_hung);
        let mut endpoints = open.map(|path| path.endpoint);
        endpoints.any(|endpoint| match endpoint {
            _ if endpoint != origin && !proposal.form.is_whole() => false,
            Endpoint::Node(node) => self.network.would_take(node, block, proposal.form),
            Endpoint::Relay(relay) if proposal.form == Form::Ticket => {
                let blocks = &self.network.blocks;
                let is_below = |it: Sight| blocks[it.tip].height < blocks[block].height;
                let id = proposal_named_by(proposal.body.as_ref().unwrap());
                self.sight_of(endpoint, activities).is_some_and(is_below)
                    && self.must_honour(relay, id)
                    && self.can_deliver(relay, block, &self.fetched[&(relay, id)], activities)
            }
            Endpoint::Relay(_) => false,
        })
    }

    /// Invariants 1 and 6, for each block that this machine has had in any of its runs.
    fn check_blocks(&mut self, machine: usize, activities: &[Option<Activity>]) {
        let process = self.machines[machine].process.as_ref().unwrap().id;
        for place in 0..self.holdings.len() {
            let holding = &self.holdings[place];
            let block = holding.block;
            let Some(proposal) = holding.proposal.clone() else {
                continue;
            };
            if holding.process.machine != machine || !self.is_owed(block) {
                continue;
            }
            let is_in_memory = holding.process == process && !holding.needs_disk;
            let is_unwarned = holding.process == process && holding.was_sent_unsaved;
            let is_late = holding.process == process && self.is_late(place, &proposal);
            assert!(
                !is_late,
                "invariant 6: machine {machine} is slow to send block {block}"
            );

            let prefix = format!("state/unsent/{}", self.network.blocks[block].hash);
            let was_saved = self
                .disk_of(machine)
                .is_some_and(|it| it.was_written(machine, &prefix));
            let is_calm = self.is_disk_calm(machine);
            let has_it = is_in_memory || was_saved && is_calm;
            let is_stuck = has_it && self.can_deliver(machine, block, &proposal, activities);
            let state = ("invariant 1: a block never arrives", place);
            self.limit(machine, state, is_stuck, DELIVERY_TIME);

            let is_unsaved = has_it && is_calm && !self.is_saved(machine, block);
            self.limit(
                machine,
                ("invariant 1: a block is not on disk", place),
                is_unsaved,
                SECOND,
            );
            let is_unwarned = is_unwarned && !self.log(machine).warned_of.contains(&block);
            let state = ("invariant 1: a block went unsaved with no warning", place);
            self.limit(machine, state, is_unwarned, SECOND);
        }
    }

    /// Whether a block has waited over a second to be sent, for no cause that lies with a node.
    fn is_late(&self, holding: usize, proposal: &Proposal) -> bool {
        let holding = &self.holdings[holding];
        let Some(since) = holding.unsent_since.filter(|at| now() - *at > SECOND) else {
            return false;
        };
        let machine = &self.machines[holding.process.machine];
        let origin = Endpoint::named(proposal.origin.source.as_ref().unwrap());
        let path = &machine.paths[machine.path_to(origin)];
        let log = &machine.process.as_ref().unwrap().log;
        let Sighting { tip, tip_since, .. } = log.sights[machine.path_to(origin)];
        let parent = self.network.blocks[holding.block].parent;
        let can_read = |disk: usize| self.disks[disk].is_calm_since(holding.since);
        let has_body = !holding.needs_disk || !self.evicts && machine.disk.is_some_and(can_read);
        // Our blocks on one parent take turns, and a source on another tip is sent none.
        has_body
            && self.network.blocks.count_ours_on(parent) == 1
            && path.last_fault.is_none_or(|at| at + RECONNECTION < since)
            && tip == Some(parent)
            && tip_since <= since
    }

    /// Invariant 1, for what a machine says of its disk and for a relay's proposals.
    fn check_disk(&mut self, machine: usize) {
        let Some(disk) = self.disk_of(machine) else {
            return;
        };
        let is_calm = self.is_disk_calm(machine);
        let log = &self.machines[machine].process.as_ref().unwrap().log;
        let is_unsynced = log.last_served.is_some_and(|id| {
            let prefix = format!("state/proposals/{id}");
            disk.files_at(&prefix)
                .any(|(_, file)| file.survives == Survives::Crash)
        });
        let is_alarm_stale = is_calm && log.says_disk_fails;
        let state = ("invariant 1: a proposal is not synced", 0);
        self.limit(machine, state, is_calm && is_unsynced, 3 * SECOND);
        let state = ("invariant 5: the disk has no all-clear", 0);
        self.limit(machine, state, is_alarm_stale, 2 * SECOND);
    }

    /// Invariants 2, 3 and 6, for what a machine mines.
    fn check_work(&mut self, index: usize, activity: &Activity) {
        if activity.work.is_some() {
            self.log(index).last_work = now();
        }
        let machine = &self.machines[index];
        let log = &machine.process.as_ref().unwrap().log;
        // A relay has no work for a moment when it changes to another tip.
        let is_idle = now() - log.last_work >= SECOND;
        let blocks = &self.network.blocks;
        let parent = activity
            .work
            .as_ref()
            .map(|it| &blocks[blocks.place(it.parent)]);
        let source = activity.work.as_ref().and_then(|it| it.node.as_deref());
        let source = source.map(|name| machine.path_to(Endpoint::named(name)));
        let may_be_sending = log
            .last_block_news
            .is_some_and(|at| now() - at <= timers().hold + SECOND);

        for (path, sighting) in machine.paths.iter().zip(&log.sights) {
            let broken = |what: &str| format!("{what} {:?}, on machine {index}", path.endpoint);
            if let (Some(tip), Some(parent)) = (sighting.steady_tip(), parent) {
                let tip = &blocks[tip];
                let is_dead = tip.height > parent.height
                    && tip.work > parent.work
                    && tip.work >= log.heaviest_seen;
                assert!(
                    !is_dead,
                    "{}",
                    broken("invariant 6: it mines on a tip passed by")
                );
            }
            let Some(sight) = sighting.steady() else {
                continue;
            };
            let tip = &blocks[sight.tip];
            let is_fetching = path
                .slow_fetch
                .is_some_and(|(at, end)| at == sight.tip && now() < end + SECOND);
            let may_be_its_own =
                machine.is_relay && self.leads_to(path.endpoint, Endpoint::Relay(index));
            let is_taken = may_be_sending && blocks.count_ours_on(sight.tip) > 0;
            let Some(difficulty) = sight.difficulty else {
                continue;
            };
            if is_fetching || may_be_its_own || is_taken || tip.height < log.tallest_seen {
                continue;
            }
            let is_heaviest = tip.work >= log.heaviest_seen;
            let could_win = is_heaviest || tip.work + difficulty * 2 / 3 > log.heaviest_seen;
            assert!(
                !(is_idle && could_win),
                "{}",
                broken("invariant 3: it idles beside")
            );

            let Some(mined) = source.and_then(|source| log.sights[source].steady()) else {
                continue;
            };
            let is_weighed = log
                .sights
                .iter()
                .all(|it| it.steady().is_some_and(|it| it.gives_work));
            let is_lighter = is_weighed && blocks[mined.tip].work < tip.work;
            let is_better = is_heaviest && !sight.is_cut_off && (mined.is_cut_off || is_lighter);
            assert!(!is_better, "{}", broken("invariant 2: it passes over"));
        }
    }

    /// Invariant 7: it searches many headers at once wherever its source allows that.
    fn check_speed(&mut self, machine: usize, activity: &Activity) {
        let is_slow = activity.work.as_ref().is_some_and(|work| {
            let endpoint = Endpoint::named(work.node.as_ref().unwrap());
            let machine = &self.machines[machine];
            let log = &machine.process.as_ref().unwrap().log;
            let sight = log.sights[machine.path_to(endpoint)].steady();
            let mut refusals = log.refused_stamps.values();
            let is_wary = refusals.any(|at| now() - *at <= timers().longest_distrust);
            work.headers == 1 && sight.is_some_and(|it| it.has_variants) && !is_wary
        });
        self.limit(
            machine,
            ("invariant 7: it searches one header", 0),
            is_slow,
            SECOND,
        );
    }

    /// Invariant 5.
    fn check_health(&mut self, machine: usize, activity: &Activity) {
        let log = self.log(machine);
        if let Some(work) = &activity.work
            && log
                .highest_mined
                .is_none_or(|(height, _)| work.height > height)
        {
            log.highest_mined = Some((work.height, now()));
        }
        let is_stalled = log
            .highest_mined
            .is_some_and(|(_, since)| now() - since > timers().stalled);
        let has_bad_sign = is_stalled || activity.is_down || !log.signs_of_new_rules.is_empty();
        let is_logged = activity.trouble == log.logged_trouble
            || activity.trouble.as_deref() == Some("starting");
        let looks_well = activity.trouble.is_none();
        let has_no_work = activity.work.is_none() && now() - log.last_offer > SECOND / 2;
        let is_idle = has_no_work || !activity.is_ready;

        let state = ("invariant 5: it idles, and looks healthy", 0);
        self.limit(
            machine,
            state,
            is_idle && looks_well,
            timers().idle + SECOND,
        );
        let state = ("invariant 5: it earns nothing, and looks healthy", 0);
        self.limit(machine, state, has_bad_sign && looks_well, SECOND);
        let state = ("invariant 5: the log does not say its trouble", 0);
        self.limit(machine, state, !is_logged, 2 * SECOND);

        let Blocks {
            found,
            pending,
            accepted,
            rejected,
            stale,
            orphaned,
        } = activity.counts;
        let parts = pending + accepted + rejected + stale + orphaned;
        assert_eq!(found, parts, "invariant 4: the counts do not add up");
    }

    /// Invariant 4, at the end, when every node has had the best chain for a while.
    pub(super) fn check_the_end(&self) {
        for (index, machine) in self.machines.iter().enumerate() {
            let process = machine.process.as_ref();
            let log = &process.expect("it has been started again").log;
            assert!(log.stopping_since.is_none(), "machine {index} never stops");
            if let Some(disk) = self.disk_of(index) {
                let parcels = disk
                    .files_at("state/unsent/")
                    .filter(|it| it.0.ends_with(".json"));
                assert_eq!(
                    parcels.count(),
                    0,
                    "machine {index} keeps parcels that no node can take"
                );
                let proposals = disk
                    .files_at("state/proposals/")
                    .filter(|it| it.0.ends_with(".json"));
                for (_, file) in proposals {
                    let file: serde_json::Value = serde_json::from_slice(&file.content).unwrap();
                    let is_live = file["proposal"]["height"].as_u64() >= Some(self.network.highest);
                    assert!(is_live, "machine {index} keeps a buried proposal");
                }
            }
            if self.can_learn_every_fate(index) {
                self.check_fates(index);
            }
        }
    }

    /// Whether every node behind this machine has an archive, and behind any that shares its disk.
    fn can_learn_every_fate(&self, index: usize) -> bool {
        let disk = self.machines[index].disk;
        let shares_disk =
            |other: usize| other == index || disk.is_some() && self.machines[other].disk == disk;
        let machines = (0..self.machines.len()).filter(|&other| shares_disk(other));
        let mut paths = machines.flat_map(|other| &self.machines[other].paths);
        paths.all(|path| {
            let mut nodes = self.network.nodes.iter().enumerate();
            nodes.all(|(node, it)| {
                it.has_archive || !self.leads_to(path.endpoint, Endpoint::Node(node))
            })
        })
    }

    fn check_fates(&self, machine: usize) {
        let blocks = &self.network.blocks;
        let told = &self.machines[machine].process.as_ref().unwrap().log.fates;
        for (block, model) in blocks.all.iter().enumerate() {
            let is_on_chain = blocks.ancestor(self.network.best, model.height) == Some(block);
            let is_deep = self.network.highest >= model.height + SETTLED_DEPTH;
            // The stated limit: a reorganisation this deep is not noticed.
            if self.network.highest_fork >= model.height + SETTLED_DEPTH {
                continue;
            }
            let record = self.record(machine, block);
            let is_record_true = record.as_ref().is_none_or(|record| {
                record["fate"].is_string()
                    && (record["fate"] == "accepted") == is_on_chain
                    && record["is_settled"] == is_deep
            });
            let told = told.get(&block);
            let is_told_true = told.is_none_or(|fate| (*fate == Fate::Accepted) == is_on_chain);
            assert!(
                is_record_true && is_told_true,
                "invariant 4: machine {machine} ends with block {block} as {told:?} and {record:?}"
            );
        }
    }
}
