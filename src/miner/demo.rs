//! The demo: a source that needs no node, and fits its difficulty to the rig.

use super::node::{Answer, Client, Network, Proposal, ReadPuzzle, RelayedVariant, Variants};
use super::policy::{Form, Parcel, Poll, Tip, Verdict};
use super::{Status, lock};
use crate::Digest;
use crate::neptune::Template;
use std::num::NonZeroU128;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// The mean time between its blocks.
const BLOCK_SECONDS: f64 = 1.2;
/// Nothing is found at this difficulty, while the rate is first measured.
pub(super) const WARM_UP_DIFFICULTY: f64 = 1e15;
/// How long a rate is measured before a difficulty is chosen from it.
const MEASURING_SECONDS: f64 = 0.7;

pub(super) struct Demo {
    rig: Arc<Mutex<Status>>,
    tip: Tip,
    proposal: Arc<Proposal>,
    /// When its difficulty was chosen, in seconds of mining.
    chosen: f64,
}

impl Demo {
    pub(super) fn new(rig: Arc<Mutex<Status>>) -> Self {
        let tip = Tip {
            hash: Template::example().parent(),
            height: 0,
            work: None,
        };
        Self {
            rig,
            tip,
            proposal: proposal(tip, WARM_UP_DIFFICULTY),
            chosen: 0.0,
        }
    }
}

fn proposal(tip: Tip, difficulty: f64) -> Arc<Proposal> {
    let difficulty = NonZeroU128::new(difficulty as u128).unwrap_or(NonZeroU128::MIN);
    let template = Template::example().with_difficulty(difficulty);
    let variant = |variant: Template| RelayedVariant {
        block: Box::default(),
        pow: variant.0.pow_mast_paths.pow,
        threshold: template.threshold(),
        timestamp: None,
        address: None,
    };
    let variants = Template::example_variants(1).into_iter().map(variant);
    let variants = Variants::Relayed(variants.collect());
    let puzzle = ReadPuzzle {
        template,
        unknown_field: None,
    };
    let (place, block) = ((None, Network::RegTest, tip), (Form::Demo, Box::default()));
    Arc::new(Proposal {
        height: 0,
        ..Proposal::new(place, puzzle, block, variants)
    })
}

impl Client for Demo {
    fn network(&self) -> Network {
        Network::RegTest
    }

    fn takes(&self) -> Option<Form> {
        None
    }

    fn pace(&self) -> Duration {
        Duration::from_millis(100)
    }

    fn tip(&mut self) -> Answer<Tip> {
        Ok(self.tip)
    }

    fn block_at(&mut self, _: u64) -> Answer<Option<Digest>> {
        Ok(None)
    }

    /// The proposal changes only when the rate is far from its difficulty.
    fn poll(&mut self, tip: Tip) -> Answer<Poll<Arc<Proposal>>> {
        let rig = lock(&self.rig).clone();
        let fitting = rig.rates.last_10s * BLOCK_SECONDS;
        let is_far = !(0.33..3.0).contains(&(self.proposal.template.difficulty() / fitting));
        let is_measured = rig.mining_seconds - self.chosen > MEASURING_SECONDS;
        if is_measured && rig.waiting.is_none() && fitting > 0.0 && is_far {
            (self.proposal, self.chosen) = (proposal(tip, fitting), rig.mining_seconds);
        }
        Ok(Proposal::poll(Ok(&self.proposal)))
    }

    fn submit(&mut self, _: &Parcel) -> Answer<Verdict> {
        Ok(Verdict::Unknown("a demo takes no block".into()))
    }
}
