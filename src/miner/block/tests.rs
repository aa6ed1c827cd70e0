//! Editing and sealing a block that was recorded from a real node.

use super::*;
use crate::neptune::header::{Guesser, HEADERS_AT_ONCE};
use crate::neptune::network::Network;
use crate::neptune::whole_block::{BACKDATING_LIMIT, RETIREMENT_FLAG};
use crate::neptune::{Template, json};
use crate::{Digest, Element};
use serde_json::value::RawValue;
use std::sync::Arc;

/// A `FullPowPuzzleExternalKey` result from `testnet-mock`, and its parent's header.
const FULL: &str = test_support::FULL_PUZZLE;
const PARENT: &str = test_support::PARENT_HEADER;

fn origin(source: &str) -> Origin {
    Origin {
        source: Some(source.to_owned()),
        network: Network::TestnetMock,
        height: 1,
    }
}

/// The proposal in the reply `full`, which may pay `others` as well as its own address.
fn paying(full: &str, parent: &str, others: &[Payee]) -> Arc<Proposal> {
    let (block, puzzle): (Box<RawValue>, &RawValue) = json::parse(full).unwrap();
    let template = Template::from_json(puzzle.get()).unwrap();
    let parent = json::parse(parent).unwrap();
    let edits = match Stamper::new(&block, parent, &template, Network::TestnetMock) {
        Ok(mut stamper) => {
            stamper.payees.extend_from_slice(others);
            AllowedEdits::Headers(Box::new(stamper))
        }
        Err(cause) => AllowedEdits::Forbidden(cause),
    };
    let proposal = Proposal::new(origin("node"), template, Form::Tarpc, block, edits);
    Arc::new(proposal)
}

fn proposal(full: &str, parent: &str) -> Arc<Proposal> {
    paying(full, parent, &[])
}

fn other_payee() -> Payee {
    let guesser = Guesser::of_generation_address(Digest::ZERO, Digest::MAX);
    Payee::new(guesser, Some("other".into()))
}

fn stamped_at() -> u64 {
    proposal(FULL, PARENT).stamper().unwrap().header.timestamp
}

/// The first and last timestamps that are searched, counted from the node's own.
fn searched(full: &str, now: u64) -> [u64; 2] {
    let variants = proposal(full, PARENT).variants(Some(now), HEADERS_AT_ONCE);
    let stamps = Vec::from_iter(variants.iter().map(|it| it.own_timestamp().unwrap()));
    assert!(stamps.is_sorted_by(|a, b| a + 1 == *b));
    [stamps[0], stamps[stamps.len() - 1]].map(|stamp| stamp - stamped_at())
}

fn solve(variant: &Variant) -> Solution {
    let template = &variant.template;
    let puzzle = template.puzzle(Digest::ZERO);
    let mut roots = (0..).map(|it| Digest([Element::new(it); 5]));
    let root = roots.find(|it| puzzle.hash(*it) <= template.threshold());
    Solution::check(variant.clone(), template.pow(Digest::ZERO, root.unwrap())).unwrap()
}

fn raw(text: &str) -> Box<RawValue> {
    json::parse(text).unwrap()
}

#[test]
fn a_variant_is_easier_if_later_and_changes_only_the_header() {
    let other = other_payee();
    let proposal = paying(FULL, PARENT, std::slice::from_ref(&other));
    let later = stamped_at() + 600_000;
    let variants = proposal.variants(Some(later), HEADERS_AT_ONCE);
    assert_eq!(variants.len(), 128);
    let variant = &variants[3];
    assert_eq!(variant.own_timestamp(), Some(later + 1));
    assert_eq!(variant.address.as_deref(), Some("other"));
    assert!(variant.template.threshold() > proposal.template.threshold());
    let paying = |payee| {
        let timestamp = later + 1;
        proposal.apply(Edit::Header { timestamp, payee })
    };
    assert_eq!(paying(other.leaf).unwrap().template, variant.template);
    assert!(paying(Digest::ZERO).is_none() && proposal.apply(Edit::Relayed(0)).is_none());

    let block = proposal.body.as_ref().unwrap();
    let parcel = solve(variant).seal(block).unwrap();
    let body = |block: &RawValue| block.get().split_once("\"body\"").unwrap().1.to_owned();
    assert_eq!(body(&parcel.block), body(block));
    let network = Network::TestnetMock;
    let again = Stamper::new(&parcel.block, &raw(PARENT), &variant.template, network).unwrap();
    assert_eq!(again.header.timestamp, later + 1);
    assert_eq!(again.header.guesser_receiver_data, other.guesser);
    assert_eq!(parcel.stamp, Stamp::Ours);
}

#[test]
fn a_body_that_is_not_the_proposals_is_never_sealed() {
    let proposal = proposal(FULL, PARENT);
    let body = proposal.body.as_ref().unwrap().get();
    let restamped = solve(&proposal.variants(Some(stamped_at() + 1_200_000), 1)[0]);
    let unchanged = solve(&proposal.apply(Edit::None).unwrap());
    let other_header = body.replacen("\"version\":0", "\"version\":1", 1);
    let no_header = body.replacen("\"kernel\"", "\"lenrek\"", 1);
    for (solution, body, cause) in [
        (&restamped, "null", "changed in length"),
        (&restamped, &other_header, "lacks the header"),
        (&restamped, &no_header, "a form that we do not know"),
        (&unchanged, &other_header, "does not have the hash"),
    ] {
        let error = solution.seal(&raw(body)).err().unwrap();
        assert!(error.contains(cause), "{cause}: {error}");
    }
    assert_eq!(unchanged.seal(&raw(body)).unwrap().stamp, Stamp::Composer);
}

#[test]
fn proposals_share_an_id_only_if_their_tickets_mean_the_same() {
    let whole = proposal(FULL, PARENT);
    let id = |source, form, body: &str, edits: &AllowedEdits| {
        let template = whole.template.clone();
        Proposal::new(origin(source), template, form, raw(body), edits.clone()).id
    };
    let body = whole.body.as_ref().unwrap().get();
    assert_eq!(id("other node", Form::Tarpc, body, &whole.edits), whole.id);
    let ids = [
        whole.id,
        paying(FULL, PARENT, &[other_payee()]).id,
        id("node", Form::Tarpc, body, &AllowedEdits::None),
        id("node", Form::JsonRpc, body, &AllowedEdits::None),
        id("relay", Form::Ticket, "1", &AllowedEdits::None),
        id("relay", Form::Ticket, "2", &AllowedEdits::None),
        id("other relay", Form::Ticket, "1", &AllowedEdits::None),
    ];
    assert_eq!(std::collections::BTreeSet::from(ids).len(), ids.len());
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
    assert_eq!(retired.variants(Some(start), 128)[0].own_timestamp(), None);
    let proposal = proposal(FULL, PARENT);
    let payee = proposal.stamper().unwrap().payees[0].leaf;
    for timestamp in [start - 1, start + last + 1] {
        assert!(proposal.apply(Edit::Header { timestamp, payee }).is_none());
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
        assert!(matches!(&proposal.edits, AllowedEdits::Forbidden(it) if it.contains(cause)));
        assert!(proposal.doubt.as_ref().unwrap().contains(cause));
        let [variant] = &proposal.variants(Some(stamped_at() + 600_000), 128)[..] else {
            panic!("it has variants");
        };
        assert_eq!(variant.template, proposal.template);
        assert_eq!(variant.edit, Edit::None);
    }
}
