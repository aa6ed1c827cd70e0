//! Addresses that a block can pay.

use super::Network;
use crate::{Error, Result};
use bech32::primitives::decode::UncheckedHrpstring;
use bech32::{Bech32m, Checksum};
use std::fmt;
use std::str::FromStr;

const GENERATION_BYTES: usize = 2168;
const SECRET_KIND: &str = "nsymk";
const MAX_CHARS: usize = 16_384;
const NETWORKS: [(char, &str); 4] = [
    ('m', "main"),
    ('t', "testnet"),
    ('z', "testnet-mock"),
    ('r', "regtest"),
];

/// Bech32m without its limit of 1,023 characters, which a generation address exceeds.
enum LongBech32m {}

impl Checksum for LongBech32m {
    type MidstateRepr = <Bech32m as Checksum>::MidstateRepr;
    type CorrectionField = <Bech32m as Checksum>::CorrectionField;
    const ROOT_GENERATOR: Self::CorrectionField = Bech32m::ROOT_GENERATOR;
    const ROOT_EXPONENTS: std::ops::RangeInclusive<usize> = Bech32m::ROOT_EXPONENTS;
    const CODE_LENGTH: usize = MAX_CHARS;
    const CHECKSUM_LENGTH: usize = Bech32m::CHECKSUM_LENGTH;
    const GENERATOR_SH: [u32; 5] = Bech32m::GENERATOR_SH;
    const TARGET_RESIDUE: u32 = Bech32m::TARGET_RESIDUE;
}

/// A Neptune receiving address whose checksum is right.
///
/// Parsing ignores white space and a byte-order mark, so an address may be wrapped over lines.
/// It is displayed abbreviated, as its first and last characters.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    text: String,
    network: (char, &'static str),
}

impl Address {
    /// The whole address, in lower case.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Why a node on `network` cannot pay it, if it cannot.
    pub(crate) fn check_network(&self, network: Network) -> Result<(), String> {
        let (letter, name) = self.network;
        if letter == network.letter() {
            return Ok(());
        }
        Err(format!(
            "the address {self} is for the network {name}, but the node is on {network}"
        ))
    }

    /// Whether it is a symmetric key. Whoever knows one can spend what it is paid, so it is never
    /// shown, and is sent only over tarpc.
    pub fn is_secret(&self) -> bool {
        self.text.starts_with(SECRET_KIND)
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |cause: &str| Error::invalid(format!("not a Neptune address: {cause}"));
        if text.len() > MAX_CHARS {
            return Err(refuse("it is far too long"));
        }
        let kept = |c: &char| !c.is_whitespace() && *c != '\u{feff}';
        let text = text.chars().filter(kept).collect::<String>().to_lowercase();
        let prefix = text.split('1').next().unwrap_or_default();
        let (kind, network) = (NETWORKS.into_iter())
            .find_map(|network| Some((prefix.strip_suffix(network.0)?, network)))
            .unwrap_or_default();
        match kind {
            "nolga" | "nech" | "nview" | SECRET_KIND => {}
            _ => return Err(refuse("it does not start as one does, such as nolgam1")),
        }
        if text.contains(['.', '…']) {
            return Err(refuse("it is abbreviated; give the whole address"));
        }
        let stray = |c: &char| *c == '1' || bech32::Fe32::from_char(*c).is_err();
        if let Some(c) = text.chars().skip(prefix.len() + 1).find(stray) {
            return Err(refuse(&format!("it holds {c:?}, which no address does")));
        }
        let unchecked = UncheckedHrpstring::new(&text).ok();
        let checked = unchecked.and_then(|s| s.validate_and_remove_checksum::<LongBech32m>().ok());
        let checked = checked.ok_or_else(|| {
            refuse(&format!(
                "its checksum is wrong, so it was mistyped or cut short (it has {} characters)",
                text.len()
            ))
        })?;
        if kind == "nolga" && checked.byte_iter().len() != GENERATION_BYTES {
            return Err(refuse("it has the wrong length for a generation address"));
        }
        Ok(Self { text, network })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The text is ASCII, as its checksum was read.
        match self.text.len() {
            _ if self.is_secret() => write!(f, "{}...", &self.text[..SECRET_KIND.len() + 2]),
            ..32 => f.write_str(&self.text),
            length => write!(f, "{}...{}", &self.text[..19], &self.text[length - 12..]),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = test_support::TEMPLATE_ADDRESS;

    fn encode(prefix: &str, bytes: &[u8]) -> String {
        bech32::encode::<LongBech32m>(bech32::Hrp::parse(prefix).unwrap(), bytes).unwrap()
    }

    #[test]
    fn it_knows_its_network() {
        let address: Address = TEXT.parse().unwrap();
        assert_eq!(address.check_network(Network::RegTest), Ok(()));
        let message = address.check_network(Network::Main).unwrap_err();
        assert!(message.contains("regtest, but the node is on main"));
    }

    #[test]
    fn wrapping_case_and_a_byte_order_mark_change_nothing() {
        let typed = format!("\u{feff} {}\r\n{}\r\n", &TEXT[..80], &TEXT[80..]).to_uppercase();
        assert_eq!(typed.parse::<Address>().unwrap().as_str(), TEXT.trim());
    }

    #[test]
    fn every_kind_is_taken_and_a_secret_one_is_never_shown() {
        for kind in ["nechm", "nviewm"] {
            let address: Address = encode(kind, &[7; 90]).parse().unwrap();
            assert!(!address.is_secret() && address.to_string().len() == 34);
        }
        let secret: Address = encode("nsymkm", &[7; 40]).parse().unwrap();
        assert_eq!(format!("{secret} {secret:?}"), "nsymkm1... nsymkm1...");
    }

    #[test]
    fn a_damaged_address_is_refused_with_the_cause() {
        let abbreviated = TEXT.parse::<Address>().unwrap().to_string();
        for (text, expected) in [
            (TEXT.replacen('q', "p", 1), "checksum"),
            (TEXT.replacen("nolgar", "nolgam", 1), "checksum"),
            (TEXT[..1000].to_owned(), "1000 characters"),
            (TEXT.replacen('q', "é", 1), "'é'"),
            (TEXT.repeat(2), "'o'"),
            (TEXT.repeat(9), "too long"),
            (abbreviated, "abbreviated"),
            (encode("nolgam", &[0; 100]), "wrong length"),
            ("bc1qar0srrr7".to_owned(), "does not start"),
            (String::new(), "does not start"),
        ] {
            let message = text.parse::<Address>().unwrap_err().to_string();
            assert!(message.contains(expected), "{expected}: {message}");
        }
    }
}
