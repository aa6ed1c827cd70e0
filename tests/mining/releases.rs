//! The programs of earlier releases, with today's. `scripts/test-releases` builds them, and runs
//! these.

use crate::addresses::{address_file, addresses};
use crate::open::address_flag;
use crate::program::{ADDRESS, API, Program, RECEIVER, state};
use crate::proofs::{await_proofs, relay_beside};
use crate::relay::{solved, submit};
use crate::script::{
    EASY, IMPOSSIBLE, Intake, Script, Service, generation_address, guesser_for, until,
};
use serde_json::json;
use std::path::PathBuf;
use std::process::Command;

/// It knows no variants, shares or state folder.
const FIRST: &str = "079f14c";
const SECOND: &str = "1cd768d";

fn old(release: &str, words: &str) -> Program {
    let folder = PathBuf::from(std::env::var_os("RELEASES").expect("RELEASES"));
    let mut command = Command::new(folder.join(release).join("bin/tip5-gpu"));
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    Program::spawn(command.args(words.split_whitespace()).arg("--json"))
}

/// The relay, and its URL.
fn old_relay(release: &str, node: &str, flags: &str) -> (Program, String) {
    let words = format!("relay --listen 127.0.0.1:0 --node {node} {flags}");
    let mut relay = old(release, &words);
    let url = relay.summary_row("relay");
    (relay, url)
}

fn assert_two_blocks_pay_the_first_address(node: &Script, rig: &mut Program) {
    let blocks = rig.finish();
    assert_eq!(
        (&blocks["accepted"], &blocks["rejected"]),
        (&json!(2), &json!(0))
    );
    for block in &node.world().chain[2..] {
        assert_eq!(
            block.header["guesser_receiver_data"]["receiver_digest"],
            RECEIVER
        );
    }
}

#[test]
#[ignore = "needs scripts/test-releases"]
fn a_rig_of_the_first_release_mines_for_a_new_relay() {
    let (_file, flag) = address_file(&addresses(16).join("\n"));
    for own_address in ["", ADDRESS] {
        let node = Script::start(EASY);
        let (mut relay, url) = Program::relay(&node.place, &format!("{flag} {API}"));
        let mut rig = old(
            FIRST,
            &format!("mine --device cpu --blocks 2 --node {url} {own_address}"),
        );
        assert_two_blocks_pay_the_first_address(&node, &mut rig);
        assert_eq!(relay.status()["rigs"][0]["name"], "127.0.0.1");
    }
}

#[test]
#[ignore = "needs scripts/test-releases"]
fn a_new_rig_mines_for_a_relay_of_the_first_release() {
    for own_address in ["", ADDRESS] {
        let node = Script::start(EASY);
        let (_relay, url) = old_relay(FIRST, &node.place, ADDRESS);
        let mut rig = Program::mine(&url, &format!("--blocks 2 {own_address}"));
        rig.next_with("work", json!({"headers": 1}));
        assert_two_blocks_pay_the_first_address(&node, &mut rig);
    }
}

#[test]
#[ignore = "needs scripts/test-releases"]
fn further_proofs_pass_by_the_rigs_and_relays_of_both_releases() {
    for (release, is_old_relay) in [
        (FIRST, false),
        (SECOND, false),
        (FIRST, true),
        (SECOND, true),
    ] {
        let node = Script::start(IMPOSSIBLE);
        let service = Service::start(9);
        let (mut near, url) = relay_beside(&service, &node, "");
        await_proofs(&mut near, 10);
        let far = is_old_relay.then(|| old_relay(release, &url, ADDRESS));
        let mut rig = match &far {
            Some((_, url)) => Program::mine(url, ""),
            None => old(release, &format!("mine --device cpu --node {url}")),
        };
        if is_old_relay {
            rig.next_with("proofs", json!({"in_use": 1, "lack": "too old"}));
        }
        node.world().set_present_difficulty(EASY);
        rig.block("accepted");
        assert_eq!(node.world().chain[2].proof.len(), 1);
    }
}

#[test]
#[ignore = "needs scripts/test-releases"]
fn rigs_and_relays_of_late_0_1_0_and_of_today_mine_in_any_mix() {
    for new_comes_first in [true, false] {
        let node = Script::start(IMPOSSIBLE);
        let relay = |is_new, node: &str, flags: &str| match is_new {
            true => Program::relay(node, flags),
            false => old_relay(SECOND, node, flags),
        };
        let (_near, url) = relay(new_comes_first, &node.place, ADDRESS);
        let (mut far, url) = relay(!new_comes_first, &url, API);
        let flags = "--blocks 2 --worker mixed";
        let mut rig = match new_comes_first {
            true => Program::mine(&url, flags),
            false => old(SECOND, &format!("mine -d cpu --node {url} {flags}")),
        };
        rig.next_with("work", json!({"headers": 128}));
        until(|| far.status()["rigs"][0]["shares"].as_u64() > Some(0));
        assert_eq!(far.status()["rigs"][0]["name"], "mixed");

        let mut world = node.world();
        world.difficulty = EASY;
        world.chain.pop();
        world.work = 2;
        world.rival();
        drop(world);
        assert_two_blocks_pay_the_first_address(&node, &mut rig);
    }
}

#[test]
#[ignore = "needs scripts/test-releases"]
fn a_block_that_late_0_1_0_left_unsent_is_sent() {
    for (address, is_relayed) in [(ADDRESS, false), ("", false), (ADDRESS, true)] {
        let (node, (_folder, state)) = (Script::start(EASY), state());
        node.world().intake = Intake::Drop;
        node.world().difficulty = IMPOSSIBLE;
        let relay = is_relayed.then(|| old_relay(SECOND, &node.place, address));
        let source = relay.as_ref().map_or(&node.place, |(_, url)| url).clone();
        let words = format!("mine -d cpu --node {source} {address} {state}");
        let hash = old(SECOND, &words).next("found")["hash"].take();
        // A relay that stays keeps the ticket good, and may be the first to send the block.
        node.world().intake = Intake::Accept;
        let mut rig = Program::mine(&source, &format!("--min-reward 99 {state}"));
        rig.next_with("block", json!({"hash": hash, "fate": "accepted"}));
    }
}

#[test]
#[ignore = "needs scripts/test-releases"]
fn a_ticket_of_late_0_1_0_is_honoured_after_an_upgrade() {
    for (address, is_chained) in [(ADDRESS, false), ("", false), (ADDRESS, true)] {
        let (node, (_folder, state)) = (Script::start(EASY), state());
        let near = is_chained.then(|| Program::relay(&node.place, address));
        let source = near.as_ref().map_or(&node.place, |(_, url)| url);
        let flags = format!("{address} {state}");
        let (mut relay, url) = old_relay(SECOND, source, &flags);
        relay.next("work");
        let (_, solution) = solved(&url);
        drop(relay);

        node.world().compose();
        let (mut relay, url) = Program::relay(source, &flags);
        assert_eq!(submit(&url, &solution)["result"]["success"], true);
        assert_eq!(relay.block("accepted")["hash"], node.world().tip().hash);
    }
}

#[test]
#[ignore = "needs scripts/test-releases"]
fn rigs_of_both_releases_are_paid_by_an_open_relay_whose_folder_the_second_can_read() {
    let node = Script::start(EASY);
    let (_folder, state) = state();
    let (mut relay, url) = Program::relay(&node.place, &format!("--open {state}"));
    for (number, release) in [FIRST, SECOND].into_iter().enumerate() {
        let words = format!(
            "mine --device cpu --blocks 1 --node {url} {}",
            address_flag(number)
        );
        let height = old(release, &words).block("accepted")["height"]
            .as_u64()
            .unwrap();
        let payee = node.world().chain[height as usize].header["guesser_receiver_data"].clone();
        assert_eq!(payee, guesser_for(&generation_address(number), 0));
    }
    relay.stop();
    let (mut relay, _) = old_relay(SECOND, &node.place, &format!("{ADDRESS} {state}"));
    relay.next("work");
    assert!(
        relay.seen.iter().all(|it| it["event"] != "notice"),
        "{:?}",
        relay.seen
    );
}
