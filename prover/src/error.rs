//! The crate's one error type.

use std::time::Duration;

/// What the crate's calls return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no proof. The messages are for people, and hold none of a job's values.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The job is malformed, its program failed, or the claim is not about this run of it. No
    /// prover could prove it.
    #[error("{0}")]
    InvalidJob(String),
    /// A table has more rows than [`Trace::MAX_LOG2_HEIGHT`](crate::Trace::MAX_LOG2_HEIGHT) allows.
    #[error("the program needs over 2^{0} rows, and may never halt")]
    TooLong(u32),
    /// No GPU meets the options, or the system refuses a thread, a process or random numbers.
    #[error("{0}")]
    Unavailable(String),
    /// The proof needs more memory than the limit, the GPU or the host allows.
    #[error("a proof of 2^{log2_height} rows does not fit: {cause}")]
    DoesNotFit {
        /// The padded tables have two to this power of rows.
        log2_height: u32,
        /// Which limit the proof exceeds.
        cause: String,
    },
    /// The card has no room left, or the host has none for what the card keeps there.
    #[error("the GPU is out of memory")]
    OutOfMemory,
    /// The GPU failed or hung, or its proof is wrong. Dropping a hung [`Prover`](crate::Prover)
    /// may block.
    #[error("the GPU failed: {0}")]
    Gpu(String),
    /// The tables are taller than a node's job allows.
    #[error("the job has 2^{log2_height} rows, and the node's limit is 2^{limit}")]
    OverLimit {
        /// The padded tables have two to this power of rows. For a program that was stopped as too
        /// long, it is one more than [`Trace::MAX_LOG2_HEIGHT`](crate::Trace::MAX_LOG2_HEIGHT).
        log2_height: u32,
        /// The highest such power that the job allows.
        limit: u32,
    },
    /// The stock prover failed on the CPU.
    #[error("the stock prover failed: {0}")]
    Cpu(String),
    /// The system refused memory to a worker process.
    #[error("the host is out of memory")]
    OutOfHostMemory,
    /// The caller cancelled the proof.
    #[error("the proof was cancelled")]
    Cancelled,
    /// A worker panicked, or our VM refused a program that the stock one runs. Either is a bug in
    /// this crate.
    #[error("the prover met a bug of its own")]
    Bug,
}

impl Error {
    /// A failure of the GPU, with its cause on one line. wgpu's messages run over several lines,
    /// and a node's log takes one.
    pub(crate) fn gpu(cause: impl ToString) -> Self {
        Self::Gpu(Vec::from_iter(cause.to_string().split_whitespace()).join(" "))
    }

    /// Converts a fault of the device that `tip5-gpu` has classified.
    pub(crate) fn of_device(error: tip5_gpu::Error) -> Self {
        match error {
            tip5_gpu::Error::OutOfMemory => Self::OutOfMemory,
            tip5_gpu::Error::DeviceLost(cause) => Self::gpu(format!("it was lost: {cause}")),
            other => Self::gpu(other),
        }
    }

    pub(crate) fn hang(silence: Duration) -> Self {
        Self::Gpu(Self::hang_cause(silence))
    }

    pub(crate) fn hang_cause(silence: Duration) -> String {
        format!("it has hung for {} s", silence.as_secs())
    }

    /// Takes the error of the CPU's try, which followed the GPU's. If the CPU had no room for the
    /// job, this adds why the GPU did not prove it either. Any other error is returned as it is.
    pub(crate) fn after(self, on_gpu: Self) -> Self {
        let Self::DoesNotFit { log2_height, cause } = self else {
            return self;
        };
        let cause = match on_gpu {
            Self::DoesNotFit { cause: on_gpu, .. } => format!("on the GPU, {on_gpu}; {cause}"),
            on_gpu => format!("{cause}; {on_gpu}"),
        };
        Self::DoesNotFit { log2_height, cause }
    }

    pub(crate) fn no_thread(cause: impl std::fmt::Display) -> Self {
        Self::Unavailable(format!("cannot start a thread: {cause}"))
    }
}

/// A copy of [`Error`] for serde. It lets a worker process send an error through a pipe, with no
/// serde trait on the public type.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(remote = "Error")]
pub(crate) enum ErrorOnWire {
    InvalidJob(String),
    TooLong(u32),
    Unavailable(String),
    DoesNotFit { log2_height: u32, cause: String },
    OutOfMemory,
    Gpu(String),
    OverLimit { log2_height: u32, limit: u32 },
    Cpu(String),
    OutOfHostMemory,
    Cancelled,
    Bug,
}

/// Why one try at a proof gave none. Not every setback becomes an error for the caller, as the try
/// may be repeated, or moved to the CPU.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) enum Setback {
    Failed(#[serde(with = "ErrorOnWire")] Error),
    /// The card could take the proof, but not now. The caller gets this error if the card stays
    /// busy.
    Busy(#[serde(with = "ErrorOnWire")] Error),
    /// The CPU would end this proof sooner, for this reason.
    BetterOnCpu(String),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Setback {
    /// Whether the worker that met this setback should be replaced by a new one, which opens the
    /// device afresh.
    pub(crate) fn spoils_worker(&self) -> bool {
        matches!(
            self,
            Self::Failed(Error::Gpu(_) | Error::OutOfMemory | Error::Bug)
        )
    }

    pub(crate) fn into_error(self) -> Error {
        match self {
            Self::Failed(error) | Self::Busy(error) => error,
            Self::BetterOnCpu(reason) => Error::Unavailable(reason),
        }
    }
}
