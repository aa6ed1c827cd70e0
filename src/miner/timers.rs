//! How long the miner waits for each thing.

use crate::error::quoted;
use crate::{Error, Result};
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timers {
    /// How long to wait for a source's reply to any call but a submission, or for the prover's
    /// service.
    pub(crate) reply: Duration,
    /// The wait before connecting again to a node that failed. After a failure that comes from how
    /// things are set up, the wait is five times this.
    pub(crate) retry: Duration,
    /// The wait before a block that is not on the chain is sent again. Refusals lengthen the wait,
    /// to at most six times this.
    pub(crate) resend: Duration,
    /// The time between two checks that a mainnet node has peers.
    pub(crate) health: Duration,
    /// While we have a proposal: the least time between two calls that look for a better one. Each
    /// makes the node encode a whole block.
    pub(crate) better: Duration,
    /// The time between two requests to a prover's service that has no next proof yet.
    pub(crate) proofs: Duration,
    /// How long a proposal is mined before it gets new timestamps.
    pub(crate) restamp: Duration,
    /// How long a proposal is still mined after its source fell silent. This covers a node's
    /// restart, and four times in five the tip has not moved by then.
    pub(crate) grace: Duration,
    /// The longest that a found block, while it is being sent, keeps us from mining on its parent.
    pub(crate) hold: Duration,
    /// How long we may have no work before the health check fails. Composing takes a few minutes.
    pub(crate) idle: Duration,
    /// How long mainnet may go without a new block before the health check fails. By chance, one
    /// block in 200,000 is that late.
    pub(crate) stalled: Duration,
    /// The longest wait for a found block, or a relay's new proposal, to be written. After that it
    /// is sent or served anyway. A rig and its relay may each wait, and together they stay under a
    /// second.
    pub(crate) disk: Duration,
    /// How long fetching a proposal may occupy a source's only connection before a second
    /// connection is opened.
    pub(crate) fetch: Duration,
    /// If a rival block becomes the tip this soon after a node refused ours, then ours was only
    /// late, and not invalid.
    pub(crate) late: Duration,
    /// The shortest pause in restamping after a node has refused a block with our timestamp.
    pub(crate) distrust: Duration,
    /// The longest such pause.
    pub(crate) longest_distrust: Duration,
    /// The longest that the miner's thread sleeps with nothing to do.
    pub(crate) tick: Duration,
    /// The time between a rig's reports to a relay.
    pub(crate) report: Duration,
    /// How long a relay may hear nothing from a rig before it calls that rig silent.
    pub(crate) silent: Duration,
    /// The time between a member's reports to an open relay. It is longer than `report`, as that
    /// relay may have thousands of rigs to hear.
    pub(crate) member_report: Duration,
    /// The time between two writes of an open relay's shares by address, and of a logbook.
    pub(crate) accounts: Duration,
    /// How long a reason must last before it enters the verdict, and be gone before it leaves. That
    /// keeps the verdict from flickering.
    pub(crate) settle: Duration,
    /// How long the work must have been the same before a rig's rate is compared with its usual
    /// rate. It equals the span over which a rig averages the rate that it reports.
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
    /// The wait before a block that got no answer is sent again. It is half of `retry`, which
    /// leaves the other half for connecting.
    pub(super) fn resend_lost(&self) -> Duration {
        self.retry / 2
    }

    /// The time between two judgements of how the farm is doing.
    pub(super) fn judgement(&self) -> Duration {
        self.settle / 3
    }

    /// How long a relay that has just started waits for the rigs that it remembers, before it calls
    /// them missing. A rig tries to connect each second.
    pub(super) fn roll_call(&self) -> Duration {
        self.silent / 4
    }

    /// Sets the timer that has this field name, for the deprecated `Nodes::timer`.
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
