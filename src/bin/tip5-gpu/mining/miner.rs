//! A running rig or relay, as the code that is the same for both sees it.

use super::sensors::Monitor;
use std::sync::Arc;
use tip5_gpu::miner::{Address, Blocks, Relay};

#[derive(Clone)]
pub enum Miner {
    Rig(Arc<Monitor>),
    Relay(Arc<Relay>),
}

impl Miner {
    pub fn blocks(&self) -> Blocks {
        match self {
            Self::Rig(monitor) => monitor.rig.status().blocks,
            Self::Relay(relay) => relay.blocks(),
        }
    }

    pub fn set_addresses(&self, addresses: Vec<Address>) -> tip5_gpu::Result<()> {
        match self {
            Self::Rig(monitor) => monitor.rig.set_addresses(addresses),
            Self::Relay(relay) => relay.set_addresses(addresses),
        }
    }

    pub fn set_tokens(&self, tokens: Vec<String>) {
        match self {
            Self::Rig(monitor) => monitor.rig.set_tokens(tokens),
            Self::Relay(relay) => relay.set_tokens(tokens),
        }
    }

    pub fn stop(&self) {
        match self {
            Self::Rig(monitor) => monitor.rig.stop(),
            Self::Relay(relay) => relay.stop(),
        }
    }

    pub fn join(&self) -> tip5_gpu::Result<()> {
        match self {
            Self::Rig(monitor) => monitor.rig.join(),
            Self::Relay(relay) => relay.join(),
        }
    }
}
