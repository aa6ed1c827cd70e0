//! Every kernel, on every recorded vector, in this crate's own types.

use crate::fixtures::EVERY_KERNEL;
use serde::Deserialize;
use std::sync::LazyLock;
use tip5_gpu::{Digest, Element, Params, Puzzle, Table, Wait};

#[derive(Deserialize)]
pub struct Vectors {
    pub permute: Vec<Permutation>,
    pub hash_10: Vec<Hash>,
    pub hash_varlen: Vec<Hash>,
    pub nockchain_hash_varlen: Vec<Hash>,
    kernel_mast_hash: Vec<Guess>,
    pub merkle_root: Vec<Tree>,
}

#[derive(Deserialize)]
pub struct Permutation {
    pub input: [u64; 16],
    pub output: [u64; 16],
}

#[derive(Deserialize)]
pub struct Hash {
    pub input: Vec<u64>,
    pub digest: Digest,
}

#[derive(Deserialize)]
struct Guess {
    kernel_auth_path: [Digest; 2],
    header_auth_path: [Digest; 3],
    nonce: Digest,
    digest: Digest,
}

#[derive(Deserialize)]
pub struct Tree {
    pub leaves: Vec<Digest>,
    pub digest: Digest,
}

pub static VECTORS: LazyLock<Vectors> =
    LazyLock::new(|| serde_json::from_str(include_str!("../data/tip5.json")).unwrap());

fn split(cases: &[Hash]) -> (Vec<Vec<Element>>, Vec<Digest>) {
    let input = |case: &Hash| case.input.iter().copied().map(Element::new).collect();
    cases.iter().map(|case| (input(case), case.digest)).unzip()
}

#[test]
fn permutations() {
    let states = |case: &Permutation| (case.input.map(Element::new), case.output.map(Element::new));
    let (inputs, outputs): (Vec<_>, Vec<_>) = VECTORS.permute.iter().map(states).unzip();
    for hasher in &*EVERY_KERNEL {
        let permuted = hasher.permute_many(&inputs).wait().unwrap();
        assert_eq!(permuted, outputs, "{}", hasher.kernel());
    }
}

#[test]
fn pairs() {
    let (inputs, digests) = split(&VECTORS.hash_10);
    let pair = |x: &Vec<Element>| [&x[..5], &x[5..]].map(|half| Digest(half.try_into().unwrap()));
    let pairs: Vec<_> = inputs.iter().map(pair).collect();
    for hasher in &*EVERY_KERNEL {
        let hashed = hasher.hash_pair_many(&pairs).wait().unwrap();
        assert_eq!(hashed, digests, "{}", hasher.kernel());
    }
}

#[test]
fn variable_lengths_under_both_parameters() {
    for (params, cases) in [
        (Params::NEPTUNE, &VECTORS.hash_varlen),
        (Params::NOCKCHAIN, &VECTORS.nockchain_hash_varlen),
    ] {
        let (inputs, digests) = split(cases);
        for hasher in EVERY_KERNEL.iter().map(|it| it.with_params(params)) {
            let hashed = hasher.hash_varlen_many(&inputs).wait().unwrap();
            assert_eq!(hashed, digests, "{}", hasher.kernel());
            for (input, digest) in inputs.iter().zip(&digests).filter(|it| !it.0.is_empty()) {
                let row = Table::from_rows(input, input.len()).unwrap();
                assert_eq!(hasher.hash_rows(&row).wait().unwrap(), [*digest]);
                let columns: Vec<_> = input.chunks(1).collect();
                let hashed = hasher.hash_rows_of_columns(&columns).wait().unwrap();
                assert_eq!(hashed, [*digest], "{}", hasher.kernel());
            }
        }
    }
}

#[test]
fn kernel_mast_hashes() {
    for hasher in &*EVERY_KERNEL {
        for case in &VECTORS.kernel_mast_hash {
            let puzzle = Puzzle::kernel_mast_hash(case.kernel_auth_path, case.header_auth_path);
            let hashed = hasher.hash_nonces(&puzzle, &[case.nonce]).wait().unwrap();
            assert_eq!(hashed, [case.digest], "{}", hasher.kernel());
        }
    }
}

#[test]
fn merkle_roots() {
    for hasher in &*EVERY_KERNEL {
        for case in &VECTORS.merkle_root {
            let root = hasher.merkle_root(&case.leaves).wait().unwrap();
            let tree = hasher.merkle_tree(&case.leaves).wait().unwrap();
            assert_eq!([root, tree.root()], [case.digest; 2], "{}", hasher.kernel());
        }
    }
}
