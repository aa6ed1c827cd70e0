//! Tests each step of each CPU kernel alone, against the reference and 128-bit integers.

use super::bundle::{Bundle, SEATS};
use super::kernel::{CpuKernel, Permutation};
use super::limbs::Limbs;
use super::{scalar, vector};
use crate::tip5::testing::all_words;
use crate::tip5::{edges, reference};
use crate::{Element, Params};
use fearless_simd::prelude::*;
use std::array;

const P: i128 = Element::MODULUS as i128;
const PHI: i128 = 1 << 32;

fn element(word: u64) -> Element {
    Element::reduce(word.into())
}

fn vector_kernels() -> Vec<CpuKernel> {
    let mut kernels = CpuKernel::all();
    kernels.pop();
    assert!(!kernels.is_empty(), "these tests need AVX2 or NEON");
    kernels
}

/// The same limbs in every element.
fn splat<S: Simd>(simd: S, [lo, hi]: [i128; 2]) -> Limbs<S> {
    let [lo, hi] = [lo, hi].map(|limb| S::f64s::splat(simd, limb as f64));
    Limbs { lo, hi }
}

fn residue([lo, hi]: [i128; 2]) -> u128 {
    (lo + PHI * hi).rem_euclid(P) as u128
}

/// Asserts that limbs are whole, within a size, and stand for this residue.
fn assert_limbs<S: Simd>(limbs: Limbs<S>, size: f64, expected: u128) {
    let limbs = [limbs.lo[0], limbs.hi[0]];
    for limb in limbs {
        assert!(limb.fract() == 0.0 && limb.abs() <= size * PHI as f64);
    }
    assert_eq!(residue(limbs.map(|it| it as i128)), expected % P as u128);
}

/// Pairs of limbs at zero, on both sides of each rounding, and at the ends of a size.
fn edge_limbs(size: f64) -> Vec<[i128; 2]> {
    let most = (size * PHI as f64) as i128;
    let mut limbs = vec![0, 1, PHI / 2 - 1, PHI / 2, PHI / 2 + 1, PHI - 1, PHI];
    limbs.extend([most / 3, most - PHI / 2, most - 1, most]);
    limbs.retain(|limb| *limb <= most);
    let signed: Vec<i128> = limbs.iter().flat_map(|&limb| [limb, -limb]).collect();
    let with_lo = |&lo: &i128| signed.iter().map(move |&hi| [lo, hi]);
    signed.iter().flat_map(with_lo).collect()
}

fn check_limbs<S: Simd>(simd: S) {
    let words = all_words();
    let from_word = |word: u64| Limbs::<S>::from_words(S::u64s::splat(simd, word));
    for (&a, &b) in words.iter().flat_map(|a| words.iter().map(move |b| (a, b))) {
        let product = from_word(a).times(from_word(b)).to_words()[0];
        assert_eq!(
            u128::from(product),
            u128::from(a) * u128::from(b) % P as u128
        );
    }
    for x in edge_limbs(524_287.0) {
        assert_eq!(u128::from(splat(simd, x).to_words()[0]), residue(x));
        assert_limbs(splat(simd, x).carried(), 0.501, residue(x));
    }
    for size in [0.501, 1.8, 400.0] {
        for x in edge_limbs(size) {
            let square = splat(simd, x).square();
            assert_limbs(square, 3.0 * size * size + 1.0, residue(x).pow(2));
        }
    }
    for (s, t) in [(0.501, 1.8), (4.8, 11.0), (362.0, 362.0)] {
        for x in edge_limbs(s) {
            for y in edge_limbs(t) {
                let product = splat(simd, x).times(splat(simd, y));
                assert_limbs(product, 3.0 * s * t + 2.0, residue(x) * residue(y));
            }
        }
    }
}

#[test]
fn limbs_are_exact_on_edge_words_and_at_the_ends_of_their_ranges() {
    for kernel in vector_kernels() {
        dispatch!(kernel, simd => check_limbs(simd), else unreachable!());
    }
}

/// Checks the MDS on every corner: a state in which each limb is at an end of its range. Every
/// linear form that the MDS computes has its extremes at such states.
fn check_corners<S: Simd>(simd: S) {
    let constants = [element(0xffff_fffe_ffff_ffff); 16];
    for corner in 0..1 << 16 {
        let limbs: [[i128; 2]; 16] = array::from_fn(|lane| {
            let (least, most) = match lane < reference::LOOKUP_LANES {
                true => (0, PHI - 1),
                false => (-PHI * 501 / 1000, PHI * 501 / 1000),
            };
            [[least, most], [most, least]][corner >> lane & 1]
        });
        let input = limbs.map(|x| Element::reduce(residue(x)));
        let mut state = limbs.map(|x| splat(simd, x));
        vector::mix(&mut state, &vector::round_keys(&constants));
        for (lane, expected) in state.into_iter().zip(reference::mix(&input, &constants)) {
            assert_limbs(lane, 524_287.0, expected.word().into());
        }
    }
}

#[test]
fn the_vector_mds_is_exact_at_all_corners() {
    for kernel in vector_kernels() {
        dispatch!(kernel, simd => check_corners(simd), else unreachable!());
    }
}

#[test]
fn plain_integers_are_exact_on_edge_pairs_and_all_corners() {
    let words = all_words();
    for n in 0..1 << 16 {
        let a = words[n / 256];
        let b = words[n % 256];
        let product = Element::reduce(u128::from(a) * u128::from(b));
        assert_eq!(element(scalar::multiply(a, b)), product);
        for (clear, set) in [(0, u64::MAX), (a, b)] {
            let state = array::from_fn(|lane| [clear, set][n >> lane & 1]);
            let constants = [element(a); 16];
            let expected = reference::mix(&state.map(element), &constants);
            assert_eq!(scalar::mix(&state, &constants).map(element), expected);
        }
    }
}

fn substituted<S: Simd>(simd: S, word: u64) -> [u64; 16] {
    let mut state = [Limbs::<S>::from_words(S::u64s::splat(simd, word)); 16];
    vector::substitute(simd, &mut state);
    state.map(|lane| lane.to_words()[0])
}

#[test]
fn the_s_boxes_are_exact_on_edge_words_and_every_byte() {
    let every_byte = (0..=255).map(|byte| u64::from_le_bytes([byte; 8]) >> 8);
    for word in all_words().into_iter().chain(every_byte) {
        let expected = array::from_fn(|lane| reference::substitute(lane, element(word)));
        for kernel in CpuKernel::all() {
            let words = dispatch!(kernel, simd => substituted(simd, word), else {
                let mut state = [word; 16];
                scalar::substitute(&mut state);
                state
            });
            assert_eq!(words.map(element), expected, "{word:x}, {}", kernel.name());
        }
    }
}

#[test]
fn every_seat_of_a_bundle_of_any_fullness_is_permuted() {
    for params in [Params::NEPTUNE, Params::NOCKCHAIN] {
        for states in edges::states(params).windows(SEATS) {
            let lanes = array::from_fn(|lane| array::from_fn(|seat| states[seat][lane].word()));
            for kernel in CpuKernel::all() {
                for used in 1..=SEATS {
                    let mut bundle = Bundle { lanes };
                    Permutation::new(kernel, params).apply(&mut bundle, used, 0..16);
                    for (seat, mut state) in states[..used].iter().copied().enumerate() {
                        params.permute(&mut state);
                        assert_eq!(bundle.lanes.map(|it| it[seat]), state.map(Element::word));
                    }
                }
            }
        }
    }
}
