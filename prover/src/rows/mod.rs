//! Arithmetic that is the same in every row: the constraints, and most other steps of a proof.
//!
//! A `Graph` of expressions compiles to a `Tape`, which one shader interprets on a `Workspace`. So
//! no formula needs a shader of its own, and the challenges can be folded in as constants.

mod graph;
mod tape;
#[cfg(test)]
mod tests;
mod workspace;

pub(crate) use graph::{Expr, Graph};
pub(crate) use tape::{Tape, TapeOutput, opcodes_in_wgsl};
pub(crate) use workspace::{Points, Workspace, map_rows};
