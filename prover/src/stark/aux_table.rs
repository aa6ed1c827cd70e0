//! Fills the auxiliary (aux) table, a chunk of rows at a time.
//!
//! A constraint sees only a row and the next. So the main table alone cannot show, say, that the
//! RAM table lists the same accesses as the processor made. The aux table's 49 original columns
//! show such things. Each is a running product, sum or evaluation over the rows, with the
//! verifier's challenges mixed in. The last row's constraints compare their final values, which
//! agree for unequal lists only by a negligible chance.
//!
//! That chance is about a list's length over the size of the challenges' field. So the challenges,
//! and with them these columns, are in the cubic field of about 2^192 elements.
//!
//! Another 41 columns are derived from those, to keep the constraints' degree at four. The last of
//! the 91 columns is the mask (see `randomness`). `air/recurrences.rs` finds the formula of each
//! original column, and explains *waves*, *factors* and *terms*.

use super::context::Context;
use crate::Result;
use crate::air::{AIR, aux_slot, recurrences};
use crate::dimensions::{AUX_COLUMNS, MAIN_COLUMNS, ORIGINAL_AUX_COLUMNS};
use crate::field::{Cubic, limbs};
use crate::polynomials::Polynomials;
use crate::rows::{Graph, Points, Tape, TapeOutput, Workspace};

/// The first slot of the workspace after those of the main and aux columns. The factors and terms
/// of the wave at hand are stored from here on.
const FIRST_STEP: usize = aux_slot(AUX_COLUMNS);

impl Context<'_> {
    /// Takes the main table, and returns the aux table with the mask as its last group. Both hold
    /// values on the trace's rows.
    pub(super) fn aux_table(
        &self,
        main: &[Polynomials],
        challenges: &[Cubic],
    ) -> Result<Vec<Polynomials>> {
        let mut table = self.constrained_columns(main, challenges)?;
        table.push(self.randomness.mask(self.gpu)?);
        Ok(table)
    }

    /// The aux columns that constraints read, which is all but the mask.
    fn constrained_columns(
        &self,
        main: &[Polynomials],
        challenges: &[Cubic],
    ) -> Result<Vec<Polynomials>> {
        let table = self.randomness.aux_table(self.gpu)?;
        let sources = Polynomials::lows(main);
        let targets = Polynomials::lows(&table);

        // Each wave has a tape that computes its factors and terms. One more tape computes the
        // derived columns.
        let graph = Graph::new();
        let waves = recurrences::waves(&graph, challenges);
        let compile = |wave: &recurrences::Wave<'_>| {
            Tape::compile(
                &TapeOutput::all(&wave.steps, FIRST_STEP, true),
                FIRST_STEP + 3 * wave.steps.len(),
            )
        };
        let tapes: Vec<Tape> = waves.iter().map(compile).collect();
        let derived = AIR
            .derived_aux
            .derived_columns(&graph, challenges, self.last_point());
        let derived = Tape::compile(
            &TapeOutput::all(&derived, aux_slot(ORIGINAL_AUX_COLUMNS), true),
            FIRST_STEP,
        );

        let slots = tapes
            .iter()
            .map(|tape| tape.slots)
            .fold(derived.slots, usize::max);
        let workspace = Workspace::new(self.gpu, slots, self.rows.length)?;
        let mut scans = Vec::new();
        for (wave, tape) in waves.iter().zip(&tapes) {
            let slots: Vec<_> = wave.columns.iter().map(|&it| aux_slot(it) as u64).collect();
            scans.push((workspace.upload(tape)?, self.gpu.list(&slots)?));
        }
        let derived = workspace.upload(&derived)?;

        // A scan takes its first row from the row after the workspace's chunk, where the scan of
        // the previous chunk ended. The first chunk has no such row, so the host computes the aux
        // table's first row and puts it there.
        let main_row = self
            .gpu
            .download(&Vec::from_iter(sources.iter().map(|it| it.rows(0, 1))))?;
        let aux_row = limbs(&recurrences::first_row(&main_row, challenges));
        let start = workspace
            .slots(MAIN_COLUMNS, aux_row.len())
            .rows(workspace.rows, 1);
        self.gpu.upload(&aux_row, &[start])?;

        for first_row in (0..self.rows.length).step_by(workspace.rows) {
            workspace.load(&sources, first_row);
            for (steps, columns) in &scans {
                workspace.run(steps, Points::Unused, first_row);
                workspace.scan(columns, FIRST_STEP);
            }
            workspace.run(&derived, Points::Of(self.rows), first_row);
            workspace.store(MAIN_COLUMNS, &targets, first_row);
        }
        Ok(table)
    }
}
