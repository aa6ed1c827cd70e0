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

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Start to open the GPU. There is no reply.
    WarmUp,
    /// The replies are any number of signs, and then `Done`.
    Do(Task, Terms),
    /// End the present task soon. Only a process gets this, as a thread has a flag for it.
    Cancel,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Task {
    ProveOnGpu(#[serde(with = "crate::job::on_wire")] Job),
    /// With the logarithm of its height, if the job has been run and is within its limit.
    ProveOnCpu(#[serde(with = "crate::job::on_wire")] Job, Option<u32>),
    /// As `ProveOnGpu`, but what `ProveAgain` needs stays on the card. A new job, `Release` or any
    /// failure ends that.
    ProveAndKeep(#[serde(with = "crate::job::on_wire")] Job),
    ProveAgain,
    Release,
    Survey,
    TimeCard,
}

/// The caller's settings that a worker needs.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Terms {
    pub(super) memory_limit: u64,
    pub(super) patience: Duration,
    /// Whether a job may be handed back because the CPU would prove it sooner.
    pub(super) may_use_cpu: bool,
    /// If so, a job under this height does not open a closed GPU.
    pub(super) least_log2_height_to_open: u32,
    /// Only a benchmark has one. With none, each try takes its own from the operating system.
    pub(super) seed: Option<Seed>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Sign(Sign),
    Done(Result<Answer, Setback>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Proof(Proof),
    Released,
    Survey(Survey),
    PermutationsPerSecond(f64),
}

/// A frame is a length of eight bytes, and then that many.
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
