//! Timing a batch on a hasher and on `twenty-first`.

use super::search::per_second;
use super::tables::{Input, WIDTH, cells, digests};
use anyhow::{Result, ensure};
use std::time::Duration;
use tip5_gpu::Hasher;

/// Rows a second, in a table of 400 MiB.
pub fn rows(hasher: Option<&Hasher>, time: Duration) -> Result<f64> {
    let count = sized(hasher, 1 << 19);
    rate(&Input::Rows(cells(count * WIDTH)), count, hasher, time)
}

/// Leaves a second, in a tree of 320 MiB.
pub fn merkle(hasher: Option<&Hasher>, time: Duration) -> Result<f64> {
    let count = sized(hasher, 1 << 23);
    rate(&Input::Leaves(digests(count)), count, hasher, time)
}

/// Returns how many items to time. A GPU gets the `full` count, which it needs to reach its rate. A
/// CPU gets a sixty-fourth of that for each core, or one call would far outlast the time that was
/// asked for.
fn sized(hasher: Option<&Hasher>, full: usize) -> usize {
    match hasher {
        Some(hasher) if hasher.device().is_gpu() => full,
        _ => full.min(full / 64 * rayon::current_num_threads().next_power_of_two()),
    }
}

/// Measures items a second on the hasher, or on `twenty-first` if `hasher` is `None`. A hasher's
/// whole result is first compared with `twenty-first`'s.
fn rate(input: &Input, count: usize, hasher: Option<&Hasher>, time: Duration) -> Result<f64> {
    if let Some(hasher) = hasher {
        let agrees = input.ours(hasher, count)? == input.peer(count);
        ensure!(agrees, "its result differs from twenty-first's");
    }
    per_second(time, || {
        std::hint::black_box(match hasher {
            Some(hasher) => input.ours(hasher, count)?,
            None => input.peer(count),
        });
        Ok(count as f64)
    })
}
