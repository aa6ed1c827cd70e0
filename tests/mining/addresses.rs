//! Mining under many timestamps and addresses, and whom that pays.

use crate::program::{Program, command, refused};
use crate::script::{
    EASY, IMPOSSIBLE, Script, generation_address, guesser_for, receiver_of, until,
};
use serde_json::{Value, json};
use std::collections::HashSet;
use tempfile::NamedTempFile;
use tip5_gpu::miner::Address;

/// A `regtest` address of a kind, with this many bytes.
fn made_up(kind: &str, seed: u8, length: usize) -> String {
    let prefix = bech32::Hrp::parse(&format!("{kind}r")).unwrap();
    bech32::encode::<bech32::Bech32m>(prefix, &vec![seed; length]).unwrap()
}

/// A generation address, and then addresses of the other public kinds.
pub fn addresses(count: u8) -> Vec<String> {
    let others = (1..count).map(|seed| made_up(["nech", "nview"][usize::from(seed % 2)], seed, 90));
    let first = test_support::TEMPLATE_ADDRESS.trim().to_owned();
    [first].into_iter().chain(others).collect()
}

/// Generation addresses that differ in their last two digests.
fn generation_addresses(count: usize) -> Vec<String> {
    (0..count).map(generation_address).collect()
}

/// A file with this text, and the flag that names it.
pub fn address_file(text: &str) -> (NamedTempFile, String) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let flag = format!("--address @{}", file.path().display());
    (file, flag)
}

/// Which of these addresses a `found` event says was paid.
pub fn paid(found: &Value, addresses: &[String]) -> usize {
    let is_paid = |it: &String| found["address"] == it.parse::<Address>().unwrap().to_string();
    addresses.iter().position(is_paid).unwrap()
}

/// The `found` event of the next block that is accepted.
pub fn next_accepted(miner: &mut Program) -> Value {
    let hash = miner.block("accepted")["hash"].take();
    let is_it = |it: &&Value| it["event"] == "found" && it["hash"] == hash;
    miner.seen.iter().find(is_it).unwrap().clone()
}

/// Waits until the chain has paid two of these addresses, and returns them. Each block must have
/// the timestamp and the address that its event gives.
fn mine_variants(node: &Script, miner: &mut Program, addresses: &[String]) -> HashSet<usize> {
    let mut payees = HashSet::new();
    for _ in 0..200 {
        let found = next_accepted(miner);
        let block = node.world().chain[found["height"].as_u64().unwrap() as usize].clone();
        let (payee, timestamp) = (
            paid(&found, addresses),
            found["timestamp"].as_u64().unwrap(),
        );
        let guesser = guesser_for(&addresses[payee], node.world().lock_version);
        assert_eq!(block.header["guesser_receiver_data"], guesser);
        assert_eq!(block.header["timestamp"], timestamp - 3_600_000);
        payees.insert(payee);
        if payees.len() == 2 {
            return payees;
        }
    }
    panic!("one address got every block");
}

#[test]
fn sixteen_addresses_are_paid_on_the_cpu_and_on_an_adapter() {
    let addresses = addresses(16);
    let (_file, flag) = address_file(&addresses.join("\n"));
    for device in ["cpu", "0 --kernel u32"] {
        let node = Script::start(EASY);
        let words = format!(
            "mine --device {device} --intensity 40 --node {} {flag}",
            node.place
        );
        let mut miner = Program::start(&words);
        miner.next_with("work", json!({"headers": 128}));
        mine_variants(&node, &mut miner, &addresses);
        assert_eq!(miner.stop()["rejected"], 0);
        assert_eq!(node.world().count("ValidateAddress"), 16);
    }
}

#[test]
fn generation_addresses_take_one_block_however_many_they_are() {
    let (node, addresses) = (Script::start(IMPOSSIBLE), generation_addresses(256));
    let (_file, flag) = address_file(&addresses.join("\n"));
    let mut miner = Program::mine(&node.place, &flag);
    miner.next_with("work", json!({"headers": 256}));
    let polls = node.world().count("BestProposal");
    until(|| node.world().count("BestProposal") > polls + 3);
    let calls = ["FullPowPuzzleExternalKey", "ValidateAddress"];
    assert_eq!(calls.map(|call| node.world().count(call)), [1, 1]);

    node.world().difficulty = EASY;
    node.world().rival();
    mine_variants(&node, &mut miner, &addresses);
}

#[test]
fn a_node_with_another_lock_script_is_asked_about_each_address() {
    let (node, addresses) = (Script::start(IMPOSSIBLE), generation_addresses(3));
    let (_file, flag) = address_file(&addresses.join("\n"));
    let mut miner = Program::mine(&node.place, &flag);
    miner.next_with("work", json!({"headers": 129}));

    let mut world = node.world();
    world.lock_version = 1;
    world.restart();
    world.compose();
    drop(world);
    miner.next_with("work", json!({"headers": 128}));
    miner.next_with("work", json!({"headers": 129}));
    node.world().difficulty = EASY;
    node.world().rival();
    mine_variants(&node, &mut miner, &addresses);
}

#[test]
fn other_addresses_are_learnt_once_and_not_at_each_connection() {
    let node = Script::start(IMPOSSIBLE);
    let (_file, flag) = address_file(&addresses(3).join("\n"));
    let mut miner = Program::mine(&node.place, &flag);
    miner.next_with("work", json!({"headers": 129}));
    let mut world = node.world();
    world.calls.clear();
    world.restart();
    world.compose();
    drop(world);
    assert_eq!(miner.next("work")["headers"], 129);
    let calls = ["FullPowPuzzleExternalKey", "ValidateAddress"];
    assert_eq!(calls.map(|call| node.world().count(call)), [1, 0]);
}

#[test]
fn a_relay_chooses_the_variants_and_a_rig_may_keep_to_some_addresses() {
    let (node, addresses) = (Script::start(EASY), addresses(16));
    let (_file, flag) = address_file(&addresses.join("\n"));
    let (mut relay, url) = Program::relay(&node.place, &flag);
    let mut rig = Program::mine(&url, "");
    rig.next_with("work", json!({"headers": 128, "restamped": null}));
    mine_variants(&node, &mut rig, &addresses);
    assert_eq!(rig.stop()["rejected"], 0);

    let flags = format!("--address {} --address {}", addresses[0], addresses[5]);
    let mut rig = Program::mine(&url, &flags);
    rig.next_with("work", json!({"headers": 16}));
    assert_eq!(mine_variants(&node, &mut rig, &addresses), [0, 5].into());
    rig.stop();
    assert_eq!(relay.stop()["rejected"], 0);
}

#[test]
fn with_no_flags_it_mines_whole_blocks_if_the_node_pays_its_newest_address() {
    let node = Script::start(EASY);
    node.world().pays_newest = true;
    let mut miner = Program::mine(&node.place, "--blocks 3");
    miner.next_with("work", json!({"headers": 128}));
    assert_eq!(miner.finish()["accepted"], 3);
    assert!(miner.seen.iter().all(|it| it["event"] != "notice"));
    let world = node.world();
    let receiver = &world.tip().header["guesser_receiver_data"]["receiver_digest"];
    assert_eq!(*receiver, "0".repeat(80));
    let calls = [
        "PowPuzzleInternalKey",
        "LatestAddress",
        "ProvidePowSolution",
    ];
    assert_eq!(calls.map(|call| world.count(call)), [1, 1, 0]);
}

#[test]
fn with_no_flags_it_else_pays_whom_the_node_pays_and_says_once_how_to_gain() {
    let node = Script::start(EASY);
    let mut miner = Program::mine(&node.place, "--blocks 3");
    miner.next_with(
        "notice",
        json!({"message": "a quarter faster with an address to pay: give one with --address"}),
    );
    miner.next_with("work", json!({"headers": 1, "restamped": null}));
    assert_eq!(miner.finish()["accepted"], 3);
    assert_eq!(
        miner
            .seen
            .iter()
            .filter(|it| it["event"] == "notice")
            .count(),
        1
    );
    let world = node.world();
    for block in &world.chain[2..] {
        assert_eq!(
            block.header["guesser_receiver_data"]["receiver_digest"],
            "0".repeat(80)
        );
    }
    assert_eq!(
        ["LatestAddress", "ProvideNewTip"].map(|call| world.count(call)),
        [1, 0]
    );
}

#[test]
fn a_node_that_restarts_to_pay_another_is_asked_again() {
    let node = Script::start(IMPOSSIBLE);
    node.world().pays_newest = true;
    let mut miner = Program::mine(&node.place, "");
    miner.next_with("work", json!({"headers": 128}));
    let mut world = node.world();
    world.pays_newest = false;
    world.restart();
    world.compose();
    drop(world);
    miner.next_with("work", json!({"headers": 1}));
}

#[test]
fn an_untidy_list_reads_as_a_clean_one_and_a_duplicate_is_dropped() {
    let (node, all) = (Script::start(IMPOSSIBLE), addresses(3));
    let wrapped = Vec::from_iter(
        all[0]
            .as_bytes()
            .chunks(76)
            .map(|it| str::from_utf8(it).unwrap()),
    );
    let (wrapped, upper) = (wrapped.join("\r\n"), all[1].to_uppercase());
    let text = format!(
        "\u{feff}{wrapped}\r\n\r\n  \"{upper}\",\r\n{}; {}\r\n",
        all[2], all[1]
    );
    let (_file, flag) = address_file(&text);
    let log = NamedTempFile::new().unwrap();
    let mut relay = command(&format!(
        "relay --json --listen 127.0.0.1:0 --node {} {flag}",
        node.place
    ));
    let mut relay = Program::spawn(relay.stderr(log.reopen().unwrap()));
    assert!(relay.summary_row("rewards").ends_with(" and 2 more"));
    relay.next_with("work", json!({"headers": 129}));
    let warning = std::fs::read_to_string(&log).unwrap();
    assert!(warning.contains("line 49: dropping nviewr1"), "{warning}");
}

#[test]
fn a_bad_address_is_named_by_its_line() {
    let (node, all) = (Script::start(IMPOSSIBLE), addresses(3));
    let mine = format!("mine --device cpu --node {}", node.place);
    let many = Vec::from_iter((0..257).map(|n| made_up("nech", n as u8, 90 + n / 256)));
    for (text, cause) in [
        (
            format!("{}\n\n{}", all[0], &all[1][..99]),
            "line 3: not a Neptune address: its checksum",
        ),
        (
            format!("My addresses\n{}", all[1]),
            "line 1: not a Neptune address",
        ),
        (
            format!("{}\nspare\n{}", all[1], all[2]),
            "line 2: not a Neptune address",
        ),
        ("\n".to_owned(), "holds no address"),
        (made_up("nech", 1, 9), "refuses the address nechr1"),
        (many.join("\n"), "257 addresses are over the limit of 256"),
    ] {
        let (_file, flag) = address_file(&text);
        refused(&format!("{mine} {flag}"), cause);
    }
    refused(
        &format!("{mine} --address {} --address x", all[1]),
        "--address number 2",
    );
}

#[test]
fn a_symmetric_key_is_paid_but_never_shown_or_sent_over_http() {
    let (node, key) = (Script::start(EASY), made_up("nsymk", 0x5a, 40));
    let mut miner = Program::mine(&node.place, &format!("--address {key} --blocks 1"));
    miner.finish();
    let header = node.world().tip().header.clone();
    assert_eq!(
        header["guesser_receiver_data"]["receiver_digest"],
        receiver_of(&key)
    );
    assert!(!json!(miner.seen).to_string().contains(&key[..12]));
    assert_eq!(node.world().validated, [""; 0]);
    let words = format!(
        "mine --device cpu --node http://{} --address {key}",
        node.place
    );
    refused(&words, "not sent over HTTP");
}
