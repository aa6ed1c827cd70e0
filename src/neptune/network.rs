//! The chains that a node can be on.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A chain that a node can be on. Serde uses the names of the node's tarpc port, such as `Main`.
/// `Display` and `from_name` use those of its JSON-RPC port, such as `main`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Network {
    #[serde(rename = "Main")]
    Main,
    #[serde(rename = "TestnetMock")]
    TestnetMock,
    #[serde(rename = "RegTest")]
    RegTest,
    #[serde(rename = "Testnet")]
    Testnet(u8),
}

impl Network {
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "main" => Self::Main,
            "testnet-mock" => Self::TestnetMock,
            "regtest" => Self::RegTest,
            _ => Self::Testnet(name.strip_prefix("testnet-")?.parse().ok()?),
        })
    }

    /// The letter that ends an address's prefix.
    pub(crate) fn letter(self) -> char {
        match self {
            Self::Main => 'm',
            Self::TestnetMock => 'z',
            Self::RegTest => 'r',
            Self::Testnet(_) => 't',
        }
    }

    /// The least time from a block to its child, in milliseconds.
    pub(crate) fn minimum_block_time(self) -> u64 {
        match self {
            Self::RegTest => 1,
            Self::TestnetMock => 100,
            Self::Main | Self::Testnet(_) => 60_000,
        }
    }

    /// The time between blocks that the difficulty steers toward, in milliseconds.
    pub(crate) fn block_interval(self) -> u64 {
        match self {
            Self::RegTest => 100,
            _ => 588_000,
        }
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Main => f.write_str("main"),
            Self::TestnetMock => f.write_str("testnet-mock"),
            Self::RegTest => f.write_str("regtest"),
            Self::Testnet(number) => write!(f, "testnet-{number}"),
        }
    }
}
