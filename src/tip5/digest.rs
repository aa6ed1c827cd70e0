//! Digests: their text, their order, and thresholds.

use crate::{Element, Error, Result};
use std::cmp::Ordering;
use std::fmt;
use std::num::NonZeroU128;
use std::str::FromStr;

/// A Tip5 hash: five elements, 40 bytes.
///
/// As text it is 80 hex digits: each canonical value in eight little-endian bytes. Digests are
/// ordered by canonical value, with element 4 the most significant.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Digest(pub [Element; 5]);

impl Digest {
    /// The least digest.
    pub const ZERO: Self = Self([Element::ZERO; 5]);
    /// The greatest digest.
    pub const MAX: Self = Self([Element::new(Element::MODULUS - 1); 5]);

    /// The threshold that a random hash is at or under with a chance of one in `difficulty`.
    ///
    /// It is (p^5 − 1) / `difficulty`, with its five digits in base p as the digest's elements.
    pub fn threshold(difficulty: NonZeroU128) -> Self {
        let dividend = num_bigint::BigUint::from(Element::MODULUS).pow(5) - 1u8;
        let mut rest = dividend / difficulty.get();
        Self(std::array::from_fn(|_| {
            let digit = &rest % Element::MODULUS;
            rest /= Element::MODULUS;
            Element::new(digit.iter_u64_digits().next().unwrap_or(0))
        }))
    }

    /// The fraction of all digests that are at or under this one. For a threshold, that is the
    /// chance that a guess hits.
    pub(crate) fn share(self) -> f64 {
        let p = Element::MODULUS as f64;
        self.0
            .iter()
            .fold(1.0, |below, digit| (below + digit.value() as f64) / p)
    }
}

// SAFETY: `Digest` is a transparent array of five `u64`s, so it has no padding.
unsafe impl bytemuck::NoUninit for Digest {}

// SAFETY: `Digest` is a transparent array of five `Element`s, whose bits are `u64`s.
unsafe impl bytemuck::CheckedBitPattern for Digest {
    type Bits = [u64; 5];

    fn is_valid_bit_pattern(words: &[u64; 5]) -> bool {
        words.iter().all(Element::is_valid_bit_pattern)
    }
}

impl Ord for Digest {
    fn cmp(&self, other: &Self) -> Ordering {
        let values = |digest: &Self| digest.0.into_iter().rev().map(Element::value);
        values(self).cmp(values(other))
    }
}

impl PartialOrd for Digest {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Reads 80 hex digits in either case, with or without `0x`.
impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |cause: String| {
            let shown = crate::error::quoted(text);
            Error::invalid(format!("{shown} is not a digest: {cause}"))
        };
        let digits = text
            .strip_prefix("0x")
            .or(text.strip_prefix("0X"))
            .unwrap_or(text);
        let mut bytes = [[0; 8]; 5];
        hex::decode_to_slice(digits, bytes.as_flattened_mut()).map_err(|_| {
            refuse(match digits.chars().find(|c| !c.is_ascii_hexdigit()) {
                Some(other) => format!("{other:?} is not a hex digit"),
                None => format!("it has {} hex digits, not 80", digits.len()),
            })
        })?;
        let values = bytes.map(u64::from_le_bytes);
        match values.iter().position(|&value| value >= Element::MODULUS) {
            Some(index) => Err(refuse(format!("its element {index} is not below p"))),
            None => Ok(Self(values.map(Element::new))),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.0.map(|element| element.value().to_le_bytes());
        f.pad(&hex::encode(bytes.as_flattened()))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for Digest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Digest {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}
