//! Triton VM's constraints, and the columns that follow from them.

mod format;
pub(crate) mod recurrences;

pub(crate) use format::{Circuit, CircuitInput, Kinds};

use crate::field::{Base, Cubic};
use crate::rows::{Expr, Graph};
use format::{Air, CircuitGate};
use std::ops::{Add, Mul};
use std::sync::LazyLock;
use triton_vm::table::master_table::{MasterAuxTable, MasterMainTable};

pub(crate) const MAIN_COLUMNS: usize = MasterMainTable::NUM_COLUMNS;
pub(crate) const AUX_COLUMNS: usize = MasterAuxTable::NUM_COLUMNS;
/// The columns of the specification. The derived ones follow them.
pub(crate) const ORIGINAL_MAIN_COLUMNS: usize = triton_vm::air::table::NUM_MAIN_COLUMNS;
pub(crate) const ORIGINAL_AUX_COLUMNS: usize = triton_vm::air::table::NUM_AUX_COLUMNS;

pub(crate) static AIR: LazyLock<Air> = LazyLock::new(|| {
    postcard::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/air.bin")))
        .expect("the build wrote it in this format")
});

/// A workspace has the main columns first, and then three slots for each aux column.
pub(crate) const fn aux_slot(column: usize) -> usize {
    MAIN_COLUMNS + 3 * column
}

impl CircuitInput {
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
    /// The outputs, in any arithmetic.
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

    pub(crate) fn in_graph<'g>(&self, graph: &'g Graph, challenges: &[Cubic]) -> Vec<Expr<'g>> {
        self.evaluate(challenges, |it| graph.constant(it), |it| it.in_graph(graph))
    }
}

impl Kinds {
    /// The derived columns that these circuits define, on a trace whose last point is `last_point`.
    /// Those that read the next row are zero in the last.
    pub(crate) fn derived_columns<'g>(
        &self,
        graph: &'g Graph,
        challenges: &[Cubic],
        last_point: Base,
    ) -> Vec<Expr<'g>> {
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
