//! Neptune Cash's proof of work: the puzzle that a node hands out, and its solution.
//!
//! A [`Template`] describes a block that lacks its proof of work. A [`Pow`] is the field of the
//! block's header that a miner fills in. It solves the template if the block's hash is then at or
//! under the template's threshold.
//!
//! Two digests of that field are of use to a miner: `nonce` and `root`. `root` is hashed last, so a
//! search fixes `nonce` and varies `root`. What a search calls a hit's nonce is therefore the
//! field's `root`.
//!
//! ```
//! use tip5_gpu::neptune::Template;
//! use tip5_gpu::{Digest, Hasher, Options, SearchOptions, Wait};
//!
//! let template = Template::example();
//! let nonce = Digest::MAX;
//! // A search varies the proof-of-work field's `root`, at ten permutations a guess.
//! let hasher = Hasher::open(&Options::new()).wait()?;
//! let first_guesses = SearchOptions::new().counters(0..30_000);
//! let search = hasher.search(&template.puzzle(nonce), template.threshold(), first_guesses)?;
//! let root = search.all_hits().wait()?[0].nonce;
//!
//! assert!(template.is_solved_by(&template.pow(nonce, root)));
//! assert!(!template.is_solved_by(&template.pow(Digest::ZERO, root)));
//! # Ok::<(), tip5_gpu::Error>(())
//! ```

// Much of what a header and a network offer is for the miner alone.
#![cfg_attr(any(not(feature = "miner"), target_family = "wasm"), allow(dead_code))]

pub(crate) mod header;
pub(crate) mod json;
pub(crate) mod network;
mod pow;
pub(crate) mod rewards;
pub(crate) mod template;
pub(crate) mod whole_block;

pub use pow::Pow;
pub use template::Template;
