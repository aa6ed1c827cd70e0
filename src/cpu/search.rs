//! Searching a run of counters on all threads.

use super::CpuKernel;
use super::bundle::{Bundle, SEATS};
use super::kernel::Permutation;
use crate::search::{Claim, Goal};
use crate::{Digest, Element};
use rayon::prelude::*;
use std::array;
use std::ops::Range;

/// The counters that a thread takes at once.
const PART: u64 = 128;

/// Takes one or more counters, all below p.
pub(crate) fn run(kernel: CpuKernel, goal: &Goal, counters: Range<u64>) -> Claim {
    let permutation = Permutation::new(kernel, goal.puzzle.params());
    let hash = |first: u64| hashes(&permutation, goal, first);
    let hits_in_part = |part: u64| {
        let start = counters.start + part * PART;
        let end = counters.end.min(start + PART);
        let bundles = (start..end).step_by(SEATS);
        let attempts = bundles.flat_map(move |first| (first..end).zip(hash(first)));
        attempts.filter_map(|(counter, hash)| (hash <= goal.threshold).then_some(counter))
    };
    let parts = 0..(counters.end - counters.start).div_ceil(PART);
    let hits = match parts.end {
        // The self-test's short runs need no pool of threads.
        ..=4 => parts.flat_map(hits_in_part).collect(),
        _ => parts.into_par_iter().flat_map_iter(hits_in_part).collect(),
    };
    Claim {
        probe: (counters.start, hash(counters.start)[0].0.map(Element::word)),
        hits: Some(hits),
        counters,
    }
}

/// The hashes of one bundle of counters, which start below p.
fn hashes(permutation: &Permutation, goal: &Goal, first: u64) -> [Digest; SEATS] {
    let mut bundle = Bundle::default();
    for (lane, element) in bundle.lanes.iter_mut().zip(goal.nonce.0) {
        *lane = [element.word(); SEATS];
    }
    bundle.lanes[0] = array::from_fn(|seat| Element::new(first + seat as u64).word());
    permutation.run_chain(&goal.puzzle, &mut bundle, SEATS);
    array::from_fn(|seat| {
        Digest(array::from_fn(|lane| {
            Element::reduce(bundle.lanes[lane][seat].into())
        }))
    })
}
