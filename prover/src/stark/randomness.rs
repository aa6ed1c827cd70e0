//! The random polynomials that hide the trace. A proof without them still verifies, and leaks it.
//!
//! Each has a stream of its own, drawn as the stock prover draws it. So with the same seed the two
//! proofs are equal, which is how the tests know that none is missing.
//!
//! A driver may drop an upload and report nothing. So each randomiser also has a check, which every
//! proof passes at its end. The columns' are short, and are read back. The mask and the last segment
//! are compared with a row that the proof opens, and that the verifier ties to the commitments.

use crate::air::{AUX_COLUMNS, MAIN_COLUMNS};
use crate::field::{Base, Coset, Cubic, limbs, reversed};
use crate::gpu::ProofGpu;
use crate::polynomials::{Polynomials, upload_coefficients};
use crate::{Error, Result};
use num_traits::{ConstOne, ConstZero};
use rand::distr::{Distribution, StandardUniform};
use rand::prelude::*;
use rayon::prelude::*;
use std::sync::OnceLock;
use triton_vm::prelude::Stark;
use triton_vm::table::NUM_RANDOMIZED_QUOTIENT_SEGMENTS;
use triton_vm::twenty_first::math::traits::FiniteField;

pub(crate) type Seed = [u8; 32];

/// Each column's stream has the column's number, and the mask is the last column. These follow.
const MASK_VALUES: usize = MAIN_COLUMNS + AUX_COLUMNS;
const MASK_HIGH: usize = MASK_VALUES - 1;
const LAST_SEGMENT: usize = MASK_VALUES + 1;
/// The terms of a long sum that one thread takes at a time.
const RUN: usize = 1 << 12;

/// A column is t + (x^N − 1)·r, where t goes through the trace. So r is its high part.
///
/// The last aux column is wholly random, and masks the sum that FRI sees. Its r is as long as its t.
pub(super) struct Randomness {
    seed: Seed,
    rows: Coset,
    /// The coefficients of each column's r, with a cubic column as three.
    columns: Vec<Vec<Base>>,
    /// These two take long to draw, and so wait until they are asked for.
    mask_values: OnceLock<Vec<Cubic>>,
    mask_high: OnceLock<Vec<Cubic>>,
    /// The coefficients of the quotient's extra segment.
    pub(super) last_segment: Vec<Cubic>,
}

/// A stream's seed is the proof's plus its number, as little-endian integers.
fn draw<T>(seed: Seed, stream: usize, count: usize) -> Vec<T>
where
    StandardUniform: Distribution<T>,
{
    let mut carry = stream;
    let seed = seed.map(|byte| {
        let sum = carry + usize::from(byte);
        carry = sum >> 8;
        sum as u8
    });
    StdRng::from_seed(seed).random_iter().take(count).collect()
}

impl Randomness {
    pub(super) fn new(seed: Seed, stark: Stark, rows: Coset) -> Self {
        let length = stark.num_trace_randomizers;
        let mut columns = Vec::from_iter((0..MAIN_COLUMNS).map(|it| draw(seed, it, length)));
        for stream in MAIN_COLUMNS..MASK_HIGH {
            let cubic: Vec<Cubic> = draw(seed, stream, length);
            for limb in 0..3 {
                columns.push(cubic.iter().map(|it| it.coefficients[limb]).collect());
            }
        }
        let segment_length = (length + 1) * NUM_RANDOMIZED_QUOTIENT_SEGMENTS;
        Self {
            seed,
            rows,
            columns,
            mask_values: OnceLock::new(),
            mask_high: OnceLock::new(),
            last_segment: draw(seed, LAST_SEGMENT, segment_length),
        }
    }

    /// Makes the quotient's extra segment that of a proof with this seed.
    pub(super) fn redraw_last_segment(&mut self, seed: Seed) {
        self.last_segment = draw(seed, LAST_SEGMENT, self.last_segment.len());
    }

    /// With zeros for its values.
    pub(super) fn main_table(&self, gpu: &ProofGpu) -> Result<Vec<Polynomials>> {
        let spilled = gpu.plan.spilled_main_columns();
        self.table(gpu, &self.columns[..MAIN_COLUMNS], spilled)
    }

    /// All but the mask, with zeros for their values.
    pub(super) fn aux_table(&self, gpu: &ProofGpu) -> Result<Vec<Polynomials>> {
        let spilled = gpu.plan.spilled_aux_columns();
        self.table(gpu, &self.columns[MAIN_COLUMNS..], spilled)
    }

    fn table(
        &self,
        gpu: &ProofGpu,
        columns: &[Vec<Base>],
        spilled: usize,
    ) -> Result<Vec<Polynomials>> {
        let length = columns[0].len();
        let high_height = length.next_power_of_two();
        let table = Polynomials::table(gpu, columns.len(), self.rows.length, high_height, spilled)?;
        let row = |degree: usize| columns.iter().map(move |column| column[degree]);
        let rows = Vec::from_iter((0..length).flat_map(row));
        upload_coefficients(gpu, &rows, &Polynomials::highs(&table))?;
        Ok(table)
    }

    /// Call it on another thread, while the GPU is busy.
    pub(super) fn draw_mask_ahead(&self) {
        rayon::join(|| self.mask_values(), || self.mask_high());
    }

    fn mask_values(&self) -> &[Cubic] {
        let values = || draw(self.seed, MASK_VALUES, self.rows.length);
        self.mask_values.get_or_init(values)
    }

    fn mask_high(&self) -> &[Cubic] {
        let coefficients = || draw(self.seed, MASK_HIGH, self.rows.length);
        self.mask_high.get_or_init(coefficients)
    }

    /// Its values on the trace's rows.
    pub(super) fn mask(&self, gpu: &ProofGpu) -> Result<Polynomials> {
        let height = self.rows.length;
        let mask = Polynomials::zeros(gpu, 3, height, height)?;
        let values = self.mask_values();
        gpu.upload_from(&[mask.low.view()], &|first_row, cells| {
            let count = cells.len() / 3;
            cells.copy_from_slice(&limbs(&values[first_row..][..count]));
        })?;
        let high = self.mask_high();
        gpu.upload_from(&[mask.high.view()], &|first_place, cells| {
            for (place, cell) in (first_place..).zip(cells.as_chunks_mut().0) {
                *cell = high[reversed(place, height)].coefficients;
            }
        })?;
        Ok(mask)
    }

    /// Takes the main table and the aux table, without the mask.
    pub(super) fn check_columns(&self, gpu: &ProofGpu, table: &[Polynomials]) -> Result<()> {
        let high_height = table[0].high.height;
        let words = gpu.download_columns(table.iter().map(|group| &group.high))?;
        assert_eq!(words.len(), self.columns.len() * high_height);
        let pairs = self.columns.iter().zip(words.chunks(high_height));
        for (column, (drawn, on_card)) in pairs.enumerate() {
            let mut coefficients = drawn.iter().enumerate();
            if !coefficients.all(|(degree, &it)| on_card[reversed(degree, high_height)] == it) {
                let table = if column < MAIN_COLUMNS { "main" } else { "aux" };
                return Err(missing(&format!("the {table} table")));
            }
        }
        Ok(())
    }

    /// Takes the mask's value at a point that is not a row's.
    ///
    /// By the barycentric formula, t(x) is (x^N − 1) / N times the sum of value·row / (x − row).
    pub(super) fn check_mask(&self, point: Base, opened: Cubic) -> Result<()> {
        let sum_of_run = |(run, values): (usize, &[Cubic])| -> Cubic {
            let first = self.rows.point(run * RUN);
            let rows = std::iter::successors(Some(first), |&it| Some(it * self.rows.generator));
            let rows = Vec::from_iter(rows.take(values.len()));
            let inverses = Base::batch_inversion(rows.iter().map(|&it| point - it).collect());
            let weights = rows.iter().zip(inverses).map(|(&row, it)| row * it);
            values
                .iter()
                .zip(weights)
                .map(|(&value, it)| value * it)
                .sum()
        };
        let runs = self.mask_values().par_chunks(RUN).enumerate();
        let sum: Cubic = runs.map(sum_of_run).sum();

        let height = self.rows.length;
        let vanishing = point.mod_pow(height as u64) - Base::ONE;
        let factor = sum * Base::from(height).inverse() + value_at(self.mask_high(), point);
        if opened != factor * vanishing {
            return Err(missing("the mask"));
        }
        Ok(())
    }

    /// Takes the last segment's value at a point. The verifier's check of the quotient then holds
    /// only if the other segments are hidden by this one.
    pub(super) fn check_last_segment(&self, point: Base, opened: Cubic) -> Result<()> {
        if opened != value_at(&self.last_segment, point) {
            return Err(missing("the quotient"));
        }
        Ok(())
    }
}

/// Horner's rule, on all cores.
fn value_at(coefficients: &[Cubic], point: Base) -> Cubic {
    let value_of_run = |(run, coefficients): (usize, &[Cubic])| {
        let from_the_top = coefficients.iter().rev();
        let value = from_the_top.fold(Cubic::ZERO, |value, &it| value * point + it);
        value * point.mod_pow((run * RUN) as u64)
    };
    let runs = coefficients.par_chunks(RUN).enumerate();
    runs.map(value_of_run).sum()
}

fn missing(whose: &str) -> Error {
    Error::Gpu(format!(
        "a randomiser of {whose} is not on the card, so the proof could leak secrets"
    ))
}
