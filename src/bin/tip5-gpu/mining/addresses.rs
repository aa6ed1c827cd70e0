//! `--address`: each value is an address, or after `@` a file of them.

use super::nodes::resolve;
use anyhow::{Context, Result, ensure};
use tip5_gpu::InputLine;
use tip5_gpu::miner::Address;

/// A wallet shows a symmetric key's hash with the key's own prefix, so the two look alike.
const SYMMETRIC_WARNING: &str = "this is a symmetric key, so whoever knows it can spend the \
    rewards. If it is only the form that a wallet shows, that wallet will not find them. Another \
    kind of address is safer";

/// The addresses in order. A duplicate is dropped with a warning.
pub fn read(values: &[&str]) -> Result<Vec<Address>> {
    let mut addresses = Vec::new();
    for (value, number) in values.iter().zip(1..) {
        let name = match (value.starts_with('@'), values.len()) {
            (true, _) => format!("--address {value}"),
            (false, 1) => "--address ADDRESS".to_owned(),
            (false, _) => format!("--address number {number}"),
        };
        let listed = resolve(value).and_then(|text| list(&text, value.starts_with('@')));
        for (line, address) in listed.with_context(|| format!("bad {name}"))? {
            if addresses.contains(&address) {
                log::warn!("{name}, line {line}: dropping {address}, which was given before");
                continue;
            }
            if address.is_secret() {
                log::warn!("{name}, line {line}: {SYMMETRIC_WARNING}");
            }
            addresses.push(address);
        }
    }
    Ok(addresses)
}

/// A text's addresses, each with the line that it starts on. One may be wrapped over lines.
fn list(text: &str, is_file: bool) -> Result<Vec<(usize, Address)>> {
    let place = |line: usize| match is_file {
        true => format!("line {line}"),
        false => "its text".to_owned(),
    };
    let mut entries: Vec<(usize, String)> = Vec::new();
    for (text, line) in text.lines().zip(1..) {
        let parsed = InputLine::parse(text).with_context(|| place(line))?;
        for field in parsed.iter().flat_map(InputLine::fields) {
            // Only the end of an address's prefix is a `1`.
            match entries.last_mut() {
                Some((_, last)) if !field.contains('1') && last.parse::<Address>().is_err() => {
                    *last += field;
                }
                _ => entries.push((line, field.to_string())),
            }
        }
    }
    ensure!(!entries.is_empty(), "it holds no address");
    let parse =
        |(line, text): (usize, String)| Ok((line, text.parse().with_context(|| place(line))?));
    entries.into_iter().map(parse).collect()
}
