//! Cuts a search into runs, so that each counter is tried with each tail exactly once. The caller
//! chooses the sizes, so this reads no clock.

use crate::pace::LEAST_SIZE;
use std::collections::VecDeque;
use std::ops::Range;

/// The work that a device is given at once: every counter of a range, with every tail of a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) counters: Range<u64>,
    pub(crate) tails: Range<usize>,
}

impl Run {
    pub(crate) fn counter_count(&self) -> u64 {
        self.counters.end - self.counters.start
    }

    /// The number of pairs of a counter and a tail. Each pair is one guess, or one for each
    /// sibling.
    pub(crate) fn pairs(&self) -> u64 {
        self.counter_count().saturating_mul(self.tails.len() as u64)
    }
}

/// The shape of the runs that a device can take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunLimits {
    pub(crate) most_pairs: u64,
    pub(crate) most_counters: u64,
    pub(crate) most_tails: usize,
    /// The number of tails to aim for. A run of new counters takes its size divided by this many.
    pub(crate) usual_tails: usize,
}

/// The part of a search that has not been confirmed yet, in the order in which it is searched.
///
/// A range of counters is tried with all the tails, over as many runs as that takes, before the
/// next range begins. So a device puts those counters through the head only once.
#[derive(Debug)]
pub(crate) struct Runs {
    /// The runs that have been cut to size. The first is the next to be confirmed.
    planned: VecDeque<Run>,
    /// The work after `planned`, in pieces that may be too large for one run.
    rest: VecDeque<Run>,
    tail_count: usize,
    pub(crate) limits: RunLimits,
}

impl Runs {
    pub(crate) fn new(counters: Range<u64>, tail_count: usize, limits: RunLimits) -> Self {
        let tails = 0..tail_count;
        let all = (!counters.is_empty()).then_some(Run { counters, tails });
        Self {
            planned: VecDeque::new(),
            rest: all.into_iter().collect(),
            tail_count,
            limits,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.planned.is_empty() && self.rest.is_empty()
    }

    /// Returns the next `count` runs, or all that are left. Runs that an earlier call planned stay
    /// as they are, and new ones get about `size` pairs.
    pub(crate) fn plan(&mut self, count: usize, size: u64) -> &[Run] {
        while self.planned.len() < count
            && let Some(run) = self.cut(size.min(self.limits.most_pairs))
        {
            self.planned.push_back(run);
        }
        let planned = self.planned.make_contiguous();
        &planned[..count.min(planned.len())]
    }

    /// Cuts a run of about `size` pairs from the front of `rest`: first by counters, then by tails.
    fn cut(&mut self, size: u64) -> Option<Run> {
        let mut run = self.rest.pop_front()?;
        let limits = self.limits;
        // On a very slow device, fewer counters than this would leave a workgroup half empty.
        let fewest_counters = size.min(LEAST_SIZE);
        let most_counters = match run.tails.len() == self.tail_count {
            true => (size / limits.usual_tails.min(self.tail_count) as u64).max(fewest_counters),
            false => limits.most_pairs,
        };
        let count = most_counters.clamp(1, limits.most_counters);
        if count < run.counter_count() {
            let end = run.counters.start + count;
            self.rest.push_front(Run {
                counters: end..run.counters.end,
                tails: run.tails.clone(),
            });
            run.counters.end = end;
        }
        let count = (size / run.counter_count()).clamp(1, limits.most_tails as u64) as usize;
        if count < run.tails.len() {
            let end = run.tails.start + count;
            self.rest.push_front(Run {
                counters: run.counters.clone(),
                tails: end..run.tails.end,
            });
            run.tails.end = end;
        }
        Some(run)
    }

    /// Removes the first planned run, once it has been searched and checked.
    pub(crate) fn confirm_first(&mut self) {
        self.planned.pop_front();
    }

    /// Call it when the first planned run had too many hits to list. All planned runs will be cut
    /// again, and from now on a run has at most half as many pairs as that one.
    pub(crate) fn halve(&mut self) {
        self.limits.most_pairs = self.planned[0].pairs() / 2;
        self.planned.append(&mut self.rest);
        std::mem::swap(&mut self.planned, &mut self.rest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    #[test]
    fn every_counter_meets_every_tail_once_whatever_the_sizes_and_overflows() {
        let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
        let mut up_to = |most: u64| 1 + rng.next_u64() % most;
        for _ in 0..300 {
            let counters = up_to(300);
            let tails = up_to(20) as usize;
            let limits = RunLimits {
                most_pairs: up_to(2000),
                most_counters: up_to(200),
                most_tails: up_to(20) as usize,
                usual_tails: up_to(20) as usize,
            };
            let mut runs = Runs::new(7..7 + counters, tails, limits);
            let mut seen = Vec::new();
            while !runs.is_empty() {
                let run = runs.plan(up_to(3) as usize, up_to(999))[0].clone();
                assert!((1..=runs.limits.most_pairs).contains(&run.pairs()));
                assert!(run.counter_count() <= limits.most_counters);
                assert!(run.tails.len() <= limits.most_tails);
                if run.pairs() > 1 && up_to(20) == 1 {
                    runs.halve();
                } else {
                    seen.extend(run.counters.flat_map(|it| run.tails.clone().zip([it; 20])));
                    runs.confirm_first();
                }
            }
            assert!(tails > 1 || seen.is_sorted());
            seen.sort_unstable();
            let all = (0..tails).flat_map(|tail| (7..7 + counters).map(move |it| (tail, it)));
            assert!(all.eq(seen));
        }
    }
}
