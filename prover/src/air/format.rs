//! The constraints as flat lists of gates. `build.rs` writes them, and shares this file.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct Air {
    /// The constraints of the specification, which know no derived column.
    pub(crate) original: Kinds,
    /// The constraints of degree four at most, which a proof is about.
    pub(crate) lowered: Kinds,
    /// An output for each derived column, in the table's order.
    pub(crate) derived_main: Kinds,
    pub(crate) derived_aux: Kinds,
}

/// For the first row, every row, every row and the next, and the last row.
#[derive(Serialize, Deserialize)]
pub(crate) struct Kinds {
    pub(crate) initial: Circuit,
    pub(crate) consistency: Circuit,
    pub(crate) transition: Circuit,
    pub(crate) terminal: Circuit,
}

/// Each gate refers only to earlier ones.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Circuit {
    pub(crate) gates: Vec<CircuitGate>,
    pub(crate) outputs: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum CircuitGate {
    /// The canonical values of its coefficients.
    Constant([u64; 3]),
    Challenge(usize),
    Input(CircuitInput),
    Add(usize, usize),
    Multiply(usize, usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct CircuitInput {
    pub(crate) is_aux: bool,
    pub(crate) is_next: bool,
    pub(crate) column: usize,
}
