//! Where a node is, and what a miner asks of it by either protocol.

mod address;
mod client;
mod credentials;
mod failure;
mod jsonrpc;
mod place;
mod puzzle;
mod tarpc;
mod waiting;

pub use address::Address;
pub(crate) use client::{Client, Dialer};
pub(crate) use credentials::{SharedCredentials, Tokens};
pub use failure::SetupProblem;
pub(crate) use failure::{Answer, Failure};
#[cfg(test)]
pub(crate) use jsonrpc::{Transport, connect_json_rpc};
pub use place::Node;
pub use waiting::Waiting;

use std::time::Duration;

/// A node verifies the block's proof before it answers.
const SUBMIT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY: u64 = 64 << 20;
