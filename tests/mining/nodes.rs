//! Nodes that are absent, restart, hang, lie or have nothing worth mining.

use crate::program::{ADDRESS, Program, RECEIVER, refused};
use crate::script::{COIN, EASY, IMPOSSIBLE, Mood, Script, Wording, now, until};
use serde_json::json;

#[test]
fn a_node_that_is_absent_at_the_start_is_waited_for() {
    let node = Script::absent(EASY);
    let mut miner = Program::mine(&node.place, "--blocks 3");
    miner.next_with(
        "node_down",
        json!({"node": node.place, "error": "cannot connect"}),
    );
    miner.waits("no_node");
    node.listen();
    let last = miner.next_with("block", json!({"height": 4, "fate": "accepted"}));
    assert_eq!(miner.finish()["accepted"], 3);
    assert_eq!(last["hash"], node.world().tip().hash);
}

#[test]
fn an_address_is_paid_by_a_restamped_block() {
    let node = Script::start(EASY);
    let mut miner = Program::mine(&node.place, &format!("--blocks 1 {ADDRESS}"));
    assert!(miner.summary_row("rewards").starts_with("nolgar1"));
    let stamp = miner.next("work")["restamped"].as_u64().unwrap();
    miner.finish();
    let header = node.world().tip().header.clone();
    assert_eq!(header["guesser_receiver_data"]["receiver_digest"], RECEIVER);
    let stamped = header["timestamp"].as_u64().unwrap() + 3_600_000;
    assert!((stamp..stamp + 128).contains(&stamped));
}

#[test]
fn an_address_of_another_network_is_refused_before_mining() {
    let node = Script::start(EASY);
    node.world().network = "Main";
    let words = format!("mine --device cpu --node {} {ADDRESS}", node.place);
    refused(
        &words,
        "is for the network regtest, but the node is on main",
    );
    assert_eq!(node.world().count("FullPowPuzzleExternalKey"), 0);
}

#[test]
fn a_cookie_that_is_missing_or_wrong_is_named() {
    let node = Script::start(EASY);
    let wrong = tempfile::NamedTempFile::new().unwrap();
    let path = wrong.path().display().to_string();
    let mut miner = Program::mine(&node.place, &format!("--cookie {path}"));
    miner.next_with(
        "node_down",
        json!({"error": format!("{path}: it is not 32 bytes")}),
    );
    std::fs::write(&path, [9; 32]).unwrap();
    miner.next_with("node_down", json!({"error": "refuses the cookie"}));
    drop(wrong);
    miner.next_with(
        "node_down",
        json!({"error": format!("{path}: No such file")}),
    );
}

#[test]
fn every_kind_of_failure_is_named_and_survived() {
    let node = Script::start(IMPOSSIBLE);
    let mut miner = Program::mine(&node.place, "--blocks 1 --timer reply=2000");
    for (mood, error) in [
        (Mood::Garbage, "makes no sense"),
        (Mood::Huge, "over the limit of 64 MiB"),
        (Mood::Down, "closed the connection"),
        (Mood::Hung, "in 2 s"),
    ] {
        miner.next("work");
        node.world().mood = mood;
        miner.next_with("node_down", json!({"error": error}));
        miner.waits("no_node");
        let mut world = node.world();
        world.restart();
        world.compose();
    }
    node.world().difficulty = EASY;
    node.world().rival();
    assert_eq!(miner.finish()["accepted"], 1);
}

#[test]
fn a_puzzle_is_fetched_only_when_the_proposal_changes() {
    let node = Script::start(IMPOSSIBLE);
    let mut miner = Program::mine(&node.place, "");
    miner.next_with("work", json!({"reward": 64.0}));
    until(|| node.world().count("BestProposal") > 10);
    assert_eq!(node.world().count("PowPuzzleInternalKey"), 1);
    node.world().reward = 65 * COIN;
    node.world().compose();
    miner.next_with("work", json!({"reward": 65.0}));
    assert_eq!(node.world().count("PowPuzzleInternalKey"), 2);
    assert_eq!(node.world().connections, 1);
}

#[test]
fn with_a_proposal_in_hand_only_the_tip_is_polled_often() {
    let node = Script::start(IMPOSSIBLE);
    let mut miner = Program::mine(&node.place, "--timer better=65000");
    miner.next("work");
    until(|| node.world().count("BlockDigest") > 10);
    assert_eq!(node.world().count("BestProposal"), 1);
    let tip = node.world().rival();
    miner.next_with("work", json!({"parent": tip}));
}

#[test]
fn it_waits_while_work_would_be_wasted() {
    let node = Script::start(IMPOSSIBLE);
    node.world().network = "Main";
    node.world().peers = 0;
    let mut miner = Program::mine(&node.place, "--min-reward 64.5 --timer health=50");
    miner.waits("no_peers");
    let mut world = node.world();
    (world.composing, world.peers) = (false, 3);
    world.rival();
    world.chain.last_mut().unwrap().header["timestamp"] = json!(now() - 4 * 3_600_000);
    drop(world);
    miner.waits("syncing");
    node.world().composing = true;
    node.world().rival();
    miner.waits("low_reward");
    assert!(miner.seen.iter().all(|event| event["event"] != "work"));
    node.world().reward = 65 * COIN;
    node.world().compose();
    miner.next("work");
    node.world().composing = false;
    node.world().rival();
    miner.waits("no_puzzle");
}

#[test]
fn it_fails_over_and_returns_to_the_first_node() {
    let (first, second) = (Script::start(IMPOSSIBLE), Script::start(IMPOSSIBLE));
    let mut miner = Program::mine(
        &first.place,
        &format!("--node {} --timer reply=3000", second.place),
    );
    miner.next_with("work", json!({"node": first.place}));
    first.world().mood = Mood::Hung;
    miner.next_with("work", json!({"node": second.place}));
    // The first node still hangs, and holds nothing up.
    second.world().difficulty = EASY;
    second.world().rival();
    second.world().difficulty = IMPOSSIBLE;
    assert_eq!(
        miner.block("accepted")["hash"],
        second.world().chain[3].hash
    );

    // It is back but behind, so its puzzle is stale until it catches up.
    first.world().mood = Mood::Normal;
    miner.next_with("node_up", json!({"node": first.place}));
    let since = miner.seen.len();
    let tip = second.world().rival();
    miner.next_with("work", json!({"node": second.place, "parent": tip}));
    assert!(
        miner.seen[since..]
            .iter()
            .all(|it| it["node"] != first.place)
    );
    let chain = second.world().chain.clone();
    first.world().chain = chain;
    first.world().compose();
    miner.next_with("work", json!({"node": first.place, "parent": tip}));
}

#[test]
fn a_stuck_node_is_not_mined_however_far_behind_or_preferred() {
    let (stuck, live) = (Script::start(EASY), Script::start(IMPOSSIBLE));
    live.world().mood = Mood::Down;
    stuck.world().difficulty = IMPOSSIBLE;
    let mut miner = Program::mine(&stuck.place, &format!("--node {}", live.place));
    let hash = miner.block("accepted")["hash"].take();
    let mut world = live.world();
    let tip = (0..20).map(|_| world.rival()).last();
    world.mood = Mood::Normal;
    drop(world);
    assert_eq!(miner.block("orphaned")["hash"], hash);
    live.world().compose();
    miner.next_with("work", json!({"node": live.place, "parent": tip}));

    // What it showed still counts when it is gone.
    live.world().mood = Mood::Down;
    miner.waits("behind");
}

#[test]
fn work_decides_between_chains_and_not_height() {
    let (long, heavy) = (Script::start(IMPOSSIBLE), Script::start(IMPOSSIBLE));
    (0..3).for_each(|_| drop(long.world().rival()));
    let (_relay, url) = Program::relay(&heavy.place, "");
    let mut miner = Program::mine(&long.place, &format!("--node {url}"));
    miner.next_with("work", json!({"node": long.place}));
    heavy.world().work = 9;
    let tip = heavy.world().rival();
    miner.next_with("work", json!({"node": url, "parent": tip}));
}

#[test]
fn the_lighter_of_two_rival_tips_is_mined_while_only_it_has_a_proposal() {
    let (heavy, light) = (Script::start(IMPOSSIBLE), Script::start(EASY));
    let mut world = heavy.world();
    world.composing = false;
    world.work = 9;
    world.compose();
    let heavier = world.rival();
    drop(world);
    light.world().composing = false;
    let lighter = light.world().rival();
    assert_ne!(heavier, lighter);
    let mut miner = Program::mine(&heavy.place, &format!("--node {} --blocks 1", light.place));
    (0..2).for_each(|_| drop(miner.next("node_up")));

    light.world().work = EASY;
    light.world().compose();
    miner.next_with("work", json!({"parent": lighter}));
    // It is never called stale on its way.
    assert_eq!(miner.next("block")["fate"], "accepted");
}

#[test]
fn a_new_tip_ends_the_old_work_although_its_proposal_is_unreadable() {
    for wording in [Wording::FieldMissing, Wording::TooLong] {
        let node = Script::start(IMPOSSIBLE);
        let mut miner = Program::mine(&node.place, ADDRESS);
        miner.next("work");
        let mut world = node.world();
        world.wording = wording;
        world.rival();
        drop(world);
        miner.waits("unreadable");
    }
}

#[test]
fn a_better_proposal_is_noticed_and_fetched_in_separate_turns() {
    let node = Script::start(IMPOSSIBLE);
    node.world().network = "Main";
    let mut miner = Program::mine(&node.place, "");
    miner.next("work");
    for _ in 0..10 {
        node.world().compose();
        miner.next("work");
    }
    // Each turn asks for the tip, and then makes at most one call that encodes a block. The first
    // makes three, as it has no proposal in hand.
    let world = node.world();
    let calls = [
        "BestProposal",
        "PowPuzzleInternalKey",
        "FullPowPuzzleExternalKey",
    ];
    let encodings: usize = calls.iter().map(|call| world.count(call)).sum();
    assert!(encodings <= world.count("BlockDigest"), "{:?}", world.calls);
    assert_eq!(world.count("PeerInfo").min(1), 1);
}
