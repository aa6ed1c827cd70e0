//! Inputs in host memory, and copying runs of them on every core.

use super::types::{FieldElement, width, words};
use crate::{Element, Error, Result};
use rayon::prelude::*;
use std::marker::PhantomData;
use std::ops::Range;
use wgpu::WriteOnly;

/// The bytes below which one thread copies faster than it can share the work.
const GRAIN: usize = 1 << 18;

/// A table in host memory. Each row hashes as `hash_varlen` of its cells.
pub struct Table<'a, T> {
    pub(super) source: Source<'a>,
    cells: PhantomData<&'a [T]>,
}

impl<'a, T: FieldElement> Table<'a, T> {
    /// A row-major table of `columns` cells a row. Fails unless the cells are whole rows.
    pub fn from_rows(cells: &'a [T], columns: usize) -> Result<Self> {
        let row = columns.checked_mul(width::<T>());
        match row.filter(|&row| row > 0 && cells.len().is_multiple_of(columns)) {
            Some(row) => Ok(Self::new(Source::Rows(words(cells), row))),
            None => Err(Error::invalid(format!(
                "{} cells are not whole rows of {columns} columns",
                cells.len()
            ))),
        }
    }

    /// A column-major table. Fails if the columns differ in length. With none, it has no rows.
    pub fn from_columns<C: AsRef<[T]>>(columns: &'a [C]) -> Result<Self> {
        let columns: Vec<_> = columns.iter().map(|it| words(it.as_ref())).collect();
        let height = |index: usize| columns[index].len() / width::<T>();
        match (0..columns.len()).find(|&index| height(index) != height(0)) {
            None => Ok(Self::new(Source::Columns(columns, width::<T>()))),
            Some(index) => Err(Error::invalid(format!(
                "column {index} has {} cells, and column 0 has {}",
                height(index),
                height(0)
            ))),
        }
    }

    fn new(source: Source<'a>) -> Self {
        let cells = PhantomData;
        Self { source, cells }
    }
}

impl<T> std::fmt::Debug for Table<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Table({} rows)", self.source.count())
    }
}

/// Items that are each some words.
pub(super) enum Source<'a> {
    /// One after another, each of this many words, which is not zero.
    Rows(&'a [u64], usize),
    /// Across columns of one length, whose cells have this many words.
    Columns(Vec<&'a [u64]>, usize),
    /// Each in a place of its own.
    Ragged(&'a dyn Inputs),
}

/// A list of slices. As a trait, it hides their lifetime and the function that finds them.
pub(super) trait Inputs: Sync {
    fn count(&self) -> usize;
    fn get(&self, item: usize) -> &[u64];
}

/// This many inputs, each where the function says.
pub(super) fn inputs<'a>(count: usize, find: impl Fn(usize) -> &'a [u64] + Sync) -> impl Inputs {
    struct Found<'a, F>(usize, F, PhantomData<&'a [u64]>);
    impl<'a, F: Fn(usize) -> &'a [u64] + Sync> Inputs for Found<'a, F> {
        fn count(&self) -> usize {
            self.0
        }

        fn get(&self, item: usize) -> &[u64] {
            self.1(item)
        }
    }
    Found(count, find, PhantomData)
}

impl Source<'_> {
    pub(super) fn count(&self) -> usize {
        match self {
            Self::Rows(words, width) => words.len() / width,
            Self::Columns(columns, degree) => columns.first().map_or(0, |it| it.len() / degree),
            Self::Ragged(inputs) => inputs.count(),
        }
    }

    /// The words of an item.
    pub(super) fn length(&self, item: usize) -> usize {
        match self {
            Self::Rows(_, width) => *width,
            Self::Columns(columns, degree) => columns.len() * degree,
            Self::Ragged(inputs) => inputs.get(item).len(),
        }
    }

    /// Replaces `elements` with an item's.
    pub(super) fn read(&self, item: usize, elements: &mut Vec<Element>) {
        elements.clear();
        let mut add = |words: &[u64]| {
            elements.extend(words.iter().map(|&word| Element::reduce(word.into())));
        };
        match self {
            Self::Rows(words, width) => add(&words[item * width..][..*width]),
            Self::Columns(columns, degree) => {
                (columns.iter()).for_each(|column| add(&column[item * degree..][..*degree]));
            }
            Self::Ragged(inputs) => add(inputs.get(item)),
        }
    }

    /// Where each of these ragged items starts in its upload, and then where the last one ends.
    /// The upload begins with this list. Other sources have none.
    pub(super) fn bounds(&self, items: &Range<usize>) -> Vec<u64> {
        let Self::Ragged(inputs) = self else {
            return Vec::new();
        };
        let mut bounds = vec![items.len() as u64 + 1];
        for item in items.clone() {
            bounds.push(bounds[bounds.len() - 1] + inputs.get(item).len() as u64);
        }
        bounds
    }

    /// Fills an upload with these items, in the source's own layout.
    pub(super) fn upload(&self, items: &Range<usize>, bounds: &[u64], to: WriteOnly<'_, [u8]>) {
        match self {
            Self::Rows(words, width) => {
                let rows = &words[items.start * width..items.end * width];
                copy_in(to, bytemuck::cast_slice(rows));
            }
            Self::Columns(columns, degree) => {
                let part = |index: usize| &columns[index][items.start * degree..items.end * degree];
                let start = |index: usize| index * items.len() * degree;
                gather(to, 0..columns.len(), &start, &part);
            }
            Self::Ragged(inputs) => {
                let (head, rest) = to.split_at(size_of_val(bounds));
                copy_in(head, bytemuck::cast_slice(bounds));
                let start = |item: usize| bounds[item - items.start] as usize;
                gather(rest, items.clone(), &start, &|item| inputs.get(item));
            }
        }
    }
}

fn copy_in(mut to: WriteOnly<'_, [u8]>, from: &[u8]) {
    if from.len() <= GRAIN {
        return to.copy_from_slice(from);
    }
    let middle = from.len() / 2 / 4096 * 4096;
    let ((left, right), (first, second)) = (to.split_at(middle), from.split_at(middle));
    rayon::join(|| copy_in(left, first), || copy_in(right, second));
}

/// Copies parts end to end. `start` counts the words before each, from any origin.
fn gather<'a>(
    mut to: WriteOnly<'_, [u8]>,
    parts: Range<usize>,
    start: &(impl Fn(usize) -> usize + Sync),
    part: &(impl Fn(usize) -> &'a [u64] + Sync),
) {
    let offset = |index: usize| (start(index) - start(parts.start)) * size_of::<u64>();
    if to.len() <= GRAIN || parts.len() == 1 {
        for index in parts.clone() {
            let room = to.slice(offset(index)..offset(index + 1));
            copy_in(room, bytemuck::cast_slice(part(index)));
        }
    } else {
        let middle = parts.start.midpoint(parts.end);
        let (left, right) = to.split_at(offset(middle));
        rayon::join(
            || gather(left, parts.start..middle, start, part),
            || gather(right, middle..parts.end, start, part),
        );
    }
}

/// Copies bytes to words of the same size in all.
pub(super) fn copy_out(to: &mut [u64], from: &[u8]) {
    let to: &mut [u8] = bytemuck::cast_slice_mut(to);
    // Fresh pages make this copy the slower one, so it is shared sooner.
    (to.par_chunks_mut(GRAIN / 4).zip(from.par_chunks(GRAIN / 4)))
        .for_each(|(to, from)| to.copy_from_slice(from));
}
