//! The caller's buffers, checked and described as spans.

use super::span::{Span, WORD};
use crate::tip5::DIGEST;
use crate::{Error, Result};
use wgpu::{BufferSlice, BufferUsages};

/// Checks that a slice is in a storage buffer, starts at a whole word, and is a whole number of
/// units of `unit` words. An error calls the slice `name`, and its units `units`.
pub(crate) fn checked(slice: BufferSlice<'_>, name: &str, unit: u64, units: &str) -> Result<Span> {
    let buffer = slice.buffer().clone();
    let offset = slice.offset();
    let size = slice.size();
    let cause = if !buffer.usage().contains(BufferUsages::STORAGE) {
        "is in a buffer without the STORAGE usage".into()
    } else if !offset.is_multiple_of(WORD) {
        format!("starts at byte {offset}, which is not a multiple of {WORD}")
    } else if !size.is_multiple_of(unit.saturating_mul(WORD)) {
        format!("has {size} bytes, which are not whole {units} of {unit} eight-byte words")
    } else {
        let words = offset / WORD..(offset + size) / WORD;
        return Ok(Span { buffer, words });
    };
    Err(Error::invalid(format!("{name} {cause}")))
}

/// Checks that an output slice holds exactly `count` digests, and overlaps none of the inputs.
pub(crate) fn checked_output(slice: BufferSlice<'_>, count: u64, inputs: &[Span]) -> Result<Span> {
    let output = checked(slice, "the output", DIGEST as u64, "digests")?;
    let room = output.len() / DIGEST as u64;
    if room != count {
        let cause = format!("the output holds {room} digests, and the input gives {count}");
        return Err(Error::invalid(cause));
    }
    if inputs.iter().any(|input| input.overlaps(&output)) {
        return Err(Error::invalid("the output overlaps the input"));
    }
    Ok(output)
}

/// A table in your own GPU buffers, for [`prepare_hash_rows`](crate::Hasher::prepare_hash_rows).
///
/// A table may span several slices, and a slice may be larger than the device can bind at once.
/// Each constructor fails if a slice is not a whole number of rows or columns, or breaks a rule of
/// [`BufferJob`](crate::BufferJob).
#[derive(Clone, Debug)]
pub struct BufferTable {
    pub(crate) parts: Vec<Span>,
    pub(crate) height: u64,
    pub(super) layout: TableLayout,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum TableLayout {
    Rows { width: u64 },
    Columns { degree: u64 },
}

impl BufferTable {
    /// A row-major table. Each slice holds whole rows of `width` words, and continues where the
    /// slice before it ended. A cell of the extension field counts as three words of its row.
    pub fn from_rows(slices: &[BufferSlice<'_>], width: u64) -> Result<Self> {
        let parts = Self::parts(slices, width, "rows")?;
        Ok(Self {
            height: parts.iter().map(|part| part.len() / width).sum(),
            layout: TableLayout::Rows { width },
            parts,
        })
    }

    /// A column-major table. Each slice holds whole columns of `height` words, and its columns
    /// stand to the right of those of the slice before it.
    pub fn from_columns(slices: &[BufferSlice<'_>], height: u64) -> Result<Self> {
        Self::columns(slices, height, 1)
    }

    /// Like [`from_columns`](Self::from_columns), for the extension field. A column has `height`
    /// cells, each of three consecutive words.
    pub fn from_extension_columns(slices: &[BufferSlice<'_>], height: u64) -> Result<Self> {
        Self::columns(slices, height, 3)
    }

    fn columns(slices: &[BufferSlice<'_>], height: u64, degree: u64) -> Result<Self> {
        let parts = Self::parts(slices, height.saturating_mul(degree), "columns")?;
        Ok(Self {
            height: if parts.is_empty() { 0 } else { height },
            layout: TableLayout::Columns { degree },
            parts,
        })
    }

    /// Checks the slices that are not empty, and returns them as spans.
    fn parts(slices: &[BufferSlice<'_>], unit: u64, units: &str) -> Result<Vec<Span>> {
        let filled = slices.iter().enumerate().filter(|(_, it)| it.size() > 0);
        filled
            .map(|(index, it)| checked(*it, &format!("slice {index}"), unit, units))
            .collect()
    }
}
