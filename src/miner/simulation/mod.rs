//! Runs the real miner through seeded random histories, on simulated threads, disks and networks.
//!
//! The coordinator, the policy, the links, the store, the relay and the JSON-RPC client are the code
//! that ships, with real blocks and real hashes. Only the nodes, the prover's service and a rig's
//! devices are models.
//!
//! A *history* is one run of the simulation from one seed, on a few *machines* that each run a rig
//! or a relay. It has three phases. In the *storm*, faults come and go and blocks are found. In the
//! calm, some faults remain. In the recovery, all end. `invariants/mod.rs` says what must hold
//! throughout.
//!
//! `SEEDS=5..6 cargo test --lib every_history -- --nocapture` replays one history and prints it.
//! A wider range runs more of them.

mod blocks;
mod clients;
mod devices;
mod dice;
mod disk;
mod invariants;
mod ledger;
mod machine;
mod nodes;
mod prover;
mod threads;
mod world;

use super::timers::Timers;
use dice::Dice;
use rayon::prelude::*;
use std::cell::RefCell;
use std::ops::Range;
use std::time::Duration;
use world::{Tally, World};

const DEFAULT_SEEDS: &str = "0..1000";
/// How often the world acts on the machines.
const STEP: Duration = Duration::from_millis(100);

/// The simulated miners' timers. Those that invariant 6 depends on have their real values. The long
/// ones are shortened, so that a history of a minute outlasts them.
fn timers() -> Timers {
    let seconds = Duration::from_secs;
    Timers {
        reply: seconds(3),
        resend: seconds(1),
        restamp: seconds(12),
        grace: seconds(10),
        hold: seconds(8),
        idle: seconds(12),
        stalled: seconds(20),
        distrust: seconds(6),
        longest_distrust: seconds(12),
        tick: Duration::from_millis(200),
        ..Timers::default()
    }
}

thread_local!(static WORLD: RefCell<Option<World>> = const { RefCell::new(None) });

/// Runs `code` on the world of the history that this thread is running. `code` must not wait, as
/// other simulated threads would then find the world borrowed.
fn with_world<T>(code: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| code(world.as_mut().unwrap()))
}

fn run_for(seconds: usize) {
    for step in (0..10).cycle().take(10 * seconds) {
        with_world(|world| world.advance(step));
        threads::run_until(threads::now() + STEP);
        if step % 2 == 1 {
            with_world(World::check_invariants);
        }
    }
}

/// Runs one history, and returns its tally. Panics with the invariant that broke, if one does.
fn run_history(seed: u64, is_printed: bool) -> Tally {
    WORLD.set(Some(World::new(Dice(seed), is_printed)));
    run_for(with_world(|world| 10 + world.dice.below(50)));

    with_world(|world| world.end_storm());
    run_for(23);

    with_world(|world| world.end_every_fault());
    run_for(3);
    with_world(|world| world.outgrow_everything());
    run_for(12);
    with_world(|world| {
        world.check_the_end();
        world.tally
    })
}

/// Runs one history and cleans up after it. Returns its tally, or what broke and how to replay it.
fn outcome_of(seed: u64, is_printed: bool) -> Result<Tally, String> {
    let outcome = std::panic::catch_unwind(|| run_history(seed, is_printed));
    let time = threads::now();
    WORLD.take();
    threads::reset();
    outcome.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(panic.downcast_ref().copied()).unwrap_or_default();
        format!("SEEDS={seed}..{}, at {time:?}: {cause}", seed + 1)
    })
}

fn seeds() -> Range<u64> {
    let given = std::env::var("SEEDS").unwrap_or(DEFAULT_SEEDS.into());
    let (start, end) = given.split_once("..").expect("SEEDS is a range");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn every_history_keeps_the_invariants() {
    let histories = seeds().count();
    let outcomes = seeds()
        .into_par_iter()
        .map(|seed| outcome_of(seed, histories == 1));
    // The histories get threads of their own. Other tests mine on rayon's global pool meanwhile,
    // and a CPU device that waited there behind the histories would be reported as hung.
    let pool = rayon::ThreadPoolBuilder::new().build().unwrap();
    let total = pool.install(|| outcomes.try_reduce(Tally::default, |a, b| Ok(a.plus(b))));
    let total = total.unwrap_or_else(|broken| panic!("{broken}"));
    println!("{total:?}");
    // Storms that brought too few of any of these would prove nothing.
    let is_eventful = total.counts().iter().all(|&count| count >= histories / 20);
    assert!(is_eventful, "{total:?}");
}

#[test]
fn a_history_is_the_same_every_time() {
    let run_histories = || Vec::from_iter((0..8).map(|seed| outcome_of(seed, false)));
    let first = run_histories();
    let second = run_histories();
    assert_eq!(first, second);
}
