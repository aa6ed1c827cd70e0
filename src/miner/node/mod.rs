//! Talking to a source of work, which is a node or a relay.
//!
//! A node has two interfaces. `tarpc/` speaks to its own RPC port. `jsonrpc/` speaks to its
//! JSON-RPC port and to relays, which use the same protocol. Each gives a [`Client`], so the rest
//! of the miner need not know which is in use.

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

/// How long to wait for the answer to a submitted block. It is long, because a node verifies the
/// block's proof before it answers.
const SUBMIT_TIMEOUT: Duration = Duration::from_secs(60);
/// The most bytes that a reply may have.
const MAX_REPLY: u64 = 64 << 20;
