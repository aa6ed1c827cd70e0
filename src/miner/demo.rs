//! The demo: a source that needs no node. It offers a recorded puzzle, at a difficulty that it fits
//! to the rig's rate.

use super::block::{AllowedEdits, Form, Origin, Parcel, Proposal, RelayedHeader};
use super::failure::Answer;
use super::node::Client;
use super::policy::{Poll, Ruling, Tip};
use super::{Status, lock};
use crate::Digest;
use crate::neptune::Template;
use crate::neptune::network::Network;
use std::num::NonZeroU128;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// The mean time between blocks that the demo aims at.
const BLOCK_SECONDS: f64 = 1.2;
/// The first difficulty. It is so high that nothing is found while the rate is first measured.
pub(super) const WARM_UP_DIFFICULTY: f64 = 1e15;
/// How long a rate is measured before a difficulty is chosen from it.
const MEASURING_SECONDS: f64 = 0.7;

pub(super) struct Demo {
    /// The rig's status, from which its rate is read.
    rig: Arc<Mutex<Status>>,
    tip: Tip,
    proposal: Arc<Proposal>,
    /// When the proposal's difficulty was chosen, in seconds of mining.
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
            proposal: proposal(WARM_UP_DIFFICULTY),
            chosen: 0.0,
        }
    }
}

/// The recorded puzzle at this difficulty, under as many headers as a real job has.
fn proposal(difficulty: f64) -> Arc<Proposal> {
    let difficulty = NonZeroU128::new(difficulty as u128).unwrap_or(NonZeroU128::MIN);
    let template = Template::example().with_difficulty(difficulty);
    let header = |variant: Template| RelayedHeader {
        ticket: Box::default(),
        pow_path: variant.pow_path(),
        threshold: template.threshold(),
        timestamp: None,
        address: None,
    };
    let headers = Template::example_variants(1).into_iter().map(header);
    let edits = AllowedEdits::Relayed(headers.collect());
    let origin = Origin {
        source: None,
        network: Network::RegTest,
        height: 0,
    };
    Arc::new(Proposal::new(
        origin,
        template,
        Form::Demo,
        Box::default(),
        edits,
    ))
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

    /// Offers the same proposal until the rig's rate calls for a difficulty that is about three
    /// times higher or lower.
    fn poll(&mut self, _: Tip) -> Answer<Poll> {
        let rig = lock(&self.rig).clone();
        let fitting = rig.rates.last_10s * BLOCK_SECONDS;
        let is_far = !(0.33..3.0).contains(&(self.proposal.template.difficulty() / fitting));
        let is_measured = rig.mining_seconds - self.chosen > MEASURING_SECONDS;
        if is_measured && rig.waiting.is_none() && fitting > 0.0 && is_far {
            self.proposal = proposal(fitting);
            self.chosen = rig.mining_seconds;
        }
        Ok(Poll::new(Ok(Arc::clone(&self.proposal))))
    }

    fn submit(&mut self, _: &Parcel) -> Answer<Ruling> {
        Ok(Ruling::Unknown("a demo takes no block".into()))
    }
}
