//! The *world* of one history: its nodes, machines and disks, how they are connected, and the
//! faults that come and go among them.

use super::clients::Line;
use super::dice::Dice;
use super::disk::ModelDisk;
use super::ledger::{Holding, ProcessLog};
use super::machine::{Endpoint, Machine, SourcePath};
use super::nodes::ModelNetwork;
use super::prover::ModelProver;
use super::threads::now;
use crate::Digest;
use crate::miner::block::Proposal;
use crate::miner::lock;
use crate::miner::policy::{KeptBounds, Readiness};
use crate::miner::source::Limits;
use std::collections::HashMap;
use std::sync::Arc;
use test_support::script::generation_address_on;

/// Counts the things that a storm is meant to bring about, to show that the histories test them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Tally {
    /// Accepted, rejected, stale and orphaned.
    pub(super) fates: [usize; 4],
    pub(super) crashes: usize,
    pub(super) clean_stops: usize,
    pub(super) sent_unsaved: usize,
    /// The fates of blocks with a further proof: accepted, and rejected.
    pub(super) fates_with_proofs: [usize; 2],
    /// How often a node was sent a member's block, and how often a relay lied to a member.
    pub(super) members_blocks: usize,
    pub(super) lies: usize,
}

impl Tally {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            fates: std::array::from_fn(|fate| self.fates[fate] + other.fates[fate]),
            crashes: self.crashes + other.crashes,
            clean_stops: self.clean_stops + other.clean_stops,
            sent_unsaved: self.sent_unsaved + other.sent_unsaved,
            members_blocks: self.members_blocks + other.members_blocks,
            lies: self.lies + other.lies,
            fates_with_proofs: [0, 1]
                .map(|it| self.fates_with_proofs[it] + other.fates_with_proofs[it]),
        }
    }

    pub(super) fn counts(&self) -> Vec<usize> {
        [
            &self.fates[..],
            &self.fates_with_proofs,
            &[self.crashes, self.clean_stops, self.sent_unsaved],
            &[self.members_blocks, self.lies],
        ]
        .concat()
    }
}

pub(super) struct World {
    pub(super) dice: Dice,
    pub(super) is_stormy: bool,
    pub(super) is_printed: bool,
    pub(super) network: ModelNetwork,
    /// The relays come first.
    pub(super) machines: Vec<Machine>,
    pub(super) disks: Vec<ModelDisk>,
    pub(super) limits: Limits,
    /// Whether the limits are so small that relays drop proposals which are still good.
    pub(super) evicts: bool,
    /// Each proposal that each machine has fetched, by its id.
    pub(super) fetched: HashMap<(usize, Digest), Arc<Proposal>>,
    pub(super) holdings: Vec<Holding>,
    pub(super) tally: Tally,
}

impl World {
    pub(super) fn new(mut dice: Dice, is_printed: bool) -> Self {
        let network = ModelNetwork::new(&mut dice);
        let machines = arrange(network.nodes.len(), &mut dice);
        let evicts = dice.one_in(4);
        let kept = KeptBounds {
            proposals: if evicts { 3 } else { 1000 },
            bytes: u64::MAX,
            bytes_in_memory: dice.pick(&[0, u64::MAX]),
        };
        let world = Self {
            dice,
            is_stormy: true,
            is_printed,
            network,
            disks: machines.iter().map(|_| ModelDisk::default()).collect(),
            machines,
            limits: Limits {
                headers: 3,
                kept,
                proof_sets: if evicts { 2 } else { 1000 },
            },
            evicts,
            fetched: HashMap::new(),
            holdings: Vec::new(),
            tally: Tally::default(),
        };
        for (index, machine) in world.machines.iter().enumerate() {
            let kind = match machine.is_relay {
                true if machine.is_open => "open relay",
                true => "relay",
                false if machine.address.is_some() => "member",
                false => "rig",
            };
            let sources = Vec::from_iter(machine.paths.iter().map(|path| path.endpoint));
            world.note(
                index,
                &format!("is a {kind} on {sources:?}, disk {:?}", machine.disk),
            );
        }
        world
    }

    /// True once in `rarity` times during the storm, and never after it.
    pub(super) fn happens(&mut self, rarity: usize) -> bool {
        self.is_stormy && self.dice.one_in(rarity)
    }

    pub(super) fn note(&self, machine: usize, text: &str) {
        if self.is_printed {
            println!("{:7.3} s, machine {machine} {text}", now().as_secs_f64());
        }
    }

    /// Does what happens in this tenth of a second.
    pub(super) fn advance(&mut self, tenth: usize) {
        if self.is_stormy && tenth == 0 {
            self.storm();
        }
        if tenth.is_multiple_of(2) {
            self.network.advance(self.is_stormy, &mut self.dice);
        }
        for machine in 0..self.machines.len() {
            self.disturb(machine);
        }
    }

    fn storm(&mut self) {
        let dice = &mut self.dice;
        self.network.storm(dice);
        for disk in &mut self.disks {
            disk.storm(dice);
        }
        for prover in self.machines.iter_mut().flat_map(|it| &mut it.prover) {
            prover.storm(dice);
        }
        for path in self.machines.iter_mut().flat_map(|it| &mut it.paths) {
            dice.flicker(&mut path.is_broken, 70);
            path.is_hung ^= dice.one_in(if path.is_hung { 4 } else { 70 });
        }
    }

    /// Ends two faults in three. No more blocks are found.
    pub(super) fn end_storm(&mut self) {
        self.is_stormy = false;
        self.heal(|dice| dice.one_in(3));
    }

    pub(super) fn end_every_fault(&mut self) {
        self.heal(|_| false);
    }

    fn heal(&mut self, stays: fn(&mut Dice) -> bool) {
        let dice = &mut self.dice;
        self.network.heal(|| stays(dice));
        for disk in &mut self.disks {
            disk.set_fault(disk.fault.filter(|_| stays(dice)));
        }
        for machine in &mut self.machines {
            for path in &mut machine.paths {
                path.is_broken &= stays(dice);
                path.is_hung = false;
            }
            if let Some(prover) = &mut machine.prover {
                prover.heal(|| stays(dice));
            }
            if let Some(devices) = machine.devices().filter(|_| !stays(dice)) {
                lock(&devices).readiness = Readiness::Ready;
            }
        }
    }

    /// Rivals bury every block, sometimes so deep that its fate is final.
    pub(super) fn outgrow_everything(&mut self) {
        let blocks = self.dice.pick(&[3, 3, 30]);
        self.network.outgrow_everything(blocks, &mut self.dice);
    }

    pub(super) fn path(&mut self, line: Line) -> &mut SourcePath {
        &mut self.machines[line.process.machine].paths[line.path]
    }

    /// The log of a machine that is running.
    pub(super) fn log(&mut self, machine: usize) -> &mut ProcessLog {
        &mut self.machines[machine].process.as_mut().unwrap().log
    }

    pub(super) fn disk_of(&self, machine: usize) -> Option<&ModelDisk> {
        self.machines[machine].disk.map(|disk| &self.disks[disk])
    }

    pub(super) fn is_up(&self, endpoint: Endpoint) -> bool {
        match endpoint {
            Endpoint::Node(node) => !self.network.nodes[node].faults.is_down,
            Endpoint::Relay(relay) => {
                let process = self.machines[relay].process.as_ref();
                process.is_some_and(|it| !it.log.has_stopped)
            }
        }
    }

    pub(super) fn leads_to(&self, from: Endpoint, to: Endpoint) -> bool {
        reachable(&self.machines, from).contains(&to)
    }
}

/// Makes a random set of up to three relays and two rigs. Any of them may use any node or relay, so
/// relays can stand in a row or in a circle, or name themselves. But each relay has some way to a
/// node. A machine has its own disk, a shared one, or none. Most have a prover's service. Half of
/// the relays are open.
fn arrange(nodes: usize, dice: &mut Dice) -> Vec<Machine> {
    let nodes = Vec::from_iter((0..nodes).map(Endpoint::Node));
    let relays = Vec::from_iter((0..dice.pick(&[0, 1, 1, 2, 2, 3])).map(Endpoint::Relay));
    let all = [&nodes[..], &relays].concat();
    let rigs = 1 + dice.below(2);
    loop {
        let mut machines = Vec::from_iter((0..relays.len() + rigs).map(|index| {
            let is_relay = index < relays.len();
            let upstream = &relays[..index.min(relays.len())];
            let choices = dice.pick(&[&nodes[..], upstream, upstream, &all]);
            let sources = dice.some_of(if choices.is_empty() { &nodes } else { choices });
            let disk = dice.pick(&[None, Some(0), Some(0), Some(0), Some(index), Some(index)]);
            let mut machine = Machine::new(is_relay, sources, disk);
            machine.prover = (!dice.one_in(4)).then(ModelProver::default);
            machine.is_open = is_relay && dice.one_in(2);
            machine
        }));
        let has_a_node = |relay: &Endpoint| {
            reachable(&machines, *relay)
                .iter()
                .any(|it| nodes.contains(it))
        };
        if relays.iter().all(has_a_node) {
            enrol_members(&mut machines, dice);
            return machines;
        }
    }
}

/// If there are open relays, makes about half of the rigs members. Each gets an address of its own,
/// and only open relays as its sources.
fn enrol_members(machines: &mut [Machine], dice: &mut Dice) {
    let open = (0..machines.len()).filter(|&it| machines[it].is_open);
    let open = Vec::from_iter(open.map(Endpoint::Relay));
    for (index, machine) in machines.iter_mut().enumerate() {
        if !machine.is_relay && !open.is_empty() && dice.one_in(2) {
            *machine = Machine::new(false, dice.some_of(&open), machine.disk);
            machine.address = Some(generation_address_on('m', index).parse().unwrap());
        }
    }
}

/// A source, its sources, and so on.
fn reachable(machines: &[Machine], from: Endpoint) -> Vec<Endpoint> {
    let mut found = vec![from];
    let mut visited = 0;
    while let Some(&endpoint) = found.get(visited) {
        visited += 1;
        if let Endpoint::Relay(relay) = endpoint {
            for path in &machines[relay].paths {
                if !found.contains(&path.endpoint) {
                    found.push(path.endpoint);
                }
            }
        }
    }
    found
}
