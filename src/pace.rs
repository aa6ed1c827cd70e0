//! Decides how much work to give a device in one submission, so that each takes about a target
//! time. The caller supplies the timings, so this reads no clock and can be tested on a model.

use std::time::Duration;

/// How long one submission should take. Metal and Windows end work that takes several times this.
pub(crate) const USUAL_TIME: Duration = Duration::from_millis(50);
/// The least size that a timing can set. A device runs this many items in parallel, so a smaller
/// submission would end no sooner.
pub(crate) const LEAST_SIZE: u64 = 256;
/// The largest factor by which one timing may grow the size. Without it, one unusually fast timing
/// could lead to a submission long enough to freeze a desktop.
const MOST_GROWTH: f64 = 8.0;

/// The size of the next submission, in the caller's unit: counters or permutations.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pacer {
    pub(crate) size: u64,
}

impl Pacer {
    /// Adjusts the size so that the next submission takes about `target`, given that `work` units
    /// took `elapsed`.
    ///
    /// A small submission's time is mostly latency, so it understates the device's rate. The size
    /// is therefore lowered only after a submission that took longer than `target`.
    pub(crate) fn record(&mut self, work: u64, elapsed: Duration, target: Duration) {
        let scale = target.div_duration_f64(elapsed).min(MOST_GROWTH);
        let estimate = ((work as f64 * scale) as u64).max(LEAST_SIZE);
        self.size = match elapsed > target {
            true => estimate,
            false => estimate.max(self.size),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settles_on_the_target_and_never_overshoots() {
        for per_second in [3e4, 1e6, 4e8] {
            let time = |size: u64| Duration::from_secs_f64(2e-4 + size as f64 / per_second);
            let mut pacer = Pacer { size: 1024 };
            for _ in 0..10 {
                pacer.record(pacer.size, time(pacer.size), USUAL_TIME);
                assert!(time(pacer.size) <= USUAL_TIME);
            }
            assert!(time(pacer.size) > USUAL_TIME.mul_f64(0.95));
        }
    }

    #[test]
    fn follows_slow_submissions_and_ignores_small_ones() {
        let ms = Duration::from_millis;
        for (work, elapsed, target, size) in [
            (1000, Duration::ZERO, Duration::MAX, 8000),
            (1000, ms(25), ms(50), 2000),
            (1000, ms(100), ms(50), 500),
            (1, ms(1), ms(50), 1000),
            (1000, Duration::MAX, Duration::ZERO, LEAST_SIZE),
        ] {
            let mut pacer = Pacer { size: 1000 };
            pacer.record(work, elapsed, target);
            assert_eq!(pacer.size, size, "{work} in {elapsed:?}");
        }
    }
}
