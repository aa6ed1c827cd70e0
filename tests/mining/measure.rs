//! The figures in `docs/performance.md`. They depend on the machine, so no test run includes
//! them: `cargo test --test mining measure:: -- --ignored --nocapture --test-threads 1`.

use crate::program::{ADDRESS, DATA, Program};
use crate::script::{IMPOSSIBLE, Script, until};
use serde_json::json;
use std::time::{Duration, Instant};

fn percentiles(mut times: Vec<Duration>) -> String {
    times.sort();
    let [median, high, most] = [50, 99, 100].map(|p| times[(times.len() - 1) * p / 100]);
    format!("median {median:.0?}, 99% {high:.0?}, most {most:.0?}")
}

/// From a new tip to the end of the first batch on it, at a difficulty that this batch meets.
#[test]
#[ignore = "a measurement"]
fn time_to_a_new_tip() {
    for relayed in [false, true] {
        let node = Script::start(IMPOSSIBLE);
        node.world().padding = 3 << 20;
        let relay = relayed.then(|| Program::relay(&node.place, ADDRESS));
        let place = relay.as_ref().map_or(&node.place, |(_, url)| url);
        let mut miner = Program::start(&format!("mine --device 0 --node {place} {ADDRESS}"));
        miner.next("device_ready");
        let times = (0..40).map(|round| {
            std::thread::sleep(Duration::from_millis(700 + 13 * round));
            let mut world = node.world();
            world.difficulty = 150;
            world.rival();
            world.difficulty = IMPOSSIBLE;
            drop(world);
            let start = Instant::now();
            miner.next("found");
            let time = start.elapsed();
            miner.block("accepted");
            time
        });
        println!("relayed {relayed}: {}", percentiles(times.collect()));
        let start = Instant::now();
        miner.stop();
        println!("SIGTERM to exit: {:.0?}", start.elapsed());
    }
}

#[test]
#[ignore = "a measurement"]
fn a_thousand_rigs_on_one_relay() {
    const RIGS: u32 = 1000;
    const POLLS: u32 = 5 * 30;
    const THREADS: u32 = 20;
    let node = Script::start(IMPOSSIBLE);
    node.world().padding = 3 << 20;
    let (mut relay, url) = Program::relay(&node.place, ADDRESS);
    relay.next("work");
    rlimit::increase_nofile_limit(4096).unwrap();
    let address = std::fs::read_to_string(format!("{DATA}/template-address.txt")).unwrap();
    let body = json!({"id": 1, "method": "mining_getBlockTemplate", "params": [address.trim()]});
    let (body, start) = (body.to_string(), Instant::now() + Duration::from_secs(1));
    let pace = Duration::from_millis(200);
    // Each rig has its own connection. They share threads, to leave the cores to the relay.
    let rigs = |thread: u32| {
        let agent = |_| {
            ureq::Agent::config_builder()
                .proxy(None)
                .build()
                .new_agent()
        };
        let agents: Vec<_> = (0..RIGS / THREADS).map(agent).collect();
        let poll = |(agent, turn): (&ureq::Agent, u32)| {
            let due = start + pace * (turn * THREADS + thread) / RIGS;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            let mut reply = agent.post(&url).send(&body).unwrap();
            assert!(
                reply
                    .body_mut()
                    .read_to_string()
                    .unwrap()
                    .contains("threshold")
            );
            due.elapsed()
        };
        let turns = agents.iter().cycle().zip(0..POLLS * RIGS / THREADS);
        turns.map(poll).collect::<Vec<_>>()
    };
    let times: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS)
            .map(|it| scope.spawn(move || rigs(it)))
            .collect();
        for second in 1..30 {
            until(|| start.elapsed().as_secs() >= second);
            node.world().compose();
        }
        threads
            .into_iter()
            .flat_map(|it| it.join().unwrap())
            .collect()
    });
    let proc = |file| std::fs::read_to_string(format!("/proc/{}/{file}", relay.id())).unwrap();
    let (status, stat) = (proc("status"), proc("stat"));
    let peak = status.lines().find(|it| it.starts_with("VmHWM")).unwrap();
    let ticks = stat
        .split(' ')
        .skip(13)
        .take(2)
        .map(|it| it.parse::<f64>().unwrap());
    let (seconds, cpu) = (start.elapsed().as_secs_f64(), ticks.sum::<f64>() / 100.0);
    println!(
        "{} polls in {seconds:.1} s, {cpu} s of CPU, {peak}",
        times.len()
    );
    println!("reply after the poll was due: {}", percentiles(times));
    assert_eq!(node.world().connections, 1);
}
