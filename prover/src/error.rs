//! The crate's one error type.

/// What the crate's calls return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no proof. The messages are for people, and hold none of a job's values.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program failed, or the claim is not about this run of it. No prover could prove it.
    #[error("{0}")]
    InvalidJob(String),
    /// A table has more rows than [`Trace::MAX_LOG2_HEIGHT`](crate::Trace::MAX_LOG2_HEIGHT) allows.
    #[error("the program needs over 2^{0} rows, and may never halt")]
    TooLong(u32),
    /// No GPU meets the options.
    #[error("{0}")]
    Unavailable(String),
    /// The proof needs more memory than the limit or the GPU allows.
    #[error("a proof of 2^{log2_height} rows does not fit: {cause}")]
    DoesNotFit {
        /// That of the padded tables.
        log2_height: u32,
        /// Which limit it passes.
        cause: String,
    },
    /// The card or the host has no room left.
    #[error("the GPU is out of memory")]
    OutOfMemory,
    /// The GPU failed or hung, or its proof is wrong. Dropping a hung prover may block.
    #[error("the GPU failed: {0}")]
    Gpu(String),
}

impl Error {
    /// wgpu's messages run over several lines, and a node's log takes one.
    pub(crate) fn gpu(cause: impl ToString) -> Self {
        Self::Gpu(Vec::from_iter(cause.to_string().split_whitespace()).join(" "))
    }
}
