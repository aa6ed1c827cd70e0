//! The node's tarpc calls and their results, as they are on the wire. Every name here is the node's.

use crate::Digest;
use crate::neptune::Pow;
use crate::neptune::network::Network;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::path::PathBuf;

/// The node's cookie. Whoever has it can spend the wallet, so it has no `Debug`, and no error or
/// log message may hold it.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub(super) enum Token {
    Cookie([u8; 32]),
}

#[derive(Serialize)]
pub(super) enum Call<'a> {
    Network {},
    CookieHint {},
    PeerInfo {
        token: Token,
    },
    BlockDigest {
        token: Token,
        block_selector: BlockSelector,
    },
    Header {
        token: Token,
        block_selector: BlockSelector,
    },
    BestProposal {
        token: Token,
    },
    ValidateAddress {
        token: Token,
        address: &'a str,
        network: Network,
    },
    LatestAddress {
        token: Token,
        key_type: KeyType,
    },
    ListUtxos {
        token: Token,
    },
    PowPuzzleInternalKey {
        token: Token,
    },
    FullPowPuzzleExternalKey {
        token: Token,
        guesser_fee_address: &'a RawValue,
    },
    ProvidePowSolution {
        token: Token,
        pow: TarpcPow<'a>,
        proposal_id: &'a RawValue,
    },
    ProvideNewTip {
        token: Token,
        pow: TarpcPow<'a>,
        block_proposal: &'a RawValue,
    },
}

impl Call<'_> {
    /// The call's name, which is also the key of its result in a reply.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Network {} => "Network",
            Self::CookieHint {} => "CookieHint",
            Self::PeerInfo { .. } => "PeerInfo",
            Self::BlockDigest { .. } => "BlockDigest",
            Self::Header { .. } => "Header",
            Self::BestProposal { .. } => "BestProposal",
            Self::ValidateAddress { .. } => "ValidateAddress",
            Self::LatestAddress { .. } => "LatestAddress",
            Self::ListUtxos { .. } => "ListUtxos",
            Self::PowPuzzleInternalKey { .. } => "PowPuzzleInternalKey",
            Self::FullPowPuzzleExternalKey { .. } => "FullPowPuzzleExternalKey",
            Self::ProvidePowSolution { .. } => "ProvidePowSolution",
            Self::ProvideNewTip { .. } => "ProvideNewTip",
        }
    }
}

#[derive(Serialize)]
pub(super) enum BlockSelector {
    #[serde(rename = "tip")]
    Tip,
    #[serde(untagged)]
    Height(u64),
    #[serde(untagged)]
    Hash(Digest),
}

#[derive(Serialize)]
pub(super) enum KeyType {
    Generation,
}

/// A symmetric key in the node's form. It is the one kind of address that we convert ourselves,
/// because the node logs those that it is asked to convert.
#[derive(Serialize)]
pub(super) enum SecretAddress {
    Symmetric { seed: Digest },
}

/// A proof-of-work field with tarpc's names. [`Pow`] has JSON-RPC's, which are `pathA` and `pathB`.
#[derive(Serialize)]
pub(super) struct TarpcPow<'a> {
    root: Digest,
    path_a: &'a [Digest],
    path_b: &'a [Digest],
    nonce: Digest,
}

impl<'a> TarpcPow<'a> {
    pub(super) fn new(pow: &'a Pow) -> Self {
        Self {
            root: pow.root,
            path_a: &pow.path_a,
            path_b: &pow.path_b,
            nonce: pow.nonce,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct CookieHint {
    pub(super) data_directory: DataDirectory,
}

#[derive(Deserialize)]
pub(super) struct DataDirectory {
    pub(super) data_dir: PathBuf,
}

#[derive(Deserialize)]
pub(super) struct Peer {
    pub(super) own_timestamp_connection_established: Option<PeerTime>,
}

#[derive(Deserialize)]
pub(super) struct PeerTime {
    pub(super) secs_since_epoch: u64,
}

/// The fields that we need of the tip's header. Others are ignored, so that the tip is still
/// followed if new rules add some.
#[derive(Deserialize)]
pub(super) struct TipHeader {
    pub(super) height: u64,
    pub(super) timestamp: u64,
    pub(super) cumulative_proof_of_work: Vec<u32>,
}

#[derive(Deserialize)]
pub(super) struct BestProposal {
    pub(super) digest: Digest,
    pub(super) prev_block_digest: Digest,
    pub(super) timestamp: Option<u64>,
}

/// The `id` of a puzzle, under which the node keeps the puzzle's block.
#[derive(Deserialize)]
pub(super) struct PuzzleId {
    pub(super) id: Digest,
}

/// The one kind of address, in the node's form, from which we can derive what a header holds.
#[derive(Deserialize)]
pub(super) enum ReadableAddress {
    Generation(GenerationDigests),
}

#[derive(Deserialize)]
pub(super) struct GenerationDigests {
    pub(super) receiver_postimage: Digest,
    pub(super) lock_postimage: Digest,
}

/// One amount that the node's wallet has received. That is private to the wallet's owner, so it has
/// no `Debug`.
#[derive(Deserialize)]
pub(super) struct WalletEntry {
    pub(super) received: WalletEvent,
    /// In the chain's smallest unit.
    pub(super) amount: i128,
    /// The time from which it can be spent, if it is locked.
    pub(super) release_date: Option<u64>,
}

#[derive(PartialEq, Deserialize)]
pub(super) enum WalletEvent {
    Confirmed { block_height: u64, timestamp: u64 },
    Pending,
    Expected,
    Abandoned,
    None,
}
