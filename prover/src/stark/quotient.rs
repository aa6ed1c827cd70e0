//! The quotient: the step that shows that the constraints hold.
//!
//! Put the columns' polynomials into a constraint, and the result is a polynomial in x. It is zero
//! at the points of some rows exactly if their *zerofier*, the product of x − point over those
//! rows, divides it. The quotient Q is the weighted sum of all constraints, each divided by its
//! zerofier. If one of them fails, Q is no polynomial, and the later steps find that out.
//!
//! # Degrees
//!
//! A column has degree at most N + 104, as its randomiser has 105 coefficients. A constraint
//! multiplies at most four columns, and so has degree at most 4N + 416.
//!
//! | Constraints | Hold on | Zerofier | Degree after dividing, at most |
//! |---|---|---|---|
//! | Initial | The first row | x − 1 | 4N + 415 |
//! | Consistency | Every row | x^N − 1 | 3N + 416 |
//! | Transition | Every row but the last | (x^N − 1) / (x − 1/ω) | 3N + 417 |
//! | Terminal | The last row | x − 1/ω | 4N + 415 |
//!
//! # Computing it on four cosets
//!
//! Write Q in *blocks* of N coefficients, as q₀ + x^N·q₁ + … + x^4N·q₄. On a coset of N points, x^N
//! is a constant y. So interpolating Q there gives q₀ + y·q₁ + … + y⁴·q₄, and five cosets, which
//! have five values of y, would give all five blocks.
//!
//! Four are enough. As N is at least 512, only the initial and terminal constraints reach q₄, and
//! it has at most 416 coefficients. The host finds it from 512 points of a fifth coset.
//!
//! # Segments
//!
//! FRI takes only degrees below 2N. So Q is committed to as four *segments*, where Q(x) is the sum
//! of x^k·Q_k(x⁴) for k from 0 to 3. Each has at most N + 104 coefficients.
//!
//! Their values would tell of the trace, so the prover draws a random fifth segment s₄, and commits
//! to it and to `s_k(x) = Q_k(x) − ζ^k·s_(k+1)(ζ⁴·x)`. ζ is Triton VM's constant 3. The randomness
//! cancels in this sum over k from 0 to 3, from which the verifier gets Q:
//!
//! ```text
//! Q(x) = Σ x^k·s_k(x⁴) + Σ (ζx)^k·s_(k+1)((ζx)⁴)
//! ```

use super::context::{Context, array};
use crate::Result;
use crate::air::{AIR, Circuit, CircuitInput, aux_slot};
use crate::dimensions::LEAST_HEIGHT;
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

/// How many points q₄ is interpolated from: the least power of two above its 416 coefficients. No
/// table is shorter, so they always fit in one coset.
const FEW_POINTS: usize = LEAST_HEIGHT;
/// The columns of one coset's sums. There are two cubic sums: that of the initial and terminal
/// constraints, and that of the others.
const SUMS_WIDTH: usize = 6;

/// The constraints of one kind, and the weight of each.
#[derive(Clone, Copy)]
struct Weighted<'a> {
    circuit: &'a Circuit,
    challenges: &'a [Cubic],
    weights: &'a [Cubic],
}

impl<'a> Weighted<'a> {
    /// The initial, consistency, transition and terminal constraints, which take their weights from
    /// the list in that order.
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

    /// The weighted sum of these constraints, as an expression for the GPU.
    fn in_graph(self, graph: &Graph) -> Expr<'_> {
        let constraints = self.circuit.in_graph(graph, self.challenges);
        graph.weighted(constraints, self.weights.iter().copied())
    }

    /// The same sum on the host, in one row of the main and aux tables. It is only for constraints
    /// that do not read the next row.
    fn in_row(self, row: &[Base]) -> Cubic {
        let cell = |input: CircuitInput| {
            if input.is_aux {
                Cubic::new(array(&row[aux_slot(input.column)..][..3]))
            } else {
                row[input.column].lift()
            }
        };
        let constraints = self.circuit.evaluate(self.challenges, |it| it, cell);
        dot(&constraints, self.weights)
    }
}

impl Context<'_> {
    /// Computes the quotient, and returns the coefficients of its five hidden segments s₀ to s₄.
    ///
    /// `table` has the main table, the aux table and the mask. It comes as values on the trace's
    /// rows, and is left as coefficients, which all later steps need.
    pub(super) fn quotient_segments(
        &self,
        table: &[Polynomials],
        challenges: &[Cubic],
        weights: &[Cubic],
    ) -> Result<Polynomials> {
        let constraints = Weighted::all(challenges, weights);
        // No constraint reads the mask, so it goes straight to its coefficients.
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

    /// Evaluates the constraints on the first four cosets. For each coset it returns the
    /// coefficients of two cubic polynomials, which go through these values there:
    ///
    /// - The initial and terminal constraints, divided by their zerofiers.
    /// - The other constraints, divided by their zerofiers but for the factor x^N − 1. That factor
    ///   is a constant on the coset, so [`Self::blocks`] divides by it later.
    ///
    /// The table is transformed in place from one coset to the next, so no copy of it is needed. It
    /// is left as coefficients.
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
        // No later step needs the wide workspace, which is now the largest idle buffer.
        self.gpu.free_largest_idle_buffer();
        transform_table(self.gpu, table, &[way_back])?;
        Ok(all_sums)
    }

    /// The coefficients of q₄, lowest first. `table` holds coefficients, and `sums` is what
    /// [`Self::sums_on_cosets`] returned.
    ///
    /// Let B be the part of the quotient that the initial and terminal constraints make. With its
    /// blocks as coefficients, B is a polynomial of degree four in y, and q₄ leads it. The sums are
    /// its values at the four cosets' y_j, so by Lagrange's formula:
    ///
    /// ```text
    /// B = Σ lagrange_j(y)·sum_j(x) + zerofier(y)·q₄(x)
    /// ```
    ///
    /// The host evaluates B itself at a few points of the fifth coset, solves this for q₄ at each
    /// of them, and interpolates.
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
        // The points were offset·gⁱ, so the transform gave the coefficients of q₄(offset·x).
        let mut power = Base::ONE;
        let step = points.offset.inverse();
        for coefficient in &mut block {
            *coefficient *= power;
            power *= step;
        }
        Ok(block)
    }

    /// Lagrange's basis for the four cosets' values of y: for each coset, the polynomial that is
    /// one at its y and zero at the other three. The second result is their zerofier, which has
    /// degree four and is zero at all of them.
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

    /// Expressions for a coefficient of each of q₀ to q₄. A row of their workspace has the same
    /// coefficient of nine cubic columns: the two sums of each of the four cosets, and then q₄.
    ///
    /// The formula of [`Self::top_block`] holds for the whole quotient too. Block i is what
    /// multiplies yⁱ in it.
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

    /// Deals the blocks' coefficients out to the first four segments: Q_k gets the quotient's
    /// coefficients k, k + 4, k + 8 and so on. The fifth segment is left zero. `parts` has the four
    /// cosets' sums, and then q₄.
    ///
    /// In bit-reversed order, the coefficients that a block gives to one segment are a quarter of
    /// its rows, with no gaps. Those of the first four blocks are interleaved in the segment's low
    /// part, and those of q₄ are its high part.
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

    /// Turns the segments Q_k into the hidden s_k. It uploads the random s₄, and then for k from 3
    /// down to 0 subtracts ζ^k·s_(k+1)(ζ⁴·x) from segment k. The fifth segment must be zero before.
    fn randomise(&self, segments: &Polynomials) -> Result<()> {
        let random_parts = self.randomness.last_segment.chunks(self.rows.length);
        // s₄ has 530 coefficients, so it reaches into its high part only when N is 512.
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

    /// Replaces each row of the segments' coefficients with `values` of that row.
    ///
    /// In the row of coefficient i, the graph's point is ζ^4i. Multiplying each coefficient by its
    /// point turns s(x) into s(ζ⁴·x).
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

/// ζ^k·ζ^4i. Coefficient i of segment k + 1, times this, hides coefficient i of segment k.
fn hiding_factor(graph: &Graph, k: usize) -> Expr<'_> {
    graph.point() * graph.constant(Stark::ZETA.mod_pow(k as u64))
}
