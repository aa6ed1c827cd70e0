//! The workspace: a chunk of rows from many matrices, copied side by side into one buffer.
//!
//! A table is spread over many buffers, and a tape can address only one. So a chunk is loaded, the
//! tape runs on it, and the results are stored back. Each column of the workspace is a *slot*.

use super::{Expr, Tape, TapeOutput};
use crate::Result;
use crate::field::Coset;
use crate::gpu::params::{ScanParams, TapeParams, word};
use crate::gpu::{Matrix, ProofGpu, ShaderCall, View};
use crate::memory::WORKSPACE_SLOTS;

/// The slots of a narrow workspace, which is enough for every step but those that read the whole
/// main table.
const NARROW_SLOTS: usize = 64;
const NARROW_ROWS: usize = 1 << 17;
/// A tape of more words than this is a submission's worth of work, and is submitted at once.
const LONG_TAPE: usize = 1000;
/// The room after a slot's rows. It holds the last row's next row, and keeps slots aligned.
const MARGIN: usize = 32;
/// The threads of `scan.wgsl`, which each take an equal run of a chunk's rows.
const SCAN_THREADS: usize = 256;

/// What `Graph::point` is in each row.
#[derive(Clone, Copy)]
pub(crate) enum Points {
    /// Row i has the coset's point i.
    Of(Coset),
    /// Row i has the point whose index is i with its bits reversed, as coefficients are stored.
    Reversed(Coset),
    /// No expression reads the point.
    Unused,
}

pub(crate) struct Workspace<'a> {
    gpu: &'a ProofGpu,
    /// A column for each slot.
    cells: Matrix,
    /// The rows of a chunk: a power of two.
    pub(crate) rows: usize,
}

impl<'a> Workspace<'a> {
    /// A workspace with at least this many slots, for chunks of a table whose height is a power of
    /// two.
    pub(crate) fn new(gpu: &'a ProofGpu, slots: usize, height: usize) -> Result<Self> {
        // Workspaces come in two sizes, so that one's buffer can serve the next.
        let (slots, wanted) = if slots <= NARROW_SLOTS {
            (NARROW_SLOTS, NARROW_ROWS)
        } else {
            (slots.max(WORKSPACE_SLOTS), gpu.plan.workspace_rows)
        };
        let bindable = gpu.plan.widest_binding / slots - MARGIN;
        let rows = 1 << wanted.min(bindable).min(height).ilog2();
        let cells = gpu.matrix(slots, rows + MARGIN)?;
        Ok(Self { gpu, cells, rows })
    }

    pub(crate) fn slots(&self, first: usize, count: usize) -> View<'_> {
        self.cells.view().columns(first, count)
    }

    /// Copies the chunk from `first_row` on into the first slots, with the sources side by side. It
    /// also copies the row after the chunk, which for the last chunk is row 0.
    pub(crate) fn load(&self, sources: &[View<'_>], first_row: usize) {
        let mut slot = 0;
        for source in sources {
            let target = self.slots(slot, source.width).rows(0, self.rows + 1);
            self.gpu.copy_from_row(*source, first_row, target);
            slot += source.width;
        }
    }

    /// Copies the slots from `slot` on to the targets, as their chunk from `first_row` on.
    pub(crate) fn store(&self, mut slot: usize, targets: &[View<'_>], first_row: usize) {
        for target in targets {
            let source = self.slots(slot, target.width);
            self.gpu.copy(source, target.rows(first_row, self.rows));
            slot += target.width;
        }
    }

    /// Puts a tape on the card, encoded for this workspace.
    pub(crate) fn upload(&self, tape: &Tape) -> Result<Matrix> {
        self.gpu.list(&tape.encode(self.cells.height))
    }

    /// Runs an uploaded tape on each row of the chunk, which begins at the table's row `first_row`.
    pub(crate) fn run(&self, tape: &Matrix, points: Points, first_row: usize) {
        let (coset, reversed_bits) = match points {
            Points::Of(coset) => (coset, 0),
            Points::Reversed(coset) => (coset, coset.length.ilog2()),
            Points::Unused => (Coset::subgroup(1), 0),
        };
        let params = TapeParams {
            offset: word(coset.offset),
            generator: word(coset.generator),
            reversed_bits,
            first_row: first_row as u32,
            rows: self.rows as u32,
            pitch: self.cells.height as u32,
            length: (tape.height / 2) as u32,
        };
        let workgroups = [self.rows.div_ceil(128), 1];
        let call = ShaderCall::Tape {
            params,
            tape,
            cells: &self.cells,
        };
        self.gpu.dispatch(call, workgroups);
        if tape.height > LONG_TAPE {
            self.gpu.submit();
        }
    }

    /// Fills cubic columns by `y' = factor·y + term`, with `scan.wgsl`. `columns` lists the first
    /// slot of each. Their factors and terms are in the slots from `first_step` on, six for a
    /// column. A column's first value is taken from the row after the chunk, where the previous
    /// scan ended.
    ///
    /// The shader needs a row for each of its 256 threads. A chunk has that many, as no table is
    /// shorter, and WebGPU's least binding of 128 MiB holds 2^13 rows of the widest workspace.
    pub(crate) fn scan(&self, columns: &Matrix, first_step: usize) {
        assert!(self.rows >= SCAN_THREADS, "a chunk is too short to scan");
        let params = ScanParams {
            rows: self.rows as u32,
            pitch: self.cells.height as u32,
            first_step: first_step as u32,
        };
        let workgroups = [columns.height, 1];
        let call = ShaderCall::Scan {
            params,
            columns,
            cells: &self.cells,
        };
        self.gpu.dispatch(call, workgroups);
    }
}

/// Computes the expressions in `values` for every row, and writes them to the targets' columns.
///
/// The sources stand side by side, and their columns are the slots that the expressions read. The
/// values are stored as cubic ones if the targets have three columns for each. A target may also be
/// a source, if no expression reads the next row.
pub(crate) fn map_rows(
    gpu: &ProofGpu,
    sources: &[View<'_>],
    values: &[Expr<'_>],
    targets: &[View<'_>],
    points: Points,
) -> Result<()> {
    let [inputs, outputs] = [sources, targets].map(View::total_width);
    let is_cubic = outputs > values.len();
    let tape = Tape::compile(&TapeOutput::all(values, inputs, is_cubic), inputs + outputs);
    let workspace = Workspace::new(gpu, tape.slots, targets[0].height)?;
    let tape = workspace.upload(&tape)?;
    for first_row in (0..targets[0].height).step_by(workspace.rows) {
        workspace.load(sources, first_row);
        workspace.run(&tape, points, first_row);
        workspace.store(inputs, targets, first_row);
    }
    Ok(())
}
