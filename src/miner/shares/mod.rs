//! Shares: guesses that meet an easier threshold than a block's, and so show a rig's true rate.

mod difficulty;
mod reporter;

pub(super) use difficulty::ShareDifficulty;
pub(super) use reporter::Reporter;

use super::{DeviceState, DeviceStatus, Rates};
use crate::Digest;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU128;

/// The most shares and cards in one report.
pub(super) const MAX_SHARES: usize = 32;
pub(super) const MAX_CARDS: usize = 32;
pub(super) const MAX_NAME_CHARS: usize = 64;

/// The greatest hash that meets a share difficulty. A difficulty of 0 counts as 1.
pub(super) fn threshold_of(difficulty: u64) -> Digest {
    Digest::threshold(NonZeroU128::new(difficulty.into()).unwrap_or(NonZeroU128::MIN))
}

/// The greatest difficulty that a hash meets.
pub(super) fn difficulty_met(hash: Digest) -> f64 {
    1.0 / hash.share()
}

/// Estimates the rig's rate while it has work. A pause lowers every mean, so this takes the highest.
pub(super) fn speed(rates: &Rates) -> f64 {
    rates.last_10s.max(rates.last_60s).max(rates.average)
}

/// Checks that a rig may have this name. The error states the rule.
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
    /// What the rig calls the card, such as `#0`. It is empty if the rig is too old to say.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label: String,
    /// The device's name, as in [`DeviceStatus::name`].
    pub name: String,
    /// The name of a [`DeviceState`] as JSON has it, such as `mining`. A card that is being opened
    /// again after a fault is `failed`.
    pub state: String,
    /// Its guesses a second over the last minute.
    pub rate: f64,
    /// The card's temperature in degrees Celsius, if the rig can read it.
    pub celsius: Option<f64>,
    /// The power that the card draws in watts, if the rig can read it.
    pub watts: Option<f64>,
    /// Whether it is paused until it has cooled.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_too_hot: bool,
}

impl Card {
    pub(super) fn of(device: &DeviceStatus) -> Self {
        let state = match device.state {
            DeviceState::Starting if device.faults > 0 => DeviceState::Failed,
            state => state,
        };
        Self {
            label: device.label.clone(),
            name: device.name.clone(),
            state: format!("{state:?}").to_lowercase(),
            rate: device.rates.last_60s,
            celsius: device.reading.celsius,
            watts: device.reading.watts,
            is_too_hot: device.is_too_hot,
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.state == "failed"
    }

    pub(super) fn is_paused(&self) -> bool {
        self.state == "paused"
    }

    pub(super) fn is_mining(&self) -> bool {
        self.state == "mining"
    }

    /// The card's label. If it has none, this makes one from `place`, its index in its rig.
    pub(super) fn label_at(&self, place: usize) -> String {
        match self.label.is_empty() {
            true => format!("#{place}"),
            false => self.label.clone(),
        }
    }
}
