//! The flags, and `bench`.

use crate::harness::{command, run, run_command};
use serde_json::Value;
use std::time::Instant;

#[test]
fn bench_times_each_stage_beside_the_stock_prover() {
    let start = Instant::now();
    let flags = "bench --device 0 --without f64 --log2-height 10 --further 2 --json";
    let run = run(flags, "");
    let elapsed = start.elapsed().as_secs_f64();
    assert_eq!(run.code, Some(0), "{}", run.log);
    let report: Value = serde_json::from_slice(&run.stdout).unwrap();
    assert_eq!(report["log2_height"], 10);
    assert!(run.log.contains(&format!("on {}", report["device"])));

    let stages = report["stages"].as_array().unwrap();
    let names = Vec::from_iter(stages.iter().map(|it| it["name"].as_str().unwrap()));
    assert_eq!(names.len(), 11, "{names:?}");
    assert_eq!(
        [names[0], names[6], names[10]],
        ["running the program", "quotient", "verification"]
    );
    let [ours, theirs] = ["seconds", "stock_seconds"].map(|key| report[key].as_f64().unwrap());
    let further = report["further_seconds"].as_f64().unwrap();
    assert!(ours > 0.0 && theirs > 0.0 && further > 0.0);
    assert!(ours + theirs + 2.0 * further < elapsed);
    // That of the stock prover's proof, and of the last release's.
    assert_eq!(
        report["proof_hash"],
        "fb02cb08f402e2d13328251f5368587d6ec5590d8fe194b3e7c2a811cdf9a7aa20342399d661f561"
    );
}

#[test]
fn a_bad_flag_is_one_line_that_a_node_logs() {
    for (flags, cause) in [
        ("--memory 0", "invalid value '0' for '--memory <GIB>'"),
        ("--memory nan", "invalid value"),
        ("--memory 14GB", "such as 14 or 7.5"),
        ("--device first", "a PCI address"),
        ("--fallback gpu", "cpu, none"),
        ("--patience 0", "invalid value"),
        ("--memroy 7", "'--memory'"),
        ("bench --log2-height 24", "invalid value"),
        ("bench --further 0", "invalid value"),
        ("serve --block-program df05", "hex digits"),
    ] {
        let mut command = command(flags);
        command.env("RUST_LOG", "off");
        let run = run_command(command, "");
        assert_eq!(run.fails(2, cause).log.lines().count(), 1);
    }
    let help = run("--help", "");
    assert_eq!((help.code, &*help.log), (Some(0), ""));
    assert!(
        String::from_utf8(help.stdout)
            .unwrap()
            .contains("--fallback")
    );
}

#[test]
fn it_describes_itself() {
    let printed = |flags| String::from_utf8(run(flags, "").stdout).unwrap();
    assert!(printed("--version").starts_with(concat!("tip5-prover ", env!("CARGO_PKG_VERSION"))));
    assert!(printed("completions bash").contains("--fallback"));
    let folder = tempfile::tempdir().unwrap();
    let mut writer = command("man-pages");
    writer.arg(folder.path());
    assert_eq!(run_command(writer, "").code, Some(0));
    assert!(folder.path().join("tip5-prover-serve.1").exists());
}
