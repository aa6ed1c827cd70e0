//! The constraints as flat lists of gates. `build.rs` includes this file too, and writes an [`Air`]
//! that the library reads.

use serde::{Deserialize, Serialize};

/// Triton VM's constraints, and the definitions of its derived columns.
#[derive(Serialize, Deserialize)]
pub(crate) struct Air {
    /// The constraints as the specification has them. They read no derived column.
    pub(crate) original: Kinds,
    /// The constraints that a proof is about. Derived columns lower their degree to four at most.
    pub(crate) lowered: Kinds,
    /// An output for each derived column of the main table, in the table's order.
    pub(crate) derived_main: Kinds,
    /// The same for the aux table.
    pub(crate) derived_aux: Kinds,
}

/// A circuit for each of the four kinds of constraint.
#[derive(Serialize, Deserialize)]
pub(crate) struct Kinds {
    /// For the first row.
    pub(crate) initial: Circuit,
    /// For every row by itself.
    pub(crate) consistency: Circuit,
    /// For every row but the last, together with the next.
    pub(crate) transition: Circuit,
    /// For the last row.
    pub(crate) terminal: Circuit,
}

/// Some polynomials in a row's cells, which share their common parts.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Circuit {
    /// Each gate refers only to earlier ones, so they can be evaluated in order.
    pub(crate) gates: Vec<CircuitGate>,
    /// For each polynomial, the index of the gate that has its value.
    pub(crate) outputs: Vec<usize>,
}

/// One step of a circuit. The operands of `Add` and `Multiply` are indices of gates.
#[derive(Serialize, Deserialize)]
pub(crate) enum CircuitGate {
    /// A cubic element, as the canonical values of its three coefficients.
    Constant([u64; 3]),
    /// The verifier's challenge with this index.
    Challenge(usize),
    Input(CircuitInput),
    Add(usize, usize),
    Multiply(usize, usize),
}

/// A cell that a circuit reads: a column of the main or the aux table, in the current row or the
/// next.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct CircuitInput {
    pub(crate) is_aux: bool,
    pub(crate) is_next: bool,
    pub(crate) column: usize,
}
