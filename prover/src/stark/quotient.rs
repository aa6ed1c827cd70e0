//! The weighted sum of the constraints, each divided by the rows that it holds on.
//!
//! Write it as q₀ + x^N·q₁ + … + x^4N·q₄. On a coset x^N is a constant y, so interpolating there
//! gives q₀ + y·q₁ + …, and five cosets give all five blocks. Only the constraints of the first and
//! last rows reach q₄. They are few, so the others are evaluated on four cosets alone.

use super::Context;
use crate::Result;
use crate::air::{AIR, Circuit};
use crate::field::{Base, Coset, Cubic, limbs, reversed};
use crate::gpu::Matrix;
use crate::polynomials::{Polynomials, upload_coefficients};
use crate::rows::{Expr, Graph, Points, map_rows};
use num_traits::{ConstOne, ConstZero};
use triton_vm::prelude::Stark;
use triton_vm::table::NUM_QUOTIENT_SEGMENTS as SEGMENTS;
use triton_vm::twenty_first::prelude::Polynomial;

const BLOCKS: usize = SEGMENTS + 1;

impl Context<'_> {
    /// Five cubic polynomials. Segment k begins as the quotient's coefficients k, k + 4 and so on.
    pub(super) fn quotient_segments(
        &self,
        table: &[Polynomials],
        challenges: &[Cubic],
        weights: &[Cubic],
    ) -> Result<Polynomials> {
        let sums = self.sums_on_cosets(table, challenges, weights)?;
        let height = self.rows.length;
        let quarter = height / SEGMENTS;
        let segments = Polynomials::zeros(self.gpu, 3 * (SEGMENTS + 1), height, quarter)?;
        let graph = Graph::new();
        let blocks = self.blocks(&graph);
        // In bit-reversed order, a segment's coefficients are one quarter of each block, and the
        // first four blocks take turns in its low part.
        for segment in 0..SEGMENTS {
            let first_row = reversed(segment, SEGMENTS) * quarter;
            let sources: Vec<_> = sums
                .iter()
                .map(|it| it.view().rows(first_row, quarter))
                .collect();
            let [low, high] =
                [&segments.low, &segments.high].map(|it| it.view().columns(3 * segment, 3));
            let lows = (0..SEGMENTS).map(|block| low.part(reversed(block, SEGMENTS), SEGMENTS));
            map_rows(
                self.gpu,
                &sources,
                &blocks,
                &Vec::from_iter(lows.chain([high])),
                Points::Unused,
            )?;
        }
        self.randomise(&segments)?;
        Ok(segments)
    }

    /// For each coset, the interpolant of the first and last rows' quotients. The first four also
    /// have that of the other constraints, not yet divided by x^N − 1.
    fn sums_on_cosets(
        &self,
        table: &[Polynomials],
        challenges: &[Cubic],
        weights: &[Cubic],
    ) -> Result<Vec<Matrix>> {
        let (graph, mut weights) = (Graph::new(), weights.iter().copied());
        let mut sum =
            |circuit: &Circuit| graph.weighted(circuit.in_graph(&graph, challenges), &mut weights);
        let air = &AIR.lowered;
        let [initial, consistency, transition, terminal] = [
            &air.initial,
            &air.consistency,
            &air.transition,
            &air.terminal,
        ]
        .map(&mut sum);
        let [from_first, from_last] =
            [Base::ONE, self.last_point()].map(|it| graph.point() - graph.constant(it));
        let values = [
            initial * from_first.inverse() + terminal * from_last.inverse(),
            consistency + transition * from_last,
        ];
        // No constraint reads the mask.
        let table = &table[..table.len() - 1];
        let on_coset = |index: usize| {
            let (coset, values) = (
                self.coset(index),
                &values[..if index < SEGMENTS { 2 } else { 1 }],
            );
            let sums = self.gpu.matrix(3 * values.len(), coset.length)?;
            self.transform.to_values(table, coset)?;
            map_rows(
                self.gpu,
                &Polynomials::lows(table),
                values,
                &[sums.view()],
                Points::Of(coset),
            )?;
            self.transform.to_coefficients(table, coset)?;
            self.transform.interpolate(&sums, coset);
            Ok(sums)
        };
        (0..BLOCKS).map(on_coset).collect()
    }

    /// q₀ to q₄ from the sums side by side, by Lagrange's formula in y.
    fn blocks<'g>(&self, graph: &'g Graph) -> Vec<Expr<'g>> {
        let ys: Vec<Base> = (0..BLOCKS)
            .map(|index| self.coset(index).full_power())
            .collect();
        let mut blocks = vec![graph.constant(Base::ZERO); BLOCKS];
        let mut add = |sum: Expr<'g>, cosets: usize, own: usize, scale: Base| {
            let value = |index| if index == own { scale } else { Base::ZERO };
            let lagrange =
                Polynomial::interpolate(&ys[..cosets], &Vec::from_iter((0..cosets).map(value)));
            for (block, &weight) in blocks.iter_mut().zip(lagrange.coefficients()) {
                *block = *block + sum * graph.constant(weight);
            }
        };
        for (coset, &y) in ys.iter().enumerate() {
            add(graph.cubic(2 * coset), BLOCKS, coset, Base::ONE);
            if coset < SEGMENTS {
                add(
                    graph.cubic(2 * coset + 1),
                    SEGMENTS,
                    coset,
                    (y - Base::ONE).inverse(),
                );
            }
        }
        blocks
    }

    /// Makes the last segment random, and from the top down takes ζ^k·s_(k+1)(ζ⁴·x) from each s_k.
    fn randomise(&self, segments: &Polynomials) -> Result<()> {
        let height = self.rows.length;
        let coefficients = self.randomness.last_segment();
        let step = Stark::ZETA.mod_pow(SEGMENTS as u64);
        let graph = Graph::new();
        let mut values: Vec<_> = (0..=SEGMENTS).map(|it| graph.cubic(it)).collect();
        for k in (0..SEGMENTS).rev() {
            let factor = graph.point() * graph.constant(Stark::ZETA.mod_pow(k as u64));
            values[k] = values[k] - values[k + 1] * factor;
        }
        for (part, matrix) in [&segments.low, &segments.high].into_iter().enumerate() {
            if let Some(own) = coefficients.chunks(height).nth(part) {
                upload_coefficients(
                    self.gpu,
                    &limbs(own),
                    &[matrix.view().columns(3 * SEGMENTS, 3)],
                )?;
            }
            let offset = step.mod_pow((part * height) as u64);
            let powers = Points::Reversed(Coset {
                offset,
                generator: step,
                length: matrix.height,
            });
            map_rows(
                self.gpu,
                &[matrix.view()],
                &values,
                &[matrix.view()],
                powers,
            )?;
        }
        Ok(())
    }
}
