//! Kills of a rig and a relay, and the calls that only mainnet and JSON-RPC get.

use super::node::{COMPOSE, Node};
use crate::program::{ADDRESS, API, Program, http, state};
use crate::script::{EASY, Script, until};
use crate::store::history;
use serde_json::json;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const NODE: &str = "127.0.0.1:9799";

/// Forwards connections, but while it is shut cuts each one that submits a block.
struct Gate {
    place: String,
    is_shut: Arc<AtomicBool>,
}

impl Gate {
    fn before(target: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let gate = Self {
            place: listener.local_addr().unwrap().to_string(),
            is_shut: Arc::new(true.into()),
        };
        let (target, is_shut) = (target.replace("http://", ""), Arc::clone(&gate.is_shut));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&target) else {
                    continue;
                };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let [from, to] = [from, to].map(|it| it.try_clone().unwrap());
                    let is_shut = Arc::clone(&is_shut);
                    std::thread::spawn(move || forward(from, to, &is_shut));
                }
            }
        });
        gate
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, is_shut: &AtomicBool) {
    let mut buffer = [0; 1 << 14];
    let _ = to.set_nodelay(true);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let text = String::from_utf8_lossy(&buffer[..length]);
        let submits = text.contains("ProvideNewTip") || text.contains("mining_submitBlock");
        if submits && is_shut.load(Ordering::Relaxed) || to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}

#[test]
#[ignore = "needs scripts/test-node"]
fn blocks_survive_kills_of_the_rig_the_relay_and_the_node() {
    let mut node = Node::start("regtest", 0, COMPOSE);
    let (_folder, state) = state();
    // The programs that start again have no work of their own.
    let idle = format!("--min-reward 1000 {state}");

    // The rig and the node die with a block unsent.
    let gate = Gate::before(NODE);
    let mut rig = Program::mine(&gate.place, &format!("{ADDRESS} {state}"));
    rig.next("found");
    drop(rig);
    node.kill();
    node.child = node.command.spawn().unwrap();
    let block = Program::mine(NODE, &idle).block("accepted");
    assert_eq!(node.header(&block)["height"], 1);

    // The relay dies before it hears of a block, and the node goes on to other proposals.
    let (relay, url) = Program::relay(NODE, &format!("{ADDRESS} {state}"));
    let gate = Gate::before(&url);
    let mut rig = Program::mine(&format!("http://{}", gate.place), "--blocks 1");
    rig.next("found");
    drop(relay);
    let proposal = || node.ask("BestProposal", json!({}))["digest"].take();
    let old = proposal();
    until(|| proposal() != old);
    let (relay, _) = Program::relay_at(&url, NODE, &idle);
    gate.is_shut.store(false, Ordering::Relaxed);
    assert_eq!(node.header(&rig.block("accepted"))["height"], 2);
    drop(relay);

    // The rig and the relay die after the relay has heard of one.
    let gate = Gate::before(NODE);
    let (mut relay, url) = Program::relay(&gate.place, &format!("{ADDRESS} {state}"));
    let rig = Program::mine(&url, "");
    relay.next("found");
    drop((rig, relay));
    let mut relay = Program::relay(NODE, &idle).0;
    let block = relay.next_with("block", json!({"fate": "accepted", "height": 3}));
    assert_eq!(node.hash(&json!("tip")), block["hash"]);
    // This is the guesser's part alone. The listing's total adds the part for composing.
    assert_eq!(history(&state)["earned"]["regtest"], 192.0);
}

#[test]
#[ignore = "needs scripts/test-node"]
fn a_mainnet_node_is_asked_for_its_peers() {
    let _node = Node::start("main", 0, "");
    let mut miner = Program::mine(NODE, &format!("{API} --timer health=100"));
    miner.next_with("node_up", json!({"network": "main"}));
    miner.is_in_trouble("the node has no peers");
    // Their tip is the genesis block, which is years old.
    let _peer = Node::start("main", 1, "--peer /ip4/127.0.0.1/tcp/9801");
    miner.waits("syncing");
}

#[test]
#[ignore = "needs scripts/test-node"]
fn both_ports_of_a_node_show_the_same_work() {
    let json_rpc = "--listen-rpc 127.0.0.1:9797 --rpc-modules node,chain,mining,archival";
    let node = Node::start("regtest", 0, &format!("{COMPOSE} {json_rpc}"));
    let mut miner = Program::mine(NODE, "--blocks 1");
    let header = node.header(&miner.block("accepted"));
    miner.finish();
    let work = header["cumulative_proof_of_work"][0].to_string();
    let absent = Script::absent(EASY);
    for port in [NODE, "http://127.0.0.1:9797"] {
        // A stock node's JSON-RPC gives no template, which would end a relay that had no other node.
        let (_relay, url) = Program::relay(port, &format!("{ADDRESS} --node {}", absent.place));
        let request = json!({"id": 1, "method": "mining_getBlockTemplate", "params": [""]});
        let reply = || http(&url, None, Some(&request.to_string())).1;
        until(|| reply().contains(&format!(r#""work":"{work}""#)));
    }
}
