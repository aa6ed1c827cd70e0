//! Rough models of how long the GPU and the stock prover take, and a measure of how fast the card
//! hashes. The models choose between the two provers, and pace the progress of a stock proof.

use crate::monitor::Monitor;
use crate::{Error, Result};
use std::num::NonZero;
use std::time::{Duration, Instant};
use tip5_gpu::neptune::Template;
use tip5_gpu::{Digest, Hasher, SearchOptions, Wait};

/// No GPU is opened for a job with fewer than two to this power of rows, as the stock prover would
/// finish before the GPU was open.
pub(super) const LEAST_LOG2_HEIGHT_TO_OPEN: u32 = 14;
/// From two to this power of rows, a GPU is opened however many cores there are, as more cores do
/// not speed up the stock prover without end.
const SURE_TO_PAY: u32 = 17;

/// The seconds that any stock proof takes, however short.
const STOCK_FIXED: f64 = 0.02;
/// The seconds that each row adds to a stock proof on one thread.
const STOCK_PER_ROW: f64 = 700e-6;
/// The seconds that any proof on a GPU takes. This is on the high side, so that the CPU gets the
/// close cases.
const GPU_FIXED: f64 = 0.2;
/// A row takes a GPU as long as this many Tip5 permutations do.
const PERMUTATIONS_PER_ROW: f64 = 6000.0;
/// The permutations a second that are assumed of a GPU that the caller named, and so was not timed.
const USUAL_RATE: f64 = 1e9;
/// Opening a GPU with warm caches usually takes a quarter of a second. It can take this long.
const SLOW_OPENING: Duration = Duration::from_secs(1);

/// Returns the logarithm of the least height at which a GPU beats the stock prover on this many
/// threads, even if the GPU is slow to open.
pub(super) fn least_log2_height_sure_to_pay(threads: usize) -> u32 {
    let mut log2_height = LEAST_LOG2_HEIGHT_TO_OPEN;
    while log2_height < SURE_TO_PAY
        && stock_time_on(log2_height, threads) < SLOW_OPENING + gpu_time(log2_height, None)
    {
        log2_height += 1;
    }
    log2_height
}

/// Estimates the stock prover's time on this many threads, but at most one for each core. Zero
/// means one for each core.
pub(super) fn stock_time(log2_height: u32, threads: usize) -> Duration {
    let threads = NonZero::new(threads).map_or(cores(), |it| it.get().min(cores()));
    stock_time_on(log2_height, threads)
}

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

fn stock_time_on(log2_height: u32, threads: usize) -> Duration {
    Duration::from_secs_f64(STOCK_FIXED + rows(log2_height) * STOCK_PER_ROW / threads as f64)
}

/// Estimates a proof's time on a GPU that is already open. `rate` is its Tip5 permutations a
/// second, if it has been timed.
pub(super) fn gpu_time(log2_height: u32, rate: Option<f64>) -> Duration {
    let rate = rate.unwrap_or(USUAL_RATE).max(1.0);
    Duration::from_secs_f64(GPU_FIXED + rows(log2_height) * PERMUTATIONS_PER_ROW / rate)
}

/// Times a search on the card as it is now, with whatever else is using it.
pub(super) fn permutations_per_second(hasher: &Hasher, monitor: &Monitor) -> Result<f64> {
    const PERMUTATIONS_PER_GUESS: f64 = 10.0;
    const SPELL: Duration = Duration::from_millis(100);
    let puzzle = Template::example().puzzle(Digest::ZERO);
    let search = hasher.search(&puzzle, Digest::ZERO, SearchOptions::new());
    let mut search = search.map_err(Error::of_device)?;
    search.set_batch_time(SPELL / 10);
    let mut rate_over_a_spell = || -> Result<f64> {
        let start = Instant::now();
        let mut guesses = 0;
        while start.elapsed() < SPELL {
            monitor.on_gpu();
            monitor.check()?;
            let batch = search.next().wait().map_err(Error::of_device)?;
            guesses += batch.map_or(0, |it| it.guesses());
        }
        Ok(PERMUTATIONS_PER_GUESS * guesses as f64 / start.elapsed().as_secs_f64())
    };
    // The first spell's rate is discarded, as the batches are still growing to their size.
    rate_over_a_spell()?;
    rate_over_a_spell()
}

fn rows(log2_height: u32) -> f64 {
    f64::from(log2_height).exp2()
}

#[test]
fn a_card_wins_all_but_the_least_jobs_and_a_very_slow_one_none() {
    assert!(gpu_time(13, Some(3e9)) < stock_time(13, 16));
    assert!(gpu_time(21, Some(2e8)) < stock_time(21, 16));
    assert!(gpu_time(6, Some(3e9)) > stock_time(6, 1));
    assert!(gpu_time(21, Some(5e6)) > stock_time(21, 1));
}

#[test]
fn with_more_cores_only_a_taller_job_is_sure_to_pay_for_opening() {
    let heights = [2, 8, 16, 24, 4096].map(least_log2_height_sure_to_pay);
    assert_eq!(heights, [14, 14, 15, 16, 17]);
}
