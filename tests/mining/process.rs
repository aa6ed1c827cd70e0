//! Signals, and readers that do not read.

use crate::blocks::found;
use crate::program::{API, PROGRAM, Program, command, state};
use crate::script::{EASY, IMPOSSIBLE, Intake, Script, until};
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

#[test]
fn a_hang_up_waits_for_a_block_as_other_signals_do() {
    let (node, mut miner, hash) = found(Intake::Drop, "");
    miner.signal("HUP");
    miner.next_with("notice", json!({"message": "second signal"}));
    // A shell and a terminal may each send one.
    miner.signal("HUP");
    node.world().intake = Intake::Accept;
    assert_eq!(miner.finish()["accepted"], 1);
    assert_eq!(node.world().tip().hash, hash);
}

#[test]
fn under_nohup_it_mines_on() {
    let node = Script::start(IMPOSSIBLE);
    let words = format!(
        "{PROGRAM} mine --json --device cpu --intensity 20 --node {}",
        node.place
    );
    let mut miner = Program::spawn(Command::new("nohup").args(words.split(' ')));
    miner.next("work");
    miner.signal("HUP");
    node.world().difficulty = EASY;
    node.world().rival();
    (0..3).for_each(|_| drop(miner.block("accepted")));
}

#[test]
fn a_full_pipe_keeps_it_from_neither_mining_nor_stopping() {
    let (_folder, state) = state();
    let run = |flags: &str| {
        let (node, (reader, mut writer)) = (Script::start(EASY), UnixStream::pair().unwrap());
        writer.set_nonblocking(true).unwrap();
        while writer.write(&[0; 4096]).is_ok() {}
        writer.set_nonblocking(false).unwrap();
        let words = format!(
            "mine --device cpu --intensity 20 {state} {flags} --node {}",
            node.place
        );
        let child = command(&words).stdout(OwnedFd::from(writer)).spawn();
        (node, reader, child.unwrap())
    };
    let (_node, _reader, mut timed) = run("--seconds 1 --min-reward 99");
    let (_node, _reader, mut counted) = run("--blocks 1");
    let (node, _reader, mut signalled) = run("");
    until(|| node.world().chain.len() > 3);
    let kill = Command::new("sh")
        .args(["-c", &format!("kill {}", signalled.id())])
        .status();
    assert!(kill.unwrap().success());
    assert!(signalled.wait().unwrap().success() && timed.wait().unwrap().success());
    assert!(counted.wait().unwrap().success());
}

#[test]
fn clients_that_never_read_or_never_ask_do_not_silence_the_api() {
    let node = Script::start(IMPOSSIBLE);
    let mut miner = Program::mine(&node.place, API);
    let api = miner
        .summary_row("api")
        .replace("http://", "")
        .replace("/status", "");
    let requests = "GET /metrics HTTP/1.1\r\nhost: rig\r\n\r\n".repeat(100);
    let client = |index: usize| {
        let mut stream = TcpStream::connect(&api).unwrap();
        let _ = stream.write_all(&requests.as_bytes()[..index % 2 * requests.len()]);
        stream
    };
    let clients: Vec<_> = (0..200).map(client).collect();
    until(|| miner.health().0 == 200);
    assert_eq!(
        clients[0].peek(&mut [0]).ok(),
        Some(0),
        "the quietest is dropped"
    );
}

#[test]
fn a_signal_during_the_first_tuning_ends_it_cleanly() {
    for delay in [0, 100, 300, 900, 2000] {
        let cache = tempfile::tempdir().unwrap();
        let mut demo = command("mine --demo --device 0 --json");
        let mut demo = Program::spawn(demo.env("XDG_CACHE_HOME", cache.path()));
        demo.next("start");
        std::thread::sleep(std::time::Duration::from_millis(delay));
        demo.signal("INT");
        demo.finish();
        assert!(demo.seen.iter().all(|it| it["event"] != "device_fault"));
    }
}

#[test]
fn a_hook_and_its_children_end_with_the_miner_however_that_ends() {
    for signal in ["TERM", "KILL"] {
        let node = Script::absent(EASY);
        // The hook's processes inherit this pipe, so it closes when the last of them has ended.
        let (reader, writer) = std::io::pipe().unwrap();
        let mut miner = command(&format!("mine -d cpu --json --node {}", node.place));
        miner.args(["--on-event", "sleep 600 & echo started >&2; sleep 600"]);
        let running = Program::spawn(miner.stderr(writer));
        drop(miner);
        let mut lines = BufReader::new(reader).lines();
        assert!(lines.any(|line| line.unwrap() == "started"));
        running.signal(signal);
        let reading = std::thread::spawn(move || lines.count());
        until(|| reading.is_finished());
    }
}
