//! Headers and addresses as the node hashes them, by `twenty-first`.

use bech32::{ByteIterExt, Fe32, Fe32IterExt};
use serde_json::{Value, json};
use twenty_first::prelude::{BFieldElement, Digest, MerkleTree, Tip5};

/// What the real node derives from `TEMPLATE_ADDRESS`.
pub const RECEIVER: &str =
    "de535e925ddc811e58c04a0c192e1953a7a51c240274452deebfb6ef1da3570541a4179c93a0458e";

const CHECKSUM_SYMBOLS: usize = 6;

pub(super) fn digest(hex: &Value) -> Digest {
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

/// A puzzle's `kernel[0]`, for a block with this proof.
pub fn proof_digest(words: &[u64]) -> Digest {
    let count = words.len() as u64;
    hash(
        [2, count + 2, count + 1, count]
            .iter()
            .chain(words)
            .copied(),
    )
}

/// A made-up generation address on `regtest`. Those of two numbers differ in both their digests.
pub fn generation_address(number: usize) -> String {
    generation_address_on('r', number)
}

/// The same on the network that has this letter.
pub fn generation_address_on(network: char, number: usize) -> String {
    let mut payload = vec![7; 2168];
    payload[2088..2092].copy_from_slice(&(number as u32).to_le_bytes());
    payload[2128..2132].copy_from_slice(&(number as u32).to_be_bytes());
    let prefix = bech32::Hrp::parse(&format!("nolga{network}")).unwrap();
    let symbols = payload.into_iter().bytes_to_fes();
    symbols
        .with_checksum::<bech32::Bech32m>(&prefix)
        .chars()
        .collect()
}

/// The bytes that an address encodes. Its checksum is not checked.
fn payload(address: &str) -> Vec<u8> {
    let data = address.rsplit_once('1').unwrap().1;
    let symbols = data[..data.len() - CHECKSUM_SYMBOLS].chars();
    let symbols = symbols.map(|it| Fe32::from_char(it).unwrap());
    symbols.fes_to_bytes().collect()
}

fn digest_of_bytes(bytes: &[u8]) -> Digest {
    Digest::try_from(bytes).unwrap()
}

/// An address as the node's calls take it. A kind that the miner cannot read is made up.
pub(super) fn node_form(address: &str) -> Value {
    if address.starts_with("nsymk") {
        return json!({"Symmetric": {"seed": digest_of_bytes(&payload(address)).to_hex()}});
    }
    if !address.starts_with("nolga") {
        return json!({"Other": address});
    }
    let payload = payload(address);
    let (receiver, lock) = payload[payload.len() - 80..].split_at(40);
    let [receiver, lock] = [receiver, lock].map(|it| digest_of_bytes(it).to_hex());
    json!({"Generation": {"receiver_postimage": receiver, "lock_postimage": lock}})
}

/// The `guesser_receiver_data` of a block that pays an address in that form. For the node's own
/// address, which has no digests here, it is all zeros.
///
/// `lock_version` is 0 for the real node's lock script, and else makes another.
pub(super) fn guesser_of(address: &Value, lock_version: u64) -> Value {
    let generation = &address["Generation"];
    let (receiver, lock_script) = if generation["lock_postimage"].is_string() {
        let postimage = elements(&generation["lock_postimage"]);
        let pushes = postimage.into_iter().rev().flat_map(|it| [1, it]);
        let code = [9, 5, 18]
            .into_iter()
            .chain(pushes)
            .chain([26, 73, 5, lock_version]);
        (digest(&generation["receiver_postimage"]), hash(code))
    } else if address.is_null() || generation.is_object() {
        (Digest::default(), Digest::default())
    } else {
        let made_up = hash(address.to_string().bytes().map(u64::from));
        (made_up, Tip5::hash_varlen(&made_up.0))
    };
    json!({"receiver_digest": receiver.to_hex(), "lock_script_hash": lock_script.to_hex()})
}

/// The same for an address as text.
pub fn guesser_for(address: &str, lock_version: u64) -> Value {
    guesser_of(&node_form(address), lock_version)
}

/// The `receiver_digest` of a block that pays this address.
pub fn receiver_of(address: &str) -> Value {
    guesser_for(address, 0)["receiver_digest"].take()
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
