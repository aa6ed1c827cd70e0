//! Reading a puzzle from either protocol. A field that we do not know is noted, as it suggests that
//! the network's rules have changed.

use crate::miner::block::{AllowedEdits, Form, Origin, Proposal, rules_may_have_changed};
use crate::neptune::template::Fields;
use crate::neptune::{Template, json};
use serde_json::value::RawValue;

/// A parsed puzzle, with the path of the first field in its text that we do not know.
pub(super) struct ReadPuzzle {
    pub(super) template: Template,
    unknown_field: Option<String>,
}

impl ReadPuzzle {
    pub(super) fn new(text: &RawValue) -> crate::Result<Self> {
        let template = Template(json::parse(text.get())?);
        let mut unknown_field = None;
        let mut again = serde_json::Deserializer::from_str(text.get());
        let _: Result<Fields, _> = serde_ignored::deserialize(&mut again, |path| {
            let name = json::printable(&path.to_string());
            // These fields are known but not needed here. They name the proposal: `id` in tarpc,
            // and `digest` in JSON-RPC.
            if !["id", "digest"].contains(&name.as_str()) {
                unknown_field.get_or_insert(name);
            }
        });
        Ok(Self {
            template,
            unknown_field,
        })
    }

    /// Makes the proposal, which has a doubt if the puzzle had an unknown field.
    pub(super) fn into_proposal(
        self,
        origin: Origin,
        form: Form,
        body: Box<RawValue>,
        edits: AllowedEdits,
    ) -> Proposal {
        let mut proposal = Proposal::new(origin, self.template, form, body, edits);
        if let Some(name) = self.unknown_field {
            let sign = format!("the puzzle has the unknown field `{name}`");
            proposal.doubt = Some(rules_may_have_changed(&sign));
        }
        proposal
    }
}

#[test]
fn an_unknown_field_at_any_depth_casts_doubt() {
    let doubt = |full: &str| {
        let (block, puzzle): (Box<RawValue>, &RawValue) = json::parse(full).unwrap();
        let origin = Origin {
            source: None,
            network: crate::neptune::network::Network::Main,
            height: 1,
        };
        let puzzle = ReadPuzzle::new(puzzle).unwrap();
        let proposal = puzzle.into_proposal(origin, Form::Tarpc, block, AllowedEdits::None);
        proposal.doubt
    };
    assert_eq!(doubt(test_support::FULL_PUZZLE), None);
    for before in [
        "\"threshold\"",
        "\"max_lustrating_aocl_leaf_index\":98},\"version",
    ] {
        let full = test_support::FULL_PUZZLE.replace(before, &format!("\"novel\":[1],{before}"));
        let doubt = doubt(&full).unwrap();
        assert!(doubt.contains("rules may have changed") && doubt.contains("novel`"));
    }
}
