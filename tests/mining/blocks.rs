//! No found block is lost, and each is counted by what the chain shows.

use crate::program::{ADDRESS, Program};
use crate::script::{EASY, IMPOSSIBLE, Intake, Mood, Script, Wording, until};
use serde_json::{Value, json};

/// A miner that has found a block, which the node has seen and treated by `intake`.
pub fn found(intake: Intake, flags: &str) -> (Script, Program, Value) {
    let node = Script::start(EASY);
    node.world().intake = intake;
    node.world().difficulty = IMPOSSIBLE;
    let mut miner = Program::mine(&node.place, flags);
    let hash = miner.next("found")["hash"].take();
    until(|| !node.world().received.is_empty());
    (node, miner, hash)
}

#[test]
fn a_block_goes_out_with_its_own_puzzle_after_a_better_one_came() {
    for flags in ["", ADDRESS] {
        let (node, mut miner, hash) = found(Intake::Drop, flags);
        let (solved, _) = node.world().proposal.unwrap();
        node.world().compose();
        let sent = node.world().received.len();
        until(|| node.world().received.len() > sent);
        node.world().intake = Intake::Accept;
        assert_eq!(miner.block("accepted")["hash"], hash);
        assert_eq!(node.world().tip().serial, Some(solved));
    }
}

#[test]
fn a_whole_block_survives_a_restart() {
    let (node, mut miner, hash) = found(Intake::Drop, ADDRESS);
    node.world().restart();
    node.world().intake = Intake::Accept;
    assert_eq!(miner.block("accepted")["hash"], hash);
}

#[test]
fn a_block_whose_answer_was_lost_is_found_on_the_chain() {
    let (node, mut miner, hash) = found(Intake::AcceptSilently, "");
    node.world().rival();
    node.world().rival();
    assert_eq!(miner.block("accepted")["hash"], hash);
    assert_eq!(miner.stop()["rejected"], 0);
}

#[test]
fn a_block_that_the_node_took_and_forgot_is_sent_again() {
    let (node, mut miner, hash) = found(Intake::Forget, &format!("{ADDRESS} --timer resend=200"));
    node.world().intake = Intake::Accept;
    assert_eq!(miner.block("accepted")["hash"], hash);
    assert!(node.world().received.len() >= 2);
}

#[test]
fn another_node_takes_the_block_when_its_own_is_down() {
    let (first, second) = (Script::start(EASY), Script::start(EASY));
    first.world().intake = Intake::Drop;
    second.world().mood = Mood::Down;
    let mut miner = Program::mine(&first.place, &format!("--node {} {ADDRESS}", second.place));
    let hash = miner.next("found")["hash"].take();
    first.world().mood = Mood::Down;
    second.world().mood = Mood::Normal;
    assert_eq!(miner.block("accepted")["hash"], hash);
    assert_eq!(second.world().chain[2].hash, hash);
}

#[test]
fn a_beaten_block_is_stale() {
    let (node, mut miner, hash) = found(Intake::Drop, "");
    node.world().rival();
    assert_eq!(miner.block("stale")["hash"], hash);
    let blocks = miner.stop();
    assert_eq!(
        (&blocks["stale"], &blocks["accepted"]),
        (&blocks["found"], &json!(0))
    );
}

#[test]
fn a_replaced_block_is_orphaned() {
    let (node, mut miner, hash) = found(Intake::Accept, "");
    miner.block("accepted");
    let tip = node.world().rival();
    miner.next_with("work", json!({"parent": tip}));
    let mut world = node.world();
    world.chain.truncate(2);
    (0..3).for_each(|_| drop(world.rival()));
    drop(world);
    assert_eq!(miner.block("orphaned")["hash"], hash);
    let blocks = miner.stop();
    assert_eq!(
        (&blocks["orphaned"], &blocks["accepted"]),
        (&json!(1), &json!(0))
    );
}

#[test]
fn a_refused_block_is_rejected_and_pauses_restamping() {
    let (node, mut miner, hash) = found(Intake::Refuse, ADDRESS);
    let reason = json!({"hash": hash, "fate": "rejected", "reason": "finds it invalid"});
    miner.next_with("block", reason);
    miner.next_with("notice", json!({"message": "rejected a restamped block"}));
    miner.next_with("work", json!({"restamped": null}));
    node.world().intake = Intake::Accept;
    miner.block("accepted");
}

#[test]
fn a_signal_waits_for_a_block_that_is_being_sent() {
    let (node, mut miner, hash) = found(Intake::Drop, "");
    miner.waits("sending");
    miner.signal("INT");
    miner.next_with("notice", json!({"message": "second signal"}));
    node.world().intake = Intake::Accept;
    assert_eq!(miner.finish()["accepted"], 1);
    assert_eq!(node.world().tip().hash, hash);
}

#[test]
fn a_second_signal_does_not() {
    let (_node, mut miner, _) = found(Intake::Drop, "");
    miner.waits("sending");
    miner.signal("TERM");
    miner.next_with("notice", json!({"message": "second signal"}));
    until(|| {
        miner.signal("INT");
        miner.has_exited()
    });
    assert_eq!(miner.exit().code(), Some(130));
}

#[test]
fn a_block_is_sent_although_the_next_proposal_is_unreadable() {
    for wording in [Wording::FieldMissing, Wording::TooLong] {
        let (node, mut miner, hash) = found(Intake::Drop, ADDRESS);
        node.world().wording = wording;
        node.world().compose();
        miner.next_with("node_down", json!({"error": "FullPowPuzzleExternalKey"}));
        node.world().intake = Intake::Accept;
        assert_eq!(miner.block("accepted")["hash"], hash);
    }
}

#[test]
fn a_fetch_that_never_ends_holds_up_neither_a_block_nor_a_new_tip() {
    let flags = format!("{ADDRESS} --timer fetch=50 --timer reply=65000");
    let (node, mut miner, hash) = found(Intake::Drop, &flags);
    node.world().stalls_fetches = true;
    let sent = node.world().received.len();
    // Each drop closes a connection, and the first thing on the next is to fetch a block.
    until(|| node.world().received.len() > sent + 5);
    node.world().intake = Intake::Accept;
    assert_eq!(miner.block("accepted")["hash"], hash);
    node.world().stalls_fetches = false;
    miner.next_with("work", json!({"parent": hash}));

    let mut world = node.world();
    world.stalls_fetches = true;
    world.compose();
    let connections = world.connections;
    drop(world);
    until(|| node.world().connections > connections);
    node.world().rival();
    miner.waits("no_puzzle");
    let is_timeout = |it: &Value| {
        it["error"]
            .as_str()
            .is_some_and(|it| it.contains("no reply"))
    };
    assert!(!miner.seen.iter().any(is_timeout));
}

fn two_minutes_behind() -> Script {
    let node = Script::start(EASY);
    let mut world = node.world();
    (world.clock_lag, world.difficulty) = (120_000, IMPOSSIBLE);
    world.compose();
    drop(world);
    node
}

#[test]
fn a_node_behind_a_tunnel_gets_timestamps_by_its_own_clock() {
    let node = two_minutes_behind();
    let cookie = node.world().cookie_file();
    let flags = format!("--blocks 1 {ADDRESS} --cookie {}", cookie.display());
    let mut miner = Program::mine(&node.place, &flags);
    miner.next_with("notice", json!({"message": "this clock is well ahead"}));
    assert!(miner.next("work")["restamped"].is_u64());
    assert_eq!(miner.finish()["rejected"], 0);
}

#[test]
fn a_block_from_the_future_is_sent_again_until_its_time_comes() {
    let node = two_minutes_behind();
    node.world().intake = Intake::Refuse;
    let mut miner = Program::mine(&node.place, &format!("{ADDRESS} --timer resend=50"));
    let hash = miner.block("rejected")["hash"].take();
    node.world().clock_lag = 0;
    until(|| node.world().received.iter().any(|it| *it == hash));
}

/// A large block takes longer to seal than a test chain's next solution takes to find.
#[test]
fn a_stream_of_solutions_does_not_keep_the_first_from_the_node() {
    let node = Script::absent(1000);
    node.world().padding = 40 << 20;
    node.listen();
    // Below full intensity, batches are short.
    let words = format!("mine -d cpu --intensity 99 --node {} {ADDRESS}", node.place);
    let mut miner = Program::start(&words);
    let first = miner.next("found");
    miner.next_with("block", json!({"hash": first["hash"], "fate": "accepted"}));
}
