//! A real proposal, for the scripted node to serve under headers of its own.

use super::hashing::{digest, elements};
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::HashMap;
use twenty_first::prelude::Digest;

/// All of a block but its header.
pub struct Recorded {
    /// It stays text, as it has numbers that a JSON value would round.
    pub(super) body: String,
    pub(super) header_path: [Digest; 2],
    pub(super) proof: Vec<u64>,
}

impl Recorded {
    /// Reads the result of a node's `FullPowPuzzleExternalKey`.
    pub fn new(text: &str) -> Self {
        type Object<'a> = HashMap<String, &'a RawValue>;
        let (block, puzzle): (Object, Value) = serde_json::from_str(text).unwrap();
        let kernel: Object = serde_json::from_str(block["kernel"].get()).unwrap();
        let proof: Value = block["proof"].get().parse().unwrap();
        // A block may be stamped only three days after its transaction, so that gets a recent date.
        let body = kernel["body"].get();
        let time = &body.parse::<Value>().unwrap()["transaction_kernel"]["timestamp"];
        let yesterday = super::now() - 86_400_000;
        Self {
            body: body.replace(&time.to_string(), &yesterday.to_string()),
            header_path: [0, 1].map(|it| digest(&puzzle["pow_mast_paths"]["header"][it])),
            proof: elements(&proof["SingleProof"]["proof"]),
        }
    }
}
