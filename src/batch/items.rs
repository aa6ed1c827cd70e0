//! The inputs of a batch, borrowed from wherever they lie in host memory.

use super::types::{FieldElement, Plain, width, words};
use crate::tip5::DIGEST;
use crate::{Error, Result};
use std::marker::PhantomData;

/// A borrowed table in host memory, for calls such as [`hash_rows`](crate::Hasher::hash_rows). Each
/// row hashes as `hash_varlen` of its cells.
pub struct Table<'a, T> {
    pub(crate) items: Items<'a>,
    cells: PhantomData<&'a [T]>,
}

impl<'a, T: FieldElement> Table<'a, T> {
    /// A row-major table with `columns` cells in each row. Fails if `columns` is zero, or if the
    /// cells are not a whole number of rows.
    pub fn from_rows(cells: &'a [T], columns: usize) -> Result<Self> {
        let row = columns.checked_mul(width::<T>());
        match row.filter(|&row| row > 0 && cells.len().is_multiple_of(columns)) {
            Some(row) => Ok(Self::new(Items::Rows(words(cells), row))),
            None => Err(Error::invalid(format!(
                "{} cells are not whole rows of {columns} columns",
                cells.len()
            ))),
        }
    }

    /// A column-major table. Fails if the columns differ in length. A table with no columns has no
    /// rows.
    pub fn from_columns<C: AsRef<[T]>>(columns: &'a [C]) -> Result<Self> {
        let columns: Vec<_> = columns.iter().map(|it| words(it.as_ref())).collect();
        let height = |index: usize| columns[index].len() / width::<T>();
        match (0..columns.len()).find(|&index| height(index) != height(0)) {
            None => Ok(Self::new(Items::Columns(columns, width::<T>()))),
            Some(index) => Err(Error::invalid(format!(
                "column {index} has {} cells, and column 0 has {}",
                height(index),
                height(0)
            ))),
        }
    }

    fn new(items: Items<'a>) -> Self {
        let cells = PhantomData;
        Self { items, cells }
    }
}

impl<T> std::fmt::Debug for Table<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Table({} rows)", self.items.count())
    }
}

/// The inputs of a batch. An *item* is the sequence of words that gives one result.
pub(crate) enum Items<'a> {
    /// Items that lie one after another. The number is the words of each item, and is not zero.
    Rows(&'a [u64], usize),
    /// Columns of equal length. Item i is cell i of each column, and the number is the words of a
    /// cell.
    Columns(Vec<&'a [u64]>, usize),
    /// Items that are each a slice of their own, and may differ in length.
    Ragged(&'a dyn Slices),
}

/// A list of slices. As a trait, it hides their lifetime and the function that finds them.
pub(crate) trait Slices: Sync {
    fn count(&self) -> usize;
    fn get(&self, item: usize) -> &[u64];
}

/// A list of `count` slices, in which slice i is `find(i)`.
pub(crate) fn slices<'a>(count: usize, find: impl Fn(usize) -> &'a [u64] + Sync) -> impl Slices {
    struct Found<'a, F>(usize, F, PhantomData<&'a [u64]>);
    impl<'a, F: Fn(usize) -> &'a [u64] + Sync> Slices for Found<'a, F> {
        fn count(&self) -> usize {
            self.0
        }

        fn get(&self, item: usize) -> &[u64] {
            self.1(item)
        }
    }
    Found(count, find, PhantomData)
}

impl<'a> Items<'a> {
    /// Makes each value an item.
    pub(crate) fn of<T: Plain>(values: &'a [T]) -> Self {
        Self::Rows(words(values), width::<T>())
    }

    /// Makes each pair of consecutive digests an item.
    pub(crate) fn pairs(digests: &'a [u64]) -> Self {
        Self::Rows(digests, 2 * DIGEST)
    }

    pub(crate) fn is_ragged(&self) -> bool {
        matches!(self, Self::Ragged(_))
    }

    pub(crate) fn count(&self) -> usize {
        match self {
            Self::Rows(words, width) => words.len() / width,
            Self::Columns(columns, degree) => columns.first().map_or(0, |it| it.len() / degree),
            Self::Ragged(slices) => slices.count(),
        }
    }

    /// The number of words in an item.
    pub(crate) fn length(&self, item: usize) -> usize {
        match self {
            Self::Rows(_, width) => *width,
            Self::Columns(columns, degree) => columns.len() * degree,
            Self::Ragged(slices) => slices.get(item).len(),
        }
    }

    /// Copies an item's words, from index `first` on, into `places` until either runs out. Returns
    /// how many words were copied.
    #[inline]
    pub(crate) fn copy<'b>(
        &self,
        item: usize,
        first: usize,
        places: impl Iterator<Item = &'b mut u64>,
    ) -> usize {
        fn fill<'a, 'b>(
            words: impl Iterator<Item = &'a u64>,
            places: impl Iterator<Item = &'b mut u64>,
        ) -> usize {
            words
                .zip(places)
                .map(|(word, place)| *place = *word)
                .count()
        }
        match self {
            Self::Rows(words, width) => fill(words[item * width..][first..*width].iter(), places),
            Self::Columns(columns, 1) => {
                fill(columns[first..].iter().map(|column| &column[item]), places)
            }
            Self::Columns(columns, degree) => {
                let cells = columns[first / degree..].iter();
                let words = cells.flat_map(|column| &column[item * degree..][..*degree]);
                fill(words.skip(first % degree), places)
            }
            Self::Ragged(slices) => fill(slices.get(item)[first..].iter(), places),
        }
    }
}
