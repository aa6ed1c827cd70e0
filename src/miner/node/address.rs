//! Addresses that a block can pay.
//!
//! An address is bech32m text, whose prefix gives its kind and its network. A *generation address*
//! is the only kind for which we can work out by ourselves what a header holds. A *symmetric key*
//! can be paid like an address, but is a secret.

use crate::miner::failure::{Answer, Failure};
use crate::miner::protocol::MemberKey;
use crate::neptune::header::Guesser;
use crate::neptune::network::Network;
use crate::{Digest, Error, Params, Result};
use bech32::primitives::decode::UncheckedHrpstring;
use bech32::{Bech32m, Checksum};
use std::fmt;
use std::str::FromStr;

const GENERATION_BYTES: usize = 2168;
const GENERATION_KIND: &str = "nolga";
const DIGEST_BYTES: usize = 40;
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
    /// The network's letter in the prefix, and its name.
    network: (char, &'static str),
    /// What the text encodes.
    payload: Vec<u8>,
}

impl Address {
    /// The whole address, in lower case.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Fails for the first address that a node on `network` cannot pay.
    pub(crate) fn check_networks(addresses: &[Self], network: Network) -> Answer<()> {
        match addresses.iter().find(|it| it.network.0 != network.letter()) {
            Some(address) => Err(Failure::lasting(format!(
                "the address {address} is for the network {}, but the node is on {network}",
                address.network.1
            ))),
            None => Ok(()),
        }
    }

    /// What a header that pays this address holds. `None` unless it is a generation address.
    pub(crate) fn derived_guesser(&self) -> Option<Guesser> {
        let [receiver, lock] = self.postimages()?;
        Some(Guesser::of_generation_address(receiver, lock))
    }

    /// The key by which an open relay knows this address. `None` unless it is a generation address.
    pub(crate) fn member_key(&self) -> Option<MemberKey> {
        let [receiver, lock] = self.postimages()?;
        Some(MemberKey::of(Params::NEPTUNE.hash_pair(receiver, lock)))
    }

    /// The two digests that a generation address ends with: the receiver's, and the lock's.
    fn postimages(&self) -> Option<[Digest; 2]> {
        if !self.text.starts_with(GENERATION_KIND) {
            return None;
        }
        let (rest, lock) = self.payload.split_last_chunk()?;
        Some([digest_of(rest.last_chunk()?)?, digest_of(lock)?])
    }

    /// The seed that a symmetric key consists of. `None` for another kind of address, or for a key
    /// that a node would not take.
    pub(super) fn secret_seed(&self) -> Option<Digest> {
        digest_of(self.payload.first_chunk().filter(|_| self.is_secret())?)
    }

    /// Whether this address is a symmetric key. Whoever knows such a key can spend what it is paid,
    /// so it is never displayed, and is sent only to a node's tarpc port.
    pub fn is_secret(&self) -> bool {
        self.text.starts_with(SECRET_KIND)
    }
}

/// `None` if an element is not below the modulus.
fn digest_of(bytes: &[u8; DIGEST_BYTES]) -> Option<Digest> {
    hex::encode(bytes).parse().ok()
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
        let (kind, network) = NETWORKS
            .into_iter()
            .find_map(|network| Some((prefix.strip_suffix(network.0)?, network)))
            .unwrap_or_default();
        match kind {
            GENERATION_KIND | "nech" | "nview" | SECRET_KIND => {}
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
        let payload = Vec::from_iter(checked.byte_iter());
        if kind == GENERATION_KIND && payload.len() != GENERATION_BYTES {
            return Err(refuse("it has the wrong length for a generation address"));
        }
        Ok(Self {
            text,
            network,
            payload,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Slicing by bytes is safe: the text passed its checksum, so it is ASCII.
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
        let check = |network| Address::check_networks(std::slice::from_ref(&address), network);
        assert_eq!(check(Network::RegTest), Ok(()));
        let message = check(Network::Main).unwrap_err().message;
        assert!(message.contains("regtest, but the node is on main"));
    }

    #[test]
    fn a_generation_address_comes_to_what_the_real_node_wrote_for_it() {
        let reply: serde_json::Value = test_support::TEMPLATE.parse().unwrap();
        let header = &reply["result"]["template"]["block"]["kernel"]["header"];
        let written = &header["guesserReceiverData"];
        let derived = TEXT.parse::<Address>().unwrap().derived_guesser().unwrap();
        let derived = serde_json::json!(derived);
        assert_eq!(derived["receiver_digest"], test_support::script::RECEIVER);
        assert_eq!(derived["lock_script_hash"], written["lockScriptHash"]);

        let past_the_modulus = encode("nolgam", &[0xff; GENERATION_BYTES]);
        for other in [past_the_modulus, encode("nechm", &[7; 90])] {
            assert_eq!(other.parse::<Address>().unwrap().derived_guesser(), None);
        }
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
