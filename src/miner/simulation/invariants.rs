//! What must hold in every history. It is judged by the world as it is, not as the policy sees it.
//!
//! 1. A found block reaches a node that would take it, if one is reachable while its parent is the
//!    tip.
//! 2. We mine only on the chain with the most work that any of our sources shows.
//! 3. We are never idle while a source has usable work.
//! 4. Each block's reported fate ends up true.
//! 5. If we are earning nothing, we are in trouble within a stated time, and the log says why.

use super::machine::{Disk, Endpoint, Machine, Process};
use super::timers;
use super::world::{World, number};
use crate::miner::Fate;
use crate::miner::policy::{Form, Parcel, Readiness, SETTLED_DEPTH, Stamp};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The seconds in which a block must arrive. Refusals space its tries out to six.
const DELIVERY_TIME: u64 = 20;
/// The seconds in which a machine must have acted on what a source shows.
const REACTION_TIME: u64 = 4;
/// With more rejected blocks than this, a machine stops trying the oldest.
const MAX_RETRIED: usize = 8;

fn require(holds: bool, broken: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(broken()) }
}

/// What a path shows: the tip, the proposal, and whether a relay has lost its node.
type Sight = Option<(usize, Option<usize>, bool)>;

/// How long things have been as they are, for one machine.
#[derive(Default)]
struct Durations {
    sights: Vec<(Sight, u64)>,
    /// For each block that could be delivered.
    deliverable: BTreeMap<usize, u64>,
    idle: u64,
    /// The greatest height that it has mined, and for how long that has been so.
    height: (u64, u64),
}

pub(super) struct Watcher(Vec<Durations>);

impl Watcher {
    pub(super) fn new(machines: &[Machine]) -> Self {
        Self(machines.iter().map(|_| Durations::default()).collect())
    }

    pub(super) fn check(&mut self, world: &World, machines: &[Machine]) -> Result<(), String> {
        for (index, (machine, durations)) in machines.iter().zip(&mut self.0).enumerate() {
            let Some(process) = &machine.process else {
                *durations = Durations::default();
                continue;
            };
            (durations.blocks_arrive(machine, world, machines))
                .and_then(|()| durations.work_is_the_best(machine, process, world))
                .and_then(|()| durations.trouble_is_told(machine, process))
                .map_err(|broken| format!("{broken}, on machine {index} at {} s", world.now))?;
        }
        Ok(())
    }
}

/// Whether a block in this form could go from a machine to a node that would take it.
fn can_deliver(
    machine: &Machine,
    block: usize,
    form: Form,
    world: &World,
    all: &[Machine],
) -> bool {
    let proposal = &world.blocks[block].source.as_ref().unwrap().0;
    let rejected = machine
        .disk
        .records
        .values()
        .filter(|it| it.fate == Some(Fate::Rejected));
    let mut open = machine
        .paths
        .iter()
        .filter(|it| !it.is_broken && !it.is_hung);
    machine.process.is_some()
        && rejected.count() <= MAX_RETRIED
        && open.any(|path| match path.endpoint {
            Endpoint::Node(node) => world.would_take(node, block, form),
            // Relays come first among the machines.
            Endpoint::Relay(relay) => {
                (form, path.endpoint.tip(world)) == (Form::Ticket, Some(proposal.parent))
                    && world.served.contains(&(relay, proposal.id))
                    && can_deliver(&all[relay], block, proposal.form, world, all)
            }
        })
}

impl Durations {
    fn blocks_arrive(
        &mut self,
        machine: &Machine,
        world: &World,
        all: &[Machine],
    ) -> Result<(), String> {
        for &(block, form) in &machine.found {
            let model = &world.blocks[block];
            let is_owed = !model.was_adopted && world.highest <= model.height;
            if is_owed && can_deliver(machine, block, form, world, all) {
                let waited = self.deliverable.entry(block).or_default();
                *waited += 1;
                require(*waited < DELIVERY_TIME, || {
                    format!("invariant 1: block {block} never arrives")
                })?;
            } else {
                self.deliverable.remove(&block);
            }
        }
        Ok(())
    }

    fn work_is_the_best(
        &mut self,
        machine: &Machine,
        process: &Process,
        world: &World,
    ) -> Result<(), String> {
        self.sights.resize(machine.paths.len(), (None, 0));
        for (path, (old, steady)) in machine.paths.iter().zip(&mut self.sights) {
            let is_clear = !(path.is_broken || path.is_hung || path.has_just_lost_a_reply);
            let tip = path.endpoint.tip(world).filter(|_| is_clear);
            let proposal = path.endpoint.proposal(world).map(|proposal| proposal.id);
            let is_cut_off = matches!(path.endpoint, Endpoint::Relay(relay)
                if world.desks[relay].as_ref().is_some_and(|desk| desk.is_cut_off));
            let sight = tip.map(|tip| (tip, proposal, is_cut_off));
            *steady = if std::mem::replace(old, sight) == sight {
                *steady + 1
            } else {
                0
            };
        }
        let is_steady = |(sight, steady): &(Sight, u64)| sight.filter(|_| *steady >= REACTION_TIME);
        let steady = self.sights.iter().filter_map(is_steady);
        let known = (process.tips.iter().flatten().copied()).chain(steady.clone().map(|it| it.0));
        let most = known.map(|tip| world.weight(tip)).max();
        let mut usable = steady
            .filter(|&(tip, proposal, _)| proposal.is_some() && Some(world.weight(tip)) == most);
        let is_sending = world.now - process.last_find <= timers().hold.as_secs();
        match &process.order {
            Ok(order) => {
                let parent = number(order.offer.parent);
                require(Some(world.weight(parent)) == most, || {
                    format!("invariant 2: it mines on {parent}")
                })?;
                let is_cut_off = is_steady(&self.sights[order.source]).is_some_and(|it| it.2);
                let has_better = !is_sending && usable.any(|(.., is_cut_off)| !is_cut_off);
                require(!(is_cut_off && has_better), || {
                    "invariant 2: it stays with a relay that has no node".into()
                })
            }
            Err(reason) => require(is_sending || usable.next().is_none(), || {
                format!("invariant 3: it waits for {reason:?}")
            }),
        }
    }

    fn trouble_is_told(&mut self, machine: &Machine, process: &Process) -> Result<(), String> {
        let is_working = process.order.is_ok() && machine.devices == Readiness::Ready;
        self.idle = if is_working { 0 } else { self.idle + 1 };
        self.height = match &process.order {
            Ok(order) if order.offer.height > self.height.0 => (order.offer.height, 0),
            _ => (self.height.0, self.height.1 + 1),
        };
        let is_earning_nothing = self.idle > timers().idle.as_secs()
            || self.height.0 > 0 && self.height.1 > timers().stalled.as_secs()
            || machine.devices == Readiness::Down
            || process.has_sign_of_new_rules;
        let (trouble, blocks) = (process.policy.trouble(), process.policy.counts());
        require(!is_earning_nothing || trouble.is_some(), || {
            "invariant 5: it looks healthy".into()
        })?;
        let is_logged = trouble == process.logged_trouble || trouble.as_deref() == Some("starting");
        require(is_logged, || {
            format!("invariant 5: the log does not say {trouble:?}")
        })?;
        let parts =
            blocks.pending + blocks.accepted + blocks.rejected + blocks.stale + blocks.orphaned;
        require(blocks.found == parts, || {
            format!("invariant 4: the counts are {blocks:?}")
        })
    }
}

/// A fate may be wrong for a time, but never for no cause.
pub(super) fn hear_fate(
    block: usize,
    fate: Fate,
    disk: &Disk,
    process: &mut Process,
    world: &World,
) -> Result<(), String> {
    let model = &world.blocks[block];
    let has_cause = match fate {
        Fate::Accepted | Fate::Orphaned => model.was_adopted,
        Fate::Rejected => model.was_refused,
        Fate::Stale => world.highest + 1 >= model.height,
    };
    // Only a block that names its proposal can be refused by a node that would find it valid.
    let is_as_given =
        |parcel: &Arc<Parcel>| parcel.stamp == Stamp::Composer && parcel.form.is_whole();
    process.has_sign_of_new_rules = match fate {
        Fate::Accepted => false,
        Fate::Rejected if disk.parcels.get(&block).is_some_and(is_as_given) => true,
        _ => process.has_sign_of_new_rules,
    };
    let is_stored = disk.records[&block].fate == Some(fate);
    require(has_cause && is_stored, || {
        format!("invariant 4: block {block} is called {fate:?}")
    })
}

/// At the end, when every node has the best chain.
pub(super) fn fates_are_true(world: &World, machines: &[Machine]) -> Result<(), String> {
    for (index, machine) in machines.iter().enumerate() {
        for (&block, record) in &machine.disk.records {
            let is_on_chain = world.ancestor(world.best, record.height) == Some(block);
            let is_true = record
                .fate
                .is_some_and(|fate| (fate == Fate::Accepted) == is_on_chain);
            // The stated limit: a reorganisation this deep is not noticed.
            let is_excused =
                record.is_settled && world.highest_fork >= record.height + SETTLED_DEPTH;
            require(is_true || is_excused, || {
                format!(
                    "invariant 4: machine {index} ends with block {block} as {:?}",
                    record.fate
                )
            })?;
        }
        let is_clean = machine.disk.parcels.is_empty();
        require(is_clean, || {
            format!("machine {index} keeps parcels that no node can take")
        })?;
    }
    Ok(())
}
