//! Triton VM's constraints, and the columns that follow from them.
//!
//! The constraints are polynomials in the cells of a row and the next, which are all zero for a
//! valid run. Together they are called the AIR, for algebraic intermediate representation.
//!
//! The *original* columns are those of the specification. Some of its constraints have a high
//! degree, which would make the quotient long. So parts of them are moved into *derived* columns,
//! each a formula in other cells, until no constraint's degree is above four.

mod format;
pub(crate) mod recurrences;

pub(crate) use format::{Circuit, CircuitInput, Kinds};

use crate::dimensions::MAIN_COLUMNS;
use crate::field::{Base, Cubic};
use crate::rows::{Expr, Graph};
use format::{Air, CircuitGate};
use std::ops::{Add, Mul};
use std::sync::LazyLock;

/// The circuits that `build.rs` flattened.
pub(crate) static AIR: LazyLock<Air> = LazyLock::new(|| {
    postcard::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/air.bin")))
        .expect("the build wrote it in this format")
});

/// The first of an aux column's three slots, in a workspace that holds both tables. The main
/// columns come first there, with one slot each.
pub(crate) const fn aux_slot(column: usize) -> usize {
    MAIN_COLUMNS + 3 * column
}

impl CircuitInput {
    /// This cell as an expression, for a workspace that is laid out as [`aux_slot`] says.
    pub(crate) fn in_graph(self, graph: &Graph) -> Expr<'_> {
        let slot = if self.is_aux {
            aux_slot(self.column)
        } else {
            self.column
        };
        graph.cell(slot, self.is_aux, self.is_next)
    }
}

impl Circuit {
    /// Evaluates the outputs in any type that can add and multiply: field elements, expressions, or
    /// a summary such as the columns that are read. `constant` and `input` make the leaves.
    pub(crate) fn evaluate<T: Copy + Add<Output = T> + Mul<Output = T>>(
        &self,
        challenges: &[Cubic],
        constant: impl Fn(Cubic) -> T,
        input: impl Fn(CircuitInput) -> T,
    ) -> Vec<T> {
        let mut values: Vec<T> = Vec::with_capacity(self.gates.len());
        for gate in &self.gates {
            values.push(match *gate {
                CircuitGate::Constant(limbs) => constant(Cubic::new(limbs.map(Base::new))),
                CircuitGate::Challenge(index) => constant(challenges[index]),
                CircuitGate::Input(cell) => input(cell),
                CircuitGate::Add(a, b) => values[a] + values[b],
                CircuitGate::Multiply(a, b) => values[a] * values[b],
            });
        }
        self.outputs.iter().map(|&gate| values[gate]).collect()
    }

    /// The outputs as expressions for the GPU, with the challenges as constants.
    pub(crate) fn in_graph<'g>(&self, graph: &'g Graph, challenges: &[Cubic]) -> Vec<Expr<'g>> {
        self.evaluate(challenges, |it| graph.constant(it), |it| it.in_graph(graph))
    }
}

impl Kinds {
    /// Expressions for the derived columns that these circuits define, in the table's order.
    ///
    /// `last_point` is the point of the trace's last row. That row has no next one, so the columns
    /// that come from transition constraints are zero there.
    pub(crate) fn derived_columns<'g>(
        &self,
        graph: &'g Graph,
        challenges: &[Cubic],
        last_point: Base,
    ) -> Vec<Expr<'g>> {
        // Zero in the last row, and one in every other.
        let has_next = (graph.point() - graph.constant(last_point))
            .is_zero()
            .is_zero();
        let transition = self.transition.in_graph(graph, challenges);
        [
            self.initial.in_graph(graph, challenges),
            self.consistency.in_graph(graph, challenges),
            transition.into_iter().map(|it| it * has_next).collect(),
            self.terminal.in_graph(graph, challenges),
        ]
        .concat()
    }
}
