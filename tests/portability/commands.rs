//! `shader` and `self-test --report`, through the real program.

use assert_cmd::cargo::cargo_bin_cmd;

fn output(arguments: &str) -> Vec<u8> {
    let run = cargo_bin_cmd!("tip5-gpu")
        .args(arguments.split(' '))
        .assert();
    run.success().get_output().stdout.clone()
}

fn text(arguments: &str) -> String {
    String::from_utf8(output(arguments)).unwrap()
}

#[test]
fn shader_prints_each_language() {
    assert!(text("shader --kernel u32").contains("@compute"));
    assert!(text("shader --kernel u64 --lang MSL").contains("<metal_stdlib>"));
    assert!(text("shader --kernel u64 --lang hlsl").contains("uint64_t"));
    assert!(text("shader --kernel u32 --lang glsl").starts_with("#version 310 es"));
    assert!(output("shader --kernel u64-f64 --lang spirv").starts_with(b"\x03\x02\x23\x07"));
}

#[test]
fn shader_lists_what_the_flags_allow() {
    assert!(text("shader --list").contains("u64-f64 search\n"));
    let portable = text("shader --list --without int64,f64");
    assert!(portable.contains("u32 search\n") && !portable.contains("u64"));
}

#[test]
fn shader_says_what_is_wrong_and_what_there_is() {
    for (arguments, expected) in [
        ("shader", "name a kernel with --kernel: u64-f64"),
        ("shader --kernel u16", "no kernel \"u16\""),
        (
            "shader --kernel u64-f32 --without int64",
            "no kernel \"u64-f32\" with these features",
        ),
        (
            "shader --kernel u32 --entry mine",
            "no entry point \"mine\"; there are: search",
        ),
        ("shader --kernel u64-f64 --lang msl", "needs SHADER_F64"),
    ] {
        let run = cargo_bin_cmd!("tip5-gpu")
            .args(arguments.split(' '))
            .assert();
        let stderr = run.failure().stdout("").get_output().stderr.clone();
        let stderr = String::from_utf8(stderr).unwrap();
        assert!(stderr.contains(expected), "{arguments}: {stderr}");
    }
}

#[test]
fn self_test_takes_the_cpu() {
    let report = text("self-test --device cpu");
    assert!(report.starts_with("CPU\n") && report.ends_with("  portable   ok\n"));
    // Version 0.1 had this one CPU kernel.
    let flags = "self-test --device cpu --kernel reference";
    assert_eq!(text(flags), "CPU\n  reference  ok\n");
}

#[test]
fn the_report_has_what_a_bug_report_needs() {
    let report = text("self-test --report --device 0 --kernel u32");
    let manifest = include_str!("../../Cargo.toml");
    let wgpu = manifest
        .lines()
        .find_map(|line| line.strip_prefix("wgpu = "))
        .unwrap();
    let wgpu = format!("wgpu {},", wgpu.trim_matches('"'));
    let version = concat!("tip5-gpu ", env!("CARGO_PKG_VERSION"));
    for expected in [
        version,
        &wgpu,
        "adapter",
        "driver",
        "int64",
        "ok, search compiled",
        "/s",
    ] {
        assert!(report.contains(expected), "no {expected:?} in:\n{report}");
    }
}

#[test]
fn the_version_names_the_commit_in_a_checkout() {
    let mut git = std::process::Command::new("git");
    git.args(["rev-parse", "--short", "HEAD"]);
    let head = git.output().ok().filter(|it| it.status.success());
    let commit = head.map_or(String::new(), |it| {
        format!(" ({})", String::from_utf8_lossy(&it.stdout).trim())
    });
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(text("--version"), format!("tip5-gpu {version}{commit}\n"));
}

#[test]
fn completions_and_man_pages_have_the_flags() {
    for shell in ["bash", "ZSH", "fish", "powershell"] {
        assert!(text(&format!("completions {shell}")).contains("max-temp"));
    }
    let folder = tempfile::tempdir().unwrap();
    let pages = folder.path().join("man1");
    let mut program = cargo_bin_cmd!("tip5-gpu");
    program.arg("man-pages").arg(&pages).assert().success();
    let page = |name: &str| std::fs::read_to_string(pages.join(name)).unwrap();
    assert!(page("tip5-gpu.1").contains(r"tip5\-gpu\-relay"));
    assert!(page("tip5-gpu-mine.1").contains(r"\-\-max\-temp"));
    assert!(!page("tip5-gpu-mine.1").contains(r"\-\-timer"));

    let mut program = cargo_bin_cmd!("tip5-gpu");
    let into_a_file = program.arg("man-pages").arg(pages.join("tip5-gpu.1"));
    let log = into_a_file.assert().code(1).get_output().stderr.clone();
    assert!(
        String::from_utf8(log)
            .unwrap()
            .contains("cannot write man pages")
    );
}
