//! Fills the aux table, a chunk of rows at a time.

use super::Context;
use crate::Result;
use crate::air::{AIR, AUX_COLUMNS, MAIN_COLUMNS, ORIGINAL_AUX_COLUMNS, aux_slot, recurrences};
use crate::field::{Cubic, limbs};
use crate::polynomials::Polynomials;
use crate::rows::{Graph, Points, Tape, TapeOutput, Workspace};

/// A wave's factors and terms follow the columns in the workspace.
const FIRST_STEP: usize = aux_slot(AUX_COLUMNS);

impl Context<'_> {
    /// Takes and returns values on the trace's rows.
    pub(super) fn aux_table(
        &self,
        main: &[Polynomials],
        challenges: &[Cubic],
    ) -> Result<Vec<Polynomials>> {
        let mut table = self.constrained_columns(main, challenges)?;
        table.push(self.randomness.mask(self.gpu)?);
        Ok(table)
    }

    fn constrained_columns(
        &self,
        main: &[Polynomials],
        challenges: &[Cubic],
    ) -> Result<Vec<Polynomials>> {
        let table = self.randomness.aux_table(self.gpu)?;
        let (sources, targets) = (Polynomials::lows(main), Polynomials::lows(&table));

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

        // A scan starts from the row after the chunk before.
        let main_row = self
            .gpu
            .download(&Vec::from_iter(sources.iter().map(|it| it.rows(0, 1))))?;
        let first_row = limbs(&recurrences::first_row(&main_row, challenges));
        let start = workspace
            .slots(MAIN_COLUMNS, first_row.len())
            .rows(workspace.rows, 1);
        self.gpu.upload(&first_row, &[start])?;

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
