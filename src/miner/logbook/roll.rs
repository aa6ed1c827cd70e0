//! The *roll* is what the logbook keeps about those who guess: a relay's own rigs, or a rig's usual
//! speed. The names of the fields are names on disk.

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
    /// The random number that the rig drew at its start. A rig of early 0.1.0 has none.
    pub(crate) instance: Option<u32>,
    pub(crate) address: Option<String>,
    pub(crate) version: Option<String>,
    /// When it was last heard from, in milliseconds since 1970.
    pub(crate) heard: u64,
    pub(crate) is_missing: bool,
    pub(crate) shares: u64,
    /// How many shares were refused as stale, as duplicates and as invalid, in that order.
    pub(crate) refused_shares: [u64; 3],
    pub(crate) best_share: f64,
    /// In permutations a second.
    pub(crate) usual_speed: Option<f64>,
    pub(crate) cards: Vec<Card>,
}

/// The operator's order to forget a rig that is gone for good. It does not apply to a rig that has
/// been heard from after `time`.
#[derive(Serialize, Deserialize)]
pub(crate) struct ForgetOrder {
    pub(crate) rig: String,
    /// In milliseconds since 1970.
    pub(crate) time: u64,
}
