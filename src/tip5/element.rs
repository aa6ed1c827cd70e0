//! Elements of the Goldilocks field, whose order is p = 2^64 − 2^32 + 1.

use crate::{Error, Result};
use std::fmt;
use std::str::FromStr;

const P: u128 = Element::MODULUS as u128;
/// The Montgomery radix 2^64, modulo p. Its cube is 1, so its square is its inverse.
const R: u128 = (1 << 64) % P;
const R_INVERSE: u128 = R * R % P;

/// A number modulo p = 2^64 − 2^32 + 1.
///
/// In memory and in GPU buffers it is one reduced Montgomery word, `value · 2^64 mod p`, as in
/// `twenty-first`. As text it is its canonical value, in decimal.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, bytemuck::NoUninit, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Element(u64);

impl Element {
    /// The field's order, p.
    pub const MODULUS: u64 = 0xffff_ffff_0000_0001;
    /// Zero.
    pub const ZERO: Self = Self::new(0);
    /// One.
    pub const ONE: Self = Self::new(1);

    /// The element congruent to `value`. Use `try_from` to refuse values of p or more.
    pub const fn new(value: u64) -> Self {
        Self::reduce(value as u128 * R)
    }

    /// The canonical value, below p.
    pub const fn value(self) -> u64 {
        remainder(self.0 as u128 * R_INVERSE)
    }

    /// The element whose Montgomery word is congruent to `word`.
    pub(crate) const fn reduce(word: u128) -> Self {
        Self(remainder(word))
    }

    /// The Montgomery word, below p.
    pub(crate) const fn word(self) -> u64 {
        self.0
    }

    pub(crate) const fn plus(self, other: Self) -> Self {
        Self::reduce(self.0 as u128 + other.0 as u128)
    }

    pub(crate) const fn minus(self, other: Self) -> Self {
        Self::reduce(self.0 as u128 + P - other.0 as u128)
    }

    /// The product. A Montgomery word times a canonical value is the product's Montgomery word.
    /// Both factors are below 2^64, so the product fits a `u128`.
    pub(crate) const fn times(self, other: Self) -> Self {
        Self::reduce(self.0 as u128 * other.value() as u128)
    }

    pub(crate) fn power(self, exponent: u64) -> Self {
        let bits = (0..u64::BITS - exponent.leading_zeros()).rev();
        bits.fold(Self::ONE, |x, bit| match exponent >> bit & 1 {
            0 => x.times(x),
            _ => x.times(x).times(self),
        })
    }
}

/// Computes `x % P` without a division.
///
/// Each fold replaces the factor 2^64 of the high half with R, to which it is congruent. The three
/// folds leave under 2^97, then under 2^65 + 2^64, then under 2^64 + 2^33. That is less than 2p, so
/// one subtraction finishes.
const fn remainder(x: u128) -> u64 {
    const fn fold(x: u128) -> u128 {
        (x as u64 as u128) + (x >> 64) * R
    }
    let x = fold(fold(fold(x)));
    (if x < P { x } else { x - P }) as u64
}

// SAFETY: `Element` is a transparent `u64`, so any bits are a value of the type. The check only
// keeps unreduced words out.
unsafe impl bytemuck::CheckedBitPattern for Element {
    type Bits = u64;

    fn is_valid_bit_pattern(word: &u64) -> bool {
        *word < Self::MODULUS
    }
}

impl TryFrom<u64> for Element {
    type Error = Error;

    fn try_from(value: u64) -> Result<Self> {
        if value < Self::MODULUS {
            Ok(Self::new(value))
        } else {
            Err(too_large(value))
        }
    }
}

fn too_large(value: impl fmt::Display) -> Error {
    Error::invalid(format!(
        "{value} is not a field element: it must be below p = {P}"
    ))
}

impl FromStr for Element {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let shown = || crate::error::quoted(text);
        match text.parse::<u64>() {
            Ok(value) => value.try_into(),
            Err(e) if *e.kind() == std::num::IntErrorKind::PosOverflow => Err(too_large(shown())),
            Err(_) => Err(Error::invalid(format!(
                "{} is not a field element: expected a whole decimal number, 0 or more",
                shown()
            ))),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(f)
    }
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
