//! A batch as either device sees it, and how the CPU does one.

use super::settings::Meter;
use super::source::Source;
use crate::tip5::reference::{RATE, State, pair_state};
use crate::{Digest, Element, Params, Puzzle, Result};
use rayon::prelude::*;
use std::array;
use std::ops::Range;

/// The words of a digest.
pub(super) const DIGEST: usize = 5;

/// What is done to each item.
#[derive(Clone, Copy)]
pub(super) enum Task<'a> {
    Permute,
    Pair,
    Varlen,
    Nonce(&'a Puzzle),
}

/// Some items of a source, and what to do with them.
pub(super) struct Work<'a> {
    pub(super) task: Task<'a>,
    pub(super) params: Params,
    pub(super) source: &'a Source<'a>,
    pub(super) items: Range<usize>,
    /// The levels of a Merkle tree to build above the items' digests. Two to this power divides
    /// the count of items.
    pub(super) folds: u32,
}

impl<'a> Work<'a> {
    pub(super) fn new(task: Task<'a>, params: Params, source: &'a Source<'a>) -> Self {
        Self {
            task,
            params,
            source,
            items: 0..source.count(),
            folds: 0,
        }
    }

    /// The words that an item gives.
    pub(super) fn result_words(&self) -> usize {
        match self.task {
            Task::Permute => 16,
            _ => DIGEST,
        }
    }

    /// The permutations of an item.
    pub(super) fn cost(&self, item: usize) -> u64 {
        match self.task {
            Task::Permute | Task::Pair => 1,
            Task::Varlen => (self.source.length(item) / RATE + 1) as u64,
            Task::Nonce(puzzle) => puzzle.steps().len() as u64,
        }
    }

    pub(super) fn is_ragged(&self) -> bool {
        matches!(self.source, Source::Ragged(..))
    }

    /// Adds up a measure of items that depends only on their length.
    pub(super) fn sum(&self, items: &Range<usize>, measure: impl Fn(usize) -> u64) -> u64 {
        match self.is_ragged() {
            true => items.clone().map(measure).sum(),
            false => items.len() as u64 * measure(0),
        }
    }

    /// The permutations of these items and of the levels above them.
    pub(super) fn cost_of(&self, items: &Range<usize>) -> u64 {
        self.sum(items, |item| self.cost(item)) + (items.len() - (items.len() >> self.folds)) as u64
    }

    /// How many items from `start` on keep such a measure within a limit.
    pub(super) fn most(&self, start: usize, limit: u64, measure: impl Fn(usize) -> u64) -> usize {
        let rest = start..self.items.end;
        if !self.is_ragged() {
            return (limit / measure(0)).min(rest.len() as u64) as usize;
        }
        let spend = |left: &mut u64, item| left.checked_sub(measure(item)).map(|it| *left = it);
        rest.scan(limit, spend).count()
    }

    /// Writes as many of an item's words as `result` holds, by the CPU reference.
    pub(super) fn compute(&self, item: usize, scratch: &mut Vec<Element>, result: &mut [u64]) {
        self.source.read(item, scratch);
        let digest = |first: usize| Digest(array::from_fn(|i| scratch[first + i]));
        let permuted = |mut state: State| {
            self.params.permute(&mut state);
            state
        };
        let elements: &[Element] = match self.task {
            Task::Permute => &permuted(array::from_fn(|lane| scratch[lane])),
            Task::Pair => &permuted(pair_state(digest(0), digest(DIGEST))),
            Task::Varlen => &self.params.hash_varlen(scratch).0,
            Task::Nonce(puzzle) => &puzzle.hash(digest(0)).0,
        };
        for (word, element) in result.iter_mut().zip(elements) {
            *word = element.word();
        }
    }

    /// Writes the items' results on all cores. It builds no levels above them.
    pub(super) fn run_on_cpu(&self, mut results: &mut [u64], meter: &mut Meter<'_>) -> Result<()> {
        // About 50 ms of work between two reports.
        let threads = rayon::current_num_threads();
        let mut start = self.items.start;
        while start < self.items.end {
            let count = self.most(start, (threads as u64) << 14, |item| self.cost(item));
            let items = start..(start + count.max(threads)).min(self.items.end);
            let (now, later) = results.split_at_mut(items.len() * self.result_words());
            (now.par_chunks_mut(self.result_words()).zip(items.clone())).for_each_init(
                Vec::new,
                |scratch, (result, item)| {
                    self.compute(item, scratch, result);
                },
            );
            meter.advance(self.sum(&items, |item| self.cost(item)))?;
            (start, results) = (items.end, later);
        }
        Ok(())
    }
}
