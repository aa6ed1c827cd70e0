//! The HiveOS package, unpacked and run as HiveOS runs it. It needs bash, curl and jq.
//! `scripts/check-packages` runs these tests again with the versions that Ubuntu 18.04 has.

use crate::program::{DATA, PROGRAM, Program, RECEIVER};
use crate::script::{EASY, IMPOSSIBLE, Script, until};
use serde_json::{Value, json};
use std::process::Command;

/// The package in a folder of its own.
struct Installed(tempfile::TempDir);

impl Installed {
    fn new() -> Self {
        let installed = Self(tempfile::tempdir().unwrap());
        let unpack = r#"tar xzf "$("$SOURCE/packaging/hiveos/package" "$PROGRAM" .)""#;
        assert!(installed.bash(unpack).status().unwrap().success());
        installed
    }

    fn bash(&self, script: &str) -> Command {
        let mut bash = Command::new("bash");
        bash.args(["-ec", script]).current_dir(&self.0);
        bash.envs([("SOURCE", env!("CARGO_MANIFEST_DIR")), ("PROGRAM", PROGRAM)]);
        bash.env("CUSTOM_LOG_BASENAME", self.0.path().join("log/tip5-gpu"));
        bash
    }

    /// Fills in the flight sheet, and returns the configuration that comes of it.
    fn configure(&self, url: &str, template: &str, flags: &str) -> String {
        let mut bash = self.bash(". tip5-gpu/h-config.sh; cat tip5-gpu/tip5-gpu.toml");
        bash.envs([("CUSTOM_URL", url), ("CUSTOM_TEMPLATE", template)]);
        bash.envs([("CUSTOM_PASS", "a\"b\\$c"), ("CUSTOM_USER_CONFIG", flags)]);
        let output = bash.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn stats(&self) -> Value {
        let output = self
            .bash(r#". tip5-gpu/h-stats.sh; echo "[$khs, $stats]""#)
            .output();
        serde_json::from_slice(&output.unwrap().stdout).unwrap()
    }
}

#[test]
fn a_flight_sheet_may_have_an_address_a_worker_or_both() {
    let package = Installed::new();
    for (template, address, worker) in [
        ("nolgam1qq.rig.7", Some("nolgam1qq"), Some("rig.7")),
        ("nolgam1qq", Some("nolgam1qq"), None),
        ("rig7", None, Some("rig7")),
        (".rig7", None, Some("rig7")),
        ("", None, None),
    ] {
        let config: toml::Table = package.configure("relay:1", template, "").parse().unwrap();
        let text = |key| config.get(key).and_then(toml::Value::as_str);
        assert_eq!([text("address"), text("worker")], [address, worker]);
        assert_eq!(config["require-gpu"].as_bool(), Some(true));
    }
}

#[test]
fn a_flag_of_the_flight_sheet_replaces_its_key() {
    let package = Installed::new();
    for (flags, api, needs_gpu) in [
        ("", "127.0.0.1:9788", true),
        ("--api 7 --device 0", "7", true),
        ("--json\n--api=7 -d 'CPU'", "7", false),
        ("--on-event 'echo --api 7 -d cpu'", "127.0.0.1:9788", true),
    ] {
        let config: toml::Table = package.configure("relay:1", "", flags).parse().unwrap();
        assert_eq!(config["api"].as_str(), Some(api), "{flags}");
        assert_eq!(config["require-gpu"].as_bool(), Some(needs_gpu), "{flags}");
    }
}

#[test]
fn the_package_is_configured_mines_and_reports() {
    let node = Script::start(EASY);
    node.world().difficulty = IMPOSSIBLE;
    let address = std::fs::read_to_string(format!("{DATA}/template-address.txt")).unwrap();
    let flag = format!("--address {address} --token a\"b\\$c");
    let (_relay, url) = Program::relay(&node.place, &flag);
    let (package, template) = (Installed::new(), format!("{}.rig7", address.trim()));
    let configure = |api: &str| {
        let flags = format!("--device \"cpu\"\n--intensity 20 --json --api {api}");
        package.configure(&url.replace("http://", ""), &template, &flags);
    };
    configure("0");
    let mut miner = Program::spawn(&mut package.bash("exec tip5-gpu/h-run.sh"));
    // Only now is the port known.
    configure(
        miner
            .summary_row("dashboard")
            .rsplit(':')
            .next()
            .unwrap()
            .trim_end_matches('/'),
    );
    assert_eq!(miner.next("found")["rig"], "rig7");
    miner.block("accepted");
    let receiver = node.world().tip().header["guesser_receiver_data"].clone();
    assert_eq!(receiver["receiver_digest"], RECEIVER);
    until(|| package.stats()[0].as_f64().unwrap() > 0.0);
    let [khs, now] = [0, 1].map(|index| package.stats()[index].take());
    assert!(khs.is_number() && now["hs"][0].is_number(), "{now}");
    assert_eq!(
        (&now["hs_units"], &now["ar"]),
        (&json!("khs"), &json!([1, 0]))
    );
    assert_eq!(now["ver"], env!("CARGO_PKG_VERSION"));

    miner.stop();
    let log = std::fs::read_to_string(package.0.path().join("log/tip5-gpu.log")).unwrap();
    assert!(log.contains("accepted"));
    let absent = Script::absent(EASY);
    configure(&absent.place);
    assert_eq!(package.stats(), json!([0, null]));
}

#[test]
fn the_watchdog_is_not_told_of_a_spell_with_no_puzzle() {
    let (node, package) = (Script::start(IMPOSSIBLE), Installed::new());
    node.world().proposal = None;
    let mut miner = Program::mine(&node.place, "--api 0");
    let api = miner
        .summary_row("dashboard")
        .replace("http://", "")
        .replace('/', "");
    package.configure("relay:1", "", &format!("--api={api}"));
    until(|| package.stats()[0].as_f64().unwrap() > 0.0);
}
