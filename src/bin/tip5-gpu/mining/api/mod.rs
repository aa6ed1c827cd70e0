//! `--api`: the status of a rig or a relay, for people and for fleet tools. It changes nothing.

mod exposition;
mod history;
mod metrics;

use super::http::{Server, page, refuse, reply};
use super::miner::Miner;
use super::pages::DASHBOARD;
use super::words::SummaryRows;
use history::RecordedBlocks;
use hyper::{Method, StatusCode};
use std::net::SocketAddr;
use std::path::PathBuf;

/// The most connections that the status API keeps open.
pub const CONNECTIONS: usize = 64;

impl Miner {
    fn status(&self) -> String {
        let json = match self {
            Self::Rig(rig) => serde_json::to_string(&rig.status()),
            Self::Relay(relay) => serde_json::to_string(&relay.status()),
        };
        json.expect("a status is plain data")
    }

    fn metrics(&self) -> String {
        match self {
            Self::Rig(rig) => metrics::of_rig(&rig.status()),
            Self::Relay(relay) => metrics::of_relay(&relay.status()),
        }
    }

    fn trouble(&self) -> Option<String> {
        match self {
            Self::Rig(rig) => rig.status().trouble,
            Self::Relay(relay) => relay.status().trouble,
        }
    }
}

/// The status API's socket.
pub struct Api(Server);

impl Api {
    pub fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        Server::bind(address, CONNECTIONS).map(Self)
    }

    /// Starts to answer requests on another thread. Returns the API's rows for the start-up
    /// summary.
    pub fn serve(self, miner: Miner, state_dir: Option<PathBuf>) -> SummaryRows {
        let address = self.0.address;
        let recorded = state_dir.map(RecordedBlocks::watch).unwrap_or_default();
        self.0.serve(move |request, _| {
            let ok = |kind, body| reply(StatusCode::OK, kind, body);
            match request.uri().path() {
                _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
                    refuse(StatusCode::METHOD_NOT_ALLOWED)
                }
                "/" => page(DASHBOARD),
                "/status" => ok("application/json", miner.status()),
                "/history" => ok(
                    "application/json",
                    recorded.reply(&miner.history()).to_string(),
                ),
                "/metrics" => ok("text/plain; version=0.0.4", miner.metrics()),
                "/healthz" => match miner.trouble() {
                    Some(cause) => {
                        reply(StatusCode::SERVICE_UNAVAILABLE, "text/plain", cause + "\n")
                    }
                    None => ok("text/plain", "ok\n".to_owned()),
                },
                _ => refuse(StatusCode::NOT_FOUND),
            }
        });
        vec![
            ("api", format!("http://{address}/status")),
            ("dashboard", format!("http://{address}/")),
        ]
    }
}
