//! How far a proof has come, as one fraction over all its tries.

use crate::Stage;
use std::fmt;
use std::ops::Range;
use std::time::{Duration, Instant};

/// What a [`ManagedProver`](crate::ManagedProver) tells of a proof under way.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// An estimate from 0 to 1 that never falls. It is 1 only once the proof is made.
    pub fraction: f64,
    /// What is being done.
    pub activity: Activity,
    /// The tables have two to this power of rows. It is known once the program has run.
    pub log2_height: Option<u32>,
}

/// A part of the work on a job. More may be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// Running the job's program.
    Running,
    /// Opening the GPU, and compiling its shaders.
    Opening,
    /// Proving on the GPU.
    Gpu(Stage),
    /// Proving with the stock prover.
    Cpu,
    /// Pausing before another try.
    Waiting,
}

/// A few words in lower case, which may be reworded.
impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running => f.pad("running the program"),
            Self::Opening => f.pad("opening the device"),
            Self::Gpu(stage) => stage.fmt(f),
            Self::Cpu => f.pad("stock prover"),
            Self::Waiting => f.pad("waiting to try again"),
        }
    }
}

impl Activity {
    /// Where this activity starts and ends within one try, as fractions of the try. The sizes are
    /// about those of a tall proof.
    fn span(self) -> Range<f64> {
        match self {
            Self::Waiting => 0.0..0.0,
            Self::Running => 0.0..0.10,
            Self::Opening => 0.10..0.12,
            Self::Gpu(Stage::MainTable) => 0.12..0.22,
            Self::Gpu(Stage::MainCommitment) => 0.22..0.38,
            Self::Gpu(Stage::AuxTable) => 0.38..0.44,
            Self::Gpu(Stage::AuxCommitment) => 0.44..0.56,
            Self::Gpu(Stage::Quotient) => 0.56..0.84,
            Self::Gpu(Stage::Deep) => 0.84..0.88,
            Self::Gpu(Stage::Fri) => 0.88..0.92,
            Self::Gpu(Stage::Openings) => 0.92..0.98,
            Self::Gpu(Stage::Verification) => 0.98..0.99,
            Self::Cpu => 0.0..0.99,
        }
    }
}

/// Estimates the fraction from the activities that the worker announces, and from the clock.
///
/// Within an activity, the fraction creeps towards the end of the activity's span, and never passes
/// it. A new try does not go back to zero, but spreads over what the earlier tries left.
pub(super) struct ProgressMeter {
    pub(super) log2_height: Option<u32>,
    activity: Activity,
    activity_start: Instant,
    /// How long the activity should take.
    expected: Duration,
    try_start: Instant,
    /// The fraction when this try began. The try covers what is left.
    floor: f64,
}

impl ProgressMeter {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            log2_height: None,
            activity: Activity::Waiting,
            activity_start: now,
            expected: Duration::from_secs(1),
            try_start: now,
            floor: 0.0,
        }
    }

    /// Notes that an activity begins, and should take `expected`. If that is `None`, the time is
    /// estimated from the pace of this try so far.
    pub(super) fn begin(&mut self, activity: Activity, expected: Option<Duration>, now: Instant) {
        let span = activity.span();
        // An activity that steps back, or that comes first in a try, begins a new try.
        let starts_afresh = span.start < self.activity.span().end || span.start == 0.0;
        if starts_afresh {
            self.floor = self.read(now).fraction;
            self.try_start = now;
        }
        let so_far = (now - self.try_start).as_secs_f64();
        let whole_try = (so_far / span.start.max(0.1)).max(5.0);
        let by_pace = Duration::from_secs_f64(whole_try * (span.end - span.start));
        self.expected = expected.unwrap_or(by_pace).max(Duration::from_millis(1));
        self.activity = activity;
        self.activity_start = now;
    }

    pub(super) fn activity(&self) -> Activity {
        self.activity
    }

    pub(super) fn read(&self, now: Instant) -> Progress {
        let span = self.activity.span();
        let ratio = (now - self.activity_start).div_duration_f64(self.expected);
        // `tanh` nears 1 and never passes it. It is 0.9 at the expected time.
        let of_try = span.start + (span.end - span.start) * (1.5 * ratio).tanh();
        Progress {
            fraction: self.floor + (1.0 - self.floor) * of_try,
            activity: self.activity,
            log2_height: self.log2_height,
        }
    }
}

#[test]
fn the_fraction_rises_through_failed_tries_and_stays_below_one() {
    use Activity::*;
    let mut now = Instant::now();
    let mut meter = ProgressMeter::new(now);
    let mut fractions = Vec::new();
    let [table, quotient] = [Stage::MainTable, Stage::Quotient].map(Gpu);
    for activity in [
        Running, Opening, table, quotient, table, Waiting, Running, table, Cpu,
    ] {
        meter.begin(activity, None, now);
        for millis in [0, 100, 900, 100_000] {
            now += Duration::from_millis(millis);
            fractions.push(meter.read(now).fraction);
        }
    }
    assert!(fractions.is_sorted(), "{fractions:?}");
    assert!(fractions[0] == 0.0 && fractions[1] > 0.0);
    assert!((0.99..1.0).contains(fractions.last().unwrap()));
}
