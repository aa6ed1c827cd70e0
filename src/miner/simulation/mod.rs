//! Runs the real policy, and the real order of calls, through seeded random histories.
//!
//! A history has a few nodes, relays and rigs, and goes a second at a time through a storm, a calm
//! in which some faults remain, and a recovery. `invariants.rs` says what must hold throughout.
//!
//! `SEEDS=5..6 cargo test --lib simulation -- --nocapture` replays one history and prints it.
//! A wider range runs more of them.

mod client;
mod invariants;
mod machine;
mod world;

use super::timers::Timers;
use invariants::Watcher;
use machine::{Endpoint, Machine};
use rayon::prelude::*;
use std::ops::Range;
use std::time::Duration;
use world::{Dice, World};

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Shorter than the real ones, so that a history of two minutes outlasts them all.
fn timers() -> Timers {
    Timers {
        retry: seconds(1),
        resend: seconds(1),
        restamp: seconds(7),
        grace: seconds(10),
        hold: seconds(8),
        idle: seconds(15),
        stalled: seconds(25),
        ..Timers::default()
    }
}

/// A fault of the first release, put back where the policy meets the world.
#[derive(Clone, Copy, Debug, PartialEq)]
enum OldFault {
    BlocksOnlyInMemory,
    ProposalsOnlyInMemory,
    /// A proposal that cannot be read fails every call.
    PollComesFirst,
}

struct History {
    world: World,
    machines: Vec<Machine>,
    watcher: Watcher,
}

impl History {
    fn new(seed: u64, fault: Option<OldFault>, is_printed: bool) -> Self {
        let mut world = World::new(Dice(seed), fault, is_printed);
        let nodes: Vec<_> = (0..world.nodes.len()).map(Endpoint::Node).collect();
        let relays: Vec<_> = (0..world.dice.below(3)).map(Endpoint::Relay).collect();
        let mut machines = Vec::new();
        for index in 0..relays.len() {
            world.desks.push(None);
            machines.push(Machine::new(world.dice.some_of(&nodes), Some(index)));
        }
        for _ in 0..=world.dice.below(2) {
            let choices = [&relays[..], &nodes[..], &[&relays[..], &nodes].concat()];
            let choice = choices[world.dice.below(3)];
            let sources = world
                .dice
                .some_of(if choice.is_empty() { &nodes } else { choice });
            machines.push(Machine::new(sources, None));
        }
        let watcher = Watcher::new(&machines);
        Self {
            world,
            machines,
            watcher,
        }
    }

    /// Fails with the invariant that broke.
    fn run(mut self) -> Result<Self, String> {
        self.world.is_stormy = true;
        for _ in 0..10 + self.world.dice.below(60) {
            self.world.storm();
            self.tick()?;
        }
        self.world.is_stormy = false;
        self.heal(3);
        (0..32).try_for_each(|_| self.tick())?;

        self.heal(1);
        (0..4).try_for_each(|_| self.tick())?;
        let blocks = [3, 3, 30][self.world.dice.below(3)];
        self.world.outgrow_everything(blocks);
        (0..18).try_for_each(|_| self.tick())?;
        invariants::fates_are_true(&self.world, &self.machines)?;
        Ok(self)
    }

    /// Ends each fault, but for one in `keep`. With 1 it ends all.
    fn heal(&mut self, keep: usize) {
        self.world.heal(keep);
        (self.machines.iter_mut()).for_each(|machine| machine.heal(&mut self.world.dice, keep));
    }

    fn tick(&mut self) -> Result<(), String> {
        self.world.tick();
        for (index, machine) in self.machines.iter_mut().enumerate() {
            machine.tick(index, &mut self.world)?;
        }
        self.watcher.check(&self.world, &self.machines)
    }
}

fn seeds() -> Range<u64> {
    let given = std::env::var("SEEDS").unwrap_or("0..10000".into());
    let (start, end) = given.split_once("..").expect("SEEDS is a range");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn every_history_keeps_the_invariants() {
    let is_printed = seeds().count() == 1;
    let run = |seed| match History::new(seed, None, is_printed).run() {
        Ok(history) => Ok(history.world.tally),
        Err(broken) => Err(format!("SEEDS={seed}..{}: {broken}", seed + 1)),
    };
    let outcomes: Vec<_> = seeds().into_par_iter().map(run).collect();
    let broken: Vec<_> = outcomes.iter().filter_map(|it| it.as_ref().err()).collect();
    let first = &broken[..broken.len().min(8)];
    assert!(
        broken.is_empty(),
        "{} broke, such as {first:#?}",
        broken.len()
    );
    let total = |kind: usize| {
        outcomes
            .iter()
            .flatten()
            .map(|tally| tally[kind])
            .sum::<u64>()
    };
    let tally = [0, 1, 2, 3, 4].map(total);
    println!("accepted, rejected, stale, orphaned, crashes: {tally:?}");
    // A storm that brought none of these would prove nothing.
    assert!(
        is_printed
            || tally
                .iter()
                .all(|&count| count > seeds().count() as u64 / 20)
    );
}

#[test]
fn faults_of_the_first_release_are_caught() {
    for fault in [
        OldFault::BlocksOnlyInMemory,
        OldFault::ProposalsOnlyInMemory,
        OldFault::PollComesFirst,
    ] {
        let broken = (0..10_000).find_map(|seed| {
            let broken = History::new(seed, Some(fault), false).run().err()?;
            broken
                .starts_with("invariant 1")
                .then(|| format!("seed {seed}: {broken}"))
        });
        println!("{fault:?}: {}", broken.expect("it loses no block"));
    }
}
