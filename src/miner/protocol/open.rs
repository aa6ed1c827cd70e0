//! The methods that only an open relay has. A *member* is whoever mines there for their own address.

use crate::Digest;
use crate::miner::{Fate, RigState};
use crate::neptune::header::Header;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::fmt;

pub(crate) const GET_NEWS: &str = "relay_getNews";
pub(crate) const GET_WORK: &str = "relay_getWork";
pub(crate) const JOIN: &str = "relay_join";
pub(crate) const GET_MEMBERS: &str = "relay_getMembers";

/// The most addresses that one rig mines for at an open relay, and that one page shows. More would
/// gain under 1% in speed.
pub(crate) const MAX_MEMBER_ADDRESSES: usize = 16;

/// Names an address in reports and in the URL of its page. The key is derived from a part of the
/// address that no block shows, so only those who know the address can open that page.
pub(crate) type MemberKey = DigestPrefix<12>;

/// Names the last further proof that a rig has.
pub(crate) type ProofTag = DigestPrefix<8>;

/// The first bytes of a digest, written in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct DigestPrefix<const BYTES: usize>([u8; BYTES]);

impl<const BYTES: usize> DigestPrefix<BYTES> {
    pub(crate) fn of(digest: Digest) -> Self {
        let bytes = digest.0.map(|element| element.value().to_le_bytes());
        Self(std::array::from_fn(|index| bytes.as_flattened()[index]))
    }
}

impl<const BYTES: usize> fmt::Display for DigestPrefix<BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl<const BYTES: usize> From<DigestPrefix<BYTES>> for String {
    fn from(prefix: DigestPrefix<BYTES>) -> Self {
        prefix.to_string()
    }
}

impl<const BYTES: usize> TryFrom<String> for DigestPrefix<BYTES> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut bytes = [0; BYTES];
        let decoded = hex::decode_to_slice(text, &mut bytes);
        decoded.map_err(|_| format!("expected {} hex digits", 2 * BYTES))?;
        Ok(Self(bytes))
    }
}

/// The result of [`GET_NEWS`]. Every member asks for it nearly twice a second, so it is tiny.
#[derive(Serialize, Deserialize)]
pub(crate) struct NewsResult {
    /// A number that changes whenever the result of [`GET_WORK`] does.
    pub(crate) revision: u64,
    /// It is absent if the rig's list of further proofs is up to date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) proofs: Option<ProofsUpdate>,
}

/// How a rig brings its list of further proofs up to date for this revision's work: it keeps the
/// first `kept`, and appends `new`.
#[derive(Serialize, Deserialize)]
pub(crate) struct ProofsUpdate {
    pub(crate) kept: usize,
    pub(crate) new: Vec<Digest>,
}

/// The `template` in the result of [`GET_WORK`].
///
/// A list of 128 headers would take 77 KB. So this has only the first header, and what a rig needs
/// to work out the others.
#[derive(Serialize, Deserialize)]
pub(crate) struct MemberOffer<M = Box<RawValue>> {
    /// The id to put into a ticket.
    pub(crate) proposal: Digest,
    /// The puzzle under `header`.
    pub(crate) metadata: M,
    /// The first header. It pays the member, and has the first timestamp that may be mined.
    pub(crate) header: Header,
    pub(crate) last_timestamp: u64,
    /// The header of the block's parent, from which the difficulty at each timestamp follows.
    pub(crate) parent: Header,
}

/// The result of [`JOIN`].
#[derive(Serialize, Deserialize)]
pub(crate) struct JoinResult {
    pub(crate) key: MemberKey,
}

/// The result of [`GET_MEMBERS`]. It has no IP address, and nothing of other members.
#[derive(Serialize)]
pub(crate) struct MembersResult {
    pub(crate) network: Option<String>,
    pub(crate) work: Option<PublicWork>,
    /// Why there is no work, for people.
    pub(crate) waiting: Option<String>,
    pub(crate) addresses: Vec<MemberAddress>,
    pub(crate) rigs: Vec<MemberRig>,
    /// Newest first.
    pub(crate) blocks: Vec<MemberBlock>,
}

#[derive(Serialize)]
pub(crate) struct PublicWork {
    pub(crate) height: u64,
    pub(crate) difficulty: f64,
    pub(crate) reward: f64,
    pub(crate) proofs_in_use: usize,
}

#[derive(Serialize)]
pub(crate) struct MemberAddress {
    pub(crate) key: MemberKey,
    pub(crate) address: Option<String>,
    pub(crate) shares: u64,
    pub(crate) accepted_blocks: u64,
    pub(crate) earned: f64,
}

#[derive(Serialize)]
pub(crate) struct MemberRig {
    pub(crate) name: String,
    pub(crate) state: RigState,
    pub(crate) trouble: Option<String>,
    pub(crate) shares: u64,
    pub(crate) refused_shares: u64,
    pub(crate) measured_rate: f64,
    pub(crate) reported_rate: Option<f64>,
    pub(crate) last_contact_seconds: f64,
    pub(crate) cards: usize,
    pub(crate) mining_cards: usize,
}

#[derive(Serialize)]
pub(crate) struct MemberBlock {
    /// Milliseconds since 1970.
    pub(crate) time: u64,
    pub(crate) height: u64,
    pub(crate) hash: Digest,
    pub(crate) reward: f64,
    pub(crate) rig: Option<String>,
    pub(crate) fate: Option<Fate>,
}
