//! Decides what follows when a try on the GPU ends without a proof: another try, the stock prover,
//! or an error. It is pure, and reads no clock.
//!
//! The *patience* is how long a GPU may be silent, or a busy one is awaited. The pauses between
//! tries scale with it.

use crate::Error;
use crate::error::Setback;
use std::time::Duration;

/// The patience is divided by these to give the pauses before the second and the third try after a
/// fault. With the usual minute the pauses are one second and five, which lets a driver reset its
/// card.
const FAULT_PAUSE_DIVISORS: [u32; 2] = [60, 12];
/// The patience is divided by this to give the pause between two tries on a busy card.
const BUSY_PAUSE_DIVISOR: u32 = 30;

/// Whether a job that the GPU cannot prove goes to the stock prover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fallback {
    /// The stock prover takes the job, if the host has the memory. It also takes a job that the CPU
    /// would prove sooner.
    #[default]
    Cpu,
    /// Such a job is an error. The GPU proves even the smallest job.
    None,
}

#[derive(Debug, PartialEq)]
pub(super) enum Next {
    TryAgainAfter(Duration),
    UseCpu,
    Fail,
}

/// The settings that the rules depend on, and the count of faults that one job has met so far.
pub(super) struct Rules {
    fallback: Fallback,
    patience: Duration,
    faults: usize,
}

impl Rules {
    pub(super) fn new(fallback: Fallback, patience: Duration) -> Self {
        Self {
            fallback,
            patience,
            faults: 0,
        }
    }

    /// Decides what follows this setback. `spent` is the time since the job came. `cpu_time` is
    /// what the stock prover would take, if the job's height is known and fits the host.
    pub(super) fn after(
        &mut self,
        setback: &Setback,
        spent: Duration,
        cpu_time: Option<Duration>,
    ) -> Next {
        let (giving_up, cpu_time) = match self.fallback {
            Fallback::Cpu => (Next::UseCpu, cpu_time),
            Fallback::None => (Next::Fail, None),
        };
        match setback {
            Setback::BetterOnCpu(_) => Next::UseCpu,
            // Waiting for longer than the CPU would take gains nothing.
            Setback::Busy(_) | Setback::Failed(Error::OutOfMemory) => {
                if spent >= self.patience.min(cpu_time.unwrap_or(Duration::MAX)) {
                    return giving_up;
                }
                Next::TryAgainAfter(self.patience / BUSY_PAUSE_DIVISOR)
            }
            Setback::Failed(Error::Gpu(_)) => {
                let Some(&divisor) = FAULT_PAUSE_DIVISORS.get(self.faults) else {
                    return giving_up;
                };
                self.faults += 1;
                Next::TryAgainAfter(self.patience / divisor)
            }
            Setback::Failed(
                Error::Unavailable(_) | Error::DoesNotFit { .. } | Error::OutOfHostMemory,
            ) => giving_up,
            // A bad job, a bug of ours or a cancel. No other try would end differently.
            Setback::Failed(_) => Next::Fail,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    const GIVING_UP: [(Fallback, Next); 2] =
        [(Fallback::Cpu, Next::UseCpu), (Fallback::None, Next::Fail)];

    #[test]
    fn a_fault_gets_three_tries_however_long_they_take() {
        for (fallback, last) in GIVING_UP {
            let mut rules = Rules::new(fallback, seconds(60));
            let fault = Setback::Failed(Error::hang(seconds(60)));
            let steps = [60, 121, 186].map(|spent| rules.after(&fault, seconds(spent), None));
            let [first, second] = [1, 5].map(seconds).map(Next::TryAgainAfter);
            assert_eq!(steps, [first, second, last]);
        }
    }

    #[test]
    fn a_busy_card_is_awaited_for_the_patience_or_the_cpus_time() {
        let wait = || Next::TryAgainAfter(seconds(2));
        for busy in [Setback::Busy, Setback::Failed].map(|kind| kind(Error::OutOfMemory)) {
            let after = |fallback, spent, cpu_time: Option<u64>| {
                Rules::new(fallback, seconds(60)).after(
                    &busy,
                    seconds(spent),
                    cpu_time.map(seconds),
                )
            };
            assert_eq!(after(Fallback::Cpu, 59, Some(139)), wait());
            assert_eq!(after(Fallback::Cpu, 60, Some(139)), Next::UseCpu);
            assert_eq!(after(Fallback::Cpu, 3, Some(2)), Next::UseCpu);
            assert_eq!(after(Fallback::Cpu, 59, None), wait());
            assert_eq!(after(Fallback::None, 59, Some(2)), wait());
            assert_eq!(after(Fallback::None, 60, Some(2)), Next::Fail);
        }
    }

    #[test]
    fn what_cannot_pass_is_not_tried_again() {
        for (fallback, giving_up) in GIVING_UP {
            let after = |error| {
                Rules::new(fallback, seconds(60)).after(&Setback::Failed(error), seconds(0), None)
            };
            let too_big = Error::DoesNotFit {
                log2_height: 23,
                cause: String::new(),
            };
            assert_eq!(after(too_big), giving_up);
            assert_eq!(after(Error::Unavailable(String::new())), giving_up);
            for error in [
                Error::InvalidJob(String::new()),
                Error::Cancelled,
                Error::Bug,
            ] {
                assert_eq!(after(error), Next::Fail);
            }
        }
    }
}
