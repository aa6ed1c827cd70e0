//! The addresses and the tokens that a miner gives its sources. Both can change while it runs.

use super::{Address, Node};
use crate::miner::lock;
use crate::neptune::header::MAX_ADDRESSES;
use crate::{Error, Result};
use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};

/// The most tokens that one relay is offered. Each wrong one costs a request.
const MAX_OFFERED_TOKENS: usize = 8;

/// Bearer tokens, in the order in which they are offered.
#[derive(Clone, Default)]
pub(crate) struct Tokens(pub(super) Arc<[String]>);

impl FromIterator<String> for Tokens {
    fn from_iter<I: IntoIterator<Item = String>>(tokens: I) -> Self {
        Self(tokens.into_iter().take(MAX_OFFERED_TOKENS).collect())
    }
}

/// Leaves out the tokens themselves.
impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens", self.0.len())
    }
}

/// The addresses and tokens in force, which all of a miner's connections share.
pub(crate) struct SharedCredentials {
    has_http_source: bool,
    /// If this is empty, blocks pay the address that each source chooses.
    addresses: Mutex<Arc<[Address]>>,
    tokens: Mutex<Tokens>,
}

impl SharedCredentials {
    /// For these sources, with no address and no token yet.
    pub(crate) fn new(sources: &[Node]) -> Self {
        Self {
            has_http_source: sources.iter().any(Node::is_http),
            addresses: Mutex::default(),
            tokens: Mutex::default(),
        }
    }

    pub(crate) fn addresses(&self) -> Arc<[Address]> {
        Arc::clone(&lock(&self.addresses))
    }

    /// Replaces the addresses. A repeated address counts once. On an error the old addresses stay.
    pub(crate) fn set_addresses(&self, mut addresses: Vec<Address>) -> Result<()> {
        let mut seen = HashSet::new();
        addresses.retain(|address| seen.insert(address.as_str().to_owned()));
        if addresses.len() > MAX_ADDRESSES {
            let count = addresses.len();
            let cause = format!("{count} addresses are over the limit of {MAX_ADDRESSES}");
            return Err(Error::invalid(cause));
        }
        if self.has_http_source && addresses.iter().any(Address::is_secret) {
            let cause = "a symmetric key can spend what it is paid, so it is not sent over HTTP";
            return Err(Error::invalid(cause));
        }
        *lock(&self.addresses) = addresses.into();
        Ok(())
    }

    pub(super) fn tokens(&self) -> Tokens {
        lock(&self.tokens).clone()
    }

    pub(crate) fn set_tokens(&self, tokens: Tokens) {
        *lock(&self.tokens) = tokens;
    }
}
