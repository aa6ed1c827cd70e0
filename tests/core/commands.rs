//! `devices`, `self-test`, `tune` and `bench`, through the real program.

use assert_cmd::Command;
use serde_json::Value;

fn program(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tip5-gpu"));
    command.args(arguments.split(' '));
    command
}

fn output(arguments: &str) -> String {
    String::from_utf8(
        program(arguments)
            .assert()
            .success()
            .get_output()
            .stdout
            .clone(),
    )
    .unwrap()
}

#[test]
fn devices_lists_the_kernels_that_the_features_allow() {
    let devices: Value =
        serde_json::from_str(&output("devices --json --without int64,f64")).unwrap();
    assert_eq!(devices[0]["index"], 0);
    assert!(devices[0]["name"].is_string() && devices[0]["backend"].is_string());
    assert_eq!(
        devices[0]["kernels"],
        serde_json::json!(["u32-f32", "u32-mul24", "u32"])
    );
}

#[test]
fn self_test_and_tune_report_each_kernel() {
    let report = output("self-test --device 0 --without int64");
    assert_eq!(
        report.lines().filter(|line| line.ends_with(" ok")).count(),
        3,
        "{report}"
    );
    let table = output("tune --device 0 --kernel u32-f32");
    assert!(
        table
            .lines()
            .filter(|line| line.contains("u32-f32") && line.ends_with("/s"))
            .count()
            >= 3,
        "{table}"
    );
}

#[test]
fn every_released_kernels_name_still_works() {
    for kernel in ["u64-f32", "u64", "u32-f32", "u32", "u64-x16"] {
        let report = output(&format!("self-test --device 0 --kernel {kernel}"));
        assert!(report.lines().any(|line| line.ends_with(" ok")), "{report}");
    }
}

#[test]
fn bench_prints_a_line_for_the_peer_and_each_kernel() {
    for (workload, flag, kernel) in [
        ("guess", "--kernel u32", "u32"),
        ("guess-many", "--kernel u32", "u32"),
        ("guess-proofs", "--kernel u32", "u32"),
        ("guess-proofs", "--kernel portable", "portable"),
        ("guess-plain", "--kernel portable", "portable"),
        ("kernel-mast", "--device cpu --kernel portable", "portable"),
        ("permute", "--kernel portable", "portable"),
    ] {
        let lines = output(&format!(
            "bench --json --seconds 0.01 --workload {workload} {flag}"
        ));
        let rows: Vec<Value> = lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        assert_eq!(
            [&rows[0]["kernel"], &rows[1]["kernel"]],
            ["twenty-first", kernel]
        );
        for row in rows {
            assert!(row["device"].is_string() && row["workload"] == workload);
            assert!(row["per_second"].as_f64().unwrap() > 0.0);
        }
    }
}

#[test]
fn a_choice_that_cannot_be_met_is_an_error() {
    let absent = if cfg!(target_os = "macos") {
        "dx12"
    } else {
        "metal"
    };
    for (arguments, cause) in [
        ("bench --device 99", "no device 99"),
        ("bench --device gpu", "expected a number"),
        ("bench --device 0,0", "twice"),
        ("bench --kernel fast", "no kernel \"fast\""),
        (
            "bench --kernel u64-f32 --without int64",
            "no kernel \"u64-f32\"",
        ),
        ("bench --device cpu --kernel u32", "no kernel \"u32\""),
        (&format!("bench --backend {absent}"), "device was found"),
        ("bench --seconds NaN", "more than 0"),
        ("tune --device cpu", "nothing to tune"),
    ] {
        let failure = program(arguments).assert().failure().stdout("");
        let message = String::from_utf8_lossy(&failure.get_output().stderr);
        assert!(message.contains(cause), "{arguments}: {message}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_driver_the_cpu_stands_in_and_says_so() {
    let mut command = program("bench --seconds 0.01");
    for variable in [
        "VK_ICD_FILENAMES",
        "VK_DRIVER_FILES",
        "__EGL_VENDOR_LIBRARY_FILENAMES",
    ] {
        command.env(variable, "none.json");
    }
    let success = command.assert().success();
    assert!(String::from_utf8_lossy(&success.get_output().stdout).contains("portable"));
    assert!(
        String::from_utf8_lossy(&success.get_output().stderr).contains("install a Vulkan driver")
    );
}
