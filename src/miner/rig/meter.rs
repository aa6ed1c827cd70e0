//! The meter behind a device's rates.

use crate::miner::Rates;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

const LONGEST_WINDOW: Duration = Duration::from_secs(15 * 60);

/// Counts guesses. It samples the total once a second, and keeps the samples of the last 15
/// minutes.
pub(super) struct RateMeter {
    start: Instant,
    total: u128,
    samples: VecDeque<(Instant, u128)>,
}

impl RateMeter {
    pub(super) fn new(start: Instant) -> Self {
        Self {
            start,
            total: 0,
            samples: [(start, 0)].into(),
        }
    }

    pub(super) fn add(&mut self, guesses: u64) {
        self.total += u128::from(guesses);
    }

    /// The rates at `now`. It must be called at least about once a second.
    pub(super) fn read(&mut self, now: Instant) -> Rates {
        let last_sample = self.samples.back();
        if last_sample.is_none_or(|(at, _)| now - *at >= Duration::from_secs(1)) {
            self.samples.retain(|(at, _)| now - *at <= LONGEST_WINDOW);
            self.samples.push_back((now, self.total));
        }
        let since = |(at, total): (Instant, u128)| match now - at {
            Duration::ZERO => 0.0,
            span => (self.total - total) as f64 / span.as_secs_f64(),
        };
        let over = |window| {
            let first = self.samples.partition_point(|(at, _)| now - *at > window);
            self.samples.get(first).copied().map_or(0.0, since)
        };
        Rates {
            last_10s: over(Duration::from_secs(10)),
            last_60s: over(Duration::from_secs(60)),
            last_15m: over(LONGEST_WINDOW),
            average: since((self.start, 0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_window_sees_its_own_past_and_memory_is_bounded() {
        let start = Instant::now();
        let mut meter = RateMeter::new(start);
        let mut rates = meter.read(start);
        assert_eq!(rates, Rates::default());
        for second in 1..=1800 {
            meter.add(if second <= 1770 { 900 } else { 0 });
            rates = meter.read(start + Duration::from_secs(second));
            assert!(second != 3 || rates.last_15m == 900.0);
        }
        let windows = [rates.last_10s, rates.last_60s, rates.last_15m];
        assert_eq!((windows, rates.average), ([0.0, 450.0, 870.0], 885.0));
        assert_eq!(meter.samples.len(), 901);
    }
}
