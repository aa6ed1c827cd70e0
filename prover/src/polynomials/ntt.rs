//! Transforms between coefficients and the values on a coset.

use super::Polynomials;
use crate::Result;
use crate::field::{Base, Coset};
use crate::gpu::params::{NttParams, TwiddlesParams, word};
use crate::gpu::{Dock, Matrix, ProofGpu, ProverShader};

/// The stages that `ntt.wgsl` can make in one pass.
const TILE_BITS: u32 = 12;

/// The way to one coset's values, or back from them.
pub(crate) struct Transform<'a> {
    gpu: &'a ProofGpu,
    shader: ProverShader,
    coset: Coset,
    twiddles: Matrix,
}

impl<'a> Transform<'a> {
    /// From a polynomial's low coefficients to its values on the coset.
    pub(crate) fn to_values(gpu: &'a ProofGpu, coset: Coset) -> Result<Self> {
        Self::new(gpu, ProverShader::Forward, coset, coset)
    }

    /// From the values on the coset to the low coefficients, given the high ones.
    pub(crate) fn to_coefficients(gpu: &'a ProofGpu, coset: Coset) -> Result<Self> {
        Self::new(gpu, ProverShader::Inverse, coset, coset.inverse())
    }

    fn new(
        gpu: &'a ProofGpu,
        shader: ProverShader,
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
        gpu.dispatch(ProverShader::Twiddles, params, &[&twiddles], workgroups);
        Ok(Self {
            gpu,
            shader,
            coset,
            twiddles,
        })
    }

    /// Transforms polynomials that have no high part.
    pub(crate) fn apply_to_short(&self, cells: &Matrix) {
        self.passes(cells, cells.width, None, None);
    }

    /// Transforms the first columns of `cells`, which are the low parts that go with `high`.
    pub(crate) fn apply(&self, cells: &Matrix, high: &Matrix) {
        self.passes(cells, high.width, Some(high), None);
    }

    /// Puts the values in the first columns of `values`, and leaves the coefficients as they are.
    pub(crate) fn extend(&self, low: &Matrix, high: &Matrix, values: &Matrix) {
        assert_eq!(self.shader, ProverShader::Forward);
        self.passes(values, high.width, Some(high), Some(low));
    }

    /// Only the pass of the lowest stages meets `high` and `source`.
    fn passes(&self, cells: &Matrix, width: usize, high: Option<&Matrix>, source: Option<&Matrix>) {
        let bits = self.coset.length.ilog2();
        let cell_count = width * self.coset.length;
        let mut first_stages: Vec<u32> = (0..bits).step_by(TILE_BITS as usize).collect();
        if self.shader == ProverShader::Inverse {
            first_stages.reverse();
        }
        for first_stage in first_stages {
            let stages = TILE_BITS.min(bits - first_stage);
            let is_lowest = first_stage == 0;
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
            // The twiddles stand in for a binding that is not read.
            let [high, source] = [high, source].map(|it| it.unwrap_or(&self.twiddles));
            let matrices = [&self.twiddles, high, source, cells];
            let below = 1 << (first_stage - run_bits);
            let workgroups = [cell_count.div_ceil(1 << TILE_BITS) / below, below];
            self.gpu
                .dispatch(self.shader, params, &matrices, workgroups);
        }
    }
}

/// Takes each group through these transforms in place. A spilled one comes to the card once for
/// all of them.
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
