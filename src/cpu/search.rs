//! Searches a run on all the CPU's threads. Each thread takes a bundle of counters through the head
//! and then through every tail of the run. `crate::search` defines the terms.

use super::CpuKernel;
use super::bundle::{Bundle, SEATS};
use super::kernel::Permutation;
use crate::search::{Claim, Goal, Guess, Run, RunLimits};
use crate::tip5::DIGEST;
use crate::tip5::reference::RATE;
use crate::{Digest, Element, Params, Puzzle};
use rayon::prelude::*;
use std::array;

/// With siblings, a bundle takes only about this many tails at a time. All of them would make it
/// too large a piece of work to share evenly among the threads.
const TAILS_WITH_SIBLINGS: usize = 8;

/// The shape of the CPU's runs. A bundle of counters goes through its tails while it is in the
/// cache, so the CPU keeps no table, and a run may have any number of counters.
pub(crate) fn limits(goal: &Goal) -> RunLimits {
    RunLimits {
        most_pairs: goal.most_pairs(),
        most_counters: u64::MAX,
        most_tails: goal.tails.len(),
        usual_tails: match goal.siblings.is_empty() {
            true => goal.tails.len(),
            false => TAILS_WITH_SIBLINGS,
        },
    }
}

/// Searches a run, which must not be empty, and whose counters must be below p.
pub(crate) fn run(kernel: CpuKernel, goal: &Goal, run: Run) -> Claim {
    let permutations = Params::ALL.map(|it| Permutation::new(kernel, it));
    let search = BundleSearch { permutations, goal };
    let hits_in_bundle = |bundle: u64| {
        let first = run.counters.start + bundle * SEATS as u64;
        let mut hits = Vec::new();
        search.guess(first, &run, |guess, hash| {
            if hash <= goal.tails[guess.tail].threshold {
                hits.push(guess);
            }
        });
        hits
    };
    let bundles = 0..run.counter_count().div_ceil(SEATS as u64);
    let hits = match run.pairs().saturating_mul(goal.guesses_per_pair()) {
        // The self-test's short runs need no pool of threads.
        ..=512 => bundles.flat_map(hits_in_bundle).collect(),
        _ => bundles
            .into_par_iter()
            .flat_map_iter(hits_in_bundle)
            .collect(),
    };
    // The probes are the run's first two counters with its last tail, which are hashed again here.
    let mut probes = Vec::new();
    let probed = Run {
        counters: run.counters.start..run.counters.end.min(run.counters.start + 2),
        tails: run.tails.end - 1..run.tails.end,
    };
    let probed_sibling = (run.counters.end % goal.guesses_per_pair()) as usize;
    search.guess(probed.counters.start, &probed, |guess, hash| {
        if guess.sibling == probed_sibling {
            probes.push((guess, hash.0.map(Element::word)));
        }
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
    /// Hashes one bundle of the run's counters, from `first` on, with each of the run's tails and
    /// each sibling. Calls `see` with every guess and its hash.
    fn guess(&self, first: u64, run: &Run, mut see: impl FnMut(Guess, Digest)) {
        let goal = self.goal;
        let mut nonces = Bundle::default();
        for (lane, element) in nonces.lanes.iter_mut().zip(goal.nonce.0) {
            *lane = [element.word(); SEATS];
        }
        nonces.lanes[0] = array::from_fn(|seat| Element::new(first + seat as u64).word());
        let heads = match &goal.head {
            Some(head) => self.hashed(head, &nonces),
            None => nonces,
        };
        let mut last_stem = None;
        let mut stems = heads.clone();
        for (index, tail) in run.tails.clone().zip(&goal.tails[run.tails.clone()]) {
            if let Some(stem) = tail.stem.filter(|_| tail.stem != last_stem) {
                last_stem = tail.stem;
                stems = self.hashed(&goal.stems[stem], &heads);
            }
            let mut show = |sibling: usize, hashes: &Bundle| {
                for (seat, counter) in (0..SEATS).zip(first..run.counters.end) {
                    let word = |lane: usize| Element::reduce(hashes.lanes[lane][seat].into());
                    let guess = Guess {
                        tail: index,
                        counter,
                        sibling,
                    };
                    see(guess, Digest(array::from_fn(word)));
                }
            };
            let ends = self.hashed(&tail.rest, tail.stem.map_or(&heads, |_| &stems));
            if goal.siblings.is_empty() {
                show(0, &ends);
            }
            for (sibling, &right) in goal.siblings.iter().enumerate() {
                show(sibling, &self.paired(tail.rest.params(), &ends, right));
            }
        }
    }

    fn hashed(&self, puzzle: &Puzzle, inputs: &Bundle) -> Bundle {
        let mut bundle = inputs.clone();
        self.permutations[puzzle.params().index()].run_chain(puzzle, &mut bundle, SEATS);
        bundle
    }

    /// `hash_pair(left, right)` for each of the digests in `lefts`.
    fn paired(&self, params: Params, lefts: &Bundle, right: Digest) -> Bundle {
        let mut bundle = lefts.clone();
        bundle.lanes[DIGEST..RATE].copy_from_slice(&right.0.map(|it| [it.word(); SEATS]));
        bundle.lanes[RATE..].fill([Element::ONE.word(); SEATS]);
        self.permutations[params.index()].apply(&mut bundle, SEATS, 0..DIGEST);
        bundle
    }
}
