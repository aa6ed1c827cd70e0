//! The last step: opens the three tables' trees at the 80 points that FRI asked about.
//!
//! FRI has shown that some codeword has a low degree. From the opened rows the verifier computes
//! what the DEEP step's codeword must be at those points, and compares it with FRI's. That ties
//! FRI's result to the committed tables.
//!
//! The tables' values on the domain were never kept. So each opened row is computed again from the
//! coefficients.

use super::context::{Context, array};
use crate::Result;
use crate::dimensions::{AUX_COLUMNS, MAIN_COLUMNS};
use crate::field::{Base, Cubic, cubics};
use crate::polynomials::{Polynomials, Tree, evaluate};
use std::borrow::Borrow;
use triton_vm::proof_item::ProofItem as Item;
use triton_vm::proof_stream::ProofStream;
use triton_vm::table::NUM_QUOTIENT_SEGMENTS as SEGMENTS;

/// Where the aux columns end and the quotient's segments begin, in a row of all the polynomials. It
/// counts base columns, of which a cubic one has three.
const AUX_END: usize = MAIN_COLUMNS + 3 * AUX_COLUMNS;

/// What becomes of the card's memory that a proof has done with: it goes back to the driver, or is
/// kept for a further proof.
#[derive(PartialEq)]
pub(super) enum Leftovers {
    Freed,
    Kept,
}

impl Context<'_> {
    /// Sends the rows at `indices` of the main table, the aux table and the segments, each with the
    /// Merkle nodes that prove them. `table` has the coefficients of all three, in that order, and
    /// so has `trees` their trees. Whatever is passed by value is dropped as soon as it has been
    /// read.
    ///
    /// It fails if the mask or the last segment on the card is not the one that was drawn.
    pub(super) fn open(
        &self,
        table: Vec<impl Borrow<Polynomials>>,
        trees: [impl Borrow<Tree>; 3],
        indices: &[usize],
        stream: &mut ProofStream,
        leftovers: Leftovers,
    ) -> Result<()> {
        let randomness = self.randomness;
        let mut all_siblings = Vec::new();
        for tree in trees {
            let (_, siblings) = tree.borrow().open(self.gpu, indices)?;
            all_siblings.push(siblings);
        }

        if leftovers == Leftovers::Freed {
            self.gpu.stop_keeping_buffers();
        }
        let points = Vec::from_iter(indices.iter().map(|&it| self.domain.point(it)));
        // `evaluate` works in the cubic field. These points and all stored columns are in the base
        // field, so each value is its first coefficient.
        let lifted = Vec::from_iter(points.iter().map(Base::lift));
        let unlifted = |row: &Vec<Cubic>| Vec::from_iter(row.iter().map(|it| it.coefficients[0]));
        let rows = Vec::from_iter(evaluate(self.gpu, table, &lifted)?.iter().map(unlifted));

        let main = Vec::from_iter(rows.iter().map(|row| array(&row[..MAIN_COLUMNS])));
        let aux_of = |row: &Vec<Base>| array(&cubics(&row[MAIN_COLUMNS..AUX_END]));
        let aux: Vec<[Cubic; AUX_COLUMNS]> = rows.iter().map(aux_of).collect();
        let segments_of = |row: &Vec<Base>| array(&cubics(&row[AUX_END..]));
        let segments: Vec<[Cubic; SEGMENTS + 1]> = rows.iter().map(segments_of).collect();
        self.gpu.monitor.on_host();
        randomness.check_mask(points[0], aux[0][AUX_COLUMNS - 1])?;
        randomness.check_last_segment(points[0], segments[0][SEGMENTS])?;

        let items = [
            Item::MasterMainTableRows(main),
            Item::MasterAuxTableRows(aux),
            Item::QuotientSegmentsElements(segments),
        ];
        for (item, siblings) in items.into_iter().zip(all_siblings) {
            stream.enqueue(item);
            stream.enqueue(Item::AuthenticationStructure(siblings));
        }
        Ok(())
    }
}
