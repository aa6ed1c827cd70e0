//! The last step: the committed rows that FRI's indices ask for.

use super::{Context, array};
use crate::Result;
use crate::air::{AUX_COLUMNS, MAIN_COLUMNS};
use crate::field::{Base, Cubic, cubics};
use crate::polynomials::{Polynomials, Tree, evaluate};
use std::borrow::Borrow;
use triton_vm::proof_item::ProofItem as Item;
use triton_vm::proof_stream::ProofStream;
use triton_vm::table::NUM_QUOTIENT_SEGMENTS as SEGMENTS;

/// Where the quotient's segments begin in a row of all the polynomials.
const AUX_END: usize = MAIN_COLUMNS + 3 * AUX_COLUMNS;

/// What becomes of the card's memory that a proof has done with.
#[derive(PartialEq)]
pub(super) enum Leftovers {
    Freed,
    Kept,
}

impl Context<'_> {
    /// `table` has the main columns, the aux columns and the segments, and each has a tree.
    /// It fails if the mask or the last segment is not as it was drawn.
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
