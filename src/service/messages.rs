//! The requests and replies.

use crate::Digest;
use serde::{Deserialize, Serialize};

/// What a client asks. A variant that changes gets a new name, so that programs of two versions
/// notice that they differ.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServiceRequest {
    /// A node's job follows the line. Each reply is a [`ProveReply`].
    Prove {
        /// The length of the job's JSON.
        bytes: u64,
    },
    /// The one reply is a [`ProofsReply`].
    Proofs(ProofsRequest),
}

/// A reply to a job. Closing the connection cancels the job.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProveReply {
    /// It is sent several times a second, until one of the others is.
    Working,
    /// The stock verifier has accepted the proof.
    Proved {
        /// The proof's canonical values.
        words: Vec<u64>,
        /// Its height and where it was made, such as `2^19 rows on the GPU`.
        summary: String,
    },
    /// There will be no proof, for this cause.
    Failed(String),
}

/// A miner's request for the next further proof of the block that it mines.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProofsRequest {
    /// The digest of the block's body, as the block's puzzle has it.
    pub body: Digest,
    /// The number of the last proof that the miner got. If the service has no such proof, as after
    /// a restart, it gives its first.
    pub after: Option<u64>,
    /// Tells this miner from others, so that their rates add up.
    pub miner: u32,
    /// The guesses a second of all its cards or rigs.
    pub rate: f64,
    /// How many proofs they search at that rate, the composer's own included.
    pub proofs_in_use: usize,
}

/// The answer to a [`ProofsRequest`].
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofsReply {
    /// A whole proof that the stock verifier has accepted.
    Proof {
        /// No other proof of any run of the service is likely to have this number.
        number: u64,
        /// Its canonical values.
        words: Vec<u64>,
    },
    /// It has proved that block, but has no next proof now, for this cause.
    None(String),
    /// It has not proved that block, which is then most likely another composer's.
    UnknownBlock,
}
