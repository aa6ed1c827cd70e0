//! What the unit tests and the program's tests share: recorded data, a scripted node, and a
//! mutator of messages.

pub mod fuzz;
pub mod script;

pub const FULL_PUZZLE: &str = include_str!("../../tests/data/neptune/full-puzzle.json");
pub const PARENT_HEADER: &str = include_str!("../../tests/data/neptune/parent-header.json");
pub const PUZZLE: &str = include_str!("../../tests/data/neptune/puzzle.json");
pub const PUZZLE_SOLUTION: &str = include_str!("../../tests/data/neptune/puzzle-solution.json");
pub const TEMPLATE: &str = include_str!("../../tests/data/neptune/template.json");
pub const TEMPLATE_ADDRESS: &str = include_str!("../../tests/data/neptune/template-address.txt");
pub const TEMPLATE_SOLUTION: &str = include_str!("../../tests/data/neptune/template-solution.json");
pub const TIP5_VECTORS: &str = include_str!("../../tests/data/tip5.json");

/// An open relay's `shares.json` of format 1.
pub const SHARES_1: &str = include_str!("../../tests/data/shares-1.json");

/// A relay's logbook of format 1.
pub const LOGBOOK_1: &str = include_str!("../../tests/data/logbook-1.json");

/// A state folder of format 1, as the second release wrote it.
pub const STATE_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/state-1");
