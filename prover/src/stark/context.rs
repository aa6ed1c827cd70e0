//! The points and the randomness that every step of a proof works with.

use super::randomness::Randomness;
use crate::field::{Base, Coset};
use crate::gpu::ProofGpu;
use triton_vm::fri::Fri;

/// The domain's 8N points are this many cosets of the N rows' points: 2 for the randomisers, times
/// the expansion factor of 4. Point i of the domain is in coset i mod 8.
pub(super) const COSETS: usize = 8;

/// What every step of a proof works with. Each step's module adds its methods to this type.
pub(super) struct Context<'a> {
    pub(super) gpu: &'a ProofGpu,
    /// The N points of the trace's rows: 1, ω, ω² and so on.
    pub(super) rows: Coset,
    /// The 8N points on which polynomials are committed to. Each has a leaf in every table's tree.
    pub(super) domain: Coset,
    pub(super) randomness: &'a Randomness,
}

impl<'a> Context<'a> {
    pub(super) fn new(gpu: &'a ProofGpu, fri: Fri, randomness: &'a Randomness) -> Self {
        Self {
            gpu,
            rows: rows_of(fri),
            domain: Coset::subgroup(fri.domain.len()).with_offset(fri.domain.offset()),
            randomness,
        }
    }

    /// One of the domain's eight cosets of N points.
    pub(super) fn coset(&self, index: usize) -> Coset {
        self.domain.part(index, COSETS)
    }

    /// The point of the trace's last row, which is 1/ω.
    pub(super) fn last_point(&self) -> Base {
        self.rows.point(self.rows.length - 1)
    }
}

/// Copies a row into the array that a proof item holds.
pub(super) fn array<T: Copy, const N: usize>(row: &[T]) -> [T; N] {
    row.try_into().expect("a row has the width of its table")
}

/// The points of the trace's rows. N is taken from FRI's domain, as the stock code that sizes the
/// domain also raises a short table to `LEAST_HEIGHT`.
pub(super) fn rows_of(fri: Fri) -> Coset {
    Coset::subgroup(fri.domain.len() / COSETS)
}
