//! `--address`: each value is an address, or after `@` a file of them.

use super::watched::Watched;
use anyhow::{Context, Result, ensure};
use tip5_gpu::InputLine;
use tip5_gpu::miner::Address;

/// The warning for an address that is a symmetric key. A wallet shows such a key's hash with the
/// key's own prefix, so we cannot tell which of the two the user gave.
const SYMMETRIC_WARNING: &str = "this is a symmetric key, so whoever knows it can spend the \
    rewards. If it is only the form that a wallet shows, that wallet will not find them. Another \
    kind of address is safer";

/// Addresses, each with the line that it starts on.
type Listed = Vec<(usize, Address)>;
/// The addresses of one `--address` flag.
pub type AddressSource = Watched<Listed>;

/// Reads the value of each `--address` flag. Every one must give at least one address.
pub fn read(values: &[&str]) -> Result<Vec<AddressSource>> {
    let mut sources = Vec::new();
    for (value, number) in values.iter().zip(1..) {
        let is_file = value.starts_with('@');
        let name = match (is_file, values.len()) {
            (true, _) => format!("--address {value}"),
            (false, 1) => "--address ADDRESS".to_owned(),
            (false, _) => format!("--address number {number}"),
        };
        let parse = |text: &str| {
            let listed = list(text, is_file)?;
            ensure!(!listed.is_empty(), "it holds no address");
            Ok(listed)
        };
        let source = Watched::read(name.clone(), value, parse);
        sources.push(source.with_context(|| format!("bad {name}"))?);
    }
    Ok(sources)
}

/// Joins all the flags' addresses, in order. A duplicate is dropped with a warning.
pub fn merge(sources: &[AddressSource]) -> Vec<Address> {
    let mut addresses = Vec::new();
    for Watched { name, content, .. } in sources {
        for (line, address) in content.iter().cloned() {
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
    addresses
}

/// Parses an address file that is read again. Unlike at the start, it may hold no address.
pub fn list_file(text: &str) -> Result<Listed> {
    list(text, true)
}

/// Parses the addresses in a text. An address is long, so it may be wrapped over several lines.
fn list(text: &str, is_file: bool) -> Result<Listed> {
    let place = |line: usize| match is_file {
        true => format!("line {line}"),
        false => "its text".to_owned(),
    };
    let mut entries: Vec<(usize, String)> = Vec::new();
    for (text, line) in text.lines().zip(1..) {
        let parsed = InputLine::parse(text).with_context(|| place(line))?;
        for field in parsed.iter().flat_map(InputLine::fields) {
            // An address has a `1` only at the end of its prefix. So a field without one continues
            // the address before it, unless that address is already whole.
            match entries.last_mut() {
                Some((_, last)) if !field.contains('1') && last.parse::<Address>().is_err() => {
                    *last += field;
                }
                _ => entries.push((line, field.to_string())),
            }
        }
    }
    let mut listed = Listed::new();
    for (line, text) in entries {
        let address = text.parse().with_context(|| place(line))?;
        listed.push((line, address));
    }
    Ok(listed)
}
