//! A node's own JSON-RPC interface, played from its recorded replies.

use crate::program::{ADDRESS, DATA, Program, refused};
use crate::script::{EASY, Intake, Script, until};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

type Requests = Arc<Mutex<Vec<String>>>;

fn recorded() -> String {
    std::fs::read_to_string(format!("{DATA}/template.json")).unwrap()
}

/// A node whose chain never moves, with no `archival` module. Returns its URL and its requests.
fn serve(template: String) -> (String, Requests) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Requests::default();
    let seen = Arc::clone(&requests);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            while answer(&stream, &template, &seen).is_some() {}
        }
    });
    (url, requests)
}

/// The body of the next HTTP request.
pub fn read_request(stream: &TcpStream) -> Option<String> {
    let mut reader = BufReader::new(stream);
    let head = (&mut reader).lines().map_while(Result::ok);
    let head = Vec::from_iter(head.take_while(|line| !line.is_empty()));
    let length = head
        .iter()
        .find_map(|it| it.strip_prefix("content-length: "))?;
    let mut body = String::new();
    reader
        .take(length.parse().ok()?)
        .read_to_string(&mut body)
        .ok()?;
    Some(body)
}

pub fn write_reply(mut stream: &TcpStream, body: &str) -> Option<()> {
    let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len());
    stream.write_all((head + body).as_bytes()).ok()
}

fn answer(stream: &TcpStream, template: &str, seen: &Requests) -> Option<()> {
    let body = read_request(stream)?;
    let parent = recorded().parse::<Value>().ok()?;
    let parent = parent.pointer("/result/template/metadata/prev_block");
    let reply = match body.parse::<Value>().ok()?["method"].as_str()? {
        "mining_getBlockTemplate" => template.to_owned(),
        "mining_submitBlock" => {
            json!({"error": {"code": -32000, "message": "", "data": {"SubmitBlock": "InvalidBlock"}}})
                .to_string()
        }
        "node_network" => json!({"result": {"network": "regtest"}}).to_string(),
        "chain_tipDigest" => json!({"result": {"digest": parent}}).to_string(),
        "chain_height" => json!({"result": {"height": 1}}).to_string(),
        _ => json!({"error": {"code": -32601, "message": "Method not found"}}).to_string(),
    };
    seen.lock().unwrap().push(body);
    write_reply(stream, &reply)
}

fn count(requests: &Requests, method: &str) -> usize {
    let requests = requests.lock().unwrap();
    requests.iter().filter(|body| body.contains(method)).count()
}

#[test]
fn a_large_block_is_not_fetched_at_every_poll_and_goes_back_unchanged() {
    let (url, requests) = serve(recorded());
    let mut miner = Program::mine(&url, ADDRESS);
    miner.next_with("block", json!({"height": 2, "fate": "rejected"}));
    until(|| count(&requests, "chain_tipDigest") > 12);
    assert!(count(&requests, "mining_getBlockTemplate") < 4);
    let recorded = recorded();
    let block = recorded.split_once("\"block\":").unwrap().1;
    let block = block.split_once("\"metadata\"").unwrap().0.trim();
    assert!(count(&requests, block) > 0);
}

#[test]
fn a_stock_nodes_internal_error_is_explained() {
    let (url, _) =
        serve(json!({"error": {"code": -32603, "message": "Internal error"}}).to_string());
    let words = format!("mine --device cpu --node {url} {ADDRESS}");
    refused(&words, "serde_json/arbitrary_precision");
}

#[test]
fn garbage_and_huge_replies_are_refused() {
    for (reply, error) in [
        ("<html>".to_owned(), "makes no sense"),
        (" ".repeat((64 << 20) + 1), "over the limit of 64 MiB"),
    ] {
        let (url, _) = serve(reply);
        Program::mine(&url, "").next_with("node_down", json!({"error": error}));
    }
}

#[test]
fn a_relays_ticket_is_not_sent_to_a_node() {
    let (url, requests) = serve(json!({"result": {"template": null}}).to_string());
    // Both show the same tip.
    let script = Script::start(EASY);
    let template = recorded().parse::<Value>().unwrap();
    let parent = template["result"]["template"]["metadata"]["prev_block"].as_str();
    script.world().chain[1].hash = parent.unwrap().to_owned();
    script.world().intake = Intake::Forget;
    let (_relay, relay) = Program::relay(&script.place, &format!("{ADDRESS} --timer resend=100"));
    let mut rig = Program::mine(&relay, &format!("--node {url} {ADDRESS}"));
    rig.next_with("node_up", json!({"node": url}));
    until(|| !script.world().received.is_empty());
    let polls = count(&requests, "chain_tipDigest");
    until(|| count(&requests, "chain_tipDigest") > polls + 2);
    assert_eq!(count(&requests, "mining_submitBlock"), 0);
}
