//! The health check: whether we are earning, and if not, why. A cause for failing it is a
//! *trouble*.

use super::Assignment;
use super::outcome::Outcome;
use crate::Digest;
use crate::miner::block::rules_may_have_changed;
use crate::miner::timers::Timers;
use crate::miner::{Event, Waiting};
use crate::neptune::network::Network;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// The most rejected blocks that are remembered. If this many are rejected, they cannot all have
/// been merely late.
const MAX_REJECTIONS: usize = 16;

/// Whether anything is there to mine our work. For a rig it is the best state that any of its
/// devices is in, so the variants are ordered from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Readiness {
    Down,
    /// A device is being opened for the first time.
    Starting,
    /// We are a relay, and no rig is in touch.
    NoRigs,
    Paused,
    Ready,
}

/// Why we fail the health check.
#[derive(Clone, PartialEq)]
pub(crate) enum Trouble {
    Starting,
    NoDevice,
    /// We are waiting, for a reason that is never part of normal running.
    Blocked(Waiting),
    /// We are waiting for a normal reason, but have had no work for this long.
    Idle(Waiting, Duration),
    NoRigs(Duration),
    StalledChain(Duration),
    /// We are an open relay whose work cannot be made to pay its members. The text says why.
    NoMemberWork(&'static str),
    Doubt(Arc<str>),
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let minutes = |time: &Duration| time.as_secs() / 60;
        match self {
            Self::Starting => f.write_str("starting"),
            Self::NoDevice => f.write_str("no device is ready"),
            Self::Blocked(reason) => reason.fmt(f),
            Self::Idle(reason, time) => write!(f, "idle for {} min: {reason}", minutes(time)),
            Self::NoRigs(time) => write!(f, "no rig has been in touch for {} min", minutes(time)),
            Self::StalledChain(time) => write!(
                f,
                "the chain has not grown for {} min, so the node may be stuck or on a dead fork",
                minutes(time)
            ),
            Self::NoMemberWork(cause) => write!(f, "members get no work, as {cause}"),
            Self::Doubt(doubt) => f.write_str(doubt),
        }
    }
}

pub(super) struct Health {
    has_members: bool,
    pub(super) trouble: Option<Trouble>,
    /// The trouble in the last event. `Starting` gets no event.
    told: Option<Trouble>,
    /// When a device last had work.
    worked: Duration,
    /// The greatest height that has been mined on mainnet, and since when.
    highest: Option<(u64, Duration)>,
    /// The first blocks that were rejected since one was last accepted, each with the doubt that it
    /// raises.
    rejections: Vec<(Digest, Arc<str>)>,
    /// The doubt that came with the offer that is being mined.
    offers_doubt: Option<Arc<str>>,
    /// That same doubt, if a block has been accepted in spite of it.
    disproved: Option<Arc<str>>,
}

impl Health {
    /// Only an open relay has members.
    pub(super) fn new(has_members: bool) -> Self {
        Self {
            has_members,
            trouble: Some(Trouble::Starting),
            told: None,
            worked: Duration::ZERO,
            highest: None,
            rejections: Vec::new(),
            offers_doubt: None,
            disproved: None,
        }
    }

    /// Raises or lifts doubts, by what became of a block.
    pub(super) fn learn(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Accepted { .. } => {
                self.rejections.clear();
                self.disproved = self.offers_doubt.clone();
            }
            Outcome::StampRejected { .. } | Outcome::ProofRejected(_) => {}
            Outcome::Rejected { block, reason } => {
                let sign = format!("a block that we did not restamp was rejected ({reason})");
                self.rejections.push((block, rules_may_have_changed(&sign)));
                self.rejections.truncate(MAX_REJECTIONS);
            }
            Outcome::Late(block) => self.rejections.retain(|(rejected, _)| *rejected != block),
        }
    }

    /// Works out the present trouble, and returns an event if it has changed.
    ///
    /// `order` is the work in hand, or why there is none. It is `None` until a source is heard
    /// from.
    pub(super) fn assess(
        &mut self,
        devices: Readiness,
        order: Option<&Result<Assignment, Waiting>>,
        now: Duration,
        timers: &Timers,
    ) -> Option<Event> {
        let waiting = match order {
            Some(Ok(assignment)) => {
                self.offers_doubt.clone_from(&assignment.doubt);
                self.disproved
                    .take_if(|it| Some(&*it) != assignment.doubt.as_ref());
                let height = assignment.proposal.origin.height;
                let is_higher = self.highest.is_none_or(|(highest, _)| height > highest);
                if assignment.proposal.origin.network == Network::Main && is_higher {
                    self.highest = Some((height, now));
                }
                (devices == Readiness::Paused).then_some(Waiting::Paused)
            }
            Some(Err(reason)) => Some(*reason),
            None => Some(Waiting::NoNode),
        };
        if waiting.is_none() && devices == Readiness::Ready {
            self.worked = now;
        }
        let is_stalled = self
            .highest
            .is_some_and(|(_, since)| now - since >= timers.stalled);
        let members_lack = match order {
            Some(Ok(mined)) if self.has_members => mined.proposal.stamper_for_members().err(),
            _ => None,
        };
        let trouble = match waiting {
            _ if devices == Readiness::Down => Some(Trouble::NoDevice),
            _ if devices == Readiness::Starting || order.is_none() => Some(Trouble::Starting),
            Some(reason) if !reason.is_normal() => Some(Trouble::Blocked(reason)),
            Some(reason) if now - self.worked >= timers.idle => {
                Some(Trouble::Idle(reason, timers.idle))
            }
            _ if members_lack.is_some() => members_lack.map(Trouble::NoMemberWork),
            None if now - self.worked >= timers.idle => Some(Trouble::NoRigs(timers.idle)),
            _ if is_stalled => Some(Trouble::StalledChain(timers.stalled)),
            _ => self.open_doubt().cloned().map(Trouble::Doubt),
        };
        self.trouble = trouble;
        if self.trouble == self.told || self.trouble == Some(Trouble::Starting) {
            return None;
        }
        self.told.clone_from(&self.trouble);
        let trouble = self.trouble();
        Some(Event::Health { trouble })
    }

    /// The doubt that stands: that of the first rejected block, or else the offer's unless it has
    /// been disproved.
    fn open_doubt(&self) -> Option<&Arc<str>> {
        let offers = self
            .offers_doubt
            .as_ref()
            .filter(|_| self.disproved.is_none());
        self.rejections.first().map(|(_, doubt)| doubt).or(offers)
    }

    pub(super) fn trouble(&self) -> Option<String> {
        self.trouble.as_ref().map(Trouble::to_string)
    }

    pub(super) fn doubt(&self) -> Option<String> {
        self.open_doubt().map(|doubt| doubt.to_string())
    }
}
