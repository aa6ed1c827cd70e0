//! Parameters and puzzles as the shaders read them.

use crate::tip5::inverse::unmix;
use crate::tip5::puzzle::Link;
use crate::tip5::reference::{MAX_ROUNDS, State, substitute};
use crate::tip5::sibling;
use crate::{Digest, Element, Params, Puzzle};
use bytemuck::{Pod, Zeroable};
use std::array;

pub(crate) const MAX_CHAIN_ROUNDS: usize = MAX_ROUNDS * Puzzle::MAX_STEPS;
pub(crate) const MAX_CHAIN_KEYS: usize = MAX_ROUNDS + Puzzle::MAX_STEPS;
/// The siblings of one dispatch. Their parts fill the smallest uniform binding, 16 KiB.
pub(crate) const SIBLINGS_AT_ONCE: usize = 128;

/// Four 64-bit numbers, with their low halves together and then their high halves.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Quad {
    pub(crate) lo: [u32; 4],
    pub(crate) hi: [u32; 4],
}

/// The numbers as quads, with zeros after them.
pub(crate) fn quads<const N: usize>(numbers: &[u64]) -> [Quad; N] {
    array::from_fn(|quad| {
        let four: [u64; 4] = array::from_fn(|i| numbers.get(4 * quad + i).copied().unwrap_or(0));
        Quad {
            lo: four.map(|number| number as u32),
            hi: four.map(|number| (number >> 32) as u32),
        }
    })
}

/// Bit q: quad q takes its S-box. Bit 4: lane 4 alone does.
const ALL_LIVE: u32 = 0b1111;

/// A row of keys. `power7_plus` adds the word of one to its key, so its lanes get that much less.
fn key_row(keys: &State, live: u32) -> [Quad; 4] {
    let words: [u64; 16] = array::from_fn(|lane| {
        let takes_power = lane >= 4 && live >> (lane / 4) & 1 == 1 || lane == 4 && live >> 4 == 1;
        let excess = Element::new(takes_power.into());
        keys[lane].minus(excess).word()
    });
    quads(&words)
}

/// The twin of `Schedule` in `permute.wgsl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Schedule {
    pub(crate) rounds: u32,
    padding: [u32; 3],
    pub(crate) keys: [[Quad; 4]; MAX_ROUNDS],
}

impl Schedule {
    pub(crate) fn new(params: Params) -> Self {
        let mut schedule = Self::zeroed();
        schedule.rounds = params.constants().len() as u32;
        for (row, constants) in schedule.keys.iter_mut().zip(params.constants()) {
            *row = key_row(&unmix(constants), ALL_LIVE);
        }
        schedule
    }
}

/// The twin of `Round` in `chain/program.wgsl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Round {
    pub(crate) link: u32,
    pub(crate) live: u32,
    pub(crate) keys: u32,
    pub(crate) unused: u32,
}

/// The twin of `Program` in `chain/program.wgsl`. It fits the smallest uniform binding, 16 KiB.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Program {
    pub(crate) length: u32,
    padding: [u32; 3],
    pub(crate) rounds: [Round; MAX_CHAIN_ROUNDS],
    pub(crate) keys: [[Quad; 4]; MAX_CHAIN_KEYS],
}

impl Program {
    /// The first rows of keys are the plain rounds'. Each step then has a row for its first round.
    /// The S-box maps zero to zero, so the step's constant lanes can be folded into that row.
    pub(crate) fn new(puzzle: &Puzzle) -> Self {
        let schedule = Schedule::new(puzzle.params());
        let first_keys = unmix(&puzzle.params().constants()[0]);
        let mut program = Self::zeroed();
        program.keys[..MAX_ROUNDS].copy_from_slice(&schedule.keys);
        for (row, step) in (MAX_ROUNDS..).zip(puzzle.steps()) {
            let (link, live) = match step.link {
                Link::State => (0, ALL_LIVE),
                Link::Left => (1, 0b1_0001),
                Link::Right => (2, 0b0110),
                Link::Capacity => (3, 0b1100),
            };
            let keys = array::from_fn(|i| first_keys[i].plus(substitute(i, step.fixed[i])));
            program.keys[row] = key_row(&keys, live);
            program.push(link, live, row as u32);
            for round in 1..schedule.rounds {
                program.push(0, ALL_LIVE, round);
            }
        }
        program
    }

    fn push(&mut self, link: u32, live: u32, keys: u32) {
        self.rounds[self.length as usize] = Round {
            link,
            live,
            keys,
            unused: 0,
        };
        self.length += 1;
    }
}

/// The twin of `SiblingParts` in `entry/siblings.wgsl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SiblingParts {
    pub(crate) states: [[Quad; 4]; SIBLINGS_AT_ONCE],
}

impl SiblingParts {
    /// Takes at most [`SIBLINGS_AT_ONCE`].
    pub(crate) fn new(siblings: &[Digest]) -> Self {
        let mut parts = Self::zeroed();
        for (state, &digest) in parts.states.iter_mut().zip(siblings) {
            *state = quads(&sibling::part(digest).map(Element::word));
        }
        parts
    }
}
