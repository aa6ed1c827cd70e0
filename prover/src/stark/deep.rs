//! The DEEP step: ties the quotient to the tables, at one random point α outside the domain.
//!
//! The prover sends every column's value at α and at ω·α, which stand for a row and the next. It
//! also sends s₀ to s₃ at α⁴ and s₁ to s₄ at (ζα)⁴, which give the quotient at α (see `quotient`).
//! The verifier evaluates the constraints on those two rows, and compares. α is one of about 2^192
//! elements, and the degrees are below 8N, so unequal polynomials almost never agree there.
//!
//! It remains to show that the values sent are those of the committed polynomials. For a polynomial
//! f, (f(x) − v) / (x − z) is a polynomial exactly if f(z) = v. So the prover makes a randomly
//! weighted sum of such fractions, and FRI shows that the sum is a polynomial. Each f has a degree
//! below 2N, so the sum is within FRI's bound. Its values on the domain are the *codeword*.

use super::context::{COSETS, Context, array};
use crate::dimensions::{AUX_COLUMNS, MAIN_COLUMNS};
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

/// Turns the weights of cubic polynomials into weights of the three base columns that each is
/// stored as. A polynomial a + b·X + c·X² with the weight w gives w, w·X and w·X².
fn of_parts(weights: &[Cubic]) -> Vec<Cubic> {
    weights
        .iter()
        .flat_map(|&weight| basis().map(|it| it * weight))
        .collect()
}

impl Context<'_> {
    /// Sends the values outside the domain, and returns the codeword as a matrix for each of the
    /// domain's cosets. `table` and `segments` hold coefficients.
    pub(super) fn deep_codeword(
        &self,
        table: &[Polynomials],
        segments: &[Polynomials],
        stream: &mut ProofStream,
    ) -> Result<Vec<Matrix>> {
        let alpha = stream.sample_scalars(1)[0];
        let [near, far] = [alpha, alpha * Stark::ZETA].map(|it| it.mod_pow_u32(SEGMENTS as u32));
        // If α⁴ is in the base field, the segments' values there could overlap with those of an
        // opened row, and then s₄ would not hide them. The stock prover refuses only an actual
        // overlap, and this refuses the whole case. It needs α itself to be in the base field, as
        // p² + p + 1 is odd, and so comes up once in about 2^128 proofs.
        if near.unlift().is_some() {
            return Err(Error::Gpu(
                "the out-of-domain point could reveal the trace".into(),
            ));
        }
        let points = [alpha, alpha * self.rows.generator, near, far];

        // For each of the four points, the values there of the polynomials that it is for.
        let mut rows = Vec::new();
        for parts in evaluate(self.gpu, Vec::from_iter(table), &points[..2])? {
            let main = &parts[..MAIN_COLUMNS];
            let aux = joined(&parts[MAIN_COLUMNS..]);
            stream.enqueue(Item::OutOfDomainMainRow(Box::new(array(main))));
            stream.enqueue(Item::OutOfDomainAuxRow(Box::new(array(&aux))));
            rows.push([main, &aux].concat());
        }
        // The proof has segments 0 to 3 at the near point, and 1 to 4 at the far one.
        let segment_rows = evaluate(self.gpu, Vec::from_iter(segments), &points[2..])?;
        for (first, parts) in segment_rows.into_iter().enumerate() {
            let row = joined(&parts);
            stream.enqueue(Item::OutOfDomainQuotientSegments(array(
                &row[first..first + SEGMENTS],
            )));
            rows.push(row);
        }

        // The weights are sampled after the values, which the prover therefore cannot fit to them.
        // There is one for each column, one for each of the five segments, and one for each point's
        // fraction.
        let weights =
            stream.sample_scalars(MAIN_COLUMNS + AUX_COLUMNS + SEGMENTS + 1 + points.len());
        let (of_columns, rest) = weights.split_at(MAIN_COLUMNS + AUX_COLUMNS);
        let (of_segments, of_terms) = rest.split_at(SEGMENTS + 1);
        let (of_main, of_aux) = of_columns.split_at(MAIN_COLUMNS);
        let for_near = [&of_segments[..SEGMENTS], &[Cubic::ZERO]].concat();
        let for_far = [&[Cubic::ZERO], &of_segments[1..]].concat();
        // Polynomials that share a point are summed first, so that only three need extending.
        let sums = [
            Polynomials::combine(self.gpu, table, &[of_main, &of_parts(of_aux)].concat())?,
            Polynomials::combine(self.gpu, segments, &of_parts(&for_near))?,
            Polynomials::combine(self.gpu, segments, &of_parts(&for_far))?,
        ];

        let graph = Graph::new();
        // (f(x) − f(z)) / (x − z), where f is one of `sums` and z is one of `points`.
        let fraction = |(index, (sum, weights)): (usize, (usize, &[Cubic]))| {
            let rise = graph.cubic(sum) - graph.constant(dot(&rows[index], weights));
            rise * (graph.point() - graph.constant(points[index])).inverse()
        };
        // For each point: the index of its polynomial in `sums`, and the weights that made it.
        let terms = [
            (0, of_columns),
            (0, of_columns),
            (1, &for_near),
            (2, &for_far),
        ];
        let value = graph.weighted(
            terms.into_iter().enumerate().map(fraction),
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
