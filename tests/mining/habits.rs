//! What people type who come from other miners, and what they are told.

use crate::program::{ADDRESS, API, DATA, Program, command, output, refused};
use crate::script::{IMPOSSIBLE, Script, until};
use serde_json::json;

#[test]
fn a_pool_or_a_missing_scheme_is_explained() {
    for words in [
        "--node stratum+tcp://pool:3333",
        "-o pool:3333",
        "--pool x",
        "--url=x",
    ] {
        refused(&format!("mine {words}"), "mining is solo");
    }
    let node = Script::start(IMPOSSIBLE);
    let (mut relay, url) = Program::relay(&node.place, "--token right");
    refused(
        &format!("mine -d cpu --node {}", url.replace("http://", "")),
        "put http:// before",
    );
    refused(
        &format!("mine -d cpu --node {url} --token left"),
        "the token is wrong",
    );
    relay.next_with("notice", json!({"message": "127.0.0.1 gave a wrong token"}));
}

#[test]
fn the_summary_names_each_payee_of_a_rig_with_no_address() {
    let node = Script::start(IMPOSSIBLE);
    let (_relay, url) = Program::relay(&node.place, "");
    for (sources, pays_node, pays_relay) in [
        (node.place.clone(), true, false),
        (url.clone(), false, true),
        (format!("{} --node {url}", node.place), true, true),
    ] {
        let payee = Program::mine(&sources, "").summary_row("rewards");
        assert_eq!(payee.contains("the node's wallet"), pays_node, "{payee}");
        assert_eq!(payee.contains("the relay's address"), pays_relay, "{payee}");
    }
}

#[test]
fn other_miners_flags_work() {
    let node = Script::start(IMPOSSIBLE);
    let address = std::fs::read_to_string(format!("{DATA}/template-address.txt")).unwrap();
    for flag in ["--wallet", "-u", "--address"] {
        let mut miner = Program::mine(
            &node.place,
            &format!("{flag} {}.rig1 --api 0", address.trim()),
        );
        assert!(miner.summary_row("api").starts_with("http://127.0.0.1:"));
        assert!(miner.summary_row("rewards").starts_with("nolgar1"));
        assert_eq!(miner.status()["name"], "rig1");
    }
    refused(
        &format!("mine --demo --worker {}", "x".repeat(65)),
        "1 to 64 characters",
    );
}

#[test]
fn files_may_be_in_utf_16_and_a_windows_path_gets_a_hint() {
    let (node, folder) = (Script::start(IMPOSSIBLE), tempfile::tempdir().unwrap());
    let save = |name: &str, text: &str| {
        let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
        let path = folder.path().join(name);
        std::fs::write(&path, Vec::from_iter(units.flat_map(u16::to_le_bytes))).unwrap();
        path.display().to_string()
    };
    let address = std::fs::read_to_string(ADDRESS.split_once('@').unwrap().1).unwrap();
    let config = format!("address = '@{}'\r\n", save("address", &address));
    let mut miner = Program::mine(
        &node.place,
        &format!("--config {}", save("config", &config)),
    );
    assert!(miner.summary_row("rewards").starts_with("nolgar1"));
    for text in [
        r#"cookie = "C:\Users\me\.cookie""#,
        r#"cookie = "C:\new\tip5""#,
    ] {
        refused(
            &format!("mine --config {}", save("config", text)),
            "single quotes",
        );
    }
}

#[test]
fn a_tilde_is_the_home_folder_in_every_path() {
    let (node, home) = (Script::start(IMPOSSIBLE), tempfile::tempdir().unwrap());
    let copy = |from: &str, to: &str| std::fs::copy(from, home.path().join(to)).unwrap();
    copy(&format!("{DATA}/template-address.txt"), "address");
    copy(&format!("{DATA}/puzzle.json"), "puzzle");
    copy(node.world().cookie_file().to_str().unwrap(), "cookie");
    let config = "state-dir = '~/state'\nlog-file = '~/log'\ncookie = '~/cookie'";
    std::fs::write(home.path().join("config"), config).unwrap();
    std::fs::write(home.path().join("token"), "s3cret").unwrap();
    std::fs::write(home.path().join("row"), "1 2 3").unwrap();

    let flags = "--config=~/config --address @~/address --token @~/token --json -d cpu";
    let mut miner = command(&format!("mine {flags} --node {}", node.place));
    let mut miner = Program::spawn(miner.env("HOME", home.path()));
    miner.next("work");
    until(|| home.path().join("state/unsent").exists() && home.path().join("log").exists());
    for words in ["solve -d cpu ~/puzzle", "hash -d cpu ~/row"] {
        let output = command(words).env("HOME", home.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

#[test]
fn the_sample_files_load() {
    let node = Script::start(IMPOSSIBLE);
    Program::mine(
        &node.place,
        &format!("--config packaging/samples/mine.toml {API}"),
    )
    .next("work");
    let flags = format!("--config packaging/samples/relay.toml {API}");
    Program::relay(&node.place, &flags).0.next("work");
}

#[test]
fn each_card_has_its_own_number_intensity_and_limit() {
    let words =
        "mine --demo --seconds 600 -d cpu,0 --without int64 --intensity 7,3 --max-temp 80,70";
    let mut demo = Program::start(&format!("{words} {API}"));
    until(|| demo.status()["devices"][1]["intensity"] == 3);
    let status = demo.status();
    assert_eq!(
        [
            &status["devices"][0]["label"],
            &status["devices"][1]["label"]
        ],
        ["cpu", "#0"]
    );
    assert_eq!(
        [&status["intensity"], &status["devices"][0]["intensity"]],
        [7, 7]
    );
    demo.next_with(
        "notice",
        json!({"message": "device cpu gives no temperature"}),
    );
    refused(
        "mine --demo -d cpu --intensity 7,3",
        "give one, or one for each",
    );
    refused("mine --demo -d 99:00.0", "no device is at 0000:99:00.0");
}

#[test]
fn the_demo_ends_with_each_card_and_what_it_would_earn() {
    // The second device has no kernel of that name, and so never starts.
    let text = output("mine --demo --seconds 3 --intensity 20 -d cpu,0 --kernel portable");
    for part in [
        "device #0 never started",
        "device cpu: ",
        "September 2026",
        "; cpu mining ",
        "shares: ",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
    let mut demo = Program::start("mine --demo -d cpu --seconds 1 --intensity 20 --difficulty 1e9");
    let summary = demo.next("summary");
    let guesses = summary["estimate"]["block_seconds"].as_f64().unwrap()
        * summary["rates"]["average"].as_f64().unwrap();
    assert!((guesses / 1e9 - 1.0).abs() < 1e-9);
}

#[test]
fn output_is_quiet_and_to_the_point() {
    let devices = command("devices")
        .env_remove("XDG_RUNTIME_DIR")
        .output()
        .unwrap();
    assert!(!String::from_utf8_lossy(&devices.stderr).contains("XDG_RUNTIME_DIR"));
    assert!(
        !output("relay --help").contains("--kernel") && output("mine --help").contains("--kernel")
    );
    assert!(output("tune -d 0 --kernel u32").contains("the choice is u32 with"));
}
