//! Rules for the source that its text shows: the names of types, and what must not be in it.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

/// The two libraries and the two programs.
const FOLDERS: [&str; 4] = [
    "src",
    "src/bin/tip5-gpu",
    "prover/src",
    "prover/src/bin/tip5-prover",
];

/// A folder's files, by their paths below it, each with its code and no comment lines.
fn sources_in(folder: &str) -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let mut paths = vec![root.clone()];
    let mut sources = Vec::new();
    while let Some(path) = paths.pop() {
        if path.is_dir() && !path.ends_with("bin") {
            paths.extend(path.read_dir().unwrap().map(|it| it.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.lines().filter(|it| !it.trim().starts_with("//"));
            let code = Vec::from_iter(code).join("\n");
            sources.push((path.strip_prefix(&root).unwrap().into(), code));
        }
    }
    assert!(sources.len() > 10);
    sources
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
}

#[test]
fn the_library_names_no_flag_and_takes_nothing_from_the_tests() {
    for (path, code) in sources_in("src")
        .iter()
        .filter(|(path, _)| path != "flags.rs")
    {
        let after_dashes = code.split("--").skip(1);
        let flags = after_dashes.filter(|rest| rest.starts_with(char::is_alphabetic));
        assert_eq!(flags.count(), 0, "{path:?} names a flag");
        assert!(!code.contains("tests/"), "{path:?} reaches into the tests");
    }
}

#[test]
fn nothing_but_a_whole_module_is_compiled_only_for_tests() {
    let mut modules = 0;
    for folder in FOLDERS {
        for (path, code) in sources_in(folder) {
            for after in code.split("cfg(test)").skip(1) {
                let item = after.lines().nth(1).unwrap();
                assert!(words(item).any(|it| it == "mod"), "{path:?}: {item}");
                modules += 1;
            }
            for condition in [
                "cfg!(test",
                "not(test",
                "any(test",
                "all(test",
                "cfg_attr(test",
            ] {
                assert!(!code.contains(condition), "{path:?} has {condition}");
            }
        }
    }
    assert!(modules > 10);
}

/// The structs, enums, traits and aliases that a file declares outside its test module.
fn declared_types(code: &str) -> BTreeSet<&str> {
    let outside_tests = code.split("mod tests {").next().unwrap();
    let mut names = BTreeSet::new();
    for line in outside_tests.lines() {
        // An indented `type` belongs to a trait or to its implementation.
        let may_be_alias = !line.starts_with(' ');
        let words = Vec::from_iter(words(line));
        for pair in words.windows(2) {
            let is_keyword = ["struct", "enum", "trait"].contains(&pair[0])
                || (pair[0] == "type" && may_be_alias);
            if is_keyword && pair[1].starts_with(char::is_uppercase) {
                names.insert(pair[1]);
            }
        }
    }
    names
}

#[test]
fn no_two_types_share_a_name_in_either_package_or_program() {
    // Each library has these in its public interface, where a name cannot change.
    let in_both_libraries = ["Error", "Progress", "Result"];
    let mut declared = HashMap::new();
    let mut clashes = Vec::new();
    for folder in FOLDERS {
        for (path, code) in sources_in(folder) {
            let path = Path::new(folder).join(path);
            for name in declared_types(&code) {
                let other = declared.insert(name.to_owned(), path.clone());
                let is_allowed =
                    in_both_libraries.contains(&name) && path.starts_with("prover/src");
                if let Some(other) = other.filter(|_| !is_allowed) {
                    clashes.push(format!("{name} is in {path:?} and in {other:?}"));
                }
            }
        }
    }
    assert_eq!(clashes, [""; 0]);
    for name in ["Hasher", "MineArgs", "Prover", "ServeArgs", "Result"] {
        assert!(declared.contains_key(name), "{name}");
    }
}
