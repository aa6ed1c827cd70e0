//! JSON-RPC, to a relay or to a node that has it turned on.
//!
//! There are two clients. A miner that has its own addresses is a [`MemberClient`] of an open
//! relay. In every other case it is a [`TemplateClient`].

mod calls;
mod http;
mod member;
mod payees;
mod templates;

pub(crate) use http::{Http, Transport};

use super::{Client, Dialer};
use crate::miner::failure::Answer;
use crate::miner::policy::Tip;
use crate::miner::protocol::{self, ProofTag, RelayTicket, RelayTip};
use calls::Calls;
use member::MemberClient;
use templates::TemplateClient;

/// Finds out what kind of source is at the other end, and returns the client for that kind.
pub(crate) fn connect_json_rpc(
    dialer: &Dialer,
    transport: impl Transport + 'static,
) -> Answer<Box<dyn Client>> {
    let calls = Calls::connect(dialer, Box::new(transport))?;
    // A relay has this method exactly if its templates come with its tip. Fetching a template would
    // tell us that too, but a node's template is megabytes.
    let gives_tip = calls.has(protocol::GET_VARIANTS, [RelayTicket::default()])?;
    // With no address of its own, a rig mines for an open relay as for any other.
    let is_member = gives_tip
        && !calls.addresses.is_empty()
        && calls.has(protocol::GET_NEWS, [None::<ProofTag>])?;
    Ok(match is_member {
        true => Box::new(MemberClient::new(calls)),
        false => Box::new(TemplateClient::new(calls, gives_tip)),
    })
}

impl From<RelayTip> for Tip {
    fn from(RelayTip { hash, height, work }: RelayTip) -> Self {
        Self { hash, height, work }
    }
}
