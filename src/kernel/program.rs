//! Parameters and puzzles as the shaders read them.
//!
//! A shader adds a round's constants before the MDS and not after it. So it is given *keys*: the
//! constants times the inverse of the matrix. A lane is *live* in a round if it takes its S-box
//! there. The *twin* of a WGSL struct is the Rust struct with the same layout.

use crate::tip5::inverse::unmix;
use crate::tip5::puzzle::Link;
use crate::tip5::reference::{MAX_ROUNDS, State, substitute};
use crate::tip5::sibling;
use crate::{Digest, Element, Params, Puzzle};
use bytemuck::{Pod, Zeroable};
use std::array;

pub(crate) const MAX_CHAIN_ROUNDS: usize = MAX_ROUNDS * Puzzle::MAX_STEPS;
pub(crate) const MAX_CHAIN_KEYS: usize = MAX_ROUNDS + Puzzle::MAX_STEPS;
/// The most siblings of one dispatch. Their parts fill 16 KiB, the largest uniform binding that
/// every device allows.
pub(crate) const SIBLINGS_AT_ONCE: usize = 128;

/// Four 64-bit numbers, with their low halves together and then their high halves.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Quad {
    pub(crate) lo: [u32; 4],
    pub(crate) hi: [u32; 4],
}

/// Packs the numbers into `N` quads, and fills the remainder with zeros.
pub(crate) fn quads<const N: usize>(numbers: &[u64]) -> [Quad; N] {
    array::from_fn(|quad| {
        let four: [u64; 4] = array::from_fn(|i| numbers.get(4 * quad + i).copied().unwrap_or(0));
        Quad {
            lo: four.map(|number| number as u32),
            hi: four.map(|number| (number >> 32) as u32),
        }
    })
}

/// The mask of live lanes in which all are live. In such a mask, bit q is set if quad q is live,
/// and bit 4 if lane 4 is live and the rest of its quad is not.
const ALL_LIVE: u32 = 0b1111;

/// Packs the keys of one round. The shaders' `power7_plus` adds an extra one (φ², as a word) to its
/// result, so each lane that goes through it gets a key that is one less.
fn key_row(keys: &State, live: u32) -> [Quad; 4] {
    let words: [u64; 16] = array::from_fn(|lane| {
        let takes_power = lane >= 4 && live >> (lane / 4) & 1 == 1 || lane == 4 && live >> 4 == 1;
        let excess = Element::new(takes_power.into());
        keys[lane].minus(excess).word()
    });
    quads(&words)
}

/// The keys of every round of a permutation. The twin of `Schedule` in `permute.wgsl`.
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

/// A puzzle as one flat list of rounds. The twin of `Program` in `chain/program.wgsl`. It fits 16
/// KiB, the largest uniform binding that every device allows.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Program {
    pub(crate) length: u32,
    padding: [u32; 3],
    pub(crate) rounds: [Round; MAX_CHAIN_ROUNDS],
    pub(crate) keys: [[Quad; 4]; MAX_CHAIN_KEYS],
}

impl Program {
    /// Compiles a puzzle.
    ///
    /// The first `MAX_ROUNDS` rows of keys are the schedule's, which all steps share. Each step
    /// then has a row of its own for its first round. That row also holds the S-boxes of the step's
    /// constant lanes. The shader treats those lanes as zero, which the S-box maps to zero.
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

/// Each sibling's part of the state after the first round. The twin of `SiblingParts` in
/// `entry/siblings.wgsl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SiblingParts {
    pub(crate) states: [[Quad; 4]; SIBLINGS_AT_ONCE],
}

impl SiblingParts {
    /// Computes the parts of at most [`SIBLINGS_AT_ONCE`] siblings.
    pub(crate) fn new(siblings: &[Digest]) -> Self {
        let mut parts = Self::zeroed();
        for (state, &digest) in parts.states.iter_mut().zip(siblings) {
            *state = quads(&sibling::part(digest).map(Element::word));
        }
        parts
    }
}
