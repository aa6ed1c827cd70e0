//! Chooses the protocol for a source.

use super::jsonrpc::{Http, connect_json_rpc};
use super::tarpc::Tarpc;
use super::{Connect, Dialer};
use std::sync::Arc;

/// Returns the way to connect to the dialer's source over the real network.
pub(crate) fn connector(dialer: Dialer) -> Connect {
    if dialer.node.is_http() {
        return Box::new(move || connect_json_rpc(&dialer, Http::new(&dialer)));
    }
    // What one connection learns of the node is kept for the next.
    let memory = Arc::default();
    Box::new(move || Ok(Box::new(Tarpc::connect(&dialer, &memory)?)))
}
