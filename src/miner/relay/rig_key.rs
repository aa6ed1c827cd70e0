//! What tells one rig from another in a relay's list.

use super::caller::{Caller, ClientId};
use crate::miner::protocol::MemberKey;
use std::ops::RangeInclusive;
use std::time::Duration;

/// A rig reports each second, and a member's every ten. One that has not for this long may have
/// restarted.
const QUIET: Duration = Duration::from_millis(2500);
const QUIET_MEMBER: Duration = Duration::from_secs(13);

/// Whose a rig is. Rigs of one name are taken for each other only if they have the same owner.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum RigOwner {
    /// Every rig of a relay that is not open.
    Operator,
    Member(MemberKey),
    /// At an open relay, a rig that names no address.
    Client(ClientId),
}

/// The order of the fields keeps the runs of one rig next to each other in the list.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RigKey {
    pub(super) name: String,
    owner: RigOwner,
    /// A rig of the first release gives none, and has its IP address for a name.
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

    /// Whether it is somebody else's rig, which its relay's operator need not hear of.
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
