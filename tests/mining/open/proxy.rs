//! HTTPS, through the real nginx. `scripts/test-proxy` installs that, and runs these.

use super::nginx::Nginx;
use super::{OPEN, address_flag, payee_of};
use crate::addresses::addresses;
use crate::program::{API, Program, refused, refused_command, state};
use crate::script::{EASY, IMPOSSIBLE, Script, generation_address, guesser_for};
use serde_json::json;

#[test]
#[ignore = "needs scripts/test-proxy"]
fn a_member_mines_over_tls_and_through_a_restart_of_the_relay() {
    let node = Script::start(IMPOSSIBLE);
    let (_folder, state) = state();
    let flags = format!("{OPEN} --token s3cret {state}");
    let (relay, url) = Program::relay(&node.place, &flags);
    let nginx = Nginx::before(&url);
    let words = format!(
        "-d cpu --intensity 20 --json --token wrong --token s3cret {}",
        address_flag(1)
    );
    let mut rig = Program::spawn(&mut nginx.mine(&words));
    rig.next_with("node_up", json!({"page": format!("{}/#", nginx.url)}));
    rig.next("work");

    drop(relay);
    rig.next_with("node_down", json!({"error": "it answers 502 Bad Gateway"}));
    let (_relay, _) = Program::relay_at(&url, &node.place, &flags);
    node.world().set_present_difficulty(EASY);
    let block = rig.block("accepted");
    assert_eq!(
        payee_of(&node, &block),
        guesser_for(&generation_address(1), 0)
    );
    assert!(rig.seen.iter().all(|it| it["reason"] != "unreadable"));
}

#[test]
#[ignore = "needs scripts/test-proxy"]
fn a_bad_certificate_is_a_clear_error() {
    let node = Script::start(EASY);
    let (_relay, url) = Program::relay(&node.place, OPEN);
    let flags = format!("-d cpu {}", address_flag(1));
    for (name, days, cause) in [
        (
            "DNS:relay.example.org",
            2,
            "certificate not valid for name \"127.0.0.1\"",
        ),
        ("IP:127.0.0.1", -1, "it has expired"),
    ] {
        let nginx = Nginx::with_certificate(&url, name, days);
        refused_command(
            nginx.mine(&flags),
            &format!("its TLS certificate is not trusted: {cause}"),
        );
    }
    let nginx = Nginx::before(&url);
    refused(
        &format!("mine --node {} {flags}", nginx.url),
        "no authority that this system knows",
    );
    refused(
        &format!("mine --node {} {flags}", url.replace("http", "https")),
        "does not speak TLS",
    );
}

/// An open relay that cheats could pose as one that is not open.
#[test]
#[ignore = "needs scripts/test-proxy"]
fn over_https_no_relay_is_trusted_with_an_address_that_cannot_be_checked() {
    let node = Script::start(EASY);
    let flag = format!("--address {}", addresses(2)[1]);
    let (mut relay, url) = Program::relay(&node.place, &flag);
    relay.next("work");
    let nginx = Nginx::before(&url);
    refused_command(nginx.mine(&format!("-d cpu {flag}")), "generation address");
}

#[test]
#[ignore = "needs scripts/test-proxy"]
#[cfg(target_os = "linux")]
fn the_relay_sees_each_clients_true_address_whatever_that_claims() {
    let node = Script::start(IMPOSSIBLE);
    let (mut relay, url) = Program::relay(&node.place, &format!("{OPEN} {API}"));
    let nginx = Nginx::before(&url);
    let mut wire = super::load::tls_connections(&nginx)([127, 0, 0, 9].into()).unwrap();
    wire.headers = "x-forwarded-for: 192.0.2.1\r\n".to_owned();
    wire.result("relay_report", json!([{"name": "rig"}]));
    assert_eq!(relay.status()["rigs"][0]["address"], "127.0.0.9");
    assert!(wire.post(&" ".repeat(33_000)).unwrap().contains("413"));
}
