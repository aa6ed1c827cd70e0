//! The figures in `docs/performance.md`. They depend on the machine, so no test run includes
//! them: `cargo test --test mining measure:: -- --ignored --nocapture --test-threads 1`.

use crate::program::{ADDRESS, API, Program};
use crate::script::{IMPOSSIBLE, Script, until};
use serde_json::{Value, json};
use std::time::{Duration, Instant};
use tip5_gpu::neptune::Template;
use tip5_gpu::{Digest, Element};

pub fn percentiles(mut times: Vec<Duration>) -> String {
    times.sort();
    let [median, high, most] =
        [50, 99, 100].map(|p| times[(times.len() - 1) * p / 100].as_millis());
    format!("median {median} ms, 99% {high} ms, most {most} ms")
}

/// What a process has used so far, by Linux's account.
pub struct Usage {
    pub cpu_seconds: f64,
    pub peak_bytes: f64,
}

pub fn usage_of(process: u32) -> Usage {
    let read = |file| std::fs::read_to_string(format!("/proc/{process}/{file}")).unwrap();
    let number = |text: &str| text.parse::<f64>().unwrap();
    let ticks: f64 = read("stat").split(' ').skip(13).take(2).map(number).sum();
    let status = read("status");
    let (_, peak) = status.split_once("VmHWM:").unwrap();
    Usage {
        cpu_seconds: ticks / 100.0,
        peak_bytes: 1024.0 * number(peak.split_whitespace().next().unwrap()),
    }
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

/// The traffic of a rig with eight cards: five polls and a report a second, a share in five
/// seconds, and the variants of each new template.
struct PretendRig<'a> {
    name: String,
    url: &'a str,
    agent: ureq::Agent,
    ticket: Value,
    difficulty: u64,
}

impl<'a> PretendRig<'a> {
    fn new(name: String, url: &'a str) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).build();
        Self {
            name,
            url,
            agent: config.new_agent(),
            ticket: Value::Null,
            difficulty: 0,
        }
    }

    fn call(&self, method: &str, parameter: &Value) -> String {
        let body = json!({"id": self.name, "method": method, "params": [parameter]});
        let mut reply = self.agent.post(self.url).send(body.to_string()).unwrap();
        reply.body_mut().read_to_string().unwrap()
    }

    fn poll(&mut self, round: u32) {
        let text = self.call("mining_getBlockTemplate", &json!(""));
        if !round.is_multiple_of(5) {
            return assert!(text.contains("threshold"));
        }
        let ticket = text.parse::<Value>().unwrap()["result"]["template"]["block"].take();
        if ticket != self.ticket {
            assert!(self.call("relay_getVariants", &ticket).contains("variants"));
            self.ticket = ticket;
        }
        let is_due = round.is_multiple_of(25) && self.difficulty > 0;
        let shares = Vec::from_iter(is_due.then(|| self.share(&text)));
        let card = json!({"name": "a card", "state": "mining", "rate": 4.0, "watts": 200.0});
        let report =
            json!({"name": self.name, "is_mining": true, "cards": vec![card; 8], "shares": shares});
        let answer: Value = self.call("relay_report", &report).parse().unwrap();
        assert_eq!(answer["result"]["refused"], json!([]));
        self.difficulty = answer["result"]["difficulty"].as_u64().unwrap();
    }

    fn share(&self, template: &str) -> Value {
        let nonce = Digest([Element::new(getrandom::u64().unwrap()); 5]);
        let puzzle = Template::from_json(template).unwrap().puzzle(nonce);
        let threshold = Digest::threshold(u128::from(self.difficulty).try_into().unwrap());
        let mut roots = (0..).map(|it| Digest([Element::new(it); 5]));
        let root = roots.find(|it| puzzle.hash(*it) <= threshold);
        json!({"block": self.ticket, "nonce": nonce, "root": root, "difficulty": self.difficulty})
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
    let (mut relay, url) = Program::relay(&node.place, &format!("{ADDRESS} {API}"));
    relay.next("work");
    rlimit::increase_nofile_limit(4096).unwrap();
    let start = Instant::now() + Duration::from_secs(1);
    let pace = Duration::from_millis(200);
    // Each rig has its own connection. They share threads, to leave the cores to the relay.
    let rigs = |thread: u32| {
        let rig = |index| PretendRig::new(format!("rig{thread}-{index}"), &url);
        let mut rigs: Vec<_> = (0..RIGS / THREADS).map(rig).collect();
        let poll = |turn: u32| {
            let due = start + pace * (turn * THREADS + thread) / RIGS;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            let (round, index) = (turn / (RIGS / THREADS), turn % (RIGS / THREADS));
            rigs[index as usize].poll(round + index);
            due.elapsed()
        };
        Vec::from_iter((0..POLLS * RIGS / THREADS).map(poll))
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
    let listed = relay.status()["rigs"].take();
    let listed = listed.as_array().unwrap();
    let shares: u64 = listed.iter().flat_map(|it| it["shares"].as_u64()).sum();
    println!("{} rigs and {shares} shares", listed.len());
    let usage = usage_of(relay.id());
    println!(
        "{} polls in {:.1?}, {} s of CPU, at most {:.0} MB",
        times.len(),
        start.elapsed(),
        usage.cpu_seconds,
        usage.peak_bytes / 1e6
    );
    println!("reply after the poll was due: {}", percentiles(times));
    assert_eq!(node.world().connections, 1);
}
