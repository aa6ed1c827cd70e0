//! The field, digests, puzzles and the reference. Nothing here knows of a device.

pub(crate) mod constants;
mod digest;
pub(crate) mod edges;
mod element;
pub(crate) mod inverse;
mod line;
pub(crate) mod puzzle;
pub(crate) mod reference;
pub(crate) mod sibling;

pub use digest::Digest;
pub use element::Element;
pub use line::InputLine;
pub use puzzle::{Puzzle, PuzzleBuilder};
pub use reference::Params;

/// The elements of a digest.
pub(crate) const DIGEST: usize = 5;
