//! Puzzles, and searching ranges of their nonces.

pub(crate) mod puzzle;

pub use puzzle::{Puzzle, PuzzleBuilder};
