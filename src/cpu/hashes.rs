//! Each kind of hash on one thread, a bundle at a time.

use super::bundle::{Bundle, SEATS};
use super::kernel::Permutation;
use crate::batch::{Items, Task};
use crate::tip5::DIGEST;
use crate::tip5::reference::RATE;
use crate::{Element, Puzzle};
use std::ops::Range;

const ONE: u64 = Element::ONE.word();

impl Permutation {
    /// Writes the result of each of these items.
    pub(super) fn hash(
        &self,
        task: Task<'_>,
        items: &Items<'_>,
        range: Range<usize>,
        results: &mut [u64],
    ) {
        match task {
            Task::Permute => by_bundles(items, range, results, 16, |bundle, used| {
                self.apply(bundle, used, 0..16);
            }),
            Task::Pair => by_bundles(items, range, results, DIGEST, |bundle, used| {
                bundle.lanes[RATE..].fill([ONE; SEATS]);
                self.apply(bundle, used, 0..DIGEST);
            }),
            Task::Nonce(puzzle) => by_bundles(items, range, results, DIGEST, |bundle, used| {
                self.run_chain(puzzle, bundle, used);
            }),
            Task::Varlen => self.run_sponges(items, range, results),
        }
    }

    /// Replaces the nonces in lanes 0–4 of the first `used` seats with the puzzle's hashes of them.
    pub(super) fn run_chain(&self, puzzle: &Puzzle, bundle: &mut Bundle, used: usize) {
        bundle.lanes[DIGEST..].fill([0; SEATS]);
        let steps = puzzle.steps();
        for (index, step) in steps.iter().enumerate() {
            let from = step.link.lanes_before();
            let to = step.link.lanes();
            if from != to {
                bundle.lanes.copy_within(from, to.start);
            }
            for lane in (0..to.start).chain(to.end..16) {
                bundle.lanes[lane] = [step.fixed[lane].word(); SEATS];
            }
            let next = steps.get(index + 1);
            let wanted = next.map_or(0..DIGEST, |next| next.link.lanes_before());
            self.apply(bundle, used, wanted);
        }
    }

    /// Writes `hash_varlen` of each item. An item that ends gives its seat to the next one, so the
    /// bundle stays full however much the lengths differ.
    fn run_sponges(&self, items: &Items<'_>, range: Range<usize>, results: &mut [u64]) {
        #[derive(Clone, Copy, Default)]
        struct Sponge {
            item: usize,
            absorbed: usize,
            is_padded: bool,
        }
        let mut bundle = Bundle::default();
        let mut sponges = [Sponge::default(); SEATS];
        let mut waiting = range.clone();
        let mut used = 0;
        loop {
            for item in waiting.by_ref().take(SEATS - used) {
                sponges[used] = Sponge {
                    item,
                    ..Sponge::default()
                };
                bundle.seat(used, RATE..16).for_each(|word| *word = 0);
                used += 1;
            }
            if used == 0 {
                return;
            }
            let mut ending = 0;
            for (seat, sponge) in sponges[..used].iter_mut().enumerate() {
                let count = items.copy(sponge.item, sponge.absorbed, bundle.seat(seat, 0..RATE));
                sponge.absorbed += count;
                if count < RATE {
                    bundle.seat(seat, count..RATE).for_each(|word| *word = 0);
                    bundle.lanes[count][seat] = ONE;
                    sponge.is_padded = true;
                    ending += 1;
                }
            }
            // A sponge that goes on needs only its capacity, and one that ends only its digest.
            let wanted = match ending {
                0 => RATE..16,
                _ if ending == used => 0..DIGEST,
                _ => 0..16,
            };
            self.apply(&mut bundle, used, wanted);
            // The last sponge moves into each seat that comes free, so the seats in use stay at the
            // front.
            for seat in (0..used).rev() {
                if sponges[seat].is_padded {
                    let at = (sponges[seat].item - range.start) * DIGEST;
                    bundle.read(seat, &mut results[at..][..DIGEST]);
                    used -= 1;
                    sponges[seat] = sponges[used];
                    for lane in &mut bundle.lanes[RATE..] {
                        lane[seat] = lane[used];
                    }
                }
            }
        }
    }
}

/// Hashes items of at most sixteen words, a bundle at a time. It copies the items into a bundle's
/// first lanes, calls `hash` with the number of seats in use, and copies a result of `width` words
/// out of each seat.
fn by_bundles(
    items: &Items<'_>,
    range: Range<usize>,
    results: &mut [u64],
    width: usize,
    hash: impl Fn(&mut Bundle, usize),
) {
    let mut bundle = Bundle::default();
    for (first, results) in range.step_by(SEATS).zip(results.chunks_mut(SEATS * width)) {
        let used = results.len() / width;
        for seat in 0..used {
            items.copy(first + seat, 0, bundle.seat(seat, 0..16));
        }
        hash(&mut bundle, used);
        for (seat, result) in results.chunks_exact_mut(width).enumerate() {
            bundle.read(seat, result);
        }
    }
}
