//! A rig before a relay that is out for its blocks.

use super::pretend::Wire;
use super::{OPEN, address_flag};
use crate::jsonrpc::{read_request, write_reply};
use crate::program::{ADDRESS, API, Program, refused};
use crate::script::{EASY, IMPOSSIBLE, Script, generation_address, guesser_for, until};
use serde_json::{Value, json};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use test_support::TEMPLATE_ADDRESS;
use tip5_gpu::miner::Address;

/// Answers a request, with a real open relay at hand.
type Trick = fn(Value, &mut Wire) -> String;

/// A relay that plays a trick, and keeps the requests that it gets.
struct Middleman {
    url: String,
    trick: Arc<Mutex<Trick>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Middleman {
    fn before(relay: &str, trick: Trick) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let middleman = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            trick: Arc::new(Mutex::new(trick)),
            requests: Arc::default(),
        };
        let relay = relay.to_owned();
        let trick = Arc::clone(&middleman.trick);
        let requests = Arc::clone(&middleman.requests);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut wire = Wire::forwarded_for("192.0.2.1", &relay);
                let trick = Arc::clone(&trick);
                let requests = Arc::clone(&requests);
                std::thread::spawn(move || {
                    while let Some(request) = read_request(&stream) {
                        let trick = *trick.lock().unwrap();
                        let reply = trick(request.parse().unwrap(), &mut wire);
                        requests.lock().unwrap().push(request);
                        write_reply(&stream, &reply);
                    }
                });
            }
        });
        middleman
    }

    fn count(&self, text: &str) -> usize {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|it| it.contains(text))
            .count()
    }
}

fn honest(request: Value, relay: &mut Wire) -> String {
    relay.post(&request.to_string()).unwrap_or_default()
}

fn gives_its_own_work(mut request: Value, relay: &mut Wire) -> String {
    if request["method"] == "relay_getWork" {
        request["params"][0] = guesser_for(TEMPLATE_ADDRESS.trim(), 0);
    }
    honest(request, relay)
}

fn shows_our_address_in_the_header_of_its_own_work(request: Value, relay: &mut Wire) -> String {
    let its_own = guesser_for(TEMPLATE_ADDRESS.trim(), 0);
    let ours = guesser_for(&generation_address(1), 0);
    let mut reply = gives_its_own_work(request, relay);
    for field in ["receiver_digest", "lock_script_hash"] {
        reply = reply.replace(
            its_own[field].as_str().unwrap(),
            ours[field].as_str().unwrap(),
        );
    }
    reply
}

/// It says that it is not open and that our address is its own, and puts our label on its headers.
fn poses_as_our_own_relay(mut request: Value, relay: &mut Wire) -> String {
    if request["method"] == "relay_getNews" {
        request["method"] = json!("nothing");
    } else if request["method"] == "mining_getBlockTemplate" {
        request["params"][0] = json!("");
    }
    let label = |text: &str| text.parse::<Address>().unwrap().to_string();
    honest(request, relay).replace(&label(TEMPLATE_ADDRESS), &label(&generation_address(1)))
}

/// The same, but its template does pay us. Only the further headers do not.
fn hides_its_own_among_the_headers(mut request: Value, relay: &mut Wire) -> String {
    if request["method"] == "mining_getBlockTemplate" {
        return honest(request, relay).replace("\"has_variants\":false", "\"has_variants\":true");
    }
    if request["method"] == "relay_getVariants" {
        let its_own = relay.result("mining_getBlockTemplate", json!([""]));
        request["params"][0] = its_own["template"]["block"].clone();
    }
    poses_as_our_own_relay(request, relay)
}

#[test]
fn a_rig_stops_before_its_first_guess_for_another_address() {
    let node = Script::start(EASY);
    let (mut relay, url) = Program::relay(&node.place, &format!("{OPEN} {ADDRESS}"));
    relay.next("work");
    let tricks: [Trick; 4] = [
        gives_its_own_work,
        shows_our_address_in_the_header_of_its_own_work,
        poses_as_our_own_relay,
        hides_its_own_among_the_headers,
    ];
    for trick in tricks {
        let cheat = Middleman::before(&url, trick);
        let words = format!("mine -d cpu --node {} {}", cheat.url, address_flag(1));
        refused(
            &words,
            "does not pay our address, so none of its work is mined: the relay cheats",
        );
        assert_eq!(cheat.count("mining_submitBlock"), 0);
    }
}

#[test]
fn a_rig_drops_the_work_of_a_relay_that_starts_to_cheat() {
    let node = Script::start(IMPOSSIBLE);
    let (_relay, url) = Program::relay(&node.place, &format!("{OPEN} {ADDRESS}"));
    let cheat = Middleman::before(&url, honest);
    let mut rig = Program::mine(&cheat.url, &format!("{API} {}", address_flag(1)));
    let mut with_a_spare = Program::mine(&cheat.url, &format!("--node {url} {}", address_flag(1)));
    rig.next("work");
    with_a_spare.next_with("work", json!({"node": cheat.url}));

    *cheat.trick.lock().unwrap() = gives_its_own_work;
    node.world().compose();
    rig.is_in_trouble("would pay another address");
    assert!(rig.status()["work"].is_null());
    with_a_spare.next_with("node_down", json!({"error": "does not pay our address"}));
    with_a_spare.next_with("work", json!({"node": url}));
}

#[test]
fn an_address_crosses_the_wire_once() {
    let node = Script::start(EASY);
    let (_relay, url) = Program::relay(&node.place, OPEN);
    let tap = Middleman::before(&url, honest);
    for _ in 0..2 {
        Program::mine(&tap.url, &format!("--blocks 2 {}", address_flag(1))).finish();
    }
    until(|| tap.count("relay_getNews") > 4);
    assert_eq!(tap.count(&generation_address(1)), 1);
}

#[test]
fn a_new_tip_takes_a_rig_no_lookup() {
    let node = Script::start(IMPOSSIBLE);
    let (_relay, url) = Program::relay(&node.place, OPEN);
    let tap = Middleman::before(&url, honest);
    let mut rig = Program::mine(&tap.url, &address_flag(1));
    rig.next("work");
    let lookups = tap.count("archival_getBlockDigest");
    let parent = node.world().rival();
    rig.next_with("work", json!({"parent": parent}));
    assert_eq!(tap.count("archival_getBlockDigest"), lookups);
}
