//! The reference: Tip5 as its specification reads. It is used to check the kernels, so it shares
//! none of their optimisations.

use super::constants::{self, MDS_COLUMN, byte_map};
use crate::{Digest, Element};
use std::array;

/// The sixteen lanes of the permutation.
pub(crate) type State = [Element; 16];
/// The lanes that a sponge overwrites with input.
pub(crate) const RATE: usize = 10;
/// The most rounds of any [`Params`].
pub(crate) const MAX_ROUNDS: usize = 7;
/// The leading lanes that go through the byte map, not the seventh power.
pub(crate) const LOOKUP_LANES: usize = 4;

/// A Tip5 instance: the number of rounds and their constants.
///
/// Its methods hash one input on the CPU. They are the *reference*, a plain implementation that the
/// faster kernels are checked against. For many inputs, use a [`Hasher`](crate::Hasher).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Params {
    constants: &'static [State],
}

const fn to_elements<const ROUNDS: usize>(values: [[u64; 16]; ROUNDS]) -> [State; ROUNDS] {
    let mut rounds = [[Element::ZERO; 16]; ROUNDS];
    let mut n = 0;
    while n < 16 * ROUNDS {
        rounds[n / 16][n % 16] = Element::new(values[n / 16][n % 16]);
        n += 1;
    }
    rounds
}

impl Params {
    /// Five rounds, as in Neptune Cash, Triton VM and `twenty-first`. The default.
    pub const NEPTUNE: Self = Self {
        constants: &to_elements(constants::NEPTUNE),
    };
    /// Nockchain's seven rounds.
    pub const NOCKCHAIN: Self = Self {
        constants: &to_elements(constants::NOCKCHAIN),
    };

    /// Every parameter set.
    pub(crate) const ALL: [Self; 2] = [Self::NEPTUNE, Self::NOCKCHAIN];

    /// The index of these parameters in [`Self::ALL`].
    pub(crate) fn index(self) -> usize {
        usize::from(self.constants.len() != Self::NEPTUNE.constants.len())
    }

    /// One row of constants for each round.
    pub(crate) fn constants(self) -> &'static [State] {
        self.constants
    }

    /// Applies the permutation.
    pub fn permute(self, state: &mut [Element; 16]) {
        for constants in self.constants {
            *state = round(state, constants);
        }
    }

    /// Hashes two digests, as a Merkle tree does.
    pub fn hash_pair(self, left: Digest, right: Digest) -> Digest {
        let mut state = pair_state(left, right);
        self.permute(&mut state);
        squeeze(&state)
    }

    /// Hashes any number of elements.
    pub fn hash_varlen(self, input: &[Element]) -> Digest {
        let (blocks, rest) = input.as_chunks();
        let mut state = self.absorb(blocks);
        state[..RATE].fill(Element::ZERO);
        state[..rest.len()].copy_from_slice(rest);
        state[rest.len()] = Element::ONE;
        self.permute(&mut state);
        squeeze(&state)
    }

    /// The sponge's state once `hash_varlen` has absorbed these whole blocks.
    pub(crate) fn absorb(self, blocks: &[[Element; RATE]]) -> State {
        let mut state = [Element::ZERO; 16];
        for block in blocks {
            state[..RATE].copy_from_slice(block);
            self.permute(&mut state);
        }
        state
    }
}

impl Default for Params {
    fn default() -> Self {
        Self::NEPTUNE
    }
}

impl std::fmt::Debug for Params {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Params({} rounds)", self.constants.len())
    }
}

/// The state that `hash_pair` permutes.
pub(crate) fn pair_state(left: Digest, right: Digest) -> State {
    let mut state = [Element::ONE; 16];
    state[..5].copy_from_slice(&left.0);
    state[5..RATE].copy_from_slice(&right.0);
    state
}

/// The digest in the first five lanes of a state.
pub(crate) fn squeeze(state: &State) -> Digest {
    Digest(array::from_fn(|lane| state[lane]))
}

/// One round: the S-boxes, then the MDS matrix, then the round's constants.
pub(crate) fn round(state: &State, constants: &State) -> State {
    mix(&array::from_fn(|i| substitute(i, state[i])), constants)
}

/// The S-box of a lane.
pub(crate) fn substitute(lane: usize, x: Element) -> Element {
    if lane < LOOKUP_LANES {
        Element::reduce(u64::from_le_bytes(x.word().to_le_bytes().map(byte_map)).into())
    } else {
        let square = x.times(x);
        square.times(square).times(square).times(x)
    }
}

/// Multiplies a state by the MDS matrix, and adds the constants. The entries of a row add up to
/// 524,757, so each sum is below 2^64 · (524,757 + 1), far inside 128 bits.
pub(crate) fn mix(state: &State, constants: &State) -> State {
    array::from_fn(|i| {
        let term = |j: usize| u128::from(MDS_COLUMN[(16 + i - j) % 16]) * state[j].word() as u128;
        Element::reduce((0..16).map(term).sum::<u128>() + u128::from(constants[i].word()))
    })
}
