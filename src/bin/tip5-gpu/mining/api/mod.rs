//! `--api`: the status of a rig or a relay, for people and for fleet tools. It changes nothing.

mod metrics;
mod timeline;

use super::http::{refuse, reply, serve};
use super::sensors::Monitor;
use hyper::header::{CONTENT_SECURITY_POLICY, HeaderValue};
use hyper::{Method, StatusCode};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use timeline::Timeline;
use tip5_gpu::miner::Relay;

const CONNECTIONS: usize = 64;
const DASHBOARD: &str = include_str!("dashboard.html");
/// The page may run its own script and ask this server, and nothing else.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; \
    style-src 'unsafe-inline'; connect-src 'self'; img-src data:";

#[derive(Clone)]
pub enum Subject {
    Rig(Arc<Monitor>),
    Relay(Arc<Relay>),
}

impl Subject {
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

/// Returns the rows that it adds to the start-up summary.
pub fn start(
    address: SocketAddr,
    subject: Subject,
    state_dir: Option<PathBuf>,
) -> anyhow::Result<[(&'static str, String); 2]> {
    let sampled = subject.clone();
    let timeline = Timeline::start(move || sampled.rates(), state_dir);
    let address = serve(address, CONNECTIONS, move |request, _| {
        let ok = |kind, body| reply(StatusCode::OK, kind, body);
        match request.uri().path() {
            _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
                refuse(StatusCode::METHOD_NOT_ALLOWED)
            }
            "/" => {
                let mut page = ok("text/html; charset=utf-8", DASHBOARD.to_owned());
                let policy = HeaderValue::from_static(PAGE_POLICY);
                page.headers_mut().insert(CONTENT_SECURITY_POLICY, policy);
                page
            }
            "/status" => ok("application/json", subject.status()),
            "/history" => ok("application/json", timeline.json()),
            "/metrics" => ok("text/plain; version=0.0.4", subject.metrics()),
            "/healthz" => match subject.trouble() {
                Some(cause) => reply(StatusCode::SERVICE_UNAVAILABLE, "text/plain", cause + "\n"),
                None => ok("text/plain", "ok\n".to_owned()),
            },
            _ => refuse(StatusCode::NOT_FOUND),
        }
    })?;
    Ok([
        ("api", format!("http://{address}/status")),
        ("dashboard", format!("http://{address}/")),
    ])
}
