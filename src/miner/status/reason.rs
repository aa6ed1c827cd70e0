//! A verdict and its reasons.

use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::fmt;

/// How a rig, or a relay with its farm, is doing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The level of the worst reason, or [`VerdictLevel::Well`] if there is no reason.
    pub level: VerdictLevel,
    /// All that is wrong, worst first.
    pub reasons: Vec<Reason>,
    /// What the rig or relay is doing now, in words for people. The normal pauses between blocks
    /// change only this field.
    pub activity: String,
}

impl Verdict {
    pub(crate) fn new(mut reasons: Vec<Reason>, activity: String) -> Self {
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

/// How well a rig or a farm is doing. The levels are ordered from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum VerdictLevel {
    /// Nothing needs attention.
    Well,
    /// The rig or farm earns less than it could, or its blocks are at risk.
    Degraded,
    /// The rig or farm can find no block that would count.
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

/// One thing that is wrong. Its `kind` and `subject` together identify it from one verdict to the
/// next.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// How bad the fault is.
    pub level: VerdictLevel,
    /// What sort of fault it is.
    pub kind: ReasonKind,
    /// What the fault is about, if it is about one thing: the name of a relay's rig or of a source,
    /// or the hash of a block.
    pub subject: Option<String>,
    /// What is wrong, for people. It may hold text that a rig or a node has chosen.
    pub text: String,
    /// How many cards the reason is about. If the number grows, there is another alarm.
    #[serde(skip)]
    pub(crate) cards: usize,
    /// Whether the reason counts as soon as it is seen. Other reasons must last for the settling
    /// time.
    #[serde(skip)]
    pub(crate) is_certain: bool,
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

    pub(crate) fn about(mut self, subject: impl ToString) -> Self {
        self.subject = Some(subject.to_string());
        self
    }

    pub(crate) fn at_once(mut self) -> Self {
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
    /// A node has refused a block that had a further proof, so further proofs are no longer used.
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
    /// A node has refused a block with our timestamp, so that node's blocks are mined as it gives
    /// them, which is slower.
    RestampingPaused,
}

impl ReasonKind {
    /// Whether a relay learns of this kind only from a rig's reports, so that it cannot tell
    /// whether the reason still holds while that rig is silent.
    pub(crate) fn needs_a_rigs_word(self) -> bool {
        use ReasonKind::{CardsFailed, CardsPaused, RigSlow, RigTrouble};
        matches!(self, RigTrouble | CardsFailed | CardsPaused | RigSlow)
    }
}
