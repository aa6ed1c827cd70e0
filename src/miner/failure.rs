//! Why a call to a source failed.

use super::SetupProblem;
use crate::neptune::json;
use std::fmt;
use std::time::Duration;

/// The result of a call to a source.
pub(crate) type Answer<T> = Result<T, Failure>;

/// Why a call failed. The connection is not used again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    pub(crate) message: String,
    /// Whether the failure comes from how things are set up, so that it will last until someone
    /// changes that.
    pub(crate) lasting: bool,
    pub(crate) problem: Option<SetupProblem>,
    /// Whether a proposal came, and could not be used.
    pub(crate) is_unreadable: bool,
    /// Whether the source was silent for as long as a call may take. The verdict then need not wait
    /// to see whether the failure lasts.
    pub(crate) is_timeout: bool,
}

impl Failure {
    /// A failure that may end by itself.
    pub(crate) fn passing(message: impl AsRef<str>) -> Self {
        Self {
            message: json::printable(message.as_ref()),
            lasting: false,
            problem: None,
            is_unreadable: false,
            is_timeout: false,
        }
    }

    /// A failure that will last until the set-up changes.
    pub(crate) fn lasting(message: impl AsRef<str>) -> Self {
        Self {
            lasting: true,
            ..Self::passing(message)
        }
    }

    /// A lasting failure, with the setting that would end it.
    pub(crate) fn setup(problem: SetupProblem, message: impl AsRef<str>) -> Self {
        Self {
            problem: Some(problem),
            ..Self::lasting(message)
        }
    }

    /// Clears `is_unreadable`, for the failure of a call that did not ask for a proposal. Otherwise
    /// the operator would be told that the proposal cannot be read.
    pub(crate) fn not_of_a_proposal(self) -> Self {
        Self {
            is_unreadable: false,
            ..self
        }
    }

    fn unreadable(message: String) -> Self {
        Self {
            is_unreadable: true,
            ..Self::passing(message)
        }
    }

    /// The reply to `call` came, but could not be understood.
    pub(crate) fn garbage(call: &str, cause: impl fmt::Display) -> Self {
        Self::unreadable(format!("its reply to {call} makes no sense: {cause}"))
    }

    pub(crate) fn too_long(call: &str) -> Self {
        Self::unreadable(format!("its reply to {call} is over the limit of 64 MiB"))
    }

    pub(crate) fn silent(call: &str, waited: Duration) -> Self {
        Self {
            is_timeout: true,
            ..Self::passing(format!("no reply to {call} in {} s", waited.as_secs()))
        }
    }
}
