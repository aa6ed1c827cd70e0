//! Shares: guesses that meet an easier threshold than a block's, and so show a rig's true rate.

mod difficulty;
mod reporter;

pub(super) use difficulty::ShareDifficulty;
pub(super) use reporter::Reporter;

use super::Rates;
use crate::Digest;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU128;

/// The most shares and cards in one report.
pub(super) const MAX_SHARES: usize = 32;
pub(super) const MAX_CARDS: usize = 32;
pub(super) const MAX_NAME_CHARS: usize = 64;

pub(super) fn threshold_of(difficulty: u64) -> Digest {
    Digest::threshold(NonZeroU128::new(difficulty.into()).unwrap_or(NonZeroU128::MIN))
}

/// Estimates the rig's rate while it has work. A pause lowers every mean, so this takes the highest.
pub(super) fn speed(rates: &Rates) -> f64 {
    rates.last_10s.max(rates.last_60s).max(rates.average)
}

/// Why a name cannot be a rig's, if it cannot.
pub(super) fn check_name(name: &str) -> Result<(), String> {
    let is_fit =
        (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control);
    is_fit.then_some(()).ok_or_else(|| {
        format!("a rig's name has 1 to {MAX_NAME_CHARS} characters, and no control character")
    })
}

/// One of a rig's cards, as the rig reports it to a relay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Card {
    /// Its name.
    pub name: String,
    /// A [`DeviceState`](super::DeviceState), as in JSON.
    pub state: String,
    /// Its guesses a second over the last minute.
    pub rate: f64,
    /// Its temperature, if the rig can read that.
    pub celsius: Option<f64>,
    /// Its power, likewise.
    pub watts: Option<f64>,
}
