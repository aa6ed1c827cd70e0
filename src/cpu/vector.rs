//! The permutation with one state in each element of a SIMD vector. A *size* is the bound on a
//! number's limbs that `Limbs` defines, and φ is 2^32.
//!
//! Closures and iterator adapters are avoided: one that is not inlined would be compiled without
//! its caller's instruction set.
#![expect(clippy::needless_range_loop, reason = "see above")]

use super::bundle::Bundle;
use super::limbs::Limbs;
use super::mds::{BOTH, Block, CYCLIC, FIRST, NEGACYCLIC, SECOND};
use crate::tip5::constants::BYTE_MAP;
use crate::tip5::reference::{LOOKUP_LANES, State};
use fearless_simd::prelude::*;
use std::ops::Range;

/// The low and high halves of one round's constants.
pub(super) type RoundKeys = [[f64; 2]; 16];

pub(super) fn round_keys(constants: &State) -> RoundKeys {
    constants.map(|it| [it.word() as u32, (it.word() >> 32) as u32].map(f64::from))
}

/// Permutes the first `used` states, and perhaps more. Takes any words. The `wanted` lanes get
/// reduced words, and the others keep their input.
#[inline(always)]
pub(super) fn permute<S: Simd>(
    simd: S,
    keys: &[RoundKeys],
    bundle: &mut Bundle,
    used: usize,
    wanted: Range<usize>,
) {
    let width = S::u64s::LEN;
    let zero = S::f64s::splat(simd, 0.0);
    for group in 0..used.div_ceil(width) {
        let states = group * width..(group + 1) * width;
        let mut s = [Limbs::<S> { lo: zero, hi: zero }; 16];
        for lane in 0..16 {
            let words = S::u64s::from_slice(simd, &bundle.lanes[lane][states.clone()]);
            s[lane] = Limbs::from_words(words);
        }
        for round_keys in keys {
            substitute(simd, &mut s);
            mix(&mut s, round_keys);
        }
        for lane in wanted.clone() {
            s[lane]
                .to_words()
                .store_slice(&mut bundle.lanes[lane][states.clone()]);
        }
    }
}

/// Applies each lane's S-box. Takes sizes of at most 2^19 − 1. Returns sizes under 1 in lanes 0–3,
/// and under 0.501 in the other lanes.
///
/// Each step is done for every lane before the next, so that the processor finds independent work.
/// From x to x², x³, x⁴ and x⁷, the sizes stay under 0.501, 1.8, 4.8, 11 and 161.
#[inline(always)]
pub(super) fn substitute<S: Simd>(simd: S, s: &mut [Limbs<S>; 16]) {
    for lane in 0..LOOKUP_LANES {
        s[lane] = Limbs::from_words(map_bytes(simd, s[lane].to_words()));
    }
    for lane in LOOKUP_LANES..16 {
        s[lane] = s[lane].carried();
    }
    let mut squares = *s;
    for lane in LOOKUP_LANES..16 {
        squares[lane] = s[lane].square();
    }
    for lane in LOOKUP_LANES..16 {
        s[lane] = s[lane].times(squares[lane]);
        squares[lane] = squares[lane].square();
    }
    for lane in LOOKUP_LANES..16 {
        s[lane] = s[lane].times(squares[lane]);
    }
    for lane in LOOKUP_LANES..16 {
        s[lane] = s[lane].carried();
    }
}

/// Applies the byte map to each byte. The map commutes with complementing a byte, so a byte of 128
/// or more is complemented before and after the lookup. Only the lower half of the table is read.
#[inline(always)]
fn map_bytes<S: Simd>(simd: S, words: S::u64s) -> S::u64s {
    let bytes: S::u8s = words.bitcast();
    let flip = (bytes.cast_signed() >> 7).cast_unsigned();
    let index = bytes ^ flip;
    let width = S::u8s::LEN;
    let mut image = flip;
    for part in 0..64 / width {
        let start = 2 * width * part;
        let first = S::u8s::from_slice(simd, &BYTE_MAP[start..start + width]);
        let second = S::u8s::from_slice(simd, &BYTE_MAP[start + width..start + 2 * width]);
        // An index outside this part of the table gives zero.
        image ^= first.concat_swizzle_dyn_precise(second, index - start as u8);
    }
    image.bitcast()
}

/// The MDS product plus the keys. Takes the sizes that `substitute` returns.
///
/// The four largest entries of the matrix's column sum to under 232,000, and all to 524,757. So
/// the result's size is under 0.501 · 524,757 + 0.499 · 232,000 + 1, which is under 2^19 − 1.
#[inline(always)]
pub(super) fn mix<S: Simd>(s: &mut [Limbs<S>; 16], keys: &RoundKeys) {
    let mut halves = [[s[0].lo; 16]; 2];
    for lane in 0..16 {
        halves[0][lane] = s[lane].lo;
        halves[1][lane] = s[lane].hi;
    }
    convolve::<S>(&mut halves[0]);
    convolve::<S>(&mut halves[1]);
    for lane in 0..16 {
        s[lane].lo = halves[0][lane] + keys[lane][0];
        s[lane].hi = halves[1][lane] + keys[lane][1];
    }
}

/// `start` plus row `i` of a block times `x`.
#[inline(always)]
fn row_plus<S: Simd>(block: &Block, i: usize, x: &[S::f64s; 4], start: S::f64s) -> S::f64s {
    let mut sum = start;
    for j in 0..4 {
        sum = x[j].mul_add_precise(block[3 + i - j] as f64 / 4.0, sum);
    }
    sum
}

#[inline(always)]
fn row<S: Simd>(block: &Block, i: usize, x: &[S::f64s; 4]) -> S::f64s {
    let mut sum = x[0] * (block[3 + i] as f64 / 4.0);
    for j in 1..4 {
        sum = x[j].mul_add_precise(block[3 + i - j] as f64 / 4.0, sum);
    }
    sum
}

/// The MDS product of sixteen limbs, of which four are under φ and the rest under 0.501·φ.
///
/// Every partial sum is a multiple of 1/4, so it is exact while it is under 2^51 = 524,288·φ. A
/// sum of four limbs is under 2.51·φ, and of two under 1.51·φ. The entries of a row come to under
/// 188,337 in `CYCLIC` and `NEGACYCLIC` together, 52,217 in `BOTH`, and twice that in the others.
#[inline(always)]
fn convolve<S: Simd>(x: &mut [S::f64s; 16]) {
    let [mut total, mut alternating, mut d0, mut d1, mut d_sum] = [[x[0]; 4]; 5];
    for i in 0..4 {
        let even = x[i] + x[i + 8];
        let odd = x[i + 4] + x[i + 12];
        total[i] = even + odd;
        alternating[i] = even - odd;
        d0[i] = x[i] - x[i + 8];
        d1[i] = x[i + 4] - x[i + 12];
        d_sum[i] = d0[i] + d1[i];
    }
    for i in 0..4 {
        let cyclic = row::<S>(&CYCLIC, i, &total);
        let plus = row_plus::<S>(&NEGACYCLIC, i, &alternating, cyclic);
        let minus = cyclic.mul_sub_precise(2.0, plus);
        let both = row::<S>(&BOTH, i, &d_sum);
        let m0 = row_plus::<S>(&FIRST, i, &d1, both);
        let m1 = row_plus::<S>(&SECOND, i, &d0, both);
        x[i] = plus + m0;
        x[i + 4] = minus + m1;
        x[i + 8] = plus - m0;
        x[i + 12] = minus - m1;
    }
}
