//! The random polynomials that hide the trace. A proof without them still verifies, and leaks it.
//!
//! Each has a stream of its own, drawn as the stock prover draws it. So with the same seed the two
//! proofs are equal, which is how the tests know that none is missing.

use crate::Result;
use crate::air::{AUX_COLUMNS, MAIN_COLUMNS};
use crate::field::{Base, Cubic, limbs};
use crate::gpu::Gpu;
use crate::polynomials::{Polynomials, bit_reversed, upload_coefficients};
use rand::distr::{Distribution, StandardUniform};
use rand::prelude::*;
use triton_vm::prelude::Stark;
use triton_vm::table::NUM_RANDOMIZED_QUOTIENT_SEGMENTS;

pub(crate) type Seed = [u8; 32];

/// The streams after the columns' own.
const MASK_VALUES: usize = MAIN_COLUMNS + AUX_COLUMNS;
const LAST_SEGMENT: usize = MASK_VALUES + 1;

pub(super) struct Randomness {
    seed: Seed,
    /// The coefficients of a column's randomiser.
    length: usize,
    height: usize,
}

impl Randomness {
    pub(super) fn new(seed: Seed, stark: Stark, height: usize) -> Self {
        Self {
            seed,
            length: stark.num_trace_randomizers,
            height,
        }
    }

    /// A stream's seed is the proof's plus its number, as little-endian integers.
    fn draw<T>(&self, stream: usize, count: usize) -> Vec<T>
    where
        StandardUniform: Distribution<T>,
    {
        let mut carry = stream;
        let seed = self.seed.map(|byte| {
            let sum = carry + usize::from(byte);
            carry = sum >> 8;
            sum as u8
        });
        StdRng::from_seed(seed).random_iter().take(count).collect()
    }

    /// A column is t + (x^N − 1)·r, where t goes through the trace. So r is its high part.
    /// `columns` has each r, as coefficients of `limbs` words.
    fn table(&self, gpu: &Gpu, columns: &[Vec<Base>], limbs: usize) -> Result<Vec<Polynomials>> {
        let table = Polynomials::table(
            gpu,
            limbs * columns.len(),
            self.height,
            self.length.next_power_of_two(),
        )?;
        let row = |degree| {
            columns
                .iter()
                .flat_map(move |it| &it[degree * limbs..][..limbs])
        };
        let rows: Vec<Base> = (0..self.length).flat_map(row).copied().collect();
        let highs: Vec<_> = table.iter().map(|group| group.high.view()).collect();
        upload_coefficients(gpu, &rows, &highs)?;
        Ok(table)
    }

    /// With zeros for its values.
    pub(super) fn main_table(&self, gpu: &Gpu) -> Result<Vec<Polynomials>> {
        let columns: Vec<_> = (0..MAIN_COLUMNS)
            .map(|it| self.draw(it, self.length))
            .collect();
        self.table(gpu, &columns, 1)
    }

    /// All but the last column, with zeros for their values.
    pub(super) fn aux_table(&self, gpu: &Gpu) -> Result<Vec<Polynomials>> {
        let streams = MAIN_COLUMNS..MASK_VALUES - 1;
        let columns: Vec<_> = streams
            .map(|it| limbs(&self.draw(it, self.length)))
            .collect();
        self.table(gpu, &columns, 3)
    }

    /// The last aux column is wholly random, and masks the sum that FRI sees. These are its values,
    /// and its high part as the GPU holds it.
    pub(super) fn mask(&self) -> (Vec<Base>, Vec<Base>) {
        let draw = |stream| limbs(&self.draw(stream, self.height));
        rayon::join(
            || draw(MASK_VALUES),
            || bit_reversed(&draw(MASK_VALUES - 1), 3),
        )
    }

    /// The coefficients of the quotient's extra segment.
    pub(super) fn last_segment(&self) -> Vec<Cubic> {
        self.draw(
            LAST_SEGMENT,
            (self.length + 1) * NUM_RANDOMIZED_QUOTIENT_SEGMENTS,
        )
    }
}
