//! A block that a node offers, and its variants: the same block under other headers.

use super::stamper::{Payee, Stamper};
use super::{Form, Network, Poll, Template, Tip, Waiting, json};
use crate::miner::policy::{Offer, Stamp};
use crate::neptune::header::Header;
use crate::neptune::template::Fields;
use crate::{Digest, Params};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::sync::Arc;
use std::time::Instant;

/// A relay stores it, as JSON without its block.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Proposal {
    /// Names it, the same in every process.
    pub(crate) id: Digest,
    #[serde(with = "as_fields")]
    pub(crate) template: Template,
    /// The name of the source that offered it.
    pub(crate) source: Option<String>,
    pub(crate) network: Network,
    pub(crate) height: u64,
    pub(crate) form: Form,
    /// The block in that form, and its length. It is `None` while it is only in the store.
    #[serde(skip)]
    pub(crate) block: Option<Arc<RawValue>>,
    pub(crate) bytes: u64,
    pub(crate) variants: Variants,
    /// Why blocks from it may be worthless.
    #[serde(skip)]
    pub(crate) doubt: Option<Arc<str>>,
    /// If the node may have another clock than ours: the latest time that it had shown, and when.
    #[serde(skip)]
    pub(crate) node_clock: Option<(u64, Instant)>,
}

mod as_fields {
    use super::{Fields, Template};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(it: &Template, out: S) -> Result<S::Ok, S::Error> {
        it.0.serialize(out)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Template, D::Error> {
        Fields::deserialize(from).map(Template)
    }
}

/// A template, and what its text suggests about the rules.
pub(crate) struct ReadPuzzle {
    pub(crate) template: Template,
    pub(crate) unknown_field: Option<String>,
}

impl ReadPuzzle {
    pub(super) fn new(text: &RawValue) -> crate::Result<Self> {
        let (template, mut unknown_field) = (Template(json::parse(text.get())?), None);
        let mut again = serde_json::Deserializer::from_str(text.get());
        let _: Result<Fields, _> = serde_ignored::deserialize(&mut again, |path| {
            let name = json::printable(&path.to_string());
            // These two name the proposal, in tarpc and in JSON-RPC.
            if !["id", "digest"].contains(&name.as_str()) {
                unknown_field.get_or_insert(name);
            }
        });
        Ok(Self {
            template,
            unknown_field,
        })
    }
}

/// Where a proposal's other headers come from.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Variants {
    /// It has none, and nothing need be said.
    None,
    /// It has none, because the node will not name the address that it pays.
    UnknownAddress,
    /// It is a whole block that must be left as it is, for this reason.
    Unstampable(String),
    Stamped(Box<Stamper>),
    /// A relay chose them. There is one or more.
    Relayed(Vec<RelayedVariant>),
}

/// A variant as a relay gives it to a rig.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RelayedVariant {
    /// The ticket that goes back with a solution.
    pub(crate) block: Box<RawValue>,
    /// What takes the place of the template's `pow_mast_paths.pow` and `threshold`.
    pub(crate) pow: [Digest; 3],
    pub(crate) threshold: Digest,
    pub(crate) timestamp: Option<u64>,
    pub(crate) address: Option<String>,
}

impl Proposal {
    /// A proposal for the block after `tip`.
    pub(crate) fn new(
        (source, network, tip): (Option<String>, Network, Tip),
        puzzle: ReadPuzzle,
        (form, block): (Form, Box<RawValue>),
        variants: Variants,
    ) -> Self {
        let template = puzzle.template;
        let pow = template.pow(Digest::ZERO, Digest::ZERO);
        let sign = match (puzzle.unknown_field, &variants) {
            (Some(name), _) => Some(format!("the puzzle has the unknown field `{name}`")),
            (None, Variants::Unstampable(cause)) => Some(cause.clone()),
            _ => None,
        };
        Self {
            id: Params::NEPTUNE.hash_pair(template.block_hash(&pow), template.threshold()),
            template,
            source,
            network,
            height: tip.height.saturating_add(1),
            form,
            bytes: block.get().len() as u64,
            block: Some(block.into()),
            variants,
            doubt: sign.map(|sign| crate::miner::policy::rules_may_have_changed(&sign)),
            node_clock: None,
        }
    }

    pub(crate) fn offer(self: &Arc<Self>) -> Offer<Arc<Self>> {
        Offer {
            id: self.id,
            network: self.network,
            parent: self.template.parent(),
            height: self.height,
            reward: self.template.reward(),
            form: self.form,
            bytes: self.bytes,
            can_restamp: self.stamper().is_some(),
            proposal: Arc::clone(self),
        }
    }

    /// What a source answers that has this proposal, or this reason for having none.
    pub(crate) fn poll(found: Result<&Arc<Self>, Waiting>) -> Poll<Arc<Self>> {
        Poll {
            offer: found.map(Self::offer),
            is_cut_off: false,
            doubt: found.ok().and_then(|it| it.doubt.clone()),
        }
    }

    pub(crate) fn stamper(&self) -> Option<&Stamper> {
        match &self.variants {
            Variants::Stamped(stamper) => Some(stamper),
            _ => None,
        }
    }

    /// The blocks to search together when the clock shows `now`, by timestamp and then by address.
    /// There is one or more. With no clock, we change no header.
    pub(crate) fn blocks_at(self: &Arc<Self>, now: Option<u64>) -> Vec<StampedBlock> {
        let mut blocks = Vec::new();
        if let Variants::Relayed(variants) = &self.variants {
            blocks.extend((0..variants.len()).filter_map(|index| self.relayed(index)));
        } else if let Some((stamper, now)) = self.stamper().zip(now) {
            for timestamp in stamper.timestamps(now) {
                blocks.extend((stamper.payees.iter()).filter_map(|it| self.stamped(timestamp, it)));
            }
        }
        if blocks.is_empty() {
            blocks.push(self.unchanged());
        }
        blocks
    }

    /// The block as the node gave it.
    pub(crate) fn unchanged(self: &Arc<Self>) -> StampedBlock {
        StampedBlock {
            template: self.template.clone(),
            proposal: Arc::clone(self),
            address: self.stamper().and_then(|it| it.payees[0].label.clone()),
            change: Change::None,
        }
    }

    /// The block at a timestamp, paying the address with this hash, or with none the first.
    /// `None` unless that is valid, and the address is one of ours.
    pub(crate) fn variant(
        self: &Arc<Self>,
        timestamp: u64,
        payee: Option<Digest>,
    ) -> Option<StampedBlock> {
        let is_named = |it: &&Payee| payee.is_none_or(|hash| it.guesser.hash() == hash);
        self.stamped(timestamp, self.stamper()?.payees.iter().find(is_named)?)
    }

    fn stamped(self: &Arc<Self>, timestamp: u64, payee: &Payee) -> Option<StampedBlock> {
        let header = self.stamper()?.header_at(timestamp, payee)?;
        Some(StampedBlock {
            template: self.template.under(&header)?,
            proposal: Arc::clone(self),
            address: payee.label.clone(),
            change: Change::Header(Box::new(header)),
        })
    }

    /// One of the variants that a relay chose.
    pub(crate) fn relayed(self: &Arc<Self>, index: usize) -> Option<StampedBlock> {
        let Variants::Relayed(variants) = &self.variants else {
            return None;
        };
        let variant = variants.get(index)?;
        let mut template = self.template.clone();
        (template.0.pow_mast_paths.pow, template.0.threshold) = (variant.pow, variant.threshold);
        Some(StampedBlock {
            template,
            proposal: Arc::clone(self),
            address: variant.address.clone(),
            change: Change::Ticket(variant.block.clone(), variant.timestamp),
        })
    }
}

/// A block that lacks only its proof of work.
pub(crate) struct StampedBlock {
    pub(crate) template: Template,
    pub(crate) proposal: Arc<Proposal>,
    /// The address that it pays, abbreviated, if that is known.
    pub(crate) address: Option<String>,
    change: Change,
}

/// How a block differs from its proposal.
enum Change {
    None,
    Header(Box<Header>),
    /// A relay's ticket, and the timestamp that it stands for.
    Ticket(Box<RawValue>, Option<u64>),
}

impl StampedBlock {
    /// The header that we gave it, if we did.
    pub(crate) fn own_header(&self) -> Option<&Header> {
        match &self.change {
            Change::Header(header) => Some(header),
            _ => None,
        }
    }

    /// The timestamp that we gave it, if we did.
    pub(crate) fn restamped(&self) -> Option<u64> {
        self.own_header().map(|header| header.timestamp)
    }

    /// The timestamp that we or a relay gave it.
    pub(crate) fn timestamp(&self) -> Option<u64> {
        match self.change {
            Change::Ticket(_, timestamp) => timestamp,
            _ => self.restamped(),
        }
    }

    pub(crate) fn stamp(&self) -> Stamp {
        match self.change {
            Change::Header(_) => Stamp::Ours,
            _ if self.proposal.form == Form::Ticket => Stamp::Relay,
            _ => Stamp::Composer,
        }
    }

    /// The proposal's `block`, changed. With our header, every other byte is the node's own.
    pub(crate) fn splice(&self, block: &RawValue) -> Box<RawValue> {
        match (&self.change, self.proposal.stamper()) {
            (Change::Ticket(ticket, _), _) => ticket.clone(),
            (Change::Header(header), Some(stamper)) => {
                let header = serde_json::to_string(header).expect("a header is plain data");
                let text = block.get().replacen(&stamper.header_text, &header, 1);
                // Only a stored proposal that was tampered with fails, and the node then refuses it.
                RawValue::from_string(text).unwrap_or_default()
            }
            _ => block.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::stamper::{BACKDATING_LIMIT, RETIREMENT_FLAG, guesser_of};
    use super::*;

    /// A `FullPowPuzzleExternalKey` result from `testnet-mock`, and its parent's header.
    const FULL: &str = test_support::FULL_PUZZLE;
    const PARENT: &str = test_support::PARENT_HEADER;

    fn paying(full: &str, parent: &str, others: &[Payee]) -> Arc<Proposal> {
        let (block, puzzle): (Box<RawValue>, &RawValue) = json::parse(full).unwrap();
        let (puzzle, network) = (ReadPuzzle::new(puzzle).unwrap(), Network::TestnetMock);
        let parent = json::parse(parent).unwrap();
        let stamper = Stamper::new(&block, parent, &puzzle.template, network, None, others);
        let variants =
            (stamper.map(Box::new)).map_or_else(Variants::Unstampable, Variants::Stamped);
        let tip = Tip {
            hash: puzzle.template.parent(),
            height: 0,
            work: None,
        };
        let place = (None, network, tip);
        Arc::new(Proposal::new(place, puzzle, (Form::Tarpc, block), variants))
    }

    fn proposal(full: &str, parent: &str) -> Arc<Proposal> {
        paying(full, parent, &[])
    }

    fn stamped_at() -> u64 {
        proposal(FULL, PARENT).stamper().unwrap().header.timestamp
    }

    /// The first and last timestamps that are searched, counted from the node's own.
    fn searched(full: &str, now: u64) -> [u64; 2] {
        let blocks = proposal(full, PARENT).blocks_at(Some(now));
        let stamps = Vec::from_iter(blocks.iter().map(|it| it.restamped().unwrap()));
        assert!(stamps.is_sorted_by(|a, b| a + 1 == *b));
        [stamps[0], stamps[stamps.len() - 1]].map(|stamp| stamp - stamped_at())
    }

    #[test]
    fn a_variant_is_easier_if_later_and_changes_only_the_header() {
        let zero = Digest::ZERO;
        let guesser = serde_json::json!({"receiver_digest": zero, "lock_script_hash": zero});
        let (guesser, label) = (
            serde_json::from_value(guesser).unwrap(),
            Some("other".into()),
        );
        let proposal = paying(FULL, PARENT, &[Payee { guesser, label }]);
        let (later, block) = (stamped_at() + 600_000, proposal.block.as_ref().unwrap());
        let blocks = proposal.blocks_at(Some(later));
        assert_eq!(blocks.len(), 128);
        let variant = &blocks[3];
        assert_eq!(variant.restamped(), Some(later + 1));
        assert_eq!(variant.address.as_deref(), Some("other"));
        assert!(variant.template.threshold() > proposal.template.threshold());
        let named = proposal.variant(later + 1, Some(guesser.hash()));
        assert_eq!(named.unwrap().template, variant.template);
        assert!(proposal.variant(later + 1, Some(zero)).is_none());

        let spliced = variant.splice(block).get().to_owned();
        let body = |block: &str| block.split_once("\"body\"").unwrap().1.to_owned();
        assert_eq!(body(&spliced), body(block.get()));
        let (spliced, parent) = (json::parse(&spliced).unwrap(), json::parse(PARENT).unwrap());
        let again = Stamper::new(
            spliced,
            parent,
            &variant.template,
            proposal.network,
            None,
            &[],
        );
        assert_eq!(again.unwrap().header.timestamp, later + 1);
        assert_eq!(guesser_of(spliced), Ok(guesser));
    }

    #[test]
    fn no_timestamp_goes_back_too_far_ahead_or_past_a_deadline() {
        let start = stamped_at();
        assert_eq!(searched(FULL, start + 9000), [9000, 9127]);
        assert_eq!(searched(FULL, start - 1), [0, 127]);
        assert_eq!(searched(FULL, start - 59_990), [0, 10]);
        assert_eq!(searched(FULL, start - 99_000), [0, 0]);
        let last = BACKDATING_LIMIT;
        assert_eq!(searched(FULL, start + 2 * last), [last - 127, last]);
        let retiring = |time: u64| {
            let [a, b] = RETIREMENT_FLAG;
            let list = format!(r#""announcements":[{{"message":[{a},{b},{time}]}},"#);
            FULL.replace(r#""announcements":["#, &list)
        };
        assert_eq!(
            searched(&retiring(start + 9001), start + 9000),
            [8874, 9001]
        );
        assert_eq!(searched(&retiring(start + 5), start + 9000), [0, 5]);
        let retired = proposal(&retiring(start - 1), PARENT);
        assert_eq!(retired.blocks_at(Some(start))[0].restamped(), None);
        for time in [start - 1, start + last + 1] {
            assert!(proposal(FULL, PARENT).variant(time, None).is_none());
        }
    }

    #[test]
    fn an_unknown_field_at_any_depth_casts_doubt() {
        assert_eq!(proposal(FULL, PARENT).doubt, None);
        for before in [
            "\"threshold\"",
            "\"max_lustrating_aocl_leaf_index\":98},\"version",
        ] {
            let full = FULL.replace(before, &format!("\"novel\":[1],{before}"));
            let doubt = proposal(&full, PARENT).doubt.clone().unwrap();
            assert!(doubt.contains("rules may have changed") && doubt.contains("novel`"));
        }
    }

    #[test]
    fn a_block_of_another_fork_is_mined_unchanged() {
        let edit = |text: &str, from, to| {
            assert!(text.contains(from));
            text.replacen(from, to, 1)
        };
        let other_work = edit(PARENT, "proof_of_work\":[", "proof_of_work\":[1");
        let new_field = edit(FULL, "\"version\"", "\"extra\":1,\"version\"");
        let other_hash = edit(FULL, "\"version\":0", "\"version\":1");
        for (proposal, cause) in [
            (proposal(FULL, &other_work), "difficulty"),
            (proposal(&new_field, PARENT), "unknown field `extra`"),
            (proposal(&other_hash, PARENT), "hashes headers"),
        ] {
            assert!(matches!(&proposal.variants, Variants::Unstampable(it) if it.contains(cause)));
            let [block] = &proposal.blocks_at(Some(stamped_at() + 600_000))[..] else {
                panic!("it has variants");
            };
            assert_eq!(
                (&block.template, block.restamped()),
                (&proposal.template, None)
            );
        }
    }
}
