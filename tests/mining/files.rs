//! Token and address files that change while the programs run.

use crate::addresses::{address_file, next_accepted};
use crate::open::OPEN;
use crate::program::{ADDRESS, Program, command, http, refused};
use crate::script::{EASY, IMPOSSIBLE, Script, generation_address, guesser_for};
use serde_json::json;
use std::fs::write;
use tempfile::NamedTempFile;

fn token_file(text: &str) -> (NamedTempFile, String) {
    let file = NamedTempFile::new().unwrap();
    write(&file, text).unwrap();
    let flag = format!("--token @{}", file.path().display());
    (file, flag)
}

#[test]
fn a_relay_takes_and_drops_tokens_as_its_file_does_and_never_falls_open() {
    let node = Script::start(IMPOSSIBLE);
    let (file, flag) = token_file("\u{feff}# friends\r\ns3cret-a # the first\r\n\r\ns3cret-b\r\n");
    let (mut relay, url) = Program::relay(&node.place, &format!("{flag} --token s3cret-fixed"));
    let taken = || {
        let tokens = ["", "#", "s3cret-a", "s3cret-b", "s3cret-c", "s3cret-fixed"];
        Vec::from_iter(
            tokens
                .into_iter()
                .filter(|it| http(&url, Some(it), Some("{}")).0 == 200),
        )
    };
    assert_eq!(taken(), ["s3cret-a", "s3cret-b", "s3cret-fixed"]);
    write(&file, "#s3cret-a\ns3cret-b\ns3cret-c").unwrap();
    relay.notice("the tokens have changed, and now number 3");
    assert_eq!(taken(), ["s3cret-b", "s3cret-c", "s3cret-fixed"]);

    write(&file, "s3cret-a s3cret-b").unwrap();
    relay.notice("line 1: a line has one token");
    std::fs::remove_file(&file).unwrap();
    relay.notice("stays in force");
    assert_eq!(taken(), ["s3cret-b", "s3cret-c", "s3cret-fixed"]);
    write(&file, "").unwrap();
    relay.notice("now number 1");
    assert_eq!(taken(), ["s3cret-fixed"]);
    relay.stop();
    assert!(!json!(relay.seen).to_string().contains("s3cret"));
    refused(
        &format!("relay --listen 127.0.0.1:0 {flag}"),
        "holds no token",
    );
}

#[test]
fn a_rig_whose_token_is_withdrawn_comes_back_with_a_new_one() {
    let node = Script::start(IMPOSSIBLE);
    let (relays_file, flag) = token_file("old");
    let (mut relay, url) = Program::relay(&node.place, &format!("{flag} {ADDRESS}"));
    let (rigs_file, flag) = token_file("of-another-relay\nold");
    let mut rig = Program::mine(&url, &flag);
    rig.next("work");
    write(&relays_file, "").unwrap();
    rig.next_with("node_down", json!({"error": "each token is wrong"}));
    assert_eq!(http(&url, None, Some("{}")).0, 401);
    write(&relays_file, "new").unwrap();
    relay.notice("now number 1");
    write(&rigs_file, "new").unwrap();
    rig.next("node_up");
}

#[test]
fn blocks_pay_the_address_that_the_file_now_holds() {
    for reader in ["a rig of a node", "a member", "a relay"] {
        let node = Script::start(IMPOSSIBLE);
        let (file, flag) = address_file(&generation_address(1));
        let mut relay = match reader {
            "a member" => Some(Program::relay(&node.place, OPEN)),
            "a relay" => Some(Program::relay(&node.place, &flag)),
            _ => None,
        };
        let source = relay.as_ref().map_or(&node.place, |(_, url)| url);
        let mut rig = Program::mine(source, if reader == "a relay" { "" } else { &flag });
        rig.next("work");
        let program = match &mut relay {
            Some((relay, _)) if reader == "a relay" => relay,
            _ => &mut rig,
        };
        write(&file, "nolgar1mistyped").unwrap();
        program.notice("stays in force");
        write(&file, "\n").unwrap();
        program.notice("none would be left");
        write(&file, generation_address(2)).unwrap();
        program.notice("the addresses have changed");

        // The next block or two may have been under way.
        node.world().difficulty = EASY;
        node.world().rival();
        let is_paid = (0..50).any(|_| {
            let height = next_accepted(&mut rig)["height"].as_u64().unwrap();
            let header = node.world().chain[height as usize].header.clone();
            header["guesser_receiver_data"] == guesser_for(&generation_address(2), 0)
        });
        assert!(is_paid, "{reader}");
    }
}

#[test]
fn a_lone_word_that_could_be_a_comment_is_a_token_with_a_warning() {
    let node = Script::start(EASY);
    let (_file, flag) = token_file("#s3cret\n");
    let words = format!("mine -d cpu --blocks 1 --node {} {flag}", node.place);
    let run = command(&words).output().unwrap();
    let log = String::from_utf8(run.stderr).unwrap();
    assert!(run.status.success(), "{log}");
    assert!(log.contains("is taken as a token") && !log.contains("s3cret"));
}
