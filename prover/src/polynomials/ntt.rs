//! Transforms between coefficients and the values on a coset.

use super::Polynomials;
use crate::Result;
use crate::field::{Base, Coset};
use crate::gpu::{Dock, Gpu, Job, Matrix, Shader};

/// The stages that `ntt.wgsl` can make in one pass. Two passes reach a height of 2^24.
const TILE_BITS: usize = 12;

/// Transforms on one coset at a time, all of one length.
pub(crate) struct Transform<'a> {
    gpu: &'a Gpu,
    twiddles: Matrix,
}

impl<'a> Transform<'a> {
    pub(crate) fn new(gpu: &'a Gpu, length: usize) -> Result<Self> {
        let twiddles = gpu.matrix(1, length)?;
        Ok(Self { gpu, twiddles })
    }

    /// Replaces the table's low coefficients with its values.
    pub(crate) fn to_values(&self, table: &[Polynomials], coset: Coset) -> Result<()> {
        self.prepare(coset);
        self.in_place(Shader::Forward, table, coset)
    }

    /// The reverse, given the high coefficients.
    pub(crate) fn to_coefficients(&self, table: &[Polynomials], coset: Coset) -> Result<()> {
        self.prepare(coset.inverse());
        self.in_place(Shader::Inverse, table, coset)
    }

    /// Replaces values with the coefficients of the shortest polynomials through them.
    pub(crate) fn interpolate(&self, values: &Matrix, coset: Coset) {
        self.prepare(coset.inverse());
        self.passes(Shader::Inverse, coset, values, values.width, [None, None]);
    }

    /// Puts each group's values in the first columns of `scratch`, and calls `then` with its index.
    pub(crate) fn extend(
        &self,
        table: &[Polynomials],
        coset: Coset,
        scratch: &Matrix,
        mut then: impl FnMut(usize),
    ) {
        self.prepare(coset);
        for (index, Polynomials { low, high }) in table.iter().enumerate() {
            self.passes(
                Shader::Forward,
                coset,
                scratch,
                low.width,
                [Some(high), Some(low)],
            );
            then(index);
        }
    }

    fn in_place(&self, shader: Shader, table: &[Polynomials], coset: Coset) -> Result<()> {
        let dock = Dock::new(self.gpu, table.iter().map(|group| &group.low))?;
        for Polynomials { low, high } in table {
            self.passes(
                shader,
                coset,
                dock.fetch(low),
                low.width,
                [Some(high), None],
            );
            dock.put_back(low);
        }
        Ok(())
    }

    fn prepare(&self, coset: Coset) {
        let job = Job::new(
            &[coset.offset, coset.generator],
            &[coset.length.ilog2() as usize],
        );
        (self.gpu).dispatch(
            Shader::Twiddles,
            job,
            &[&self.twiddles],
            [coset.length.div_ceil(256), 1],
        );
    }

    /// Only the pass of the lowest stages meets `high` and `source`.
    fn passes(
        &self,
        shader: Shader,
        coset: Coset,
        cells: &Matrix,
        width: usize,
        [high, source]: [Option<&Matrix>; 2],
    ) {
        let bits = coset.length.ilog2() as usize;
        let cell_count = width * coset.length;
        let mut first_stages: Vec<usize> = (0..bits).step_by(TILE_BITS).collect();
        if shader == Shader::Inverse {
            first_stages.reverse();
        }
        for first_stage in first_stages {
            let (stages, is_lowest) = (TILE_BITS.min(bits - first_stage), first_stage == 0);
            let run_bits = if is_lowest { 0 } else { TILE_BITS - stages };
            let (high, source) = (high.filter(|_| is_lowest), source.filter(|_| is_lowest));
            let high_shift = high.map_or(0, |high| bits - high.height.ilog2() as usize);
            let words = [coset.full_power(), Base::from(coset.length).inverse()];
            let [has_high, reads_source] = [high, source].map(|it| usize::from(it.is_some()));
            let numbers = [
                cell_count,
                first_stage,
                stages,
                run_bits,
                high_shift,
                has_high,
                reads_source,
            ];
            // The twiddles stand in for a binding that is not read.
            let [high, source] = [high, source].map(|it| it.unwrap_or(&self.twiddles));
            let below = 1 << (first_stage - run_bits);
            let workgroups = [cell_count.div_ceil(1 << TILE_BITS) / below, below];
            let matrices = [&self.twiddles, high, source, cells];
            (self.gpu).dispatch(shader, Job::new(&words, &numbers), &matrices, workgroups);
        }
    }
}
