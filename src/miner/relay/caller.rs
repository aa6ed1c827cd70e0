//! Who a request is from, as far as a relay can tell.

use super::access::Access;
use std::net::IpAddr;

pub(super) struct Caller<'a> {
    /// A rig gives its name as the request's id.
    pub(super) name: Option<String>,
    /// The client's IP address, or whatever the embedding program gave in its place.
    pub(super) address: Option<&'a str>,
    /// The identity that limits are counted by. Only an open relay sets it.
    pub(super) client: Option<ClientId>,
}

/// What an open relay counts its limits by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum ClientId {
    Ip(IpAddr),
    /// A program that embeds the relay may name its clients in any way, or not at all.
    Named(Option<String>),
}

impl ClientId {
    pub(super) fn of(address: Option<&str>) -> Self {
        let ip = address.and_then(|text| text.parse::<IpAddr>().ok());
        match ip {
            Some(ip) => Self::Ip(Access::subscriber(ip)),
            None => Self::Named(address.map(str::to_owned)),
        }
    }

    /// Whether the client is on this machine or a private network, and so most likely the
    /// operator's.
    pub(super) fn is_local(&self) -> bool {
        match self {
            Self::Ip(IpAddr::V4(ip)) => ip.is_loopback() || ip.is_private(),
            Self::Ip(IpAddr::V6(ip)) => ip.is_loopback() || ip.is_unique_local(),
            Self::Named(_) => false,
        }
    }
}

#[test]
fn a_client_is_an_ipv4_address_or_an_ipv6_network() {
    let id = |text| ClientId::of(Some(text));
    assert_eq!(id("2001:db8:0:1::1"), id("2001:db8:0:1:ffff::2"));
    assert_ne!(id("2001:db8:0:1::1"), id("2001:db8:0:2::1"));
    assert_eq!(id("::ffff:192.0.2.1"), id("192.0.2.1"));
    assert_ne!(id("192.0.2.1"), id("192.0.2.2"));
    for (text, is_local) in [
        ("::1", true),
        ("10.1.2.3", true),
        ("fd00::7", true),
        ("192.0.2.1", false),
        ("2001:db8::1", false),
    ] {
        assert_eq!(id(text).is_local(), is_local, "{text}");
    }
}
