//! Searching a run on all threads.

use super::CpuKernel;
use super::bundle::{Bundle, SEATS};
use super::kernel::Permutation;
use crate::search::{Claim, Goal, Run, RunLimits, Sighting};
use crate::{Digest, Element, Params, Puzzle};
use rayon::prelude::*;
use std::array;

/// A bundle of counters meets every tail while it is in the cache, so no table is kept.
pub(crate) fn limits(goal: &Goal) -> RunLimits {
    RunLimits {
        most_guesses: goal.most_guesses(),
        most_counters: u64::MAX,
        most_tails: goal.tails.len(),
        usual_tails: goal.tails.len(),
    }
}

/// Takes a run that is not empty, whose counters are below p.
pub(crate) fn run(kernel: CpuKernel, goal: &Goal, run: Run) -> Claim {
    let permutations = [Params::NEPTUNE, Params::NOCKCHAIN].map(|it| Permutation::new(kernel, it));
    let search = BundleSearch { permutations, goal };
    let hits_in_bundle = |bundle: u64| {
        let (first, mut hits) = (run.counters.start + bundle * SEATS as u64, Vec::new());
        search.guess(first, &run, |guess, hash| {
            hits.extend((hash <= goal.tails[guess.0].threshold).then_some(guess));
        });
        hits
    };
    let bundles = 0..run.counter_count().div_ceil(SEATS as u64);
    let hits = match run.guesses() {
        // The self-test's short runs need no pool of threads.
        ..=512 => bundles.flat_map(hits_in_bundle).collect(),
        _ => bundles
            .into_par_iter()
            .flat_map_iter(hits_in_bundle)
            .collect(),
    };
    let mut probes = Vec::new();
    let probed = Run {
        counters: run.counters.start..run.counters.end.min(run.counters.start + 2),
        tails: run.tails.end - 1..run.tails.end,
    };
    search.guess(probed.counters.start, &probed, |guess, hash| {
        probes.push((guess, hash.0.map(Element::word)));
    });
    Claim {
        run,
        probes,
        hits: Some(hits),
    }
}

struct BundleSearch<'a> {
    /// One for each parameter set, since a head and its tails may differ in that.
    permutations: [Permutation; 2],
    goal: &'a Goal,
}

impl BundleSearch<'_> {
    /// Shows `see` the run's guesses for one bundle of its counters, from `first` on.
    fn guess(&self, first: u64, run: &Run, mut see: impl FnMut(Sighting, Digest)) {
        let (goal, mut nonces) = (self.goal, Bundle::default());
        for (lane, element) in nonces.lanes.iter_mut().zip(goal.nonce.0) {
            *lane = [element.word(); SEATS];
        }
        nonces.lanes[0] = array::from_fn(|seat| Element::new(first + seat as u64).word());
        let heads = goal
            .head
            .iter()
            .fold(nonces, |it, head| self.hashed(head, &it));
        let (mut last_stem, mut stems) = (None, heads.clone());
        for (index, tail) in run.tails.clone().zip(&goal.tails[run.tails.clone()]) {
            if let Some(stem) = tail.stem.filter(|_| tail.stem != last_stem) {
                (last_stem, stems) = (tail.stem, self.hashed(&goal.stems[stem], &heads));
            }
            let hashes = self.hashed(&tail.rest, tail.stem.map_or(&heads, |_| &stems));
            for (seat, counter) in (0..SEATS).zip(first..run.counters.end) {
                let word = |lane: usize| Element::reduce(hashes.lanes[lane][seat].into());
                see((index, counter), Digest(array::from_fn(word)));
            }
        }
    }

    fn hashed(&self, puzzle: &Puzzle, inputs: &Bundle) -> Bundle {
        let mut bundle = inputs.clone();
        let is_neptune = puzzle.params().constants().len() == Params::NEPTUNE.constants().len();
        self.permutations[usize::from(!is_neptune)].run_chain(puzzle, &mut bundle, SEATS);
        bundle
    }
}
