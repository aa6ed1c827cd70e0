//! Where a node or a relay is.

use crate::{Error, Result, error::quoted};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

/// A node or relay to mine for. The default is `127.0.0.1:9799`, the tarpc port of a node on this
/// machine.
///
/// It is parsed from `HOST:PORT` for a node's own RPC port, whose protocol is tarpc. A relay, or a
/// node's JSON-RPC port, is `http://HOST:PORT`, or with the `tls` feature also `https://HOST`.
#[derive(Clone)]
pub struct Node {
    pub(super) place: String,
    pub(super) cookie: Option<PathBuf>,
    pub(super) token: Option<String>,
}

impl Node {
    /// Whether this node is reached by JSON-RPC, over HTTP or HTTPS, and not by tarpc.
    pub fn is_http(&self) -> bool {
        self.place.starts_with("http://") || self.is_https()
    }

    /// Whether this node is reached over HTTPS.
    pub fn is_https(&self) -> bool {
        self.place.starts_with("https://")
    }

    /// Sets the file that holds a tarpc node's cookie, the secret that authorises calls to it. By
    /// default a node on loopback is asked where that file is.
    #[must_use]
    pub fn cookie(mut self, file: impl Into<PathBuf>) -> Self {
        self.cookie = Some(file.into());
        self
    }

    /// Sets the bearer token to give this relay. It is used in place of the
    /// [shared tokens](crate::miner::Nodes::tokens).
    #[must_use]
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }
}

impl Default for Node {
    fn default() -> Self {
        "127.0.0.1:9799".parse().expect("it is a host and a port")
    }
}

impl FromStr for Node {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |cause| Error::invalid(format!("{} is not a node: {cause}", quoted(text)));
        let form = || {
            refuse("write HOST:PORT for a node, or http://HOST:PORT or https://HOST for a relay")
        };
        let uri: ureq::http::Uri = text.trim().parse().map_err(|_| form())?;
        let authority = uri.authority().ok_or_else(form)?;
        let bad_port = authority.port().is_none() && authority.as_str() != authority.host();
        let place = match uri.scheme_str() {
            _ if bad_port || authority.host().is_empty() || text.contains('@') => {
                return Err(form());
            }
            Some("https") if !cfg!(feature = "tls") => {
                return Err(refuse("this build lacks the `tls` feature"));
            }
            Some(scheme @ ("http" | "https")) => {
                format!("{scheme}://{authority}{}", uri.path().trim_end_matches('/'))
            }
            Some(scheme) if scheme.contains("stratum") => {
                return Err(refuse(
                    "mining is solo, with no pool: join an open relay by https://HOST, or run your own node",
                ));
            }
            None if authority.port().is_some() => authority.to_string(),
            _ => return Err(form()),
        };
        Ok(Self {
            place,
            cookie: None,
            token: None,
        })
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place)
    }
}

/// Leaves out the token.
impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_read_or_refused() {
        for (text, shown, http) in [
            ("localhost:9799", "localhost:9799", false),
            ("[::1]:9799", "[::1]:9799", false),
            ("HTTP://relay:9797/", "http://relay:9797", true),
            ("http://relay/farm", "http://relay/farm", true),
        ] {
            let node: Node = text.parse().unwrap();
            assert_eq!((node.to_string().as_str(), node.is_http()), (shown, http));
        }
        let secure = "HTTPS://relay/".parse::<Node>().map(|it| it.to_string());
        assert_eq!(
            secure.ok().as_deref(),
            cfg!(feature = "tls").then_some("https://relay")
        );
        let bad = "relay|:9|a:99999|http://a:x|ftp://a|stratum+tcp://a:1|http://u:p@a|a b:1|";
        for text in bad.split('|') {
            assert!(text.parse::<Node>().is_err(), "{text}");
        }
    }
}
