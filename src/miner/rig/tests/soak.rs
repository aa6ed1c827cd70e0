//! Twenty minutes of mining while devices and the node fail in turn, on Linux.
//!
//! Run it with the allocator setting that the `mine` command gives itself:
//! `MALLOC_TRIM_THRESHOLD_=131072 cargo test --lib soak -- --ignored --nocapture`.

use super::devices::{Fault, with_trap};
use super::start;
use crate::Options;
use crate::miner::{Event, Fate, Nodes, Rig, Source, lock};
use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};
use test_support::script::{Intake, Mood, Script, until};

const MINUTES: u64 = 20;

/// The process's resident memory in MiB, its threads, and its open files.
fn footprint() -> [usize; 3] {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let field = |name| {
        let rest = status.lines().find_map(|line| line.strip_prefix(name));
        let number = rest.unwrap().split_whitespace().next();
        number.unwrap().parse::<usize>().unwrap()
    };
    let files = std::fs::read_dir("/proc/self/fd").unwrap().count();
    [field("VmRSS:") / 1024, field("Threads:"), files]
}

fn trouble(node: &Script, round: usize) {
    let (mood, intake, seconds) = [
        (Mood::Down, Intake::Accept, 3),
        (Mood::Normal, Intake::Drop, 4),
        (Mood::Garbage, Intake::Accept, 3),
        (Mood::Normal, Intake::Forget, 4),
        (Mood::Huge, Intake::Accept, 3),
        (Mood::Normal, Intake::AcceptSilently, 4),
        (Mood::Hung, Intake::Accept, 12),
    ][round % 7];
    let mut world = node.world();
    world.mood = mood;
    world.intake = intake;
    drop(world);
    sleep(Duration::from_secs(seconds));
    let mut world = node.world();
    world.restart();
    world.compose();
    world.intake = Intake::Accept;
}

#[test]
#[ignore = "it takes twenty minutes"]
fn soak() {
    let node = Script::start(40_000);
    node.world().padding = 1 << 20;
    let address = test_support::TEMPLATE_ADDRESS;
    let nodes = Nodes::new([node.place.parse().unwrap()]).address(address.parse().unwrap());
    let (rig, first) = with_trap(
        Rig::builder(Source::nodes(nodes)),
        Options::new().kernel("u32"),
    );
    let (rig, second) = with_trap(rig.intensity(15), Options::new().kernel("u32"));
    let (rig, events) = start(rig);
    until(|| rig.status().rates.average > 0.0);
    println!("on {}", rig.status().devices[0].name);

    let began = Instant::now();
    let mut memory = Vec::new();
    let mut rounds = 0;
    while began.elapsed().as_secs() < MINUTES * 60 {
        if rounds % 4 == 0 {
            let turn = rounds / 4;
            let traps = [&first, &second];
            *lock(traps[turn % 2]) = Some(Fault::ALL[turn / 2 % 6].0);
        }
        trouble(&node, rounds);
        sleep(Duration::from_secs(7));
        rounds += 1;
        let [mib, threads, files] = footprint();
        let at = began.elapsed().as_secs();
        let blocks = rig.status().blocks;
        println!("{at:4} s: {mib} MiB, {threads} threads, {files} files, {blocks:?}");
        memory.push(mib);
    }
    rig.stop();
    rig.join().unwrap();

    // Nobody else mines here, so a block may lose its height only to another of ours.
    let status = rig.status();
    let chain = node.world().chain.clone();
    let mut fates = HashMap::new();
    let mut found = Vec::new();
    for event in events.0.try_iter() {
        match event {
            Event::Found { height, hash, .. } => found.push((height, hash)),
            Event::Block { hash, fate, .. } => drop(fates.insert(hash, fate)),
            _ => {}
        }
    }
    for (height, hash) in &found {
        let won = chain[*height as usize].hash == hash.to_string();
        assert_eq!(fates[hash], if won { Fate::Accepted } else { Fate::Stale });
    }
    assert_eq!(status.blocks.accepted as usize, chain.len() - 2);
    assert!(status.blocks.accepted > MINUTES);
    let faults: u64 = status.devices.iter().map(|device| device.faults).sum();
    let peaks = [1, 2, 3].map(|quarter| {
        let samples = &memory[rounds * quarter / 4..rounds * (quarter + 1) / 4];
        *samples.iter().max().unwrap()
    });
    println!(
        "{rounds} node faults, {faults} device faults, {:?}",
        status.blocks
    );
    println!("peak MiB in the last three quarters: {peaks:?}");
    assert!(peaks[2] <= peaks[0] * 11 / 10);
}
