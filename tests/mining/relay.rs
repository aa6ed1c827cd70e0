//! The relay, as rigs and strangers see it.

use crate::program::{ADDRESS, DATA, Program, RECEIVER, http, output, refused, state};
use crate::script::{EASY, IMPOSSIBLE, Intake, Mood, Script, now, until};
use serde_json::{Value, json};
use tip5_gpu::neptune::Template;

pub fn request(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}).to_string()
}

pub fn call(url: &str, method: &str, params: Value) -> Value {
    let (status, text) = http(url, None, Some(&request(method, params)));
    let reply: Value = serde_json::from_str(&text).unwrap();
    assert_eq!((status, &reply["id"]), (200, &json!(7)));
    reply
}

/// The reply to `mining_submitBlock`, once that is no longer "try again".
pub fn submit(url: &str, params: &Value) -> Value {
    let mut reply = Value::Null;
    until(|| {
        reply = call(url, "mining_submitBlock", params.clone());
        reply["error"]["code"] != -32001
    });
    reply
}

/// The relay's puzzle, and the parameters of a good `mining_submitBlock`, found by `solve`.
pub fn solved(url: &str) -> (Template, Value) {
    solved_for(url, "")
}

pub fn solved_for(url: &str, address: &str) -> (Template, Value) {
    let (_, text) = http(
        url,
        None,
        Some(&request("mining_getBlockTemplate", json!([address]))),
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &text).unwrap();
    let solution = output(&format!("solve --device cpu {}", file.path().display()));
    let puzzle = Template::from_json(&text).unwrap();
    let [template, solution] = [text, solution].map(|it| it.parse::<Value>().unwrap());
    (
        puzzle,
        json!([template["result"]["template"]["block"], solution["pow"]]),
    )
}

#[test]
fn two_rigs_mine_through_it_on_one_connection() {
    for (address, receiver) in [(ADDRESS, RECEIVER), ("", &"0".repeat(80))] {
        let node = Script::start(EASY);
        let (mut relay, url) = Program::relay(&node.place, &format!("{address} --token s3cret"));
        let flags = ["", address].map(|flag| format!("--token s3cret --blocks 2 {flag}"));
        for mut rig in flags.map(|flags| Program::mine(&url, &flags)) {
            let block = rig.block("accepted");
            let blocks = rig.finish();
            assert_eq!(
                (&blocks["accepted"], &blocks["rejected"]),
                (&json!(2), &json!(0))
            );
            let ours = node.world().chain[block["height"].as_u64().unwrap() as usize].clone();
            assert_eq!(block["hash"], ours.hash);
            assert_eq!(
                ours.header["guesser_receiver_data"]["receiver_digest"],
                receiver
            );
        }
        assert_eq!(relay.stop()["accepted"], 4);
        assert_eq!(node.world().connections, 1);
    }
}

#[test]
fn it_refuses_strangers_and_all_but_mining() {
    let node = Script::start(IMPOSSIBLE);
    let (mut relay, url) = Program::relay(&node.place, "--token s3cret");
    relay.next("work");
    let height = request("chain_height", json!([]));
    let post = |token, body: &str| http(&url, token, Some(body));
    assert_eq!(post(None, &height).0, 401);
    assert_eq!(post(Some("s3creT"), &height).0, 401);
    assert_eq!(post(Some("s3cret"), &" ".repeat(33_000)).0, 413);
    for (body, expected) in [
        (height, r#""height":1"#),
        (request("personal_send", json!([])), "-32601"),
        (request("mining_submitBlock", json!([{}, {}])), "-32602"),
        ("[".repeat(30_000), "-32600"),
        ("{".to_owned(), "-32700"),
    ] {
        let (_, reply) = post(Some("s3cret"), &body);
        assert!(reply.contains(expected), "{reply}");
    }
    let mine = format!("mine --device cpu --node {url}");
    refused(&mine, "--token");
    refused(
        &format!("{mine} --token s3cret {ADDRESS}"),
        "this relay pays only",
    );
}

#[test]
fn it_pays_only_its_address_and_forwards_only_good_work() {
    let node = Script::start(EASY);
    node.world().padding = 3 << 20;
    let (mut relay, url) = Program::relay(&node.place, ADDRESS);
    relay.next("work");
    let ours = std::fs::read_to_string(format!("{DATA}/template-address.txt")).unwrap();
    let ask = |address: &str| call(&url, "mining_getBlockTemplate", json!([address]));
    assert!(ask(ours.trim())["result"].to_string().len() < 2000);
    let theirs = ask(&ours.trim().replacen('q', "p", 1));
    assert_eq!(theirs["error"]["data"], "InvalidAddress");

    let (puzzle, good) = solved(&url);
    // One nonce in 6,000 would solve it too.
    let is_losing = |nonce: &Value| {
        let mut pow = good[1].clone();
        pow["nonce"] = nonce.clone();
        !puzzle.is_solved_by(&serde_json::from_value(pow).unwrap())
    };
    let mut nonces = (1..=9).map(|digit| json!(digit.to_string().repeat(80)));
    let zero = json!("0".repeat(80));
    for (field, value, cause) in [
        (
            "/1/nonce",
            nonces.find(is_losing).unwrap(),
            "InsufficientWork",
        ),
        ("/1/pathA/27", zero.clone(), "InsufficientWork"),
        ("/0/proposal", zero.clone(), "InvalidBlock"),
        ("/0/payee", zero, "InvalidBlock"),
        ("/0/timestamp", json!(1), "InvalidBlock"),
        ("/0/timestamp", json!(now() + 600_000), "InvalidBlock"),
        ("/0/timestamp", json!(u64::MAX), "InvalidBlock"),
    ] {
        let mut bad = good.clone();
        *bad.pointer_mut(field).unwrap() = value;
        let reply = submit(&url, &bad);
        assert_eq!(reply["error"]["data"]["SubmitBlock"], cause, "{field}");
    }
    assert_eq!(node.world().count("ProvideNewTip"), 0);

    // The work is still good after a better proposal.
    node.world().compose();
    relay.next("work");
    assert_eq!(
        call(&url, "mining_submitBlock", good)["result"]["success"],
        true
    );
    let hash = relay.block("accepted")["hash"].take();
    assert_eq!(
        call(&url, "archival_getBlockDigest", json!([2]))["result"]["digest"],
        hash
    );
}

#[test]
fn work_is_still_good_after_it_is_killed_and_the_node_has_recomposed() {
    for address in [ADDRESS, ""] {
        let (node, (folder, state)) = (Script::start(EASY), state());
        let (mut relay, url) = Program::relay(&node.place, &format!("{address} {state}"));
        relay.next("work");
        let (_, good) = solved(&url);
        drop(relay);
        node.world().compose();
        let (mut relay, url) = Program::relay(&node.place, &format!("{address} {state}"));
        relay.next("work");
        submit(&url, &good);
        assert_eq!(relay.block("accepted")["hash"], node.world().tip().hash);

        // Two blocks on, nothing is kept for that parent.
        node.world().rival();
        until(|| folder.path().join("proposals").read_dir().unwrap().count() <= 4);
        until(|| folder.path().join("unsent").read_dir().unwrap().count() == 0);
    }
}

#[test]
fn work_is_still_good_after_seven_better_proposals_of_8_mb() {
    let node = Script::start(EASY);
    node.world().padding = 8 << 20;
    let (mut relay, url) = Program::relay(&node.place, ADDRESS);
    relay.next("work");
    let (_, good) = solved(&url);
    for _ in 0..7 {
        node.world().compose();
        relay.next("work");
    }
    call(&url, "mining_submitBlock", good);
    assert_eq!(relay.block("accepted")["hash"], node.world().tip().hash);
}

#[test]
fn a_refusal_gives_its_reason_to_both_sides() {
    let node = Script::start(EASY);
    let (mut relay, url) = Program::relay(&node.place, ADDRESS);
    relay.next("work");
    let (_, mut block) = solved(&url);
    block[0]["proposal"] = json!("0".repeat(80));
    let reason = submit(&url, &block)["error"]["data"]["reason"].take();
    assert_eq!(reason, "the relay does not have that proposal");
    let message = format!("refused a block of 127.0.0.1: {}", reason.as_str().unwrap());
    relay.next_with("notice", json!({"message": message}));
}

#[test]
fn a_rig_leaves_a_relay_whose_node_has_died() {
    let nodes = [(); 2].map(|()| Script::start(IMPOSSIBLE));
    let [(_first, preferred), (_second, spare)] = nodes
        .each_ref()
        .map(|it| Program::relay(&it.place, ADDRESS));
    let mut rig = Program::mine(&preferred, &format!("--node {spare}"));
    rig.next_with("work", json!({"node": preferred}));
    nodes[0].world().mood = Mood::Down;
    rig.next_with(
        "notice",
        json!({"message": format!("{preferred} has lost its node")}),
    );
    rig.next_with("work", json!({"node": spare}));
    nodes[0].world().mood = Mood::Normal;
    rig.next_with("work", json!({"node": preferred}));
}

#[test]
fn a_rig_learns_why_it_waits_and_that_its_block_was_refused() {
    let node = Script::start(EASY);
    node.world().proposal = None;
    node.world().intake = Intake::Refuse;
    let (_relay, url) = Program::relay(&node.place, "--min-reward 65");
    let mut rig = Program::mine(&url, "--timer resend=100");
    rig.waits("no_puzzle");
    node.world().compose();
    rig.waits("low_reward");
    node.world().reward *= 2;
    node.world().compose();
    let block = rig.next_with(
        "block",
        json!({"fate": "rejected", "reason": "finds it invalid"}),
    );
    assert_eq!(block["hash"], node.world().received[0]);
}

#[test]
fn it_restamps_at_intervals_without_fetching_again() {
    let node = Script::start(IMPOSSIBLE);
    let (mut relay, url) = Program::relay(&node.place, &format!("{ADDRESS} --timer restamp=300"));
    let [first, second] = [(); 2].map(|()| relay.next("work")["restamped"].as_u64().unwrap());
    assert!(second - first > 250, "{first} {second}");
    let served = || call(&url, "mining_getBlockTemplate", json!([""]));
    until(|| served()["result"]["template"]["block"]["timestamp"].as_u64() >= Some(second));
    assert_eq!(node.world().count("FullPowPuzzleExternalKey"), 1);
}
