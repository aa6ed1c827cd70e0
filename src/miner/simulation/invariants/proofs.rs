//! Invariant 8, on further proofs.

use super::SECOND;
use super::sights::MachineActivity;
use crate::miner::block::Form;
use crate::miner::lock;
use crate::miner::simulation::machine::Endpoint;
use crate::miner::simulation::threads::now;
use crate::miner::simulation::{World, timers};

impl World {
    pub(super) fn check_proofs(&mut self, machine: usize, activity: &MachineActivity) {
        self.check_proofs_on_devices(machine);
        let source = activity.work.as_ref().and_then(|work| work.node.as_deref());
        let source = source.map(Endpoint::named);
        let has_proofs = activity.proofs.in_use > 1;

        let could_have_them = source.is_some_and(|it| self.has_proofs_to_give(machine, it));
        let state = ("invariant 8: it mines with one proof", 0);
        self.limit(machine, state, could_have_them && !has_proofs, 2 * SECOND);

        let log = self.log(machine);
        let must_stop = log.refused_proofs.values().any(|&is_whole| is_whole);
        let is_quiet = !log.says_proofs_are_off;
        let uses_its_own = has_proofs && matches!(source, Some(Endpoint::Node(_)));
        let state = ("invariant 8: it goes on after a proof was refused", 0);
        self.limit(
            machine,
            state,
            must_stop && (uses_its_own || is_quiet),
            SECOND,
        );
    }

    fn check_proofs_on_devices(&self, machine: usize) {
        let Some(devices) = self.machines[machine].devices() else {
            return;
        };
        let devices = lock(&devices);
        for proof in devices.proofs.further.iter() {
            let by_anyone = (proof.digest, 0)..(proof.digest, usize::MAX);
            let mut writers = self
                .disks
                .iter()
                .flat_map(|it| it.proofs_written.range(by_anyone.clone()));
            assert!(
                writers.next().is_some(),
                "invariant 8: machine {machine} mines a proof that was never on disk"
            );
            let body = devices.job.as_ref().unwrap().first().template.body_digest();
            assert!(
                self.network
                    .blocks
                    .proposal_with_body(body)
                    .follows_known_rules(),
                "invariant 8: machine {machine} replaces a proof that it cannot hash"
            );
        }
    }

    /// Whether this source's present work comes with further proofs, for this machine.
    fn has_proofs_to_give(&self, index: usize, source: Endpoint) -> bool {
        let machine = &self.machines[index];
        let log = &machine.process.as_ref().unwrap().log;
        let path = machine.path_to(source);
        let Some(sight) = log.sights[path].steady() else {
            return false;
        };
        let Endpoint::Node(node) = source else {
            return sight.has_proofs;
        };
        let node = &self.network.nodes[node];
        let is_provable = node.proposal.as_ref().is_some_and(|proposal| {
            let has_had_time = now() - proposal.composed > SECOND;
            proposal.is_ours() && proposal.follows_known_rules() && has_had_time
        });
        let is_fetched = machine.paths[path]
            .slow_fetch
            .is_none_or(|(_, end)| end < now());
        let prover = machine.prover.as_ref();
        node.form == Form::Tarpc
            && is_provable
            && is_fetched
            && prover.is_some_and(|it| it.has_worked_for(timers().reply))
            && self.is_disk_calm(index)
            && !log.says_proofs_are_off
    }
}
