//! A block's proof-of-work field.

use crate::{Digest, Element};
use serde::{Deserialize, Serialize};

/// How many digests each of the field's two paths has.
pub(super) const PATH_LENGTH: usize = 29;

/// The proof-of-work field of a block's header: what a miner sends back to a node.
/// [`Template::pow`](super::Template::pow) makes one.
///
/// Its JSON is that of the node's JSON-RPC interface: `{root, pathA, pathB, nonce}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pow {
    pub(crate) root: Digest,
    pub(crate) path_a: [Digest; PATH_LENGTH],
    pub(crate) path_b: [Digest; PATH_LENGTH],
    pub(crate) nonce: Digest,
}

impl Pow {
    /// The 295 elements that are hashed before `root`.
    pub(super) fn prefix(&self) -> Vec<Element> {
        let digests = [&[self.nonce][..], &self.path_b, &self.path_a];
        digests.into_iter().flatten().flat_map(|d| d.0).collect()
    }
}
