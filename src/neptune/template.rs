//! The puzzle of one block proposal.
//!
//! A block's hash is reached from the hash of its proof-of-work field by eight more permutations,
//! which climb the Merkle trees of the header, the block's kernel and the block. A template holds
//! the siblings on that way, so the block itself is not needed.

use super::header::{HEADERS_AT_ONCE, Header, MAX_ADDRESSES};
use super::json;
use super::pow::{PATH_LENGTH, Pow};
use super::rewards::COIN;
use crate::{Digest, Element, Error, Puzzle, PuzzleBuilder, Result};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::num::NonZeroU128;

/// What a miner needs to know of a block to search for its proof of work: the digests that lead
/// from the proof-of-work field to the block's hash, and the threshold that this hash must meet.
///
/// The [module's example](crate::neptune) solves one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template(pub(crate) Fields);

/// A puzzle as the node writes it. The names of its fields, and of the fields inside those, are the
/// node's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fields {
    pow_mast_paths: MastPaths,
    threshold: Digest,
    #[serde(deserialize_with = "json::amount", serialize_with = "as_text")]
    total_guesser_reward: u128,
    prev_block: Digest,
    // It may be null but not absent, as a block that leaves it out is invalid.
    #[serde(deserialize_with = "Option::deserialize")]
    lustration_status: Option<Lustration>,
    #[serde(deserialize_with = "json::element")]
    version: u64,
}

/// The siblings on the way from the proof-of-work field up to the block's hash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct MastPaths {
    pow: [Digest; 3],
    header: [Digest; 2],
    kernel: [Digest; 1],
}

/// Two numbers of the node's that consensus requires in the proof-of-work field. The miner only
/// copies them there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Lustration {
    #[serde(deserialize_with = "json::amount")]
    counter: u128,
    max_lustrating_aocl_leaf_index: u64,
}

fn as_text<S: serde::Serializer>(amount: &u128, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(amount)
}

/// The `template` of a reply to `mining_getBlockTemplate`.
#[derive(Deserialize)]
struct InTemplate {
    metadata: Fields,
}

/// The `result` of that reply.
#[derive(Deserialize)]
struct InResult {
    template: Option<InTemplate>,
}

/// That reply as a whole.
#[derive(Deserialize)]
struct InReply {
    result: InResult,
}

impl Template {
    /// Reads a puzzle from the node's tarpc interface, or a reply to its JSON-RPC method
    /// `mining_getBlockTemplate`. The text may be the whole reply, or only its `result`, `template`
    /// or `metadata`.
    pub fn from_json(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let keys: HashMap<String, IgnoredAny> = json::parse(text)?;
        let template = if keys.contains_key("result") {
            json::parse::<InReply>(text)?.result.template
        } else if keys.contains_key("template") {
            json::parse::<InResult>(text)?.template
        } else if keys.contains_key("metadata") {
            Some(json::parse(text)?)
        } else if keys.contains_key("error") {
            return Err(Error::invalid("this is an error reply, with no puzzle"));
        } else {
            return json::parse(text).map(Self);
        };
        let none = || Error::invalid("the template is null: the node had no puzzle");
        Ok(Self(template.ok_or_else(none)?.metadata))
    }

    /// A puzzle recorded from a node on `regtest`, at difficulty 6,000.
    pub fn example() -> Self {
        Self::from_json(include_str!("example.json")).expect("the recorded puzzle is valid")
    }

    /// The templates that a miner with this many addresses would search together: the
    /// [example](Self::example) under each address and each of a run of timestamps.
    ///
    /// `addresses` is clamped to the range 1 to 256, and there are at least 128 templates. Their
    /// headers are made up, and follow mainnet's rules.
    pub fn example_variants(addresses: usize) -> Vec<Self> {
        let example = Self::example();
        let addresses = addresses.clamp(1, MAX_ADDRESSES);
        let timestamps = HEADERS_AT_ONCE.div_ceil(addresses);
        let headers = Header::examples(example.parent(), timestamps, addresses);
        headers
            .iter()
            .filter_map(|header| example.under(header))
            .collect()
    }

    /// The same puzzle with the threshold of another difficulty.
    #[must_use]
    pub fn with_difficulty(mut self, difficulty: NonZeroU128) -> Self {
        self.0.threshold = Digest::threshold(difficulty);
        self
    }

    /// The greatest block hash that wins.
    pub fn threshold(&self) -> Digest {
        self.0.threshold
    }

    /// The guesses that a block takes on average.
    pub fn difficulty(&self) -> f64 {
        (1.0 / self.0.threshold.share()).round()
    }

    /// What the block pays its miner, in coins.
    pub fn reward(&self) -> f64 {
        self.0.total_guesser_reward as f64 / COIN
    }

    /// The hash of the block that this one extends.
    pub fn parent(&self) -> Digest {
        self.0.prev_block
    }

    /// The block's hash as a function of the proof-of-work field's `root`, with the field's `nonce`
    /// fixed. A guess takes ten permutations.
    ///
    /// Miners that each draw a random `nonce` never repeat each other's work.
    pub fn puzzle(&self, nonce: Digest) -> Puzzle {
        self.chain(&self.pow(nonce, Digest::ZERO))
    }

    /// The first two permutations of [`puzzle`](Self::puzzle), which depend on neither the block's
    /// timestamp nor the address that it pays. It is a head for
    /// [`search_tails`](crate::Hasher::search_tails).
    pub fn head(&self, nonce: Digest) -> Puzzle {
        let chain = Puzzle::builder().hash_varlen_after(&self.pow(nonce, Digest::ZERO).prefix());
        chain.build().expect("the prefix is whole digests")
    }

    /// The last eight permutations of [`puzzle`](Self::puzzle), which follow the
    /// [`head`](Self::head), and the threshold. They are a tail for
    /// [`search_tails`](crate::Hasher::search_tails).
    ///
    /// Blocks that differ only in the address that they pay also share the first of these eight.
    pub fn tail(&self) -> (Puzzle, Digest) {
        (self.climb(Puzzle::builder()), self.threshold())
    }

    /// The [`tail`](Self::tail) without its last permutation, which hashes in the digest of the
    /// block's proof. This is a tail for [`search_siblings`](crate::Hasher::search_siblings), whose
    /// siblings are then the digests of different proofs of this block.
    pub fn tail_before_proof(&self) -> (Puzzle, Digest) {
        let tail = self.climb_to_proof(Puzzle::builder()).build();
        (
            tail.expect("seven steps are within the limit"),
            self.threshold(),
        )
    }

    /// The digest of the block's body, which is what its proof is about.
    pub(crate) fn body_digest(&self) -> Digest {
        self.0.pow_mast_paths.header[0]
    }

    /// The digest of the block's STARK proof, which is the last thing to go into the block's hash.
    pub fn proof_digest(&self) -> Digest {
        self.0.pow_mast_paths.kernel[0]
    }

    /// The same block with the proof that has this digest.
    #[must_use]
    pub fn with_proof_digest(mut self, digest: Digest) -> Self {
        self.0.pow_mast_paths.kernel = [digest];
        self
    }

    /// The proof-of-work field for a `root` that was found for [`puzzle(nonce)`](Self::puzzle).
    pub fn pow(&self, nonce: Digest, root: Digest) -> Pow {
        let path = [Digest::ZERO; PATH_LENGTH];
        let mut pow = Pow {
            root,
            path_a: path,
            path_b: path,
            nonce,
        };
        self.bind(&mut pow);
        pow
    }

    /// The hash that the block has with this proof-of-work field.
    pub fn block_hash(&self, pow: &Pow) -> Digest {
        self.chain(pow).hash(pow.root)
    }

    /// Whether this proof-of-work field makes the block valid. The block's hash must meet the
    /// threshold, and the field must hold the version and the lustration status where consensus
    /// reads them, as one from [`pow`](Self::pow) does.
    pub fn is_solved_by(&self, pow: &Pow) -> bool {
        self.winning_hash(pow).is_some()
    }

    /// The block's hash, if the field [solves](Self::is_solved_by) it.
    pub(crate) fn winning_hash(&self, pow: &Pow) -> Option<Digest> {
        let mut bound = pow.clone();
        self.bind(&mut bound);
        let hash = self.block_hash(pow);
        (bound == *pow && hash <= self.threshold()).then_some(hash)
    }

    /// Writes the elements of the field that a miner may not choose: the version, and the
    /// lustration status in 32-bit limbs, lowest first.
    fn bind(&self, pow: &mut Pow) {
        pow.path_a[26].0[4] = Element::new(self.0.version);
        if let Some(status) = self.0.lustration_status {
            let limb = |value: u128, n: u32| Element::new(u64::from((value >> (32 * n)) as u32));
            let index = u128::from(status.max_lustrating_aocl_leaf_index);
            let counter = |n| limb(status.counter, n);
            let low = limb(index, 0);
            let high = limb(index, 1);
            pow.path_a[27] = Digest([low, high, counter(0), counter(1), counter(2)]);
            pow.path_a[28].0[0] = counter(3);
        }
    }

    /// The block's hash as a function of `root`, with the rest of the field taken from `pow`.
    fn chain(&self, pow: &Pow) -> Puzzle {
        self.climb(Puzzle::builder().hash_varlen_after(&pow.prefix()))
    }

    /// Adds the steps from the hash of the proof-of-work field to the hash of the block.
    fn climb(&self, chain: PuzzleBuilder) -> Puzzle {
        self.climb_to_proof(chain)
            .hash_with_right(self.proof_digest())
            .build()
            .expect("the prefix is whole digests, and ten steps are within the limit")
    }

    /// Adds all the steps of [`climb`](Self::climb) but the last, which takes the proof's digest.
    fn climb_to_proof(&self, chain: PuzzleBuilder) -> PuzzleBuilder {
        let paths = &self.0.pow_mast_paths;
        chain
            .hash_with_right(paths.pow[0])
            .hash_with_right(paths.pow[1])
            .hash_with_left(paths.pow[2])
            .hash_varlen()
            .hash_with_right(paths.header[0])
            .hash_with_right(paths.header[1])
            .hash_varlen()
    }

    /// The same block under another header. `None` if that header's difficulty gives no threshold.
    pub(crate) fn under(&self, header: &Header) -> Option<Self> {
        Some(self.with_path(header.pow_path(), header.threshold()?))
    }

    /// The same block under the header that has this path and this threshold.
    pub(crate) fn with_path(&self, pow_path: [Digest; 3], threshold: Digest) -> Self {
        let mut template = self.clone();
        template.0.pow_mast_paths.pow = pow_path;
        template.0.threshold = threshold;
        template
    }

    /// The path from the proof-of-work field to the root of the header's tree.
    pub(crate) fn pow_path(&self) -> [Digest; 3] {
        self.0.pow_mast_paths.pow
    }

    /// The digests that commit to all of the block but its proof of work, followed by the
    /// threshold.
    pub(crate) fn commitments(&self) -> impl Iterator<Item = Digest> {
        let paths = &self.0.pow_mast_paths;
        let all = paths
            .pow
            .into_iter()
            .chain(paths.header)
            .chain(paths.kernel);
        all.chain([self.threshold()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUZZLE: &str = test_support::PUZZLE;
    const TEMPLATE: &str = test_support::TEMPLATE;

    #[derive(Deserialize)]
    struct Solution {
        pow: Pow,
        block_hash: Digest,
    }

    #[test]
    fn the_example_is_the_recorded_puzzle() {
        assert_eq!(Template::example(), Template::from_json(PUZZLE).unwrap());
    }

    #[test]
    fn the_examples_variants_share_just_what_mainnets_would() {
        for (addresses, timestamps, stems) in [(1, 128, 0), (16, 8, 8), (200, 1, 1)] {
            let variants = Template::example_variants(addresses);
            let head = variants[0].head(Digest::MAX);
            let tails = Vec::from_iter(variants.iter().map(Template::tail));
            let goal = crate::search::Goal::new(Digest::ZERO, Some(&head), &tails);
            assert_eq!(
                (tails.len(), goal.stems.len()),
                (addresses * timestamps, stems)
            );
            let mut hashes = std::collections::HashSet::new();
            for (index, variant) in variants.iter().enumerate() {
                let hit = goal.attempt(crate::search::Guess {
                    tail: index,
                    counter: 9,
                    sibling: 0,
                });
                assert_eq!(
                    hit.hash,
                    variant.block_hash(&variant.pow(Digest::MAX, hit.nonce))
                );
                assert!(hashes.insert(hit.hash));
                assert_eq!(goal.tails[index].rest.steps().len(), 8 - stems.min(1));
            }
        }
    }

    fn solutions() -> [(Template, Solution); 2] {
        let for_puzzle = test_support::PUZZLE_SOLUTION;
        let for_template = test_support::TEMPLATE_SOLUTION;
        [(PUZZLE, for_puzzle), (TEMPLATE, for_template)].map(|(template, solution)| {
            let template = Template::from_json(template).unwrap();
            (template, json::parse(solution).unwrap())
        })
    }

    #[test]
    fn fields_that_the_node_accepted_hash_to_its_tips() {
        for (template, Solution { pow, block_hash }) in solutions() {
            assert_eq!(template.pow(pow.nonce, pow.root), pow);
            assert_eq!(template.block_hash(&pow), block_hash);
            assert_eq!(template.puzzle(pow.nonce).hash(pow.root), block_hash);
            assert_eq!(template.puzzle(pow.nonce).steps().len(), 10);
            assert!(template.is_solved_by(&pow));
            assert!(!template.is_solved_by(&template.pow(pow.nonce, Digest::ZERO)));
            assert_eq!(template.difficulty(), 6000.0);
            assert!((template.reward() - 64.0).abs() < 1e-9);
        }
    }

    #[test]
    fn a_field_without_the_bound_values_solves_nothing() {
        let template = Template::example().with_difficulty(NonZeroU128::MIN);
        let good = template.pow(Digest::ZERO, Digest::ZERO);
        let solves_with = |digest: usize, element: usize| {
            let mut pow = good.clone();
            pow.path_a[digest].0[element] = Element::new(7);
            template.is_solved_by(&pow)
        };
        assert!(solves_with(26, 3) && solves_with(28, 1));
        assert!(!solves_with(26, 4) && !solves_with(27, 1) && !solves_with(28, 0));
    }

    #[test]
    fn a_null_lustration_status_binds_only_the_version() {
        let mut template = Template::example();
        template.0.lustration_status = None;
        template.0.version = 3;
        let template = Template::from_json(&serde_json::to_string(&template.0).unwrap()).unwrap();
        let prefix = template.pow(Digest::ZERO, Digest::ZERO).prefix();
        let set: Vec<_> = (0..295).filter(|&i| prefix[i] != Element::ZERO).collect();
        assert_eq!(set, [5 + 29 * 5 + 26 * 5 + 4]);
        assert_eq!(prefix[set[0]].value(), 3);
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let saved = format!("\u{feff}{}", PUZZLE.replace('\n', "\r\n"));
        assert_eq!(Template::from_json(&saved).unwrap(), Template::example());
    }

    #[test]
    fn errors_name_the_place_and_the_cause() {
        let edit = |from: &str, to: &str| PUZZLE.replace(from, to);
        for (text, expected) in [
            (edit("74840842", ""), "pow_mast_paths.pow[0]"),
            (edit("74840842", ""), "72 hex digits"),
            (edit("b81e857bae00b947", &"f".repeat(16)), "not below p"),
            (edit("\"threshold", "\"x"), "missing field `threshold`"),
            (edit("\"lustration_", "\"x"), "`lustration_status`"),
            (
                edit("\"header\": [", "\"header\": [], \"x\": ["),
                "length 0",
            ),
            (edit("7184000000000000000000000000000000", "e37"), "floats"),
            (edit(": 0", ": 18446744069414584321"), "version"),
            (PUZZLE[..200].to_owned(), "line 5"),
            (format!("{PUZZLE}x"), "trailing"),
            (r#"{"result":{"template":null}}"#.to_owned(), "no puzzle"),
            (r#"{"error":{"code":-32603}}"#.to_owned(), "error reply"),
            ("[".repeat(100_000), "expected a map"),
        ] {
            let message = Template::from_json(&text).unwrap_err().to_string();
            assert!(message.contains(expected), "{expected}: {message}");
        }
    }
}
