//! What a [`ManagedProver`](super::ManagedProver) and its worker tell each other, and how that
//! crosses a pipe. Both ends are the same program, so this is no stable format.

use super::Survey;
use crate::Job;
use crate::error::Setback;
use crate::monitor::Sign;
use crate::stark::Seed;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, Read, Write};
use std::time::Duration;
use triton_vm::prelude::Proof;

/// A job's binary form is at most a few times its JSON. A longer frame is not one of ours.
const LONGEST_FRAME: u64 = 4 * Job::MAX_JSON_BYTES as u64;

/// A worker whose allocator fails may exit with this, so that its parent can name the cause.
#[doc(hidden)]
pub const OUT_OF_MEMORY_EXIT_CODE: u8 = 12;

/// What the caller sends to a worker.
#[derive(Serialize, Deserialize)]
pub(super) enum WorkerRequest {
    /// Start to open the GPU. There is no reply.
    WarmUp,
    /// Perform this task. The worker replies with any number of `Sign`s, and then one `Done`.
    Do(WorkerTask, Terms),
    /// End the present task soon. Only a process is sent this. A thread is cancelled through a flag
    /// that it shares with the caller.
    Cancel,
}

/// One piece of work, at which the worker makes one try.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum WorkerTask {
    ProveOnGpu(#[serde(with = "crate::job::on_wire")] Job),
    /// Prove with the stock prover. The number is the logarithm of the job's height, if an earlier
    /// try has run the job and found it within its limit.
    ProveOnCpu(#[serde(with = "crate::job::on_wire")] Job, Option<u32>),
    /// As `ProveOnGpu`, but what `ProveAgain` needs stays on the card, until a new job, a `Release`
    /// or any failure.
    ProveAndKeep(#[serde(with = "crate::job::on_wire")] Job),
    /// Make a further proof from what `ProveAndKeep` left on the card.
    ProveAgain,
    /// Free what `ProveAndKeep` left on the card.
    Release,
    /// Tell which heights of proof the card and the host have room for.
    Survey,
    /// Measure the card's Tip5 permutations a second.
    TimeCard,
}

/// The caller's settings that a worker needs.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Terms {
    pub(super) memory_limit: u64,
    pub(super) patience: Duration,
    /// Whether a job may be handed back because the CPU would prove it sooner.
    pub(super) may_use_cpu: bool,
    /// With `may_use_cpu`, a closed GPU is opened only for a job of at least two to this power of
    /// rows.
    pub(super) least_log2_height_to_open: u32,
    /// A fixed seed for the proof's randomness, which only a benchmark sets. With none, each try
    /// takes a new seed from the operating system.
    pub(super) seed: Option<Seed>,
}

/// What a worker sends back: signs of life during a task, and then its outcome.
#[derive(Serialize, Deserialize)]
pub(super) enum WorkerReply {
    Sign(Sign),
    Done(Result<TaskOutput, Setback>),
}

/// What a task that succeeded has made.
#[derive(Serialize, Deserialize)]
pub(super) enum TaskOutput {
    Proof(Proof),
    Released,
    Survey(Survey),
    PermutationsPerSecond(f64),
}

/// Writes a message as one *frame*: its length as a little-endian u64, and then that many bytes.
pub(super) fn write_frame(pipe: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_allocvec(message).map_err(io::Error::other)?;
    pipe.write_all(&(bytes.len() as u64).to_le_bytes())?;
    pipe.write_all(&bytes)?;
    pipe.flush()
}

pub(super) fn read_frame<T: DeserializeOwned>(pipe: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    pipe.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    if length > LONGEST_FRAME {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut bytes = Vec::new();
    pipe.take(length).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
