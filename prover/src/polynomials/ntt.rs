//! Number-theoretic transforms (NTTs), between a polynomial's coefficients and its values on a
//! coset.
//!
//! A transform of 2^n points has n *stages*, each of which combines the cells in pairs. The factors
//! that it multiplies them by are the *twiddles*. A *pass* is one dispatch of `ntt.wgsl`, which
//! reads and writes the matrix once, and does up to twelve stages.

use super::Polynomials;
use crate::Result;
use crate::field::{Base, Coset};
use crate::gpu::params::{NttParams, TwiddlesParams, word};
use crate::gpu::{Dock, Matrix, NttDirection, ProofGpu, ShaderCall};

/// The most stages in one pass. A workgroup of `ntt.wgsl` holds a tile of 2^12 cells.
const TILE_BITS: u32 = 12;

/// A transform to the values on one coset, or back from them, with its twiddles ready on the card.
pub(crate) struct Transform<'a> {
    gpu: &'a ProofGpu,
    direction: NttDirection,
    coset: Coset,
    twiddles: Matrix,
}

impl<'a> Transform<'a> {
    /// The transform from a polynomial's coefficients to its values on the coset.
    pub(crate) fn to_values(gpu: &'a ProofGpu, coset: Coset) -> Result<Self> {
        Self::new(gpu, NttDirection::ToValues, coset, coset)
    }

    /// The transform from the values on the coset to the low coefficients. The high ones must be
    /// known, as N values fix only N coefficients.
    pub(crate) fn to_coefficients(gpu: &'a ProofGpu, coset: Coset) -> Result<Self> {
        Self::new(gpu, NttDirection::ToCoefficients, coset, coset.inverse())
    }

    fn new(
        gpu: &'a ProofGpu,
        direction: NttDirection,
        coset: Coset,
        twiddle_points: Coset,
    ) -> Result<Self> {
        let twiddles = gpu.matrix(1, coset.length)?;
        let params = TwiddlesParams {
            offset: word(twiddle_points.offset),
            generator: word(twiddle_points.generator),
            log_height: coset.length.ilog2(),
        };
        let workgroups = [coset.length.div_ceil(256), 1];
        let call = ShaderCall::Twiddles {
            params,
            twiddles: &twiddles,
        };
        gpu.dispatch(call, workgroups);
        Ok(Self {
            gpu,
            direction,
            coset,
            twiddles,
        })
    }

    /// Transforms, in place, polynomials that have no high part.
    pub(crate) fn apply_to_short(&self, cells: &Matrix) {
        self.passes(cells, cells.width, None, None);
    }

    /// Transforms in place as many of the first columns of `cells` as `high` has. They are the low
    /// parts that go with `high`.
    pub(crate) fn apply(&self, cells: &Matrix, high: &Matrix) {
        self.passes(cells, high.width, Some(high), None);
    }

    /// Writes the polynomials' values to the first columns of `values`, and leaves the coefficients
    /// as they are. It is only for a transform to values.
    pub(crate) fn extend(&self, low: &Matrix, high: &Matrix, values: &Matrix) {
        assert_eq!(self.direction, NttDirection::ToValues);
        self.passes(values, high.width, Some(high), Some(low));
    }

    /// Dispatches the passes over the first `width` columns of `cells`. With a `source`, the input
    /// is read from there and not from `cells`.
    ///
    /// Only the pass with the lowest stages reads `high` and `source`. It is the pass on the
    /// coefficients' side: the first on the way to values, and the last on the way back.
    fn passes(&self, cells: &Matrix, width: usize, high: Option<&Matrix>, source: Option<&Matrix>) {
        let bits = self.coset.length.ilog2();
        let cell_count = width * self.coset.length;
        let mut first_stages: Vec<u32> = (0..bits).step_by(TILE_BITS as usize).collect();
        if self.direction == NttDirection::ToCoefficients {
            first_stages.reverse();
        }
        for first_stage in first_stages {
            let stages = TILE_BITS.min(bits - first_stage);
            let is_lowest = first_stage == 0;
            // A later pass pairs cells that lie far apart. The bits of its tile that its stages
            // leave over pick neighbouring cells, so that memory is read in runs.
            let run_bits = if is_lowest { 0 } else { TILE_BITS - stages };
            let high = high.filter(|_| is_lowest);
            let source = source.filter(|_| is_lowest);
            let params = NttParams {
                high_factor: word(self.coset.full_power()),
                scale: word(Base::from(self.coset.length).inverse()),
                cell_count: cell_count as u32,
                first_stage,
                stages,
                run_bits,
                high_shift: high.map_or(0, |high| bits - high.height.ilog2()),
                has_high: high.is_some().into(),
                reads_source: source.is_some().into(),
            };
            // Every binding needs a buffer, so the twiddles stand in for one that is not read.
            let call = ShaderCall::Ntt {
                direction: self.direction,
                params,
                twiddles: &self.twiddles,
                high: high.unwrap_or(&self.twiddles),
                source: source.unwrap_or(&self.twiddles),
                cells,
            };
            // The workgroups' second axis counts the bits of a position below the stages'.
            let below = 1 << (first_stage - run_bits);
            let workgroups = [cell_count.div_ceil(1 << TILE_BITS) / below, below];
            self.gpu.dispatch(call, workgroups);
        }
    }
}

/// Takes each group of the table through these transforms, in place and in order. A group that is
/// in the host's memory comes to the card once for all of them.
pub(crate) fn transform_table(
    gpu: &ProofGpu,
    table: &[Polynomials],
    transforms: &[Transform<'_>],
) -> Result<()> {
    let dock = Dock::new(gpu, table.iter().map(|group| &group.low))?;
    for Polynomials { low, high } in table {
        let on_card = dock.fetch(low);
        for transform in transforms {
            transform.apply(on_card, high);
        }
        dock.put_back(low);
    }
    Ok(())
}
