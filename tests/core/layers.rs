//! The library's source keeps to the layers that `docs/architecture.md` draws, and the program's has
//! no circle of imports.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

/// The library's files, by their paths below `src`.
fn sources() -> Vec<(PathBuf, String)> {
    sources_in("src")
}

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

/// Each module's row in the page's table, counted from the top.
fn rows() -> HashMap<&'static str, usize> {
    let page = include_str!("../../docs/architecture.md").lines();
    let cells = page.filter_map(|line| line.strip_prefix("| `src/")?.split('|').next());
    let row = |(row, cell)| words(cell).map(move |module| (module, row));
    cells.enumerate().flat_map(row).collect()
}

/// The module behind each name that the crate's root exports.
fn exports() -> HashMap<&'static str, &'static str> {
    let uses = include_str!("../../src/lib.rs").split("pub use ").skip(1);
    let names = |item: &'static str| {
        let mut path = words(item.split(';').next().unwrap());
        let module = path.next().unwrap();
        path.map(move |name| (name, module))
    };
    uses.flat_map(names).collect()
}

/// How many times a file must write `super::` to reach the folder that its path starts from.
fn depth(path: &Path) -> usize {
    path.iter().count() - usize::from(path.ends_with("mod.rs"))
}

/// The first name of each path that starts at the crate's root, in a file this deep.
fn imports(code: &str, depth: usize) -> Vec<&str> {
    let to_root = "super::".repeat(depth);
    // In a file's own test module, `super` is the file.
    let outside_tests = code.split("mod tests {").next().unwrap();
    let paths = (code.split("crate::").skip(1)).chain(outside_tests.split(&to_root).skip(1));
    let first_names = |path| match str::strip_prefix(path, '{') {
        Some(group) => Vec::from_iter(group.split(';').next().unwrap().split(',')),
        None => vec![path],
    };
    paths
        .flat_map(first_names)
        .filter_map(|it| words(it).next())
        .collect()
}

/// The modules that this file takes from its own row or from one above it.
fn upward_imports(path: &Path, code: &str) -> Vec<String> {
    let (rows, exports) = (rows(), exports());
    let own = words(path.to_str().unwrap()).next().unwrap();
    let row = |module: &str| {
        *rows
            .get(module)
            .unwrap_or_else(|| panic!("{module} has no row"))
    };
    let modules =
        imports(code, depth(path))
            .into_iter()
            .map(|name| match rows.contains_key(name) {
                true => name,
                false => exports.get(name).unwrap_or(&own),
            });
    let is_upward = |module: &&str| *module != own && row(module) <= row(own);
    modules.filter(is_upward).map(String::from).collect()
}

#[test]
fn no_import_points_up() {
    for (path, code) in sources().iter().filter(|(path, _)| path != "lib.rs") {
        assert!(
            rows().contains_key(words(path.to_str().unwrap()).next().unwrap()),
            "{path:?}"
        );
        assert_eq!(upward_imports(path, code), [""; 0], "in {path:?}");
    }
}

#[test]
fn every_way_to_write_an_upward_import_is_seen() {
    for (path, code, module) in [
        ("kernel/mod.rs", "use crate::gpu::Gpu;", "gpu"),
        ("gpu/pass.rs", "use crate::{Error,\n Hasher};", "hasher"),
        ("gpu/pass.rs", "let _ = crate::tune(options);", "engine"),
        ("gpu/pass.rs", "use super::super::cpu::CpuKernel;", "cpu"),
        ("options.rs", "use super::engine::cache;", "engine"),
    ] {
        assert_eq!(upward_imports(path.as_ref(), code), [module], "{code}");
    }
}

/// The modules of these files that are in a circle of imports, or that import from one.
fn tangled_modules(files: &[(PathBuf, String)]) -> Vec<String> {
    let mut imported = BTreeMap::<String, BTreeSet<String>>::new();
    for (path, code) in files.iter().filter(|(path, _)| path != "mod.rs") {
        let own = words(path.to_str().unwrap()).next().unwrap();
        let code = code.replace("crate::mining::", "crate::");
        let others = imports(&code, depth(path))
            .into_iter()
            .filter(|it| *it != own);
        imported
            .entry(own.into())
            .or_default()
            .extend(others.map(String::from));
    }
    // Take away a module that imports none of those that are left, for as long as there is one.
    loop {
        let is_free = |uses: &BTreeSet<String>| !uses.iter().any(|it| imported.contains_key(it));
        let Some((free, _)) = imported.iter().find(|(_, uses)| is_free(uses)) else {
            return imported.into_keys().collect();
        };
        imported.remove(&free.clone());
    }
}

#[test]
fn the_mining_commands_have_no_circle_of_imports() {
    let mut files = sources_in("src/bin/tip5-gpu/mining");
    assert_eq!(tangled_modules(&files), [""; 0]);
    for upward in [
        "use super::{figures, mine};",
        "use crate::mining::api::Api;",
    ] {
        files.push(("words.rs".into(), upward.to_owned()));
        assert!(tangled_modules(&files).contains(&"words".to_owned()));
        files.pop();
    }
}

#[test]
fn the_library_names_no_flag_and_takes_nothing_from_the_tests() {
    for (path, code) in sources().iter().filter(|(path, _)| path != "flags.rs") {
        let after_dashes = code.split("--").skip(1);
        let flags = after_dashes.filter(|rest| rest.starts_with(char::is_alphabetic));
        assert_eq!(flags.count(), 0, "{path:?} names a flag");
        assert!(!code.contains("tests/"), "{path:?} reaches into the tests");
    }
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
    for folder in [
        "src",
        "src/bin/tip5-gpu",
        "prover/src",
        "prover/src/bin/tip5-prover",
    ] {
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
