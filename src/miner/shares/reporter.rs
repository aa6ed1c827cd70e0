//! The state that a rig's thread shares with its links to relays. The rig writes its figures and
//! shares here. Each link makes reports of them, and writes back its relay's answers.

use super::speed;
use crate::miner::protocol::{ReportAnswer, RigReport, Share};
use crate::miner::{Card, Rates, lock};
use std::collections::HashMap;
use std::sync::Mutex;

pub(crate) struct Reporter {
    pub(crate) name: String,
    /// A random number that tells this run of the rig from others of the same name.
    instance: u32,
    pub(crate) shared: Mutex<Reported>,
}

#[derive(Default)]
pub(crate) struct Reported {
    /// The source whose work the rig has.
    pub(crate) source: Option<String>,
    /// Whether any device is mining that work.
    pub(crate) is_mining: bool,
    pub(crate) trouble: Option<String>,
    pub(crate) warning: Option<String>,
    pub(crate) rates: Rates,
    pub(crate) cards: Vec<Card>,
    /// By the relay's name: the difficulty that it has set, and the shares that wait for it.
    pub(crate) relays: HashMap<String, (u64, Vec<Share>)>,
    /// How many shares relays have refused, in all.
    pub(crate) refused: u64,
}

impl Reporter {
    pub(crate) fn new(name: String, instance: u32) -> Self {
        Self {
            name,
            instance,
            shared: Mutex::default(),
        }
    }

    /// Makes the next report for this relay, and moves the shares that wait for the relay into it.
    pub(crate) fn report(&self, relay: &str) -> RigReport {
        let mut shared = lock(&self.shared);
        let is_standing_by = shared.source.as_ref().is_some_and(|source| source != relay);
        let waiting = shared.relays.get_mut(relay).map(|(_, shares)| shares);
        RigReport {
            shares: waiting.map(std::mem::take).unwrap_or_default(),
            name: self.name.clone(),
            instance: self.instance,
            is_mining: shared.is_mining && !is_standing_by,
            is_standing_by,
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            trouble: shared.trouble.clone(),
            warning: shared.warning.clone(),
            rate: shared.rates.last_60s,
            speed: speed(&shared.rates),
            cards: shared.cards.clone(),
            members: Vec::new(),
        }
    }

    /// Notes the difficulty that a relay has set, and the shares that it has refused.
    pub(crate) fn hear(&self, relay: &str, answer: &ReportAnswer) {
        let mut shared = lock(&self.shared);
        shared.relays.entry(relay.to_owned()).or_default().0 = answer.difficulty;
        shared.refused += answer.refused.len() as u64;
    }
}
