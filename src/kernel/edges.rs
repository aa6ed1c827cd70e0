//! Inputs that put a kernel's words on carry boundaries, which random inputs all but never do.

use super::program::unmix;
use crate::tip5::constants::{MDS_COLUMN, byte_map};
use crate::tip5::reference::State;
use crate::{Element, Params};
use std::array;

/// Halves of words on either side of a carry.
pub(crate) const HALVES: [u32; 8] = [
    0,
    1,
    0x7fff,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_8000,
    0xffff_fffe,
    0xffff_ffff,
];

/// Word `index` of the 64 made of two such halves. Seven of them are p or more.
pub(crate) fn word(index: usize) -> u64 {
    u64::from(HALVES[index / 8 % 8]) << 32 | u64::from(HALVES[index % 8])
}

/// Inputs of the permutation. In their second round, where every lane is live in any chain, the
/// edge words enter each kind of S-box, leave it, and drive the MDS to its extremes.
pub(crate) fn states(params: Params) -> Vec<State> {
    let element = |word: u64| Element::reduce(word.into());
    let keys = [0, 1].map(|round| unmix(&params.constants()[round]));
    let before_s_box = |mds_input: &State, round: usize| -> State {
        array::from_fn(|lane| unsubstitute(lane, mds_input[lane].minus(keys[round][lane])))
    };
    let spread = |n: usize| array::from_fn(|lane| element(word(4 * n + lane)));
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

/// The inverse of a lane's S-box.
fn unsubstitute(lane: usize, y: Element) -> Element {
    /// 7 times this is 1 modulo p − 1.
    const SEVENTH_ROOT: u64 = 10_540_996_611_094_048_183;
    if lane >= 4 {
        return y.power(SEVENTH_ROOT);
    }
    let unmap = |byte: u8| (0..=255).find(|&b| byte_map(b) == byte).unwrap_or(byte);
    Element::reduce(u64::from_le_bytes(y.word().to_le_bytes().map(unmap)).into())
}
