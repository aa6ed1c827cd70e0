//! Invariant 9, on whom a block pays, and the lie that puts it to the test.

use super::SECOND;
use crate::Digest;
use crate::miner::simulation::clients::Line;
use crate::miner::simulation::threads::now;
use crate::miner::simulation::{World, timers};
use crate::neptune::header::Guesser;
use serde_json::{Value, json};

impl World {
    /// Judges the address in the header of a block that has reached a node.
    pub(in crate::miner::simulation) fn check_payee(&mut self, block: usize, paid: Guesser) {
        let finder = self.network.blocks[block].finder.unwrap();
        for (index, machine) in self.machines.iter().enumerate() {
            let Some(address) = &machine.address else {
                continue;
            };
            assert_eq!(
                address.derived_guesser() == Some(paid),
                index == finder,
                "invariant 9: block {block} of machine {finder}, and the address of machine {index}"
            );
            self.tally.members_blocks += usize::from(index == finder);
        }
    }

    /// In a storm, a relay may answer `relay_getWork` as if it were asked for another address.
    pub(in crate::miner::simulation) fn maybe_lie(&mut self, line: Line, request: &mut String) {
        // Spare a rig that has never had work, as a lie would make it exit.
        let has_had_work = self.log(line.process.machine).highest_mined.is_some();
        if !has_had_work || !self.happens(25) {
            return;
        }
        let mut changed: Value = request.parse().unwrap();
        changed["params"] = json!([Guesser::of_generation_address(Digest::MAX, Digest::MAX)]);
        *request = changed.to_string();
        self.tally.lies += 1;
        self.note(
            line.process.machine,
            &format!("is lied to by {:?}", line.endpoint),
        );
        self.path(line).last_fault = Some(now() + 5 * timers().retry + SECOND / 2);
    }
}
