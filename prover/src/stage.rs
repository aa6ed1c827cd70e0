//! The stages of a proof.

use std::fmt;

/// A part of a proof's work, for showing progress and timing. More may be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Filling the main table, which holds the program's run. This is mostly on the CPU.
    MainTable,
    /// Extending the main table to more points, and hashing its rows there into a Merkle tree.
    MainCommitment,
    /// Filling the auxiliary table, whose running sums and products tie the main table's parts
    /// together.
    AuxTable,
    /// Extending the auxiliary table, and hashing its rows into a Merkle tree.
    AuxCommitment,
    /// Evaluating the constraints, and committing to their quotient.
    Quotient,
    /// Evaluating the tables at a random point, and making the one list of values, the codeword,
    /// that ties those results to the commitments.
    Deep,
    /// Showing that the codeword is that of a polynomial of low degree.
    Fri,
    /// Revealing the committed rows that FRI asked for.
    Openings,
    /// The stock verifier's check.
    Verification,
}

/// A few words in lower case, which may be reworded.
impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::MainTable => "main table",
            Self::MainCommitment => "main commitment",
            Self::AuxTable => "aux table",
            Self::AuxCommitment => "aux commitment",
            Self::Quotient => "quotient",
            Self::Deep => "deep",
            Self::Fri => "fri",
            Self::Openings => "openings",
            Self::Verification => "verification",
        })
    }
}

/// A copy of [`Stage`] for serde. It lets a worker process send a stage through a pipe, with no
/// serde trait on the public type.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(remote = "Stage")]
pub(crate) enum StageOnWire {
    MainTable,
    MainCommitment,
    AuxTable,
    AuxCommitment,
    Quotient,
    Deep,
    Fri,
    Openings,
    Verification,
}
