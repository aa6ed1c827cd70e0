//! The proof, step by step. It sends what the stock prover sends, in the same order.

mod aux_table;
mod deep;
mod fri;
mod openings;
mod quotient;
mod randomness;
#[cfg(test)]
mod tests;

pub(crate) use randomness::Seed;

use crate::air::{AIR, AUX_COLUMNS, MAIN_COLUMNS, ORIGINAL_MAIN_COLUMNS};
use crate::field::{Base, Coset};
use crate::gpu::{Gpu, View};
use crate::polynomials::{Polynomials, commit, order_leaves, order_scratch};
use crate::rows::{Graph, Points, map_rows};
use crate::{Error, Result, Stage, Trace};
use randomness::Randomness;
use triton_vm::challenges::Challenges;
use triton_vm::prelude::{Proof, Stark};
use triton_vm::proof_item::ProofItem as Item;
use triton_vm::proof_stream::ProofStream;
use triton_vm::table::master_table::MasterAuxTable;

/// The domain of the commitments is this many cosets of the trace's.
const COSETS: usize = 8;
/// Shorter tables are padded to this height, which leaves room for the randomisers.
pub(crate) const LEAST_HEIGHT: usize = 512;

/// What every step works with.
struct Context<'a> {
    gpu: &'a Gpu,
    /// The points of the trace's rows, and those of the commitments' leaves.
    rows: Coset,
    domain: Coset,
    randomness: Randomness,
}

impl Context<'_> {
    fn coset(&self, index: usize) -> Coset {
        self.domain.part(index, COSETS)
    }

    fn last_point(&self) -> Base {
        self.rows.point(self.rows.length - 1)
    }

    /// The large ones that follow the main table, in the order in which they are needed.
    fn order_later_matrices(&self) {
        let height = self.rows.length;
        order_scratch(self.gpu, height, COSETS);
        order_leaves(self.gpu, height, COSETS);
        let spilled = self.gpu.plan.spilled_aux_columns();
        Polynomials::order_table(self.gpu, 3 * (AUX_COLUMNS - 1), height, spilled);
        order_leaves(self.gpu, height, COSETS);
    }

    /// Its values on the trace's rows.
    fn main_table(&self, trace: &Trace) -> Result<Vec<Polynomials>> {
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
}

fn array<T: Copy, const N: usize>(row: &[T]) -> [T; N] {
    row.try_into().expect("a row has the width of its table")
}

/// A proof whose randomisers were all on the card. It has not been verified yet.
pub(crate) fn prove(
    gpu: &Gpu,
    trace: &Trace,
    seed: Seed,
    begin: &mut dyn FnMut(Stage),
) -> Result<Proof> {
    let mut begin = |stage| gpu.finish().map(|()| begin(stage));
    let stark = Stark::default();
    let fri = stark.fri(1 << trace.log2_height()).map_err(Error::gpu)?;
    let rows = Coset::subgroup(fri.domain.len() / COSETS);
    let domain = Coset::subgroup(fri.domain.len()).with_offset(fri.domain.offset());
    let context = Context {
        gpu,
        rows,
        domain,
        randomness: Randomness::new(seed, stark, rows),
    };
    let mut stream = ProofStream::new();
    stream.alter_fiat_shamir_state_with(&trace.claim);
    stream.enqueue(Item::Log2PaddedHeight(trace.log2_height()));

    begin(Stage::MainTable)?;
    let mut table = context.main_table(trace)?;
    let main_groups = table.len();

    begin(Stage::MainCommitment)?;
    let main_tree = rayon::in_place_scope(|scope| {
        scope.spawn(|_| context.randomness.draw_mask_ahead());
        commit(gpu, &table, Some(rows), domain)
    })?;
    stream.enqueue(Item::MerkleRoot(main_tree.root()));
    let samples = stream.sample_scalars(Challenges::SAMPLE_COUNT);
    let challenges = Challenges::new(samples, &trace.claim).challenges;

    begin(Stage::AuxTable)?;
    table.extend(context.aux_table(&table, &challenges)?);

    begin(Stage::AuxCommitment)?;
    let aux_tree = commit(gpu, &table[main_groups..], Some(rows), domain)?;
    stream.enqueue(Item::MerkleRoot(aux_tree.root()));

    // From the end of this step on, the tables hold coefficients.
    begin(Stage::Quotient)?;
    order_leaves(gpu, rows.length, COSETS);
    let weights = stream.sample_scalars(MasterAuxTable::NUM_CONSTRAINTS);
    let segments = [context.quotient_segments(&table, &challenges, &weights)?];
    let quotient_tree = commit(gpu, &segments, None, domain)?;
    stream.enqueue(Item::MerkleRoot(quotient_tree.root()));

    begin(Stage::Deep)?;
    let codeword = context.deep_codeword(&table, &segments, &mut stream)?;

    begin(Stage::Fri)?;
    let indices = fri::prove(gpu, fri, domain, codeword, &mut stream)?;

    begin(Stage::Openings)?;
    table.extend(segments);
    let trees = [main_tree, aux_tree, quotient_tree];
    context.open(table, trees, &indices, &mut stream)?;
    Ok(stream.into())
}
