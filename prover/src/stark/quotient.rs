//! The weighted sum of the constraints, each divided by the rows that it holds on.
//!
//! Write it as q₀ + x^N·q₁ + … + x^4N·q₄. On a coset x^N is a constant y, so interpolating there
//! gives q₀ + y·q₁ + …, and five cosets would give all five blocks.
//!
//! Four are enough. A column's degree is below N + r, where r is its randomiser's length, and a
//! constraint multiplies at most four columns. So only the constraints of the first and last rows,
//! which are divided by a single point, reach q₄, and it has under 4r coefficients. The host finds
//! it from a few points of a fifth coset.

use super::{Context, LEAST_HEIGHT};
use crate::Result;
use crate::air::{AIR, Circuit, CircuitInput, aux_slot};
use crate::field::{Base, Coset, Cubic, dot, limbs, reversed};
use crate::gpu::Matrix;
use crate::polynomials::{
    Polynomials, Transform, transform_table, upload_coefficients, values_on_small_coset,
};
use crate::rows::{Expr, Graph, Points, map_rows};
use num_traits::{ConstOne, ConstZero};
use rayon::prelude::*;
use triton_vm::prelude::Stark;
use triton_vm::table::NUM_QUOTIENT_SEGMENTS as SEGMENTS;
use triton_vm::twenty_first::math::ntt::intt;
use triton_vm::twenty_first::prelude::Polynomial;

/// The points that give q₄. With r = 105 they are more than its coefficients.
const FEW_POINTS: usize = LEAST_HEIGHT;
/// A coset has two cubic sums: that of the first and last rows' constraints, and that of the rest.
const SUMS_WIDTH: usize = 6;

/// The constraints of one kind, and the weight of each.
#[derive(Clone, Copy)]
struct Weighted<'a> {
    circuit: &'a Circuit,
    challenges: &'a [Cubic],
    weights: &'a [Cubic],
}

impl<'a> Weighted<'a> {
    /// The initial, consistency, transition and terminal constraints.
    fn all(challenges: &'a [Cubic], mut weights: &'a [Cubic]) -> [Self; 4] {
        let air = &AIR.lowered;
        let circuits = [
            &air.initial,
            &air.consistency,
            &air.transition,
            &air.terminal,
        ];
        circuits.map(|circuit| {
            let (own, rest) = weights.split_at(circuit.outputs.len());
            weights = rest;
            Self {
                circuit,
                challenges,
                weights: own,
            }
        })
    }

    fn in_graph(self, graph: &Graph) -> Expr<'_> {
        let constraints = self.circuit.in_graph(graph, self.challenges);
        graph.weighted(constraints, self.weights.iter().copied())
    }

    /// The sum in one row of the tables, for constraints that do not read the next.
    fn in_row(self, row: &[Base]) -> Cubic {
        let cell = |input: CircuitInput| {
            if input.is_aux {
                Cubic::new(super::array(&row[aux_slot(input.column)..][..3]))
            } else {
                row[input.column].lift()
            }
        };
        let constraints = self.circuit.evaluate(self.challenges, |it| it, cell);
        dot(&constraints, self.weights)
    }
}

impl Context<'_> {
    /// Five cubic polynomials. Segment k begins as the quotient's coefficients k, k + 4 and so on.
    ///
    /// The table comes as its values on the trace's rows, and is left as its coefficients.
    pub(super) fn quotient_segments(
        &self,
        table: &[Polynomials],
        challenges: &[Cubic],
        weights: &[Cubic],
    ) -> Result<Polynomials> {
        let constraints = Weighted::all(challenges, weights);
        // No constraint reads the mask.
        let (constrained, mask) = table.split_at(table.len() - 1);
        let to_coefficients = Transform::to_coefficients(self.gpu, self.rows)?;
        transform_table(self.gpu, mask, &[to_coefficients])?;

        let mut parts = self.sums_on_cosets(constrained, constraints)?;
        let top_block = self.top_block(constrained, &parts, constraints)?;
        let top_on_card = self.gpu.matrix(3, self.rows.length)?;
        upload_coefficients(self.gpu, &limbs(&top_block), &[top_on_card.view()])?;
        parts.push(top_on_card);

        let segments = self.segments(&parts)?;
        self.randomise(&segments)?;
        Ok(segments)
    }

    /// For each of four cosets, two interpolants: that of the first and last rows' quotients, and
    /// that of the other constraints, not yet divided by x^N − 1.
    fn sums_on_cosets(
        &self,
        table: &[Polynomials],
        constraints: [Weighted<'_>; 4],
    ) -> Result<Vec<Matrix>> {
        // The card moves the table to the first coset while the host builds the graph.
        let move_table = |from: Coset, to: Coset| {
            let way_back = Transform::to_coefficients(self.gpu, from)?;
            let way_there = Transform::to_values(self.gpu, to)?;
            transform_table(self.gpu, table, &[way_back, way_there])
        };
        move_table(self.rows, self.coset(0))?;

        let graph = Graph::new();
        let [initial, consistency, transition, terminal] =
            constraints.map(|it| it.in_graph(&graph));
        let from_first = graph.point() - graph.constant(Base::ONE);
        let from_last = graph.point() - graph.constant(self.last_point());
        let values = [
            initial * from_first.inverse() + terminal * from_last.inverse(),
            consistency + transition * from_last,
        ];

        let mut all_sums = Vec::new();
        for index in 0..SEGMENTS {
            let coset = self.coset(index);
            if index > 0 {
                move_table(self.coset(index - 1), coset)?;
            }
            let sums = self.gpu.matrix(SUMS_WIDTH, coset.length)?;
            let columns = Polynomials::lows(table);
            map_rows(
                self.gpu,
                &columns,
                &values,
                &[sums.view()],
                Points::Of(coset),
            )?;
            Transform::to_coefficients(self.gpu, coset)?.apply_to_short(&sums);
            all_sums.push(sums);
        }
        let way_back = Transform::to_coefficients(self.gpu, self.coset(SEGMENTS - 1))?;
        // That was the last use of the wide workspace.
        self.gpu.free_largest_idle_buffer();
        transform_table(self.gpu, table, &[way_back])?;
        Ok(all_sums)
    }

    /// The coefficients of q₄.
    ///
    /// As a polynomial in y, the first and last rows' quotient has degree four, and q₄ leads it. So
    /// it is what Lagrange's formula makes of the four cosets' sums, plus q₄ times the polynomial
    /// that is zero at their four values of y.
    fn top_block(
        &self,
        table: &[Polynomials],
        sums: &[Matrix],
        [initial, _, _, terminal]: [Weighted<'_>; 4],
    ) -> Result<Vec<Cubic>> {
        let fifth = self.coset(SEGMENTS);
        let points = Coset::subgroup(FEW_POINTS).with_offset(fifth.offset);
        let mut matrices = Vec::from_iter(table.iter().map(|group| &group.low));
        matrices.extend(table.iter().map(|group| &group.high));
        matrices.extend(sums);
        let columns = values_on_small_coset(self.gpu, &matrices, points)?;
        let (of_table, of_sums) = columns.split_at(columns.len() - SEGMENTS * SUMS_WIDTH);
        let (lows, highs) = of_table.split_at(of_table.len() / 2);

        let y = fifth.full_power();
        let (lagrange, zerofier) = self.polynomials_in_y();
        let coset_weights = Vec::from_iter(lagrange.iter().map(|it| it.evaluate::<_, Base>(y)));
        let scale = zerofier.evaluate::<_, Base>(y).inverse();
        let last_point = self.last_point();
        let value_at = |index: usize| {
            let cell = |(low, high): (&Vec<Base>, &Vec<Base>)| low[index] + y * high[index];
            let row = Vec::from_iter(lows.iter().zip(highs).map(cell));
            let x = points.point(index);
            let mut rest = initial.in_row(&row) * (x - Base::ONE).inverse()
                + terminal.in_row(&row) * (x - last_point).inverse();
            for (sums, &weight) in of_sums.chunks(SUMS_WIDTH).zip(&coset_weights) {
                rest -= Cubic::new([0, 1, 2].map(|limb| sums[limb][index])) * weight;
            }
            rest * scale
        };
        let mut block: Vec<Cubic> = (0..FEW_POINTS).into_par_iter().map(value_at).collect();
        intt(&mut block);
        let mut power = Base::ONE;
        let step = points.offset.inverse();
        for coefficient in &mut block {
            *coefficient *= power;
            power *= step;
        }
        Ok(block)
    }

    /// For each of the four cosets, the polynomial that is one at its y and zero at the others'.
    /// And the one that is zero at all four.
    fn polynomials_in_y(&self) -> (Vec<Polynomial<'static, Base>>, Polynomial<'static, Base>) {
        let ys = Vec::from_iter((0..SEGMENTS).map(|index| self.coset(index).full_power()));
        let lagrange = |own: usize| {
            let mut values = [Base::ZERO; SEGMENTS];
            values[own] = Base::ONE;
            Polynomial::interpolate(&ys, &values)
        };
        (
            (0..SEGMENTS).map(lagrange).collect(),
            Polynomial::zerofier(&ys),
        )
    }

    /// q₀ to q₄, from the cosets' sums and q₄ side by side.
    fn blocks<'g>(&self, graph: &'g Graph) -> Vec<Expr<'g>> {
        let (lagrange, zerofier) = self.polynomials_in_y();
        let mut terms = vec![(graph.cubic(2 * SEGMENTS), zerofier)];
        for (index, polynomial) in lagrange.into_iter().enumerate() {
            let vanishing = self.coset(index).full_power() - Base::ONE;
            let others = graph.cubic(2 * index + 1) * graph.constant(vanishing.inverse());
            terms.push((graph.cubic(2 * index) + others, polynomial));
        }
        let mut blocks = vec![graph.constant(Base::ZERO); SEGMENTS + 1];
        for (term, polynomial) in terms {
            for (block, &weight) in blocks.iter_mut().zip(polynomial.coefficients()) {
                *block = *block + term * graph.constant(weight);
            }
        }
        blocks
    }

    /// Deals the blocks' coefficients out to the first four segments.
    ///
    /// In bit-reversed order, a segment's coefficients are one quarter of each block, and the first
    /// four blocks take turns in its low part.
    fn segments(&self, parts: &[Matrix]) -> Result<Polynomials> {
        let quarter = self.rows.length / SEGMENTS;
        let width = 3 * (SEGMENTS + 1);
        let segments = Polynomials::zeros(self.gpu, width, self.rows.length, quarter)?;
        let graph = Graph::new();
        let blocks = self.blocks(&graph);
        for segment in 0..SEGMENTS {
            let first_row = reversed(segment, SEGMENTS) * quarter;
            let sources = Vec::from_iter(parts.iter().map(|it| it.view().rows(first_row, quarter)));
            let low = segments.low.view().columns(3 * segment, 3);
            let place_of = |block: usize| low.part(reversed(block, SEGMENTS), SEGMENTS);
            let mut targets = Vec::from_iter((0..SEGMENTS).map(place_of));
            targets.push(segments.high.view().columns(3 * segment, 3));
            map_rows(self.gpu, &sources, &blocks, &targets, Points::Unused)?;
        }
        Ok(segments)
    }

    /// Makes the last segment random, and from the top down takes ζ^k·s_(k+1)(ζ⁴·x) from each s_k.
    /// The last segment must be zero before.
    fn randomise(&self, segments: &Polynomials) -> Result<()> {
        let random_parts = self.randomness.last_segment.chunks(self.rows.length);
        // The last segment is short, so its high part is zero in all but the shortest proofs.
        for (own, matrix) in random_parts.zip([&segments.low, &segments.high]) {
            let place = matrix.view().columns(3 * SEGMENTS, 3);
            upload_coefficients(self.gpu, &limbs(own), &[place])?;
        }
        let graph = Graph::new();
        let mut values: Vec<_> = (0..=SEGMENTS).map(|it| graph.cubic(it)).collect();
        for k in (0..SEGMENTS).rev() {
            values[k] = values[k] - values[k + 1] * hiding_factor(&graph, k);
        }
        self.map_segments(segments, &values)
    }

    /// Undoes [`Self::randomise`], and does it again with the present randomness.
    pub(super) fn randomise_again(&self, segments: &Polynomials) -> Result<()> {
        let graph = Graph::new();
        let restored = |k: usize| graph.cubic(k) + graph.cubic(k + 1) * hiding_factor(&graph, k);
        let mut values = Vec::from_iter((0..SEGMENTS).map(restored));
        values.push(graph.constant(Base::ZERO));
        self.map_segments(segments, &values)?;
        self.randomise(segments)
    }

    /// Replaces the segments' coefficients with these values. The point of coefficient i is ζ^4i.
    fn map_segments(&self, segments: &Polynomials, values: &[Expr<'_>]) -> Result<()> {
        let step = Stark::ZETA.mod_pow(SEGMENTS as u64);
        for (index, matrix) in [&segments.low, &segments.high].into_iter().enumerate() {
            let powers = Points::Reversed(Coset {
                offset: step.mod_pow((index * self.rows.length) as u64),
                generator: step,
                length: matrix.height,
            });
            map_rows(self.gpu, &[matrix.view()], values, &[matrix.view()], powers)?;
        }
        Ok(())
    }
}

/// What a coefficient of segment k + 1 is multiplied by, to hide that of segment k.
fn hiding_factor(graph: &Graph, k: usize) -> Expr<'_> {
    graph.point() * graph.constant(Stark::ZETA.mod_pow(k as u64))
}
