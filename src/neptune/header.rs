//! Block headers: how they are hashed, whom they pay, and the difficulty that follows from a
//! timestamp.
//!
//! A header's hash is the root of a Merkle tree with a *leaf* for each of its eight fields. The
//! *guesser* is the miner whom the block pays. Large numbers are lists of 32-bit *limbs*, lowest
//! first.

use super::network::Network;
use crate::{Digest, Element, Params};
use num_bigint::BigUint;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const MINIMUM_DIFFICULTY: u32 = 6000;
/// The most addresses to mine for. Past sixteen, more addresses gain under 1% in speed.
pub(crate) const MAX_ADDRESSES: usize = 256;

/// How many headers are searched together. The two permutations that they share then add a
/// quarter of a percent to each guess.
pub(crate) const HEADERS_AT_ONCE: usize = 128;

/// A header in the node's tarpc form. A header with an unknown field fails to parse, because we
/// could not change such a header safely.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Header {
    #[serde(rename = "version")]
    version: u64,
    #[serde(rename = "height")]
    height: u64,
    #[serde(rename = "prev_block_digest")]
    prev_block_digest: Digest,
    /// Milliseconds since 1970.
    #[serde(rename = "timestamp")]
    pub(crate) timestamp: u64,
    #[serde(rename = "pow")]
    pow: Box<RawValue>,
    #[serde(rename = "cumulative_proof_of_work")]
    cumulative_proof_of_work: [u32; 6],
    #[serde(rename = "difficulty")]
    difficulty: [u32; 5],
    #[serde(rename = "guesser_receiver_data")]
    pub(crate) guesser_receiver_data: Guesser,
}

/// An address as a header holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Guesser {
    #[serde(rename = "receiver_digest")]
    receiver_digest: Digest,
    #[serde(rename = "lock_script_hash")]
    lock_script_hash: Digest,
}

impl Guesser {
    /// What the node writes for a generation address that has these two digests.
    pub(crate) fn of_generation_address(
        receiver_postimage: Digest,
        lock_postimage: Digest,
    ) -> Self {
        // The machine code of the standard lock script. It hashes five secret words, pushes the
        // postimage from its last element to its first, and asserts that the two are equal.
        const BEFORE_PUSHES: [u64; 3] = [9, 5, 18];
        const PUSH: Element = Element::new(1);
        const AFTER_PUSHES: [u64; 4] = [26, 73, 5, 0];
        let mut code = Vec::from(BEFORE_PUSHES.map(Element::new));
        for element in lock_postimage.0.into_iter().rev() {
            code.extend([PUSH, element]);
        }
        code.extend(AFTER_PUSHES.map(Element::new));
        Self {
            receiver_digest: receiver_postimage,
            lock_script_hash: Params::NEPTUNE.hash_varlen(&code),
        }
    }

    /// The guesser's leaf in a header's tree. The miner also uses it as a name for the address.
    pub(crate) fn hash(&self) -> Digest {
        let digests = [self.lock_script_hash.0, self.receiver_digest.0];
        Params::NEPTUNE.hash_varlen(digests.as_flattened())
    }
}

impl Header {
    /// Made-up children of a block with mainnet's difficulty: for each of a run of timestamps, one
    /// for each address.
    pub(super) fn examples(parent_hash: Digest, timestamps: usize, addresses: usize) -> Vec<Self> {
        let guesser = |index: usize| Guesser {
            receiver_digest: Digest([Element::new(index as u64); 5]),
            lock_script_hash: Digest::MAX,
        };
        let parent = Self {
            version: 0,
            height: 54_000,
            prev_block_digest: parent_hash,
            timestamp: 1_790_000_000_000,
            pow: Box::default(),
            cumulative_proof_of_work: [0, 0, 1, 0, 0, 0],
            difficulty: [0, 4540, 0, 0, 0],
            guesser_receiver_data: guesser(0),
        };
        let child = |index: usize| {
            let time = parent.timestamp + 300_000 + (index / addresses) as u64;
            let mut header = parent.stamped(time, &parent, Network::Main)?;
            header.guesser_receiver_data = guesser(index % addresses);
            Some(header)
        };
        (0..timestamps * addresses).filter_map(child).collect()
    }

    /// This header with null for its proof-of-work field. That field is kilobytes of text, and no
    /// other field's hash depends on it.
    pub(crate) fn without_pow(&self) -> Self {
        Self {
            pow: Box::default(),
            ..self.clone()
        }
    }

    /// The Merkle path of the proof-of-work field, from the bottom up. That field is leaf 4 of the
    /// header's eight, counting from 0.
    pub(crate) fn pow_path(&self) -> [Digest; 3] {
        let hash = |elements: &[Element]| Params::NEPTUNE.hash_varlen(elements);
        let pair = |left, right| Params::NEPTUNE.hash_pair(left, right);
        let number = |value| hash(&[Element::new(value)]);
        [
            hash_limbs(self.cumulative_proof_of_work),
            pair(
                hash_limbs(self.difficulty),
                self.guesser_receiver_data.hash(),
            ),
            pair(
                pair(number(self.version), number(self.height)),
                pair(hash(&self.prev_block_digest.0), number(self.timestamp)),
            ),
        ]
    }

    /// The path that this header would have if it paid `guesser`. `own_path` must be its present
    /// [`pow_path`](Self::pow_path). This takes a third of the hashing of a whole path.
    pub(crate) fn pow_path_paying(&self, own_path: [Digest; 3], guesser: Guesser) -> [Digest; 3] {
        let pair = Params::NEPTUNE.hash_pair(hash_limbs(self.difficulty), guesser.hash());
        [own_path[0], pair, own_path[2]]
    }

    /// The greatest block hash that wins. `None` if the difficulty is zero or takes more than 128
    /// bits.
    pub(crate) fn threshold(&self) -> Option<Digest> {
        let difficulty = u128::try_from(BigUint::from_slice(&self.difficulty)).ok()?;
        Some(Digest::threshold(difficulty.try_into().ok()?))
    }

    /// This header with another timestamp, and with the difficulty and cumulative work that follow
    /// from it. `None` if the timestamp is before the parent's, or if either number overflows.
    pub(crate) fn stamped(&self, timestamp: u64, parent: &Self, network: Network) -> Option<Self> {
        let difficulty = parent.next_difficulty(timestamp.checked_sub(parent.timestamp)?, network);
        let work = BigUint::from_slice(&parent.cumulative_proof_of_work) + &difficulty;
        Some(Self {
            timestamp,
            difficulty: limbs(&difficulty)?,
            cumulative_proof_of_work: limbs(&work)?,
            ..self.clone()
        })
    }

    /// The difficulty of a child stamped `elapsed` milliseconds after this block.
    ///
    /// `error` is how late the child is, as a fraction of the network's block interval. It is
    /// clamped to [−1, 4] and has 32 fractional bits. The difficulty falls by a sixteenth of that
    /// fraction, so it rises for an early child. Every rounding here is part of consensus.
    fn next_difficulty(&self, elapsed: u64, network: Network) -> BigUint {
        const ONE: i128 = 1 << 32;
        let interval = network.block_interval();
        if network == Network::TestnetMock && elapsed >= 2 * interval {
            return MINIMUM_DIFFICULTY.into();
        }
        let own = BigUint::from_slice(&self.difficulty);
        if self.height == 0 {
            return own;
        }
        // The first factor is below 2^64 in size and the second below 2^32, so the product fits.
        let error = (i128::from(elapsed) - i128::from(interval)) * (ONE / i128::from(interval));
        let factor = ONE + (-error.clamp(-ONE, 4 * ONE) >> 4);
        ((own * factor.unsigned_abs()) >> 32u8).max(MINIMUM_DIFFICULTY.into())
    }
}

fn hash_limbs<const N: usize>(limbs: [u32; N]) -> Digest {
    Params::NEPTUNE.hash_varlen(&limbs.map(|limb| Element::new(limb.into())))
}

/// Whether the header that has this path and this threshold pays one of the guessers whose leaves
/// are `leaves`.
///
/// The path's second digest is the hash of the difficulty's leaf and the guesser's. It goes into
/// the block's hash, so work on this path is worthless for a block that pays anyone else.
pub(crate) fn path_pays(pow_path: [Digest; 3], threshold: Digest, leaves: &[Digest]) -> bool {
    let Some(difficulty) = difficulty_of(threshold) else {
        return false;
    };
    let difficulty_leaf = hash_limbs(difficulty);
    let is_paid = |leaf: &Digest| Params::NEPTUNE.hash_pair(difficulty_leaf, *leaf) == pow_path[1];
    leaves.iter().any(is_paid)
}

/// The difficulty that gives this threshold, as a header holds it.
///
/// A threshold is the greatest digest divided by the difficulty, and rounded down. Dividing the
/// greatest digest by the threshold gives that difficulty back exactly, as long as it is below the
/// threshold. That holds up to 2^159.
fn difficulty_of(threshold: Digest) -> Option<[u32; 5]> {
    let value = |digest: Digest| {
        let digits = digest.0.into_iter().rev();
        digits.fold(BigUint::ZERO, |sum, digit| {
            sum * Element::MODULUS + digit.value()
        })
    };
    if threshold == Digest::ZERO {
        return None;
    }
    limbs(&(value(Digest::MAX) / value(threshold)))
}

/// The number as `N` limbs, or `None` if it does not fit.
fn limbs<const N: usize>(number: &BigUint) -> Option<[u32; N]> {
    let mut digits = number.to_u32_digits();
    digits.resize(digits.len().max(N), 0);
    digits.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parent(height: u64, difficulty: u64) -> Header {
        let text = test_support::PARENT_HEADER;
        Header {
            height,
            difficulty: limbs(&difficulty.into()).unwrap(),
            ..serde_json::from_str(text).unwrap()
        }
    }

    #[test]
    fn difficulty_follows_the_nodes_controller() {
        const D: u64 = 1_000_000_000_000;
        for (height, old, seconds, network, expected) in [
            (9, D, 588, Network::Main, D),
            (9, D, 60, Network::Main, 1_056_119_635_701),
            (9, D, 1800, Network::Main, 871_179_927_140),
            (9, D, 86_400, Network::Main, 750_000_000_000),
            (9, 6001, 1800, Network::Main, 6000),
            (0, D, 1800, Network::Main, D),
            (9, D, 1176, Network::TestnetMock, 6000),
            (9, D, 1, Network::RegTest, 750_000_000_000),
        ] {
            let new = parent(height, old).next_difficulty(seconds * 1000, network);
            assert_eq!(new, expected.into(), "{seconds} s on {network}");
        }
    }

    #[test]
    fn a_path_shows_whom_it_pays_at_any_difficulty() {
        for difficulty in [1, 2, 6000, u64::from(u32::MAX), 1 << 32, u64::MAX] {
            let header = parent(9, difficulty);
            let leaf = header.guesser_receiver_data.hash();
            let path = header.pow_path();
            let threshold = header.threshold().unwrap();
            assert!(path_pays(path, threshold, &[Digest::MAX, leaf]));
            assert!(!path_pays(path, threshold, &[Digest::MAX]));
            assert!(!path_pays(path, Digest::ZERO, &[leaf]));

            let mut other = header.clone();
            other.guesser_receiver_data = Guesser::of_generation_address(leaf, leaf);
            let moved = header.pow_path_paying(path, other.guesser_receiver_data);
            assert_eq!(moved, other.pow_path());
        }
        let hardest = Digest::threshold(std::num::NonZeroU128::MAX);
        let all_ones = [u32::MAX, u32::MAX, u32::MAX, u32::MAX, 0];
        assert_eq!(difficulty_of(hardest), Some(all_ones));
    }

    #[test]
    fn what_cannot_be_encoded_is_not_stamped() {
        let mut parent = parent(9, 6000);
        let stamp = |parent: &Header, time| parent.stamped(time, parent, Network::Main);
        assert!(stamp(&parent, parent.timestamp).is_some());
        assert!(stamp(&parent, parent.timestamp - 1).is_none());
        parent.difficulty = [u32::MAX; 5];
        assert!(stamp(&parent, parent.timestamp).is_none());
        assert!(parent.threshold().is_none());
    }
}
