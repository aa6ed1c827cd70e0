//! Speed that is given up after a fault comes back.

use crate::blocks::found;
use crate::program::{ADDRESS, API, Program};
use crate::script::{Intake, Script, until};
use serde_json::{Value, json};

/// A miner whose restamped block has been refused, and that block's hash.
fn refused_once(flags: &str) -> (Script, Program, Value) {
    let (node, mut miner, hash) = found(Intake::Drop, &format!("{ADDRESS} {flags}"));
    // Its next proposal pays too little, so that it finds no other block meanwhile.
    let mut world = node.world();
    world.reward /= 2;
    world.compose();
    let fetches = world.count("FullPowPuzzleExternalKey");
    drop(world);
    until(|| node.world().count("FullPowPuzzleExternalKey") > fetches + 1);
    node.world().intake = Intake::Refuse;
    miner.notice("rejected a restamped block");
    node.world().reward *= 2;
    (node, miner, hash)
}

#[test]
fn restamping_resumes_when_the_refused_block_is_accepted() {
    let (node, mut miner, _) = refused_once("--min-reward 60 --timer resend=50");
    node.world().intake = Intake::Accept;
    miner.notice("restamped again");
    assert_eq!(miner.next("work")["headers"], 128);
}

#[test]
fn restamping_resumes_when_the_refused_block_was_only_late() {
    let (node, mut miner, hash) = refused_once("--min-reward 60 --timer late=65000");
    node.world().rival();
    miner.next_with("block", json!({"hash": hash, "fate": "stale"}));
    assert_eq!(miner.next("work")["headers"], 128);
    assert_eq!(miner.stop()["rejected"], 0);
}

#[test]
fn restamping_is_tried_again_in_time() {
    let (node, mut miner, _) = refused_once("--min-reward 60 --timer late=0 --timer distrust=500");
    let tip = node.world().rival();
    miner.next_with("work", json!({"parent": tip, "headers": 128}));
    assert!(miner.stop()["rejected"].as_u64() > Some(0));
}

#[test]
fn a_block_that_was_only_late_casts_no_doubt_on_the_rules() {
    let (node, mut miner, _) = found(Intake::Drop, &format!("{API} --timer late=65000"));
    let mut world = node.world();
    world.intake = Intake::Refuse;
    world.proposal = None;
    drop(world);
    miner.is_in_trouble("a block that we did not restamp was rejected");
    node.world().rival();
    miner.next_with("health", json!({"trouble": null}));
}
