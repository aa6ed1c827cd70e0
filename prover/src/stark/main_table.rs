//! The first step: the main table, which holds the program's run.
//!
//! The step proves nothing by itself. Its commitment fixes the run before any challenge is known,
//! and the later steps show that this run is a valid one.

use super::context::{COSETS, Context};
use crate::air::AIR;
use crate::dimensions::{AUX_COLUMNS, MAIN_COLUMNS, ORIGINAL_MAIN_COLUMNS};
use crate::gpu::View;
use crate::polynomials::{Polynomials, order_leaves, order_scratch};
use crate::rows::{Graph, Points, map_rows};
use crate::{Result, Trace};

impl Context<'_> {
    /// Builds the main table, and returns its values on the trace's rows.
    ///
    /// The host writes the 149 columns of the specification, and the GPU derives the other 230 from
    /// them. A derived column holds a part of a long constraint, so that no constraint has a degree
    /// above four.
    pub(super) fn main_table(&self, trace: &Trace) -> Result<Vec<Polynomials>> {
        let empty_table = || {
            let table = self.randomness.main_table(self.gpu)?;
            self.order_later_matrices();
            Ok(table)
        };
        let table = crate::tables::fill(self.gpu, trace, self.rows.length, empty_table)?;
        let columns = Polynomials::lows(&table);
        let graph = Graph::new();
        let derived = AIR
            .derived_main
            .derived_columns(&graph, &[], self.last_point());
        let sources = View::select(&columns, 0..ORIGINAL_MAIN_COLUMNS);
        let targets = View::select(&columns, ORIGINAL_MAIN_COLUMNS..MAIN_COLUMNS);
        map_rows(
            self.gpu,
            &sources,
            &derived,
            &targets,
            Points::Of(self.rows),
        )?;
        Ok(table)
    }

    /// Tells the pool which large matrices will follow the main table, so that it can allocate them
    /// while the card is busy. They are ordered as they will be needed: the commitments' scratch
    /// space, the main tree's leaves, the aux table without its mask, and the aux tree's leaves.
    fn order_later_matrices(&self) {
        let height = self.rows.length;
        order_scratch(self.gpu, height, COSETS);
        order_leaves(self.gpu, height, COSETS);
        let spilled = self.gpu.plan.spilled_aux_columns();
        Polynomials::order_table(self.gpu, 3 * (AUX_COLUMNS - 1), height, spilled);
        order_leaves(self.gpu, height, COSETS);
    }
}
