//! Counts a rig's shares, chooses their difficulty, and keeps the rig's report to relays up to
//! date.

use super::worker::FoundShare;
use crate::miner::protocol::Share;
use crate::miner::shares::{MAX_CARDS, MAX_SHARES, Reporter, ShareDifficulty, speed};
use crate::miner::{Card, DeviceState, ReasonKind, Status, lock};
use std::sync::Arc;

/// How long the rate is measured before the devices start to search for shares.
const MEASURING_SECONDS: f64 = 1.0;
/// A rig ignores a relay's difficulty that would give it more shares a second than this.
const MAX_SHARES_A_SECOND: f64 = 4.0;

pub(super) struct ShareCounter {
    reporter: Arc<Reporter>,
    /// The rig's own choice of difficulty, for work that has none from a relay. It is `None` until
    /// the rate has been measured.
    own: Option<ShareDifficulty>,
}

impl ShareCounter {
    pub(super) fn new(reporter: Arc<Reporter>) -> Self {
        Self {
            reporter,
            own: None,
        }
    }

    /// Counts a share for the control of the rig's own difficulty, and queues it for the relay that
    /// gave the work, if any. A block is skipped, as it is submitted separately.
    pub(super) fn count(&mut self, found: FoundShare) {
        let Some(difficulty) = found.difficulty else {
            return;
        };
        if let Some(own) = &mut self.own {
            own.count(difficulty);
        }
        let variant = found.variant;
        let mut shared = lock(&self.reporter.shared);
        let source = variant.proposal.origin.source.as_ref();
        let relay = source.and_then(|name| shared.relays.get_mut(name));
        if let (Some((_, waiting)), Some(ticket)) = (relay, variant.ticket())
            && waiting.len() < MAX_SHARES
        {
            waiting.push(Share {
                block: ticket,
                nonce: found.nonce,
                root: found.root,
                difficulty,
            });
        }
    }

    /// Brings the report and the status's share figures up to date. `seconds` is the time since the
    /// last call. Returns the share difficulty for the devices, or `None` if they should search for
    /// blocks alone.
    pub(super) fn update(&mut self, status: &mut Status, seconds: f64) -> Option<u64> {
        let source = status.work.as_ref().and_then(|work| work.node.clone());
        let speed = speed(&status.rates);
        let mut shared = lock(&self.reporter.shared);
        let set_by_relay = source
            .as_ref()
            .and_then(|it| Some(shared.relays.get(it)?.0));
        let is_measured = status.mining_seconds >= MEASURING_SECONDS && speed > 0.0;
        if is_measured && status.waiting.is_none() && set_by_relay.is_none() {
            let own = self.own.get_or_insert_with(ShareDifficulty::new);
            own.advance(seconds, speed);
        }
        let is_bearable = |&set: &u64| is_measured && set as f64 * MAX_SHARES_A_SECOND >= speed;
        let difficulty = match set_by_relay {
            Some(_) => set_by_relay.filter(is_bearable),
            None => self.own.as_ref().map(|own| own.current),
        };
        status.shares.difficulty = difficulty.map(|it| it as f64);
        status.shares.refused = shared.refused;

        shared.cards = status
            .devices
            .iter()
            .take(MAX_CARDS)
            .map(Card::of)
            .collect();
        shared.source = source;
        shared.is_mining = status
            .devices
            .iter()
            .any(|it| it.state == DeviceState::Mining);
        shared.trouble = status.trouble.clone();
        // A relay cannot see these faults for itself.
        let mut reasons = status.verdict.iter().flat_map(|it| &it.reasons);
        let unseen = reasons
            .find(|it| matches!(it.kind, ReasonKind::BlockUnsent | ReasonKind::StoreFailing));
        shared.warning = unseen.map(|it| it.text.clone());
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
    let reporter = Arc::new(Reporter::new("rig".to_owned(), 0));
    let mut counter = ShareCounter::new(Arc::clone(&reporter));
    let mut status = Status::default();
    for (seconds, rate, reported) in [(1e-5, 1e9, 0.0), (1.0, 1e4, 1e4)] {
        status.mining_seconds = seconds;
        status.rates.average = rate;
        counter.update(&mut status, 0.0);
        assert_eq!(reporter.report("relay").speed, reported);
    }
}
