//! Field arithmetic on SIMD vectors of `f64`, whose fused multiply-add is the widest exact
//! multiplier that AVX2, AVX-512 and NEON all have.
//!
//! Throughout, φ = 2^32, so φ² ≡ φ − 1 (mod p). Every `f64` here holds an integer, and every sum
//! is exact because it needs under 53 bits. The only roundings are those that add a `ROUNDER`.
//!
//! Everything is `inline(always)`, so that it is compiled with its caller's instruction set.

use fearless_simd::prelude::*;

const PHI: f64 = (1u64 << 32) as f64;
const TWO_52: f64 = (1u64 << 52) as f64;
/// Adding this to a number of under 2^51 in size rounds it to an integer.
const ROUNDER: f64 = 1.5 * TWO_52;
/// Adding this to a number of under 2^83 in size rounds it to a multiple of φ.
const PHI_ROUNDER: f64 = ROUNDER * PHI;

/// Numbers `lo + φ·hi`, with signed limbs. Their *size* is the larger limb's magnitude over φ.
#[derive(Clone, Copy)]
pub(super) struct Limbs<S: Simd> {
    pub(super) lo: S::f64s,
    pub(super) hi: S::f64s,
}

/// Splits the exact product `a·b` into the nearest multiple of φ and the rest, which is within φ/2.
/// The product must be under 2^83.
#[inline(always)]
fn split_product<S: Simd>(a: S::f64s, b: S::f64s) -> (S::f64s, S::f64s) {
    let multiple = a.mul_add_precise(b, PHI_ROUNDER) - PHI_ROUNDER;
    (multiple, a.mul_sub_precise(b, multiple))
}

/// Splits `x` as `rest + φ·carry`, and returns `(rest, carry)`. The rest is within φ/2.
#[inline(always)]
fn split_carry<S: Simd>(x: S::f64s) -> (S::f64s, S::f64s) {
    let carry = x.mul_add_precise(1.0 / PHI, ROUNDER) - ROUNDER;
    (carry.mul_add_precise(-PHI, x), carry)
}

impl<S: Simd> Limbs<S> {
    /// Splits any words into their halves. The result's size is under 1.
    #[inline(always)]
    pub(super) fn from_words(words: S::u64s) -> Self {
        // A number under 2^52 is the mantissa of 2^52 plus itself.
        Self {
            lo: S::f64s::from_bits(words & 0xffff_ffff | TWO_52.to_bits()) - TWO_52,
            hi: S::f64s::from_bits(words >> 32 | TWO_52.to_bits()) - TWO_52,
        }
    }

    /// Converts to reduced words. Takes a size of at most 2^19 − 1.
    #[inline(always)]
    pub(super) fn to_words(self) -> S::u64s {
        // The offsets are 2^19·(φ + 1) and 2^19·(φ − 2). Together they add 2^19·p, and they bring
        // each limb into [0, 2^52), where it is a mantissa.
        const SCALE: f64 = (1 << 19) as f64;
        let lo = (self.lo + (TWO_52 + SCALE * (PHI + 1.0))).to_bits() ^ TWO_52.to_bits();
        let hi = (self.hi + (TWO_52 + SCALE * (PHI - 2.0))).to_bits() ^ TWO_52.to_bits();
        // The number is ≡ upper + rest, with the rest under 2^53, so that sum is under 2p.
        // Adding 2^64 − p to it wraps exactly when it is p or more.
        let (upper, top) = (hi << 32, hi >> 32);
        let rest = lo + (top << 32) - top;
        let less_p = upper + rest + 0xffff_ffff;
        less_p.simd_lt(upper).select(less_p, less_p - 0xffff_ffff)
    }

    /// Shrinks the limbs by carrying, and keeps the value modulo p. Takes a size under 2^21, so
    /// that each carry is at most 2^21. Returns a size under 0.501.
    #[inline(always)]
    pub(super) fn carried(self) -> Self {
        let (lo, lo_carry) = split_carry::<S>(self.lo);
        let (hi, hi_carry) = split_carry::<S>(self.hi);
        Self {
            lo: lo - hi_carry,
            hi: hi + (lo_carry + hi_carry),
        }
    }

    /// Takes a size s of at most 400. Returns a size under 3s² + 1.
    ///
    /// The square is ≡ A + φ·B, with A = (lo − hi)(lo + hi) and B = hi·(2·lo + hi). Each of A, B
    /// and A + B is within 3s²·φ², which is under 2^83.
    #[inline(always)]
    pub(super) fn square(self) -> Self {
        let sum = self.lo + self.hi;
        let (a_multiple, a_rest) = split_product::<S>(self.lo - self.hi, sum);
        let (b_multiple, b_rest) = split_product::<S>(self.hi, sum + self.lo);
        Self {
            lo: b_multiple.mul_add_precise(-1.0 / PHI, a_rest),
            hi: (a_multiple + b_multiple).mul_add_precise(1.0 / PHI, b_rest),
        }
    }

    /// Takes sizes s and t whose product is under 2^17. Returns a size under 3·s·t + 2.
    ///
    /// With P, Q and S the products of the low limbs, of the high ones and of their sums, the
    /// product is ≡ (P − Q) + φ·(S − P). S is under 2^83, and S − P and S − Q are within 3·s·t·φ².
    #[inline(always)]
    pub(super) fn times(self, other: Self) -> Self {
        let (p_multiple, p_rest) = split_product::<S>(self.lo, other.lo);
        let (q_multiple, q_rest) = split_product::<S>(self.hi, other.hi);
        let (s_multiple, s_rest) = split_product::<S>(self.lo + self.hi, other.lo + other.hi);
        Self {
            lo: (s_multiple - p_multiple).mul_add_precise(-1.0 / PHI, p_rest - q_rest),
            hi: (s_multiple - q_multiple).mul_add_precise(1.0 / PHI, s_rest - p_rest),
        }
    }
}
