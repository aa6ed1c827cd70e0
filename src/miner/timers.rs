//! How long the miner waits for each thing. Tests hand it shorter times.

use crate::error::quoted;
use crate::{Error, Result};
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timers {
    /// For a node's reply to any call but a submission.
    pub(crate) reply: Duration,
    /// Before connecting again to a node that failed. It is five times this for a lasting failure.
    pub(crate) retry: Duration,
    /// Before sending again a block that a node took, but has not put on its chain.
    pub(crate) resend: Duration,
    /// Between asking a mainnet node about its peers. The call also sums its wallet.
    pub(crate) health: Duration,
    /// Between asking a node for a better proposal than the one in hand. It encodes a whole block
    /// to answer.
    pub(crate) better: Duration,
    /// Between two timestamps of one proposal.
    pub(crate) restamp: Duration,
}

impl Default for Timers {
    fn default() -> Self {
        Self {
            reply: Duration::from_secs(10),
            retry: Duration::from_secs(1),
            resend: Duration::from_secs(5),
            health: Duration::from_secs(5),
            better: Duration::from_secs(1),
            restamp: Duration::from_secs(30),
        }
    }
}

impl Timers {
    pub(super) fn set(&mut self, name: &str, milliseconds: u16) -> Result<()> {
        let timer = match name {
            "reply" => &mut self.reply,
            "retry" => &mut self.retry,
            "resend" => &mut self.resend,
            "health" => &mut self.health,
            "better" => &mut self.better,
            "restamp" => &mut self.restamp,
            _ => {
                return Err(Error::invalid(format!(
                    "there is no timer {}",
                    quoted(name)
                )));
            }
        };
        *timer = Duration::from_millis(milliseconds.into());
        Ok(())
    }
}
