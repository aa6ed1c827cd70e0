//! The state from which a relay answers requests, and the checks that its methods share.
//!
//! `requests.rs`, `members.rs` and `submissions.rs` have the methods themselves.

use super::accounts::Accounts;
use super::caller::Caller;
use super::farm::Farm;
use super::limits::{Allowance, ClientLimits};
use super::reply::later;
use super::served::Served;
use crate::miner::coordinator::Running;
use crate::miner::lock;
use crate::miner::policy::Chain;
use crate::miner::protocol::RpcError;
use crate::miner::runtime::Runtime;
use std::sync::{Arc, Mutex};

pub(super) struct Responder {
    pub(super) served: Arc<Mutex<Served>>,
    pub(super) farm: Arc<Mutex<Farm>>,
    pub(super) runtime: Arc<dyn Runtime>,
    /// The accounts and the limits of an open relay. Any other relay has `None`.
    pub(super) open: Option<Arc<OpenDoors>>,
    /// The coordinator's thread, which keeps `served` up to date and takes found blocks.
    pub(super) thread: Running,
}

/// The state that only an open relay has.
#[derive(Default)]
pub(super) struct OpenDoors {
    pub(super) accounts: Mutex<Accounts>,
    limits: Mutex<ClientLimits>,
}

impl Responder {
    /// Fails if the relay is open, and the caller has none of this allowance left.
    pub(super) fn check_limit(
        &self,
        caller: &Caller,
        allowance: Allowance,
    ) -> Result<(), RpcError> {
        let Some((open, client)) = self.open.as_ref().zip(caller.client.as_ref()) else {
            return Ok(());
        };
        match lock(&open.limits).allows(client, allowance, self.runtime.now()) {
            true => Ok(()),
            false => Err(later(&format!(
                "has had too many {} from this IP address",
                allowance.name()
            ))),
        }
    }

    /// At an open relay, takes these units from the caller's allowance.
    pub(super) fn charge(&self, caller: &Caller, allowance: Allowance, units: u32) {
        if let Some((open, client)) = self.open.as_ref().zip(caller.client.as_ref()) {
            lock(&open.limits).charge(client, allowance, units, self.runtime.now());
        }
    }

    /// The chain that is being served. It fails until a source has shown one.
    pub(super) fn chain(&self) -> Result<Arc<Chain>, RpcError> {
        let chain = lock(&self.served).chain().cloned();
        chain.ok_or_else(|| later("has no node yet"))
    }
}
