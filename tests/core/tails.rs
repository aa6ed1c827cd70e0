//! Searches of a head and many tails, on every kernel of an adapter and of the CPU.

use super::search::{HASHERS, one_in, with_counter};
use super::*;
use oracle::Tip5;
use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;
use tip5_gpu::{Hasher, Params, Puzzle, Search, SearchOptions, Wait};

pub fn head() -> Puzzle {
    Puzzle::builder().hash_varlen().build().unwrap()
}

/// Each sibling on the right in turn. Tails whose lists start alike share those steps.
pub fn tail(siblings: &[u64]) -> Puzzle {
    let step = |chain: tip5_gpu::PuzzleBuilder, it: &u64| chain.hash_with_right(sibling(*it));
    siblings
        .iter()
        .fold(Puzzle::builder(), step)
        .build()
        .unwrap()
}

pub fn sibling(number: u64) -> Digest {
    Digest([Element::new(number); 5])
}

/// The hash of a counter under `head` and `tail`, by `twenty-first`.
pub fn hash(counter: u64, siblings: &[u64]) -> Digest {
    let start = Tip5::hash_varlen(&theirs(with_counter(Digest::MAX, counter)).0);
    let end = (siblings.iter()).fold(start, |h, it| Tip5::hash_pair(h, theirs(sibling(*it))));
    Digest(end.0.map(|it| Element::new(it.value())))
}

fn start(hasher: &Hasher, tails: &[(Vec<u64>, Digest)], counters: Range<u64>) -> Search {
    let tails = Vec::from_iter(tails.iter().map(|(it, threshold)| (tail(it), *threshold)));
    let options = SearchOptions::new().nonce(Digest::MAX).counters(counters);
    hasher.search_tails(&head(), &tails, options).unwrap()
}

/// Asserts that every hasher finds just the guesses that meet their own tail's threshold.
fn assert_hits(tails: &[(Vec<u64>, Digest)], counters: Range<u64>) -> Vec<(usize, u64, Digest)> {
    let with_tail =
        |index: usize| (counters.clone()).map(move |it| (index, it, hash(it, &tails[index].0)));
    let mut expected = Vec::from_iter((0..tails.len()).flat_map(with_tail));
    expected.retain(|(index, _, hash)| *hash <= tails[*index].1);
    for hasher in HASHERS.iter() {
        let hits = start(hasher, tails, counters.clone()).all_hits().wait();
        let found = hits.unwrap().into_iter();
        let mut found = Vec::from_iter(found.map(|hit| (hit.tail, hit.counter, hit.hash)));
        found.sort_unstable();
        assert_eq!(found, expected, "{}", hasher.kernel());
    }
    expected
}

#[test]
fn more_tails_than_a_submission_takes_cross_the_counters_carry() {
    let tails = Vec::from_iter((0..150).map(|it| (vec![it / 3, it], one_in(2 + u128::from(it)))));
    assert!(assert_hits(&tails, (1 << 32) - 20..(1 << 32) + 20).len() > 100);
    assert_hits(&tails[..4], Element::MODULUS - 9..Element::MODULUS);
}

#[test]
fn thresholds_that_differ_by_one_part_the_same_hash() {
    let exact = hash(7, &[1, 2]);
    let tails = [-1, 0, 1, -1].map(|step| {
        let mut threshold = exact;
        threshold.0[0] = Element::new(exact.0[0].value().wrapping_add_signed(step));
        (vec![1, 2], threshold)
    });
    assert_eq!(assert_hits(&tails, 7..8), [(1, 7, exact), (2, 7, exact)]);
}

#[test]
fn every_hit_returns_when_all_guesses_hit() {
    let tails = [vec![1], vec![2, 3], vec![2, 4]].map(|it| (it, Digest::MAX));
    assert_eq!(assert_hits(&tails, 0..2000).len(), 6000);
}

#[test]
fn no_counter_meets_a_tail_twice_when_paused_abandoned_or_cramped() {
    let tails = Vec::from_iter((0..9).map(|it| (vec![it / 4, it], one_in(500))));
    for hasher in HASHERS.iter() {
        // Another search's tables are left behind for this one.
        drop(start(hasher, &tails[1..], 50..999).next().wait());
        let cramped = hasher.with_memory_budget(256 << 10).unwrap();
        let (mut search, mut seen) = (start(&cramped, &tails, 3..2500), HashSet::new());
        let mut see = |batch: tip5_gpu::Batch| {
            let before = seen.len();
            seen.extend(
                batch
                    .counters
                    .clone()
                    .flat_map(|it| batch.tails.clone().zip([it; 9])),
            );
            assert_eq!((seen.len() - before) as u64, batch.guesses());
        };
        for turn in 0.. {
            let Some(batch) = search.next().wait().unwrap() else {
                break;
            };
            see(batch);
            search.set_overlap(turn % 3 == 0);
            search.set_batch_time(Duration::from_millis(turn % 2 * 20));
            let mut context = std::task::Context::from_waker(std::task::Waker::noop());
            let polled_once = std::pin::pin!(search.next()).poll(&mut context);
            if let std::task::Poll::Ready(batch) = polled_once {
                batch.unwrap().into_iter().for_each(&mut see);
            }
        }
        assert_eq!(seen.len(), 9 * 2497, "{}", hasher.kernel());
    }
}

#[test]
fn a_head_and_its_tails_may_differ_in_parameters() {
    let nockchain = || Puzzle::builder_with(Params::NOCKCHAIN).hash_varlen();
    let tails = [
        nockchain().hash_varlen(),
        nockchain().permute(),
        Puzzle::builder().permute(),
    ];
    let tails = tails.map(|it| (it.build().unwrap(), Digest::MAX));
    for hasher in HASHERS.iter() {
        let search = hasher.search_tails(&tails[0].0, &tails, SearchOptions::new().counters(0..9));
        let hits = search.unwrap().all_hits().wait().unwrap();
        assert_eq!(hits.len(), 27);
        for hit in hits {
            assert_eq!(hit.hash, tails[hit.tail].0.hash(tails[0].0.hash(hit.nonce)));
        }
    }
}

#[test]
fn no_tails_and_too_many_are_refused() {
    for count in [0, Search::MAX_TAILS + 1] {
        let tails = vec![(head(), Digest::ZERO); count];
        let refusal = HASHERS[0].search_tails(&head(), &tails, SearchOptions::new());
        assert!(refusal.unwrap_err().to_string().contains("1 to 4096 tails"));
    }
}

proptest! {
    #![proptest_config(cases(12))]

    #[test]
    fn any_tree_of_tails_agrees_with_twenty_first(
        tails in prop::collection::vec((prop::collection::vec(0..2u64, 1..4), 1..9u128), 1..12),
        first in 0..Element::MODULUS - 70,
    ) {
        let tails = Vec::from_iter(tails.into_iter().map(|(it, odds)| (it, one_in(odds))));
        assert_hits(&tails, first..first + 70);
    }
}
