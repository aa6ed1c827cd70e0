//! What stands between a relay's socket and its methods: the token, who the client is, and an open
//! relay's page.

use super::http::{page, refuse, reply};
use super::session::LogLine;
use super::tokens::AcceptedTokens;
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, Request, Response, StatusCode};
use std::net::IpAddr;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};
use tip5_gpu::miner::Relay;

const MEMBER_PAGE: &str = include_str!("member.html");
const FORWARDED_FOR: &str = "x-forwarded-for";
/// Strangers can cause the warning of a wrong token, so the log gets at most one so often.
const WARNING_INTERVAL: Duration = Duration::from_secs(1);

pub struct RelayGate {
    pub relay: Arc<Relay>,
    pub is_open: bool,
    /// `None` if it asks for no token.
    pub tokens: Option<Arc<AcceptedTokens>>,
    /// The peers whose word on a client's address is believed.
    pub proxies: Vec<IpAddr>,
    pub warnings: GateWarnings,
}

impl RelayGate {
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
        let client = self.client(headers, peer);
        let is_accepted = |tokens: &Arc<AcceptedTokens>| {
            bearer_token(headers).is_some_and(|it| tokens.contains(it))
        };
        if !self.tokens.as_ref().is_none_or(is_accepted) {
            self.warnings
                .of_token(client, headers.contains_key(AUTHORIZATION));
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

    fn client(&self, headers: &HeaderMap, peer: IpAddr) -> IpAddr {
        if self.proxies.contains(&peer) {
            return forwarded_address(headers).unwrap_or(peer);
        }
        if self.is_open && peer.is_loopback() && headers.contains_key(FORWARDED_FOR) {
            self.warnings.of_proxy(peer);
        }
        peer
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// The last address in `X-Forwarded-For`. A proxy adds its own client's there, so all before it is
/// only that client's word.
fn forwarded_address(headers: &HeaderMap) -> Option<IpAddr> {
    let line = headers.get_all(FORWARDED_FOR).iter().next_back()?;
    // The client's part may be any bytes, and must not make the proxy's part unreadable.
    let last = line.as_bytes().rsplit(|&byte| byte == b',').next()?;
    let address: IpAddr = str::from_utf8(last).ok()?.trim().parse().ok()?;
    Some(address.to_canonical())
}

pub struct GateWarnings {
    log: SyncSender<LogLine>,
    last_of_token: Mutex<Option<Instant>>,
    of_proxy: Once,
}

impl GateWarnings {
    pub fn new(log: SyncSender<LogLine>) -> Self {
        Self {
            log,
            last_of_token: Mutex::default(),
            of_proxy: Once::new(),
        }
    }

    fn of_token(&self, client: IpAddr, has_one: bool) {
        let mut last = self.last_of_token.lock().expect("nothing panics under it");
        if last.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
            let what = if has_one { "a wrong" } else { "no" };
            self.warn(format!("{client} gave {what} token"));
            *last = Some(Instant::now());
        }
    }

    fn of_proxy(&self, peer: IpAddr) {
        self.of_proxy.call_once(|| {
            self.warn(format!(
                "{peer} seems to be a proxy, and all its clients share the limits of one; if it is \
                 yours, add --trust-proxy {peer}"
            ));
        });
    }

    fn warn(&self, message: String) {
        let _ = self.log.try_send(LogLine::Notice(message));
    }
}

#[test]
fn whatever_a_client_puts_in_its_headers_the_proxy_has_the_last_word() {
    use test_support::fuzz::{Mutator, rounds};
    let mut mutator = Mutator::new(1);
    let proxys_word: IpAddr = "192.0.2.7".parse().unwrap();
    let samples = ["10.0.0.1, ::1,unknown", "Bearer s3cret", "[2001:db8::1]:80"];
    let mut valid = 0;
    for round in 0..rounds(20_000) {
        let bytes = mutator.bytes(samples[round % samples.len()].as_bytes());
        let Ok(claim) = HeaderValue::from_bytes(&bytes) else {
            continue;
        };
        valid += 1;
        let mut headers = HeaderMap::new();
        headers.insert(AUTHORIZATION, claim.clone());
        headers.insert(FORWARDED_FOR, claim);
        assert!(bearer_token(&headers).is_none_or(|token| bytes.ends_with(token.as_bytes())));
        // Read alone, the claim may come to any address or none, but never to a panic.
        forwarded_address(&headers);

        headers.append(FORWARDED_FOR, HeaderValue::from_static("::ffff:192.0.2.7"));
        assert_eq!(forwarded_address(&headers), Some(proxys_word));
        let appended = HeaderValue::from_bytes(&[&bytes, &b", 192.0.2.7"[..]].concat());
        headers.insert(FORWARDED_FOR, appended.unwrap());
        assert_eq!(forwarded_address(&headers), Some(proxys_word));
    }
    assert!(valid > 5000);
}
