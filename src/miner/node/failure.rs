//! Why a call to a source failed.

use crate::neptune::json;
use std::fmt;
use std::time::Duration;

/// A setting, of a node or of the way to reach it, that keeps it from giving work or slows mining.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetupProblem {
    /// A relay wants a [`token`](super::Node::token), or another one.
    Token,
    /// A tarpc node will not say where its cookie is, so it needs a [`cookie`](super::Node::cookie).
    Cookie,
    /// A tarpc node is on another machine, where a relay should stand before it.
    RemoteTarpc,
    /// A node needs an [`address`](crate::miner::Nodes::address): over JSON-RPC to give work at all, and
    /// over tarpc to give whole blocks.
    Address,
    /// A node was started without one of the JSON-RPC modules node, chain and mining.
    RpcModules,
    /// A node's build cannot write a template in JSON-RPC.
    RpcTemplates,
    /// A relay, or a JSON-RPC port, was named without `http://`.
    HttpPort,
    /// A relay's TLS certificate is not one that this system trusts for its name.
    Certificate,
    /// A source gave work that does not pay our address.
    WrongPayee,
    /// An address is of a kind for which we cannot check whom a stranger's work pays.
    AddressKind,
}

pub(crate) type Answer<T> = Result<T, Failure>;

/// Why a call failed. The connection is not used again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    pub(crate) message: String,
    /// It comes from how things are set up, so trying again will not help.
    pub(crate) lasting: bool,
    pub(crate) problem: Option<SetupProblem>,
    /// A proposal came, and could not be used.
    pub(crate) is_unreadable: bool,
    /// The source has already been waited for as long as any call may take.
    pub(crate) is_timeout: bool,
}

impl Failure {
    pub(crate) fn passing(message: impl AsRef<str>) -> Self {
        Self {
            message: json::printable(message.as_ref()),
            lasting: false,
            problem: None,
            is_unreadable: false,
            is_timeout: false,
        }
    }

    pub(crate) fn lasting(message: impl AsRef<str>) -> Self {
        Self {
            lasting: true,
            ..Self::passing(message)
        }
    }

    pub(crate) fn setup(problem: SetupProblem, message: impl AsRef<str>) -> Self {
        Self {
            problem: Some(problem),
            ..Self::lasting(message)
        }
    }

    /// It came from another call than one for a proposal.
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
