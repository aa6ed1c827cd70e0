//! A running rig or relay, as the code that is the same for both sees it.

use std::sync::Arc;
use tip5_gpu::miner::{Address, Blocks, History, Relay, Rig};

#[derive(Clone)]
pub enum Miner {
    Rig(Arc<Rig>),
    Relay(Arc<Relay>),
}

impl Miner {
    pub fn blocks(&self) -> Blocks {
        match self {
            Self::Rig(rig) => rig.status().blocks,
            Self::Relay(relay) => relay.blocks(),
        }
    }

    pub fn history(&self) -> History {
        match self {
            Self::Rig(rig) => rig.history(),
            Self::Relay(relay) => relay.history(),
        }
    }

    pub fn set_addresses(&self, addresses: Vec<Address>) -> tip5_gpu::Result<()> {
        match self {
            Self::Rig(rig) => rig.set_addresses(addresses),
            Self::Relay(relay) => relay.set_addresses(addresses),
        }
    }

    pub fn set_tokens(&self, tokens: Vec<String>) {
        match self {
            Self::Rig(rig) => rig.set_tokens(tokens),
            Self::Relay(relay) => relay.set_tokens(tokens),
        }
    }

    pub fn stop(&self) {
        match self {
            Self::Rig(rig) => rig.stop(),
            Self::Relay(relay) => relay.stop(),
        }
    }

    pub fn join(&self) -> tip5_gpu::Result<()> {
        match self {
            Self::Rig(rig) => rig.join(),
            Self::Relay(relay) => relay.join(),
        }
    }
}
