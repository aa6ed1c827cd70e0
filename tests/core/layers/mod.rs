//! Both libraries and both programs keep to the layers that the docs draw, and have no circle of
//! imports at any depth.

mod imports;

use imports::Crate;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The root file of each library and program.
const ROOTS: [&str; 4] = [
    "src/lib.rs",
    "src/bin/tip5-gpu/main.rs",
    "prover/src/lib.rs",
    "prover/src/bin/tip5-prover/main.rs",
];
/// Each table on these pages that is headed "In `FOLDER`" draws that folder's layers.
const PAGES: [&str; 2] = [
    include_str!("../../../docs/architecture.md"),
    include_str!("../../../docs/prover.md"),
];

/// A file or a folder that uses its sibling, with the names that it uses.
type Imports = BTreeMap<(PathBuf, PathBuf), BTreeSet<String>>;

/// The imports of a crate whose root file lies in `folder`.
///
/// An import between two files is counted for the two siblings that hold them. So `gpu/pass.rs`
/// using `tip5/digest.rs` is `gpu` using `tip5`. A circle of files then shows as a circle of
/// siblings, and so does one in which no single file leads back to itself.
fn imports_of(source: &Crate, folder: &Path) -> Imports {
    let mut imports = Imports::new();
    for ((user, used), names) in source.imports() {
        let shared = user.iter().zip(used).take_while(|(a, b)| a == b).count();
        let sibling = |file: &Path| folder.join(PathBuf::from_iter(file.iter().take(shared + 1)));
        let pair = (sibling(user), sibling(used));
        imports.entry(pair).or_default().extend(names);
    }
    imports
}

/// The imports of all four crates, and their files, by their paths in the repository.
fn real_source() -> (Imports, Vec<PathBuf>) {
    let mut imports = Imports::new();
    let mut files = Vec::new();
    for root in ROOTS {
        let (folder, name) = root.rsplit_once('/').unwrap();
        let folder = Path::new(folder);
        let on_disk = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        let read = |file: &Path| std::fs::read_to_string(on_disk.join(file)).ok();
        let source = Crate::read(name, &read);
        let own = imports_of(&source, folder);
        assert!(own.len() > 10, "{root}");
        imports.extend(own);
        files.extend(source.files().map(|file| folder.join(file)));
    }
    (imports, files)
}

/// The imports of a made-up crate.
fn made_up(files: &[(&str, &str)]) -> Imports {
    let read = |path: &Path| {
        let (_, text) = files.iter().find(|(name, _)| Path::new(name) == path)?;
        Some(text.to_string())
    };
    imports_of(&Crate::read("lib.rs", &read), Path::new("src"))
}

/// The imports that are part of a circle, or that lead from one circle to another.
fn circles(mut imports: Imports) -> Imports {
    // A file that uses nothing, or that nothing uses, is in no circle. Once those are taken away,
    // the same may hold of others.
    loop {
        let (users, used): (BTreeSet<_>, BTreeSet<_>) = imports.keys().cloned().unzip();
        let count = imports.len();
        imports.retain(|(from, to), _| used.contains(from) && users.contains(to));
        if imports.len() == count {
            return imports;
        }
    }
}

/// The row of each file and folder that a table of layers names, counted from the top.
fn rows() -> BTreeMap<PathBuf, usize> {
    let mut rows = BTreeMap::new();
    for table in PAGES.iter().flat_map(|page| page.split("| In `").skip(1)) {
        let (folder, _) = table.split_once('`').unwrap();
        let lines = table.lines().skip(2).take_while(|it| it.starts_with('|'));
        for (row, line) in lines.enumerate() {
            let first_cell = line.split('|').nth(1).unwrap();
            for name in first_cell.split('`').skip(1).step_by(2) {
                rows.insert(Path::new(folder).join(name), row);
            }
        }
    }
    rows
}

/// The imports from a row's own members, or from a row above it.
fn upward(mut imports: Imports) -> Imports {
    let rows = rows();
    imports.retain(|(user, used), _| match rows.get(user).zip(rows.get(used)) {
        Some((own_row, other_row)) => other_row <= own_row,
        None => false,
    });
    imports
}

#[test]
fn no_import_points_up() {
    let (imports, _) = real_source();
    assert_eq!(upward(imports), Imports::new());
}

#[test]
fn no_files_or_folders_import_each_other_in_a_circle() {
    let (imports, _) = real_source();
    assert_eq!(circles(imports), Imports::new());
}

#[test]
fn the_tables_name_all_that_their_folders_hold_and_nothing_else() {
    let (_, files) = real_source();
    let rows = rows();
    let mut drawn = BTreeSet::from_iter(rows.keys().filter_map(|it| it.parent()));
    assert!(drawn.contains(Path::new("src/miner")));
    drawn.extend(ROOTS.map(|root| Path::new(root).parent().unwrap()));
    let mut held = BTreeSet::new();
    for part in files.iter().flat_map(|file| file.ancestors()) {
        let is_drawn = part.parent().is_some_and(|it| drawn.contains(it));
        let needs_no_row = ["lib.rs", "mod.rs", "bin"].map(|it| part.ends_with(it));
        if is_drawn && !needs_no_row.contains(&true) {
            held.insert(part);
        }
    }
    let named = BTreeSet::from_iter(rows.keys().map(PathBuf::as_path));
    let odd = Vec::from_iter(held.symmetric_difference(&named));
    assert!(odd.is_empty(), "{odd:?}");
}

#[test]
fn every_way_to_write_an_upward_import_is_seen() {
    for code in [
        "use crate::engine::tune;",
        "use crate::{wgpu,\n tune as other};",
        "use super::engine::{self}; fn f() { engine::tune() }",
        "use super::*; fn f() { tune() }",
        "fn f() { let _ = crate::tune(options); }",
        "fn f() { println!(\"{}\", crate::engine::tune()) }",
        "mod inner { fn f() { super::super::tune() } }",
        "use crate::engine::FROM_A_MACRO;",
    ] {
        let imports = made_up(&[
            ("lib.rs", "mod engine; mod options; pub use engine::tune;"),
            ("engine/mod.rs", "pub fn tune() {}"),
            ("options.rs", code),
        ]);
        let pairs = Vec::from_iter(upward(imports).into_keys());
        let expected = ("src/options.rs".into(), "src/engine".into());
        assert_eq!(pairs, [expected], "{code}");
    }
}

#[test]
fn every_kind_of_circle_is_seen() {
    let has_circle = |in_mod: &str, in_one: &str, in_two: &str| {
        let in_mod = format!("mod one; mod two; pub use two::Two; struct Own; {in_mod}");
        let in_one = format!("struct One; {in_one}");
        let in_two = format!("struct Two; {in_two}");
        let imports = made_up(&[
            ("lib.rs", "mod inner; mod outer;"),
            ("outer.rs", "struct Outer(crate::inner::Two);"),
            ("inner/mod.rs", &in_mod),
            ("inner/one.rs", &in_one),
            ("inner/two.rs", &in_two),
        ]);
        !circles(imports).is_empty()
    };
    // Neither a name that is only passed on, nor a test's import, makes a circle.
    assert!(!has_circle("", "use super::Two;", "use super::Own;"));
    let in_test = "#[cfg(test)] mod tests { use crate::inner::one::One; }";
    assert!(!has_circle("", "use super::Two;", in_test));

    // Two files, through the name that their `mod.rs` passes on.
    assert!(has_circle("", "use super::Two;", "use super::one::One;"));
    // A file and its `mod.rs`.
    assert!(has_circle("use one::One;", "use super::Own;", ""));
    // A type whose methods are spread over two files.
    let caller = "impl Own { fn first(&self) { self.second() } }";
    let callee = "use super::Own; impl Own { fn second(&self) {} }";
    assert!(has_circle(caller, callee, ""));
    // A folder and a file beside it, although no file leads back to itself.
    assert!(has_circle("", "use crate::outer::Outer;", ""));
}
