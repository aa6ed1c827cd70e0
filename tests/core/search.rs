//! Searches on every kernel of an adapter and of the CPU.

use super::*;
use oracle::Tip5;
use std::ops::Range;
use std::sync::LazyLock;
use tip5_gpu::{Hasher, Params, Puzzle, SearchOptions, Wait};

pub static HASHERS: LazyLock<Vec<Hasher>> = LazyLock::new(kernels::every_kernel);

pub fn with_counter(mut nonce: Digest, counter: u64) -> Digest {
    nonce.0[0] = Element::new(counter);
    nonce
}

/// Asserts that every hasher finds just the counters whose hash, by `hash`, meets the threshold.
fn assert_search(
    puzzle: &Puzzle,
    nonce: Digest,
    counters: Range<u64>,
    threshold: Digest,
    hash: impl Fn(Digest) -> oracle::Digest,
) -> usize {
    let hashes = counters
        .clone()
        .map(|counter| (counter, hash(with_counter(nonce, counter))));
    let expected: Vec<_> = hashes
        .filter(|(_, hash)| *hash <= theirs(threshold))
        .collect();
    for hasher in HASHERS.iter() {
        let options = SearchOptions::new().nonce(nonce).counters(counters.clone());
        let hits = hasher
            .search(puzzle, threshold, options)
            .unwrap()
            .all_hits()
            .wait()
            .unwrap();
        let found: Vec<_> = hits
            .iter()
            .map(|hit| (hit.counter, theirs(hit.hash)))
            .collect();
        assert_eq!(found, expected, "{}", hasher.kernel());
    }
    expected.len()
}

fn assert_varlen_search(counters: Range<u64>, threshold: Digest) -> usize {
    let puzzle = Puzzle::builder().hash_varlen().build().unwrap();
    assert_search(&puzzle, Digest::MAX, counters, threshold, |nonce| {
        Tip5::hash_varlen(&theirs(nonce).0)
    })
}

pub fn one_in(difficulty: u128) -> Digest {
    Digest::threshold(difficulty.try_into().unwrap())
}

#[test]
fn kernel_mast_hash_gives_the_known_answers() {
    #[derive(serde::Deserialize)]
    struct Case {
        kernel_auth_path: [Digest; 2],
        header_auth_path: [Digest; 3],
        nonce: Digest,
        digest: Digest,
    }
    for case in vectors::<Case>("kernel_mast_hash") {
        let puzzle = Puzzle::kernel_mast_hash(case.kernel_auth_path, case.header_auth_path);
        let counter = case.nonce.0[0].value();
        let hits = assert_search(
            &puzzle,
            case.nonce,
            counter..counter + 1,
            case.digest,
            |_| theirs(case.digest),
        );
        assert_eq!(hits, 1);
    }
}

#[test]
fn counters_cross_the_32_bit_carry_and_reach_p() {
    for middle in [1 << 32, 0xffff_ffff << 32] {
        let counters = middle - 1500..Element::MODULUS.min(middle + 1500);
        assert!(assert_varlen_search(counters, one_in(20)) > 30);
    }
}

#[test]
fn every_hit_returns_when_nearly_all_hit() {
    let mut threshold = Digest::MAX;
    threshold.0[4] = Element::new(Element::MODULUS / 100 * 99);
    assert!((8800..9000).contains(&assert_varlen_search(0..9000, threshold)));
}

#[test]
fn each_element_of_the_threshold_decides() {
    let hash = Params::NEPTUNE.hash_varlen(&with_counter(Digest::MAX, 7).0);
    assert_eq!(assert_varlen_search(7..8, hash), 1);
    for index in 0..5 {
        // A step in the low half, one in the high half, and one in both that disagree.
        for step in [1, 1 << 32, (1 << 32) - 1] {
            for (value, hits) in [
                (hash.0[index].value() + step, 1),
                (hash.0[index].value() - step, 0),
            ] {
                let mut threshold = hash;
                threshold.0[index] = Element::new(value);
                assert_eq!(assert_varlen_search(7..8, threshold), hits);
                // Less significant elements cannot overrule it.
                threshold.0[..index].fill([Digest::MAX, Digest::ZERO][hits].0[0]);
                assert_eq!(assert_varlen_search(7..8, threshold), hits);
            }
        }
    }
}

#[test]
fn the_longest_chain_runs_with_nockchains_rounds() {
    let chain = (0..Puzzle::MAX_STEPS).fold(Puzzle::builder_with(Params::NOCKCHAIN), |chain, _| {
        chain.hash_varlen()
    });
    let hash = |nonce| {
        theirs(
            (0..Puzzle::MAX_STEPS).fold(nonce, |h: Digest, _| Params::NOCKCHAIN.hash_varlen(&h.0)),
        )
    };
    assert!(
        assert_search(
            &chain.build().unwrap(),
            Digest::ZERO,
            0..40,
            one_in(2),
            hash
        ) > 5
    );
}

#[test]
fn batches_are_consecutive_when_paused_or_abandoned() {
    let puzzle = Puzzle::builder().permute().build().unwrap();
    for hasher in HASHERS.iter() {
        drop(
            hasher
                .search(&puzzle, Digest::ZERO, SearchOptions::new())
                .unwrap()
                .next()
                .wait(),
        );
        let mut search = hasher
            .search(
                &puzzle,
                Digest::ZERO,
                SearchOptions::new().counters(3..9000),
            )
            .unwrap();
        search.set_batch_time(std::time::Duration::ZERO);
        let mut end = 3;
        while let Some(batch) = search.next().wait().unwrap() {
            assert_eq!(batch.counters.start, end);
            end = batch.counters.end;
            search.set_overlap(end % 3 == 0);
            // A call that is polled once and dropped must skip nothing.
            let mut context = std::task::Context::from_waker(std::task::Waker::noop());
            if let std::task::Poll::Ready(Ok(Some(batch))) =
                std::pin::pin!(search.next()).poll(&mut context)
            {
                assert_eq!(
                    std::mem::replace(&mut end, batch.counters.end),
                    batch.counters.start
                );
            }
        }
        assert_eq!(end, 9000);
    }
}

#[test]
fn empty_ranges_end_at_once_and_bad_ones_are_refused() {
    assert_eq!(assert_varlen_search(9..9, Digest::MAX), 0);
    let puzzle = Puzzle::builder().permute().build().unwrap();
    for counters in [0..Element::MODULUS + 1, Range { start: 2, end: 1 }] {
        let refusal = HASHERS[0].search(
            &puzzle,
            Digest::MAX,
            SearchOptions::new().counters(counters),
        );
        assert!(refusal.unwrap_err().to_string().contains("counters"));
    }
}

#[test]
fn searches_can_move_between_threads() {
    let puzzle = Puzzle::builder().permute().build().unwrap();
    let search = HASHERS[0]
        .search(&puzzle, Digest::MAX, SearchOptions::new().counters(0..3))
        .unwrap();
    let hits = search.all_hits();
    assert_eq!(
        std::thread::spawn(|| hits.wait())
            .join()
            .unwrap()
            .unwrap()
            .len(),
        3
    );
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn any_chain_agrees_with_twenty_first(
        steps in prop::collection::vec((0..6usize, digest()), 1..6),
        nonce in digest(),
    ) {
        let prefix = |kind: usize, sibling: Digest| sibling.0.repeat(kind - 2);
        let chain = steps.iter().fold(Puzzle::builder(), |chain, &(kind, sibling)| match kind {
            0 => chain.hash_with_left(sibling),
            1 => chain.hash_with_right(sibling),
            _ => chain.hash_varlen_after(&prefix(kind, sibling)),
        });
        let hash = |nonce| steps.iter().fold(theirs(nonce), |h, &(kind, sibling)| match kind {
            0 => Tip5::hash_pair(theirs(sibling), h),
            1 => Tip5::hash_pair(h, theirs(sibling)),
            _ => Tip5::hash_varlen(&prefix(kind, sibling).into_iter().map(their_element).chain(h.0).collect::<Vec<_>>()),
        });
        let start = nonce.0[0].value().min(Element::MODULUS - 70);
        assert_search(&chain.build().unwrap(), nonce, start..start + 70, one_in(3), hash);
    }
}
