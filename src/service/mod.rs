//! The socket of `tip5-prover serve`, and what is said on it. A node's proxy brings jobs there, and
//! miners fetch further proofs of a block. None of it is stable interface.
//!
//! A connection has one request and its replies, each a line of JSON.

mod messages;
mod socket;

pub use messages::{ProofsReply, ProofsRequest, ProveReply, ServiceRequest};
pub use socket::{Connection, FOLDER_VARIABLE, ServiceSocket};
