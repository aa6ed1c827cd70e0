//! A rig or a relay: how it is set up, and starting, stopping and killing its program.

use super::blocks::{FIRST_HEIGHT, NONCE, numbered};
use super::devices::ModelDevices;
use super::disk::MountedDisk;
use super::ledger::ProcessLog;
use super::prover::{self, ModelProver};
use super::threads::{self, ProcessId, SimulatedRuntime, now};
use super::{World, clients, timers, with_world};
use crate::Digest;
use crate::miner::block::{ProofSet, Solution};
use crate::miner::coordinator::{Coordinator, Find, Message, Platform};
use crate::miner::job::MiningJob;
use crate::miner::policy::Readiness;
use crate::miner::protocol::BLOCK_DIGEST;
use crate::miner::shares::Reporter;
use crate::miner::{Address, Nodes, Relay, lock};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A source. A relay's number is that of its machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Endpoint {
    Node(usize),
    Relay(usize),
}

impl Endpoint {
    pub(super) fn name(self) -> String {
        match self {
            Self::Node(node) => format!("node:{node}"),
            Self::Relay(machine) => format!("http://relay:{machine}"),
        }
    }

    pub(super) fn named(name: &str) -> Self {
        let (host, number) = name.rsplit_once(':').unwrap();
        match host {
            "node" => Self::Node(number.parse().unwrap()),
            _ => Self::Relay(number.parse().unwrap()),
        }
    }
}

/// The network path from a machine to one of its sources.
pub(super) struct SourcePath {
    pub(super) endpoint: Endpoint,
    pub(super) is_broken: bool,
    /// Calls get no reply, and fail only by timing out.
    pub(super) is_hung: bool,
    /// When a call last failed or hung. After a relay has lied, it is set ahead to the time at
    /// which the link will try again.
    pub(super) last_fault: Option<Duration>,
    /// When the connection last dropped as a block was being sent.
    pub(super) last_drop: Option<Duration>,
    /// The last ticket that was sent: its block, and the id of its proposal.
    pub(super) last_ticket: Option<(usize, Digest)>,
    /// The tip of the last proposal that was slow to come, and when that fetch ends.
    pub(super) slow_fetch: Option<(usize, Duration)>,
}

impl SourcePath {
    pub(super) fn note_fault(&mut self) {
        self.last_fault = self.last_fault.max(Some(now()));
    }
}

pub(super) enum RunningProgram {
    Rig(Arc<Mutex<ModelDevices>>),
    Relay(Arc<Relay>),
}

/// One run of a machine's program. A crash loses all of it.
pub(super) struct Process {
    pub(super) id: ProcessId,
    pub(super) program: RunningProgram,
    pub(super) log: ProcessLog,
}

pub(super) struct Machine {
    pub(super) is_relay: bool,
    /// Whether it is a relay that serves any address.
    pub(super) is_open: bool,
    /// A rig that has an address of its own is a member, and all its sources are open relays.
    pub(super) address: Option<Address>,
    pub(super) paths: Vec<SourcePath>,
    /// The number of the disk that has its state folder.
    pub(super) disk: Option<usize>,
    pub(super) prover: Option<ModelProver>,
    pub(super) process: Option<Process>,
    runs: u32,
}

impl Machine {
    pub(super) fn new(is_relay: bool, sources: Vec<Endpoint>, disk: Option<usize>) -> Self {
        let path = |endpoint| SourcePath {
            endpoint,
            is_broken: false,
            is_hung: false,
            last_fault: None,
            last_drop: None,
            last_ticket: None,
            slow_fetch: None,
        };
        Self {
            is_relay,
            is_open: false,
            address: None,
            paths: sources.into_iter().map(path).collect(),
            disk,
            prover: None,
            process: None,
            runs: 0,
        }
    }

    pub(super) fn path_to(&self, endpoint: Endpoint) -> usize {
        let mut paths = self.paths.iter();
        paths.position(|path| path.endpoint == endpoint).unwrap()
    }

    pub(super) fn relay(&self) -> Option<&Arc<Relay>> {
        match &self.process.as_ref()?.program {
            RunningProgram::Relay(relay) => Some(relay),
            RunningProgram::Rig(_) => None,
        }
    }

    pub(super) fn devices(&self) -> Option<Arc<Mutex<ModelDevices>>> {
        match &self.process.as_ref()?.program {
            RunningProgram::Rig(devices) => Some(Arc::clone(devices)),
            RunningProgram::Relay(_) => None,
        }
    }
}

impl World {
    /// Does what happens to a machine in a tenth of a second: it may start, crash, be told to stop,
    /// find a block, or be flooded with requests.
    pub(super) fn disturb(&mut self, index: usize) {
        let Some(process) = &self.machines[index].process else {
            if !self.is_stormy || self.dice.one_in(20) {
                self.start(index);
            }
            return;
        };
        if process.log.has_stopped {
            return self.kill(index);
        }
        let is_stopping = process.log.stopping_since.is_some();
        // A crash matters most just after a block was found.
        let has_news = process
            .log
            .last_block_news
            .is_some_and(|at| now() - at < timers().tick);
        if self.happens(if has_news { 15 } else { 400 }) {
            self.tally.crashes += 1;
            self.note(index, "crashes");
            self.kill(index);
        } else if !is_stopping && self.happens(if has_news { 15 } else { 600 }) {
            self.stop(index);
        } else if !is_stopping {
            self.guess(index);
            self.pester(index);
        }
    }

    fn start(&mut self, index: usize) {
        self.note(index, "starts");
        let machine = &mut self.machines[index];
        machine.runs += 1;
        let id = ProcessId {
            machine: index,
            run: machine.runs,
        };
        let names = machine.paths.iter().map(|path| path.endpoint.name());
        let mut nodes = Nodes::new(names.map(|name| name.parse().unwrap()));
        nodes.addresses.extend(machine.address.clone());
        nodes.timers = timers();
        nodes.limits = self.limits;
        nodes.state_dir = machine.disk.map(|_| "state".into());
        let platform = Platform {
            runtime: Arc::new(SimulatedRuntime::new(id)),
            disk: Arc::new(MountedDisk(machine.disk.unwrap_or(usize::MAX))),
            connector: |dialer| Box::new(move || clients::connect(&dialer)),
            ask_prover: prover::ask,
        };
        let on_event = move |event| with_world(|world| world.witness_event(index, event));
        let program = if machine.is_relay {
            RunningProgram::Relay(Arc::new(
                Relay::start_on(platform, nodes, machine.is_open, on_event).unwrap(),
            ))
        } else {
            let reporter = Arc::new(Reporter::new(index.to_string(), machine.runs));
            let reporter = machine.address.is_some().then_some(reporter);
            let coordinator = Coordinator::for_nodes(platform, nodes, None, reporter).unwrap();
            let devices = Arc::new(Mutex::new(ModelDevices::new(coordinator.post())));
            coordinator
                .spawn("", Arc::clone(&devices), on_event)
                .unwrap();
            RunningProgram::Rig(devices)
        };
        let log = ProcessLog::new(machine.paths.len());
        machine.process = Some(Process { id, program, log });
    }

    fn kill(&mut self, index: usize) {
        self.machines[index].process = None;
        // A relay may be back before the next check, so note now that the paths to it had a fault.
        let paths = self.machines.iter_mut().flat_map(|it| &mut it.paths);
        for path in paths.filter(|path| path.endpoint == Endpoint::Relay(index)) {
            path.note_fault();
        }
        threads::kill(|process| process.machine == index);
    }

    fn stop(&mut self, index: usize) {
        self.note(index, "is told to stop");
        self.log(index).stopping_since = Some(now());
        if let Some(relay) = self.machines[index].relay() {
            relay.stop();
        }
        if let Some(devices) = self.machines[index].devices() {
            let mut devices = lock(&devices);
            let job = devices.job.clone().filter(|_| self.dice.one_in(2));
            devices.last_find = job.map(|job| self.solve(index, &job, &devices.proofs));
            devices.is_stopping = true;
            devices.post.send(Message::Wake);
        }
    }

    /// In a storm a rig's devices fail and recover, and find blocks.
    fn guess(&mut self, index: usize) {
        let Some(devices) = self.machines[index].devices() else {
            return;
        };
        let mut devices = lock(&devices);
        if self.happens(200) {
            use Readiness::{Down, Paused, Ready};
            devices.readiness = self.dice.pick(&[Down, Paused, Ready, Ready, Ready, Ready]);
        }
        let present_job = devices.job.clone().map(|job| (job, devices.proofs.clone()));
        let late_job = devices.recent_jobs.get(self.dice.below(4));
        for (job, rarity) in [(present_job.as_ref(), 70), (late_job, 80)] {
            if let Some((job, proofs)) = job
                && devices.readiness == Readiness::Ready
                && self.happens(rarity)
            {
                let find = self.solve(index, job, proofs);
                devices.post.send(Message::Found(Box::new(find)));
            }
        }
    }

    /// Solves a random variant of a job under a random one of its proofs, and enters the block into
    /// the world.
    fn solve(&mut self, index: usize, job: &MiningJob, proofs: &ProofSet) -> Find {
        let mut variant = job.variants[self.dice.below(job.variants.len())].clone();
        // The choice past the last further proof stands for the composer's own.
        let choice = self.dice.below(1 + proofs.further.len());
        if let Some(proof) = proofs.further.get(choice) {
            variant = variant.with_proof(proof.clone());
        }
        let template = &variant.template;
        let nonce = numbered(NONCE, self.network.blocks.all.len());
        let puzzle = template.puzzle(nonce);
        let mut roots = (0..).map(|number| numbered(NONCE, number));
        let root = roots.find(|root| puzzle.hash(*root) <= template.threshold());
        let solution = Solution::check(variant.clone(), template.pow(nonce, root.unwrap()));
        let solution = solution.unwrap();
        let block = self.network.blocks.add_ours(solution.hash, template);
        let model = &mut self.network.blocks.all[block];
        model.finder = Some(index);
        if self.machines[index].address.is_some() {
            // A member's header always differs from the composer's, as it pays another address. So
            // compare only the path's last digest, which covers the timestamp and not the address.
            let composers = &model.proposal.as_ref().unwrap().template;
            model.is_restamped = template.pow_path()[2] != composers.pow_path()[2];
        }
        self.note(index, &format!("finds block {block}"));
        self.hold(index, block, Some(Arc::clone(&variant.proposal)));
        Find {
            solution,
            rig: None,
            device: Some(0),
        }
    }

    /// Now and then, has a client ask a relay about every block below [`FIRST_HEIGHT`]. The relay
    /// must look up each of them.
    fn pester(&mut self, index: usize) {
        let Some(relay) = self.machines[index].relay().cloned() else {
            return;
        };
        if self.happens(300) {
            for height in 0..FIRST_HEIGHT {
                let request = format!(r#"{{"method":"{BLOCK_DIGEST}","params":[{height}]}}"#);
                relay.answer(request.as_bytes());
            }
        }
    }
}
