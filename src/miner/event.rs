//! What a rig or a relay reports.

use super::{Proofs, Reason, SetupProblem, VerdictLevel, Waiting, Work};
use crate::Digest;
use serde::{Deserialize, Serialize};

/// Something that happened. Its JSON is an object whose `event` is the name in snake case.
///
/// Devices are numbered from zero, in the order that they were given to the rig.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A device passed its self-test, at the start or after a fault.
    #[non_exhaustive]
    DeviceReady {
        /// Its number.
        device: usize,
        /// Its name.
        name: String,
        /// The kernel that it runs.
        kernel: String,
    },
    /// A device failed, and will be opened again.
    #[non_exhaustive]
    DeviceFault {
        /// Its number.
        device: usize,
        /// What went wrong.
        error: String,
        /// The wait before the next try.
        retry_seconds: u64,
    },
    /// A node answers.
    #[non_exhaustive]
    NodeUp {
        /// Where it is.
        node: String,
        /// Its network, such as `main`.
        network: String,
        /// If it is an open relay: the URL of the page that shows this rig's addresses.
        #[serde(skip_serializing_if = "Option::is_none")]
        page: Option<String>,
    },
    /// A node does not answer, or not usefully. It is tried again until it does.
    #[non_exhaustive]
    NodeDown {
        /// Where it is.
        node: String,
        /// What went wrong.
        error: String,
        /// The setting to change, if the error points to one. It is not in the JSON.
        #[serde(skip)]
        problem: Option<SetupProblem>,
    },
    /// There is a new puzzle to mine.
    Work(Work),
    /// There is nothing to mine.
    #[non_exhaustive]
    Waiting {
        /// Why.
        reason: Waiting,
    },
    /// A solution passed its check on the CPU.
    #[non_exhaustive]
    Found {
        /// The device that found it. A relay does not know.
        device: Option<usize>,
        /// The block's height, or zero in a demo.
        height: u64,
        /// The block's hash.
        hash: Digest,
        /// The address that it pays, abbreviated. The node's own address is not known.
        address: Option<String>,
        /// The timestamp that we or a relay gave it, in milliseconds since 1970.
        timestamp: Option<u64>,
        /// The name of the rig that found it, if it has one.
        rig: Option<String>,
        /// The digest of the further proof that it has, or `None` if it has its composer's own.
        proof: Option<Digest>,
        /// What it pays its guesser if it is accepted, in coins.
        reward: f64,
    },
    /// A found block's fate is known, or has changed. A demo's blocks have none.
    #[non_exhaustive]
    Block {
        /// Its height.
        height: u64,
        /// Its hash.
        hash: Digest,
        /// What became of it.
        fate: Fate,
        /// What is known of why it was rejected.
        reason: Option<String>,
        /// Its network, such as `main`.
        network: String,
        /// What it pays its guesser while it is accepted, in coins.
        reward: f64,
        /// What it also pays our own node for composing it, if that is known.
        composer_reward: Option<f64>,
        /// The name of the rig that found it, if it has one.
        rig: Option<String>,
    },
    /// Mining goes on, but the operator should know this.
    #[non_exhaustive]
    Notice {
        /// A sentence for people.
        message: String,
        /// The setting to change, if it points to one. It is not in the JSON.
        #[serde(skip)]
        problem: Option<SetupProblem>,
    },
    /// The last event. `join` now returns at once, with the error if there was one.
    Stopped,
    /// We have stopped earning, the cause has changed, or we earn again.
    #[non_exhaustive]
    Health {
        /// The cause, as in [`Status::trouble`](super::Status::trouble).
        trouble: Option<String>,
    },
    /// A relay hears from a rig for the first time, or again after it was silent.
    #[non_exhaustive]
    RigJoined {
        /// Its name.
        rig: String,
        /// Where it connects from.
        address: Option<String>,
    },
    /// A relay has not heard from a rig for 30 s.
    #[non_exhaustive]
    RigSilent {
        /// Its name.
        rig: String,
    },
    /// The proofs in use have about doubled in number, or there is a new cause for having only one.
    Proofs(Proofs),
    /// The [verdict](super::Verdict) has a new reason, or one of its reasons has changed in level or
    /// now concerns more cards.
    #[non_exhaustive]
    Alarm {
        /// What is wrong.
        reason: Reason,
        /// The verdict with it.
        verdict: VerdictLevel,
    },
    /// The reason of an [`Alarm`](Self::Alarm) has ended. With a state folder, that alarm may have
    /// been an earlier run's.
    #[non_exhaustive]
    AllClear {
        /// What was wrong.
        reason: Reason,
        /// The verdict without it.
        verdict: VerdictLevel,
    },
}

impl Event {
    /// A notice that points to no setting.
    pub(super) fn notice(message: impl Into<String>) -> Self {
        Self::Notice {
            message: message.into(),
            problem: None,
        }
    }
}

/// What became of a found block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    /// It is on the chain with the most work.
    Accepted,
    /// The node refused it, although its parent was the tip.
    Rejected,
    /// Another block took its place first.
    Stale,
    /// It was on that chain, and is no longer.
    Orphaned,
}
