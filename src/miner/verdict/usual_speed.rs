//! Learns how fast a rig usually is, and notices when it is far slower.
//!
//! A healthy rig's rate swings a great deal: it is zero between blocks, a card that proves guesses
//! less, and further proofs make guesses eight times cheaper. So rates are compared only while the
//! work has been the same for a whole minute, and in permutations, not guesses.

use std::time::Duration;

/// A rig becomes slow below this fraction of its usual speed.
const SLOW_BELOW: f64 = 0.5;
/// It stays slow until it is back at this fraction.
const RECOVERED_ABOVE: f64 = 0.6;
/// The usual speed is a mean over about this many seconds of steady work.
const MEMORY_SECONDS: f64 = 3600.0;
/// While a rig is slow, the mean is over this many seconds instead. So a fault stays visible for
/// hours, but the new speed of a rig that was made smaller on purpose is the usual one after about
/// a day.
const SLOW_MEMORY_SECONDS: f64 = 86_400.0;
/// The guesses under all of a block's proofs share this many permutations, and each takes one more
/// of its own. So with `n` proofs a guess costs `1 + 7 / n` permutations.
const SHARED_PERMUTATIONS: f64 = 7.0;

/// Says that the work has been the same for the whole span over which a rig's rate is measured.
#[derive(Clone, Copy)]
pub(crate) struct SteadyWork {
    pub(crate) proofs: usize,
}

/// Notices how long the work has been the same.
#[derive(Default)]
pub(crate) struct WorkWatch {
    /// The number of proofs that are mined with, and since when. It is `None` in a pause.
    unchanged: Option<(usize, Duration)>,
}

impl WorkWatch {
    pub(crate) fn note(&mut self, proofs: Option<usize>, now: Duration) {
        if self.unchanged.map(|(count, _)| count) != proofs {
            self.unchanged = proofs.map(|count| (count, now));
        }
    }

    pub(crate) fn steady_for(&self, span: Duration, now: Duration) -> Option<SteadyWork> {
        let (proofs, since) = self.unchanged?;
        (now - since >= span).then_some(SteadyWork { proofs })
    }
}

#[derive(Default)]
pub(crate) struct UsualSpeed {
    /// In permutations a second.
    usual: Option<f64>,
    /// While the rig is slow, its last speed as a fraction of the usual one.
    slowness: Option<f64>,
}

impl UsualSpeed {
    /// Starts from the usual speed that an earlier run has learnt.
    pub(crate) fn restored(usual: Option<f64>) -> Self {
        Self {
            usual: usual.filter(|it| *it > 0.0),
            slowness: None,
        }
    }

    pub(crate) fn usual(&self) -> Option<f64> {
        self.usual
    }

    /// The rig's speed as a fraction of its usual one, if it is slow. It stays as it is between
    /// spells of steady work, so that pauses change nothing.
    pub(crate) fn slowness(&self) -> Option<f64> {
        self.slowness
    }

    /// Compares the rig's `rate`, in guesses a second, with its usual speed, and then enters the
    /// rate into that mean. `seconds` is how much steady work the rate stands for.
    pub(crate) fn observe(&mut self, rate: f64, work: SteadyWork, seconds: f64) {
        let speed = rate * (1.0 + SHARED_PERMUTATIONS / work.proofs.max(1) as f64);
        let Some(usual) = &mut self.usual else {
            self.usual = (speed > 0.0).then_some(speed);
            return;
        };
        let limit = match self.slowness {
            Some(_) => RECOVERED_ABOVE,
            None => SLOW_BELOW,
        };
        self.slowness = Some(speed / *usual).filter(|part| *part < limit);
        let memory = match self.slowness {
            Some(_) => SLOW_MEMORY_SECONDS,
            None => MEMORY_SECONDS,
        };
        *usual += (speed - *usual) * (seconds / memory).min(1.0);
    }
}
