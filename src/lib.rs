//! Tip5 on any GPU.

mod error;
pub mod neptune;
mod search;
mod tip5;

pub use error::{Error, Result};
pub use search::{Puzzle, PuzzleBuilder};
pub use tip5::{Digest, Element, Params};
pub use wgpu;
