//! The one verdict: the status, the events and the metrics agree on it, and a restart forgets nothing.

use crate::blocks::found;
use crate::program::{ADDRESS, API, PROVER_VARIABLE, Program, TIMERS, command, http};
use crate::program::{output, refused, state};
use crate::script::{COIN, EASY, IMPOSSIBLE, Intake, Mood, Script, Service, Wording, until};
use crate::store::history;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Reasons count after a third of a second, where the usual is three.
pub const QUICK: &str = "--timer settle=300";

/// Rigs that only report, each as a test has last set it. They stop when this is dropped.
pub struct ReportingRigs(Arc<Mutex<BTreeMap<String, Value>>>);

impl ReportingRigs {
    /// They are named from `rig1` on, and have six cards each.
    pub fn start(url: &str, count: usize) -> Self {
        let report = |number| {
            let name = format!("rig{number}");
            let cards = vec![json!({"name": "card", "state": "mining", "rate": 1e8}); 6];
            let report = json!({"name": name, "instance": 1, "version": "9.9.9", "is_mining": true, "rate": 6e8, "cards": cards});
            (name, report)
        };
        let reports = Arc::new(Mutex::new(BTreeMap::from_iter((1..=count).map(report))));
        let weak = Arc::downgrade(&reports);
        let url = url.to_owned();
        std::thread::spawn(move || {
            let agent = ureq::Agent::config_builder()
                .proxy(None)
                .build()
                .new_agent();
            while let Some(all) = weak.upgrade().map(|it| it.lock().unwrap().clone()) {
                for report in all.values() {
                    let request = json!({"id": 1, "method": "relay_report", "params": [report]});
                    // The relay may be restarting.
                    let reply = agent.post(&url).send(request.to_string());
                    let _ = reply.map(|mut it| it.body_mut().read_to_string());
                }
                std::thread::sleep(Duration::from_millis(200));
            }
        });
        Self(reports)
    }

    pub fn change(&self, name: &str, change: impl FnOnce(&mut Value)) {
        change(self.0.lock().unwrap().get_mut(name).unwrap());
    }

    pub fn set_cards(&self, name: &str, count: usize, state: &str) {
        self.change(name, |report| {
            (0..count).for_each(|card| report["cards"][card]["state"] = json!(state));
        });
    }

    pub fn kill(&self, name: &str) {
        self.0.lock().unwrap().remove(name);
    }
}

impl Program {
    /// The next event of this name whose reason is of this kind, and whose text has this part.
    #[track_caller]
    fn next_about(&mut self, name: &str, kind: &str, part: &str) -> Value {
        loop {
            let event = self.next_with(name, json!({"text": part}));
            if event["reason"]["kind"] == kind {
                return event;
            }
        }
    }

    /// Waits for an alarm, and then for the status and the metrics to say the same.
    #[track_caller]
    pub fn alarms(&mut self, level: &str, kind: &str, part: &str) {
        while self.next_about("alarm", kind, part)["verdict"] != level {}
        self.shows(level);
        assert!(self.reasons().contains(&kind.to_owned()));
        assert!(
            self.get("metrics")
                .1
                .contains(&format!("tip5_reason{{kind=\"{kind}\""))
        );
    }

    #[track_caller]
    pub fn clears(&mut self, kind: &str) {
        self.next_about("all_clear", kind, "");
        until(|| !self.reasons().contains(&kind.to_owned()));
    }

    #[track_caller]
    pub fn shows(&mut self, level: &str) {
        let levels = ["well", "degraded", "not_earning"];
        let number = levels.iter().position(|it| *it == level).unwrap();
        until(|| {
            self.status()["verdict"]["level"] == level
                && self
                    .get("metrics")
                    .1
                    .contains(&format!("\ntip5_verdict {number}\n"))
        });
    }

    fn reasons(&mut self) -> Vec<String> {
        let status = self.status();
        let reasons = status["verdict"]["reasons"]
            .as_array()
            .into_iter()
            .flatten();
        reasons
            .map(|it| it["kind"].as_str().unwrap().to_owned())
            .collect()
    }

    fn history(&mut self) -> Value {
        self.get("history").1.parse().unwrap()
    }
}

#[test]
fn one_rig_of_two_hundred_with_a_fault_is_an_alarm_and_then_an_all_clear() {
    let node = Script::start(IMPOSSIBLE);
    let (mut relay, url) = Program::relay(&node.place, &format!("{API} {QUICK}"));
    let rigs = ReportingRigs::start(&url, 200);
    until(|| relay.status()["rigs"].as_array().unwrap().len() == 200);
    relay.shows("well");
    assert_eq!(relay.status()["rigs"][0]["version"], "9.9.9");

    for (count, state, kind) in [(5, "failed", "cards_failed"), (6, "paused", "cards_paused")] {
        rigs.set_cards("rig187", count, state);
        relay.alarms(
            "degraded",
            kind,
            &format!("rig rig187: {count} of 6 cards {state}"),
        );
        let line = format!("tip5_rig_cards{{rig=\"rig187\",state=\"{state}\"}} {count}\n");
        assert!(relay.get("metrics").1.contains(&line));
        assert_eq!(relay.health().0, 200);
        rigs.set_cards("rig187", 6, "mining");
        relay.clears(kind);
    }
    rigs.change("rig9", |report| report["trouble"] = json!("it is on fire"));
    relay.alarms("degraded", "rig_trouble", "rig rig9: it is on fire");
    rigs.change("rig9", |report| report["trouble"] = Value::Null);
    relay.clears("rig_trouble");
    relay.shows("well");

    let machine = format!("relay on {}", gethostname::gethostname().display());
    let names_the_machine = |event: &Value| event["text"].as_str().unwrap().starts_with(&machine);
    assert!(relay.seen.iter().all(names_the_machine));
}

#[test]
fn a_rig_far_below_its_usual_rate_is_an_alarm_even_after_a_restart() {
    let node = Script::start(IMPOSSIBLE);
    let (_folder, state) = state();
    let flags = format!("{API} {QUICK} {state} --timer steady=300");
    let (mut relay, url) = Program::relay(&node.place, &flags);
    let rigs = ReportingRigs::start(&url, 2);
    // A point of the chart takes seconds, in which the usual rate has been learnt.
    until(|| relay.history()["rates"][0]["rate"].as_f64() > Some(6e8));
    relay.stop();
    rigs.change("rig2", |report| report["rate"] = json!(1.5e8));
    let (mut relay, _) = Program::relay_at(&url, &node.place, &flags);
    relay.alarms(
        "degraded",
        "rig_slow",
        "rig rig2: its rate is 25% of the usual",
    );
    rigs.change("rig2", |report| report["rate"] = json!(6e8));
    relay.clears("rig_slow");
}

#[test]
fn a_node_that_stops_or_hangs_is_told_with_how_long_its_last_puzzle_lasts() {
    for mood in [Mood::Down, Mood::Hung] {
        let node = Script::start(IMPOSSIBLE);
        let flags = format!("{ADDRESS} {API} {QUICK} --timer reply=2000");
        let (mut relay, url) = Program::relay(&node.place, &flags);
        let mut rig = Program::mine(&url, &format!("{API} {QUICK}"));
        rig.next("work");
        node.world().mood = mood;
        relay.alarms(
            "degraded",
            "node_lost",
            "its last puzzle is mined for at most",
        );
        rig.alarms("degraded", "node_lost", "has lost its node");
        assert_eq!(relay.health().0, 200);
        node.world().mood = Mood::Normal;
        relay.clears("node_lost");
        rig.clears("node_lost");
    }
}

#[test]
fn a_wrong_token_and_signs_of_new_rules_are_named() {
    let node = Script::start(IMPOSSIBLE);
    let folder = tempfile::tempdir().unwrap();
    node.world().wording = Wording::FieldAdded;
    let tokens = folder.path().join("tokens");
    std::fs::write(&tokens, "old").unwrap();
    let (_relay, url) = Program::relay(&node.place, &format!("--token @{}", tokens.display()));
    let mut rig = Program::mine(&url, &format!("{API} {QUICK} --token old --timer grace=0"));
    rig.alarms("degraded", "rules_in_doubt", "rules may have changed");
    std::fs::write(&tokens, "new").unwrap();
    rig.alarms(
        "not_earning",
        "node_lost",
        "it says that the token is wrong",
    );
    assert_eq!(rig.health().0, 503);
}

#[test]
fn the_pauses_between_blocks_raise_no_alarm_and_keep_the_estimate() {
    let node = Script::start(IMPOSSIBLE);
    node.world().composing = false;
    let mut rig = Program::mine(&node.place, API);
    rig.shows("well");
    until(|| rig.status()["expected_coins_per_day"].is_f64());
    for _ in 0..3 {
        node.world().rival();
        rig.waits("no_puzzle");
        until(|| {
            rig.status()["verdict"]["activity"]
                .as_str()
                .unwrap()
                .contains("no puzzle")
        });
        let status = rig.status();
        assert!(status["expected_coins_per_day"].is_f64() && status["verdict"]["level"] == "well");
        node.world().compose();
        rig.next("work");
    }
    until(|| rig.status()["composition"]["seconds"].is_f64());
    rig.stop();
    assert!(rig.seen.iter().all(|it| it["event"] != "alarm"));
}

#[test]
fn a_dead_rig_is_missed_after_a_restart_until_it_is_forgotten() {
    let node = Script::start(IMPOSSIBLE);
    let (folder, state) = state();
    let flags = format!("{API} {QUICK} {state} --timer silent=8000");
    let (mut relay, url) = Program::relay(&node.place, &flags);
    let rigs = ReportingRigs::start(&url, 2);
    // The relay is killed, so only what it has written by itself survives.
    let is_on_disk = || {
        let mut files = crate::store::files(folder.path()).into_iter();
        files.any(|it| {
            it.extension() == Some("json".as_ref())
                && std::fs::read_to_string(it).is_ok_and(|text| text.contains("rig2"))
        })
    };
    relay.next("work");
    until(is_on_disk);
    rigs.kill("rig2");
    drop(relay);

    node.world().proposal = None;
    for _ in 0..2 {
        let (mut relay, _) = Program::relay_at(&url, &node.place, &flags);
        until(|| !relay.status()["verdict"].is_null());
        assert!(relay.reasons().contains(&"rig_missing".to_owned()));
        until(|| {
            relay.status()["verdict"]["activity"]
                .as_str()
                .unwrap()
                .contains("no puzzle")
        });
        relay.stop();
    }
    let (mut relay, _) = Program::relay_at(&url, &node.place, &flags);
    relay.alarms("degraded", "rig_missing", "rig rig2 is missing");
    refused(&format!("forget rig3 {state}"), "remembers a rig \"rig3\"");
    assert!(output(&format!("forget rig2 {state}")).contains("is forgotten"));
    relay.clears("rig_missing");
    relay.shows("well");
    assert_eq!(relay.status()["rigs"].as_array().unwrap().len(), 1);
}

#[test]
fn the_chart_the_shares_and_the_luck_survive_a_restart_and_so_does_an_open_alarm() {
    let node = Script::start(EASY);
    let (_folder, state) = state();
    node.world().difficulty = IMPOSSIBLE;
    let flags = format!("{ADDRESS} {API} {QUICK} {state}");
    let (mut relay, url) = Program::relay(&node.place, &flags);
    let mut rig = Program::mine(&url, &flags);
    rig.block("accepted");
    until(|| relay.history()["rates"][0].is_object() && rig.history()["rates"][0].is_object());
    until(|| relay.status()["luck"].as_f64() > Some(0.0));
    let before = [&mut rig, &mut relay].map(|it| (it.status(), it.history()));
    rig.stop();
    node.world().mood = Mood::Down;
    relay.alarms("degraded", "node_lost", "");
    relay.stop();

    node.world().restart();
    let (mut relay, _) = Program::relay_at(&url, &node.place, &flags);
    let mut rig = Program::mine(&url, &flags);
    relay.clears("node_lost");
    for (program, (status, history)) in [&mut rig, &mut relay].into_iter().zip(&before) {
        until(|| program.status()["counted_since"] == status["counted_since"]);
        let now = program.status();
        assert!(now["luck"].as_f64() > Some(0.0) && now["counted_blocks"].as_u64() >= Some(1));
        assert_eq!(now["blocks"]["found"], 0);
        assert_eq!(program.history()["rates"][0], history["rates"][0]);
    }
    assert!(rig.status()["shares"]["found"].as_u64() >= before[0].0["shares"]["found"].as_u64());
    assert!(relay.status()["rigs"][0]["shares"].as_u64() >= Some(1));
}

#[test]
fn a_logbook_of_format_1_opens_whole() {
    let node = Script::start(IMPOSSIBLE);
    let (folder, state) = state();
    let saved: Value = test_support::LOGBOOK_1.parse().unwrap();
    // The program names a logbook by its relay's port, so the first run shows the file to replace.
    let flags = format!("{API} {QUICK} {state}");
    let (mut relay, url) = Program::relay(&node.place, &flags);
    relay.shows("not_earning");
    relay.stop();
    let [file] = &crate::store::files(&folder.path().join("logbooks"))[..] else {
        panic!("it has one logbook");
    };
    // Rigs and rates are forgotten as they age, so the file's times are moved to the present.
    let now = crate::script::now();
    let text = test_support::LOGBOOK_1.replace("1798700000", &(now / 1000).to_string());
    std::fs::write(file, format!("\u{feff}{text}")).unwrap();

    let (mut relay, _) = Program::relay_at(&url, &node.place, &flags);
    relay.clears("store_failing");
    until(|| relay.status()["luck"] == 1.5);
    let status = relay.status();
    let rig = &saved["roll"]["rigs"][0];
    for field in [
        "name",
        "address",
        "version",
        "shares",
        "best_share",
        "cards",
    ] {
        assert_eq!(status["rigs"][0][field], rig[field], "{field}");
    }
    assert_eq!(
        status["rigs"][0]["refused_shares"],
        json!({"stale": 3, "duplicate": 2, "invalid": 1})
    );
    assert_eq!(
        relay.history()["rates"][0]["rate"],
        saved["chart"][0]["rate"]
    );
}

#[test]
fn a_block_that_cannot_be_sent_is_an_alarm_until_it_is() {
    let (node, mut rig, _) = found(Intake::Drop, &format!("{ADDRESS} {API} {QUICK}"));
    rig.alarms("degraded", "block_unsent", "block 2 cannot be sent");
    node.world().intake = Intake::Accept;
    rig.clears("block_unsent");
}

#[test]
fn a_block_that_cannot_be_written_is_still_shown_and_the_relay_hears_of_the_fault() {
    let node = Script::start(EASY);
    let file = tempfile::NamedTempFile::new().unwrap();
    node.world().difficulty = IMPOSSIBLE;
    let (mut relay, url) = Program::relay(&node.place, &format!("{API} {QUICK}"));
    let flags = format!("{API} {QUICK} --state-dir {}", file.path().display());
    let mut rig = Program::mine(&url, &flags);
    rig.alarms("degraded", "store_failing", "a crash could lose a block");
    until(|| rig.history()["earned"] == json!({"regtest": 64.0}));
    assert_eq!(rig.history()["blocks"][0]["is_saved"], false);
    relay.alarms("degraded", "rig_trouble", "a crash could lose a block");
}

#[test]
fn the_service_tells_whose_proposal_it_is_and_is_missed_when_it_goes() {
    let node = Script::start(IMPOSSIBLE);
    let (_folder, state) = state();
    node.world().reward = 97 * COIN;
    let service = Service::start(0);
    service.state().knows_no_block = true;
    let start = || {
        let words = format!("mine -d cpu --intensity 20 --json --node {}", node.place);
        let mut rig = command(&format!("{words} {TIMERS} {ADDRESS} {API} {QUICK} {state}"));
        Program::spawn(rig.env(PROVER_VARIABLE, service.folder()))
    };
    let mut rig = start();
    until(|| rig.status()["composition"]["composer"] == "other");
    service.state().knows_no_block = false;
    node.world().compose();
    until(|| rig.status()["composition"]["composer"] == "ours");
    assert_eq!(rig.status()["composition"]["composer_reward"], 31.0);
    node.world().set_present_difficulty(EASY);
    let block = rig.block("accepted");
    assert!(
        block["text"]
            .as_str()
            .unwrap()
            .contains("97.0000 coins and 31.0000 for composing")
    );

    std::fs::remove_file(service.folder().join("socket")).unwrap();
    rig.alarms("degraded", "prover_lost", "no prover's service is running");
    rig.stop();
    start().alarms("degraded", "prover_lost", "");
}

#[test]
fn with_no_service_the_nodes_wallet_tells_the_composers_part() {
    for (part, total) in [(Some(64 * COIN), "128.0000"), (None, "64.0000")] {
        let node = Script::start(EASY);
        let (_folder, state) = state();
        node.world().composer_reward = part;
        Program::mine(&node.place, &format!("--blocks 1 {state}")).finish();
        assert_eq!(
            history(&state)["totals"]["regtest"]["composed"],
            part.map_or(0.0, |_| 64.0)
        );
        let line = format!("earned on regtest: {total} coins");
        assert!(output(&format!("blocks {state}")).contains(&line));
    }
}

#[test]
fn a_rig_that_shares_its_relays_folder_shows_the_composers_part_too() {
    let node = Script::start(EASY);
    let (_folder, state) = state();
    node.world().difficulty = IMPOSSIBLE;
    node.world().composer_reward = Some(64 * COIN);
    let (_relay, url) = Program::relay(&node.place, &state);
    let mut rig = Program::mine(&url, &format!("{API} {state}"));
    rig.block("accepted");
    until(|| rig.history()["totals"]["regtest"]["composed"] == 64.0);
}

#[test]
fn absurd_readings_reach_neither_the_status_nor_the_metrics() {
    let node = Script::start(IMPOSSIBLE);
    let (mut relay, url) = Program::relay(&node.place, API);
    let card = json!({"state": "mining", "rate": 1e308, "celsius": 1e308, "watts": 1e308});
    let report = json!({"name": "a", "rate": 1e308, "cards": [card, card]});
    let request = json!({"id": 1, "method": "relay_report", "params": [report]});
    http(&url, None, Some(&request.to_string()));
    assert!(relay.status()["rigs"][0]["cards"][0]["watts"].is_null());
    let metrics = relay.get("metrics").1;
    let mut samples = metrics.lines().filter(|line| !line.starts_with('#'));
    assert!(samples.all(|line| {
        line.rsplit(' ')
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
            .is_finite()
    }));
}
