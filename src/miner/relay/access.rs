//! Who may use a relay, and whom a request is from.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{PoisonError, RwLock};
use subtle::ConstantTimeEq;

/// The checks that a server makes of each HTTP request, before it passes the body to
/// [`Relay::answer_from`](super::Relay::answer_from). The default admits everyone, and trusts no proxy.
#[derive(Default)]
pub struct Access {
    /// A token is looked up by a hash with a secret key, and then compared in constant time. So the
    /// time that a refusal takes reveals nothing, and does not grow with the number of tokens.
    hasher: RandomState,
    /// `None` while no token is required.
    tokens_by_hash: RwLock<Option<HashMap<u64, String>>>,
    proxies: Vec<IpAddr>,
}

/// Why a request is not admitted. The HTTP status for either is 401.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Denial {
    /// The request has no `Authorization` header.
    #[error("no token")]
    NoToken,
    /// The request's `Authorization` header holds none of the required tokens.
    #[error("a wrong token")]
    WrongToken,
}

impl Access {
    /// Checks for a server behind reverse proxies at these addresses. The `X-Forwarded-For` header
    /// is believed only on connections from them.
    pub fn behind(proxies: impl IntoIterator<Item = IpAddr>) -> Self {
        Self {
            proxies: proxies.into_iter().map(|it| it.to_canonical()).collect(),
            ..Self::default()
        }
    }

    /// From now on, admits only requests that have one of these bearer tokens. They replace any
    /// earlier tokens, and an empty list admits nobody.
    pub fn require_tokens(&self, tokens: impl IntoIterator<Item = String>) {
        let entry = |token: String| (self.hasher.hash_one(token.as_str()), token);
        let by_hash = tokens.into_iter().map(entry).collect();
        *self
            .tokens_by_hash
            .write()
            .unwrap_or_else(PoisonError::into_inner) = Some(by_hash);
    }

    /// Checks a request's token. `authorization` is the value of the request's `Authorization`
    /// header, if it has one. Every request passes until [`require_tokens`](Self::require_tokens)
    /// is called.
    pub fn admit(&self, authorization: Option<&[u8]>) -> Result<(), Denial> {
        let tokens = self
            .tokens_by_hash
            .read()
            .unwrap_or_else(PoisonError::into_inner);
        let Some(tokens) = &*tokens else {
            return Ok(());
        };
        let header = authorization.ok_or(Denial::NoToken)?;
        let given = bearer_token(header).ok_or(Denial::WrongToken)?;
        let token = tokens.get(&self.hasher.hash_one(given));
        match token.is_some_and(|it| it.as_bytes().ct_eq(given.as_bytes()).into()) {
            true => Ok(()),
            false => Err(Denial::WrongToken),
        }
    }

    /// Whether `peer` is one of the trusted proxies, whose connections carry other clients'
    /// requests.
    pub fn is_proxy(&self, peer: IpAddr) -> bool {
        self.proxies.contains(&peer.to_canonical())
    }

    /// Returns the IP address that a request is from. `peer` is the address of the connection, and
    /// `forwarded_for` is the value of the request's last `X-Forwarded-For` header, if it has one.
    /// The header counts only if `peer` is a trusted proxy.
    pub fn client(&self, peer: IpAddr, forwarded_for: Option<&[u8]>) -> IpAddr {
        let believed = forwarded_for.filter(|_| self.is_proxy(peer));
        believed
            .and_then(last_address)
            .unwrap_or(peer)
            .to_canonical()
    }

    /// Returns the address to count a client's limits by: an IPv4 address as it is, or the /64
    /// prefix of an IPv6 one. One subscriber gets a whole /64, and could send each request from
    /// another address in it.
    pub fn subscriber(client: IpAddr) -> IpAddr {
        match client.to_canonical() {
            IpAddr::V6(ip) if !ip.is_loopback() => {
                Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into()
            }
            ip => ip,
        }
    }
}

fn bearer_token(header: &[u8]) -> Option<&str> {
    let (scheme, token) = str::from_utf8(header).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// The last address in an `X-Forwarded-For` header. A proxy appends the address of its own client.
/// All before that came from the client, and may be false.
fn last_address(forwarded_for: &[u8]) -> Option<IpAddr> {
    // The client's part may be any bytes, and must not make the proxy's part unreadable.
    let last = forwarded_for.rsplit(|&byte| byte == b',').next()?;
    str::from_utf8(last).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use test_support::fuzz::{Mutator, rounds};

    #[test]
    fn only_a_present_token_is_admitted_once_any_is_required() {
        let access = Access::default();
        assert_eq!(access.admit(None), Ok(()));
        access.require_tokens(["s3cret".to_owned()]);
        assert_eq!(access.admit(None), Err(Denial::NoToken));
        assert_eq!(access.admit(Some(b"bearer s3cret")), Ok(()));
        assert_eq!(access.admit(Some(b"Basic s3cret")), Err(Denial::WrongToken));
        access.require_tokens([]);
        assert_eq!(
            access.admit(Some(b"Bearer s3cret")),
            Err(Denial::WrongToken)
        );
    }

    #[test]
    fn whatever_a_client_puts_in_its_headers_the_proxy_has_the_last_word() {
        let [proxy, client] = ["127.0.0.1", "192.0.2.7"].map(|it| it.parse::<IpAddr>().unwrap());
        let access = Access::behind([proxy]);
        access.require_tokens(["s3cret".to_owned()]);
        assert_eq!(access.client(proxy, Some(b"::ffff:192.0.2.7")), client);

        let mut mutator = Mutator::new(1);
        let samples = ["10.0.0.1, ::1,unknown", "Bearer s3cret", "[2001:db8::1]:80"];
        for round in 0..rounds(20_000) {
            let claim = mutator.bytes(samples[round % samples.len()].as_bytes());
            assert!(access.admit(Some(&claim)).is_err() || claim.ends_with(b" s3cret"));
            // The claim alone may parse as any address, but must not cause a panic.
            access.client(proxy, Some(&claim));
            assert_eq!(access.client(client, Some(&claim)), client);
            let appended = [&claim, &b", 192.0.2.7"[..]].concat();
            assert_eq!(access.client(proxy, Some(&appended)), client);
        }
    }
}
