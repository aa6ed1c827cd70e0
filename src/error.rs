//! The crate's one error type.

/// What the crate's calls return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The messages are for people, and may be reworded.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or a piece of text is not acceptable.
    #[error("{0}")]
    InvalidInput(String),
    /// No device or kernel meets the options.
    #[error("{0}")]
    Unavailable(String),
    /// The device has no room for a buffer.
    #[error("the GPU is out of memory")]
    OutOfMemory,
    /// The device was lost. Open a new one to go on.
    #[error("the GPU was lost: {0}")]
    DeviceLost(String),
    /// wgpu or the driver refused a shader or a command.
    #[error("the GPU refused the work: {0}")]
    Refused(String),
    /// The device skipped work, or its answer differs from the CPU's.
    #[error("the GPU gave a wrong result: {0}")]
    WrongResult(String),
    /// The caller cancelled the work.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::InvalidInput(message.into())
    }

    /// For an error that ended a choice among kernels: whether it means that no kernel works,
    /// though the device is sound. Trying again would not help then, so the error can be
    /// remembered.
    pub(crate) fn blames_kernels(&self) -> bool {
        matches!(
            self,
            Self::Unavailable(_) | Self::Refused(_) | Self::WrongResult(_)
        )
    }
}

/// Makes untrusted text safe to show in a message: quoted, escaped, and cut to 90 characters.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(90) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
