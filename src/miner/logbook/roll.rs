//! Whom a relay remembers across restarts. The names of the fields are names on disk.

use crate::miner::Card;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A rig that has been missing this long is forgotten.
pub(crate) const RIG_MEMORY: Duration = Duration::from_secs(7 * 86_400);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Roll {
    /// A rig's own usual speed, in permutations a second at full intensity.
    pub(crate) usual_speed: Option<f64>,
    /// A relay's own rigs. Guests are not remembered.
    pub(crate) rigs: Vec<RememberedRig>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RememberedRig {
    pub(crate) name: String,
    /// The number that its process drew. A rig of the first release has none.
    pub(crate) instance: Option<u32>,
    pub(crate) address: Option<String>,
    pub(crate) version: Option<String>,
    /// When it was last heard from, in milliseconds since 1970.
    pub(crate) heard: u64,
    pub(crate) is_missing: bool,
    pub(crate) shares: u64,
    /// Those that were refused as stale, as duplicates and as invalid.
    pub(crate) refused_shares: [u64; 3],
    pub(crate) best_share: f64,
    /// In permutations a second.
    pub(crate) usual_speed: Option<f64>,
    pub(crate) cards: Vec<Card>,
}

/// The operator's word that a rig is gone for good. It does not count for a rig that is heard later.
#[derive(Serialize, Deserialize)]
pub(crate) struct ForgetOrder {
    pub(crate) rig: String,
    /// In milliseconds since 1970.
    pub(crate) time: u64,
}
