//! The verdict on made-up states of a farm, and its changes over made-up time.

mod alarms;
mod judging;
mod speeds;

use super::*;
use crate::miner::ReasonKind::*;
use crate::miner::VerdictLevel::*;
use crate::miner::policy::{SourceCondition, SourceFault, Standing, Trouble};
use crate::miner::{Card, Event, ReasonKind, VerdictLevel, Waiting};
use std::time::Duration;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// One card for each letter: mining, failed, paused, or too hot.
fn cards(letters: &str) -> Vec<Card> {
    let card = |letter| Card {
        state: match letter {
            'f' => "failed",
            'p' | 'h' => "paused",
            _ => "mining",
        }
        .to_owned(),
        is_too_hot: letter == 'h',
        ..Card::default()
    };
    letters.chars().map(card).collect()
}

fn with_crew(crew: Crew) -> FarmState {
    let source = SourceCondition {
        name: "node:1".to_owned(),
        fault: None,
        grace_left: Some(seconds(120)),
        refuses_our_timestamps: false,
    };
    FarmState {
        standing: Standing {
            height: Some(7),
            network: Some("main".to_owned()),
            sources: vec![source],
            ..Standing::default()
        },
        crew,
        store_fault: None,
        prover_fault: None,
    }
}

/// A relay that is mining, with rigs of six cards that are named from `rig1` on.
fn farm(rigs: usize) -> FarmState {
    let rig = |number| RigCondition {
        name: format!("rig{number}"),
        cards: cards("mmmmmm"),
        ..RigCondition::default()
    };
    with_crew(Crew::Rigs {
        own: (1..=rigs).map(rig).collect(),
        guests: None,
        is_calling_roll: false,
    })
}

fn lone_rig(letters: &str) -> FarmState {
    with_crew(Crew::Cards {
        cards: cards(letters),
        is_paused: false,
        slowness: None,
    })
}

impl FarmState {
    fn rig(&mut self, number: usize) -> &mut RigCondition {
        match &mut self.crew {
            Crew::Rigs { own, .. } => &mut own[number - 1],
            Crew::Cards { .. } => panic!("it is no relay"),
        }
    }

    fn wait(&mut self, reason: Waiting) {
        self.standing.height = None;
        self.standing.waiting = Some(reason);
        self.standing.sources[0].grace_left = None;
    }

    fn lose_node(&mut self, cause: &str) {
        let failure = crate::miner::failure::Failure::passing(cause);
        self.standing.sources[0].fault = Some(SourceFault::Failed(failure));
    }
}
