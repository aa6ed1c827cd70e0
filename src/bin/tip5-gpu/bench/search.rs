//! Timing a chain on a hasher and on `twenty-first`.

use super::chains::{BenchChain, to_peer};
use anyhow::{Result, ensure};
use std::time::{Duration, Instant};
use tip5_gpu::{Digest, Element, Hasher, Wait};

/// Returns how much `work` does in a second. Each call of `work` returns how much it did. It is
/// repeated first to warm up, and then for `time`.
pub fn per_second(time: Duration, mut work: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut run_for = |time: Duration| {
        let began = Instant::now();
        let mut done = 0.0;
        while done == 0.0 || began.elapsed() < time {
            done += work()?;
        }
        Ok(done / began.elapsed().as_secs_f64())
    };
    run_for(time.min(Duration::from_millis(250)))?;
    run_for(time)
}

/// Measures the chain's rate in the search that `mine` uses. That search checks a hash of each
/// batch against the CPU reference.
pub fn ours(chain: BenchChain, hasher: &Hasher, time: Duration) -> Result<f64> {
    let mut search = chain.search(hasher)?;
    per_second(time, || {
        let guesses = search.next().wait()?.map_or(0, |batch| batch.guesses());
        Ok(guesses as f64 * chain.units_per_guess)
    })
}

/// The rate of `twenty-first`, whose last hash must match the CPU reference.
pub fn peer(chain: BenchChain, time: Duration) -> Result<f64> {
    // With many proofs, fewer headers keep a pass short. The first step, which the headers share,
    // still costs under 2% of it.
    let headers = chain.headers().div_ceil(chain.proofs());
    let count = (4096 / headers).max(256) * rayon::current_num_threads();
    let nonce = |counter: usize| Digest([Element::new(counter as u64); 5]);
    let nonces: Vec<_> = (0..count).map(nonce).map(to_peer).collect();
    let last = to_peer(chain.puzzle()?.hash(nonce(count - 1)));
    per_second(time, || {
        let agrees = chain.peer_hashes(&nonces, headers).last() == Some(&last);
        ensure!(agrees, "twenty-first and the CPU reference disagree");
        Ok((count * headers * chain.proofs()) as f64 * chain.units_per_guess)
    })
}
