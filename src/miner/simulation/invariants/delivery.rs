//! The invariants about found blocks: that they are saved, and arrive in time.

use super::sights::{MachineActivity, Sight, Sighting};
use super::{RECONNECTION, SECOND};
use crate::Digest;
use crate::miner::block::{Form, Proposal};
use crate::miner::simulation::World;
use crate::miner::simulation::ledger::proposal_named_by;
use crate::miner::simulation::machine::{Endpoint, Process};
use crate::miner::simulation::threads::now;
use crate::miner::store::Survives;
use std::time::Duration;

/// The time in which a block must reach a node, despite any passing faults. After refusals, its
/// tries may be six seconds apart.
const DELIVERY_TIME: Duration = Duration::from_secs(20);
/// With more rejected blocks than this, a machine stops trying the oldest.
const MAX_RETRIED: usize = 8;

impl World {
    /// Whether the miners must still try to deliver a block. That is so while it could be the first
    /// at its height, unless it is one of too many rejected blocks.
    pub(in crate::miner::simulation) fn is_owed(&self, block: usize) -> bool {
        let blocks = &self.network.blocks;
        let refused = blocks.all.iter().filter(|it| it.was_refused).count();
        !blocks[block].was_adopted
            && self.network.highest <= blocks[block].height
            && !(blocks[block].was_refused && refused > MAX_RETRIED)
    }

    /// Whether a running relay is sure to have the body of this proposal in memory.
    pub(in crate::miner::simulation) fn has_in_memory(&self, relay: usize, id: Digest) -> bool {
        let log = &self.machines[relay].process.as_ref().unwrap().log;
        let keeps_bodies = self.limits.kept.bytes_in_memory > 0 || self.disk_of(relay).is_none();
        log.last_served == Some(id) || !self.evicts && keeps_bodies && log.served.contains(&id)
    }

    /// Whether a running relay must now take this block of this proposal.
    fn must_honour(&self, relay: usize, id: Digest, block: usize) -> bool {
        let log = &self.machines[relay].process.as_ref().unwrap().log;
        let path = format!("state/proposals/{id}.json");
        let is_on_disk = self
            .disk_of(relay)
            .is_some_and(|it| it.was_written(relay, &path));
        let can_read_it = is_on_disk && !self.evicts && self.is_disk_calm(relay);
        let proposal = self.fetched.get(&(relay, id));
        let proof = proposal.and_then(|it| self.stored_proof_for(block, it));
        let has_proof = proof.is_none_or(|digest| {
            let disk = self.disk_of(relay);
            let wrote_it = disk.is_some_and(|it| it.proofs_written.contains(&(digest, relay)));
            wrote_it && !self.evicts && self.is_disk_calm(relay)
        });
        log.stopping_since.is_none() && has_proof && (self.has_in_memory(relay, id) || can_read_it)
    }

    /// Whether a block of this proposal could go from a machine to a node that would take it.
    fn can_deliver(
        &self,
        machine: usize,
        block: usize,
        proposal: &Proposal,
        activities: &[Option<MachineActivity>],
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
                self.sight_of(machine, endpoint, activities)
                    .is_some_and(is_below)
                    && self.must_honour(relay, id, block)
                    && self.can_deliver(relay, block, &self.fetched[&(relay, id)], activities)
            }
            Endpoint::Relay(_) => false,
        })
    }

    /// Invariants 1 and 6, for each block that this machine has had in any of its runs.
    pub(super) fn check_blocks(&mut self, machine: usize, activities: &[Option<MachineActivity>]) {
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
    pub(super) fn check_disk(&mut self, machine: usize) {
        let Some(disk) = self.disk_of(machine) else {
            return;
        };
        let is_calm = self.is_disk_calm(machine);
        let Process {
            id: process, log, ..
        } = self.machines[machine].process.as_ref().unwrap();
        let is_unsynced = log.last_served.is_some_and(|id| {
            let prefix = format!("state/proposals/{id}");
            let mut files = disk.files_at(&prefix);
            files.any(|(_, file)| file.writer == *process && file.survives == Survives::Crash)
        });
        let is_alarm_stale = is_calm && log.says_disk_fails;
        let state = ("invariant 1: a proposal is not synced", 0);
        self.limit(machine, state, is_calm && is_unsynced, 3 * SECOND);
        let state = ("invariant 5: the disk has no all-clear", 0);
        self.limit(machine, state, is_alarm_stale, 2 * SECOND);
    }
}
