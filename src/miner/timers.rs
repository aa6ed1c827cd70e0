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
    /// Before sending again a block that is not on the chain. Refusals make it up to six times this.
    pub(crate) resend: Duration,
    /// Between asking a mainnet node about its peers.
    pub(crate) health: Duration,
    /// Between two calls for which a node encodes a whole block, while we have a proposal.
    pub(crate) better: Duration,
    /// Between two requests to a prover's service that has no next proof yet.
    pub(crate) proofs: Duration,
    /// Between two timestamps of one proposal.
    pub(crate) restamp: Duration,
    /// How long an offer is mined after its source fell silent. It covers a restart, and four
    /// times in five the tip has not moved by then.
    pub(crate) grace: Duration,
    /// How long a block that is on its way keeps us from mining on its parent.
    pub(crate) hold: Duration,
    /// How long we may have no work before that is trouble. Composing takes a few minutes.
    pub(crate) idle: Duration,
    /// How long mainnet may not grow before that is trouble. By chance, one block in 200,000 is
    /// that late.
    pub(crate) stalled: Duration,
    /// How long a found block or a relay's new proposal waits to be written before it goes on. A
    /// rig and its relay may each wait, and together they stay under a second.
    pub(crate) disk: Duration,
    /// How long a fetch may keep a source's connection to itself before a second one is opened.
    pub(crate) fetch: Duration,
    /// If a rival becomes the tip this soon after a refusal, the refused block was only late.
    pub(crate) late: Duration,
    /// The shortest and the longest pause in restamping after a node has refused our timestamp.
    pub(crate) distrust: Duration,
    pub(crate) longest_distrust: Duration,
    /// The longest that the miner's thread sleeps with nothing to do.
    pub(crate) tick: Duration,
    /// Between a rig's reports to a relay, and how long a relay waits before it calls one silent.
    pub(crate) report: Duration,
    pub(crate) silent: Duration,
    /// Between a member's reports to an open relay, which may have thousands of rigs to hear.
    pub(crate) member_report: Duration,
    /// Between two writes of an open relay's shares by address, and of a logbook.
    pub(crate) accounts: Duration,
    /// How long a reason must last before it enters the verdict, and be gone before it leaves.
    pub(crate) settle: Duration,
    /// How long work must have been the same before a rig's rate is compared with its usual one. It
    /// is the span of the rate that a rig reports.
    pub(crate) steady: Duration,
}

impl Default for Timers {
    fn default() -> Self {
        Self {
            reply: Duration::from_secs(10),
            retry: Duration::from_secs(1),
            resend: Duration::from_secs(5),
            health: Duration::from_secs(5),
            better: Duration::from_secs(1),
            proofs: Duration::from_millis(200),
            restamp: Duration::from_secs(30),
            grace: Duration::from_secs(120),
            hold: Duration::from_secs(60),
            idle: Duration::from_secs(15 * 60),
            stalled: Duration::from_secs(2 * 3600),
            disk: Duration::from_millis(400),
            fetch: Duration::from_millis(300),
            late: Duration::from_secs(5),
            distrust: Duration::from_secs(10 * 60),
            longest_distrust: Duration::from_secs(7 * 86_400),
            tick: Duration::from_millis(100),
            report: Duration::from_secs(1),
            silent: Duration::from_secs(30),
            member_report: Duration::from_secs(10),
            accounts: Duration::from_secs(60),
            settle: Duration::from_secs(3),
            steady: Duration::from_secs(60),
        }
    }
}

impl Timers {
    /// Before sending again a block that got no answer. With connecting, that stays within `retry`.
    pub(super) fn resend_lost(&self) -> Duration {
        self.retry / 2
    }

    /// Between two judgements of how the farm is doing.
    pub(super) fn judgement(&self) -> Duration {
        self.settle / 3
    }

    /// How long a relay that has just started waits for the rigs that it remembers, before it calls
    /// them missing. A rig tries to connect each second.
    pub(super) fn roll_call(&self) -> Duration {
        self.silent / 4
    }

    pub(super) fn set(&mut self, name: &str, milliseconds: u16) -> Result<()> {
        let timer = match name {
            "reply" => &mut self.reply,
            "retry" => &mut self.retry,
            "resend" => &mut self.resend,
            "health" => &mut self.health,
            "better" => &mut self.better,
            "restamp" => &mut self.restamp,
            "grace" => &mut self.grace,
            "hold" => &mut self.hold,
            "disk" => &mut self.disk,
            "fetch" => &mut self.fetch,
            "late" => &mut self.late,
            "distrust" => &mut self.distrust,
            "report" => &mut self.report,
            "member_report" => &mut self.member_report,
            "accounts" => &mut self.accounts,
            "settle" => &mut self.settle,
            "steady" => &mut self.steady,
            "silent" => &mut self.silent,
            "idle" => &mut self.idle,
            "stalled" => &mut self.stalled,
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
