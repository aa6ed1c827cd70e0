//! All that a verdict is made from.

use crate::miner::Card;
use crate::miner::policy::Standing;
use std::time::Duration;

pub(crate) struct FarmState {
    pub(crate) standing: Standing,
    pub(crate) crew: Crew,
    /// Why the state folder cannot be written.
    pub(crate) store_fault: Option<String>,
    /// Why the prover's service does not answer, if it has answered within the last day.
    pub(crate) prover_fault: Option<String>,
}

/// Those who do the guessing.
pub(crate) enum Crew {
    /// A rig's own cards.
    Cards {
        cards: Vec<Card>,
        is_paused: bool,
        /// The rig's rate as a fraction of its usual one, if it is far too low.
        slowness: Option<f64>,
    },
    /// A relay's rigs.
    Rigs {
        /// The operator's own.
        own: Vec<RigCondition>,
        /// At an open relay, how many guests are in touch. Their faults are not the operator's.
        guests: Option<usize>,
        /// Whether the relay has just started, and rigs may still be finding it.
        is_calling_roll: bool,
    },
}

impl Crew {
    pub(crate) fn is_calling_roll(&self) -> bool {
        matches!(
            self,
            Self::Rigs {
                is_calling_roll: true,
                ..
            }
        )
    }
}

/// One of a relay's rigs.
#[derive(Default)]
pub(crate) struct RigCondition {
    pub(crate) name: String,
    /// If it has been given up as missing: how long it has not been heard from.
    pub(crate) missing_for: Option<Duration>,
    pub(crate) is_standing_by: bool,
    /// Why the rig earns nothing, as it reports that itself.
    pub(crate) trouble: Option<String>,
    /// A fault that only the rig can see, such as a failing state folder.
    pub(crate) warning: Option<String>,
    /// A rig of early 0.1.0 reports none.
    pub(crate) cards: Vec<Card>,
    /// The rig's rate as a fraction of its usual one, if it is far too low.
    pub(crate) slowness: Option<f64>,
}
