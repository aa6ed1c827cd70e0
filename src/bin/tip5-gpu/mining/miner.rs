//! A running rig or relay, as the code that is the same for both sees it.

use super::sensors::Monitor;
use std::sync::Arc;
use tip5_gpu::miner::{Blocks, Relay};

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
