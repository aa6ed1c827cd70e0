//! The requests to the prover's service, and its replies.

use crate::Digest;
use serde::{Deserialize, Serialize};

/// What a client asks of the service. If a variant's meaning or fields change, give it a new name,
/// so that programs of two versions notice that they differ.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServiceRequest {
    /// Asks for a proof of a node's job, whose JSON follows this request's line. Each reply is a
    /// [`ProveReply`].
    Prove {
        /// The length of the job's JSON.
        bytes: u64,
    },
    /// Asks for a further proof of a block. The one reply is a [`ProofsReply`].
    Proofs(ProofsRequest),
}

/// A reply to a job. Closing the connection cancels the job.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProveReply {
    /// The job is not done yet. This is sent several times a second, until `Proved` or `Failed` is.
    Working,
    /// The job is proved, and Triton VM's own verifier has accepted the proof.
    Proved {
        /// The proof's canonical values.
        words: Vec<u64>,
        /// For people: the size of the proof's trace and where it was made, such as
        /// `2^19 rows on the GPU`.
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
    /// The number of the last proof that the miner got, or `None` if it has none. If the service
    /// has no proof of that number, as after a restart, it gives its first proof.
    pub after: Option<u64>,
    /// Tells this miner from others, so that the service can add up their rates.
    pub miner: u32,
    /// The guesses a second of all the miner's cards or rigs.
    pub rate: f64,
    /// How many proofs they search at that rate, the composer's own included.
    pub proofs_in_use: usize,
}

/// The answer to a [`ProofsRequest`].
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofsReply {
    /// A whole proof, which Triton VM's own verifier has accepted.
    Proof {
        /// Names the proof, for [`ProofsRequest::after`]. No other proof of any run of the service
        /// is likely to have this number.
        number: u64,
        /// Its canonical values.
        words: Vec<u64>,
    },
    /// The service has proved that block, but has no next proof now. The text says why.
    None(String),
    /// The service has not proved that block, which is then most likely another composer's.
    UnknownBlock,
}
