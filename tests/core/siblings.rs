//! Searches whose last step runs over a list of digests, on every kernel of an adapter and the CPU.
//!
//! Each hasher's first such search also runs the self-test, which has the edge words.

use super::search::{HASHERS, one_in};
use super::tails::{hash, head, sibling, tail};
use super::*;
use std::collections::HashSet;
use std::ops::Range;
use tip5_gpu::neptune::Template;
use tip5_gpu::{Hasher, Params, Puzzle, Search, SearchOptions, Wait};

/// Each tail's steps, as `tails::tail` takes them, and its threshold.
type Tails = [(Vec<u64>, Digest)];

fn start(hasher: &Hasher, tails: &Tails, siblings: &[u64], counters: Range<u64>) -> Search {
    let tails = Vec::from_iter(tails.iter().map(|(it, threshold)| (tail(it), *threshold)));
    let siblings = Vec::from_iter(siblings.iter().copied().map(sibling));
    let options = SearchOptions::new().nonce(Digest::MAX).counters(counters);
    let head = head();
    let search = hasher.search_siblings(&head, &tails, &siblings, options);
    search.wait().unwrap()
}

/// Asserts that every hasher finds just what `twenty-first` does. Returns each hit's tail, counter
/// and sibling.
fn assert_hits(tails: &Tails, siblings: &[u64], counters: Range<u64>) -> Vec<(usize, u64, usize)> {
    let mut expected = Vec::new();
    for (index, (steps, threshold)) in tails.iter().enumerate() {
        for counter in counters.clone() {
            for (place, &last) in siblings.iter().enumerate() {
                let hash = hash(counter, &[steps, &[last][..]].concat());
                expected.extend((hash <= *threshold).then_some(((index, counter, place), hash)));
            }
        }
    }
    for hasher in HASHERS.iter() {
        let hits = start(hasher, tails, siblings, counters.clone()).all_hits();
        let hits = hits.wait().unwrap().into_iter();
        let mut found = Vec::from_iter(hits.map(|it| ((it.tail, it.counter, it.sibling), it.hash)));
        found.sort_unstable();
        assert_eq!(found, expected, "{}", hasher.kernel());
    }
    expected.into_iter().map(|(guess, _)| guess).collect()
}

#[test]
fn every_count_gives_all_its_hits() {
    let tails = [(vec![1], one_in(9))];
    let all = Vec::from_iter(0..256);
    let hits = assert_hits(&tails, &all, 0..3);
    for count in [1, 2, 3, 127, 128, 129, 255] {
        assert_hits(&tails, &all[..count], 0..3);
    }
    for count in 1..=256 {
        let search = start(&HASHERS[0], &tails, &all[..count], 0..3);
        let found = search.all_hits().wait().unwrap();
        let expected = hits.iter().filter(|hit| hit.2 < count).count();
        assert_eq!(found.len(), expected, "{count}");
    }
}

#[test]
fn more_tails_than_a_submission_takes_cross_the_counters_carry() {
    let tails = Vec::from_iter((0..70).map(|it| (vec![it / 3, it], one_in(9 + u128::from(it)))));
    assert!(assert_hits(&tails, &[5, 6, 7], (1 << 32) - 9..(1 << 32) + 9).len() > 50);
    assert_hits(&tails[..4], &[5, 6], Element::MODULUS - 9..Element::MODULUS);
}

#[test]
fn thresholds_that_differ_by_one_in_any_element_part_the_same_hash() {
    let exact = hash(7, &[1, 2]);
    let mut tails = Vec::new();
    for element in 0..5 {
        for step in [-1, 0, 1] {
            let mut threshold = exact;
            threshold.0[element] = Element::new(exact.0[element].value().wrapping_add_signed(step));
            tails.push((vec![1], threshold));
        }
    }
    // Equal tails and equal siblings each still count for themselves.
    let hits = assert_hits(&tails, &[2, 2], 7..8);
    assert_eq!(hits.len(), 20);
    assert!(hits.iter().all(|hit| hit.0 % 3 != 0));
}

#[test]
fn every_hit_returns_when_all_guesses_hit() {
    let tails = [vec![1], vec![2, 3]].map(|it| (it, Digest::MAX));
    let siblings = Vec::from_iter(0..130);
    assert_eq!(assert_hits(&tails, &siblings, 0..20).len(), 5200);
}

#[test]
fn no_counter_meets_a_tail_twice_and_each_sibling_counts_as_a_guess() {
    let tails = Vec::from_iter((0..9).map(|it| (vec![it / 4, it], one_in(5000))));
    for hasher in HASHERS.iter() {
        let cramped = hasher.with_memory_budget(256 << 10).unwrap();
        let mut search = start(&cramped, &tails, &[1, 2, 3], 3..1500);
        let mut seen = HashSet::new();
        let mut guesses = 0;
        while let Some(batch) = search.next().wait().unwrap() {
            guesses += batch.guesses();
            for counter in batch.counters {
                assert!(batch.tails.clone().all(|tail| seen.insert((tail, counter))));
            }
            search.set_overlap(guesses % 2 == 0);
        }
        assert_eq!((seen.len(), guesses), (9 * 1497, 3 * 9 * 1497));
    }
}

#[test]
fn the_last_step_has_its_tails_parameters() {
    let all_params = [Params::NOCKCHAIN, Params::NEPTUNE];
    let tail = |params| Puzzle::builder_with(params).hash_varlen().build().unwrap();
    let tails = all_params.map(|params| (tail(params), Digest::MAX));
    let siblings = [Digest::MAX, Digest::ZERO];
    for (hasher, count) in HASHERS.iter().flat_map(|it| [(it, 1), (it, 2)]) {
        let options = SearchOptions::new().counters(0..9);
        let search = hasher.search_siblings(&tails[1].0, &tails, &siblings[..count], options);
        let hits = search.wait().unwrap().all_hits().wait().unwrap();
        assert_eq!(hits.len(), 18 * count);
        for hit in hits {
            let left = tails[hit.tail].0.hash(tails[1].0.hash(hit.nonce));
            let expected = all_params[hit.tail].hash_pair(left, siblings[hit.sibling]);
            assert_eq!(hit.hash, expected);
        }
    }
}

#[test]
fn a_hit_solves_the_block_that_has_its_proof() {
    let block = Template::example().with_difficulty(100.try_into().unwrap());
    let proofs = [block.proof_digest(), Digest::MAX];
    let head = block.head(Digest::ZERO);
    let tails = [block.tail_before_proof()];
    let options = SearchOptions::new().counters(0..1000);
    let search = HASHERS[0].search_siblings(&head, &tails, &proofs, options);
    let hits = search.wait().unwrap().all_hits().wait().unwrap();
    assert!(hits.iter().any(|hit| hit.sibling == 1));
    for hit in hits {
        let proved = block.clone().with_proof_digest(proofs[hit.sibling]);
        let pow = block.pow(Digest::ZERO, hit.nonce);
        assert_eq!(proved.block_hash(&pow), hit.hash);
    }
}

#[test]
fn counts_and_lengths_past_the_limits_are_refused() {
    let longest = tail(&[0; Puzzle::MAX_STEPS]);
    for (tails, siblings, cause) in [
        (vec![head()], 0, "1 to 256 siblings, not 0"),
        (vec![head()], 257, "1 to 256 siblings, not 257"),
        (vec![], 2, "1 to 4096 tails"),
        (vec![longest], 2, "1 to 60 permutations, not 61"),
    ] {
        let tails = Vec::from_iter(tails.into_iter().map(|it| (it, Digest::ZERO)));
        let siblings = vec![Digest::ZERO; siblings];
        let head = head();
        let search = HASHERS[0].search_siblings(&head, &tails, &siblings, SearchOptions::new());
        assert!(search.wait().unwrap_err().to_string().contains(cause));
    }
}

proptest! {
    #![proptest_config(cases(10))]

    #[test]
    fn any_tails_and_siblings_agree_with_twenty_first(
        tails in prop::collection::vec((prop::collection::vec(0..2u64, 1..4), 1..30u128), 1..6),
        siblings in prop::collection::vec(element().prop_map(Element::value), 1..12),
        first in 0..Element::MODULUS - 40,
    ) {
        let tails = Vec::from_iter(tails.into_iter().map(|(it, odds)| (it, one_in(odds))));
        assert_hits(&tails, &siblings, first..first + 40);
    }
}
