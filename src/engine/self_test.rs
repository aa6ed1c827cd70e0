//! The self-tests: what a kernel must get right on a device before it is used there.

use super::Search;
use super::runner::Runner;
use crate::batch::types::words;
use crate::batch::{Items, LEAST_BUDGET, Output, Request, Settings, Task, slices};
use crate::kernel::{EntryPoint, NONCES, SEARCH, SIBLINGS, SPONGE};
use crate::tip5::reference::squeeze;
use crate::tip5::{DIGEST, edges, sibling};
use crate::{Digest, Element, Error, Params, Puzzle, Result, SearchOptions};

/// What a kernel is wanted for. Each role has an entry point, and a test that is the same on a GPU
/// and on the CPU.
#[derive(Clone, Copy, Debug)]
pub(super) enum Role {
    Search,
    Siblings,
    Nonces,
    Sponge,
}

impl Role {
    pub(super) fn entry_point(self) -> &'static EntryPoint {
        match self {
            Self::Search => &SEARCH,
            Self::Siblings => &SIBLINGS,
            Self::Nonces => &NONCES,
            Self::Sponge => &SPONGE,
        }
    }

    pub(super) async fn test(self, runner: &Runner) -> Result<()> {
        match self {
            Self::Search => {
                edge_states(runner).await?;
                exact_hits(runner).await?;
                exact_hits_of_tails(runner).await
            }
            Self::Siblings => test_siblings(runner).await,
            Self::Nonces => test_nonces(runner).await,
            Self::Sponge => test_sponge(runner).await,
        }
    }
}

/// Tests the permutation on inputs that reach its rare carries. Each input gets a search of one
/// counter, which is then the run's probe, so the search itself has the reference check its hash.
async fn edge_states(runner: &Runner) -> Result<()> {
    for state in edges::states(Params::NEPTUNE) {
        let counter = state[0].value();
        let options = SearchOptions::new()
            .nonce(squeeze(&state))
            .counters(counter..counter + 1);
        let puzzle = Puzzle::single(Params::NEPTUNE, &state);
        Search::new(runner, &puzzle, Digest::MAX, options)?
            .all_hits()
            .await?;
    }
    Ok(())
}

/// Tests that a search finds exactly the 40 hits among 300 counters. The puzzle has every kind of
/// link, the counters cross a 32-bit carry, and one hash equals the threshold.
async fn exact_hits(runner: &Runner) -> Result<()> {
    let sample = Params::NEPTUNE.hash_varlen(&[]);
    let puzzle = Puzzle::builder()
        .hash_varlen_after(&sample.0)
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
    let hits = Search::new(runner, &puzzle, threshold, options)?
        .all_hits()
        .await?;
    // The search has already confirmed that each is a hit, and that none is repeated.
    match hits.len() {
        40 => Ok(()),
        count => Err(Error::WrongResult(format!("it found {count} of 40 hits"))),
    }
}

/// Tests a search of three tails, of which two share a stem. Each tail's threshold is one of its
/// own hashes, chosen to give it a known number of hits.
async fn exact_hits_of_tails(runner: &Runner) -> Result<()> {
    let head = Puzzle::builder().hash_varlen().build()?;
    let counters = 0..70;
    let stem = Puzzle::builder().hash_with_right(Digest::MAX);
    let nonce = |counter: u64| Digest([counter, 0, 0, 0, 0].map(Element::new));
    let heads: Vec<Digest> = counters.clone().map(|it| head.hash(nonce(it))).collect();
    let mut tails = Vec::new();
    for (tail, hit_count) in [
        (stem.clone().hash_with_left(Digest::ZERO), 1),
        (stem.hash_varlen(), 5),
        (Puzzle::builder().permute(), 14),
    ] {
        let tail = tail.build()?;
        let mut hashes: Vec<Digest> = heads.iter().map(|it| tail.hash(*it)).collect();
        hashes.sort_unstable();
        tails.push((tail, hashes[hit_count - 1]));
    }
    let options = SearchOptions::new().counters(counters);
    let search = Search::with_tails(runner, &head, &tails, options, LEAST_BUDGET)?;
    match search.all_hits().await?.len() {
        20 => Ok(()),
        count => Err(Error::WrongResult(format!(
            "it found {count} of its tails' 20 hits"
        ))),
    }
}

/// Tests the last step on siblings that put edge words into the sum of the first round's two parts.
/// A search shows only its hits, so it is repeated at several thresholds. A wrong hash then all but
/// surely changes one of the counts of hits.
async fn test_siblings(runner: &Runner) -> Result<()> {
    let left = Params::NEPTUNE.hash_varlen(&[]);
    let counter = left.0[0].value();
    for (params, hit_counts) in [
        (Params::NEPTUNE, &[1, 22, 43, 65, 86, 108, 129][..]),
        (Params::NOCKCHAIN, &[40]),
    ] {
        // These are 129 siblings, one more than a dispatch takes.
        let mut siblings = sibling::edges(params, left);
        siblings.push(Digest::MAX);
        let mut hashes = Vec::from_iter(siblings.iter().map(|&it| params.hash_pair(left, it)));
        hashes.sort_unstable();
        for &expected in hit_counts {
            let options = SearchOptions::new()
                .nonce(left)
                .counters(counter..counter + 1);
            let threshold = hashes[expected - 1];
            let search = Search::of_last_step(runner, params, &siblings, threshold, options)?;
            let count = search.all_hits().await?.len();
            if count != expected {
                let cause = format!("it found {count} of its siblings' {expected} hits");
                return Err(Error::WrongResult(cause));
            }
        }
    }
    Ok(())
}

/// Tests the permutation of edge states under both parameter sets. Then tests each layout of items,
/// with lengths on both sides of a sponge's block.
async fn test_sponge(runner: &Runner) -> Result<()> {
    for params in [Params::NEPTUNE, Params::NOCKCHAIN] {
        let states = edges::states(params);
        agrees(runner, params, Task::Permute, &Items::of(&states), 0).await?;
    }
    let states = edges::states(Params::NEPTUNE);
    let words = &words(&states)[..320];
    let ragged = slices(32, |length| &words[length..2 * length]);
    let columns = words.chunks_exact(24).collect();
    for (task, items, folds) in [
        (Task::Pair, Items::pairs(words), 2),
        (Task::Varlen, Items::Ragged(&ragged), 0),
        (Task::Varlen, Items::Columns(columns, 3), 0),
    ] {
        agrees(runner, Params::NEPTUNE, task, &items, folds).await?;
    }
    Ok(())
}

/// Tests each edge state, with its first five lanes as the nonce and the others as a puzzle's
/// constants. Then tests a chain that has every kind of link.
async fn test_nonces(runner: &Runner) -> Result<()> {
    let states = edges::states(Params::NEPTUNE);
    let nonces: Vec<Digest> = states.iter().map(squeeze).collect();
    let chain = Puzzle::builder()
        .hash_varlen_after(&[Element::ONE; 5])
        .hash_with_right(Digest::MAX)
        .permute()
        .build()?;
    let singles = states
        .iter()
        .map(|state| Puzzle::single(Params::NEPTUNE, state));
    for puzzle in singles.chain([chain]).collect::<Vec<_>>() {
        let task = Task::Nonce(&puzzle);
        agrees(runner, puzzle.params(), task, &Items::of(&nonces), 0).await?;
    }
    Ok(())
}

/// Runs a batch, and fails unless every word of every level equals the reference's.
async fn agrees(
    runner: &Runner,
    params: Params,
    task: Task<'_>,
    items: &Items<'_>,
    folds: u32,
) -> Result<()> {
    let settings = Settings {
        params,
        budget: LEAST_BUDGET,
        watcher: None,
    };
    let by_reference = |request: &Request<'_>| -> Vec<u64> {
        request
            .range
            .clone()
            .flat_map(|it| request.expected(it))
            .collect()
    };
    let mut request = settings.request(task, items);
    request.folds = folds;
    // The expected levels, highest first, as they lie in a tree's nodes.
    let mut expected = by_reference(&request);
    let mut nodes = vec![0; expected.len() << folds.min(1)];
    for height in 0..folds {
        let children = Items::pairs(&expected[..(items.count() >> height) * DIGEST]);
        expected = [
            by_reference(&settings.request(Task::Pair, &children)),
            expected,
        ]
        .concat();
    }
    let output = match folds {
        0 => Output::top(&request, &mut nodes),
        _ => Output::tree(&request, &mut nodes),
    };
    runner.run(&request, output, &mut settings.meter(0)).await?;
    match nodes.ends_with(&expected) {
        true => Ok(()),
        false => Err(Error::WrongResult("it failed a batch self-test".into())),
    }
}
