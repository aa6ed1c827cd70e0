//! The Tip5 hash function on any GPU, through WGSL and wgpu. Results are bit for bit those of the
//! `twenty-first` crate.
//!
//! ```
//! use tip5_gpu::{Element, Hasher, Options, Params, Table, Wait};
//!
//! // A GPU if there is one, and the CPU wherever that is faster.
//! let hasher = Hasher::open(&Options::new()).wait()?;
//!
//! let cells: Vec<Element> = (0..1024 * 20).map(Element::new).collect();
//! let table = Table::from_rows(&cells, 20)?;
//! let leafs = hasher.hash_rows(&table).wait()?;
//! assert_eq!(leafs[0], Params::NEPTUNE.hash_varlen(&cells[..20]));
//!
//! let tree = hasher.merkle_tree(&leafs).wait()?;
//! assert_eq!(tree.authentication_structure(&[7])?.len(), 10);
//! assert_eq!(tree.root(), hasher.merkle_root_of_rows(&table).wait()?);
//! # Ok::<(), tip5_gpu::Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Hash many inputs | [`Hasher::hash_rows`], [`Hasher::hash_varlen_many`], [`Hasher::hash_pair_many`] |
//! | Build a Merkle tree | [`Hasher::merkle_tree`], [`Hasher::merkle_root_of_rows`] |
//! | Search a proof-of-work puzzle | [`Puzzle`], [`Hasher::search`], [`Hasher::search_tails`], [`Hasher::search_siblings`] |
//! | Use your own device, buffers or shader | [`Hasher::from_device`], [`BufferJob`], [`Hasher::wgsl_module`] |
//! | Hash one input on the CPU | [`Params`] |
//!
//! Calls are async, and run on any executor or in a browser. On native targets, `.wait()` from
//! the `Wait` trait blocks on one. The library never prints and never exits.
//!
//! These terms recur:
//!
//! | Term | Meaning |
//! |---|---|
//! | p | The order of Tip5's field, 2^64 − 2^32 + 1 |
//! | Canonical value | An [`Element`] as an ordinary number below p |
//! | Word | An element as memory and GPU buffers hold it: 64 bits, in Montgomery form |
//! | Lane | One of the sixteen elements of the permutation's state |
//! | Kernel | One implementation of Tip5. By default, a device uses its fastest that works. |
//! | Reference | The plain CPU implementation in [`Params`], which checks the kernels |
//!
//! The crate has these Cargo features:
//!
//! | Feature | Adds |
//! |---|---|
//! | `twenty-first` | That crate's elements and digests in every batch call, with no conversion |
//! | `miner` | The `miner` module: an unattended Neptune Cash rig |
//! | `cli` (default) | The `tip5-gpu` program, and both of the above |

mod batch;
mod cpu;
mod device;
mod engine;
mod error;
#[cfg(all(feature = "flags", not(target_family = "wasm")))]
#[doc(hidden)]
pub mod flags;
mod gpu;
mod hasher;
mod kernel;
#[cfg(all(feature = "flags", not(target_family = "wasm")))]
#[doc(hidden)]
pub mod manual;
#[cfg(all(feature = "miner", not(target_family = "wasm")))]
pub mod miner;
pub mod neptune;
mod options;
mod pace;
mod search;
#[cfg(all(any(feature = "flags", feature = "miner"), not(target_family = "wasm")))]
#[doc(hidden)]
pub mod service;
#[cfg(not(target_family = "wasm"))]
#[doc(hidden)]
pub mod shared;
mod tip5;
#[cfg(not(target_family = "wasm"))]
mod wait;

pub use batch::{AnyDigest, FieldElement, Progress, Table};
pub use device::{DeviceInfo, DeviceKind, cards};
pub use engine::{Candidate, Search, tune};
pub use error::{Error, Result};
pub use gpu::adapter::devices;
pub use gpu::{BufferJob, BufferTable};
pub use hasher::{Hasher, MerkleTree};
// For the `shader` command and the portability checks, and not stable interface.
#[doc(hidden)]
pub use kernel::translate::{Language, Shader};
pub use options::{Backend, DeviceChoice, Feature, Options};
pub use search::{Batch, Hit, SearchOptions};
pub use tip5::{Digest, Element, InputLine, Params, Puzzle, PuzzleBuilder};
#[cfg(not(target_family = "wasm"))]
pub use wait::Wait;
pub use wgpu;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
