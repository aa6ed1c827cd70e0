//! The state folder: blocks that outlive their process, and their history.

use crate::blocks::found;
use crate::program::{ADDRESS, Program, command, output, state};
use crate::relay::submit;
use crate::script::{EASY, IMPOSSIBLE, Intake, Script, until};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

pub fn history(state: &str) -> Value {
    output(&format!("blocks --json {state}")).parse().unwrap()
}

pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|it| it.unwrap().path());
    let within = |path: PathBuf| {
        if path.is_dir() {
            files(&path)
        } else {
            vec![path]
        }
    };
    entries.flat_map(within).collect()
}

#[test]
fn a_block_is_sent_after_a_kill_and_is_then_in_the_history() {
    for address in [ADDRESS, ""] {
        let (folder, state) = state();
        let (node, miner, hash) = found(Intake::Drop, &format!("{address} {state}"));
        drop(miner);
        assert_eq!(history(&state)["blocks"][0]["fate"], "pending");
        let cookie = std::fs::read(node.world().cookie_file()).unwrap();
        for file in files(folder.path()) {
            let text = std::fs::read_to_string(file).unwrap();
            assert!(!text.contains(&json!(cookie).to_string()) && !text.contains("Cookie"));
        }

        // It has no work of its own now.
        node.world().intake = Intake::Accept;
        let mut miner = Program::mine(&node.place, &format!("--blocks 1 --min-reward 99 {state}"));
        miner.next_with("notice", json!({"message": "from an earlier run"}));
        assert_eq!(miner.finish()["accepted"], 1);
        let (history, tip) = (history(&state), node.world().tip().hash.clone());
        let mut blocks = history["blocks"].as_array().unwrap().iter();
        let block = blocks.find(|it| it["hash"] == tip).unwrap();
        assert_eq!(history["blocks"][0]["hash"], hash);
        assert_eq!(
            [&block["fate"], &block["height"]],
            [&json!("accepted"), &json!(2)]
        );
        assert_eq!(block["address"].is_string(), !address.is_empty());
        assert!(block["rig"].is_string());
        assert_eq!(history["earned"], json!({"regtest": 64.0}));
    }
}

#[test]
fn a_fate_is_learnt_long_after_and_through_a_relay() {
    let (node, (_folder, state)) = (Script::start(EASY), state());
    node.world().intake = Intake::Forget;
    node.world().difficulty = IMPOSSIBLE;
    let (relay, url) = Program::relay(&node.place, ADDRESS);
    let mut rig = Program::mine(&url, &state);
    let hash = rig.next("found")["hash"].take();
    drop((rig, relay));
    (0..40).for_each(|_| drop(node.world().rival()));
    let (_relay, url) = Program::relay(&node.place, ADDRESS);
    Program::mine(&url, &state).next_with("block", json!({"hash": hash, "fate": "stale"}));
}

#[test]
fn a_rig_and_its_relay_share_a_folder_and_both_are_killed() {
    let (node, (_folder, state)) = (Script::start(EASY), state());
    node.world().intake = Intake::Drop;
    node.world().difficulty = IMPOSSIBLE;
    let (mut relay, url) = Program::relay(&node.place, &format!("{ADDRESS} {state}"));
    let rig = Program::mine(&url, &state);
    relay.next("found");
    drop((rig, relay));
    node.world().restart();
    node.world().intake = Intake::Accept;
    let (mut relay, _) = Program::relay(&node.place, &state);
    let hash = relay.block("accepted")["hash"].take();
    let history = history(&state);
    let blocks = history["blocks"].as_array().unwrap().iter();
    let [block] = blocks.filter(|it| it["hash"] == hash).collect::<Vec<_>>()[..] else {
        panic!("{history}");
    };
    assert_ne!(block["rig"], "127.0.0.1");
}

#[test]
fn torn_files_are_warned_of_and_hold_up_nothing() {
    let (folder, state) = state();
    let (node, miner, hash) = found(Intake::Drop, &format!("{ADDRESS} {state}"));
    drop(miner);
    for record in files(&folder.path().join("blocks")) {
        std::fs::write(record, r#"{"version":1,"block":{"ti"#).unwrap();
    }
    std::fs::write(folder.path().join("unsent/later.json"), r#"{"version":2}"#).unwrap();
    let listing = command(&format!("blocks {state}")).output().unwrap();
    assert!(
        listing.status.success() && String::from_utf8_lossy(&listing.stderr).contains("skipped")
    );

    node.world().intake = Intake::Accept;
    let mut miner = Program::mine(&node.place, &format!("--min-reward 99 {state}"));
    miner.next_with("notice", json!({"message": "needs a newer program"}));
    miner.next_with("notice", json!({"message": "EOF while parsing"}));
    miner.block("accepted");
    assert_eq!(history(&state)["blocks"][0]["hash"], hash);
}

#[test]
fn a_disk_that_takes_no_byte_stops_neither_a_rig_nor_a_relay() {
    let full = |words: String| Program::limited("trap '' XFSZ; ulimit -f 0", &words);
    let node = Script::start(EASY);
    let mut relay = full(format!(
        "relay --listen 127.0.0.1:0 --node {} {ADDRESS}",
        node.place
    ));
    let url = relay.summary_row("relay");
    let mut rig = full(format!(
        "mine --device cpu --intensity 20 --blocks 2 --node {url}"
    ));
    for program in [&mut relay, &mut rig] {
        program.next_with("notice", json!({"message": "a crash could lose a block"}));
    }
    rig.notice("is sent without being on disk");
    assert_eq!(rig.finish()["accepted"], 2);
}

/// `tests/data/state-1` was written by a relay of format 1, for the scripted node's block 2. Its file
/// `expected` has the history, and a second solution to the proposal that it kept.
#[test]
fn a_folder_of_format_1_is_read_whole() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/state-1");
    let (folder, state) = state();
    for file in files(&fixture) {
        let copy = folder.path().join(file.strip_prefix(&fixture).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file, copy).unwrap();
    }
    let listed = history(&state);
    let expected: Value = std::fs::read_to_string(fixture.join("expected"))
        .unwrap()
        .parse()
        .unwrap();
    // The output has gained fields since then.
    assert_eq!(listed["earned"], expected["history"]["earned"]);
    assert_eq!(listed["blocks"].as_array().unwrap().len(), 1);
    for (field, value) in expected["history"]["blocks"][0].as_object().unwrap() {
        assert_eq!(listed["blocks"][0].get(field), Some(value), "{field}");
    }
    assert!(
        output(&format!("blocks {state}")).contains("block 2 pending: 64.0000 coins to nolgar1")
    );

    let node = Script::start(EASY);
    node.world().intake = Intake::Forget;
    node.world().proposal = None;
    // The fixture's puzzle has a made-up digest of its proof.
    node.world().hashes_proofs_otherwise = true;
    let (mut relay, url) = Program::relay(&node.place, &format!("{state} --timer resend=100"));
    submit(&url, &expected["submission"]["params"]);
    let second = relay.next("found")["hash"].take();
    let hashes = [&listed["blocks"][0]["hash"], &second];
    until(|| {
        hashes
            .iter()
            .all(|hash| node.world().received.iter().any(|it| *hash == it))
    });
    let is_warning = |it: &Value| {
        it["message"]
            .as_str()
            .is_some_and(|it| it.contains("skipped"))
    };
    assert!(!relay.seen.iter().any(is_warning));
}
