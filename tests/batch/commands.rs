//! `hash`, `merkle` and their benchmarks, through the real program.

use crate::fixtures::{digests, nodes};
use crate::vectors::{Hash, VECTORS};
use std::fmt::Display;
use tip5_gpu::{Element, Params};

const GPU: &str = "--device 0 --kernel u32";
const CPU: &str = "--device cpu";

/// Whether it succeeded, its stdout and its stderr.
fn run(arguments: &str, input: impl Into<Vec<u8>>) -> (bool, String, String) {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_tip5-gpu"));
    let output = command
        .args(arguments.split(' '))
        .write_stdin(input)
        .output()
        .unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.success(), stdout, stderr)
}

fn prints(arguments: &str, input: impl Into<Vec<u8>>, expected: &str) {
    let (succeeded, stdout, stderr) = run(arguments, input);
    assert!(succeeded, "{arguments}: {stderr}");
    assert!(stdout == expected, "{arguments} printed {stdout:.500}");
}

fn lines<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}

#[test]
fn every_mode_passes_its_vectors() {
    let hashes = |cases: &[Hash]| {
        let input = lines(cases.iter().map(|case| format!("{:?}", case.input)));
        (input, lines(cases.iter().map(|case| case.digest)))
    };
    let spaced = |lanes: [u64; 16]| lanes.map(|lane| lane.to_string()).join(" ");
    let permutations = (
        lines(VECTORS.permute.iter().map(|case| spaced(case.input))),
        lines(VECTORS.permute.iter().map(|case| spaced(case.output))),
    );
    let tree = VECTORS.merkle_root.last().unwrap();
    for (command, (input, expected)) in [
        ("hash", hashes(&VECTORS.hash_varlen)),
        (
            "hash --params nockchain",
            hashes(&VECTORS.nockchain_hash_varlen),
        ),
        ("hash --mode pair", hashes(&VECTORS.hash_10)),
        ("hash --mode permute -", permutations),
        ("merkle", (lines(&tree.leaves), lines([tree.digest]))),
    ] {
        for device in [GPU, CPU] {
            prints(&format!("{command} {device}"), &*input, &expected);
        }
    }
}

#[test]
fn untidy_files_read_as_clean_ones() {
    let hash = |values: &[u64]| {
        Params::NEPTUNE.hash_varlen(&Vec::from_iter(values.iter().copied().map(Element::new)))
    };
    let (left, right) = (hash(&[1, 2, 3]), hash(&[]));
    for input in [
        "1 2 3\n[]\n",
        "\u{feff}1,2,3\r\n\r\n[ ]",
        "\n \t\n1;2;3;;\n;;;\n()\n\n",
        "1\t2\t3\n[],\n",
        "  1, 2;\t3\n[]",
        "[1, 2, 3],\n[]\n",
        "\"1\",\"2\",\"3\"\n\"[]\"\n",
    ] {
        prints(&format!("hash {CPU}"), input, &lines([left, right]));
    }
    let (root, upper) = (
        lines([Params::NEPTUNE.hash_pair(left, right)]),
        left.to_string().to_uppercase(),
    );
    let text = format!("\u{feff}0x{upper},\r\n\r\n[\"{right}\"]\r\n");
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    prints(&format!("merkle {CPU}"), text, &root);
    prints(&format!("merkle {CPU}"), utf16, &root);
    prints(
        &format!("hash --mode pair {CPU}"),
        format!("0X{upper};{right}"),
        &root,
    );
}

#[test]
fn a_bad_line_is_named_with_its_cause() {
    let leaf = tip5_gpu::Digest::MAX;
    for (command, input, cause) in [
        (
            "hash",
            "a,b\n1,2\n".into(),
            "line 1: field 1: \"a\" is not a field",
        ),
        (
            "hash",
            "1\n\n2 18446744069414584321".into(),
            "line 3: field 2: 1844",
        ),
        ("hash", "1 -2".into(), "line 1: field 2: \"-2\""),
        ("hash", ",2,3".into(), "empty cell before field 1"),
        ("hash", "7,\"1,000\"".into(), "\"1,000\" may be one number"),
        ("hash", "7;12 000 000".into(), "\"12 000 000\" may be one"),
        ("hash", "1,,3".into(), "line 1: it has an empty cell"),
        ("hash", "1\t\t3".into(), "empty cell before field 2"),
        (
            "hash",
            "1\t2\n\t2\t3".into(),
            "line 2: it has an empty cell",
        ),
        ("hash", "[1,\n2]".into(), "line 1: its brackets"),
        ("hash", "1\r2\r".into(), "line 1: it has a carriage return"),
        ("hash", "1 ".repeat(33 << 20), "line 1: it is longer than"),
        (
            "hash --mode pair",
            "1 2".into(),
            "line 1: this mode takes 10",
        ),
        (
            "hash --mode permute",
            "[]".into(),
            "takes 16 elements, not 0",
        ),
        (
            "hash no-such-file",
            String::new(),
            "cannot open \"no-such-file\"",
        ),
        (
            "merkle",
            format!("leaf\n{leaf}"),
            "line 1: \"leaf\" is not a digest",
        ),
        (
            "merkle",
            format!("{leaf}\nabcd"),
            "line 2: \"abcd\" is not a digest",
        ),
        (
            "merkle",
            format!("{leaf} {leaf}"),
            "line 1: expected one hex digest",
        ),
        ("merkle", lines([leaf; 3]), "line 3 with 3 leaves"),
        ("merkle", String::new(), "with 0 leaves"),
    ] {
        let (succeeded, _, stderr) = run(&format!("{command} {CPU}"), input);
        assert!(
            !succeeded && stderr.contains(cause),
            "{stderr:?} should say {cause:?}"
        );
    }
}

#[test]
fn the_lines_before_a_bad_one_are_printed_across_batches() {
    let hash = |value: u64| Params::NEPTUNE.hash_varlen(&[Element::new(value)]);
    let (succeeded, stdout, stderr) = run(&format!("hash {CPU}"), lines(0..70_000) + "x\n1\n");
    assert!(!succeeded && stderr.contains("line 70001"), "{stderr}");
    assert!(stdout == lines((0..70_000).map(hash)));
}

#[test]
fn a_file_of_more_leaves_than_are_held_at_once() {
    let leafs = digests(1, 1 << 19);
    let input = lines(leafs.iter().map(|leaf| leaf.to_hex()));
    prints(
        &format!("merkle {GPU}"),
        input,
        &lines([nodes(&leafs)[1].to_hex()]),
    );
}

#[test]
fn the_batch_workloads_report_a_rate_beside_twenty_firsts() {
    for workload in ["rows", "merkle"] {
        let arguments = format!("bench --json --seconds 0.01 --workload {workload} {GPU}");
        let (succeeded, stdout, stderr) = run(&arguments, "");
        assert!(succeeded, "{stderr}");
        let parse = |line| serde_json::from_str::<serde_json::Value>(line).unwrap();
        let rows: Vec<_> = stdout.lines().map(parse).collect();
        assert_eq!(rows.len(), 2);
        for (row, kernel) in rows.iter().zip(["twenty-first", "u32"]) {
            assert_eq!(
                (&row["kernel"], &row["workload"]),
                (&kernel.into(), &workload.into())
            );
            assert!(row["per_second"].as_f64().unwrap() > 0.0);
        }
    }
}
