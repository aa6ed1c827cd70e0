//! A rig that earns nothing says so, in its log and at `/healthz`.

use crate::program::{ADDRESS, API, Program, refused};
use crate::script::{EASY, IMPOSSIBLE, Intake, Script, Wording, until};
use serde_json::json;

#[test]
fn a_long_spell_with_no_puzzle_is_trouble_until_it_ends() {
    let node = Script::start(IMPOSSIBLE);
    node.world().proposal = None;
    let mut miner = Program::mine(&node.place, &format!("{API} --timer idle=300"));
    miner.is_in_trouble("the node has no puzzle");
    node.world().compose();
    miner.next_with("health", json!({"trouble": null}));
    assert_eq!(miner.health().0, 200);
}

#[test]
fn a_short_one_is_not() {
    let node = Script::start(IMPOSSIBLE);
    node.world().proposal = None;
    let mut miner = Program::mine(&node.place, API);
    miner.waits("no_puzzle");
    until(|| miner.health().0 == 200);
}

#[test]
fn a_mainnet_chain_that_does_not_grow_is_trouble() {
    let node = Script::start(IMPOSSIBLE);
    node.world().network = "Main";
    let mut miner = Program::mine(&node.place, &format!("{API} --timer stalled=300"));
    miner.is_in_trouble("the chain has not grown");
}

#[test]
fn an_unknown_field_casts_doubt_on_a_rig_and_through_a_relay() {
    let node = Script::start(IMPOSSIBLE);
    node.world().wording = Wording::FieldAdded;
    let (mut relay, url) = Program::relay(&node.place, ADDRESS);
    let sign =
        "rules may have changed, so look for a newer miner: the puzzle has the unknown field";
    relay.next_with("health", json!({"trouble": sign}));
    for source in [&node.place, &url] {
        Program::mine(source, API).is_in_trouble(sign);
    }
}

#[test]
fn a_rejected_block_that_we_did_not_restamp_is_trouble_until_one_is_accepted() {
    for is_relayed in [false, true] {
        let node = Script::start(EASY);
        node.world().intake = Intake::Refuse;
        let relay = is_relayed.then(|| Program::relay(&node.place, ""));
        let source = relay.as_ref().map_or(&node.place, |(_, url)| url);
        let mut miner = Program::mine(source, &format!("{API} --timer resend=100"));
        miner.is_in_trouble("a block that we did not restamp was rejected");
        node.world().intake = Intake::Accept;
        miner.next_with("health", json!({"trouble": null}));
    }
}

#[test]
fn a_puzzle_that_a_restart_lost_casts_no_doubt() {
    let (node, mut miner, hash) = crate::blocks::found(Intake::Drop, API);
    node.world().restart();
    let reason = json!({"hash": hash, "fate": "rejected", "reason": "restarted"});
    miner.next_with("block", reason);
    until(|| miner.health().0 == 200);
}

#[test]
fn require_gpu_refuses_the_cpu() {
    for command in ["mine --demo", "bench", "self-test"] {
        refused(
            &format!("{command} --require-gpu --device cpu"),
            "is no real GPU",
        );
    }
}
