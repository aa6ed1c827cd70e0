//! Against an unmodified `neptune-core`. `scripts/test-node` builds it and runs these, one at a
//! time, in a network namespace that has only loopback.

mod faults;
mod node;

use crate::addresses::{address_file, next_accepted, paid};
use crate::open::{OPEN, nginx::Nginx};
use crate::program::{ADDRESS, DATA, Program, RECEIVER, refused, state};
use crate::script::until;
use crate::store::history;
use node::{COMPOSE, Node, WALLET_RPC};
use serde_json::{Value, json};

#[test]
#[ignore = "needs scripts/test-node"]
fn three_blocks_with_no_flags_become_the_tip() {
    let json_rpc = "--listen-rpc 127.0.0.1:9797 --rpc-modules node,chain,mining";
    let node = Node::start("regtest", 0, &format!("{COMPOSE} {json_rpc}"));
    let (_folder, state) = state();
    let mut miner = Program::start(&format!("mine --blocks 3 {state}"));
    let blocks = [(); 3].map(|()| miner.block("accepted"));
    assert_eq!(miner.finish()["rejected"], 0);
    assert_eq!(node.hash(&json!("tip")), blocks[2]["hash"]);
    let heights = blocks.each_ref().map(|it| node.header(it)["height"].take());
    assert_eq!(heights, [1, 2, 3]);
    // A fresh wallet's newest address is its first, so these were whole blocks.
    assert!(
        miner
            .seen
            .iter()
            .any(|it| it["event"] == "work" && it["headers"] == 128)
    );
    let own = node.header(&blocks[2])["guesser_receiver_data"].take();
    until(|| node.has_coins_for(&own));

    // The node composed them too, and the accounts have both parts of what its wallet got.
    let totals = history(&state)["totals"]["regtest"].take();
    let [guessed, composed, locked] =
        ["guessed", "composed", "locked"].map(|it| totals[it].as_f64().unwrap());
    assert!(guessed > 0.0 && composed > 0.0, "{totals}");
    let agrees = |ours: f64, wallets: f64| (ours - wallets).abs() < 1e-6;
    until(|| agrees(guessed + composed, node.coins(|_| true)));
    assert!(agrees(
        locked,
        node.coins(|coin| !coin["release_date"].is_null())
    ));

    // Once it has a newer one, the node still pays the first, and so must we.
    node.ask("NextReceivingAddress", json!({"key_type": "Generation"}));
    let mut miner = Program::start("mine --blocks 1");
    miner.next_with("notice", json!({"message": "a quarter faster"}));
    assert_eq!(
        node.header(&miner.block("accepted"))["guesser_receiver_data"],
        own
    );
    assert_eq!(
        node.ask("GetDerivationIndex", json!({"key_type": "Generation"})),
        1
    );

    let words = format!("mine --device cpu --node http://127.0.0.1:9797 {ADDRESS}");
    refused(&words, "a stock neptune-core");
}

#[test]
#[ignore = "needs scripts/test-node"]
fn an_address_is_paid_before_and_after_the_node_is_killed() {
    let mut node = Node::start("regtest", 0, COMPOSE);
    let mut miner = Program::start(&format!("mine --intensity 30 {ADDRESS}"));
    miner.block("accepted");
    miner.next("work");
    node.kill();
    miner.next("node_down");
    node.child = node.command.spawn().unwrap();
    miner.next("node_up");
    miner.block("accepted");
    let last = miner.block("accepted");
    let blocks = miner.stop();
    assert_eq!(
        (&blocks["rejected"], &blocks["orphaned"]),
        (&json!(0), &json!(0))
    );
    assert_eq!(blocks["accepted"], node.ask("BlockHeight", json!({})));

    // The recorded template is the node's own account of what this address comes to.
    let recorded = std::fs::read_to_string(format!("{DATA}/template.json")).unwrap();
    let receiver = node.header(&last)["guesser_receiver_data"].take();
    assert_eq!(receiver["receiver_digest"], RECEIVER);
    assert!(recorded.contains(receiver["lock_script_hash"].as_str().unwrap()));
}

#[test]
#[ignore = "needs scripts/test-node"]
fn two_rigs_mine_through_a_relay_for_a_node_with_a_composing_peer() {
    let composer = Node::start("regtest", 1, COMPOSE);
    let guess = "--guess --minimum-guesser-fraction 1 --peer /ip4/127.0.0.1/tcp/9811";
    until(|| !composer.ask("BestProposal", json!({})).is_null());
    let node = Node::start("regtest", 0, guess);
    let (mut relay, url) = Program::relay("127.0.0.1:9799", &format!("{ADDRESS} --token s3cret"));
    let words = format!("mine --node {url} --token s3cret --intensity 20 --blocks 1");
    for mut rig in [(); 2].map(|()| Program::start(&words)) {
        let block = rig.block("accepted");
        assert_eq!(rig.finish()["rejected"], 0);
        for node in [&node, &composer] {
            let receiver = node.header(&block)["guesser_receiver_data"].take();
            assert_eq!(receiver["receiver_digest"], RECEIVER);
        }
    }
    assert_eq!(relay.stop()["accepted"], 2);
}

#[test]
#[ignore = "needs scripts/test-node"]
fn a_restamped_block_becomes_the_tip_on_testnet_mock() {
    let node = Node::start("testnet-mock", 0, COMPOSE);
    // Mainnet's own check of the work applies from block 2, and the difficulty rises from there.
    let mut miner = Program::start("mine --blocks 3");
    let third = miner.next_with("block", json!({"height": 3, "fate": "accepted"}));
    assert_eq!(miner.finish()["rejected"], 0);
    assert_eq!(node.hash(&json!("tip")), third["hash"]);

    // With the composer paused, the proposal ages as one does on mainnet.
    until(|| !node.ask("BestProposal", json!({})).is_null());
    node.ask("PauseMiner", json!({}));
    std::thread::sleep(std::time::Duration::from_secs(8));
    let proposal = node.ask("BestProposal", json!({}));
    let address = "--address @tests/data/neptune/testnet-mock-address.txt";
    let mut miner = Program::start(&format!("mine --blocks 1 {address}"));
    let stamp = miner.next("work")["restamped"].as_u64().unwrap();
    let block = miner.block("accepted");
    let header = node.header(&block);
    assert_eq!(node.hash(&json!("tip")), block["hash"]);
    assert!(header["timestamp"].as_u64().unwrap() >= stamp);
    assert!(stamp > proposal["timestamp"].as_u64().unwrap());
    assert!(header["difficulty"][0].as_u64() < proposal["difficulty"][0].as_u64());
    assert_eq!(header["guesser_receiver_data"]["receiver_digest"], RECEIVER);
}

/// Mines for sixteen of the wallet's addresses, of every kind, directly and then through a relay.
/// Each way, a block with neither the first timestamp nor the first address must become the tip,
/// and the wallet must get its reward.
fn variants_become_the_tip(network: &'static str) {
    let node = Node::start(network, 0, &format!("{COMPOSE} {WALLET_RPC}"));
    until(|| !node.ask("BestProposal", json!({})).is_null());
    let kinds = ["Generation", "EcHybrid", "ViewingAddress", "Symmetric"];
    let addresses = Vec::from_iter(kinds.repeat(4).into_iter().map(generate_address));
    let (_file, flag) = address_file(&addresses.join("\n"));
    let mut unpaid_before = Vec::from_iter(1..16);

    for is_relayed in [false, true] {
        let mut relay = is_relayed.then(|| Program::relay("127.0.0.1:9799", &flag));
        let flags = (relay.as_ref()).map_or(flag.clone(), |(_, url)| format!("--node {url}"));
        let mut miner = Program::start(&format!("mine --intensity 30 {flags}"));
        let found = loop {
            let found = next_accepted(&mut miner);
            // Whoever stamps the blocks tells where each run of timestamps starts.
            let stamper = match &mut relay {
                Some((relay, _)) => {
                    relay.next_with("found", json!({"hash": found["hash"]}));
                    relay
                }
                None => &miner,
            };
            let is_first = (stamper.seen.iter()).any(|it| it["restamped"] == found["timestamp"]);
            // Symmetric keys are all shown alike.
            let payee = paid(&found, &addresses);
            if !is_first && payee % 4 != 3 && unpaid_before.contains(&payee) {
                break found;
            }
        };
        assert_eq!(miner.stop()["rejected"], 0);
        let header = node.header(&found);
        assert_eq!(header["timestamp"], found["timestamp"]);
        until(|| node.has_coins_for(&header["guesser_receiver_data"]));
        let founds = miner.seen.iter().filter(|it| it["event"] == "found");
        let payees = Vec::from_iter(founds.map(|it| paid(it, &addresses)));
        unpaid_before.retain(|payee| !payees.contains(payee));
    }
}

/// A new address of node 0's wallet. Only JSON-RPC gives it as text.
fn generate_address(kind: &str) -> String {
    let method = "personal_generateAddress";
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": [kind]});
    let agent = ureq::Agent::config_builder()
        .proxy(None)
        .build()
        .new_agent();
    let request = agent
        .post("http://127.0.0.1:9797")
        .content_type("application/json");
    let text = request
        .send(call.to_string())
        .unwrap()
        .body_mut()
        .read_to_string();
    let reply: Value = text.unwrap().parse().unwrap();
    reply["result"]["address"]
        .as_str()
        .expect("an address")
        .to_owned()
}

#[test]
#[ignore = "needs scripts/test-node"]
fn variants_become_the_tip_on_regtest() {
    variants_become_the_tip("regtest");
}

#[test]
#[ignore = "needs scripts/test-node"]
fn variants_become_the_tip_on_testnet_mock() {
    variants_become_the_tip("testnet-mock");
}

/// The one command of a new user, who has a wallet somewhere and no node that mines.
#[test]
#[ignore = "needs scripts/test-node"]
fn a_member_of_an_open_relay_is_paid_through_nginx() {
    let operator = Node::start("regtest", 1, COMPOSE);
    until(|| !operator.ask("BestProposal", json!({})).is_null());
    // So the node does not pay its newest address, which the relay must not need.
    operator.ask("NextReceivingAddress", json!({"key_type": "Generation"}));
    let wallet = Node::start(
        "regtest",
        0,
        &format!("--peer /ip4/127.0.0.1/tcp/9811 {WALLET_RPC}"),
    );
    until(|| !wallet.ask("BlockHeight", json!({})).is_null());
    let (_file, flag) = address_file(&generate_address("Generation"));

    let (mut relay, url) = Program::relay("127.0.0.1:9809", OPEN);
    let nginx = Nginx::before(&url);
    let mut rig = Program::spawn(&mut nginx.mine(&format!("{flag} --blocks 2 --json")));
    let block = rig.block("accepted");
    assert_eq!(rig.finish()["rejected"], 0);
    let guesser = wallet.header(&block)["guesser_receiver_data"].take();
    until(|| wallet.has_coins_for(&guesser));
    assert!(!operator.has_coins_for(&guesser));
    assert_eq!(relay.stop()["rejected"], 0);
}

/// The miner puts a symmetric key into the node's form by itself.
#[test]
#[ignore = "needs scripts/test-node"]
fn a_symmetric_key_is_paid_as_the_node_would_read_it() {
    let node = Node::start("regtest", 0, &format!("{COMPOSE} {WALLET_RPC}"));
    until(|| !node.ask("BestProposal", json!({})).is_null());
    let key = generate_address("Symmetric");
    let form = node.ask(
        "ValidateAddress",
        json!({"address": key, "network": "RegTest"}),
    );
    let block = node.ask(
        "FullPowPuzzleExternalKey",
        json!({"guesser_fee_address": form}),
    );
    let expected = &block[0]["kernel"]["header"]["guesser_receiver_data"];

    let mut miner = Program::start(&format!("mine --blocks 1 --address {key}"));
    let header = node.header(&miner.block("accepted"));
    assert!(expected.is_object() && header["guesser_receiver_data"] == *expected);
}

/// The steps that `docs/mining.md` gives.
#[test]
#[ignore = "needs scripts/test-node"]
fn a_wallet_restored_from_its_seed_finds_the_rewards_of_later_addresses() {
    let node = Node::start("regtest", 0, &format!("{COMPOSE} {WALLET_RPC}"));
    until(|| !node.ask("BestProposal", json!({})).is_null());
    let address = generate_address("Generation");
    let mut miner = Program::start(&format!("mine --blocks 1 --address {address}"));
    let block = miner.block("accepted");
    let guesser = node.header(&block)["guesser_receiver_data"].take();

    let mut restored = Node::start("regtest", 1, "--peer /ip4/127.0.0.1/tcp/9801");
    restored.kill();
    let seed = |node: &Node| node.folder.path().join("regtest/wallet/wallet.dat");
    let _ = std::fs::remove_dir_all(restored.folder.path().join("regtest"));
    std::fs::create_dir_all(seed(&restored).parent().unwrap()).unwrap();
    std::fs::copy(seed(&node), seed(&restored)).unwrap();
    restored.child = restored.command.spawn().unwrap();
    restored.header(&block);
    assert!(!restored.has_coins_for(&guesser));

    let index = json!({"key_type": "Generation", "derivation_index": 16});
    restored.ask("SetDerivationIndex", index);
    until(|| restored.ask("GetDerivationIndex", json!({"key_type": "Generation"})) == 16);
    restored.ask(
        "RescanGuesserRewards",
        json!({"first": 0, "last": block["height"]}),
    );
    until(|| restored.has_coins_for(&guesser));
}
