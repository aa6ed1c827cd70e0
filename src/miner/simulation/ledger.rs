//! What the miners have been seen to do: their calls, their events and the blocks in their hands.
//!
//! Each `witness_…` function notes one such moment, and checks the invariants that apply at it.
//! `invariants/mod.rs` has the list.

use super::clients::Line;
use super::threads::{ProcessId, now};
use super::{World, timers};
use crate::Digest;
use crate::miner::block::{Form, Parcel, Proposal};
use crate::miner::policy::{Ruling, Tip};
use crate::miner::protocol::read_ticket;
use crate::miner::store::Survives;
use crate::miner::{Event, Fate, ReasonKind};
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

/// The most relays that a proposal may pass. Relays that pass one round in a circle soon reach it.
const MAX_HOPS: usize = 12;

/// A block that a machine has taken charge of: a rig by finding it, or a relay by saying "success".
pub(super) struct Holding {
    pub(super) process: ProcessId,
    pub(super) block: usize,
    /// The proposal as that machine fetched it. It is `None` for a relay that has the proposal only
    /// from another relay's files.
    pub(super) proposal: Option<Arc<Proposal>>,
    pub(super) since: Duration,
    /// Whether the process must read the proposal from disk before it can send the block.
    pub(super) needs_disk: bool,
    /// Since when the block has been due to go to its proposal's source. It is `None` once it has
    /// gone.
    pub(super) unsent_since: Option<Duration>,
    /// Whether it left for a source while it was not on disk.
    pub(super) was_sent_unsaved: bool,
}

/// What has been seen of one process.
pub(super) struct ProcessLog {
    pub(super) stopping_since: Option<Duration>,
    pub(super) has_stopped: bool,
    /// The greatest height and the most work that a source has shown it.
    pub(super) tallest_seen: u64,
    pub(super) heaviest_seen: u128,
    /// What the source at the end of each path shows, and since when.
    pub(super) sights: Vec<super::invariants::Sighting>,
    /// The proposals that it has served as a relay, and the last of them.
    pub(super) served: BTreeSet<Digest>,
    pub(super) last_served: Option<Digest>,
    /// When it last got a block, or took one up from an earlier run.
    pub(super) last_block_news: Option<Duration>,
    pub(super) fates: BTreeMap<usize, Fate>,
    /// The blocks that it has warned of, as not on disk or as not to be sent.
    pub(super) warned_of: BTreeSet<usize>,
    pub(super) logged_trouble: Option<String>,
    /// The kind and subject of each alarm that has had no all-clear.
    pub(super) open_alarms: BTreeSet<(ReasonKind, Option<String>)>,
    /// Whether its latest notice about the state folder says that the folder is failing.
    pub(super) says_disk_fails: bool,
    /// Blocks with the composer's own header and proof that were rejected, with no block accepted
    /// since.
    pub(super) signs_of_new_rules: BTreeSet<usize>,
    /// Restamped blocks that were rejected with none accepted since, and when.
    pub(super) refused_stamps: BTreeMap<usize, Duration>,
    /// Blocks with a further proof that were rejected, with no such block accepted since. The value
    /// says whether the process had the whole block, and so must itself stop using further proofs.
    pub(super) refused_proofs: BTreeMap<usize, bool>,
    /// Whether its latest notice about further proofs says that it has stopped using them.
    pub(super) says_proofs_are_off: bool,
    /// When it was last seen to have work, and when it was last offered or took up some. Work that
    /// lasts only an instant can fall between two checks.
    pub(super) last_work: Duration,
    pub(super) last_offer: Duration,
    /// The greatest height that it has mined, and since when.
    pub(super) highest_mined: Option<(u64, Duration)>,
    /// When each state that [`World::limit`] is timing began, by the state's name and number.
    pub(super) lasting: BTreeMap<(&'static str, usize), Duration>,
}

impl ProcessLog {
    pub(super) fn new(paths: usize) -> Self {
        Self {
            stopping_since: None,
            has_stopped: false,
            tallest_seen: 0,
            heaviest_seen: 0,
            sights: vec![Default::default(); paths],
            served: BTreeSet::new(),
            last_served: None,
            last_block_news: None,
            fates: BTreeMap::new(),
            warned_of: BTreeSet::new(),
            logged_trouble: None,
            open_alarms: BTreeSet::new(),
            says_disk_fails: false,
            signs_of_new_rules: BTreeSet::new(),
            refused_stamps: BTreeMap::new(),
            refused_proofs: BTreeMap::new(),
            says_proofs_are_off: false,
            last_work: now(),
            last_offer: now(),
            highest_mined: None,
            lasting: BTreeMap::new(),
        }
    }
}

/// The id of the proposal that a relay's ticket names.
pub(super) fn proposal_named_by(ticket: &RawValue) -> Digest {
    let (ticket, _) = read_ticket(ticket).unwrap();
    ticket.proposal
}

impl World {
    /// Notes that a machine's process has taken charge of a block, unless it had already.
    pub(super) fn hold(&mut self, machine: usize, block: usize, proposal: Option<Arc<Proposal>>) {
        let process = self.machines[machine].process.as_ref().unwrap().id;
        if self.holding(process, block).is_some() {
            return;
        }
        let is_in_memory = |it: &Arc<Proposal>| {
            self.has_in_memory(machine, it.id) && self.stored_proof_for(block, it).is_none()
        };
        let needs_disk =
            self.machines[machine].is_relay && !proposal.as_ref().is_some_and(is_in_memory);
        self.log(machine).last_block_news = Some(now());
        self.holdings.push(Holding {
            process,
            block,
            proposal,
            since: now(),
            needs_disk,
            unsent_since: Some(now()),
            was_sent_unsaved: false,
        });
    }

    /// The further proof that a relay may have to read from disk, to make this block of a proposal.
    pub(super) fn stored_proof_for(&self, block: usize, proposal: &Proposal) -> Option<Digest> {
        let proof = self.network.blocks[block].further_proof;
        proof.filter(|_| proposal.form.is_whole())
    }

    fn holding(&self, process: ProcessId, block: usize) -> Option<usize> {
        let mut holdings = self.holdings.iter();
        holdings.position(|it| it.process == process && it.block == block)
    }

    /// Whether a machine's disk has a parcel of this block that would survive a power cut.
    pub(super) fn is_saved(&self, machine: usize, block: usize) -> bool {
        let prefix = format!("state/unsent/{}", self.network.blocks[block].hash);
        let disk = self.disk_of(machine);
        disk.is_some_and(|it| {
            it.files_at(&prefix)
                .any(|(_, file)| file.survives == Survives::PowerCut)
        })
    }

    /// The `block` field of this block's record on a machine's disk, if there is a record.
    pub(super) fn record(&self, machine: usize, block: usize) -> Option<Value> {
        let path = format!("state/blocks/{}.json", self.network.blocks[block].hash);
        let file = self.disk_of(machine)?.files.get(&path)?;
        Some(serde_json::from_slice::<Value>(&file.content).unwrap()["block"].take())
    }

    pub(super) fn witness_tip(&mut self, line: Line, tip: Tip) {
        let blocks = &self.network.blocks;
        let work = blocks[blocks.place(tip.hash)].work;
        let log = self.log(line.process.machine);
        log.tallest_seen = log.tallest_seen.max(tip.height);
        log.heaviest_seen = log.heaviest_seen.max(work);
    }

    pub(super) fn witness_proposal(&mut self, line: Line, proposal: &Arc<Proposal>) {
        assert!(
            proposal.via.len() < MAX_HOPS,
            "invariant 2: work goes round in a circle"
        );
        let log = self.log(line.process.machine);
        log.last_offer = now();
        if let Some((height, since)) = &mut log.highest_mined
            && proposal.origin.height > *height
        {
            *since = now();
        }
        let key = (line.process.machine, proposal.id);
        self.fetched
            .entry(key)
            .or_insert_with(|| Arc::clone(proposal));
    }

    /// Notes a relay's reply to `mining_getBlockTemplate` or `relay_getWork`.
    pub(super) fn witness_template(&mut self, machine: usize, reply: &str) {
        // The relay has gone on to a proposal that it does not show to members.
        if reply.contains("no_member_work") {
            self.log(machine).last_served = None;
        }
        let Some((_, rest)) = reply.split_once(r#""proposal":""#) else {
            return;
        };
        let id = rest[..80].parse().unwrap();
        let log = self.log(machine);
        log.last_served = Some(id);
        if log.served.insert(id)
            && let Some(disk) = self.disk_of(machine).filter(|it| it.is_calm_since(now()))
        {
            let is_saved = disk.was_written(machine, &format!("state/proposals/{id}.json"));
            assert!(
                is_saved,
                "invariant 1: relay {machine} serves what it has not saved"
            );
        }
    }

    /// Notes that a block leaves for a source, or would but for a connection that drops.
    pub(super) fn witness_sending(&mut self, line: Line, parcel: &Parcel, is_dropped: bool) {
        let machine = line.process.machine;
        let block = self.network.blocks.place(parcel.hash);
        self.note(
            machine,
            &format!("sends block {block} to {:?}", line.endpoint),
        );
        if parcel.form == Form::Ticket {
            self.path(line).last_ticket = Some((block, proposal_named_by(&parcel.block)));
        }
        if is_dropped {
            self.path(line).last_drop = Some(now());
        }
        let Some(place) = self.holding(line.process, block) else {
            return;
        };
        let is_unsaved = !self.is_saved(machine, block) && self.is_owed(block);
        if let Some(disk) = self.disk_of(machine).filter(|_| is_unsaved) {
            let has_cause = !disk.is_calm_since(self.holdings[place].since);
            assert!(
                has_cause,
                "invariant 1: machine {machine} sends block {block} unsaved"
            );
            self.tally.sent_unsaved += 1;
            self.holdings[place].was_sent_unsaved = true;
        }
        let holding = &mut self.holdings[place];
        let origin = holding
            .proposal
            .as_ref()
            .and_then(|it| it.origin.source.clone());
        if origin == Some(line.endpoint.name()) {
            holding.unsent_since = is_dropped.then(now);
        }
    }

    /// Notes that a relay has answered "success" to the last ticket on this line. The relay is then
    /// responsible for the block, even if the reply is lost.
    pub(super) fn witness_success(&mut self, line: Line, relay: usize) {
        let (block, id) = self.path(line).last_ticket.unwrap();
        self.hold(relay, block, self.fetched.get(&(relay, id)).cloned());
    }

    pub(super) fn witness_ruling(&mut self, line: Line, parcel: &Parcel, ruling: &Ruling) {
        let block = self.network.blocks.place(parcel.hash);
        self.note(
            line.process.machine,
            &format!("hears of block {block}: {ruling:?}"),
        );
        if matches!(ruling, Ruling::Invalid(_) | Ruling::Unknown(_)) {
            self.network.blocks.all[block].was_refused = true;
        }
    }

    pub(super) fn witness_event(&mut self, machine: usize, event: Event) {
        if self.is_printed {
            self.note(machine, &format!("{event:?}"));
        }
        match event {
            Event::Found { hash, proof, .. } => {
                let blocks = &self.network.blocks;
                assert_eq!(proof, blocks[blocks.place(hash)].further_proof);
                self.log(machine).last_block_news = Some(now());
                let record = self.record(machine, self.network.blocks.place(hash));
                let is_told_early = record.is_none() && self.is_disk_calm(machine);
                assert!(
                    !is_told_early,
                    "invariant 1: a block is announced before it is saved"
                );
            }
            Event::Block { hash, fate, .. } => {
                self.witness_fate(machine, self.network.blocks.place(hash), fate);
            }
            Event::Notice { message, .. } => self.witness_notice(machine, &message),
            Event::Health { trouble } => self.log(machine).logged_trouble = trouble,
            Event::Alarm { reason, .. } => {
                let alarm = (reason.kind, reason.subject);
                self.log(machine).open_alarms.insert(alarm);
            }
            Event::AllClear { reason, .. } => {
                let alarm = (reason.kind, reason.subject);
                self.log(machine).open_alarms.remove(&alarm);
            }
            Event::Work(_) => self.log(machine).last_offer = now(),
            Event::Stopped => self.witness_end(machine),
            _ => {}
        }
    }

    fn witness_notice(&mut self, machine: usize, message: &str) {
        let named = message
            .split(' ')
            .find_map(|word| word.parse::<Digest>().ok());
        let block = named.map(|hash| self.network.blocks.place(hash));
        let has_cause = !self.is_disk_calm(machine);
        let may_lack_body = self.evicts || block.is_some_and(|it| !self.is_owed(it));
        let log = self.log(machine);
        if message.starts_with("taking up") {
            log.last_block_news = Some(now());
        } else if message.contains("without being on disk") {
            assert!(has_cause, "a false alarm: {message}");
            log.warned_of.extend(block);
        } else if message.contains("cannot be sent") {
            assert!(may_lack_body, "invariant 1: {message}");
            log.warned_of.extend(block);
        } else if message.contains("a crash could lose a block") {
            assert!(
                has_cause && !log.says_disk_fails,
                "a false alarm: {message}"
            );
            log.says_disk_fails = true;
        } else if message.contains("had a further proof") {
            assert!(!log.refused_proofs.is_empty(), "a false alarm: {message}");
            log.says_proofs_are_off = true;
        } else if message.contains("further proofs are used again") {
            log.says_proofs_are_off = false;
        } else if message.contains("rejected a restamped block") {
            let is_blameless = log.refused_stamps.is_empty();
            assert!(
                !is_blameless,
                "invariant 8: it blames its timestamp for a proof"
            );
        } else if message.contains("works again") {
            assert!(log.says_disk_fails, "a false all-clear");
            log.says_disk_fails = false;
        }
        assert!(!message.contains("skipped"), "a file is torn: {message}");
    }

    /// Checks and notes a fate that a machine reports. A fate may be wrong for a time, but
    /// something must have happened that supports it.
    fn witness_fate(&mut self, machine: usize, block: usize, fate: Fate) {
        self.tally.fates[fate as usize] += 1;
        let model = &self.network.blocks[block];
        let has_cause = match fate {
            Fate::Accepted | Fate::Orphaned => model.was_adopted,
            Fate::Rejected => model.was_refused,
            Fate::Stale => self.network.highest + 1 >= model.height,
        };
        assert!(
            has_cause,
            "invariant 4: machine {machine} calls block {block} {fate:?}"
        );
        let is_restamped = model.is_restamped;
        let has_further_proof = model.further_proof.is_some();
        if let Some(count) = self.tally.fates_with_proofs.get_mut(fate as usize) {
            *count += usize::from(has_further_proof);
        }
        let process = self.machines[machine].process.as_ref().unwrap().id;
        let held = self
            .holding(process, block)
            .and_then(|it| self.holdings[it].proposal.as_ref());
        let is_held_whole = held.is_some_and(|proposal| proposal.form.is_whole());
        let log = self.log(machine);
        log.fates.insert(block, fate);
        match fate {
            Fate::Accepted => {
                log.signs_of_new_rules.clear();
                if is_restamped && is_held_whole {
                    log.refused_stamps.clear();
                }
                if has_further_proof {
                    log.refused_proofs.clear();
                }
            }
            Fate::Rejected if has_further_proof => {
                log.refused_proofs.insert(block, is_held_whole);
            }
            Fate::Rejected if is_restamped => _ = log.refused_stamps.insert(block, now()),
            Fate::Rejected if is_held_whole => _ = log.signs_of_new_rules.insert(block),
            Fate::Stale => {
                log.signs_of_new_rules.remove(&block);
                log.refused_stamps.remove(&block);
                log.refused_proofs.remove(&block);
            }
            _ => {}
        }
    }

    fn witness_end(&mut self, machine: usize) {
        self.tally.clean_stops += 1;
        let process = self.machines[machine].process.as_ref().unwrap();
        assert!(
            process.log.stopping_since.is_some(),
            "machine {machine} stops unasked"
        );
        for holding in self.holdings.iter().filter(|it| it.process == process.id) {
            let block = holding.block;
            let is_recorded = self
                .record(machine, block)
                .is_some_and(|it| it["fate"].is_string());
            let is_told = process.log.fates.contains_key(&block);
            let is_done = is_told || is_recorded || process.log.warned_of.contains(&block);
            assert!(
                is_done || !self.is_owed(block),
                "invariant 1: machine {machine} exits with block {block} on its way"
            );
            let is_unwritten = is_told && !is_recorded && self.is_disk_calm(machine);
            assert!(
                !is_unwritten,
                "invariant 4: machine {machine} exits with a fate unsaved"
            );
        }
        self.log(machine).has_stopped = true;
    }

    /// Whether the machine has a disk, and the disk's last fault is too long ago to have an effect.
    pub(super) fn is_disk_calm(&self, machine: usize) -> bool {
        let since = now().saturating_sub(timers().disk);
        self.disk_of(machine)
            .is_some_and(|it| it.is_calm_since(since))
    }
}
