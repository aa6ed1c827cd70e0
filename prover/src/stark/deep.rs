//! Sends the rows at a point outside the domain, and makes the one codeword that vouches for them.

use super::{COSETS, Context, array};
use crate::air::{AUX_COLUMNS, MAIN_COLUMNS};
use crate::field::{Cubic, basis, dot, joined};
use crate::gpu::Matrix;
use crate::polynomials::{Polynomials, Transform, evaluate};
use crate::rows::{Graph, Points, map_rows};
use crate::{Error, Result};
use num_traits::ConstZero;
use triton_vm::prelude::Stark;
use triton_vm::proof_item::ProofItem as Item;
use triton_vm::proof_stream::ProofStream;
use triton_vm::table::NUM_QUOTIENT_SEGMENTS as SEGMENTS;
use triton_vm::twenty_first::prelude::ModPowU32;

/// The weights of cubic polynomials, as those of their three parts.
fn of_parts(weights: &[Cubic]) -> Vec<Cubic> {
    weights
        .iter()
        .flat_map(|&weight| basis().map(|it| it * weight))
        .collect()
}

impl Context<'_> {
    /// Returns its values on each coset of the domain.
    pub(super) fn deep_codeword(
        &self,
        table: &[Polynomials],
        segments: &[Polynomials],
        stream: &mut ProofStream,
    ) -> Result<Vec<Matrix>> {
        let alpha = stream.sample_scalars(1)[0];
        let [near, far] = [alpha, alpha * Stark::ZETA].map(|it| it.mod_pow_u32(SEGMENTS as u32));
        // The stock prover refuses some of these points. They come up once in about 2^126 proofs.
        if near.unlift().is_some() {
            return Err(Error::Gpu(
                "the out-of-domain point could reveal the trace".into(),
            ));
        }
        let points = [alpha, alpha * self.rows.generator, near, far];

        let mut rows = Vec::new();
        for parts in evaluate(self.gpu, Vec::from_iter(table), &points[..2])? {
            let (main, aux) = (&parts[..MAIN_COLUMNS], joined(&parts[MAIN_COLUMNS..]));
            stream.enqueue(Item::OutOfDomainMainRow(Box::new(array(main))));
            stream.enqueue(Item::OutOfDomainAuxRow(Box::new(array(&aux))));
            rows.push([main, &aux].concat());
        }
        // The near point leaves out the last segment, and the far one the first.
        for (first, parts) in evaluate(self.gpu, Vec::from_iter(segments), &points[2..])?
            .into_iter()
            .enumerate()
        {
            let row = joined(&parts);
            stream.enqueue(Item::OutOfDomainQuotientSegments(array(
                &row[first..first + SEGMENTS],
            )));
            rows.push(row);
        }

        let weights =
            stream.sample_scalars(MAIN_COLUMNS + AUX_COLUMNS + SEGMENTS + 1 + points.len());
        let (of_columns, rest) = weights.split_at(MAIN_COLUMNS + AUX_COLUMNS);
        let (of_segments, of_terms) = rest.split_at(SEGMENTS + 1);
        let (of_main, of_aux) = of_columns.split_at(MAIN_COLUMNS);
        let for_near = [&of_segments[..SEGMENTS], &[Cubic::ZERO]].concat();
        let for_far = [&[Cubic::ZERO], &of_segments[1..]].concat();
        let sums = [
            Polynomials::combine(self.gpu, table, &[of_main, &of_parts(of_aux)].concat())?,
            Polynomials::combine(self.gpu, segments, &of_parts(&for_near))?,
            Polynomials::combine(self.gpu, segments, &of_parts(&for_far))?,
        ];

        let graph = Graph::new();
        let term = |(index, (sum, weights)): (usize, (usize, &[Cubic]))| {
            let rise = graph.cubic(sum) - graph.constant(dot(&rows[index], weights));
            rise * (graph.point() - graph.constant(points[index])).inverse()
        };
        let terms = [
            (0, of_columns),
            (0, of_columns),
            (1, &for_near),
            (2, &for_far),
        ];
        let value = graph.weighted(
            terms.into_iter().enumerate().map(term),
            of_terms.iter().copied(),
        );

        let height = self.rows.length;
        let mut on_coset = Vec::new();
        for _ in &sums {
            on_coset.push(self.gpu.matrix(3, height)?);
        }
        let sources = Vec::from_iter(on_coset.iter().map(Matrix::view));
        let mut codeword = Vec::new();
        for index in 0..COSETS {
            let coset = self.coset(index);
            let transform = Transform::to_values(self.gpu, coset)?;
            for (sum, values) in sums.iter().zip(&on_coset) {
                transform.extend(&sum.low, &sum.high, values);
            }
            let part = self.gpu.matrix(3, height)?;
            map_rows(
                self.gpu,
                &sources,
                &[value],
                &[part.view()],
                Points::Of(coset),
            )?;
            codeword.push(part);
        }
        Ok(codeword)
    }
}
