//! Neptune Cash's block hash: the puzzle that a node hands out, and the field that solves it.
//!
//! ```
//! use tip5_gpu::Digest;
//! use tip5_gpu::neptune::Template;
//!
//! let template = Template::example();
//! let (nonce, root) = (Digest::MAX, Digest::ZERO);
//! // A search varies `root`, at ten permutations a guess.
//! let hash = template.puzzle(nonce).hash(root);
//! assert_eq!(hash, template.block_hash(&template.pow(nonce, root)));
//! ```

mod json;
#[cfg(all(feature = "miner", not(target_family = "wasm")))]
pub(crate) mod node;
mod pow;
mod template;

pub use pow::Pow;
pub use template::Template;
