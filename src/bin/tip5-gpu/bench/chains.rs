//! The searches that `bench` times, each as a puzzle and as the same work in `twenty-first`, the
//! *peer*.
//!
//! A *chain* is the steps that lead from a nonce to its hash. Each step hashes the result of the
//! step before, the *running hash*.

use rayon::prelude::*;
use std::hint::black_box;
use tip5_gpu::neptune::Template;
use tip5_gpu::{Digest, Element, Hasher, Params, Puzzle, Search, SearchOptions, Wait};
use twenty_first::prelude::{self as peer, BFieldElement, Sponge, Tip5};

#[derive(Clone, Copy)]
enum BenchStep {
    /// `hash_varlen` of the proof-of-work field, with the running hash as its last five elements.
    PowField,
    /// `hash_varlen` of the running hash alone.
    Varlen,
    /// `hash_pair` of a fixed digest on the left and the running hash on the right.
    WithLeft,
    /// `hash_pair` of the running hash on the left and a fixed digest on the right.
    WithRight,
    /// Ten permutations of the running hash and eleven zeros.
    TenPermutations,
}

use BenchStep::{PowField, TenPermutations, Varlen, WithLeft, WithRight};

/// A chain to time. Its fixed inputs are arbitrary samples, since their values do not change its
/// cost.
#[derive(Clone, Copy)]
pub struct BenchChain {
    steps: &'static [BenchStep],
    /// What one guess adds to the count of work done.
    pub units_per_guess: f64,
    /// How many addresses the miner has, if each nonce is tried under many headers, which share the
    /// first permutations. With `None`, a nonce is tried under one header.
    addresses: Option<usize>,
    /// How many proofs of the block its last step takes in turn.
    proofs: usize,
}

/// Neptune's block hash under one header. The part of the proof-of-work field before the nonce is
/// absorbed once, and not for each guess.
pub const GUESS_PLAIN: BenchChain = BenchChain {
    steps: &[
        PowField, WithRight, WithRight, WithLeft, Varlen, WithRight, WithRight, Varlen, WithRight,
    ],
    units_per_guess: 1.0,
    addresses: None,
    proofs: 1,
};

/// The block hash under many timestamps, as `mine` searches it for one address.
pub const GUESS: BenchChain = BenchChain {
    addresses: Some(1),
    ..GUESS_PLAIN
};

/// The block hash as `mine` searches it for sixteen addresses.
pub const GUESS_MANY: BenchChain = BenchChain {
    addresses: Some(16),
    ..GUESS_PLAIN
};

/// `GUESS`, beside a composer that has made many proofs of the block.
pub const GUESS_PROOFS: BenchChain = BenchChain {
    proofs: 64,
    ..GUESS
};

/// The steps of Neptune's `fast_kernel_mast_hash`.
pub const KERNEL_MAST: BenchChain = BenchChain {
    steps: &[
        Varlen, WithRight, WithRight, WithLeft, Varlen, WithRight, WithRight,
    ],
    units_per_guess: 1.0,
    addresses: None,
    proofs: 1,
};

/// Ten permutations in a row, counted in permutations. The CUDA program that we compare with,
/// `benches/cuda/yardstick.cu`, has the same workload.
pub const PERMUTE: BenchChain = BenchChain {
    steps: &[TenPermutations],
    units_per_guess: 10.0,
    addresses: None,
    proofs: 1,
};

/// The whole blocks of the proof-of-work field before the one that holds the nonce.
const PREFIX_BLOCKS: usize = 29;

fn sample() -> Digest {
    Params::NEPTUNE.hash_varlen(&[])
}

/// A digest as `twenty-first`'s type.
pub fn to_peer(digest: Digest) -> peer::Digest {
    peer::Digest::new(digest.0.map(|element| BFieldElement::new(element.value())))
}

impl BenchChain {
    pub fn puzzle(self) -> tip5_gpu::Result<Puzzle> {
        let prefix: Vec<Element> = sample().0.repeat(2 * PREFIX_BLOCKS + 1);
        let mut chain = Puzzle::builder();
        for step in self.steps {
            chain = match step {
                PowField => chain.hash_varlen_after(&prefix),
                Varlen => chain.hash_varlen(),
                WithLeft => chain.hash_with_left(sample()),
                WithRight => chain.hash_with_right(sample()),
                TenPermutations => (0..10).fold(chain, |chain, _| chain.permute()),
            };
        }
        chain.build()
    }

    /// Starts the same search that `mine` would, but with a threshold that no hash meets.
    pub fn search(self, hasher: &Hasher) -> tip5_gpu::Result<Search> {
        let Some(addresses) = self.addresses else {
            return hasher.search(&self.puzzle()?, Digest::ZERO, SearchOptions::new());
        };
        let blocks = Template::example_variants(addresses);
        let tail = |block: &Template| (block.tail_before_proof().0, Digest::ZERO);
        let tails = Vec::from_iter(blocks.iter().map(tail));
        let proof_digest =
            |index: usize| Params::NEPTUNE.hash_varlen(&[Element::new(index as u64)]);
        let proofs = Vec::from_iter((0..self.proofs).map(proof_digest));
        let head = blocks[0].head(sample());
        hasher
            .search_siblings(&head, &tails, &proofs, SearchOptions::new())
            .wait()
    }

    /// The headers that one nonce is tried under.
    pub fn headers(self) -> usize {
        self.addresses
            .map_or(1, |addresses| Template::example_variants(addresses).len())
    }

    /// The guesses that one nonce gives under each header.
    pub fn proofs(self) -> usize {
        self.proofs
    }

    /// Hashes the nonces with `twenty-first` on all cores, through its batch calls, which use
    /// AVX-512.
    ///
    /// For a fair race it shares the same work as our search. The first step is done once for all
    /// `headers`, the second once for each timestamp, and only the last for each proof. The samples
    /// are the same in every header and proof, so it returns one hash for each nonce.
    pub fn peer_hashes(self, nonces: &[peer::Digest], headers: usize) -> Vec<peer::Digest> {
        let sibling = to_peer(sample());
        let mut midstate = Tip5::init();
        if matches!(self.steps[0], PowField) {
            for _ in 0..PREFIX_BLOCKS {
                midstate.absorb(block(sibling, sibling));
            }
        }
        let mut hashes = nonces.to_vec();
        hashes.par_chunks_mut(64).for_each(|hashes| {
            let run = |steps: &[BenchStep], inputs: &[peer::Digest]| {
                let step = |it: Vec<_>, step: &BenchStep| peer_step(*step, &it, sibling, &midstate);
                steps.iter().fold(black_box(inputs).to_vec(), step)
            };
            let Some(addresses) = self.addresses else {
                return hashes.copy_from_slice(&run(self.steps, hashes));
            };
            let last = self.steps.len() - 1;
            let heads = run(&self.steps[..1], hashes);
            for _timestamp in 0..headers / addresses {
                let stems = run(&self.steps[1..2], &heads);
                for _address in 0..addresses {
                    let ends = run(&self.steps[2..last], &stems);
                    for _proof in 0..self.proofs {
                        hashes.copy_from_slice(&black_box(run(&self.steps[last..], &ends)));
                    }
                }
            }
        });
        hashes
    }
}

/// Joins two digests into the ten elements that a sponge absorbs at once.
fn block(left: peer::Digest, right: peer::Digest) -> [BFieldElement; 10] {
    std::array::from_fn(|lane| [left.0, right.0][lane / 5][lane % 5])
}

/// Takes each hash through one step with `twenty-first`. `sibling` is the step's fixed digest, and
/// `midstate` is the sponge that the steps which absorb start from.
fn peer_step(
    step: BenchStep,
    hashes: &[peer::Digest],
    sibling: peer::Digest,
    midstate: &Tip5,
) -> Vec<peer::Digest> {
    fn each<'a, T>(hashes: &'a [peer::Digest], map: impl Fn(&'a peer::Digest) -> T) -> Vec<T> {
        hashes.iter().map(map).collect()
    }
    let mut sponges = match step {
        Varlen => return Tip5::hash_varlen_many(&each(hashes, |hash| &hash.0[..])),
        WithLeft => return Tip5::hash_pair_many(&each(hashes, |hash| [sibling, *hash])),
        WithRight => return Tip5::hash_pair_many(&each(hashes, |hash| [*hash, sibling])),
        PowField | TenPermutations => vec![midstate.clone(); hashes.len()],
    };
    if matches!(step, PowField) {
        let padding = std::array::from_fn(|lane| BFieldElement::new((lane == 0).into()));
        Tip5::absorb_many(&mut sponges, &each(hashes, |hash| block(sibling, *hash)));
        Tip5::absorb_many(&mut sponges, &vec![padding; hashes.len()]);
    } else {
        // Absorbing a sponge's own first ten lanes is a plain permutation.
        let mut blocks = each(hashes, |hash| block(*hash, peer::Digest::default()));
        for _ in 0..10 {
            Tip5::absorb_many(&mut sponges, &blocks);
            for (block, sponge) in blocks.iter_mut().zip(&sponges) {
                block.copy_from_slice(&sponge.state[..10]);
            }
        }
    }
    let digest = |sponge: &Tip5| peer::Digest::new(std::array::from_fn(|lane| sponge.state[lane]));
    sponges.iter().map(digest).collect()
}
