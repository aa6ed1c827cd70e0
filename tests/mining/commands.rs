//! `solve`, the demo, the configuration file and the status API.

use crate::program::{ADDRESS, DATA, Program, http, output, refused};
use crate::script::{IMPOSSIBLE, Mood, Script, until};
use serde_json::{Value, json};
use tip5_gpu::neptune::{Pow, Template};

#[test]
fn solve_meets_the_puzzles_threshold_or_another() {
    for (name, flag, difficulty) in [
        ("puzzle", "", 6000),
        ("template", "--difficulty 9.0e4", 90_000),
    ] {
        let file = format!("tests/data/neptune/{name}.json");
        let solution: Value = output(&format!("solve {flag} {file}")).parse().unwrap();
        let pow: Pow = serde_json::from_value(solution["pow"].clone()).unwrap();
        let template = std::fs::read_to_string(format!("{DATA}/{name}.json")).unwrap();
        let template = Template::from_json(&template).unwrap();
        let template = template.with_difficulty(difficulty.try_into().unwrap());
        assert!(template.is_solved_by(&pow));
        assert_eq!(
            solution["block_hash"],
            template.block_hash(&pow).to_string()
        );
    }
}

#[test]
fn bad_arguments_name_the_place_and_the_cause() {
    let puzzle = "tests/data/neptune/puzzle.json";
    refused("solve nothing.json", "cannot read nothing.json");
    refused("solve Cargo.toml", "Cargo.toml is not a puzzle");
    refused(
        "solve tests/data/neptune/puzzle-solution.json",
        "missing field",
    );
    for difficulty in ["0", "1.000", "1.25e1", "1e99", "1,000", "e"] {
        refused(
            &format!("solve --difficulty {difficulty} {puzzle}"),
            "a whole number of guesses",
        );
    }
    refused(
        &format!("solve --difficulty {} {puzzle}", u128::MAX),
        "out of reach",
    );
    let node = Script::start(IMPOSSIBLE);
    let mine = format!("mine --device cpu --node {}", node.place);
    refused(&format!("{mine} --address nolgam1qqqqqqqq"), "checksum");
    refused(&format!("{mine} --address @nothing"), "cannot read nothing");
    refused(&format!("{mine} --intensity 0"), "--intensity");
    refused(&format!("{mine} --min-reward NaN"), "minimum reward");
    refused(
        &format!("{mine} --cookie a --cookie b"),
        "more --cookie files",
    );
    refused(&format!("{mine} --api {}", node.place), "cannot listen");
    refused("mine --demo --node ftp://relay", "https://HOST");
    refused("mine --demo --kernel nothing", "nothing");
}

#[test]
fn the_demo_says_what_it_is_and_finds_blocks() {
    let text = output("mine --demo --blocks 2 --intensity 50");
    assert!(text.contains("demo: a recorded puzzle, with no node and no reward"));
    assert_eq!(text.matches("found a demo block").count(), 2, "{text}");
    assert!(text.lines().last().unwrap().contains("average rate"));
    assert!(!text.contains('\x1b'));
}

#[test]
fn the_demo_ends_after_its_seconds() {
    let mut demo = Program::start("mine --demo --device cpu --intensity 10 --seconds 2");
    let summary = demo.next("summary");
    assert!(summary["mining_seconds"].as_f64().unwrap() >= 2.0);
    assert!(summary["rates"]["average"].as_f64().unwrap() > 0.0);
    assert!(demo.exit().success());
}

#[test]
fn a_configuration_file_sets_options_and_flags_win() {
    let node = Script::start(IMPOSSIBLE);
    let file = tempfile::NamedTempFile::new().unwrap();
    let words = format!("mine --config {}", file.path().display());
    let address = ADDRESS.strip_prefix("--address ").unwrap();
    let text = format!(
        "\u{feff}# rig 1\r\nnode = [{:?}]\r\nDevice = 'cpu'\r\naddress = {address:?}\r\n\r\n\
         intensity = 3\r\nmin_reward = 64.5\r\nmax-temp = 80\r\ndemo = false\r\n",
        node.place
    );
    std::fs::write(&file, text).unwrap();
    let mut miner = Program::start(&format!("{words} --intensity 7"));
    assert_eq!(miner.summary_row("devices"), "1 at intensity 7");
    assert!(miner.summary_row("rewards").starts_with("nolgar1"));
    miner.waits("low_reward");

    for (text, expected) in [
        ("intensty = 3", "unknown key \"intensty\""),
        ("[mine]\nintensity = 3", "unknown key \"mine\""),
        (
            "intensity = 300",
            "the key \"intensity\": invalid value '300'",
        ),
        ("blocks = [1, 2]", "the key \"blocks\""),
        ("json = 'yes'", "true or false"),
        ("\ntoken = s3cret", "line 2"),
    ] {
        std::fs::write(&file, text).unwrap();
        refused(&format!("{words} --demo"), expected);
    }
}

#[test]
fn the_api_reports_and_changes_nothing() {
    let node = Script::start(IMPOSSIBLE);
    let mut miner = Program::mine(&node.place, "--api 127.0.0.1:0 --max-temp 80");
    let url = miner.summary_row("api").replace("/status", "");
    let get = |path: &str| http(&format!("{url}{path}"), None, None);
    let status = || get("/status").1.parse::<Value>().unwrap();
    until(|| status()["expected_coins_per_day"].is_f64());
    let now = status();
    let rate = now["long_rate"].as_f64().unwrap();
    let work = &now["work"];
    let coins = 64.0 * 86_400.0 * rate / work["difficulty"].as_f64().unwrap();
    assert!((now["expected_coins_per_day"].as_f64().unwrap() / coins - 1.0).abs() < 1e-9);
    assert_eq!(
        (&work["height"], &now["devices"][0]["state"]),
        (&json!(2), &json!("mining"))
    );
    assert!(get("/metrics").1.contains("\ntip5_reward_coins 64\n"));
    assert_eq!(get("/healthz"), (200, "ok\n".to_owned()));
    assert_eq!(get("/pause").0, 404);
    assert_eq!(http(&format!("{url}/status"), None, Some("{}")).0, 405);
    miner.next_with("notice", json!({"message": "so a limit cannot protect it"}));
    node.world().mood = Mood::Down;
    until(|| get("/healthz") == (503, "no node answers\n".to_owned()));
}
