//! How many counters to put in the next submission.

use std::time::Duration;

/// The first submission: short even on a software adapter.
pub(super) const FIRST: u64 = 1024;

/// The size that should take `target`, after `count` counters took `elapsed`.
/// It grows at most eightfold, so one timing that is too good cannot freeze a desktop.
pub(super) fn next_size(count: u64, elapsed: Duration, target: Duration) -> u64 {
    let scale = (target.as_secs_f64() / elapsed.as_secs_f64().max(1e-9)).min(8.0);
    ((count as f64 * scale) as u64).max(256)
}

/// The size at which a quarter of a list of `capacity` hits fills, when this share of nonces hit.
pub(super) fn size_for_hits(share: f64, capacity: usize) -> u64 {
    ((capacity / 4) as f64 / share) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settles_on_the_target_and_never_overshoots() {
        let target = Duration::from_millis(50);
        for per_second in [3e4, 1e6, 4e8] {
            let time = |count: u64| Duration::from_secs_f64(2e-4 + count as f64 / per_second);
            let mut size = FIRST;
            for _ in 0..10 {
                size = next_size(size, time(size), target);
                assert!(time(size) <= target);
            }
            assert!(time(size) > target.mul_f64(0.95));
        }
    }

    #[test]
    fn extremes_stay_in_bounds() {
        assert_eq!(next_size(1000, Duration::ZERO, Duration::MAX), 8000);
        assert_eq!(next_size(1000, Duration::MAX, Duration::ZERO), 256);
        assert_eq!(size_for_hits(1.0, 4096), 1024);
        assert_eq!(size_for_hits(1e-96, 4096), u64::MAX);
    }
}
