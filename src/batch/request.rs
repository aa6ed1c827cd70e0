//! A batch as a device is asked to hash it.
//!
//! A request hashes each of its items, and may then *fold* the digests: each fold hashes them in
//! pairs, which builds one level of a Merkle tree. With n folds, every 2^n consecutive items make
//! one *subtree*. The *cost* of work is its number of permutations.

use super::Items;
use crate::tip5::DIGEST;
use crate::tip5::reference::{RATE, State, pair_state};
use crate::{Digest, Element, Params, Puzzle};
use std::array;
use std::ops::Range;

/// The most levels of a Merkle tree that one request builds above its items.
pub(crate) const MOST_FOLDS: u32 = 8;

/// What is done to each item.
#[derive(Clone, Copy)]
pub(crate) enum Task<'a> {
    Permute,
    Pair,
    Varlen,
    Nonce(&'a Puzzle),
}

impl Task<'_> {
    /// The number of words in the result of one item.
    pub(crate) fn result_words(self) -> usize {
        match self {
            Self::Permute => 16,
            _ => DIGEST,
        }
    }
}

/// A range of items, and what to do with them.
#[derive(Clone)]
pub(crate) struct Request<'a> {
    pub(crate) task: Task<'a>,
    pub(crate) params: Params,
    pub(crate) items: &'a Items<'a>,
    pub(crate) range: Range<usize>,
    /// How many levels of a Merkle tree to build above the items' digests. The count of items must
    /// be a multiple of 2^folds.
    pub(crate) folds: u32,
    /// The bytes of working memory that the request may take.
    pub(crate) budget: u64,
}

impl Request<'_> {
    /// One eleventh of the memory budget, in words. Each of a GPU's three chunks takes three such
    /// shares, the top of a Merkle tree takes one, and one is left for round keys, receipts and the
    /// bounds of ragged items.
    pub(crate) fn budget_share(&self) -> u64 {
        self.budget / size_of::<u64>() as u64 / 11
    }

    /// The number of permutations that an item takes.
    pub(crate) fn cost(&self, item: usize) -> u64 {
        match self.task {
            Task::Permute | Task::Pair => 1,
            Task::Varlen => (self.items.length(item) / RATE + 1) as u64,
            Task::Nonce(puzzle) => puzzle.steps().len() as u64,
        }
    }

    /// The number of permutations that these items and the levels above them take.
    pub(crate) fn cost_of(&self, range: &Range<usize>) -> u64 {
        self.sum(range, |item| self.cost(item)) + (range.len() - (range.len() >> self.folds)) as u64
    }

    /// Adds up `measure` over these items. The measure must depend only on an item's length,
    /// because it is taken just once unless the items are ragged.
    pub(crate) fn sum(&self, range: &Range<usize>, measure: impl Fn(usize) -> u64) -> u64 {
        match self.items.is_ragged() {
            true => range.clone().map(measure).sum(),
            false => range.len() as u64 * measure(0),
        }
    }

    /// How many items from `start` on keep the sum of `measure` within `limit`. As in `sum`, the
    /// measure must depend only on an item's length.
    pub(crate) fn most(&self, start: usize, limit: u64, measure: impl Fn(usize) -> u64) -> usize {
        let rest = start..self.range.end;
        if !self.items.is_ragged() {
            return (limit / measure(0)).min(rest.len() as u64) as usize;
        }
        let spend = |left: &mut u64, item| left.checked_sub(measure(item)).map(|it| *left = it);
        rest.scan(limit, spend).count()
    }

    /// How many items from `start` on take about this many permutations. The count is raised to
    /// `fewest`, if that many are left, and is always a number of whole subtrees.
    pub(crate) fn most_within(&self, start: usize, permutations: u64, fewest: usize) -> usize {
        let with_folds = |item: usize| self.cost(item) + u64::from(self.folds > 0);
        let count = self.most(start, permutations, with_folds);
        let count = count.max(fewest).max(1 << self.folds);
        count.min(self.range.end - start) >> self.folds << self.folds
    }

    /// Computes an item's result with the reference, as words.
    pub(crate) fn expected(&self, item: usize) -> Vec<u64> {
        let mut words = vec![0; self.items.length(item)];
        self.items.copy(item, 0, words.iter_mut());
        let input = Vec::from_iter(words.iter().map(|&word| Element::reduce(word.into())));
        let digest = |first: usize| Digest(array::from_fn(|i| input[first + i]));
        let permuted = |mut state: State| {
            self.params.permute(&mut state);
            state
        };
        let result: &[Element] = match self.task {
            Task::Permute => &permuted(array::from_fn(|lane| input[lane])),
            Task::Pair => &permuted(pair_state(digest(0), digest(DIGEST)))[..DIGEST],
            Task::Varlen => &self.params.hash_varlen(&input).0,
            Task::Nonce(puzzle) => &puzzle.hash(digest(0)).0,
        };
        result.iter().map(|element| element.word()).collect()
    }
}
