//! Feeds mutated messages to the code that reads a stranger's bytes. An open relay gets mutated
//! requests, and a rig gets mutated replies.
//!
//! `FUZZ_FACTOR=100 cargo test --lib fuzz::` runs a hundred times as many.

use super::Relay;
use crate::Digest;
use crate::miner::block::{Solution, Variant};
use crate::miner::failure::{Answer, Failure};
use crate::miner::job::MiningJob;
use crate::miner::node::jsonrpc::{Transport, connect_json_rpc};
use crate::miner::node::{Client, Dialer, SharedCredentials};
use crate::miner::policy::{Action, Chain, Policy, Readiness, Report};
use crate::miner::protocol::ProvedTicket;
use crate::miner::runtime::SystemRuntime;
use crate::miner::shares::Reporter;
use crate::miner::timers::Timers;
use crate::miner::{Address, Node, Nodes, lock};
use crate::neptune::header::path_pays;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use test_support::fuzz::{Mutator, rounds};
use test_support::script::{IMPOSSIBLE, Script, generation_address, until};

fn address(number: usize) -> Address {
    generation_address(number).parse().unwrap()
}

/// A relay that has work. Its own address is number 0.
fn start_relay(node: &Script, is_open: bool) -> Arc<Relay> {
    let nodes = Nodes::new([node.place.parse().unwrap()]).address(address(0));
    let relay = match is_open {
        true => Relay::start_open(nodes, |_| {}),
        false => Relay::start(nodes, |_| {}),
    };
    let relay = relay.unwrap();
    until(|| relay.status().work.is_some());
    Arc::new(relay)
}

fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": "rig", "method": method, "params": params})
}

/// A good request for each method, for the relay's present work.
fn sample_requests(relay: &Relay) -> Vec<Value> {
    let member = address(1);
    let key = member.member_key();
    let ask = request("mining_getBlockTemplate", json!([member.as_str()]));
    let reply: Value = relay.answer(ask.to_string().as_bytes()).parse().unwrap();
    let ticket = &reply["result"]["template"]["block"];
    let own_ticket =
        json!({"proposal": ticket["proposal"], "timestamp": ticket["timestamp"], "variant": null});
    let proved = json!(ProvedTicket {
        ticket,
        proof: Digest::MAX
    });
    let pow = crate::neptune::Template::example().pow(Digest::ZERO, Digest::MAX);
    let share = |block| json!({"block": block, "nonce": Digest::ZERO, "root": Digest::MAX, "difficulty": 1});
    let card = json!({"name": "card", "state": "mining", "rate": 1, "celsius": 2, "watts": 3});
    let report = json!({
        "name": "rig", "instance": 1, "is_mining": true, "is_standing_by": false, "trouble": "none",
        "rate": 1, "speed": 1, "cards": [card], "members": [key],
        "shares": [share(ticket), share(&own_ticket), share(&proved)],
    });
    vec![
        ask,
        request("mining_getBlockTemplate", json!([""])),
        request("mining_submitBlock", json!([ticket, pow])),
        request("mining_submitBlock", json!([own_ticket, pow])),
        request("mining_submitBlock", json!([proved, pow])),
        request("relay_report", json!([report])),
        request("relay_getVariants", json!([ticket])),
        request("relay_getProofs", json!([Digest::MAX])),
        request("relay_getNews", json!(["0123456789abcdef"])),
        request("relay_getWork", json!([member.derived_guesser()])),
        request("relay_join", json!([member.as_str()])),
        request("relay_getMembers", json!([[key]])),
        request("archival_getBlockDigest", json!([0])),
    ]
}

#[test]
fn a_relay_answers_any_request_and_sends_no_false_block() {
    let node = Script::start(IMPOSSIBLE);
    let relay = start_relay(&node, true);
    let samples = sample_requests(&relay);
    let mut mutator = Mutator::new(2);
    let mut results = vec![0; samples.len()];
    let mut hashed_blocks = 0;
    for round in 0..rounds(13_000) {
        let kind = round % samples.len();
        let request = mutator.json(&samples[kind]);
        // Use many clients, so that few requests are refused unread for being over a limit.
        let client = format!("client {}", round % 20_000);
        let reply = relay.answer_from(&request, &client);
        let shown = || format!("round {round}: {}", String::from_utf8_lossy(&request));
        let fields: std::collections::HashMap<&str, &serde_json::value::RawValue> =
            serde_json::from_str(&reply).unwrap_or_else(|_| panic!("{}", shown()));
        assert!(
            fields.contains_key("result") != fields.contains_key("error"),
            "{}",
            shown()
        );
        results[kind] += usize::from(fields.contains_key("result"));
        hashed_blocks += usize::from(reply.contains("InsufficientWork"));
    }
    println!("{hashed_blocks} blocks were hashed; results by method: {results:?}");
    assert!(
        hashed_blocks > 100 && results[5..].iter().all(|&it| it > 50),
        "{results:?}"
    );
    assert_eq!(results[2..5], [0; 3]);
    assert_eq!(node.world().count("ProvideNewTip"), 0);
    let status = relay.status();
    assert!(status.work.is_some() && status.measured_rate.is_finite());
}

/// A connection to a real relay that mutates its replies: half of those that hold work, and one in
/// twelve of the others.
struct SpoilingLine {
    relay: Arc<Relay>,
    mutator: Arc<Mutex<Mutator>>,
}

impl Transport for SpoilingLine {
    fn exchange(&self, method: &str, request: String, _: Duration) -> Answer<String> {
        let mut mutator = lock(&self.mutator);
        let client = format!("client {}", mutator.below(20_000));
        let reply = self.relay.answer_from(request.as_bytes(), &client);
        let rarity = if reply.contains("threshold") { 2 } else { 12 };
        if mutator.below(rarity) > 0 {
            return Ok(reply);
        }
        // A `Value` would round the 128-bit counter, and every mutant would be refused for that.
        let reply = reply.replace(
            "\"counter\":14237184000000000000000000000000000001",
            "\"counter\":1",
        );
        let mut reply: Value = reply.parse().unwrap();
        // Random mutations would seldom hit just the digest that names the payee, so aim at it.
        let payee = reply.pointer_mut("/result/template/metadata/pow_mast_paths/pow/1");
        if let Some(payee) = payee.filter(|_| mutator.below(3) == 0) {
            *payee = json!(Digest::MAX);
            return Ok(reply.to_string());
        }
        if method == "relay_getNews" {
            reply["result"]["proofs"] = json!({"kept": 1, "new": [Digest::MAX, Digest::ZERO]});
        }
        String::from_utf8(mutator.json(&reply)).map_err(|_| Failure::passing("it is not text"))
    }
}

/// One turn of a rig's link and of its policy. Returns the variants that it would mine.
fn take_a_turn(client: &mut dyn Client) -> Answer<Vec<Variant>> {
    let tip = client.tip()?;
    let chain = Chain::follow(None, client.network(), tip, &[], |it| client.block_at(it))?;
    let poll = client.poll(tip)?;
    let now = Duration::from_secs(1);
    let mut policy = Policy::new(vec![Some("relay".to_owned())], 0.0, Timers::default(), None);
    policy.hear(0, Report::Chain(Arc::new(chain), client.takes()), now);
    policy.hear(0, Report::Poll(poll), now);
    let mut variants = Vec::new();
    for action in policy.step(Readiness::Ready, now) {
        if let Action::Mine(Ok(assignment)) = action {
            let job = MiningJob::new(&assignment.proposal, None, 1);
            job.describe();
            variants = job.variants;
        }
    }
    Ok(variants)
}

/// Makes a block by lowering a variant's difficulty to 1, and submits it. The purpose is to get a
/// mutated reply to a submission.
fn submit_any_block(client: &mut dyn Client, mut variant: Variant) -> Answer<()> {
    variant.template = variant.template.with_difficulty(std::num::NonZeroU128::MIN);
    let pow = variant.template.pow(Digest::ZERO, Digest::ZERO);
    let body = variant.proposal.body.clone().unwrap();
    let parcel = Solution::check(variant, pow).unwrap().seal(&body).unwrap();
    client.submit(&parcel).map(drop)
}

#[test]
fn whatever_a_relay_answers_a_rig_mines_only_for_its_own_address() {
    let node = Script::start(IMPOSSIBLE);
    let mutator = Arc::new(Mutex::new(Mutator::new(3)));
    for (is_open, ours, quick) in [(true, address(1), 1000), (false, address(0), 300)] {
        let relay = start_relay(&node, is_open);
        let leaf = ours.derived_guesser().unwrap().hash();
        let place: Node = "http://relay".parse().unwrap();
        let credentials = SharedCredentials::new(std::slice::from_ref(&place));
        credentials.set_addresses(vec![ours]).unwrap();
        let dialer = Dialer {
            node: place,
            credentials: Arc::new(credentials),
            timers: Timers::default(),
            runtime: Arc::new(SystemRuntime::new()),
            reporter: Some(Arc::new(Reporter::new("rig".to_owned(), 1))),
            needs_whole_blocks: false,
        };
        let mut mined = 0;
        let mut cheats = 0;
        for round in 0..rounds(quick) {
            let line = SpoilingLine {
                relay: Arc::clone(&relay),
                mutator: Arc::clone(&mutator),
            };
            let outcome = connect_json_rpc(&dialer, line).and_then(|mut client| {
                let mut variants = take_a_turn(&mut *client)?;
                for Variant { template, .. } in &variants {
                    let is_ours = path_pays(template.pow_path(), template.threshold(), &[leaf]);
                    assert!(is_ours, "round {round}");
                }
                mined += usize::from(!variants.is_empty());
                variants
                    .pop()
                    .map_or(Ok(()), |it| submit_any_block(&mut *client, it))
            });
            if let Err(failure) = outcome {
                assert!(!failure.message.contains(char::is_control), "round {round}");
                cheats += usize::from(failure.message.contains("does not pay our address"));
            }
        }
        println!("open {is_open}: {mined} turns gave work, and {cheats} caught a cheat");
        assert!(mined > quick / 10 && cheats > 0, "{mined} {cheats}");
    }
}
