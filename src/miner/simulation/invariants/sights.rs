//! What each machine is doing, and what each of its sources shows it.
//!
//! A *sight* is the tip and the work that a source would show if it were asked now. A sight is
//! *steady* once it has lasted long enough that a correct miner must have noticed it.

use super::{RECONNECTION, SECOND};
use crate::Digest;
use crate::miner::block::Form;
use crate::miner::policy::Readiness;
use crate::miner::protocol::{GET_TEMPLATE, GET_WORK, IncomingReply, TemplateResult};
use crate::miner::simulation::World;
use crate::miner::simulation::machine::{Endpoint, RunningProgram};
use crate::miner::simulation::threads::now;
use crate::miner::{Blocks, Proofs, Relay, Work, lock};
use crate::neptune::header::Guesser;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use std::time::Duration;

/// What a running machine is doing, as its users see it.
pub(super) struct MachineActivity {
    pub(super) work: Option<Work>,
    pub(super) proofs: Proofs,
    pub(super) is_ready: bool,
    pub(super) is_down: bool,
    pub(super) trouble: Option<String>,
    pub(super) counts: Blocks,
    /// What the machine shows its rigs, if it is a relay that has a node's chain.
    pub(super) shown: Option<Sight>,
    /// What it shows its members, if it is also open.
    pub(super) shown_to_members: Option<Sight>,
}

/// What a source shows.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sight {
    pub(super) tip: usize,
    /// The difficulty of its work, if it has any.
    pub(super) difficulty: Option<u128>,
    pub(super) has_variants: bool,
    pub(super) has_proofs: bool,
    /// Whether it gives the cumulative work of its tip.
    pub(super) gives_work: bool,
    pub(super) is_cut_off: bool,
}

/// What the source at the end of a path has shown, and since when.
#[derive(Clone, Copy, Default)]
pub(in crate::miner::simulation) struct Sighting {
    sight: Option<Sight>,
    since: Duration,
    /// The sight's tip, which may have lasted longer than the whole sight.
    pub(super) tip: Option<usize>,
    pub(super) tip_since: Duration,
    /// The time by which the link should have recovered from the path's last failure.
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

    /// The tip, if the link has had a second to see it.
    pub(super) fn steady_tip(&self) -> Option<usize> {
        self.tip
            .filter(|_| now() >= self.tip_since.max(self.clear_since) + SECOND)
    }

    /// The whole sight, if the link has had a second to see it.
    pub(super) fn steady(&self) -> Option<Sight> {
        self.sight
            .filter(|_| now() >= self.since.max(self.clear_since) + SECOND)
    }
}

fn ask_for_work(relay: &Relay, method: &str, parameter: Value) -> TemplateResult<IgnoredAny> {
    let request = json!({"method": method, "params": [parameter]});
    let reply = relay.answer(request.to_string().as_bytes());
    let reply: IncomingReply<_> = serde_json::from_str(&reply).unwrap();
    reply.result.unwrap()
}

impl World {
    pub(super) fn activity(&self, machine: usize) -> Option<MachineActivity> {
        let process = self.machines[machine].process.as_ref();
        let relay = match &process.filter(|it| !it.log.has_stopped)?.program {
            RunningProgram::Relay(relay) => relay,
            RunningProgram::Rig(devices) => {
                let devices = lock(devices);
                return Some(MachineActivity {
                    work: devices.job.as_ref().and_then(|job| job.describe()),
                    proofs: devices.proofs.summary(),
                    is_ready: devices.readiness == Readiness::Ready,
                    is_down: devices.readiness == Readiness::Down,
                    trouble: devices.trouble.clone(),
                    counts: devices.counts,
                    shown: None,
                    shown_to_members: None,
                });
            }
        };
        let status = relay.status();
        let reply = ask_for_work(relay, GET_TEMPLATE, json!(""));
        let served = status.work.as_ref().filter(|_| reply.template.is_some());
        let shown = reply.tip.map(|tip| Sight {
            tip: self.network.blocks.place(tip.hash),
            difficulty: served.map(|work| work.difficulty as u128),
            has_variants: reply.has_variants,
            has_proofs: reply.proofs.is_some_and(|it| it.newest.is_some()),
            gives_work: tip.work.is_some(),
            is_cut_off: reply.is_cut_off,
        });
        let mut shown_to_members = shown.filter(|_| self.machines[machine].is_open);
        if let Some(sight) = &mut shown_to_members {
            let anyone = Guesser::of_generation_address(Digest::ZERO, Digest::ZERO);
            let member_reply = ask_for_work(relay, GET_WORK, json!(anyone));
            if member_reply.template.is_none() {
                sight.difficulty = None;
                sight.has_proofs = false;
            }
        }
        Some(MachineActivity {
            work: status.work,
            proofs: status.proofs,
            is_ready: true,
            is_down: false,
            trouble: status.trouble,
            counts: status.blocks,
            shown,
            shown_to_members,
        })
    }

    /// What a source shows to this machine.
    pub(super) fn sight_of(
        &self,
        machine: usize,
        endpoint: Endpoint,
        activities: &[Option<MachineActivity>],
    ) -> Option<Sight> {
        let node = match endpoint {
            Endpoint::Relay(relay) if self.machines[machine].address.is_some() => {
                return activities[relay].as_ref()?.shown_to_members;
            }
            Endpoint::Relay(relay) => return activities[relay].as_ref()?.shown,
            Endpoint::Node(node) => &self.network.nodes[node],
        };
        (!node.faults.is_down).then(|| Sight {
            tip: node.tip,
            difficulty: node.proposal.as_ref().map(|it| it.difficulty),
            has_variants: node.form == Form::Tarpc,
            has_proofs: false,
            gives_work: node.gives_work,
            is_cut_off: false,
        })
    }

    /// Updates the machine's sighting of each of its sources.
    pub(super) fn look_along_paths(
        &mut self,
        machine: usize,
        activities: &[Option<MachineActivity>],
    ) {
        for index in 0..self.machines[machine].paths.len() {
            let sight = self.sight_of(
                machine,
                self.machines[machine].paths[index].endpoint,
                activities,
            );
            let path = &mut self.machines[machine].paths[index];
            if path.is_broken || path.is_hung || sight.is_none() {
                path.note_fault();
            }
            let last_failure = path.last_fault.max(path.last_drop);
            self.log(machine).sights[index].update(sight, last_failure);
        }
    }
}
