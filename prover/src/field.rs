//! The two fields, and cosets in the smaller one.
//!
//! The *base* field is the integers modulo p = 2^64 − 2^32 + 1, and holds the trace. It is too
//! small to draw challenges from, so those are in its *cubic* extension, the polynomials
//! a + b·X + c·X² modulo X³ − X + 1. The three coefficients of a cubic element are its *limbs*.

use num_traits::{ConstOne, Zero};
use triton_vm::twenty_first::math::traits::{FiniteField, PrimitiveRootOfUnity};

/// An element of the base field.
pub(crate) type Base = triton_vm::prelude::BFieldElement;
/// An element of the cubic extension. On the GPU, a column of these is three columns of `Base`.
pub(crate) type Cubic = triton_vm::prelude::XFieldElement;

/// 1, X and X². A cubic element is the sum of its limbs, each times one of these.
pub(crate) fn basis() -> [Cubic; 3] {
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|limbs| Cubic::new(limbs.map(Base::new)))
}

/// The values of cubic polynomials at a cubic point. Each polynomial is stored as three over the
/// base field, and `parts` has the values of those, three at a time.
pub(crate) fn joined(parts: &[Cubic]) -> Vec<Cubic> {
    parts.chunks(3).map(|parts| dot(parts, &basis())).collect()
}

pub(crate) fn dot(a: &[Cubic], b: &[Cubic]) -> Cubic {
    a.iter().zip(b).map(|(&a, &b)| a * b).sum()
}

/// The limbs of each value, end to end.
pub(crate) fn limbs(values: &[Cubic]) -> Vec<Base> {
    values.iter().flat_map(|it| it.coefficients).collect()
}

/// The opposite of [`limbs`]. The length must be a multiple of three, or the rest is dropped.
pub(crate) fn cubics(limbs: &[Base]) -> Vec<Cubic> {
    limbs
        .as_chunks()
        .0
        .iter()
        .map(|&it| Cubic::new(it))
        .collect()
}

/// Each value's inverse, and zero for zero. The whole list takes only one inversion.
pub(crate) fn inverses(values: &[Base]) -> Vec<Base> {
    let nonzero = values.iter().filter(|it| !it.is_zero()).copied().collect();
    let mut inverses = Base::batch_inversion(nonzero).into_iter();
    let mut inverse = |it: &Base| if it.is_zero() { None } else { inverses.next() };
    values
        .iter()
        .map(|it| inverse(it).unwrap_or_default())
        .collect()
}

/// The index with its lowest log₂(`length`) bits in reverse order. `length` is a power of two.
pub(crate) fn reversed(index: usize, length: usize) -> usize {
    index
        .reverse_bits()
        .unbounded_shr(usize::BITS - length.ilog2())
}

/// The points `offset·generator^i`, for i below `length`. The generator has order `length`, so they
/// are a subgroup of the field's nonzero elements, times `offset`.
#[derive(Clone, Copy)]
pub(crate) struct Coset {
    pub(crate) offset: Base,
    pub(crate) generator: Base,
    pub(crate) length: usize,
}

impl Coset {
    /// The subgroup with this many points. The length is a power of two, up to 2^32.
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

    /// Every `parts`-th point from `index` on, which is a coset of a smaller subgroup.
    pub(crate) fn part(self, index: usize, parts: usize) -> Self {
        Self::subgroup(self.length / parts).with_offset(self.point(index))
    }

    /// The coset whose point i is the inverse of this one's point i.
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
