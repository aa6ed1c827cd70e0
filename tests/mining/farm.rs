//! What a relay knows of its rigs, and the means to watch a farm.

use crate::program::{ADDRESS, API, Program, http};
use crate::relay::call;
use crate::script::{EASY, IMPOSSIBLE, Mood, Script, until};
use serde_json::{Value, json};
use tip5_gpu::neptune::Template;
use tip5_gpu::{Digest, Element};

const ODD_NAME: &str = "<b>\"rig\\1</b>";

#[test]
fn a_rig_is_listed_measured_and_missed() {
    let node = Script::start(IMPOSSIBLE);
    let (mut relay, url) =
        Program::relay(&node.place, &format!("{ADDRESS} {API} --timer silent=4000"));
    let mut rig = Program::mine(
        &url,
        &format!("--worker {ODD_NAME} {API} --timer report=100"),
    );
    relay.next_with(
        "rig_joined",
        json!({"rig": ODD_NAME, "address": "127.0.0.1"}),
    );
    until(|| relay.status()["rigs"][0]["shares"].as_u64() >= Some(2));
    let status = relay.status();
    let [listed] = &status["rigs"].as_array().unwrap()[..] else {
        panic!("{status}");
    };
    assert_eq!([&listed["name"], &listed["state"]], [ODD_NAME, "mining"]);
    assert_eq!(listed["refused_shares"]["invalid"], 0);
    for figure in ["/measured_rate", "/reported_rate", "/cards/0/rate"] {
        assert!(
            listed.pointer(figure).unwrap().as_f64() > Some(0.0),
            "{figure}"
        );
    }
    until(|| relay.status()["expected_block_seconds"].is_f64());
    until(|| rig.status()["shares"]["found"].as_u64() >= Some(2));
    let line = r#"tip5_rig_up{rig="<b>\"rig\\1</b>"} 1"#;
    assert!(relay.get("metrics").1.lines().any(|it| it == line));
    assert_eq!(relay.health().0, 200);

    drop(rig);
    relay.next_with("rig_silent", json!({"rig": ODD_NAME}));
    let status = relay.status();
    assert_eq!(
        (&status["rigs"][0]["state"], &status["reported_rate"]),
        (&json!("silent"), &json!(0.0))
    );
}

#[test]
fn a_relay_with_no_rig_is_in_trouble_in_time() {
    let node = Script::start(IMPOSSIBLE);
    let (mut relay, _) = Program::relay(&node.place, &format!("{API} --timer idle=300"));
    relay.is_in_trouble("no rig has been in touch");
}

#[test]
fn a_block_counts_as_a_share_where_blocks_are_easier() {
    let node = Script::start(EASY);
    let (mut relay, url) = Program::relay(&node.place, &format!("{ADDRESS} {API}"));
    Program::mine(&url, "--blocks 2 --worker a").finish();
    assert_eq!(relay.next("found")["rig"], "a");
    assert!(relay.status()["rigs"][0]["shares"].as_u64() >= Some(2));
}

#[test]
fn a_duplicate_stale_or_false_share_is_refused_and_counted() {
    let node = Script::start(IMPOSSIBLE);
    let (mut relay, url) = Program::relay(&node.place, &format!("{ADDRESS} {API}"));
    relay.next("work");
    let report = |name: &str, shares: Value| {
        call(
            &url,
            "relay_report",
            json!([{"name": name, "shares": shares}]),
        )
    };
    let difficulty = report("a", json!([]))["result"]["difficulty"]
        .as_u64()
        .unwrap();
    let request = json!({"id": "a", "method": "mining_getBlockTemplate", "params": [""]});
    let text = http(&url, None, Some(&request.to_string())).1;
    let ticket = text.parse::<Value>().unwrap()["result"]["template"]["block"].take();
    let puzzle = Template::from_json(&text).unwrap().puzzle(Digest::ZERO);
    let threshold = Digest::threshold(u128::from(difficulty).try_into().unwrap());
    let roots = (0..).map(|it| Digest([Element::new(it); 5]));
    let share = |is_good: bool, index: usize, difficulty: u64| {
        let mut roots = roots
            .clone()
            .filter(|it| (puzzle.hash(*it) <= threshold) == is_good);
        json!({"block": ticket, "nonce": Digest::ZERO, "root": roots.nth(index), "difficulty": difficulty})
    };
    let good = share(true, 0, difficulty);
    let shares = json!([good, good, share(false, 0, difficulty), share(false, 1, 1)]);
    let refused = |name, shares| report(name, shares)["result"]["refused"].take();
    assert_eq!(
        refused("a", shares),
        json!(["duplicate", "invalid", "stale"])
    );
    assert_eq!(refused("b", json!([good])), json!(["duplicate"]));
    let tip = node.world().rival();
    relay.next_with("work", json!({"parent": tip}));
    assert_eq!(
        refused("a", json!([share(true, 1, difficulty)])),
        json!(["stale"])
    );

    let listed = relay.status()["rigs"][0].take();
    assert_eq!(listed["shares"], 1);
    assert_eq!(
        listed["refused_shares"],
        json!({"stale": 2, "duplicate": 1, "invalid": 1})
    );
    for name in ["", "a\nb", &"x".repeat(65)] {
        assert!(
            report(name, json!([]))["error"]["message"]
                .as_str()
                .unwrap()
                .contains("1 to 64")
        );
    }
}

#[test]
fn a_lone_rig_counts_its_shares_and_its_luck() {
    let node = Script::start(IMPOSSIBLE);
    let mut rig = Program::mine(&node.place, API);
    until(|| rig.status()["shares"]["found"].as_u64() > Some(0));
    let status = rig.status();
    assert!(status["shares"]["best"].as_f64() >= Some(16.0) && status["luck"] == 0.0);
    assert_eq!(status["blocks"]["found"], 0);
    let (code, page) = rig.get("");
    assert!(code == 200 && page.contains("<title>") && !page.contains("://"));
    assert!(rig.get("history").1.parse::<Value>().unwrap()["rates"].is_array());
}

#[test]
fn a_slow_or_failing_command_gets_each_event_and_holds_up_nothing() {
    let (node, folder) = (Script::start(EASY), tempfile::tempdir().unwrap());
    let [events, gate, log] = ["events", "gate", "log"].map(|name| folder.path().join(name));
    std::fs::write(&gate, "").unwrap();
    let hook =
        format!("cat >>{events:?}; echo noise; while [ -e {gate:?} ]; do sleep 0.1; done; exit 3");
    let words = format!(
        "mine -d cpu --intensity 20 --json --node {} --log-file {}",
        node.place,
        log.display()
    );
    let mut rig = Program::spawn(crate::program::command(&words).args(["--on-event", &hook]));
    let hashes = [(); 5].map(|()| rig.block("accepted")["hash"].take());
    std::fs::remove_file(gate).unwrap();
    node.world().mood = Mood::Down;
    rig.next_with(
        "notice",
        json!({"message": "command failed: exit status: 3"}),
    );
    let heard = || std::fs::read_to_string(&events).unwrap();
    let wanted = ["found", "block", "node_down"].map(|name| format!(r#""event":"{name}""#));
    until(|| {
        wanted.iter().all(|it| heard().contains(it))
            && heard().contains(hashes[4].as_str().unwrap())
    });
    assert!(!heard().contains(r#""event":"work""#));
    assert!(
        std::fs::read_to_string(log)
            .unwrap()
            .contains(hashes[0].as_str().unwrap())
    );
}
