//! Learns how fast a rig usually is, and notices when it is far slower.
//!
//! A healthy rig's rate swings a great deal: it is zero between blocks, a card that proves guesses
//! less, and further proofs make guesses eight times cheaper. So rates are compared only while the
//! work has been the same for a whole minute, and in permutations, not guesses.

use std::time::Duration;

/// A rig is slow under the first part of its usual speed, and until it is back over the second.
const SLOW_BELOW: f64 = 0.5;
const RECOVERED_ABOVE: f64 = 0.6;
/// The usual speed is a mean over about this many seconds of steady work.
const MEMORY_SECONDS: f64 = 3600.0;
/// While a rig is slow its usual speed falls only over this many seconds. So a rig that was made
/// smaller on purpose is taken as it is after about a day.
const SLOW_MEMORY_SECONDS: f64 = 86_400.0;
/// The permutations that the guesses under all of a block's proofs share. Each takes one more.
const SHARED_PERMUTATIONS: f64 = 7.0;

/// Work that has been the same for as long as a rig's rate is measured over.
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
    /// Its last rate as a part of the usual one, while it is slow.
    slowness: Option<f64>,
}

impl UsualSpeed {
    /// One that an earlier run has learnt.
    pub(crate) fn restored(usual: Option<f64>) -> Self {
        Self {
            usual: usual.filter(|it| *it > 0.0),
            slowness: None,
        }
    }

    pub(crate) fn usual(&self) -> Option<f64> {
        self.usual
    }

    /// It stays as it is between spells of steady work, so that pauses change nothing.
    pub(crate) fn slowness(&self) -> Option<f64> {
        self.slowness
    }

    /// Takes the rig's guesses a second, which stand for this many seconds of steady work.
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
