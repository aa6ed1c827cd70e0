//! The HTTP side of a relay. It has the library check each request's token, passes the request on
//! to the relay, and serves the page of an open relay's members.

use super::http::{page, refuse, reply};
use super::log_line::Log;
use super::pages::MEMBER_PAGE;
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, Request, Response, StatusCode};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};
use tip5_gpu::miner::{Access, Denial, Relay};

const FORWARDED_FOR: &str = "x-forwarded-for";
/// The least time between two warnings of a wrong token. Strangers can cause those, and could
/// otherwise flood the log.
const WARNING_INTERVAL: Duration = Duration::from_secs(1);

pub struct RelayGate {
    pub relay: Arc<Relay>,
    pub is_open: bool,
    pub access: Arc<Access>,
    pub warnings: GateWarnings,
}

impl RelayGate {
    /// Answers one request. `peer` is the other end of the connection, which may be a proxy.
    pub fn handle(&self, request: &Request<Bytes>, peer: IpAddr) -> Response<String> {
        // The page is the same for everybody, so it needs no token. It fetches its figures by POST,
        // and that does need one if the relay has any.
        if self.is_open && [Method::GET, Method::HEAD].contains(request.method()) {
            return match request.uri().path().ends_with('/') {
                true => page(MEMBER_PAGE),
                false => refuse(StatusCode::NOT_FOUND),
            };
        }
        let headers = request.headers();
        let forwarded_for = headers.get_all(FORWARDED_FOR).iter().next_back();
        let client = self
            .access
            .client(peer, forwarded_for.map(HeaderValue::as_bytes));
        if self.is_open
            && peer.is_loopback()
            && forwarded_for.is_some()
            && !self.access.is_proxy(peer)
        {
            self.warnings.of_proxy(peer);
        }
        let authorization = headers.get(AUTHORIZATION).map(HeaderValue::as_bytes);
        if let Err(denial) = self.access.admit(authorization) {
            self.warnings.of_token(client, denial);
            let mut response = refuse(StatusCode::UNAUTHORIZED);
            let scheme = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(WWW_AUTHENTICATE, scheme);
            return response;
        }
        if request.method() != Method::POST {
            return refuse(StatusCode::METHOD_NOT_ALLOWED);
        }
        let answer = self.relay.answer_from(request.body(), &client.to_string());
        reply(StatusCode::OK, "application/json", answer)
    }
}

/// Logs the gate's warnings, and keeps them from being repeated too often.
pub struct GateWarnings {
    log: Log,
    last_of_token: Mutex<Option<Instant>>,
    of_proxy: Once,
}

impl GateWarnings {
    pub fn new(log: Log) -> Self {
        Self {
            log,
            last_of_token: Mutex::default(),
            of_proxy: Once::new(),
        }
    }

    fn of_token(&self, client: IpAddr, denial: Denial) {
        let mut last = self.last_of_token.lock().expect("nothing panics under it");
        if last.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
            self.log.notice(format!("{client} gave {denial}"));
            *last = Some(Instant::now());
        }
    }

    /// Warns, once in a run, that requests seem to come through a proxy that `--trust-proxy` does
    /// not name.
    fn of_proxy(&self, peer: IpAddr) {
        self.of_proxy.call_once(|| {
            self.log.notice(format!(
                "{peer} seems to be a proxy, and all its clients share the limits of one; if it is \
                 yours, add --trust-proxy {peer}"
            ));
        });
    }
}
