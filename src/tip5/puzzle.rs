//! Puzzles: chains of permutations from a nonce to a hash.
//!
//! Each permutation of a chain is a *step*. Some lanes of a step's input come from the output of
//! the step before, as its *link* says, and the other lanes are constants.

use crate::tip5::reference::{RATE, State, pair_state, squeeze};
use crate::{Digest, Element, Error, Params, Result};
use std::ops::Range;

/// Which lanes of a step's input come from the output of the step before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    /// All lanes stay where they are.
    State,
    /// The digest goes to lanes 0–4.
    Left,
    /// The digest goes to lanes 5–9.
    Right,
    /// Lanes 10–15 stay where they are.
    Capacity,
}

impl Link {
    /// The lanes of the step's input that this link fills.
    pub(crate) fn lanes(self) -> Range<usize> {
        match self {
            Self::State => 0..16,
            Self::Left => 0..5,
            Self::Right => 5..RATE,
            Self::Capacity => RATE..16,
        }
    }

    /// The lanes of the previous step's output that this link reads.
    pub(crate) fn lanes_before(self) -> Range<usize> {
        match self {
            Self::Right => Self::Left.lanes(),
            _ => self.lanes(),
        }
    }
}

/// One permutation of a chain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Step {
    pub(crate) link: Link,
    /// The constant lanes of the step's input. The lanes that the link fills are zero here.
    pub(crate) fixed: State,
}

impl Step {
    /// The step's whole input, given the output of the step before.
    fn input(&self, before: &State) -> State {
        let mut state = self.fixed;
        state[self.link.lanes()].copy_from_slice(&before[self.link.lanes_before()]);
        state
    }
}

/// A function from a nonce to a hash, as a chain of Tip5 permutations. Make one with
/// [`Puzzle::builder`], and search it with [`Hasher::search`](crate::Hasher::search).
///
/// A puzzle is data, so one search kernel runs every puzzle. How a chain is encoded for the GPU is
/// not stable interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Puzzle {
    params: Params,
    steps: Vec<Step>,
}

impl Puzzle {
    /// The most permutations that a puzzle may have.
    pub const MAX_STEPS: usize = 60;

    /// Starts to build a puzzle with Neptune's parameters. The running hash starts as the nonce.
    pub fn builder() -> PuzzleBuilder {
        Self::builder_with(Params::NEPTUNE)
    }

    /// Starts to build a puzzle with these parameters. The running hash starts as the nonce.
    pub fn builder_with(params: Params) -> PuzzleBuilder {
        let steps = Vec::new();
        PuzzleBuilder(Ok(Self { params, steps }))
    }

    /// Neptune's original puzzle, `fast_kernel_mast_hash`: seven permutations a guess.
    pub fn kernel_mast_hash(kernel_auth_path: [Digest; 2], header_auth_path: [Digest; 3]) -> Self {
        Self::builder()
            .hash_varlen()
            .hash_with_right(header_auth_path[0])
            .hash_with_right(header_auth_path[1])
            .hash_with_left(header_auth_path[2])
            .hash_varlen()
            .hash_with_right(kernel_auth_path[0])
            .hash_with_right(kernel_auth_path[1])
            .build()
            .expect("seven steps are within the limit")
    }

    /// The hash of one nonce, by the CPU reference.
    pub fn hash(&self, nonce: Digest) -> Digest {
        let mut state = [Element::ZERO; 16];
        state[..5].copy_from_slice(&nonce.0);
        for step in &self.steps {
            state = step.input(&state);
            self.params.permute(&mut state);
        }
        squeeze(&state)
    }

    /// A puzzle of one permutation, whose input is the nonce and then lanes 5–15 of `state`.
    pub(crate) fn single(params: Params, state: &State) -> Self {
        let mut fixed = *state;
        fixed[..5].fill(Element::ZERO);
        let link = Link::Left;
        let steps = vec![Step { link, fixed }];
        Self { params, steps }
    }

    /// A puzzle with no step, whose hash is the nonce itself. It can only be searched as the tail
    /// of a search that has siblings.
    pub(crate) fn identity(params: Params) -> Self {
        let steps = Vec::new();
        Self { params, steps }
    }

    /// This puzzle with one more step, `hash_pair` with this digest on the right. Fails if the
    /// result would have over `MAX_STEPS` steps.
    pub(crate) fn with_sibling(&self, right: Digest) -> Result<Self> {
        PuzzleBuilder(Ok(self.clone()))
            .hash_with_right(right)
            .build()
    }

    /// How many leading steps the two puzzles can share, so that a device computes them once.
    ///
    /// The shared steps must be equal, each puzzle must have a step after them, and only a digest
    /// may pass to that step.
    pub(crate) fn shared_steps(&self, other: &Self) -> usize {
        let pairs = self.steps.iter().zip(&other.steps);
        let same = pairs.take_while(|(a, b)| self.params == other.params && a == b);
        let can_cut = |at: &usize| self.can_cut(*at) && other.can_cut(*at);
        (1..=same.count()).rev().find(can_cut).unwrap_or(0)
    }

    /// Whether there is a step at this index which takes only a digest from the step before.
    fn can_cut(&self, at: usize) -> bool {
        self.steps
            .get(at)
            .is_some_and(|step| matches!(step.link, Link::Left | Link::Right))
    }

    /// Splits the puzzle into its first `at` steps and the rest. `at` must be zero or a count that
    /// `shared_steps` gave.
    pub(crate) fn split_at(&self, at: usize) -> [Self; 2] {
        let (first, rest) = self.steps.split_at(at);
        [first, rest].map(|steps| Self {
            params: self.params,
            steps: steps.to_vec(),
        })
    }

    pub(crate) fn params(&self) -> Params {
        self.params
    }

    /// There are at most `MAX_STEPS` steps, and only `identity` has none. The first step's link is
    /// never `Link::Capacity`.
    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }
}

/// Builds a [`Puzzle`]. The running hash `h` starts as the nonce, and each call adds a step that
/// replaces it. The last `h` is the puzzle's hash.
#[derive(Clone, Debug)]
#[must_use]
pub struct PuzzleBuilder(Result<Puzzle>);

impl PuzzleBuilder {
    /// `h = hash_pair(h, right)`.
    pub fn hash_with_right(self, right: Digest) -> Self {
        self.step(Link::Left, pair_state(Digest::ZERO, right))
    }

    /// `h = hash_pair(left, h)`.
    pub fn hash_with_left(self, left: Digest) -> Self {
        self.step(Link::Right, pair_state(left, Digest::ZERO))
    }

    /// `h = hash_varlen(h)`.
    pub fn hash_varlen(self) -> Self {
        self.hash_varlen_after(&[])
    }

    /// `h = hash_varlen(prefix ‖ h)`. The prefix's length must be a multiple of five, or else
    /// [`build`](Self::build) fails.
    ///
    /// The prefix's whole blocks of ten elements are absorbed now, so this step costs a guess one
    /// or two permutations however long the prefix is.
    pub fn hash_varlen_after(self, prefix: &[Element]) -> Self {
        let Ok(puzzle) = &self.0 else { return self };
        let (blocks, rest) = prefix.as_chunks();
        let mut state = puzzle.params.absorb(blocks);
        state[..RATE].fill(Element::ZERO);
        match rest.len() {
            0 => {
                state[5] = Element::ONE;
                self.step(Link::Left, state)
            }
            5 => {
                state[..5].copy_from_slice(rest);
                let mut padding = [Element::ZERO; 16];
                padding[0] = Element::ONE;
                self.step(Link::Right, state).step(Link::Capacity, padding)
            }
            _ => Self(Err(Error::invalid(format!(
                "a puzzle's prefix has {} elements, which is not a multiple of five",
                prefix.len()
            )))),
        }
    }

    /// Permutes all sixteen lanes again. As a first step, its input is the nonce and then zeros.
    pub fn permute(self) -> Self {
        self.step(Link::State, [Element::ZERO; 16])
    }

    /// Finishes the puzzle. Fails if a prefix's length was not a multiple of five, or if the puzzle
    /// has no permutation or more than [`Puzzle::MAX_STEPS`].
    pub fn build(self) -> Result<Puzzle> {
        let puzzle = self.0?;
        match puzzle.steps.len() {
            1..=Puzzle::MAX_STEPS => Ok(puzzle),
            count => Err(Error::invalid(format!(
                "a puzzle takes 1 to {} permutations, not {count}",
                Puzzle::MAX_STEPS
            ))),
        }
    }

    fn step(mut self, link: Link, fixed: State) -> Self {
        if let Ok(puzzle) = &mut self.0 {
            puzzle.steps.push(Step { link, fixed });
        }
        self
    }
}
