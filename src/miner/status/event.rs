//! What a rig or a relay reports.

use super::{Fate, Proofs, Reason, SetupProblem, VerdictLevel, Waiting, Work};
use crate::Digest;
use serde::Serialize;

/// Something that happened in a rig or a relay. As JSON it is an object, whose field `event` holds
/// the variant's name in snake case.
///
/// Devices are numbered from zero, in the order that they were given to the rig.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A device passed its self-test, at the start or after a fault.
    #[non_exhaustive]
    DeviceReady {
        /// The device's number.
        device: usize,
        /// The device's name.
        name: String,
        /// The kernel that it runs.
        kernel: String,
    },
    /// A device failed, and will be opened again.
    #[non_exhaustive]
    DeviceFault {
        /// The device's number.
        device: usize,
        /// What went wrong.
        error: String,
        /// The wait before the next try.
        retry_seconds: u64,
    },
    /// A node or a relay answers, for the first time or after a failure.
    #[non_exhaustive]
    NodeUp {
        /// Its `HOST:PORT` or URL.
        node: String,
        /// Its network, such as `main`.
        network: String,
        /// If the source is an open relay: the URL of its page for this rig's addresses.
        #[serde(skip_serializing_if = "Option::is_none")]
        page: Option<String>,
    },
    /// A node or a relay does not answer, or not usefully. It is tried again until it does.
    #[non_exhaustive]
    NodeDown {
        /// Its `HOST:PORT` or URL.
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
        /// Why there is nothing to mine.
        reason: Waiting,
    },
    /// A block was found, and its solution passed the check on the CPU. A later
    /// [`Block`](Self::Block) event tells what became of it.
    #[non_exhaustive]
    Found {
        /// The number of the device that found it. A relay does not know this, and gives `None`.
        device: Option<usize>,
        /// The block's height, or zero in a demo.
        height: u64,
        /// The block's hash.
        hash: Digest,
        /// The address that the block pays, abbreviated. It is `None` for the node's own address,
        /// which we do not know.
        address: Option<String>,
        /// The timestamp that we or a relay gave the block, in milliseconds since 1970, or `None`
        /// if it has its composer's.
        timestamp: Option<u64>,
        /// The name of the rig that found it, if it has one.
        rig: Option<String>,
        /// The digest of the block's [further proof](Proofs), or `None` if it has its composer's
        /// own proof.
        proof: Option<Digest>,
        /// What the block pays its guesser if it is accepted, in coins.
        reward: f64,
    },
    /// A found block's fate is known, or has changed. A demo's blocks have none.
    #[non_exhaustive]
    Block {
        /// The block's height.
        height: u64,
        /// The block's hash.
        hash: Digest,
        /// What became of it.
        fate: Fate,
        /// If the block was rejected: what is known of why.
        reason: Option<String>,
        /// Its network, such as `main`.
        network: String,
        /// What it pays its guesser while it is accepted, in coins.
        reward: f64,
        /// The coins that the block also pays our own node for composing it, if that is known.
        composer_reward: Option<f64>,
        /// The name of the rig that found it, if it has one.
        rig: Option<String>,
    },
    /// Mining goes on, but the operator should know this.
    #[non_exhaustive]
    Notice {
        /// A sentence for people.
        message: String,
        /// The setting to change, if the message points to one. It is not in the JSON.
        #[serde(skip)]
        problem: Option<SetupProblem>,
    },
    /// The rig or the relay has stopped, and no event follows. Its `join` now returns at once, with
    /// the error if there was one.
    Stopped,
    /// The result of the health check has changed: it now fails, fails for another cause, or passes
    /// again.
    #[non_exhaustive]
    Health {
        /// Why the check fails, as in [`Status::trouble`](super::Status::trouble), or `None` if it
        /// passes.
        trouble: Option<String>,
    },
    /// A relay hears from a rig for the first time, or again after it was silent.
    #[non_exhaustive]
    RigJoined {
        /// The rig's name.
        rig: String,
        /// The network address that the rig connects from.
        address: Option<String>,
    },
    /// A relay has not heard from a rig for 30 s.
    #[non_exhaustive]
    RigSilent {
        /// The rig's name.
        rig: String,
    },
    /// The number of proofs in use has changed by about a factor of two, or there is a new cause
    /// for having only the composer's own.
    Proofs(Proofs),
    /// The [verdict](super::Verdict) has a new reason, or one of its reasons has changed in level or
    /// now concerns more cards.
    #[non_exhaustive]
    Alarm {
        /// What is wrong.
        reason: Reason,
        /// The verdict's level, now that it has this reason.
        verdict: VerdictLevel,
    },
    /// The reason of an [`Alarm`](Self::Alarm) has ended. With a state folder, that alarm may have
    /// been an earlier run's.
    #[non_exhaustive]
    AllClear {
        /// What was wrong.
        reason: Reason,
        /// The verdict's level, now that this reason has ended.
        verdict: VerdictLevel,
    },
}

impl Event {
    /// A notice that points to no setting.
    pub(crate) fn notice(message: impl Into<String>) -> Self {
        Self::Notice {
            message: message.into(),
            problem: None,
        }
    }
}
