//! The socket of the prover's service, `tip5-prover serve`, and the messages on it. None of this is
//! stable interface.
//!
//! The service has two kinds of client. The proxy, which a node runs in place of its own prover,
//! brings a *job*: a claim to prove. A miner fetches further proofs of the block that it mines.
//!
//! A connection has one request and its replies, each a line of JSON.

mod messages;
mod socket;

pub use messages::{ProofsReply, ProofsRequest, ProveReply, ServiceRequest};
pub use socket::{Connection, FOLDER_VARIABLE, ServiceSocket};
