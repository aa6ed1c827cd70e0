//! What tells one rig from another in a relay's list.

use super::caller::{Caller, ClientId};
use crate::miner::protocol::MemberKey;
use std::ops::RangeInclusive;
use std::time::Duration;

/// A rig reports each second, so one that has not reported for this long may have restarted.
const QUIET: Duration = Duration::from_millis(2500);
/// The same limit for a member's rig, which reports every ten seconds.
const QUIET_MEMBER: Duration = Duration::from_secs(13);

/// Who owns a rig. A rig can take over the entry of another of the same name only if both have the
/// same owner.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum RigOwner {
    /// Every rig of a relay that is not open.
    Operator,
    Member(MemberKey),
    /// At an open relay, a rig that names no address.
    Client(ClientId),
}

/// Names one run of one rig. `instance` is the last field, so that a rig's runs sort next to each
/// other.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RigKey {
    pub(super) name: String,
    owner: RigOwner,
    /// The random number that the rig drew at its start. A rig of early 0.1.0 gives none, and has
    /// its IP address for a name.
    pub(super) instance: Option<u32>,
}

impl RigKey {
    pub(super) fn new(
        name: &str,
        member: Option<MemberKey>,
        instance: Option<u32>,
        caller: &Caller,
    ) -> Self {
        let owner = match (member, &caller.client) {
            (Some(key), _) => RigOwner::Member(key),
            (None, Some(client)) => RigOwner::Client(client.clone()),
            (None, None) => RigOwner::Operator,
        };
        let name = name.to_owned();
        Self {
            name,
            owner,
            instance,
        }
    }

    pub(super) fn member(&self) -> Option<MemberKey> {
        match self.owner {
            RigOwner::Member(key) => Some(key),
            _ => None,
        }
    }

    /// Whether the rig is somebody else's, so that the relay's operator gets no events or alarms
    /// about it.
    pub(super) fn is_guest(&self) -> bool {
        match &self.owner {
            RigOwner::Operator => false,
            RigOwner::Member(_) => true,
            RigOwner::Client(client) => !client.is_local(),
        }
    }

    /// How long it may go without a report before it counts as quiet.
    pub(super) fn quiet_after(&self) -> Duration {
        self.member().map_or(QUIET, |_| QUIET_MEMBER)
    }

    /// The keys of every run of this rig.
    pub(super) fn runs(&self) -> RangeInclusive<Self> {
        let run = |instance| Self {
            instance,
            ..self.clone()
        };
        run(None)..=run(Some(u32::MAX))
    }
}
