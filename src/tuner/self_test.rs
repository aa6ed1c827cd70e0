//! What a kernel must get right on a device before it is used there.

use crate::gpu::{Gpu, Pipeline};
use crate::hasher::Engine;
use crate::kernel::{Kernel, SEARCH, edges};
use crate::tip5::reference::squeeze;
use crate::{Digest, Element, Error, Params, Puzzle, Result, Search, SearchOptions};

/// Compiles the kernel's search, and tests that very pipeline.
pub(crate) async fn tested(gpu: &Gpu, kernel: &Kernel) -> Result<Engine> {
    let engine = Engine {
        search: Pipeline::compile(gpu, kernel, &SEARCH).await?,
        gpu: gpu.clone(),
        kernel: *kernel,
    };
    edge_states(&engine).await?;
    exact_hits(&engine).await?;
    Ok(engine)
}

/// A search of one counter returns that counter's hash for the CPU to check.
async fn edge_states(engine: &Engine) -> Result<()> {
    for state in edges::states(Params::NEPTUNE) {
        let counter = state[0].value();
        let options = SearchOptions::new()
            .nonce(squeeze(&state))
            .counters(counter..counter + 1);
        let puzzle = Puzzle::single(Params::NEPTUNE, &state);
        Search::new(Some(engine), &puzzle, Digest::MAX, options)?
            .all_hits()
            .await?;
    }
    Ok(())
}

/// Every kind of link, across the counter's 32-bit carry, with one hash equal to the threshold.
async fn exact_hits(engine: &Engine) -> Result<()> {
    let sample = Params::NEPTUNE.hash_varlen(&[]);
    let puzzle = (Puzzle::builder().hash_varlen_after(&sample.0))
        .hash_with_right(sample)
        .permute()
        .build()?;
    let counters = (1 << 32) - 150..(1 << 32) + 150;
    let hash = |counter: u64| {
        let [_, b, c, d, e] = sample.0;
        (
            puzzle.hash(Digest([Element::new(counter), b, c, d, e])),
            counter,
        )
    };
    let mut ranked: Vec<_> = counters.clone().map(hash).collect();
    ranked.sort_unstable();
    ranked.truncate(40);
    let threshold = ranked[39].0;

    let options = SearchOptions::new().nonce(sample).counters(counters);
    let hits = Search::new(Some(engine), &puzzle, threshold, options)?
        .all_hits()
        .await?;
    // The search has already confirmed that each is a hit, and that none is repeated.
    match hits.len() {
        40 => Ok(()),
        count => Err(Error::WrongResult(format!("it found {count} of 40 hits"))),
    }
}
