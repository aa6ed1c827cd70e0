//! The reasons for having nothing to mine.

use serde::{Deserialize, Deserializer, Serialize};
use std::fmt;

/// Why there is nothing to mine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Waiting {
    /// No node answers.
    NoNode,
    /// The node is on mainnet with no peers, so nobody would hear of a block.
    NoPeers,
    /// The node is on mainnet, has no proposal, and its tip is hours old.
    Syncing,
    /// The proposal pays less than the [minimum reward](crate::miner::Nodes::min_reward).
    LowReward,
    /// A block for this tip has been found, and is on its way to the chain.
    Sending,
    /// The rig was paused.
    Paused,
    /// The node has no proposal for its tip.
    NoPuzzle,
    /// Every node that answers is behind a better chain, which another node has shown.
    Behind,
    /// The node's proposal cannot be read.
    Unreadable,
    /// The relay's work would pay another address than ours.
    WrongPayee,
    /// The open relay has no block whose header it can make pay our address.
    NoMemberWork,
}

impl Waiting {
    /// Whether waiting a while for this reason is part of normal running. Any other reason fails
    /// the health check at once.
    pub(crate) fn is_normal(self) -> bool {
        !matches!(
            self,
            Self::NoNode
                | Self::NoPeers
                | Self::Behind
                | Self::Unreadable
                | Self::WrongPayee
                | Self::NoMemberWork
        )
    }
}

/// A reason that this version does not know, as a newer relay may send, reads as
/// [`Waiting::NoPuzzle`].
impl<'de> Deserialize<'de> for Waiting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match String::deserialize(deserializer)?.as_str() {
            "no_node" => Self::NoNode,
            "no_peers" => Self::NoPeers,
            "syncing" => Self::Syncing,
            "low_reward" => Self::LowReward,
            "sending" => Self::Sending,
            "paused" => Self::Paused,
            "behind" => Self::Behind,
            "unreadable" => Self::Unreadable,
            "wrong_payee" => Self::WrongPayee,
            "no_member_work" => Self::NoMemberWork,
            _ => Self::NoPuzzle,
        })
    }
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
            Self::Behind => "the node is behind a chain that another has shown",
            Self::WrongPayee => "the relay's work would pay another address than ours",
            Self::NoMemberWork => "the relay has no block that it can make pay our address",
            Self::Unreadable => {
                "the node's proposal cannot be read, so the network's rules may have changed"
            }
        })
    }
}
