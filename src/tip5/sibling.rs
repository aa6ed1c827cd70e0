//! Splits the first round of `hash_pair(left, sibling)` into a part for each of the two digests.
//!
//! The S-boxes act on each lane alone and the MDS is linear, so the state after that round is the
//! sum of the two *parts*. A search over many siblings computes each part only once.

use super::inverse::unsubstitute;
use super::reference::{State, mix, pair_state, round, substitute};
use super::{DIGEST, Digest, Element, Params};
use crate::tip5::constants::MDS_COLUMN;
use std::array;

/// Words beside a carry, as values for the sum of two parts. Before it is reduced, a sum that is
/// congruent to a word under 2^32 − 1 is nearly always that word plus p. One that is congruent to
/// 2^32 − 1 is nearly always exactly 2^64.
const EDGE_WORDS: [u64; 6] = [
    0,
    0xffff_fffe,
    0xffff_ffff,
    0x1_0000_0000,
    0xffff_fffe_ffff_ffff,
    Element::MODULUS - 1,
];

/// A sibling's part: what it adds to the state after the first round. The part holds no round
/// constant, and so is the same under any parameters.
pub(crate) fn part(sibling: Digest) -> State {
    let mut images = [Element::ZERO; 16];
    for (lane, element) in (DIGEST..).zip(sibling.0) {
        images[lane] = substitute(lane, element);
    }
    mix(&images, &[Element::ZERO; 16])
}

/// Siblings for testing a kernel's addition of the two parts. Hashed with `left`, the first 96 put
/// each edge word into each lane of the state after the first round. The other 32 put zero and p −
/// 1 into each lane of their own part.
pub(crate) fn edges(params: Params, left: Digest) -> Vec<Digest> {
    let lefts_part = round(&pair_state(left, Digest::ZERO), &params.constants()[0]);
    let mut siblings = Vec::new();
    for (lane, &lefts_share) in lefts_part.iter().enumerate() {
        for word in EDGE_WORDS {
            let sum = Element::reduce(word.into());
            siblings.push(with_part(lane, sum.minus(lefts_share)));
        }
    }
    for lane in 0..16 {
        for word in [0, Element::MODULUS - 1] {
            siblings.push(with_part(lane, Element::reduce(word.into())));
        }
    }
    siblings
}

/// Finds a sibling whose part has `wanted` in this lane, by solving for the sibling's first
/// element.
fn with_part(lane: usize, wanted: Element) -> Digest {
    let mut sibling = Digest(array::from_fn(|it| Element::new((it * (lane + 2)) as u64)));
    let missing = wanted.minus(part(sibling)[lane]);
    let entry = Element::new(MDS_COLUMN[(16 + lane - DIGEST) % 16].into());
    let image = missing.times(entry.power(Element::MODULUS - 2));
    sibling.0[0] = unsubstitute(DIGEST, image);
    sibling
}

#[test]
fn the_parts_add_up_to_the_first_round_and_the_edges_are_reached() {
    for params in Params::ALL {
        let first_round =
            |sibling| round(&pair_state(Digest::MAX, sibling), &params.constants()[0]);
        let siblings = edges(params, Digest::MAX);
        for (index, &sibling) in siblings.iter().enumerate() {
            let sum = array::from_fn(|it| first_round(Digest::ZERO)[it].plus(part(sibling)[it]));
            assert_eq!(first_round(sibling), sum);
            match index.checked_sub(96) {
                None => assert_eq!(sum[index / 6].word(), EDGE_WORDS[index % 6]),
                Some(own) => assert_eq!(part(sibling)[own / 2].word(), EDGE_WORDS[own % 2 * 5]),
            }
        }
        assert_eq!(siblings.len(), 128);
    }
}
