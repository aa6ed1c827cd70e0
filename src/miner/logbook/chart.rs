//! The rate over the last day, and its mean over a span that is long enough for estimates.

use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// The least running time that one sample covers.
const SAMPLE_SECONDS: f64 = 5.0;
/// In seconds.
const DAY: u64 = 86_400;
/// Estimates rest on this many seconds of running. That is about 36 blocks, each with its pause and
/// its proving, yet short enough to follow a farm that grows within a day.
const LONG_SPAN: f64 = 6.0 * 3600.0;
const MAX_POINTS: u64 = 360;

/// The mean rate over a stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RatePoint {
    /// When the stretch ended, in seconds since 1970.
    pub time: u64,
    /// For how many seconds of the stretch the program was running.
    pub seconds: f64,
    /// The mean guesses a second while it was running.
    pub rate: f64,
    /// For a relay, the mean guesses a second as measured from its rigs' shares. A rig has `None`.
    pub measured_rate: Option<f64>,
}

impl RatePoint {
    /// Extends this point over the stretch that follows it. Each rate becomes the mean of the two,
    /// weighted by their seconds.
    fn absorb(&mut self, next: Self) {
        self.time = next.time;
        self.seconds += next.seconds;
        let weight = next.seconds / self.seconds;
        let mean = |old: f64, new: f64| old + (new - old) * weight;
        self.rate = mean(self.rate, next.rate);
        self.measured_rate = next
            .measured_rate
            .map(|new| mean(self.measured_rate.unwrap_or(new), new));
    }
}

#[derive(Default)]
pub(crate) struct Chart {
    /// Oldest first. Each has more than zero seconds.
    samples: VecDeque<RatePoint>,
    /// The sample that is still growing.
    open: RatePoint,
}

impl Chart {
    /// Adds the stretch that has just ended.
    pub(crate) fn add(&mut self, stretch: RatePoint) {
        if stretch.seconds > 0.0 {
            self.open.absorb(stretch);
        }
        if self.open.seconds < SAMPLE_SECONDS {
            return;
        }
        // Drop the samples that lie in the future, as they do after the clock has been set back.
        while self.samples.back().is_some_and(|it| it.time > stretch.time) {
            self.samples.pop_back();
        }
        let is_too_old = |sample: &RatePoint| stretch.time - sample.time > DAY;
        while self.samples.front().is_some_and(is_too_old) {
            self.samples.pop_front();
        }
        self.samples.push_back(std::mem::take(&mut self.open));
    }

    /// Puts an earlier run's points before this run's. `now` is in seconds since 1970.
    pub(crate) fn restore(&mut self, points: Vec<RatePoint>, now: u64) {
        for point in points.into_iter().rev() {
            let next = self.samples.front().map_or(now, |it| it.time);
            let is_recent = (now.saturating_sub(DAY)..=next).contains(&point.time);
            if is_recent && point.seconds > 0.0 && point.rate >= 0.0 {
                self.samples.push_front(point);
            }
        }
    }

    /// The samples, joined into at most [`MAX_POINTS`] stretches of equal length.
    pub(crate) fn points(&self) -> Vec<RatePoint> {
        let (Some(first), Some(last)) = (self.samples.front(), self.samples.back()) else {
            return Vec::new();
        };
        // The stretches start at multiples of their length, so the first and the last may be partial.
        let length = (last.time - first.time).div_ceil(MAX_POINTS - 1).max(1);
        let mut points: Vec<RatePoint> = Vec::new();
        for &sample in &self.samples {
            match points.last_mut() {
                Some(point) if point.time / length == sample.time / length => point.absorb(sample),
                _ => points.push(sample),
            }
        }
        points
    }

    /// The mean guesses a second over the last [`LONG_SPAN`] of running, pauses included. The time
    /// before its first guess is left out, as a new farm is still being set up then.
    pub(crate) fn long_rate(&self) -> f64 {
        let first_guess = self.samples.iter().position(|it| it.rate > 0.0);
        let counted = self
            .samples
            .range(first_guess.unwrap_or(self.samples.len())..);
        let mut guesses = 0.0;
        let mut seconds = 0.0;
        for sample in std::iter::once(&self.open).chain(counted.rev()) {
            guesses += sample.rate * sample.seconds;
            seconds += sample.seconds;
            if seconds >= LONG_SPAN {
                break;
            }
        }
        if seconds > 0.0 {
            guesses / seconds
        } else {
            0.0
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: u64 = 1_800_000_000;

    fn run(chart: &mut Chart, seconds: std::ops::Range<u64>, rate: impl Fn(u64) -> f64) {
        for second in seconds {
            chart.add(RatePoint {
                time: START + second + 1,
                seconds: 1.0,
                rate: rate(second),
                measured_rate: None,
            });
        }
    }

    /// A quarter of each ten minutes is a pause.
    fn with_pauses(second: u64) -> f64 {
        if second % 600 < 450 { 1000.0 } else { 0.0 }
    }

    #[test]
    fn the_long_rate_includes_the_pauses_and_hardly_moves_in_one() {
        let mut chart = Chart::default();
        run(&mut chart, 0..600, |_| 0.0);
        run(&mut chart, 600..1200, with_pauses);
        assert_eq!(chart.long_rate(), 750.0);
        run(&mut chart, 1200..30_000, with_pauses);
        for second in 30_000..30_600 {
            run(&mut chart, second..second + 1, with_pauses);
            assert!((chart.long_rate() - 750.0).abs() < 1.0, "{second}");
        }
    }

    #[test]
    fn a_day_becomes_a_chart_of_means_that_survives_a_restart() {
        let mut chart = Chart::default();
        run(&mut chart, 0..2 * DAY, |second| (second / 5 % 2) as f64);
        let points = chart.points();
        assert!((350..=360).contains(&points.len()) && chart.samples.len() <= 17_281);
        assert_eq!(points.last().unwrap().time, START + 2 * DAY);
        assert!((points[100].rate - 0.5).abs() < 0.02);

        let mut next = Chart::default();
        next.restore(points.clone(), START + 2 * DAY + DAY / 2);
        assert!(points.ends_with(next.samples.make_contiguous()));
        assert_eq!(next.samples.len(), 180);
        assert!((next.long_rate() - 0.5).abs() < 0.01);

        // The clock is set back to the first day.
        run(&mut next, 0..10, |_| 1.0);
        assert_eq!(next.points().len(), 2);
    }
}
