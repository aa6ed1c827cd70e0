//! Inputs that reach a kernel's rare carries. The self-test runs them on each kernel before use.
//!
//! An *edge word* is a 64-bit word whose 32-bit halves lie just beside a carry. Random inputs
//! almost never produce one inside the permutation, so these inputs are found by running its rounds
//! backwards from the edge words.

use super::constants::MDS_COLUMN;
use super::inverse::{unmix, unsubstitute};
use super::reference::State;
use super::{Element, Params};
use std::array;

/// Halves of words on either side of a carry.
pub(super) const HALVES: [u32; 8] = [
    0,
    1,
    0x7fff,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_8000,
    0xffff_fffe,
    0xffff_ffff,
];

/// One of the 64 edge words that two of the `HALVES` make. `states` uses each as a Montgomery word,
/// and reduces the seven that are p or more.
fn word(index: usize) -> u64 {
    u64::from(HALVES[index / 8 % 8]) << 32 | u64::from(HALVES[index % 8])
}

/// Inputs of the permutation that put edge words into its second round. The edge words enter each
/// kind of S-box, leave it, and drive the MDS to its extremes.
///
/// The second round is used because every lane takes its S-box there. In the first round of a
/// puzzle's step, a kernel skips the lanes that are constant.
pub(crate) fn states(params: Params) -> Vec<State> {
    let element = |word: u64| Element::reduce(word.into());
    // A round adds its constants after the MDS. Its *keys* are those constants moved before the MDS.
    let keys = [0, 1].map(|round| unmix(&params.constants()[round]));
    let before_s_box = |mds_input: &State, round: usize| -> State {
        array::from_fn(|lane| unsubstitute(lane, mds_input[lane].minus(keys[round][lane])))
    };
    // Sixteen consecutive edge words, from number 4n on.
    let spread = |n: usize| array::from_fn(|lane| element(word(4 * n + lane)));
    // p − 2 in the lanes that meet the large entries of the matrix's first row, or else the small
    // ones, and zero in the other lanes.
    let peak = |is_high: bool| {
        let large = MDS_COLUMN.map(|c| (c > 32768) == is_high);
        array::from_fn(|j| element(u64::from(large[(16 - j) % 16]) * 0xffff_fffe_ffff_ffff))
    };
    let mds_inputs = [0, 4, 8, 12].map(spread).into_iter().chain([
        [element(0xffff_fffe_ffff_ffff); 16],
        [Element::ZERO; 16],
        peak(true),
        peak(false),
    ]);
    let second_rounds = (0..16)
        .map(spread)
        .chain(mds_inputs.map(|input| before_s_box(&input, 1)));
    second_rounds
        .map(|state| before_s_box(&unmix(&state), 0))
        .collect()
}
