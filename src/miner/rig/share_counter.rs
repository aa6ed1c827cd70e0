//! A rig's own shares and luck, and what it reports to relays.

use super::worker::FoundShare;
use crate::miner::shares::{
    MAX_CARDS, MAX_SHARES, Reporter, SHARE_SECONDS, Share, difficulty_of, speed,
};
use crate::miner::{Card, DeviceState, Status, lock};
use std::sync::{Arc, Mutex};

/// How long the rate is measured before shares are first asked of the devices.
const MEASURING_SECONDS: f64 = 1.0;
/// A rig ignores a relay's difficulty that would give it more shares a second than this.
const MAX_SHARES_A_SECOND: f64 = 4.0;

/// Each device's temperature and power.
pub(super) type Readings = Arc<Mutex<Vec<[Option<f64>; 2]>>>;

pub(super) struct ShareCounter {
    reporter: Arc<Reporter>,
    /// The difficulty that it chose for itself, for work that no relay sets one for.
    own: Option<u64>,
    pub(super) readings: Readings,
}

impl ShareCounter {
    pub(super) fn new(reporter: Arc<Reporter>, devices: usize) -> Self {
        Self {
            reporter,
            own: None,
            readings: Arc::new(vec![[None; 2]; devices].into()),
        }
    }

    /// Counts a share, and leaves it for its relay. A block goes there by itself.
    pub(super) fn count(&self, found: FoundShare, status: &mut Status) {
        status.shares.found += 1;
        status.shares.best = status.shares.best.max(1.0 / found.hash.share());
        let (block, mut shared) = (&found.job.blocks[found.tail], lock(&self.reporter.shared));
        let relay = (block.proposal.source.as_ref()).and_then(|it| shared.relays.get_mut(it));
        if let (Some((_, waiting)), Some(ticket), Some(difficulty)) =
            (relay, &block.proposal.block, found.difficulty)
            && waiting.len() < MAX_SHARES
        {
            waiting.push(Share {
                block: block.splice(ticket),
                nonce: found.nonce,
                root: found.root,
                difficulty,
            });
        }
    }

    /// Brings the report up to date, and returns the difficulty that the devices should use.
    pub(super) fn update(&mut self, status: &mut Status) -> Option<u64> {
        let source = status.work.as_ref().and_then(|work| work.node.clone());
        let (speed, mut shared) = (speed(&status.rates), lock(&self.reporter.shared));
        let set_by_relay = source
            .as_ref()
            .and_then(|it| Some(shared.relays.get(it)?.0));
        let is_measured = status.mining_seconds >= MEASURING_SECONDS && speed > 0.0;
        let is_off = |own: u64| !(0.5..2.0).contains(&(own as f64 / (speed * SHARE_SECONDS)));
        if is_measured && status.waiting.is_none() && self.own.is_none_or(is_off) {
            self.own = Some(difficulty_of(speed * SHARE_SECONDS));
        }
        let is_bearable = |&set: &u64| is_measured && set as f64 * MAX_SHARES_A_SECOND >= speed;
        let difficulty = set_by_relay.map_or(self.own, |set| Some(set).filter(is_bearable));
        (status.shares.difficulty, status.shares.refused) =
            (difficulty.map(|it| it as f64), shared.refused);

        let readings = lock(&self.readings);
        let devices = status.devices.iter().zip(readings.iter()).take(MAX_CARDS);
        let cards = devices.map(|(device, &[celsius, watts])| Card {
            name: device.name.clone(),
            state: format!("{:?}", device.state).to_lowercase(),
            rate: device.rates.last_60s,
            celsius,
            watts,
        });
        (shared.cards, shared.source) = (cards.collect(), source);
        shared.is_mining = status
            .devices
            .iter()
            .any(|it| it.state == DeviceState::Mining);
        shared.trouble = status.trouble.clone();
        // A rate over the first instants can be thousands of times too high, and a relay would set
        // the difficulty by it.
        if status.mining_seconds >= MEASURING_SECONDS {
            shared.rates = status.rates;
        }
        difficulty
    }
}

#[test]
fn a_speed_is_reported_only_once_it_is_measured() {
    let reporter = Arc::new(Reporter::new("rig".to_owned()));
    let (mut counter, mut status) = (
        ShareCounter::new(Arc::clone(&reporter), 1),
        Status::default(),
    );
    for (seconds, rate, reported) in [(1e-5, 1e9, 0.0), (1.0, 1e4, 1e4)] {
        (status.mining_seconds, status.rates.average) = (seconds, rate);
        counter.update(&mut status);
        assert_eq!(reporter.report("relay").speed, reported);
    }
}
