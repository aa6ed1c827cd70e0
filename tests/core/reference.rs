//! The CPU reference and the text forms.

use super::*;
use oracle::Tip5;
use serde::Deserialize;
use tip5_gpu::{Params, Puzzle};

#[test]
fn the_reference_gives_the_known_answers() {
    #[derive(Deserialize)]
    struct Permutation {
        input: [u64; 16],
        output: [u64; 16],
    }
    #[derive(Deserialize)]
    struct Hash {
        input: Vec<u64>,
        digest: Digest,
    }
    for case in vectors::<Permutation>("permute") {
        let mut state = case.input.map(Element::new);
        Params::NEPTUNE.permute(&mut state);
        assert_eq!(state.map(Element::value), case.output);
    }
    for case in vectors::<Hash>("hash_10") {
        let [left, right] =
            [0, 5].map(|at| Digest(std::array::from_fn(|i| Element::new(case.input[at + i]))));
        assert_eq!(Params::NEPTUNE.hash_pair(left, right), case.digest);
    }
    for (kind, params) in [
        ("hash_varlen", Params::NEPTUNE),
        ("nockchain_hash_varlen", Params::NOCKCHAIN),
    ] {
        for case in vectors::<Hash>(kind) {
            let input: Vec<Element> = case.input.into_iter().map(Element::new).collect();
            assert_eq!(params.hash_varlen(&input), case.digest);
        }
    }
}

proptest! {
    #![proptest_config(cases(256))]

    #[test]
    fn hashes_agree_with_twenty_first(input in prop::collection::vec(element(), 0..32)) {
        let their_input: Vec<_> = input.iter().copied().map(their_element).collect();
        prop_assert_eq!(theirs(Params::NEPTUNE.hash_varlen(&input)), Tip5::hash_varlen(&their_input));
    }

    #[test]
    fn memory_text_and_order_agree_with_twenty_first(a in digest(), b in digest()) {
        let words = theirs(a).0.map(|element| element.raw_u64());
        prop_assert_eq!(bytemuck::cast::<Digest, [u64; 5]>(a), words);
        prop_assert_eq!(a.to_string(), theirs(a).to_hex());
        prop_assert_eq!(format!("0X{a}").to_uppercase().parse::<Digest>().unwrap(), a);
        prop_assert_eq!(a.cmp(&b), theirs(a).cmp(&theirs(b)));
    }
}

#[test]
fn thresholds_follow_the_difficulty() {
    let threshold = |difficulty: u128| Digest::threshold(difficulty.try_into().unwrap());
    assert_eq!(threshold(1), Digest::MAX);
    assert_eq!(
        threshold(2),
        Digest([Element::new(Element::MODULUS / 2); 5])
    );
    let recorded =
        "b81e857bae00b94752b81e15f6e1335cec51b8aea32915d785eb5148b8d75cb81e85ebe133ec0a00";
    assert_eq!(threshold(6000).to_string(), recorded);
}

#[test]
fn bad_text_names_its_cause() {
    let digest = |text: &str| text.parse::<Digest>().unwrap_err().to_string();
    assert!(digest("abcd").contains("4 hex digits, not 80"));
    assert!(digest("ab\x1b[2J").contains(r"'\u{1b}' is not a hex digit"));
    assert!(digest(&"f".repeat(80)).contains("element 0 is not below p"));
    assert!(digest(&"é".repeat(10_000)).len() < 300);
    let element = |text: &str| text.parse::<Element>().unwrap_err().to_string();
    assert!(element("18446744069414584321").contains("below p"));
    assert!(element("99999999999999999999999").contains("below p"));
    assert!(element("-1").contains("whole decimal number"));
}

#[test]
fn bad_chains_are_refused() {
    let refusal = |builder: tip5_gpu::PuzzleBuilder| builder.build().unwrap_err().to_string();
    assert!(refusal(Puzzle::builder()).contains("not 0"));
    assert!(
        refusal(
            Puzzle::builder()
                .hash_varlen_after(&[Element::ONE; 7])
                .permute()
        )
        .contains("7 elements")
    );
    assert!(
        refusal((0..=Puzzle::MAX_STEPS).fold(Puzzle::builder(), |chain, _| chain.permute()))
            .contains("1 to")
    );
}
