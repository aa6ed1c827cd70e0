//! Faults and overflows that a working device never shows.

use super::*;
use crate::Wait;
use crate::gpu::testing::{kernels, open};
use crate::tuner::self_test::tested;

fn puzzle() -> Puzzle {
    Puzzle::builder().hash_varlen().build().unwrap()
}

fn engine() -> Engine {
    let (gpu, _) = open();
    tested(&gpu, &kernels(&gpu)[0]).wait().unwrap()
}

#[test]
fn an_overflowing_list_of_hits_is_searched_again_in_parts() {
    let options = SearchOptions::new().counters(5..20_005);
    let mut search = Search::new(Some(&engine()), &puzzle(), Digest::MAX, options).unwrap();
    (search.size, search.largest_size) = (u64::MAX, 20_000);
    let hits = search.all_hits().wait().unwrap();
    assert!(hits.iter().map(|hit| hit.counter).eq(5..20_005));
}

#[test]
fn a_lost_device_is_an_error_and_stays_one() {
    let engine = engine();
    let mut search =
        Search::new(Some(&engine), &puzzle(), Digest::ZERO, SearchOptions::new()).unwrap();
    search.next().wait().unwrap();
    engine.gpu.device.destroy();
    let outcomes: Vec<_> = (0..5).map(|_| search.next().wait()).collect();
    assert!(
        matches!(
            outcomes[3..],
            [Err(Error::DeviceLost(_)), Err(Error::DeviceLost(_))]
        ),
        "{outcomes:?}"
    );
}

#[test]
fn false_claims_are_refused() {
    let mut goal = Goal {
        puzzle: puzzle(),
        nonce: Digest::ZERO,
        threshold: Digest::ZERO,
    };
    let mut ranked: Vec<Hit> = (0..8).map(|counter| goal.attempt(counter)).collect();
    ranked.sort_by_key(|hit| hit.hash);
    goal.threshold = ranked[1].hash;
    let [first, second, miss] = [0, 1, 2].map(|place| ranked[place].counter);
    let words = ranked[0].hash.0.map(Element::word);
    let confirm = |counters: Range<u64>, words, hits: &[u64]| {
        goal.confirm(
            &counters,
            Claim {
                probe: (first, words),
                hits: Some(hits.to_vec()),
            },
        )
    };
    assert_eq!(
        confirm(0..8, words, &[second, first])
            .unwrap()
            .unwrap()
            .len(),
        2
    );
    for (counters, words, hits, cause) in [
        (0..8, [0; 5], vec![first], "another hash"),
        (0..8, words, vec![second], "missed"),
        (0..8, words, vec![first, miss], "not the new hit"),
        (0..8, words, vec![first, first], "not the new hit"),
        (8..16, words, vec![first], "not the new hit"),
    ] {
        let error = confirm(counters, words, &hits).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
