//! Pauses a card that is too hot, until it has cooled. It reads no sensor.

use crate::miner::Reading;

/// A hot card resumes when it is this many degrees under its limit.
const COOLING: f64 = 10.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Heat {
    #[default]
    Cool,
    Hot,
    /// The card was resumed because it had gone to sleep, and has given no temperature since.
    Waking,
    /// The card gives no temperature, and the operator has been told so.
    Unknown,
}

#[derive(Clone, Default)]
pub(super) struct Thermostat {
    /// In degrees Celsius.
    pub(super) limit: Option<f64>,
    /// The last reading, once there has been one.
    pub(super) reading: Option<Reading>,
    heat: Heat,
}

impl Thermostat {
    pub(super) fn is_too_hot(&self) -> bool {
        self.heat == Heat::Hot
    }

    /// Pauses or resumes the card, by its last reading. Returns any message for the operator,
    /// worded to follow the card's name, such as "resumes at 70 °C".
    ///
    /// A hot card whose sensor fails stays paused. But a card that has gone to sleep is resumed, as
    /// it gives no reading until it has work again.
    pub(super) fn regulate(&mut self) -> Option<String> {
        let (Some(limit), Some(reading)) = (self.limit, self.reading) else {
            self.heat = Heat::Cool;
            return None;
        };
        match (self.heat, reading.celsius) {
            (Heat::Hot, Some(now)) if now <= limit - COOLING => {
                self.heat = Heat::Cool;
                Some(format!("resumes at {now:.0} °C"))
            }
            (Heat::Hot, None) if reading.is_asleep => {
                self.heat = Heat::Waking;
                Some("resumes, as it has gone to sleep".to_owned())
            }
            (Heat::Hot, _) => None,
            (_, Some(now)) if now >= limit => {
                self.heat = Heat::Hot;
                Some(format!("is paused at {now:.0} °C, until it cools"))
            }
            (Heat::Waking, Some(_)) => {
                self.heat = Heat::Cool;
                None
            }
            (Heat::Cool, None) if !reading.is_asleep => {
                self.heat = Heat::Unknown;
                Some("gives no temperature, so a limit cannot protect it".to_owned())
            }
            _ => None,
        }
    }
}

#[test]
fn a_hot_card_pauses_until_it_has_cooled_or_gone_to_sleep() {
    let mut thermostat = Thermostat {
        limit: Some(80.0),
        ..Thermostat::default()
    };
    assert_eq!(thermostat.regulate(), None);
    for (celsius, is_asleep, heat, said) in [
        (Some(79.0), false, Heat::Cool, ""),
        (Some(80.0), false, Heat::Hot, "is paused at 80 °C"),
        (Some(71.0), false, Heat::Hot, ""),
        (Some(70.0), false, Heat::Cool, "resumes at 70 °C"),
        (Some(90.0), false, Heat::Hot, "is paused"),
        (None, false, Heat::Hot, ""),
        (None, true, Heat::Waking, "resumes, as it has gone to sleep"),
        (Some(85.0), false, Heat::Hot, "is paused"),
        (Some(60.0), false, Heat::Cool, "resumes"),
        (None, false, Heat::Unknown, "gives no temperature"),
        (None, false, Heat::Unknown, ""),
    ] {
        thermostat.reading = Some(Reading {
            celsius,
            is_asleep,
            ..Reading::default()
        });
        let message = thermostat.regulate().unwrap_or_default();
        assert!(message.starts_with(said) && message.is_empty() == said.is_empty());
        assert_eq!(thermostat.heat, heat, "{celsius:?}");
    }
}
