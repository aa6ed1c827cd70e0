//! The permutation of one state in plain integers, for any processor.
//!
//! Throughout, φ = 2^32, so φ² ≡ φ − 1 and φ³ ≡ −1 (mod p). A word is any number below 2^64.

use super::mds::{BOTH, Block, CYCLIC, FIRST, NEGACYCLIC, SECOND};
use crate::tip5::constants::BYTE_MAP;
use crate::tip5::reference::{LOOKUP_LANES, State};
use crate::{Element, Params};
use std::array;

const PHI_LESS_ONE: u64 = 0xffff_ffff;

/// Permutes a state. Takes any words, and leaves reduced ones.
pub(super) fn permute(params: Params, state: &mut [u64; 16]) {
    for constants in params.constants() {
        substitute(state);
        *state = mix(state, constants);
    }
    *state = state.map(reduced);
}

/// Applies each lane's S-box. Takes and leaves any words.
pub(super) fn substitute(state: &mut [u64; 16]) {
    let (looked_up, powered) = state.split_at_mut(LOOKUP_LANES);
    for word in looked_up {
        let bytes = reduced(*word).to_le_bytes();
        *word = u64::from_le_bytes(bytes.map(|byte| BYTE_MAP[usize::from(byte)]));
    }
    // Each step is done for all lanes at once, so that the processor finds independent work.
    let squares: [u64; 12] = array::from_fn(|i| multiply(powered[i], powered[i]));
    let cubes: [u64; 12] = array::from_fn(|i| multiply(powered[i], squares[i]));
    let fourths = squares.map(|square| multiply(square, square));
    for (i, word) in powered.iter_mut().enumerate() {
        *word = multiply(cubes[i], fourths[i]);
    }
}

fn reduced(word: u64) -> u64 {
    word.checked_sub(Element::MODULUS).unwrap_or(word)
}

/// Takes any word, and an addend of at most φ² − φ. Returns a word ≡ their sum.
///
/// A sum that wraps is below φ² − φ, so adding φ − 1 for the lost φ² cannot wrap again.
fn add(word: u64, addend: u64) -> u64 {
    let (sum, wraps) = word.overflowing_add(addend);
    sum + PHI_LESS_ONE * u64::from(wraps)
}

/// Takes any words, and returns a word ≡ their product.
///
/// With the product as low + φ²·middle + φ³·top, that is low − top + (φ − 1)·middle. A difference
/// that wraps is above φ² − φ, so taking φ − 1 from it cannot wrap again.
pub(super) fn multiply(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    let (low, high) = (product as u64, (product >> 64) as u64);
    let (difference, wraps) = low.overflowing_sub(high >> 32);
    let difference = difference - PHI_LESS_ONE * u64::from(wraps);
    add(difference, (high & PHI_LESS_ONE) * PHI_LESS_ONE)
}

/// The MDS product plus the constants. Takes and returns any words.
///
/// A lane's sum is below 2^84. Its part above φ² is multiplied by φ − 1, which gives under 2^52, so
/// `add` can take it as the addend.
pub(super) fn mix(state: &[u64; 16], constants: &State) -> [u64; 16] {
    let lo = convolve(state.map(|word| (word & PHI_LESS_ONE) as i64));
    let hi = convolve(state.map(|word| (word >> 32) as i64));
    array::from_fn(|lane| {
        let sum = u128::from(lo[lane]) + (u128::from(hi[lane]) << 32);
        let sum = sum + u128::from(constants[lane].word());
        add(sum as u64, (sum >> 64) as u64 * PHI_LESS_ONE)
    })
}

/// The MDS product of sixteen numbers below φ.
///
/// The blocks hold quarters, so every sum is four times its true value until the end. A result has
/// at most twelve terms, each under 2^19 · 2^34 in size, so it fits an `i64`.
fn convolve(x: [i64; 16]) -> [u64; 16] {
    fn each(term: impl Fn(usize) -> i64) -> [i64; 4] {
        array::from_fn(term)
    }
    let times =
        |block: &Block, x: [i64; 4]| each(|i| (0..4).map(|j| block[3 + i - j] * x[j]).sum());
    let even = each(|i| x[i] + x[i + 8]);
    let odd = each(|i| x[i + 4] + x[i + 12]);
    let d0 = each(|i| x[i] - x[i + 8]);
    let d1 = each(|i| x[i + 4] - x[i + 12]);
    let cyclic = times(&CYCLIC, each(|i| even[i] + odd[i]));
    let negacyclic = times(&NEGACYCLIC, each(|i| even[i] - odd[i]));
    let both = times(&BOTH, each(|i| d0[i] + d1[i]));
    let first = times(&FIRST, d1);
    let second = times(&SECOND, d0);
    let mut quarters = [0; 16];
    for i in 0..4 {
        let plus = cyclic[i] + negacyclic[i];
        let minus = cyclic[i] - negacyclic[i];
        let m0 = both[i] + first[i];
        let m1 = both[i] + second[i];
        quarters[i] = plus + m0;
        quarters[i + 8] = plus - m0;
        quarters[i + 4] = minus + m1;
        quarters[i + 12] = minus - m1;
    }
    quarters.map(|sum| sum as u64 / 4)
}
