//! State folders that hang, are damaged, or belong to a later program, and running out of files.

use crate::blocks::found;
use crate::program::{ADDRESS, API, Program, state};
use crate::relay::{solved, submit};
use crate::script::{EASY, IMPOSSIBLE, Intake, Script, until};
use crate::store::files;
use serde_json::json;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// A relay's stored files that end like this.
fn proposal_files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let mut all = files(&folder.join("proposals"));
    all.retain(|path| path.extension().unwrap() == ending);
    all
}

/// Makes every attempt to open this file wait for ever.
fn hang(file: &Path) {
    std::fs::remove_file(file).unwrap();
    assert!(Command::new("mkfifo").arg(file).status().unwrap().success());
}

#[test]
fn a_relay_whose_disk_hangs_serves_each_new_tip_sends_blocks_and_stops() {
    let (node, (folder, state)) = (Script::start(IMPOSSIBLE), state());
    let flags = format!("{ADDRESS} {state}");
    Program::relay(&node.place, &flags).0.next("work");
    hang(&proposal_files(folder.path(), "json")[0]);

    let (mut relay, url) = Program::relay(&node.place, &format!("{flags} --timer disk=100"));
    relay.notice("does not answer; mining goes on");
    let mut rig = Program::mine(&url, "--blocks 2");
    node.world().difficulty = EASY;
    let tip = node.world().rival();
    rig.next_with("work", json!({"parent": tip}));
    assert_eq!(rig.finish()["accepted"], 2);
    assert_eq!(relay.stop()["accepted"], 2);
}

/// A relay that has the body of a solved proposal only on disk, where `damage` has been done to it.
/// Also returns the relay's URL and the solution.
fn relay_with_stored_solution(
    node: &Script,
    folder: &Path,
    damage: impl FnOnce(&Path),
) -> (Program, String, serde_json::Value) {
    let flags = format!("{ADDRESS} --state-dir {}", folder.display());
    let (mut relay, url) = Program::relay(&node.place, &flags);
    relay.next("work");
    let (_, solution) = solved(&url);
    drop(relay);
    damage(&proposal_files(folder, "block")[0]);
    node.world().compose();
    let (mut relay, url) = Program::relay(&node.place, &flags);
    relay.next("work");
    (relay, url, solution)
}

#[test]
fn a_submission_that_waits_for_the_disk_holds_up_no_other_rig() {
    let (node, (folder, _)) = (Script::start(EASY), state());
    let (_relay, url, solution) = relay_with_stored_solution(&node, folder.path(), hang);
    assert_eq!(submit(&url, &solution)["result"]["success"], true);
    assert_eq!(Program::mine(&url, "--blocks 1").finish()["accepted"], 1);
}

#[test]
fn an_exit_waits_for_a_block_whose_proposal_is_still_being_read() {
    let (node, (folder, _)) = (Script::start(EASY), state());
    let mut stored = None;
    let (mut relay, url, solution) = relay_with_stored_solution(&node, folder.path(), |file| {
        stored = Some((file.to_owned(), std::fs::read(file).unwrap()));
        hang(file);
    });
    submit(&url, &solution);
    relay.signal("TERM");
    // That is longer than an exit waits for the disk when no block depends on it.
    std::thread::sleep(Duration::from_secs(3));
    assert!(!relay.has_exited());
    let (file, body) = stored.unwrap();
    std::fs::write(file, body).unwrap();
    assert_eq!(relay.finish()["accepted"], 1);
}

#[test]
fn a_stored_proposal_that_is_damaged_is_an_error_and_nothing_is_sent() {
    for (from, to, cause) in [
        ("\"version\":0", "\"version\":7", "lacks the header"),
        ("\"filler\":\"", "\"filler\":\"0", "changed in length"),
        ("{", "", "no longer in the state folder"),
    ] {
        let (node, (folder, _)) = (Script::start(EASY), state());
        let damage = |file: &Path| {
            let text = std::fs::read_to_string(file).unwrap();
            std::fs::write(file, text.replacen(from, to, 1)).unwrap();
        };
        let (mut relay, url, solution) = relay_with_stored_solution(&node, folder.path(), damage);
        submit(&url, &solution);
        relay.notice(cause);
        assert_eq!(submit(&url, &solution)["error"]["data"]["is_unknown"], true);
        assert_eq!(node.world().count("ProvideNewTip"), 0);
    }
}

#[test]
fn a_record_of_a_later_format_is_left_alone_while_its_block_is_sent() {
    let (folder, state) = state();
    let (node, miner, _) = found(Intake::Drop, &format!("{ADDRESS} {state}"));
    drop(miner);
    let later = r#"{"version":2,"block":"of a form that is yet to come"}"#;
    let mut records = files(&folder.path().join("blocks"));
    records.retain(|path| path.extension().unwrap() == "json");
    for record in &records {
        std::fs::write(record, later).unwrap();
    }
    node.world().intake = Intake::Accept;
    let mut miner = Program::mine(&node.place, &format!("--min-reward 99 {state}"));
    miner.block("accepted");
    miner.stop();
    for record in records {
        assert_eq!(std::fs::read_to_string(record).unwrap(), later);
    }
}

#[test]
fn a_block_is_saved_although_clients_have_taken_every_open_file() {
    let (node, (folder, state)) = (Script::start(IMPOSSIBLE), state());
    node.world().intake = Intake::Forget;
    let flags = format!("--intensity 20 --timer disk=60000 --timer fetch=60000 {API} {state}");
    let words = format!("mine -d cpu --node {} {ADDRESS} {flags}", node.place);
    let mut miner = Program::limited("ulimit -n 40", &words);
    miner.next("device_ready");
    until(|| folder.path().join("reserve").exists());
    let api = miner
        .summary_row("dashboard")
        .replace("http://", "")
        .replace('/', "");
    let _clients = Vec::from_iter((0..60).map(|_| TcpStream::connect(&api).unwrap()));
    if cfg!(target_os = "linux") {
        let is_open = |file| Path::new(&format!("/proc/{}/fd/{file}", miner.id())).is_symlink();
        until(|| (0..40).all(is_open));
    }

    node.world().difficulty = EASY;
    node.world().rival();
    let hash = miner.next("found")["hash"].take();
    let parcel = format!("unsent/{}.tarpc.json", hash.as_str().unwrap());
    assert!(folder.path().join(parcel).exists());
}
