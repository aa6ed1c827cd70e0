//! Carries a JSON-RPC request and its reply, over HTTP or HTTPS.

use crate::miner::SetupProblem;
use crate::miner::failure::{Answer, Failure};
use crate::miner::node::{Dialer, MAX_REPLY, Node};
use crate::miner::node::{SharedCredentials, Tokens};
use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;
use ureq::Body;
use ureq::http::{Response, StatusCode};

/// Carries requests to a source. The simulation has its own, in place of [`Http`].
pub(crate) trait Transport: Send {
    /// The text of the reply to one request. `method` is only for a failure's message.
    fn exchange(&self, method: &str, request: String, timeout: Duration) -> Answer<String>;
}

pub(crate) struct Http {
    agent: ureq::Agent,
    node: Node,
    credentials: Arc<SharedCredentials>,
    /// The index of the token that the relay last accepted.
    good_token: Cell<usize>,
}

impl Http {
    pub(crate) fn new(dialer: &Dialer) -> Self {
        // The token is for the relay alone, so it goes to no proxy and follows no redirect. A relay
        // reads neither `User-Agent` nor `Accept`, so leaving them out saves bytes at each poll.
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent("")
            .accept("");
        #[cfg(feature = "tls")]
        let config = config.tls_config(tls::system_config());
        Self {
            agent: config.build().new_agent(),
            node: dialer.node.clone(),
            credentials: Arc::clone(&dialer.credentials),
            good_token: Cell::new(0),
        }
    }

    fn post(
        &self,
        request: &str,
        token: Option<&str>,
        timeout: Duration,
    ) -> Result<Response<Body>, ureq::Error> {
        let mut post = self.agent.post(&self.node.place);
        post = post.content_type("application/json");
        if let Some(token) = token {
            post = post.header("authorization", format!("Bearer {token}"));
        }
        let post = post.config().timeout_global(Some(timeout)).build();
        post.send(request)
    }

    /// Posts the request with each token in turn, until one is not refused. It starts with the
    /// token that was last accepted.
    fn post_with_token(
        &self,
        method: &str,
        request: &str,
        timeout: Duration,
    ) -> Answer<Response<Body>> {
        let Tokens(tokens) = match &self.node.token {
            Some(own) => Tokens::from_iter([own.clone()]),
            None => self.credentials.tokens(),
        };
        let tries = tokens.len().max(1);
        for offset in 0..tries {
            let place = (self.good_token.get() + offset) % tries;
            let response = self.post(request, tokens.get(place).map(String::as_str), timeout);
            let response = response.map_err(|error| failure_of(error, method, timeout))?;
            if response.status() != StatusCode::UNAUTHORIZED {
                self.good_token.set(place);
                return Ok(response);
            }
        }
        let cause = match tokens.len() {
            0 => "it needs the relay's token",
            1 => "it says that the token is wrong",
            _ => "it says that each token is wrong",
        };
        Err(Failure::setup(SetupProblem::Token, cause))
    }
}

impl Transport for Http {
    fn exchange(&self, method: &str, request: String, timeout: Duration) -> Answer<String> {
        let mut response = self.post_with_token(method, &request, timeout)?;
        let status = response.status();
        // A proxy gives these when the relay behind it is down, or when we are over one of its
        // limits.
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Err(Failure::passing(format!("it answers {status}")));
        }
        if status != StatusCode::OK {
            return Err(Failure::garbage(method, status));
        }
        let body = response.body_mut().with_config().limit(MAX_REPLY);
        let text = body.read_to_string();
        text.map_err(|error| failure_of(error, method, timeout))
    }
}

fn failure_of(error: ureq::Error, method: &str, timeout: Duration) -> Failure {
    #[cfg(feature = "tls")]
    if let Some(failure) = tls::failure_of(&error) {
        return failure;
    }
    match error {
        ureq::Error::Timeout(_) => Failure::silent(method, timeout),
        ureq::Error::BodyExceedsLimit(_) => Failure::too_long(method),
        ureq::Error::Protocol(error) => Failure::garbage(method, error),
        error => Failure::passing(format!("cannot connect: {error}")),
    }
}

#[cfg(feature = "tls")]
mod tls {
    use super::{Failure, SetupProblem};
    use rustls::CertificateError;
    use std::sync::Arc;
    use ureq::tls::{RootCerts, TlsConfig};

    /// Trusts the certificates that the operating system does.
    pub(super) fn system_config() -> TlsConfig {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider)
            .build()
    }

    /// `None` unless the error is one of TLS.
    pub(super) fn failure_of(error: &ureq::Error) -> Option<Failure> {
        let error = match error {
            ureq::Error::Rustls(error) => error,
            ureq::Error::Io(error) => error.get_ref()?.downcast_ref()?,
            _ => return None,
        };
        let untrusted = |cause: &dyn std::fmt::Display| {
            let message = format!("its TLS certificate is not trusted: {cause}");
            Failure::setup(SetupProblem::Certificate, message)
        };
        Some(match error {
            rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
                untrusted(&"no authority that this system knows has signed it")
            }
            // For an expired certificate and one that is not valid yet, rustls's message holds the
            // present time. Each try would then look like a new failure, and be logged again.
            rustls::Error::InvalidCertificate(
                CertificateError::Expired | CertificateError::ExpiredContext { .. },
            ) => untrusted(&"it has expired"),
            rustls::Error::InvalidCertificate(
                CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. },
            ) => untrusted(&"it is not valid yet"),
            rustls::Error::InvalidCertificate(cause) => untrusted(cause),
            rustls::Error::InvalidMessage(_) => {
                Failure::lasting("it does not speak TLS, so it may be a relay for http://")
            }
            error => Failure::passing(format!("TLS failed: {error}")),
        })
    }
}
