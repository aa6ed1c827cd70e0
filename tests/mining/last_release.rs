//! Rigs and relays of the last release, with today's. `scripts/test-last-release` builds that
//! program, and runs these.

use crate::addresses::{address_file, addresses};
use crate::program::{ADDRESS, API, Program, RECEIVER};
use crate::script::{EASY, Script};
use serde_json::json;
use std::process::Command;

fn old(words: &str) -> Program {
    let mut command = Command::new(std::env::var_os("LAST_RELEASE").expect("LAST_RELEASE"));
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    Program::spawn(command.args(words.split_whitespace()).arg("--json"))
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
#[ignore = "needs scripts/test-last-release"]
fn an_old_rig_mines_for_a_new_relay() {
    let (_file, flag) = address_file(&addresses(16).join("\n"));
    for own_address in ["", ADDRESS] {
        let node = Script::start(EASY);
        let (mut relay, url) = Program::relay(&node.place, &format!("{flag} {API}"));
        let mut rig = old(&format!(
            "mine --device cpu --blocks 2 --node {url} {own_address}"
        ));
        assert_two_blocks_pay_the_first_address(&node, &mut rig);
        assert_eq!(relay.status()["rigs"][0]["name"], "127.0.0.1");
    }
}

#[test]
#[ignore = "needs scripts/test-last-release"]
fn a_new_rig_mines_for_an_old_relay() {
    for own_address in ["", ADDRESS] {
        let node = Script::start(EASY);
        let mut relay = old(&format!(
            "relay --listen 127.0.0.1:0 --node {} {ADDRESS}",
            node.place
        ));
        let mut rig = Program::mine(
            &relay.summary_row("relay"),
            &format!("--blocks 2 {own_address}"),
        );
        rig.next_with("work", json!({"headers": 1}));
        assert_two_blocks_pay_the_first_address(&node, &mut rig);
    }
}
