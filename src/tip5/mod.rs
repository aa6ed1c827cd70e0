//! Tip5 itself: the field, digests, puzzles, and the plain reference implementation that checks the
//! kernels. Nothing here knows of a device.

pub(crate) mod constants;
mod digest;
pub(crate) mod edges;
mod element;
pub(crate) mod inverse;
mod line;
pub(crate) mod puzzle;
pub(crate) mod reference;
pub(crate) mod sibling;
#[cfg(test)]
pub(crate) mod testing;

pub use digest::Digest;
pub use element::Element;
pub use line::InputLine;
pub use puzzle::{Puzzle, PuzzleBuilder};
pub use reference::Params;

/// The number of elements in a digest.
pub(crate) const DIGEST: usize = 5;
