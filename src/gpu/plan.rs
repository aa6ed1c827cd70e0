//! Cuts work on the caller's buffers into passes that a device can bind and dispatch.
//!
//! A table whose rows are too long for one pass is cut into *strips*, each of which has some of the
//! columns. The sponges' states are saved after one strip, and resumed for the next.

use super::buffers::TableLayout;
use super::pass::{LONGEST_ITEM, Pass, flag};
use super::span::{Span, WORD};
use super::{BufferTable, CompiledShader};
use crate::Result;
use crate::tip5::DIGEST;
use crate::tip5::reference::RATE;
use std::ops::Range;

const DIGEST_WORDS: u64 = DIGEST as u64;

/// The part of a span that holds this run of items, which have `size` words each.
fn items(span: &Span, run: &Range<u64>, size: u64) -> Span {
    span.part(run.start * size, (run.end - run.start) * size)
}

/// Cuts `0..count` into runs of at most `most`. A `most` of zero counts as one.
fn runs(count: u64, most: u64) -> impl Iterator<Item = Range<u64>> {
    let most = most.max(1);
    (0..count.div_ceil(most)).map(move |index| index * most..count.min((index + 1) * most))
}

/// Plans passes that keep within the limits of a shader's device.
pub(crate) struct Planner<'a> {
    shader: &'a CompiledShader,
    /// The most words of a span.
    span: u64,
    /// The most items of a pass.
    items: u64,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(shader: &'a CompiledShader) -> Self {
        Self {
            shader,
            span: shader.widest_span(),
            items: shader.most_items(),
        }
    }

    /// Cuts `count` items of `size` words each into runs that each fit one pass.
    fn runs(&self, count: u64, size: u64) -> impl Iterator<Item = Range<u64>> + use<> {
        runs(count, self.items.min(self.span / size))
    }

    pub(crate) fn permute(&self, states: &Span) -> Vec<Pass> {
        let runs = self.runs(states.len() / 16, 16);
        runs.map(|run| Pass::permute(items(states, &run, 16)))
            .collect()
    }

    pub(crate) fn pairs(&self, pairs: &Span, digests: &Span) -> Vec<Pass> {
        let pair = RATE as u64;
        let pass = |run| {
            Pass::pairs(
                items(pairs, &run, pair),
                &items(digests, &run, DIGEST_WORDS),
            )
        };
        self.runs(pairs.len() / pair, pair).map(pass).collect()
    }

    /// The passes that complete a Merkle tree in `nodes`, level by level from the leaves' parents
    /// up.
    pub(crate) fn tree(&self, nodes: &Span) -> Vec<Pass> {
        let level = |height: u32| nodes.part(DIGEST_WORDS << height, DIGEST_WORDS << height);
        let heights = (0..(nodes.len() / (2 * DIGEST_WORDS)).ilog2()).rev();
        heights
            .flat_map(|height| self.pairs(&level(height + 1), &level(height)))
            .collect()
    }

    /// The passes that hash each row of a table to `digests`. If a row needs several passes, they
    /// share a new buffer of sponge states, which keeps within `budget` bytes.
    pub(crate) async fn rows(
        &self,
        table: &BufferTable,
        digests: &Span,
        budget: u64,
    ) -> Result<Vec<Pass>> {
        let mut passes = self.row_passes(table, digests, u64::MAX);
        if passes.iter().any(|pass| pass.flags & flag::SUSPEND != 0) {
            // Half of the budget is left for the passes' own small buffers.
            let rows = table.height.min((budget / WORD / 2).min(self.span) / 16);
            let states = self.shader.scratch(16 * rows).await?;
            passes = self.row_passes(table, digests, rows);
            for pass in &mut passes {
                pass.states = Some(states.part(0, 16 * pass.count));
            }
        }
        Ok(passes)
    }

    /// The passes for a table, each over at most `most_rows` rows. The caller must still give a
    /// buffer of states to the passes that resume or suspend a sponge.
    fn row_passes(&self, table: &BufferTable, digests: &Span, most_rows: u64) -> Vec<Pass> {
        let planner = Self {
            items: self.items.min(most_rows),
            ..*self
        };
        let mut passes = Vec::new();
        match table.layout {
            TableLayout::Rows { width } => {
                let mut before = 0;
                for part in &table.parts {
                    for run in planner.runs(part.len() / width, width.max(DIGEST_WORDS)) {
                        let rows = before + run.start..before + run.end;
                        let strips = self.row_strips(&items(part, &run, width), width);
                        passes.extend(chained(strips, items(digests, &rows, DIGEST_WORDS)));
                    }
                    before += part.len() / width;
                }
            }
            TableLayout::Columns { degree } => {
                for rows in planner.runs(table.height, DIGEST_WORDS) {
                    let strips = |part| self.column_strips(part, table.height, degree, &rows);
                    let strips = table.parts.iter().flat_map(strips).collect();
                    passes.extend(chained(strips, items(digests, &rows, DIGEST_WORDS)));
                }
            }
        }
        passes
    }

    /// Cuts rows of a row-major table into strips. The rows must fit a span, unless there is only
    /// one row.
    fn row_strips(&self, rows: &Span, width: u64) -> Vec<Pass> {
        let strip = |words: Range<u64>| Pass {
            count: rows.len() / width,
            length: words.end - words.start,
            item_stride: width,
            input: Some(rows.part(words.start, rows.len() - width + words.end - words.start)),
            ..Pass::default()
        };
        runs(width, LONGEST_ITEM.min(self.span))
            .map(strip)
            .collect()
    }

    /// Cuts these rows of one part of a column-major table into strips, each of as many columns as
    /// one span can reach.
    fn column_strips(&self, part: &Span, height: u64, degree: u64, rows: &Range<u64>) -> Vec<Pass> {
        let count = rows.end - rows.start;
        let column = height * degree;
        let most = ((self.span - count * degree) / column + 1).min(LONGEST_ITEM / degree);
        let strip = |columns: Range<u64>| {
            let cells = columns.end - columns.start;
            let first = columns.start * column + rows.start * degree;
            let pass = Pass {
                count,
                length: cells * degree,
                input: Some(part.part(first, (cells - 1) * column + count * degree)),
                ..Pass::default()
            };
            pass.across_columns(degree, height)
        };
        runs(part.len() / column, most).map(strip).collect()
    }
}

/// Links strips that cover the same rows from left to right, so that each row is one sponge. Each
/// strip resumes where the one before it stopped, and the last pads the row and writes its digest.
fn chained(mut strips: Vec<Pass>, digests: Span) -> Vec<Pass> {
    let mut absorbed = 0;
    for strip in &mut strips {
        strip.flags |= flag::SUSPEND | if absorbed > 0 { flag::RESUME } else { 0 };
        strip.lane = absorbed % RATE as u64;
        absorbed += strip.length;
    }
    if let Some(last) = strips.last_mut() {
        last.flags = last.flags & !flag::SUSPEND | flag::PAD;
        last.output = Some(digests);
    }
    strips
}
