//! A kernel as a WGSL module for other people's shaders.

use super::program::{Quad, Schedule};
use super::{Kernel, SPONGE};
use crate::Params;
use std::collections::HashSet;

const PUBLIC: &str = "tip5_";
const PRIVATE: &str = "tip5_internal_";

impl Kernel {
    /// The text of `module.wgsl` with all that it calls. It has no binding, and all its names begin
    /// with `tip5_`, so that they cannot clash with the caller's.
    pub(crate) fn module(&self, params: Params) -> String {
        // The caller chooses the workgroup's size, so `module.wgsl` declares it as a variable, and
        // the header's constant is left out.
        let header = self.header(&SPONGE);
        let header = header
            .lines()
            .filter(|line| !line.contains("WORKGROUP_SIZE"));
        let keys = round_keys(&Schedule::new(params));
        let parts = [
            shaders!("module"),
            &self.arithmetic(SPONGE.driver)[..],
            &[&keys],
        ]
        .concat();
        prefixed(&header.chain(parts).collect::<Vec<_>>().join("\n"))
    }
}

/// WGSL for a function that returns each round's keys. It is a `switch`, because a constant array
/// with a run-time index would be copied for each thread.
fn round_keys(schedule: &Schedule) -> String {
    let vector = |[a, b, c, d]: [u32; 4]| format!("vec4({a}u, {b}u, {c}u, {d}u)");
    let quad = |quad: Quad| format!("Quad({}, {})", vector(quad.lo), vector(quad.hi));
    let mut text = format!("const ROUNDS = {}u;\n\n", schedule.rounds);
    text += "fn round_keys(round: u32) -> State {\n    var keys: State;\n    switch round {\n";
    for (round, row) in (0..schedule.rounds).zip(schedule.keys) {
        let row = row.map(quad).join(", ");
        text += &format!("        case {round}u: {{ keys = State({row}); }}\n");
    }
    text + "        default: {}\n    }\n    return keys;\n}\n"
}

/// Puts `PRIVATE` before each name that the source declares at its top level, wherever the name
/// occurs outside a comment. Names that begin with `PUBLIC` stay as they are. A local or a field of
/// the same name is renamed too, which does no harm.
fn prefixed(source: &str) -> String {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let keywords = [
        "fn",
        "const",
        "struct",
        "alias",
        "var<private>",
        "var<workgroup>",
    ];
    let declared: HashSet<&str> = source
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(keyword, rest)| keywords.contains(keyword) && !rest.starts_with(PUBLIC))
        .filter_map(|(_, rest)| rest.split(ends_name).next())
        .collect();
    let mut text = String::new();
    for line in source.split_inclusive('\n') {
        let (code, comment) = line.split_at(line.find("//").unwrap_or(line.len()));
        for token in code.split_inclusive(ends_name) {
            if declared.contains(token.trim_end_matches(ends_name)) {
                text += PRIVATE;
            }
            text += token;
        }
        text += comment;
    }
    text
}

#[test]
fn every_module_is_valid_and_declares_only_prefixed_names() {
    use naga::valid::{Capabilities, ValidationFlags, Validator};
    for kernel in super::KERNELS {
        let module = naga::front::wgsl::parse_str(&kernel.module(Params::NOCKCHAIN)).unwrap();
        let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
        validator.validate(&module).unwrap();
        let names = module
            .functions
            .iter()
            .map(|(_, it)| &it.name)
            .chain(module.constants.iter().map(|(_, it)| &it.name))
            .chain(module.global_variables.iter().map(|(_, it)| &it.name))
            .chain(module.types.iter().map(|(_, it)| &it.name));
        for name in names.flatten() {
            assert!(name.starts_with(PUBLIC), "{name} in {}", kernel.name);
        }
    }
}
