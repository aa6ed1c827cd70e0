//! What became of a found block.

use serde::{Deserialize, Serialize};

/// What became of a found block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    /// It is on the chain with the most work.
    Accepted,
    /// The node refused it, although its parent was the tip.
    Rejected,
    /// Another block took its place first.
    Stale,
    /// It was on the chain with the most work, and is no longer.
    Orphaned,
}
