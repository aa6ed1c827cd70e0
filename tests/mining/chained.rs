//! Relays that take their work from other relays.

use crate::program::{ADDRESS, Program, state};
use crate::relay::{solved, submit};
use crate::script::{EASY, Mood, Script};
use serde_json::json;

#[test]
fn every_variant_is_good_through_two_relays_in_a_row() {
    let node = Script::start(EASY);
    let (_near, url) = Program::relay(&node.place, ADDRESS);
    let (_far, url) = Program::relay(&url, "");
    let mut rig = Program::mine(&url, "--blocks 3");
    rig.next_with("work", json!({"headers": 128}));
    assert_eq!(rig.finish()["rejected"], 0);
}

#[test]
fn a_relay_gives_its_token_to_the_relay_before_it() {
    let node = Script::start(EASY);
    let (_near, url) = Program::relay(&node.place, "--token s3cret");
    let (_far, url) = Program::relay(&url, "--token s3cret");
    let mut rig = Program::mine(&url, "--token s3cret --blocks 1");
    assert_eq!(rig.finish()["accepted"], 1);
}

#[test]
fn two_in_a_row_on_one_folder_deliver_a_block_of_an_earlier_proposal() {
    let (node, (_folder, state)) = (Script::start(EASY), state());
    // With no address, nothing is restamped, and both serve the very same puzzle.
    let (near, near_url) = Program::relay(&node.place, &state);
    let (mut far, url) = Program::relay(&near_url, &state);
    far.next("work");
    let (_, solution) = solved(&url);
    node.world().compose();
    far.next("work");

    // After a restart, each has only what is in the folder.
    drop((near, far));
    let (_near, _) = Program::relay_at(&near_url, &node.place, &state);
    let (mut far, url) = Program::relay(&near_url, &state);
    assert_eq!(submit(&url, &solution)["result"]["success"], true);
    assert_eq!(far.block("accepted")["hash"], node.world().tip().hash);
}

#[test]
fn two_that_prefer_each_other_still_send_blocks_to_a_node_and_miss_it() {
    let node = Script::start(EASY);
    let (first, first_url) = Program::relay(&node.place, "");
    drop(first);
    let flags = format!("--node {} {ADDRESS} --timer grace=200", node.place);
    let (_second, second_url) = Program::relay(&first_url, &flags);
    let (_first, _) = Program::relay_at(&first_url, &second_url, &flags);
    let mut rig = Program::mine(&first_url, "");
    (0..3).for_each(|_| drop(rig.block("accepted")));

    let mut world = node.world();
    world.difficulty = crate::script::IMPOSSIBLE;
    let tip = world.rival();
    drop(world);
    rig.next_with("work", json!({"parent": tip}));
    node.world().mood = Mood::Down;
    rig.next("waiting");
}
