//! Talking to a source of work, which is a node or a relay.
//!
//! A node has two interfaces. `tarpc/` speaks to its own RPC port. `jsonrpc/` speaks to its
//! JSON-RPC port and to relays, which use the same protocol. Each gives a [`Client`], so the rest
//! of the miner need not know which is in use.

mod address;
mod client;
mod connector;
mod credentials;
mod dialer;
pub(super) mod jsonrpc;
mod place;
mod puzzle;
mod tarpc;

pub use address::Address;
pub(crate) use client::{Client, Connect};
pub(crate) use connector::connector;
pub(crate) use credentials::{SharedCredentials, Tokens};
pub(crate) use dialer::Dialer;
pub use place::Node;

use client::{MAX_REPLY, SUBMIT_TIMEOUT};
