//! Where a node is, and what a miner asks of it by either protocol.

mod address;
mod jsonrpc;
mod proposal;
mod stamper;
mod tarpc;
mod wire;

pub(crate) use crate::neptune::network::Network;
pub use address::Address;
pub(crate) use jsonrpc::{METHOD_NOT_FOUND, RpcError};
pub(crate) use proposal::{BlockForm, Proposal, RelayedVariant, StampedBlock, Variants};

use super::timers::Timers;
use crate::neptune::template::Fields;
use crate::neptune::{Pow, Template, json};
use crate::{Digest, Error, Result, error::quoted};
use jsonrpc::JsonRpc;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use tarpc::Tarpc;

/// A node verifies the block's proof before it answers.
const SUBMIT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY: u64 = 64 << 20;

/// A node or relay to mine for. The default is the tarpc port of a node on this machine.
///
/// It is parsed from `HOST:PORT` for tarpc, or `http://HOST:PORT` for JSON-RPC.
#[derive(Clone)]
pub struct Node {
    place: String,
    cookie: Option<PathBuf>,
    token: Option<String>,
}

impl Node {
    /// Whether it is reached by JSON-RPC, not tarpc.
    pub fn is_http(&self) -> bool {
        self.place.starts_with("http://")
    }

    /// The file that holds a tarpc node's cookie. By default a node on loopback is asked for it.
    #[must_use]
    pub fn cookie(mut self, file: impl Into<PathBuf>) -> Self {
        self.cookie = Some(file.into());
        self
    }

    /// The bearer token that a relay asks for.
    #[must_use]
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Whether it can be sent a block that came from another node.
    pub(crate) fn takes(&self, form: &BlockForm) -> bool {
        match form {
            BlockForm::Id(_) => false,
            BlockForm::Tarpc(_) => !self.is_http(),
            BlockForm::JsonRpc(_) => self.is_http(),
        }
    }

    pub(crate) fn connect(&self, addresses: &[Address], timers: Timers) -> Answer<Box<dyn Client>> {
        Ok(match self.is_http() {
            true => Box::new(JsonRpc::connect(self, addresses, timers)?),
            false => Box::new(Tarpc::connect(self, addresses, timers)?),
        })
    }
}

impl Default for Node {
    fn default() -> Self {
        "127.0.0.1:9799".parse().expect("it is a host and a port")
    }
}

impl FromStr for Node {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |cause| Error::invalid(format!("{} is not a node: {cause}", quoted(text)));
        let form = || refuse("write HOST:PORT for tarpc, or http://HOST:PORT for JSON-RPC");
        let uri: ureq::http::Uri = text.trim().parse().map_err(|_| form())?;
        let authority = uri.authority().ok_or_else(form)?;
        let bad_port = authority.port().is_none() && authority.as_str() != authority.host();
        let place = match uri.scheme_str() {
            _ if bad_port || authority.host().is_empty() || text.contains('@') => {
                return Err(form());
            }
            Some("http") => format!("http://{authority}{}", uri.path().trim_end_matches('/')),
            Some("https") => return Err(refuse("TLS is not built in; use a VPN or a tunnel")),
            None if authority.port().is_some() => authority.to_string(),
            _ => return Err(form()),
        };
        Ok(Self {
            place,
            cookie: None,
            token: None,
        })
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place)
    }
}

/// Leaves out the token.
impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Why there is nothing to mine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Waiting {
    /// No node answers.
    NoNode,
    /// The node is on mainnet with no peers, so nobody would hear of a block.
    NoPeers,
    /// The node is on mainnet and behind the chain.
    Syncing,
    /// The proposal pays less than the least reward that was asked for.
    LowReward,
    /// A block for this tip has been found, and is on its way to the chain.
    Sending,
    /// The rig was paused.
    Paused,
    /// The node has no proposal for its tip.
    #[serde(other)]
    NoPuzzle,
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoNode => "no node answers",
            Self::NoPeers => "the node has no peers",
            Self::Syncing => "the node is syncing",
            Self::LowReward => "the proposal pays less than the minimum reward",
            Self::Sending => "a found block is being sent",
            Self::Paused => "paused",
            Self::NoPuzzle => "the node has no puzzle until a composer proves the next block",
        })
    }
}

/// A setting, of a node or of the way to reach it, that keeps it from giving work or slows mining.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetupProblem {
    /// A relay wants a [`token`](Node::token), or another one.
    Token,
    /// A tarpc node will not say where its cookie is, so it needs [`Node::cookie`].
    Cookie,
    /// A tarpc node is on another machine, where a relay should stand before it.
    RemoteTarpc,
    /// A node needs an [`address`](super::Nodes::address): over JSON-RPC to give work at all, and
    /// over tarpc to give whole blocks.
    Address,
    /// A node was started without one of the JSON-RPC modules node, chain and mining.
    RpcModules,
    /// A node's build cannot write a template in JSON-RPC.
    RpcTemplates,
}

/// Why a call failed. The connection is not used again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    pub(crate) message: String,
    /// It comes from how things are set up, so trying again will not help.
    pub(crate) lasting: bool,
    pub(crate) problem: Option<SetupProblem>,
}

impl Failure {
    fn passing(message: impl AsRef<str>) -> Self {
        Self {
            message: json::printable(message.as_ref()),
            lasting: false,
            problem: None,
        }
    }

    fn lasting(message: impl AsRef<str>) -> Self {
        Self {
            lasting: true,
            ..Self::passing(message)
        }
    }

    fn setup(problem: SetupProblem, message: impl AsRef<str>) -> Self {
        Self {
            problem: Some(problem),
            ..Self::lasting(message)
        }
    }

    fn garbage(call: &str, cause: impl fmt::Display) -> Self {
        Self::passing(format!("its reply to {call} makes no sense: {cause}"))
    }

    fn too_long(call: &str) -> Self {
        Self::passing(format!("its reply to {call} is over the limit of 64 MiB"))
    }

    fn silent(call: &str, waited: Duration) -> Self {
        Self::passing(format!("no reply to {call} in {} s", waited.as_secs()))
    }
}

pub(crate) type Answer<T> = Result<T, Failure>;
pub(crate) type Offer = Result<Arc<Proposal>, Waiting>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tip {
    pub(crate) hash: Digest,
    pub(crate) height: u64,
}

/// The part of a reply that gives a block's height.
#[derive(Deserialize)]
struct Height {
    height: u64,
}

/// One connection to a node.
pub(crate) trait Client {
    fn network(&self) -> Network;

    /// How long to rest between polls.
    fn pace(&self) -> Duration;

    /// The tip, and the proposal that extends it. An unchanged proposal is the same `Arc`.
    fn poll(&mut self) -> Answer<(Tip, Offer)>;

    /// The hash of the chain's block at a height, if the node can say.
    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>>;

    /// Whether the node found the block valid and queued it.
    fn submit(&mut self, stamped_block: &StampedBlock, pow: &Pow) -> Answer<bool>;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_read_or_refused() {
        for (text, shown, http) in [
            ("localhost:9799", "localhost:9799", false),
            ("[::1]:9799", "[::1]:9799", false),
            ("HTTP://relay:9797/", "http://relay:9797", true),
            ("http://relay/farm", "http://relay/farm", true),
        ] {
            let node: Node = text.parse().unwrap();
            assert_eq!((node.to_string().as_str(), node.is_http()), (shown, http));
        }
        let bad = "relay|:9|a:99999|http://a:x|https://a|stratum+tcp://a:1|http://u:p@a|a b:1|";
        for text in bad.split('|') {
            assert!(text.parse::<Node>().is_err(), "{text}");
        }
    }
}
