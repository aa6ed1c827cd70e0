//! The CPU reference, searches and the device commands, against vectors and `twenty-first`.

mod churn;
#[cfg(feature = "cli")]
mod commands;
#[path = "../common/kernels.rs"]
mod kernels;
mod layers;
mod reference;
mod search;
mod siblings;
mod tails;
mod text;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tip5_gpu::{Digest, Element};
use twenty_first::prelude as oracle;

/// Seeded, so that a failure repeats.
fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Elements, half of them with a value or a Montgomery word beside a carry.
fn element() -> impl Strategy<Value = Element> {
    let half = || prop::sample::select(vec![0u64, 1, 1 << 31, 0xffff_fffe, 0xffff_ffff]);
    let edge = move || (half(), half()).prop_map(|(hi, lo)| (hi << 32 | lo) % Element::MODULUS);
    let word = edge().prop_map(|word| oracle::BFieldElement::from_raw_u64(word).value());
    prop_oneof![2 => any::<u64>(), 1 => edge(), 1 => word].prop_map(Element::new)
}

fn digest() -> impl Strategy<Value = Digest> {
    prop::array::uniform5(element()).prop_map(Digest)
}

fn their_element(element: Element) -> oracle::BFieldElement {
    oracle::BFieldElement::new(element.value())
}

fn theirs(digest: Digest) -> oracle::Digest {
    oracle::Digest::new(digest.0.map(their_element))
}

/// The cases of one kind in the known answers.
fn vectors<T: serde::de::DeserializeOwned>(kind: &str) -> Vec<T> {
    let mut all: serde_json::Value =
        serde_json::from_str(include_str!("../data/tip5.json")).unwrap();
    let cases: Vec<T> = serde_json::from_value(all[kind].take()).unwrap();
    assert!(!cases.is_empty());
    cases
}
