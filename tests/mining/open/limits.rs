//! What one client may ask of an open relay, and who counts as one client.

use super::pretend::Wire;
use super::{OPEN, member_at};
use crate::program::{API, Program};
use crate::script::{EASY, IMPOSSIBLE, Script, generation_address};
use serde_json::{Value, json};

/// How many times the call is answered before it is over the limit of this name.
#[track_caller]
fn answers_before_limit(name: &str, mut call: impl FnMut(usize) -> Value) -> usize {
    let message = format!("the relay has had too many {name} from this IP address");
    let refusal = json!({"code": -32001, "message": message});
    (0..100_000)
        .position(|it| call(it)["error"] == refusal)
        .expect("there is a limit")
}

#[test]
fn a_client_past_a_limit_is_refused_and_others_are_not() {
    let node = Script::start(EASY);
    let (mut relay, url) = Program::relay(&node.place, OPEN);
    let mut rogue = member_at(&url, "2001:db8::1", 1);
    let false_share = rogue.share(false);
    let false_block = rogue.block(false);
    // A slow machine gives the allowances time to refill, so each count is only a least.
    assert!(
        answers_before_limit("false shares", |_| rogue.report(vec![false_share.clone()])) >= 16
    );
    let submit = |_| rogue.wire.call("mining_submitBlock", false_block.clone());
    assert!(answers_before_limit("false blocks", submit) >= 16);
    let join = |it| {
        rogue
            .wire
            .call("relay_join", json!([generation_address(100 + it)]))
    };
    assert!(answers_before_limit("new addresses", join) >= 255);

    // An address that cannot be listed still gets work. Another address of the /64 is no other client.
    let mut twin = Wire::forwarded_for("2001:db8::2", &url);
    let unlisted = json!([generation_address(9999)]);
    let ticket = twin.result("mining_getBlockTemplate", unlisted)["template"]["block"].take();
    assert!(ticket["guesser"].is_object());
    let padding = json!(["x".repeat(30_000)]);
    answers_before_limit("requests", |_| twin.call("node_network", padding.clone()));
    answers_before_limit("requests", |_| {
        rogue.wire.call("node_network", padding.clone())
    });

    let mut honest = member_at(&url, "2001:db8:0:1::1", 2);
    assert_eq!(
        honest.report(vec![honest.share(true)])["result"]["refused"],
        json!([])
    );
    assert_eq!(
        honest.wire.result("mining_submitBlock", honest.block(true))["success"],
        true
    );
    relay.block("accepted");
    assert_eq!(node.world().count("ProvideNewTip"), 1);
}

#[test]
fn a_forwarded_address_is_believed_only_of_a_named_proxy() {
    let node = Script::start(IMPOSSIBLE);
    for (flags, expected) in [
        ("--open", "127.0.0.1"),
        ("--open --trust-proxy 127.0.0.2", "127.0.0.1"),
        ("--open --trust-proxy ::1,127.0.0.1", "192.0.2.9"),
    ] {
        let (mut relay, url) = Program::relay(&node.place, &format!("{flags} {API}"));
        member_at(&url, "198.51.100.1, 192.0.2.9", 1).report(Vec::new());
        assert_eq!(relay.status()["rigs"][0]["address"], expected);
        if expected == "127.0.0.1" {
            relay.notice("add --trust-proxy 127.0.0.1");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_client_has_512_connections_and_those_that_never_speak_are_closed() {
    use super::pretend::connect_from;
    use std::io::Read;

    rlimit::increase_nofile_limit(8192).unwrap();
    let node = Script::start(IMPOSSIBLE);
    let (_relay, url) = Program::relay(&node.place, OPEN);
    let connect = |last: u8| connect_from([127, 0, 0, last].into(), &url).unwrap();
    let is_served = |wire: &mut Wire| wire.post("{}").is_ok();
    let mut held = Vec::from_iter((0..512).map(|_| Wire::over(connect(2))));
    assert!(held.iter_mut().all(is_served));
    assert!(!is_served(&mut Wire::over(connect(2))));
    assert!(is_served(&mut Wire::over(connect(3))));
    assert_eq!(connect(3).read(&mut [0]).unwrap(), 0);
}
