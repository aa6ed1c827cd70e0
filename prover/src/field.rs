//! The two fields, and cosets in the smaller one.

use num_traits::{ConstOne, Zero};
use triton_vm::twenty_first::math::traits::{FiniteField, PrimitiveRootOfUnity};

pub(crate) type Base = triton_vm::prelude::BFieldElement;
/// On the GPU, a column of these is three columns of `Base`.
pub(crate) type Cubic = triton_vm::prelude::XFieldElement;

/// 1, x and x², which weigh a cubic column's three parts.
pub(crate) fn basis() -> [Cubic; 3] {
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|limbs| Cubic::new(limbs.map(Base::new)))
}

/// The values of cubic polynomials, from those of their three parts.
pub(crate) fn joined(parts: &[Cubic]) -> Vec<Cubic> {
    parts.chunks(3).map(|parts| dot(parts, &basis())).collect()
}

pub(crate) fn dot(a: &[Cubic], b: &[Cubic]) -> Cubic {
    a.iter().zip(b).map(|(&a, &b)| a * b).sum()
}

pub(crate) fn limbs(values: &[Cubic]) -> Vec<Base> {
    values.iter().flat_map(|it| it.coefficients).collect()
}

/// Takes whole triples.
pub(crate) fn cubics(limbs: &[Base]) -> Vec<Cubic> {
    limbs
        .as_chunks()
        .0
        .iter()
        .map(|&it| Cubic::new(it))
        .collect()
}

/// Each one's inverse, and zero for zero.
pub(crate) fn inverses(values: &[Base]) -> Vec<Base> {
    let nonzero = values.iter().filter(|it| !it.is_zero()).copied().collect();
    let mut inverses = Base::batch_inversion(nonzero).into_iter();
    let mut inverse = |it: &Base| if it.is_zero() { None } else { inverses.next() };
    values
        .iter()
        .map(|it| inverse(it).unwrap_or_default())
        .collect()
}

/// The index with its bits reversed, among `length` indices. That is a power of two.
pub(crate) fn reversed(index: usize, length: usize) -> usize {
    index
        .reverse_bits()
        .unbounded_shr(usize::BITS - length.ilog2())
}

/// The points `offset·generator^i`.
#[derive(Clone, Copy)]
pub(crate) struct Coset {
    pub(crate) offset: Base,
    pub(crate) generator: Base,
    pub(crate) length: usize,
}

impl Coset {
    /// The length is a power of two, up to 2^32.
    pub(crate) fn subgroup(length: usize) -> Self {
        let generator = Base::primitive_root_of_unity(length as u64);
        Self {
            offset: Base::ONE,
            generator: generator.expect("the length divides p − 1"),
            length,
        }
    }

    pub(crate) fn with_offset(self, offset: Base) -> Self {
        Self { offset, ..self }
    }

    pub(crate) fn point(self, index: usize) -> Base {
        self.offset * self.generator.mod_pow(index as u64)
    }

    /// The points `index`, `index + parts` and so on.
    pub(crate) fn part(self, index: usize, parts: usize) -> Self {
        Self::subgroup(self.length / parts).with_offset(self.point(index))
    }

    /// Each point's inverse.
    pub(crate) fn inverse(self) -> Self {
        Self {
            offset: self.offset.inverse(),
            generator: self.generator.inverse(),
            ..self
        }
    }

    /// x^length, which is the same at every point.
    pub(crate) fn full_power(self) -> Base {
        self.offset.mod_pow(self.length as u64)
    }
}
