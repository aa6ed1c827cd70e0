//! Tip5 on any GPU.

mod batch;
mod error;
mod gpu;
mod hasher;
mod kernel;
#[cfg(all(feature = "miner", not(target_family = "wasm")))]
pub mod miner;
pub mod neptune;
mod options;
mod search;
mod tip5;
mod tuner;
#[cfg(not(target_family = "wasm"))]
mod wait;

pub use batch::{AnyDigest, BufferJob, BufferTable, FieldElement, MerkleTree, Progress, Table};
pub use error::{Error, Result};
pub use gpu::adapter::{DeviceInfo, DeviceKind, cards, devices};
pub use hasher::Hasher;
// For the `shader` command, and not stable interface.
#[doc(hidden)]
pub use kernel::translate::{Language, Shader};
pub use options::{Backend, DeviceChoice, Options};
pub use search::{Batch, Hit, Puzzle, PuzzleBuilder, Search, SearchOptions};
pub use tip5::{Digest, Element, Params};
pub use tuner::{Candidate, tune};
#[cfg(not(target_family = "wasm"))]
pub use wait::Wait;
pub use wgpu;
