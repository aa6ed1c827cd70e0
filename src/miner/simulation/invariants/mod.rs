//! What must hold in every history. It is judged by the world as it is, not as a miner sees it.
//!
//! 1. A found block reaches a node that would take it, if one is reachable while its parent is the
//!    tip. It is on disk before it is sent, or else there is a warning, and it is on disk soon after
//!    the disk recovers. An exit waits for it.
//! 2. We mine only where a block could still win, and on the heaviest chain that has work.
//! 3. We are never idle while a source has usable work.
//! 4. Each block's reported fate ends up true.
//! 5. If we are earning nothing, we are in trouble within a stated time, and the log says why.
//!    Trouble, or a failing disk, has an alarm within ten seconds.
//! 6. Nothing that is not the node delays a found block or a new tip by more than a second, on any
//!    one machine.
//! 7. Speed that was given up after a fault comes back once the fault has passed.
//! 8. Further proofs are mined wherever they can be had, but only once they are on disk, and only
//!    if we can hash the node's own. A refused proof stops that, and is not blamed on a timestamp.
//! 9. A member's block pays that member's address, even if a relay lies, and no other block does.
//!
//! Most of them say that some state may not last. Those are checked here, five times a second.
//! `ledger.rs` checks those that apply at the moment of a call or an event.

mod delivery;
mod ending;
mod mining;
mod payees;
mod proofs;
mod sights;

pub(super) use sights::Sighting;

use super::World;
use super::threads::now;
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);
/// The time in which a link has connected again after a fault.
const RECONNECTION: Duration = Duration::from_millis(1500);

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
                self.check_proofs(machine, activity);
                self.check_health(machine, activity);
            }
        }
    }

    /// Panics if `holds` has been true at every check for `most`. `state` names what is timed: the
    /// message to fail with, and a number that tells apart states with one message.
    fn limit(&mut self, machine: usize, state: (&'static str, usize), holds: bool, most: Duration) {
        let lasting = &mut self.log(machine).lasting;
        if !holds {
            lasting.remove(&state);
        } else if now() - *lasting.entry(state).or_insert(now()) >= most {
            panic!("{} ({}), on machine {machine}", state.0, state.1);
        }
    }
}
