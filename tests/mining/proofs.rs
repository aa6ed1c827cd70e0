//! Mining with further proofs from a scripted prover's service.

use crate::program::{
    ADDRESS, API, PROVER_VARIABLE, Program, TIMERS, command, http, output, state,
};
use crate::relay::{call, request, submit};
use crate::script::{EASY, IMPOSSIBLE, Intake, Script, Service, proof_digest, until};
use serde_json::{Value, json};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

fn beside(service: &Service, words: &str) -> Program {
    let mut command = command(&format!("{words} {TIMERS} {ADDRESS} {API} --json"));
    Program::spawn(command.env(PROVER_VARIABLE, service.folder()))
}

fn rig_beside(service: &Service, node: &Script, flags: &str) -> Program {
    let words = format!("mine -d cpu --intensity 20 --node {} {flags}", node.place);
    beside(service, &words)
}

/// The relay, and its URL.
pub fn relay_beside(service: &Service, node: &Script, flags: &str) -> (Program, String) {
    let words = format!("relay --listen 127.0.0.1:0 --node {} {flags}", node.place);
    let mut relay = beside(service, &words);
    let url = relay.summary_row("relay");
    (relay, url)
}

pub fn await_proofs(miner: &mut Program, in_use: u64) {
    until(|| miner.status()["proofs"] == json!({"in_use": in_use, "lack": null}));
}

fn lacks_proofs(miner: &mut Program, cause: &str) {
    miner.next_with("proofs", json!({"in_use": 1, "lack": cause}));
}

fn proof_files(state: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(state.join("proofs")).unwrap();
    files.map(|it| it.unwrap().path()).collect()
}

/// Makes the block easy once the rig has all 256 proofs, and returns the `found` event. Should the
/// composer's own proof win, or a rig not yet have the others, it tries the next block.
fn win_on_a_further_proof(node: &Script, rig: &mut Program) -> Value {
    loop {
        let height = node.world().chain.len();
        until(|| rig.status()["work"]["height"] == height);
        await_proofs(rig, 256);
        node.world().set_present_difficulty(EASY);
        let found = rig.next("found");
        if !found["proof"].is_null() {
            return found;
        }
        node.world().rival();
    }
}

#[test]
fn a_block_is_won_on_a_further_proof_that_was_on_disk_first() {
    let node = Script::start(IMPOSSIBLE);
    let service = Service::start(2);
    let (folder, state) = state();
    let mut rig = rig_beside(&service, &node, &state);
    await_proofs(&mut rig, 3);
    assert_eq!(proof_files(folder.path()).len(), 2);
    assert!(rig.get("metrics").1.contains("tip5_proofs_in_use 3\n"));
    until(|| service.state().last_request["rate"].as_f64() > Some(0.0));
    until(|| service.state().last_request["proofs_in_use"] == 3);

    // The set grows with no new job, and stops at its bound.
    service.state().proofs = 300;
    rig.next_with("proofs", json!({"in_use": 256}));
    assert_eq!(
        rig.seen.iter().filter(|it| it["event"] == "work").count(),
        1
    );
    until(|| service.state().last_request["after"] == 299);
    assert_eq!(proof_files(folder.path()).len(), 255);

    let found = win_on_a_further_proof(&node, &mut rig);
    rig.next_with("block", json!({"hash": found["hash"], "fate": "accepted"}));
    let tip = node.world().tip().clone();
    assert_eq!(tip.proof.len(), 3);
    assert_eq!(found["proof"], proof_digest(&tip.proof).to_hex());
    let history = output(&format!("blocks --json {state}"));
    assert!(history.contains(&format!(r#""proof":{}"#, found["proof"])));

    service.state().proofs = 0;
    node.world().rival();
    node.world().rival();
    until(|| proof_files(folder.path()).is_empty());
}

#[test]
fn a_rig_gets_only_digests_through_relays_in_a_row_and_its_shares_count() {
    let node = Script::start(IMPOSSIBLE);
    let service = Service::start(255);
    let (mut near, url) = relay_beside(&service, &node, "");
    let (mut far, url) = Program::relay(&url, API);
    let (folder, state) = state();
    let mut rig = Program::mine(&url, &format!("{state} {API}"));
    await_proofs(&mut rig, 256);
    await_proofs(&mut near, 256);
    assert!(!folder.path().join("proofs").exists());

    // All but one in 256 of these are under a further proof.
    let mut listed = || far.status()["rigs"][0].take();
    let shares_so_far = listed()["shares"].as_u64().unwrap_or(0);
    until(|| listed()["shares"].as_u64() >= Some(shares_so_far + 3));
    assert_eq!(listed()["refused_shares"]["invalid"], 0);

    let found = win_on_a_further_proof(&node, &mut rig);
    for miner in [&mut near, &mut far] {
        miner.next_with(
            "found",
            json!({"hash": found["hash"], "proof": found["proof"]}),
        );
    }
    rig.next_with("block", json!({"hash": found["hash"], "fate": "accepted"}));
}

#[test]
fn a_relay_tells_the_service_its_farms_rate() {
    let node = Script::start(IMPOSSIBLE);
    let service = Service::start(1);
    let (_relay, url) = relay_beside(&service, &node, "");
    until(|| {
        for (name, is_mining) in [("a", true), ("b", true), ("c", false)] {
            let report = json!({"name": name, "is_mining": is_mining, "speed": 100.0});
            call(&url, "relay_report", json!([report]));
        }
        service.state().last_request["rate"] == 200.0
    });
}

#[test]
fn with_no_usable_proofs_it_says_why_and_mines_as_before() {
    type Spoil = fn(&Service, &Script, &Path);
    let cases: [(Spoil, &str); 8] = [
        (|service, _, _| service.state().proofs = 0, "has no more"),
        (
            |service, _, _| fs::remove_file(service.folder().join("socket")).unwrap(),
            "no prover's service is running",
        ),
        (
            |service, _, _| service.state().is_hung = true,
            "does not answer",
        ),
        (
            |service, _, _| service.state().instead = Some("[1, 2"),
            "another version",
        ),
        (
            |service, _, _| {
                let too_large = r#"{"proof":{"number":0,"words":[18446744069414584321]}}"#;
                service.state().instead = Some(too_large);
            },
            "what is no proof",
        ),
        (
            |service, _, _| {
                fs::set_permissions(service.folder(), Permissions::from_mode(0o755)).unwrap()
            },
            "other users have access",
        ),
        (
            |_, node, _| node.world().hashes_proofs_otherwise = true,
            "by other rules than ours",
        ),
        (
            |_, _, state| fs::write(state.join("proofs"), "").unwrap(),
            "cannot be written to the state folder",
        ),
    ];
    for (spoil, cause) in cases {
        let node = Script::start(IMPOSSIBLE);
        let service = Service::start(9);
        let (folder, state) = state();
        spoil(&service, &node, folder.path());
        let mut rig = rig_beside(&service, &node, &format!("{state} --timer reply=3000"));
        lacks_proofs(&mut rig, cause);
        node.world().set_present_difficulty(EASY);
        assert_eq!(rig.next("found")["proof"], Value::Null);
        rig.block("accepted");
    }
}

#[test]
fn proofs_stay_in_use_when_the_service_dies_and_a_killed_rigs_block_is_sent() {
    let node = Script::start(IMPOSSIBLE);
    node.world().intake = Intake::Drop;
    let service = Service::start(255);
    let (_folder, state) = state();
    let mut rig = rig_beside(&service, &node, &state);
    let found = win_on_a_further_proof(&node, &mut rig);
    drop(service);
    drop(rig);

    node.world().intake = Intake::Accept;
    let mut rig = Program::mine(&node.place, &format!("--min-reward 99 {state}"));
    rig.next_with("block", json!({"hash": found["hash"], "fate": "accepted"}));

    let service = Service::start(4);
    let mut rig = rig_beside(&service, &node, "");
    await_proofs(&mut rig, 5);
    drop(service);
    let shares = rig.status()["shares"]["found"].as_u64();
    until(|| rig.status()["shares"]["found"].as_u64() > shares);
    assert_eq!(rig.status()["proofs"]["in_use"], 5);
}

#[test]
fn a_refused_proof_ends_their_use_and_leaves_the_timestamps_alone() {
    for is_relayed in [false, true] {
        let node = Script::start(IMPOSSIBLE);
        node.world().refuses_further_proofs = true;
        let service = Service::start(255);
        let mut relay = is_relayed.then(|| relay_beside(&service, &node, ""));
        let mut rig = match &relay {
            Some((_, url)) => Program::mine(url, API),
            None => rig_beside(&service, &node, ""),
        };
        win_on_a_further_proof(&node, &mut rig);
        let judge = relay.as_mut().map_or(&mut rig, |(relay, _)| relay);
        judge.notice("rejected a block that had a further proof");
        judge.block("accepted");
        assert_eq!(node.world().tip().proof.len(), 1);

        let height = node.world().chain.len();
        until(|| judge.status()["work"]["height"] == height);
        assert_eq!(judge.status()["work"]["headers"], 128);
        assert!(!json!(judge.seen).to_string().contains("restamped block"));
        until(|| {
            rig.status()["proofs"]["lack"]
                .to_string()
                .contains("rejected a block")
        });
    }
}

/// The parameters of `mining_submitBlock` for a guess under the relay's one further proof.
fn solved_with_its_proof(url: &str) -> Value {
    let asking = request("mining_getBlockTemplate", json!([""]));
    let (_, text) = http(url, None, Some(&asking));
    let result = text.parse::<Value>().unwrap()["result"].take();
    let paths = &result["template"]["metadata"]["pow_mast_paths"];
    let body = &paths["header"][0];
    let proofs = call(url, "relay_getProofs", json!([body]))["result"]["proofs"].take();
    assert_eq!(proofs, json!([result["proofs"]["newest"]]));

    // The text is edited, as a JSON value would round its amounts.
    let puzzle = text.replace(&paths["kernel"].to_string(), &proofs.to_string());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, puzzle).unwrap();
    let solution = output(&format!("solve --device cpu {}", file.path().display()));
    let block = json!({"ticket": result["template"]["block"], "proof": proofs[0]});
    json!([block, solution.parse::<Value>().unwrap()["pow"]])
}

#[test]
fn a_killed_relay_honours_its_proofs_but_no_other_digest_or_damaged_file() {
    for is_damaged in [false, true] {
        let node = Script::start(EASY);
        let service = Service::start(1);
        let (folder, state) = state();
        let (mut relay, url) = relay_beside(&service, &node, &state);
        await_proofs(&mut relay, 2);
        let solution = solved_with_its_proof(&url);
        let mut forged = solution.clone();
        forged[0]["proof"] = json!("0".repeat(80));
        assert_eq!(submit(&url, &forged)["error"]["data"]["is_unknown"], true);
        drop(relay);
        drop(service);

        node.world().compose();
        if is_damaged {
            fs::write(&proof_files(folder.path())[0], [0; 24]).unwrap();
        }
        let (mut relay, url) = Program::relay(&node.place, &format!("{ADDRESS} {state}"));
        assert_eq!(submit(&url, &solution)["result"]["success"], true);
        if is_damaged {
            relay.notice("its proof is no longer in the state folder");
            until(|| submit(&url, &solution)["error"]["data"]["is_unknown"] == true);
        } else {
            assert_eq!(relay.block("accepted")["hash"], node.world().tip().hash);
            assert_eq!(node.world().tip().proof.len(), 3);
        }
    }
}
