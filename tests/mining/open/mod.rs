//! `relay --open`: members mine for their own addresses.

mod cheats;
#[cfg(target_os = "linux")]
mod flood;
mod limits;
#[cfg(target_os = "linux")]
mod load;
pub mod nginx;
pub mod pretend;
mod proxy;

use crate::addresses::{address_file, addresses, next_accepted, paid};
use crate::program::{ADDRESS, API, Program, RECEIVER, http, refused, state};
use crate::proofs::{await_proofs, relay_beside};
use crate::script::{EASY, IMPOSSIBLE, Intake, Recorded, Script, Service};
use crate::script::{generation_address, guesser_for, now, until};
use pretend::{Member, Wire};
use serde_json::{Value, json};
use std::collections::HashSet;
use tip5_gpu::miner::Address;

pub const OPEN: &str = "--open --trust-proxy 127.0.0.1";
const QUICK_REPORTS: &str = "--timer member_report=200";

/// The flag for the made-up address with this number.
pub fn address_flag(number: usize) -> String {
    format!("--address {}", generation_address(number))
}

fn shown(number: usize) -> String {
    generation_address(number)
        .parse::<Address>()
        .unwrap()
        .to_string()
}

/// Whom the scripted node's block of this event pays.
fn payee_of(node: &Script, block: &Value) -> Value {
    let block = &node.world().chain[block["height"].as_u64().unwrap() as usize];
    block.header["guesser_receiver_data"].clone()
}

/// A pretend member that has work and has given its address.
pub fn member_at(url: &str, client: &str, number: usize) -> Member {
    let mut member = Member::new(Wire::forwarded_for(client, url), number);
    member.await_work();
    member.join();
    member
}

fn row_of(relay: &mut Program, number: usize) -> Value {
    let status = relay.status();
    let mut rows = status["addresses"].as_array().unwrap().iter();
    rows.find(|it| it["address"] == shown(number))
        .cloned()
        .unwrap_or_default()
}

#[test]
fn each_rig_is_paid_to_its_own_address_with_no_further_call_to_the_node() {
    let node = Script::start(EASY);
    let (mut relay, url) = Program::relay(&node.place, &format!("{OPEN} {ADDRESS} {API}"));
    for number in [1, 2] {
        let mut rig = Program::mine(&url, &format!("--blocks 1 {}", address_flag(number)));
        rig.next_with("work", json!({"headers": 128}));
        let found = next_accepted(&mut rig);
        assert_eq!(found["address"], shown(number));
        assert_eq!(
            payee_of(&node, &found),
            guesser_for(&generation_address(number), 0)
        );
        relay.next_with(
            "found",
            json!({"hash": found["hash"], "address": shown(number)}),
        );
        assert_eq!(rig.finish()["rejected"], 0);
    }
    // A rig with no address still mines for the operator.
    let block = Program::mine(&url, "--blocks 1").block("accepted");
    assert_eq!(payee_of(&node, &block)["receiver_digest"], RECEIVER);
    assert_eq!(node.world().validated.len(), 1);
    let fetches = node.world().count("FullPowPuzzleExternalKey");
    assert!(fetches < node.world().chain.len());
    assert_eq!(row_of(&mut relay, 2)["earned"], 64.0);
}

#[test]
fn a_member_mines_for_several_addresses_on_further_proofs() {
    let node = Script::start(IMPOSSIBLE);
    let service = Service::start(3);
    let (mut relay, url) = relay_beside(&service, &node, OPEN);
    let ours = Vec::from_iter((1..=17).map(generation_address));
    let (_file, flag) = address_file(&ours.join("\n"));
    let mut rig = Program::mine(&url, &format!("{flag} {API}"));
    assert_eq!(rig.next("work")["headers"], 128);
    await_proofs(&mut rig, 4);
    service.state().proofs = 63;
    await_proofs(&mut rig, 64);
    let mut payees = HashSet::new();
    let mut has_won_on_a_further_proof = false;
    while payees.len() < 2 || !has_won_on_a_further_proof {
        node.world().set_present_difficulty(10 * EASY);
        let found = next_accepted(&mut rig);
        let payee = paid(&found, &ours[..16]);
        assert_eq!(payee_of(&node, &found), guesser_for(&ours[payee], 0));
        payees.insert(payee);
        has_won_on_a_further_proof |= found["proof"].is_string();
        until(|| rig.status()["proofs"]["in_use"] == 64);
    }
    assert_eq!(relay.stop()["rejected"], 0);
}

#[test]
fn a_block_survives_a_killed_relay_that_never_knew_its_address() {
    let node = Script::start(EASY);
    let service = Service::start(2);
    let (_folder, state) = state();
    let flags = format!("{OPEN} {state}");
    let (mut relay, url) = relay_beside(&service, &node, &flags);
    await_proofs(&mut relay, 3);
    let mut member = Member::new(Wire::forwarded_for("192.0.2.1", &url), 1);
    member.await_work();
    let block = member.block(true);
    assert!(block[0]["proof"].is_string());
    drop(relay);
    node.world().compose();

    // One that is not open pays no stranger.
    let (relay, url) = Program::relay(&node.place, &format!("{ADDRESS} {state}"));
    member.wire = Wire::forwarded_for("192.0.2.1", &url);
    assert!(member.submit(&block)["error"].is_object());
    drop(relay);

    // The next takes the block, and is killed before the node has it.
    node.world().intake = Intake::Drop;
    let (mut relay, url) = Program::relay(&node.place, &flags);
    member.wire = Wire::forwarded_for("192.0.2.1", &url);
    assert_eq!(member.submit(&block)["result"]["success"], true);
    relay.next_with("found", json!({"address": "the address with the hash"}));
    drop(relay);

    node.world().intake = Intake::Accept;
    let (mut relay, _) = Program::relay(&node.place, &flags);
    assert_eq!(payee_of(&node, &relay.block("accepted")), member.guesser);
}

#[test]
fn shares_and_blocks_are_listed_by_address_across_restarts() {
    let node = Script::start(EASY);
    let (folder, state) = state();
    let flags = format!("{OPEN} {state} {API} --timer accounts=50");
    let (mut relay, url) = Program::relay(&node.place, &flags);
    let mut member = member_at(&url, "192.0.2.1", 1);
    let shares = vec![member.share(true), member.share(true), member.share(false)];
    assert_eq!(
        member.report(shares)["result"]["refused"],
        json!(["invalid"])
    );
    member.submit(&member.block(true));
    relay.block("accepted");
    relay.stop();

    let (mut relay, url) = Program::relay(&node.place, &flags);
    until(|| row_of(&mut relay, 1)["shares"] == 3);
    member.wire = Wire::forwarded_for("192.0.2.1", &url);
    member.await_work();
    let answer = member.report(vec![member.share(true)])["result"].take();
    assert_eq!(answer, json!({"difficulty": 16, "refused": []}));
    let saved = || std::fs::read_to_string(folder.path().join("shares.json")).unwrap();
    until(|| saved().contains("\"shares\":4"));
    assert!(!saved().contains("192.0.2.1") && !saved().contains("pretend"));
    drop(relay);

    let (mut relay, _) = Program::relay(&node.place, &flags);
    until(|| row_of(&mut relay, 1)["shares"] == 4);
    let row = row_of(&mut relay, 1);
    assert_eq!(
        (&row["guesses"], &row["earned"]),
        (&json!(64.0), &json!(64.0))
    );
    assert_eq!(row["blocks"]["accepted"], 1);
}

#[test]
fn a_members_page_shows_their_own_and_nothing_of_anyone_else() {
    let node = Script::start(EASY);
    let (mut relay, url) = Program::relay(&node.place, &format!("{OPEN} {API}"));
    let mut other = member_at(&url, "192.0.2.77", 2);
    other.report(Vec::new());
    node.world().difficulty = IMPOSSIBLE;
    other.submit(&other.block(true));
    let others_block = relay.block("accepted")["hash"].take();

    let flags = format!("--worker attic {QUICK_REPORTS} {}", address_flag(1));
    let mut rig = Program::mine(&url, &flags);
    let link = rig.next("node_up")["page"].take();
    let (page, key) = link.as_str().unwrap().split_once('#').unwrap();
    assert!(http(page, None, None).1.contains("relay_getMembers"));
    let mut ask = |key: &str| {
        // A share can take many seconds, and asking without pause would use up the client's limit.
        std::thread::sleep(std::time::Duration::from_millis(100));
        other.wire.result("relay_getMembers", json!([[key]]))
    };
    until(|| ask(key)["addresses"][0]["shares"].as_u64() > Some(0));
    node.world().set_present_difficulty(EASY);
    let ours = rig.block("accepted")["hash"].take();
    until(|| ask(key)["blocks"][0]["fate"] == "accepted");

    let shown_to_us = ask(key);
    assert_eq!(shown_to_us["rigs"][0]["name"], "attic");
    assert_eq!(shown_to_us["blocks"][0]["hash"], ours);
    assert_eq!(shown_to_us["addresses"][0]["address"], shown(1));
    for secret in [
        "pretend",
        "192.0.2",
        "127.0.0.1",
        others_block.as_str().unwrap(),
        &shown(2),
    ] {
        assert!(!shown_to_us.to_string().contains(secret), "{secret}");
    }
    assert_eq!(ask(&"0".repeat(24))["rigs"], json!([]));

    // The operator sees both, and gets no alert for either.
    let rigs = relay.status()["rigs"].take();
    assert_eq!(
        (&rigs[0]["pays"], &rigs[1]["address"]),
        (&json!(shown(1)), &json!("192.0.2.77"))
    );
    relay.stop();
    assert!(relay.seen.iter().all(|it| it["event"] != "rig_joined"));
}

#[test]
fn a_miner_that_knows_only_a_nodes_methods_is_paid_too() {
    let node = Script::start(EASY);
    let (mut relay, url) = Program::relay(&node.place, OPEN);
    relay.next("work");
    let address = generation_address(1);
    let (_, block) = crate::relay::solved_for(&url, &address);
    crate::relay::submit(&url, &block);
    assert_eq!(
        payee_of(&node, &relay.block("accepted")),
        guesser_for(&address, 0)
    );

    let mainnet = address.replacen("nolgar", "nolgam", 1);
    let mock = include_str!("../../data/neptune/testnet-mock-address.txt");
    for (address, cause) in [
        (&*mainnet, "checksum"),
        (mock, "testnet-mock"),
        (&addresses(2)[1], "nolga"),
    ] {
        for method in ["mining_getBlockTemplate", "relay_join"] {
            let error = crate::relay::call(&url, method, json!([address]))["error"].take();
            assert_eq!(error["data"], "InvalidAddress");
            assert!(
                error["message"].as_str().unwrap().contains(cause),
                "{error}"
            );
        }
    }
}

#[test]
fn without_the_flag_there_is_nothing_for_members() {
    let node = Script::start(EASY);
    let (mut relay, url) = Program::relay(&node.place, &format!("{ADDRESS} {API}"));
    relay.next("work");
    for method in [
        "relay_getNews",
        "relay_getWork",
        "relay_join",
        "relay_getMembers",
    ] {
        assert_eq!(
            crate::relay::call(&url, method, json!([null]))["error"]["code"],
            -32601
        );
    }
    assert_eq!(http(&url, None, None).0, 405);
    assert!(relay.status().get("addresses").is_none());
    refused(
        &format!("mine -d cpu --node {url} {}", address_flag(1)),
        "pays only its own",
    );
    refused(
        &format!("relay --open --listen 127.0.0.1:0 --node {url}"),
        "whole blocks",
    );
}

#[test]
fn an_address_that_cannot_be_checked_is_refused_by_naming_one_that_can() {
    let node = Script::start(EASY);
    let (mut relay, url) = Program::relay(&node.place, OPEN);
    relay.next("work");
    for other_kind in &addresses(3)[1..] {
        refused(
            &format!("mine -d cpu --node {url} {ADDRESS} --address {other_kind}"),
            "generation address",
        );
    }
}

/// Coins that were paid to a lock script of our own making could never be spent.
#[test]
fn members_get_no_work_from_a_node_that_writes_addresses_otherwise() {
    let node = Script::start(EASY);
    node.world().lock_version = 1;
    let (mut relay, url) = Program::relay(&node.place, &format!("{OPEN} {ADDRESS} {API}"));
    relay.is_in_trouble("members get no work, as the node writes addresses by other rules");
    Program::mine(&url, &address_flag(1)).waits("no_member_work");
    Program::mine(&url, "").block("accepted");
}

#[test]
fn members_are_paid_while_restamping_is_paused() {
    let node = Script::start(EASY);
    node.world().intake = Intake::Refuse;
    let (mut relay, url) = Program::relay(&node.place, &format!("{OPEN} --timer late=1"));
    let mut member = member_at(&url, "192.0.2.1", 1);
    member.submit(&member.block(true));
    relay.notice("rejected a restamped block");
    node.world().rival();
    node.world().intake = Intake::Accept;
    let composers_timestamp = node.world().proposal.unwrap().1;
    let mut rig = Program::mine(&url, &address_flag(2));
    let found = next_accepted(&mut rig);
    assert_eq!(found["timestamp"], composers_timestamp);
    assert_eq!(
        payee_of(&node, &found),
        guesser_for(&generation_address(2), 0)
    );
}

#[test]
fn an_expired_transaction_is_trouble_and_a_recorded_one_is_mined() {
    let node = Script::start(IMPOSSIBLE);
    node.world().recorded = Some(Recorded::new(test_support::FULL_PUZZLE));
    let (mut relay, url) = Program::relay(&node.place, &format!("{OPEN} {API}"));
    Program::mine(&url, &address_flag(1)).next_with("work", json!({"headers": 128}));
    let in_four_days = now() + 4 * 86_400_000;
    node.world().proposal = Some((999, in_four_days));
    relay.is_in_trouble("members get no work, as by our rules no timestamp is valid");
}
