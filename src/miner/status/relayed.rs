//! What a relay shows of each rig's state and cards. The relay's protocol carries these too.

use super::{DeviceState, DeviceStatus};
use serde::{Deserialize, Serialize};

/// What a relay's rig is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RigState {
    /// Mining this relay's work.
    Mining,
    /// In touch, but with no puzzle or no working device.
    Waiting,
    /// Mining for another source.
    Standby,
    /// Not heard from for 30 s, or not back a few seconds after the relay restarted.
    Silent,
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
    pub(crate) fn of(device: &DeviceStatus) -> Self {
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

    pub(crate) fn has_failed(&self) -> bool {
        self.state == "failed"
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.state == "paused"
    }

    pub(crate) fn is_mining(&self) -> bool {
        self.state == "mining"
    }

    /// The card's label. If it has none, this makes one from `place`, its index in its rig.
    pub(crate) fn label_at(&self, place: usize) -> String {
        match self.label.is_empty() {
            true => format!("#{place}"),
            false => self.label.clone(),
        }
    }
}
