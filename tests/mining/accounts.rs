//! `blocks`: its dates, totals and CSV. And what the demo says that a card would earn.

use crate::program::{Program, command, output, refused, state};
use crate::store::history;
use serde_json::{Value, json};
use tempfile::TempDir;

/// The last millisecond of 30 January 2100, and a day. Coins of then are still locked.
const EVE: u64 = 4_105_036_799_999;
const DAY: u64 = 86_400_000;

/// A state folder with five blocks, and the flag that names it.
fn five_blocks() -> (TempDir, String) {
    let (folder, flag) = state();
    std::fs::create_dir(folder.path().join("blocks")).unwrap();
    let blocks = [
        json!({"time": 1_000_000_000_000u64, "rig": "shed"}),
        json!({"time": EVE, "rig": "=1+1", "address": "nolgam1a…", "composer_reward": 31.0, "reward": 97.0}),
        json!({"time": EVE + 1, "rig": "shed", "address": "nolgam1a…", "reward": 63.9612}),
        json!({"time": EVE + DAY, "rig": "a, \"b\"", "fate": "rejected", "reason": "@late"}),
        json!({"time": EVE + 2 * DAY, "rig": "007", "network": "RegTest"}),
    ];
    for (height, differences) in blocks.into_iter().enumerate() {
        let hash = format!("{height:02}{}", "0a".repeat(39));
        let mut block = json!({
            "height": height, "hash": hash, "parent": hash, "reward": 64.0, "fate": "accepted",
            "network": "Main", "is_settled": true,
        });
        block
            .as_object_mut()
            .unwrap()
            .extend(differences.as_object().unwrap().clone());
        let file = folder.path().join(format!("blocks/{hash}.json"));
        std::fs::write(file, json!({"version": 1, "block": block}).to_string()).unwrap();
    }
    (folder, flag)
}

#[test]
fn totals_are_by_network_rig_and_address_with_what_is_locked_until_when() {
    let (_folder, state) = five_blocks();
    let text = output(&format!("blocks {state}"));
    let totals = "earned on main: 255.9612 coins
  224.9612 for guessing, and 31.0000 for composing
  by rig =1+1: 1 block, 97.0000 coins and 31.0000 for composing
  by rig shed: 2 blocks, 127.9612 coins
  to the node's address: 1 block, 64.0000 coins and 31.0000 for composing
  to nolgam1a…: 2 blocks, 160.9612 coins
  locked until 2103-01-31: 95.9806 coins

earned on regtest: 64.0000 coins
";
    assert!(text.contains(totals), "{text}");
    let all = history(&state);
    assert_eq!(all["earned"]["regtest"], 64.0);
    assert_eq!(
        all["totals"]["main"]["by_rig"]["=1+1"],
        json!({"blocks": 1, "guessed": 97.0, "composed": 31.0})
    );
    assert_eq!(all["blocks"][1]["locked_until"], "2103-01-31T17:16:47Z");
}

#[test]
fn a_range_of_days_includes_both_ends() {
    let (_folder, state) = five_blocks();
    for (range, heights) in [
        ("--to 2100-01-30", json!([0, 1])),
        ("--from 2100-01-31 --to 2100/01/31", json!([2, 3])),
        ("--since 2100-02-01", json!([4])),
    ] {
        let blocks = history(&format!("{state} {range}"))["blocks"].take();
        let listed = blocks
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["height"].clone());
        assert_eq!(Value::from_iter(listed), heights);
    }
    assert!(output(&format!("blocks {state} --from 2200-01-01")).contains("none of the 5"));
    for date in ["01/02/2026", "2026-02-30", "yesterday", "1969-12-31"] {
        refused(&format!("blocks {state} --from {date}"), "as in 2026-12-31");
    }
    refused(
        &format!("blocks {state} --from 2026-02-01 --to 2026-01-31"),
        "later than",
    );
}

#[test]
fn the_csv_keeps_text_as_text() {
    let (_folder, state) = five_blocks();
    let text = output(&format!("blocks --csv {state}"));
    let mut reader = csv::Reader::from_reader(text.strip_prefix('\u{feff}').unwrap().as_bytes());
    let titles = reader.headers().unwrap().clone();
    let rows = Vec::from_iter(reader.records().map(Result::unwrap));
    let column = |title| {
        let place = titles.iter().position(|it| it == title).unwrap();
        Vec::from_iter(rows.iter().map(|row| &row[place]))
    };
    assert_eq!(column("rig"), ["shed", "'=1+1", "shed", "a, \"b\"", "'007"]);
    assert_eq!(column("reason")[3], "'@late");
    assert_eq!(column("time_utc")[1], "2100-01-30 23:59:59");
    assert_eq!(
        column("earned")[1..4],
        ["128.00000000", "63.96120000", "0.00000000"]
    );
    assert_eq!(column("locked_until")[2..4], ["2103-01-31", ""]);
}

#[test]
fn a_miners_own_file_names_the_folder_and_one_that_is_not_there_is_warned_of() {
    let (folder, _) = five_blocks();
    let config = folder.path().join("relay.toml");
    let text = format!(
        "listen = '0.0.0.0:1'\r\njson = true\r\nState_Dir = {:?}\r\n",
        folder.path()
    );
    std::fs::write(&config, text).unwrap();
    assert!(output(&format!("blocks --config {}", config.display())).contains("earned on main"));

    let absent = folder.path().join("typo");
    let run = command(&format!("blocks --state-dir {}", absent.display()))
        .output()
        .unwrap();
    assert!(
        run.status.success() && String::from_utf8_lossy(&run.stderr).contains("does not exist")
    );
    assert!(!absent.exists());
}

#[test]
fn the_demo_sets_the_three_ways_side_by_side_with_their_profit() {
    let demo = "mine --demo -d cpu --seconds 1 --intensity 20 --difficulty 19.5T --price 2 --power-cost 0.25";
    let estimate =
        Program::start(&format!("{demo} --watts 500")).next("summary")["estimate"].take();
    assert_eq!(
        (&estimate["difficulty"], &estimate["power_cost_per_day"]),
        (&json!(1.95e13), &json!(3.0))
    );
    let guessing = estimate["coins_per_day"].as_f64().unwrap();
    for (place, name, factor) in [
        (0, "joining", 8.0),
        (1, "guessing", 1.0),
        (2, "composing", 16.0),
    ] {
        let way = &estimate["ways"][place];
        assert_eq!(way["name"], name);
        assert!(
            (way["profit_per_day"].as_f64().unwrap() - (2.0 * factor * guessing - 3.0)).abs()
                < 1e-9
        );
    }
    let text = output(demo);
    assert!(
        text.contains("income a day")
            && text.contains("give --watts")
            && !text.contains("profit a day")
    );
    refused("mine --demo --price 0,25", "a point for decimals");
    refused("mine --price 2", "--price is only for --demo");
}
