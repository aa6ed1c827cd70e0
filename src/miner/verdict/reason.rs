//! A verdict and its reasons.

use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::fmt;

/// How a rig, or a relay with its farm, is doing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// That of its worst reason.
    pub level: VerdictLevel,
    /// All that is wrong, worst first.
    pub reasons: Vec<Reason>,
    /// What it is doing now, for people. The pauses between blocks change only this.
    pub activity: String,
}

impl Verdict {
    pub(super) fn new(mut reasons: Vec<Reason>, activity: String) -> Self {
        // A shorter name comes first, which puts rig9 before rig10.
        reasons.sort_by_cached_key(|reason| {
            let subject = reason.subject.clone().unwrap_or_default();
            (Reverse(reason.level), reason.kind, subject.len(), subject)
        });
        Self {
            level: reasons.first().map_or(VerdictLevel::Well, |it| it.level),
            reasons,
            activity,
        }
    }
}

/// The levels, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum VerdictLevel {
    /// Nothing needs attention.
    Well,
    /// It earns less than it could, or is at risk.
    Degraded,
    /// It can find no block that would count.
    NotEarning,
}

impl fmt::Display for VerdictLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Well => "well",
            Self::Degraded => "degraded",
            Self::NotEarning => "not earning",
        })
    }
}

/// One thing that is wrong. Its kind and its subject tell it from the others.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// How bad it is.
    pub level: VerdictLevel,
    /// What sort of thing it is.
    pub kind: ReasonKind,
    /// The name of the relay's rig or of the source, or the hash of the block, if it is about one.
    pub subject: Option<String>,
    /// What is wrong, for people. It may hold text that a rig or a node has chosen.
    pub text: String,
    /// How many cards it is about. More than before is worth another alarm.
    #[serde(skip)]
    pub(super) cards: usize,
    /// Whether it is a fault as soon as it is seen. Others must last a moment to count.
    #[serde(skip)]
    pub(super) is_certain: bool,
}

impl Reason {
    pub(crate) fn new(level: VerdictLevel, kind: ReasonKind, text: impl Into<String>) -> Self {
        Self {
            level,
            kind,
            subject: None,
            text: text.into(),
            cards: 0,
            is_certain: false,
        }
    }

    pub(super) fn about(mut self, subject: impl ToString) -> Self {
        self.subject = Some(subject.to_string());
        self
    }

    pub(super) fn at_once(mut self) -> Self {
        self.is_certain = true;
        self
    }
}

/// The kinds of reason. Among reasons of one level, a verdict lists them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReasonKind {
    /// A found block is not getting to a node.
    BlockUnsent,
    /// A node or a relay does not answer, refuses us, or has lost its own node.
    NodeLost,
    /// There is nothing to mine, and that is not the normal pause between blocks.
    NoWork,
    /// Mainnet's chain has not grown for hours.
    ChainStalled,
    /// The whole rig was told to pause.
    Paused,
    /// A relay has no rig that can mine.
    NoRigs,
    /// The network's rules may have changed.
    RulesInDoubt,
    /// The state folder cannot be written.
    StoreFailing,
    /// The prover's service has answered within the last day, and no longer does.
    ProverLost,
    /// A node has refused a block with a further proof, so none is used.
    ProofsRefused,
    /// An open relay's work cannot be made to pay its members.
    NoMemberWork,
    /// A relay's rig is silent.
    RigMissing,
    /// A relay's rig reports a fault of its own.
    RigTrouble,
    /// Cards have failed.
    CardsFailed,
    /// Cards are paused, as when they are too hot.
    CardsPaused,
    /// A rig is at under half of its usual rate.
    RigSlow,
    /// A node has refused a block with our timestamp, so its blocks are mined as it gives them.
    RestampingPaused,
}

impl ReasonKind {
    /// Whether its subject is a rig, of which a silent one can no longer say how it is.
    pub(super) fn needs_a_rigs_word(self) -> bool {
        use ReasonKind::{CardsFailed, CardsPaused, RigSlow, RigTrouble};
        matches!(self, RigTrouble | CardsFailed | CardsPaused | RigSlow)
    }
}
