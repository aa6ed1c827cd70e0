//! Why a call to a source failed.

use crate::neptune::json;
use std::fmt;
use std::time::Duration;

/// A setting that must be changed, of a node or of the way that we reach it. Until then the node
/// gives no work, or mining is slower than it could be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetupProblem {
    /// A relay wants a [`token`](super::Node::token), and we gave none or a wrong one.
    Token,
    /// A tarpc node will not say where its cookie file is, so name that file with
    /// [`cookie`](super::Node::cookie).
    Cookie,
    /// A tarpc node is on another machine, and so is not asked where its cookie is. Run a relay
    /// beside that node, and mine for the relay.
    RemoteTarpc,
    /// A node needs an [`address`](crate::miner::Nodes::address) to pay. Without one, its JSON-RPC
    /// port gives no work at all, and its tarpc port gives no whole blocks, which are faster to
    /// mine.
    Address,
    /// A node was started without one of the JSON-RPC modules `node`, `chain` and `mining`.
    RpcModules,
    /// A node's build cannot write a template in JSON-RPC.
    RpcTemplates,
    /// A relay, or a JSON-RPC port, was named without `http://`.
    HttpPort,
    /// A relay's TLS certificate is not one that this system trusts for its name.
    Certificate,
    /// A source gave work that does not pay our address.
    WrongPayee,
    /// An address is not a generation address. Only for that kind can we check that the work of an
    /// open relay, or of a source at `https://`, pays us.
    AddressKind,
}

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
