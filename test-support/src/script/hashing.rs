//! Headers and addresses as the node hashes them, by `twenty-first`.

use serde_json::{Value, json};
use twenty_first::prelude::{BFieldElement, Digest, MerkleTree, Tip5};

/// What the real node derives from `TEMPLATE_ADDRESS`.
pub const RECEIVER: &str =
    "de535e925ddc811e58c04a0c192e1953a7a51c240274452deebfb6ef1da3570541a4179c93a0458e";

fn digest(hex: &Value) -> Digest {
    Digest::try_from_hex(hex.as_str().unwrap()).unwrap()
}

pub(super) fn hash(numbers: impl IntoIterator<Item = u64>) -> Digest {
    Tip5::hash_varlen(
        &numbers
            .into_iter()
            .map(BFieldElement::new)
            .collect::<Vec<_>>(),
    )
}

/// The `receiver_digest` of a block that pays this address.
pub fn receiver_of(address: &str) -> String {
    match address == crate::TEMPLATE_ADDRESS.trim() {
        true => RECEIVER.to_owned(),
        false => hash(address.bytes().map(u64::from)).to_hex(),
    }
}

pub(super) fn node_form(address: &str) -> Value {
    json!({"Generation": {"receiver_postimage": receiver_of(address)}})
}

/// The elements of a number, a digest, or an array of them.
pub(super) fn elements(value: &Value) -> Vec<u64> {
    match value {
        Value::Array(items) => items.iter().flat_map(elements).collect(),
        Value::String(_) => digest(value).0.map(|element| element.value()).into(),
        number => vec![number.as_u64().unwrap()],
    }
}

pub(super) fn limbs(number: u64, count: usize) -> Value {
    let all = [number & 0xffff_ffff, number >> 32, 0, 0, 0, 0];
    json!(all[..count])
}

pub(super) fn number(limbs: &Value) -> u64 {
    elements(limbs)[0] | elements(limbs)[1] << 32
}

pub(super) fn header_tree(header: &Value, pow: &Value) -> MerkleTree {
    let receiver = &header["guesser_receiver_data"];
    let leaves = [
        &header["version"],
        &header["height"],
        &header["prev_block_digest"],
        &header["timestamp"],
        &json!([pow["nonce"], pow["path_b"], pow["path_a"], pow["root"]]),
        &header["cumulative_proof_of_work"],
        &header["difficulty"],
        &json!([receiver["lock_script_hash"], receiver["receiver_digest"]]),
    ];
    MerkleTree::sequential_new(&leaves.map(|leaf| hash(elements(leaf)))).unwrap()
}

pub(super) fn blank_pow() -> Value {
    json!({"nonce": 0, "path_a": 0, "path_b": 0, "root": 0})
}

pub(super) fn threshold(header: &Value) -> Digest {
    let max: num_bigint::BigUint = Digest([-BFieldElement::new(1); 5]).into();
    (max / number(&header["difficulty"])).try_into().unwrap()
}
