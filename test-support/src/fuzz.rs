//! A seeded mutator of messages, for the tests of parsers that strangers can reach.

use serde_json::{Value, json};

/// Texts that sit on the edges of what a field can hold. They are JSON, but some are no `Value`.
const EDGES: [&str; 22] = [
    "null",
    "true",
    "0",
    "1",
    "-1",
    "0.5",
    "1e308",
    "1e999",
    "4294967295",
    "4294967296",
    "9223372036854775807",
    "18446744069414584320",
    "18446744069414584321",
    "18446744073709551615",
    "340282366920938463463374607431768211455",
    "[]",
    "{}",
    "[[]]",
    "\"\"",
    "\"\\ud800\"",
    "\"\\u001b[31m<b>\\n\"",
    "\"340282366920938463463374607431768211455\"",
];
/// It stands in a value for an edge, until the value has become text.
const EDGE_MARK: &str = "the edge goes here";

/// How many inputs a test tries. `FUZZ_FACTOR` multiplies that, for a long run.
pub fn rounds(quick: usize) -> usize {
    let factor = std::env::var("FUZZ_FACTOR").map_or(1, |it| it.parse().unwrap());
    quick * factor
}

pub struct Mutator(u64);

impl Mutator {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// The next number of SplitMix64, reduced to below `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }

    /// The bytes with a few of them changed, added, repeated or cut.
    pub fn bytes(&mut self, original: &[u8]) -> Vec<u8> {
        let mut bytes = original.to_vec();
        for _ in 0..=self.below(3) {
            let start = self.below(bytes.len() + 1);
            let end = bytes.len().min(start + self.below(12));
            let replacement = match self.below(6) {
                0 => vec![self.below(256) as u8],
                1 => bytes[start..end].repeat(self.below(200)),
                2 => EDGES[self.below(EDGES.len())].into(),
                3 => "é\u{feff}…İ".into(),
                4 => bytes[start..end].iter().map(|it| it ^ 0x20).collect(),
                _ => Vec::new(),
            };
            bytes.splice(start..end, replacement);
        }
        bytes
    }

    /// A message that is mostly still JSON, with a few of its values changed. So most inputs get
    /// past the syntax, to the code that uses their fields.
    pub fn json(&mut self, original: &Value) -> Vec<u8> {
        if self.below(5) == 0 {
            return self.bytes(original.to_string().as_bytes());
        }
        let mut message = original.clone();
        for _ in 0..=self.below(2) {
            let donor = self.pick(&mut original.clone()).take();
            let part = self.pick(&mut message);
            *part = self.changed(part.take(), donor);
        }
        let edge = EDGES[self.below(EDGES.len())];
        let text = message.to_string();
        text.replace(&format!("\"{EDGE_MARK}\""), edge).into_bytes()
    }

    /// A part of the value. Half of the time all parts are as likely, which favours long arrays, and
    /// else the parts near the top are likelier.
    fn pick<'a>(&mut self, value: &'a mut Value) -> &'a mut Value {
        let mut pointers = Vec::new();
        list_parts(value, String::new(), &mut pointers);
        if self.below(2) == 0 {
            let depth = 1 + self.below(6);
            pointers.retain(|pointer| pointer.matches('/').count() <= depth);
        }
        let pointer = &pointers[self.below(pointers.len())];
        value.pointer_mut(pointer).unwrap()
    }

    fn changed(&mut self, value: Value, donor: Value) -> Value {
        match (self.below(6), value) {
            (0, _) => donor,
            (1 | 2, Value::Number(number)) => {
                let step = [1, 127, 60_000, 1 << 32, 1 << 63][self.below(5)];
                let number = number.as_u64().unwrap_or(0);
                json!([number.wrapping_add(step), number.wrapping_sub(step)][self.below(2)])
            }
            (1, Value::String(text)) => {
                json!(String::from_utf8_lossy(&self.bytes(text.as_bytes())))
            }
            // These are the least digest, the greatest, and one that is out of range.
            (2, Value::String(text)) => {
                let word =
                    ["0000000000000000", "00000000ffffffff", "ffffffffffffffff"][self.below(3)];
                json!(word.repeat(text.len() / word.len()))
            }
            (1 | 2, Value::Array(items)) => {
                let count = self.below(40);
                items.iter().cycle().take(count).cloned().collect()
            }
            (1 | 2, Value::Object(mut fields)) => {
                fields.retain(|_, _| self.below(4) > 0);
                fields.into()
            }
            _ => json!(EDGE_MARK),
        }
    }
}

/// Adds the JSON pointer of a value, and those of all its parts.
fn list_parts(value: &Value, pointer: String, pointers: &mut Vec<String>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        list_parts(item, format!("{pointer}/{index}"), pointers);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        list_parts(field, format!("{pointer}/{name}"), pointers);
    }
    pointers.push(pointer);
}
