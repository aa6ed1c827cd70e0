//! Shares: guesses that meet an easier threshold than a block's, and so show a rig's true rate.

use super::{Rates, lock};
use crate::Digest;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::num::NonZeroU128;
use std::sync::Mutex;

/// The mean time between a rig's shares.
pub(super) const SHARE_SECONDS: f64 = 5.0;
/// The most shares and cards in one report.
pub(super) const MAX_SHARES: usize = 32;
pub(super) const MAX_CARDS: usize = 32;
pub(super) const MAX_NAME_CHARS: usize = 64;

/// The power of two nearest to this many guesses, from 2^4 to 2^52, so that JSON holds it exactly.
pub(super) fn difficulty_of(guesses: f64) -> u64 {
    1 << (guesses.log2().round() as u32).clamp(4, 52)
}

pub(super) fn threshold_of(difficulty: u64) -> Digest {
    Digest::threshold(NonZeroU128::new(difficulty.into()).unwrap_or(NonZeroU128::MIN))
}

/// How fast a rig is when it works, which a recent spell with no puzzle hides least in this.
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

/// A share as a rig sends it. The rest of its proof-of-work field follows from the ticket.
#[derive(Serialize, Deserialize)]
pub(super) struct Share {
    pub(super) block: Box<RawValue>,
    pub(super) nonce: Digest,
    pub(super) root: Digest,
    /// The difficulty that the relay had set.
    pub(super) difficulty: u64,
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

/// The parameter of `relay_report`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RigReport {
    pub(super) name: String,
    /// Drawn at random by each process, to tell apart rigs of one name.
    pub(super) instance: u32,
    /// Whether it is mining this relay's work, or another source's.
    pub(super) is_mining: bool,
    pub(super) is_standing_by: bool,
    pub(super) trouble: Option<String>,
    /// Its rate over the last minute, and its [`speed`].
    pub(super) rate: f64,
    pub(super) speed: f64,
    pub(super) cards: Vec<Card>,
    pub(super) shares: Vec<Share>,
}

/// Its result.
#[derive(Serialize, Deserialize)]
pub(super) struct ReportAnswer {
    pub(super) difficulty: u64,
    /// For each share that was refused: `stale`, `duplicate` or `invalid`.
    pub(super) refused: Vec<String>,
}

/// What passes between a rig's thread and its links to relays.
pub(crate) struct Reporter {
    pub(super) name: String,
    instance: u32,
    pub(super) shared: Mutex<Reported>,
}

#[derive(Default)]
pub(super) struct Reported {
    /// The source whose work the rig has, and whether a device is at it.
    pub(super) source: Option<String>,
    pub(super) is_mining: bool,
    pub(super) trouble: Option<String>,
    pub(super) rates: Rates,
    pub(super) cards: Vec<Card>,
    /// By the relay's name: the difficulty that it has set, and the shares that wait for it.
    pub(super) relays: HashMap<String, (u64, Vec<Share>)>,
    pub(super) refused: u64,
}

impl Reporter {
    pub(super) fn new(name: String) -> Self {
        Self {
            name,
            instance: getrandom::u32().unwrap_or_else(|_| std::process::id()),
            shared: Mutex::default(),
        }
    }

    /// What to tell this relay now. It takes the shares that wait for it.
    pub(super) fn report(&self, relay: &str) -> RigReport {
        let mut shared = lock(&self.shared);
        let is_standing_by = shared.source.as_ref().is_some_and(|source| source != relay);
        let waiting = shared.relays.get_mut(relay).map(|(_, shares)| shares);
        RigReport {
            shares: waiting.map(std::mem::take).unwrap_or_default(),
            name: self.name.clone(),
            instance: self.instance,
            is_mining: shared.is_mining && !is_standing_by,
            is_standing_by,
            trouble: shared.trouble.clone(),
            rate: shared.rates.last_60s,
            speed: speed(&shared.rates),
            cards: shared.cards.clone(),
        }
    }

    pub(super) fn hear(&self, relay: &str, answer: &ReportAnswer) {
        let mut shared = lock(&self.shared);
        shared.relays.entry(relay.to_owned()).or_default().0 = answer.difficulty;
        shared.refused += answer.refused.len() as u64;
    }
}
