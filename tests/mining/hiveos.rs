//! The HiveOS package, unpacked and run as HiveOS runs it. It needs bash, curl and jq.

use crate::program::{DATA, PROGRAM, Program, RECEIVER};
use crate::script::{EASY, IMPOSSIBLE, Script, until};
use serde_json::{Value, json};
use std::process::Command;

#[test]
fn the_package_is_configured_mines_and_reports() {
    let node = Script::start(EASY);
    node.world().difficulty = IMPOSSIBLE;
    let address = std::fs::read_to_string(format!("{DATA}/template-address.txt")).unwrap();
    let flag = format!("--address {address} --token a\"b\\$c");
    let (_relay, url) = Program::relay(&node.place, &flag);
    let folder = tempfile::tempdir().unwrap();
    let bash = |script: &str| {
        let mut bash = Command::new("bash");
        bash.args(["-ec", script]).current_dir(&folder);
        bash.env("SOURCE", env!("CARGO_MANIFEST_DIR"))
            .env("PROGRAM", PROGRAM);
        bash.env("CUSTOM_LOG_BASENAME", folder.path().join("log/tip5-gpu"));
        bash.env("TIP5_API", "127.0.0.1:0");
        bash
    };
    let install = r#"tar xzf "$("$SOURCE/packaging/hiveos/package" "$PROGRAM" .)"
        . tip5-gpu/h-manifest.conf
        . tip5-gpu/h-config.sh"#;
    let mut install = bash(install);
    install.env("CUSTOM_URL", url.replace("http://", ""));
    install.env("CUSTOM_TEMPLATE", format!("{}.rig7", address.trim()));
    install.env("CUSTOM_PASS", "a\"b\\$c");
    let needs_gpu = || {
        let config = std::fs::read_to_string(folder.path().join("tip5-gpu/tip5-gpu.toml"));
        config.unwrap().contains("require-gpu = true")
    };
    assert!(install.status().unwrap().success() && needs_gpu());
    install.env("CUSTOM_USER_CONFIG", "--device cpu\n--intensity 20 --json");
    assert!(install.status().unwrap().success());

    let stats = |api: &str| {
        let mut bash = bash(r#". tip5-gpu/h-stats.sh; echo "[$khs, $stats]""#);
        let output = bash.env("TIP5_API", api).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    let mut miner = Program::spawn(&mut bash("exec tip5-gpu/h-run.sh"));
    let api = miner
        .summary_row("api")
        .replace("http://", "")
        .replace("/status", "");
    miner.block("accepted");
    let receiver = node.world().tip().header["guesser_receiver_data"].clone();
    assert_eq!(receiver["receiver_digest"], RECEIVER);
    until(|| stats(&api)[0].as_f64().unwrap() > 0.0);
    let [khs, now] = [0, 1].map(|index| stats(&api)[index].take());
    assert!(khs.is_f64() && now["hs"][0].is_f64(), "{now}");
    assert_eq!(
        (&now["hs_units"], &now["ar"]),
        (&json!("khs"), &json!([1, 0]))
    );
    assert_eq!(now["ver"], env!("CARGO_PKG_VERSION"));

    miner.stop();
    let log = std::fs::read_to_string(folder.path().join("log/tip5-gpu.log")).unwrap();
    assert!(log.contains("accepted"));
    assert_eq!(stats(&Script::absent(EASY).place), json!([0, null]));
}
