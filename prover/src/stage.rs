//! The stages of a proof.

use std::fmt;

/// A part of a proof's work, for showing progress and timing. More may be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Filling the main table, mostly on the CPU.
    MainTable,
    /// Extending it, and hashing its rows.
    MainCommitment,
    /// Filling the aux table.
    AuxTable,
    /// Extending that, and hashing its rows.
    AuxCommitment,
    /// Evaluating the constraints, and committing to their quotient.
    Quotient,
    /// The rows outside the domain, and the codeword that ties them to the commitments.
    Deep,
    /// Showing that codeword's degree.
    Fri,
    /// The rows that FRI asked for.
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

/// Lets a stage cross a pipe, with no serde trait on the public type.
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
