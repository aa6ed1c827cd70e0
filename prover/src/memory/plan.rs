//! Where a proof keeps its matrices, and how many bytes that takes.
//!
//! Most sizes here are in *columns*: words for each of the N rows of the padded tables. A cubic
//! polynomial of N coefficients takes three, and one word at each point of the domain takes eight.

use crate::dimensions::{AUX_COLUMNS, LEAST_HEIGHT, MAIN_COLUMNS};

/// The aux columns that may move to the host's memory. The last one, the mask, never leaves the
/// card.
const SPILLABLE_AUX_COLUMNS: usize = 3 * (AUX_COLUMNS - 1);
const SPILLABLE_COLUMNS: usize = MAIN_COLUMNS + SPILLABLE_AUX_COLUMNS;
/// The mask is cubic, and its high part is as tall as its low one: 3 + 3.
const MASK: usize = 6;
/// The quotient's five cubic segments, whose high parts are a quarter as tall: 15 + 15/4, rounded
/// up.
const SEGMENTS: usize = 19;
/// The segments' low parts share a buffer, so every GPU must bind this many columns at once.
const SEGMENTS_WIDTH: usize = 15;
/// The quotient's two cubic sums on four cosets, its last block, and two transforms' twiddles:
/// 24 + 3 + 2.
const QUOTIENT_SUMS: usize = 29;
/// A tree's leaves stay in the buffers of the sponges that made them, which have six words on each
/// of eight cosets.
const LEAVES: usize = 48;
/// In the host's memory, a leaf takes only its own five words, on each of eight cosets.
const SPILLED_LEAVES: usize = 40;
/// The nodes that exist at once while a tree is built.
const INNER_NODES: usize = 20;
/// A commitment's twiddles: a column for the trace's rows, and one for each of the eight cosets.
const TWIDDLES: usize = 9;
/// FRI's codewords, and the tree nodes above the second codeword while they are hashed.
const FRI: usize = 56;
/// The slots of the widest workspace (see `rows`): the tables' columns and a tape's spare values.
pub(crate) const WORKSPACE_SLOTS: usize = 1280;
/// Narrow workspaces, tapes, powers of points and the pieces of an upload.
const SMALL_MATRIX_BYTES: u64 = 128 << 20;
/// Staging buffers, and the slack in the blocks that wgpu allocates.
const OVERHEAD_BYTES: u64 = 96 << 20;

/// How many columns of a table may share a buffer, best first. Each is a multiple of ten, as a
/// sponge takes ten columns at a time.
const GROUP_WIDTHS: [usize; 2] = [30, 10];
/// The rows of the widest workspace: enough to keep the largest card busy, and few enough for a
/// short submission on a small one.
const USUAL_WORKSPACE_ROWS: usize = 1 << 17;
/// The rows of that workspace in the plan that needs least memory.
const LEAST_WORKSPACE_ROWS: usize = 1 << 15;
/// The tallest proof on a GPU has two to this power of rows. Up to there a transform takes two
/// passes, and every dispatch is within wgpu's limits.
pub(super) const MOST_LOG2_HEIGHT: u32 = 23;

/// What a recorded trace holds on the host for each row, if each of its tables is full.
pub(crate) const TRACE_BYTES_PER_ROW: u64 = 400;
/// What the host holds for each row beside the trace: the memory tables' sorted accesses, the RAM
/// table's Bézout polynomials and the mask.
const HOST_WORK_BYTES_PER_ROW: u64 = 500;
const HOST_OVERHEAD_BYTES: u64 = 128 << 20;

/// One way to lay out a proof.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Plan {
    /// N: the padded height, and at least `LEAST_HEIGHT`.
    rows: usize,
    /// The most words in one matrix.
    pub(crate) widest_binding: usize,
    /// The most columns of a table that share a buffer.
    pub(crate) group_width: usize,
    /// The rows of the widest workspace.
    pub(crate) workspace_rows: usize,
    /// Whether each finished tree's leaves move to the host's memory.
    pub(crate) spills_leaves: bool,
    /// How many of the tables' columns lie in the host's memory. They make whole groups.
    spilled_columns: usize,
}

impl Plan {
    /// The fastest plan, which keeps everything on the card. `widest_binding` is the most words
    /// that the GPU takes in one matrix.
    pub(crate) fn fastest(log2_height: u32, widest_binding: usize) -> Self {
        let rows = (1 << log2_height.min(32)).max(LEAST_HEIGHT);
        let [wide, narrow] = GROUP_WIDTHS;
        Self {
            rows,
            widest_binding,
            group_width: if wide * rows <= widest_binding {
                wide
            } else {
                narrow
            },
            workspace_rows: USUAL_WORKSPACE_ROWS,
            spills_leaves: false,
            spilled_columns: 0,
        }
    }

    /// The plans that spill, from the fastest to the smallest on the card.
    ///
    /// The trees' leaves are spilled first, as they cross the bus only once. Then each plan spills
    /// one more group of columns, which cross it about twenty times. The last plan also has narrow
    /// groups and a short workspace.
    pub(crate) fn with_spilling(self) -> Vec<Self> {
        let mut plan = Self {
            spills_leaves: true,
            ..self
        };
        let mut plans = vec![plan];
        while plan.spilled_columns < SPILLABLE_COLUMNS {
            plan.spilled_columns = SPILLABLE_COLUMNS.min(plan.spilled_columns + plan.group_width);
            plans.push(plan);
        }
        plan.workspace_rows = LEAST_WORKSPACE_ROWS;
        plan.group_width = GROUP_WIDTHS[1];
        plans.push(plan);
        plans
    }

    /// How many of the spilled columns are the aux table's. It spills before the main table, which
    /// is read more often.
    pub(crate) fn spilled_aux_columns(self) -> usize {
        self.spilled_columns.min(SPILLABLE_AUX_COLUMNS)
    }

    pub(crate) fn spilled_main_columns(self) -> usize {
        self.spilled_columns - self.spilled_aux_columns()
    }

    /// The bytes of the largest buffer that no plan can do without.
    pub(super) fn least_binding_bytes(self) -> u64 {
        self.bytes_of(SEGMENTS_WIDTH)
    }

    /// The most bytes that matrices hold on the card at once: the tables, which are there
    /// throughout, and what the fullest stage holds beside them.
    pub(crate) fn matrix_bytes(self) -> u64 {
        // What each finished tree leaves on the card.
        let tree = if self.spills_leaves { 0 } else { LEAVES };
        let dock = self.spilled_columns.min(self.group_width);
        let workspace = 8 * (WORKSPACE_SLOTS * self.workspace_rows.min(self.rows)) as u64;

        // A plan that spills nothing has room to spare, and keeps the workspace's buffer from the
        // main table to the quotient.
        let kept = if self.spills_leaves { 0 } else { workspace };
        let aux_commitment = self.bytes_of(tree + LEAVES + TWIDDLES + 2 * self.group_width) + kept;
        let quotient = self.bytes_of(2 * tree + QUOTIENT_SUMS) + workspace.max(self.bytes_of(dock));
        let quotient_commitment =
            self.bytes_of(2 * tree + SEGMENTS + LEAVES + TWIDDLES + INNER_NODES);
        let fri = self.bytes_of(3 * tree + SEGMENTS + FRI);
        let fullest_stage = aux_commitment
            .max(quotient)
            .max(quotient_commitment)
            .max(fri);

        let tables = self.bytes_of(SPILLABLE_COLUMNS - self.spilled_columns + MASK);
        tables + fullest_stage + SMALL_MATRIX_BYTES
    }

    /// All that the proof holds on the card.
    pub(crate) fn card_bytes(self) -> u64 {
        self.matrix_bytes() + OVERHEAD_BYTES
    }

    /// The bytes of the matrices in the host's memory: the spilled columns, and the leaves of the
    /// three tables' trees.
    pub(crate) fn spilled_bytes(self) -> u64 {
        let leaves = if self.spills_leaves {
            3 * SPILLED_LEAVES
        } else {
            0
        };
        self.bytes_of(self.spilled_columns + leaves)
    }

    /// All that the proof holds in the host's memory, but for its trace.
    pub(crate) fn host_bytes(self) -> u64 {
        self.spilled_bytes() + HOST_WORK_BYTES_PER_ROW * self.rows as u64 + HOST_OVERHEAD_BYTES
    }

    fn bytes_of(self, columns: usize) -> u64 {
        8 * columns as u64 * self.rows as u64
    }
}
