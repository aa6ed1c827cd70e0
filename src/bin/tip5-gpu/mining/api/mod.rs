//! `--api`: the status of a rig or a relay, for people and for fleet tools. It changes nothing.

mod metrics;
mod timeline;

use super::attendant::SummaryRows;
use super::http::{Server, page, refuse, reply};
use super::miner::Miner;
use hyper::{Method, StatusCode};
use std::net::SocketAddr;
use std::path::PathBuf;
use timeline::Timeline;

pub const CONNECTIONS: usize = 64;
const DASHBOARD: &str = include_str!("dashboard.html");

impl Miner {
    fn status(&self) -> String {
        let json = match self {
            Self::Rig(monitor) => serde_json::to_string(&monitor.report()),
            Self::Relay(relay) => serde_json::to_string(&relay.status()),
        };
        json.expect("a status is plain data")
    }

    fn metrics(&self) -> String {
        match self {
            Self::Rig(monitor) => metrics::of_rig(&monitor.report()),
            Self::Relay(relay) => metrics::of_relay(&relay.status()),
        }
    }

    fn trouble(&self) -> Option<String> {
        match self {
            Self::Rig(monitor) => monitor.rig.status().trouble,
            Self::Relay(relay) => relay.status().trouble,
        }
    }

    /// Its guesses a second, and for a relay also as its rigs' shares measure them.
    fn rates(&self) -> (f64, Option<f64>) {
        match self {
            Self::Rig(monitor) => (monitor.rig.status().rates.last_10s, None),
            Self::Relay(relay) => {
                let status = relay.status();
                (status.reported_rate, Some(status.measured_rate))
            }
        }
    }
}

/// The status API's socket.
pub struct Api(Server);

impl Api {
    pub fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        Server::bind(address, CONNECTIONS).map(Self)
    }

    /// Returns the rows that it adds to the start-up summary.
    pub fn serve(self, miner: Miner, state_dir: Option<PathBuf>) -> SummaryRows {
        let address = self.0.address;
        let sampled = miner.clone();
        let timeline = Timeline::start(move || sampled.rates(), state_dir);
        self.0.serve(move |request, _| {
            let ok = |kind, body| reply(StatusCode::OK, kind, body);
            match request.uri().path() {
                _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
                    refuse(StatusCode::METHOD_NOT_ALLOWED)
                }
                "/" => page(DASHBOARD),
                "/status" => ok("application/json", miner.status()),
                "/history" => ok("application/json", timeline.json()),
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
