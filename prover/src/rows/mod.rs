//! Arithmetic that is the same in every row: the constraints, and most other steps of a proof.
//!
//! - A [`Graph`] holds formulas, each an [`Expr`], in the cells of a row and the next.
//! - A [`Tape`] is a list of instructions that is compiled from those formulas.
//! - A [`Workspace`] is one buffer with a *chunk* of rows of all the columns involved. Its columns
//!   are called *slots*.
//!
//! One shader interprets a tape on a workspace, with a thread for each row. So no formula needs a
//! shader of its own, and each proof's challenges can be folded in as constants. [`map_rows`] does
//! all of this for a list of formulas.

mod graph;
mod tape;
#[cfg(test)]
mod tests;
mod workspace;

pub(crate) use graph::{Expr, Graph};
pub(crate) use tape::{Tape, TapeOutput};
pub(crate) use workspace::{Points, Workspace, map_rows};
