//! Reading the node's JSON with errors that name the field.

use crate::{Error, Result};
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

/// Parses all of `text`. An error names the field, the line and the column.
pub(crate) fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        // Tracking the path to a field slows parsing, so it is done only after a failure, in a
        // second pass.
        let mut again = serde_json::Deserializer::from_str(text);
        let message = match serde_path_to_error::deserialize::<_, T>(&mut again) {
            Err(placed) => placed.to_string(),
            Ok(_) => error.to_string(),
        };
        Error::invalid(printable(&message))
    })
}

/// Makes text from a file or a node safe to show. Line breaks and other control characters are
/// escaped, and the text is cut after 600 characters.
pub(crate) fn printable(text: &str) -> String {
    const MAX_CHARS: usize = 600;
    let mut shown = String::new();
    for (count, c) in text.chars().enumerate() {
        match c {
            _ if count == MAX_CHARS => return shown + "…",
            '"' | '\'' | '\\' => shown.push(c),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}

/// Reads an amount of coins in the chain's smallest unit. The node writes it as a bare 128-bit
/// number or as a string. Both are parsed from the raw text, as a float would round them.
pub(crate) fn amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
    let raw = <&RawValue>::deserialize(deserializer)?.get();
    raw.trim_matches('"').parse().map_err(|_| {
        de::Error::custom(format_args!(
            "{} is not a whole number below 2^128 (a tool that reads JSON numbers as floats \
             ruins amounts)",
            crate::error::quoted(raw.trim_matches('"'))
        ))
    })
}

/// Reads a field element's canonical value. Fails unless that is below the modulus.
pub(crate) fn element<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let value = u64::deserialize(deserializer)?;
    crate::Element::try_from(value).map_err(de::Error::custom)?;
    Ok(value)
}

/// Serde for an amount that may be null. It is written as a string, which no reader rounds.
#[cfg(all(feature = "miner", not(target_family = "wasm")))]
pub(crate) mod optional_amount {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    pub(crate) fn serialize<S: Serializer>(it: &Option<u128>, out: S) -> Result<S::Ok, S::Error> {
        it.map(|amount| amount.to_string()).serialize(out)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<u128>, D::Error> {
        let text = Option::<String>::deserialize(from)?;
        text.map(|it| it.parse().map_err(de::Error::custom))
            .transpose()
    }
}
