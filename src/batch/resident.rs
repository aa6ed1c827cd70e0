//! Hashing the caller's own buffers, in the caller's own encoder.

use super::merkle::check_leaf_count;
use super::stream::LONGEST;
use super::work::DIGEST;
use crate::gpu::pass::{Pass, Span, Stage, WORD, flag};
use crate::gpu::staging::Resident;
use crate::kernel::program::Schedule;
use crate::tip5::reference::RATE;
use crate::{Error, Hasher, Params, Result};
use std::ops::Range;
use wgpu::{BufferSlice, BufferUsages};

const DIGEST_WORDS: u64 = DIGEST as u64;

/// A slice as a span, if it is whole units of this many words in a storage buffer.
fn checked(slice: BufferSlice<'_>, name: &str, unit: u64, units: &str) -> Result<Span> {
    let (buffer, offset, size) = (slice.buffer().clone(), slice.offset(), slice.size());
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

/// The span for this many digests, if it is apart from the inputs.
fn checked_output(slice: BufferSlice<'_>, count: u64, inputs: &[Span]) -> Result<Span> {
    let output = checked(slice, "the output", DIGEST_WORDS, "digests")?;
    let room = output.len() / DIGEST_WORDS;
    if room != count {
        let cause = format!("the output holds {room} digests, and the input gives {count}");
        return Err(Error::invalid(cause));
    }
    if inputs.iter().any(|input| input.overlaps(&output)) {
        return Err(Error::invalid("the output overlaps the input"));
    }
    Ok(output)
}

/// A table in the caller's buffers, for [`Hasher::prepare_hash_rows`].
///
/// It may span several slices, and a slice may be larger than a binding. Each constructor fails
/// if a slice is not whole rows or columns, or breaks a rule of [`BufferJob`].
#[derive(Clone, Debug)]
pub struct BufferTable {
    parts: Vec<Span>,
    height: u64,
    layout: Layout,
}

#[derive(Clone, Copy, Debug)]
enum Layout {
    Rows { width: u64 },
    Columns { degree: u64 },
}

impl BufferTable {
    /// Row-major: each slice holds whole rows of `width` words, and they follow one another.
    /// A cell of the extension field is three words of its row.
    pub fn from_rows(slices: &[BufferSlice<'_>], width: u64) -> Result<Self> {
        let parts = Self::parts(slices, width, "rows")?;
        Ok(Self {
            height: parts.iter().map(|part| part.len() / width).sum(),
            layout: Layout::Rows { width },
            parts,
        })
    }

    /// Column-major: each slice holds whole columns of `height` words, and they lie side by side.
    pub fn from_columns(slices: &[BufferSlice<'_>], height: u64) -> Result<Self> {
        Self::columns(slices, height, 1)
    }

    /// As [`from_columns`](Self::from_columns), with three consecutive words in each cell.
    pub fn from_extension_columns(slices: &[BufferSlice<'_>], height: u64) -> Result<Self> {
        Self::columns(slices, height, 3)
    }

    fn columns(slices: &[BufferSlice<'_>], height: u64, degree: u64) -> Result<Self> {
        let parts = Self::parts(slices, height.saturating_mul(degree), "columns")?;
        Ok(Self {
            height: if parts.is_empty() { 0 } else { height },
            layout: Layout::Columns { degree },
            parts,
        })
    }

    /// The slices that are not empty.
    fn parts(slices: &[BufferSlice<'_>], unit: u64, units: &str) -> Result<Vec<Span>> {
        let filled = slices.iter().enumerate().filter(|(_, it)| it.size() > 0);
        (filled.map(|(index, it)| checked(*it, &format!("slice {index}"), unit, units))).collect()
    }
}

/// Hashing of the caller's buffers, bound and ready to record as often as needed.
///
/// A word is eight bytes: an [`Element`](crate::Element) as it lies in memory. A digest is five
/// words, a state sixteen, and nothing is padded. Every slice starts at a multiple of eight bytes,
/// in a `STORAGE` buffer of the hasher's device.
///
/// The submission is the caller's, so keeping it short is too: some systems end one that takes
/// over a few hundred milliseconds, and report no error. [`check`](Self::check) tells.
#[derive(Debug)]
pub struct BufferJob {
    /// `None` if there is nothing to hash.
    passes: Option<Resident>,
    params: Params,
}

impl BufferJob {
    /// Records the work. It does not submit, wait or call an error handler.
    pub fn record(&self, encoder: &mut wgpu::CommandEncoder) {
        if let Some(passes) = &self.passes {
            passes.record(encoder);
        }
    }

    /// Call it once the encoder has been submitted. It waits for the work, and fails unless it
    /// ran in full since the last check and the CPU agrees with a permutation of each dispatch.
    pub async fn check(&self) -> Result<()> {
        match &self.passes {
            Some(passes) => passes.check(self.params, None).await.map(drop),
            None => Ok(()),
        }
    }
}

/// Batches in the caller's buffers. The handle must come from [`from_device`](Self::from_device).
/// Each call fails, with nothing recorded, if a slice breaks a rule of [`BufferJob`].
impl Hasher {
    /// Permutes each state in place.
    pub async fn prepare_permute(&self, states: BufferSlice<'_>) -> Result<BufferJob> {
        let states = checked(states, "the input", 16, "states")?;
        let stage = self.resident_stage().await?;
        let runs = Planner::new(stage).runs(states.len() / 16, 16);
        let passes = runs.map(|run| Pass::permute(items(&states, &run, 16)));
        self.job(stage, passes.collect()).await
    }

    /// Hashes each two digests of `pairs` to one of `digests`, which must not overlap them.
    pub async fn prepare_hash_pairs(
        &self,
        pairs: BufferSlice<'_>,
        digests: BufferSlice<'_>,
    ) -> Result<BufferJob> {
        let pairs = [checked(pairs, "the input", RATE as u64, "pairs")?];
        let digests = checked_output(digests, pairs[0].len() / RATE as u64, &pairs)?;
        let stage = self.resident_stage().await?;
        let passes = Planner::new(stage).pairs(&pairs[0], &digests);
        self.job(stage, passes).await
    }

    /// Writes `hash_varlen` of each row to `digests`, which must not overlap the table.
    ///
    /// If no one binding holds a row, the job keeps sponge states, within the memory budget.
    pub async fn prepare_hash_rows(
        &self,
        table: &BufferTable,
        digests: BufferSlice<'_>,
    ) -> Result<BufferJob> {
        let digests = checked_output(digests, table.height, &table.parts)?;
        let stage = self.resident_stage().await?;
        let planner = Planner::new(stage);
        let mut passes = planner.rows(table, &digests, u64::MAX);
        if passes.iter().any(|pass| pass.flags & flag::SUSPEND != 0) {
            // Half of the budget is left for the passes' own small buffers.
            let room = (self.settings.budget / WORD / 2).min(planner.span);
            let rows = table.height.min(room / 16);
            let states = stage.scratch(16 * rows).await?;
            passes = planner.rows(table, &digests, rows);
            for pass in &mut passes {
                pass.states = Some(states.part(0, 16 * pass.count));
            }
        }
        self.job(stage, passes).await
    }

    /// Completes a Merkle tree in place. `nodes` holds 2n digests in the order of
    /// [`MerkleTree::nodes`](crate::MerkleTree::nodes), with the n leaves as its second half.
    ///
    /// It writes nodes 1 to n − 1, so the root is bytes 40 to 79. For rows to a root, record a
    /// job that hashes the rows into the second half, and then this one.
    pub async fn prepare_merkle_tree(&self, nodes: BufferSlice<'_>) -> Result<BufferJob> {
        let nodes = checked(nodes, "the tree", 2 * DIGEST_WORDS, "pairs of nodes")?;
        check_leaf_count(nodes.len() / (2 * DIGEST_WORDS))?;
        let stage = self.resident_stage().await?;
        self.job(stage, Planner::new(stage).tree(&nodes)).await
    }

    async fn resident_stage(&self) -> Result<&Stage> {
        // A device that was opened from the list is not the caller's.
        match self.stages().filter(|_| self.device().index.is_none()) {
            Some(stages) => Ok(&stages.sponge().await?.stage),
            None => Err(Error::Unavailable(
                "hashing your buffers needs a hasher on their device, from `from_device`".into(),
            )),
        }
    }

    async fn job(&self, stage: &Stage, passes: Vec<Pass>) -> Result<BufferJob> {
        let params = self.settings.params;
        let keys = stage
            .keys(bytemuck::bytes_of(&Schedule::new(params)))
            .await?;
        let passes = match passes.is_empty() {
            true => None,
            false => Some(Resident::new(stage, &keys, &passes).await?),
        };
        Ok(BufferJob { passes, params })
    }
}

/// These items of a span, which have `size` words each.
fn items(span: &Span, run: &Range<u64>, size: u64) -> Span {
    span.part(run.start * size, (run.end - run.start) * size)
}

/// `0..count` in runs of at most `most`, and at least one.
fn runs(count: u64, most: u64) -> impl Iterator<Item = Range<u64>> {
    let most = most.max(1);
    (0..count.div_ceil(most)).map(move |index| index * most..count.min((index + 1) * most))
}

/// Cuts work on buffers into passes that a device can bind and dispatch.
pub(super) struct Planner {
    /// The most words of a span, and the most items of a pass.
    span: u64,
    items: u64,
}

impl Planner {
    pub(super) fn new(stage: &Stage) -> Self {
        Self {
            span: stage.widest_span(),
            items: stage.most_items(),
        }
    }

    /// Runs of items that each take this many words of a span.
    fn runs(&self, count: u64, size: u64) -> impl Iterator<Item = Range<u64>> + use<> {
        runs(count, self.items.min(self.span / size))
    }

    fn pairs(&self, pairs: &Span, digests: &Span) -> Vec<Pass> {
        let pair = RATE as u64;
        let pass = |run| {
            Pass::pairs(
                items(pairs, &run, pair),
                &items(digests, &run, DIGEST_WORDS),
            )
        };
        self.runs(pairs.len() / pair, pair).map(pass).collect()
    }

    /// Each level of these nodes, from the leaves' parents up.
    pub(super) fn tree(&self, nodes: &Span) -> Vec<Pass> {
        let level = |height: u32| nodes.part(DIGEST_WORDS << height, DIGEST_WORDS << height);
        let heights = (0..(nodes.len() / (2 * DIGEST_WORDS)).ilog2()).rev();
        (heights.flat_map(|height| self.pairs(&level(height + 1), &level(height)))).collect()
    }

    /// Passes over at most `most_rows` rows each. Those that resume or suspend still lack states.
    fn rows(&self, table: &BufferTable, digests: &Span, most_rows: u64) -> Vec<Pass> {
        let planner = Self {
            items: self.items.min(most_rows),
            ..*self
        };
        let mut passes = Vec::new();
        match table.layout {
            Layout::Rows { width } => {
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
            Layout::Columns { degree } => {
                for rows in planner.runs(table.height, DIGEST_WORDS) {
                    let strips = |part| self.column_strips(part, table.height, degree, &rows);
                    let strips = table.parts.iter().flat_map(strips).collect();
                    passes.extend(chained(strips, items(digests, &rows, DIGEST_WORDS)));
                }
            }
        }
        passes
    }

    /// Whole rows, cut lengthwise. They fit a span, or else there is only one.
    fn row_strips(&self, rows: &Span, width: u64) -> Vec<Pass> {
        let strip = |words: Range<u64>| Pass {
            count: rows.len() / width,
            length: words.end - words.start,
            item_stride: width,
            input: Some(rows.part(words.start, rows.len() - width + words.end - words.start)),
            ..Pass::default()
        };
        runs(width, LONGEST.min(self.span)).map(strip).collect()
    }

    /// Some rows of a part's columns, as many columns at a time as a span reaches.
    fn column_strips(&self, part: &Span, height: u64, degree: u64, rows: &Range<u64>) -> Vec<Pass> {
        let (count, column) = (rows.end - rows.start, height * degree);
        let most = ((self.span - count * degree) / column + 1).min(LONGEST / degree);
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

/// Makes one sponge of strips that cover the same rows from left to right.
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
