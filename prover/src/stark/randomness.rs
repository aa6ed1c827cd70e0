//! The *randomisers*: random polynomials that hide the trace. A proof without them still verifies,
//! but leaks the trace, and with it the program's secret input. There are three kinds.
//!
//! - **Each column's.** A column is committed to as t + (x^N − 1)·r, where t goes through its cells
//!   and r is random. That changes no row, as x^N − 1 is zero there. At other points, up to as many
//!   values as r has coefficients are uniformly random. Triton VM gives r 105 coefficients: 80
//!   for the opened rows, 24 for what the DEEP step reveals, and one more. The 24 are its 2 rows,
//!   times the 3 words of a cubic value, times the quotient's 4 segments.
//! - **The mask,** which Triton VM calls the batch randomizer. FRI reveals values of folded
//!   codewords, and each depends on many rows that are never opened. So the last aux column is
//!   uniformly random among all polynomials of degree below 2N. It is a term of the sum that FRI
//!   sees, and hides the other terms.
//! - **The quotient's extra segment,** which hides the other four (see `quotient`). An opened row
//!   of the five segments depends on its values at five points. Triton VM gives it
//!   5 · (105 + 1) = 530 coefficients.
//!
//! Each randomiser has a stream of random numbers of its own, drawn as the stock prover draws it.
//! So with the same seed the two proofs are equal, which is how the tests know that none is
//! missing.
//!
//! A driver may drop an upload and report nothing. So every proof also checks each randomiser at
//! its end. The columns' are short, and are read back. The mask and the extra segment are compared
//! with a row that the proof opens, and that the verifier ties to the commitments.

use crate::dimensions::{AUX_COLUMNS, MAIN_COLUMNS};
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

/// The secret from which all of a proof's randomisers are drawn.
pub(crate) type Seed = [u8; 32];

/// The stream of the mask's values on the rows. The streams before it are those of each column's r,
/// numbered as the columns are, with the main table's first.
const MASK_VALUES: usize = MAIN_COLUMNS + AUX_COLUMNS;
/// The stream of the mask's r, as the mask is the last column.
const MASK_HIGH: usize = MASK_VALUES - 1;
/// The stream of the quotient's extra segment.
const LAST_SEGMENT: usize = MASK_VALUES + 1;
/// The terms of a long sum that one thread takes at a time.
const RUN: usize = 1 << 12;

/// The host's copy of one proof's randomisers.
///
/// A column t + (x^N − 1)·r equals (t − r) + x^N·r. So r is the `high` part of its [`Polynomials`],
/// and uploading r there is all that it takes to randomise the column.
pub(super) struct Randomness {
    seed: Seed,
    rows: Coset,
    /// The coefficients of each column's r, with a cubic column as three.
    columns: Vec<Vec<Base>>,
    /// The mask's values on the rows, which define its t. There are N, so they take long to draw,
    /// and are drawn only when first needed.
    mask_values: OnceLock<Vec<Cubic>>,
    /// The N coefficients of the mask's r, which are also drawn when first needed.
    mask_high: OnceLock<Vec<Cubic>>,
    /// The coefficients of the quotient's extra segment.
    pub(super) last_segment: Vec<Cubic>,
}

/// The first `count` values of a stream. The stream's seed is the proof's seed plus the stream's
/// number, both read as little-endian integers.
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

    /// Replaces the quotient's extra segment with the one that a proof with this seed would draw.
    pub(super) fn redraw_last_segment(&mut self, seed: Seed) {
        self.last_segment = draw(seed, LAST_SEGMENT, self.last_segment.len());
    }

    /// Allocates the main table with its randomisers in place. Its values on the rows are zeros.
    pub(super) fn main_table(&self, gpu: &ProofGpu) -> Result<Vec<Polynomials>> {
        let spilled = gpu.plan.spilled_main_columns();
        self.table(gpu, &self.columns[..MAIN_COLUMNS], spilled)
    }

    /// Allocates the aux table, without the mask, with its randomisers in place. Its values on the
    /// rows are zeros.
    pub(super) fn aux_table(&self, gpu: &ProofGpu) -> Result<Vec<Polynomials>> {
        let spilled = gpu.plan.spilled_aux_columns();
        self.table(gpu, &self.columns[MAIN_COLUMNS..], spilled)
    }

    /// Allocates a table whose high parts are `columns`. The first `spilled` columns are kept in
    /// the host's memory.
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

    /// Draws the mask now, so that the aux table need not wait for it. Call this on another thread,
    /// while the GPU is busy.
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

    /// Uploads the mask, as its values on the trace's rows and its r.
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

    /// Reads each column's r back from the card, and fails if it is not the one that was drawn.
    /// `table` has the main table and the aux table, without the mask.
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

    /// Fails unless `opened` is the drawn mask's value at `point`, which must not be a row's point.
    ///
    /// By the barycentric formula, t(x) is (x^N − 1) / N times the sum over the rows of
    /// value·row / (x − row). The mask is t + (x^N − 1)·r, so both terms have the factor x^N − 1.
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

    /// Fails unless `opened` is the drawn extra segment's value at `point`.
    ///
    /// The other four segments need no check of their own. If this one is right, the verifier's sum
    /// for the quotient comes out right only if it was subtracted from them.
    pub(super) fn check_last_segment(&self, point: Base, opened: Cubic) -> Result<()> {
        if opened != value_at(&self.last_segment, point) {
            return Err(missing("the quotient"));
        }
        Ok(())
    }
}

/// A polynomial's value at a point, by Horner's rule on all cores. The lowest coefficient is first.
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
