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
use crate::gpu::{ProofGpu, View};
use crate::polynomials::{Polynomials, Tree, commit, order_leaves, order_scratch};
use crate::rows::{Graph, Points, map_rows};
use crate::{Error, Result, Stage, Trace};
use openings::Leftovers;
use randomness::Randomness;
use triton_vm::challenges::Challenges;
use triton_vm::fri::Fri;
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
    gpu: &'a ProofGpu,
    /// The points of the trace's rows, and those of the commitments' leaves.
    rows: Coset,
    domain: Coset,
    randomness: &'a Randomness,
}

impl<'a> Context<'a> {
    fn new(gpu: &'a ProofGpu, fri: Fri, randomness: &'a Randomness) -> Self {
        Self {
            gpu,
            rows: rows_of(fri),
            domain: Coset::subgroup(fri.domain.len()).with_offset(fri.domain.offset()),
            randomness,
        }
    }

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

fn rows_of(fri: Fri) -> Coset {
    Coset::subgroup(fri.domain.len() / COSETS)
}

/// Is told of each stage as it begins.
pub(crate) type StageListener<'a> = &'a mut dyn FnMut(Stage);

fn begin(stage: Stage, gpu: &ProofGpu, listener: StageListener<'_>) -> Result<()> {
    gpu.finish()?;
    listener(stage);
    Ok(())
}

/// The first three quarters of a proof's work, up to the last randomness that a prover draws.
pub(crate) struct Commitments {
    fri: Fri,
    randomness: Randomness,
    /// The coefficients of the main table, the aux table and the mask. The last group has those of
    /// the quotient's segments.
    table: Vec<Polynomials>,
    /// Those of the main table and the aux table.
    trees: [Tree; 2],
    /// What has been sent so far.
    stream: ProofStream,
}

/// A proof that lacks only its openings.
struct Queried {
    stream: ProofStream,
    quotient_tree: Tree,
    indices: Vec<usize>,
}

impl Commitments {
    pub(crate) fn new(
        gpu: &ProofGpu,
        trace: &Trace,
        seed: Seed,
        listener: StageListener<'_>,
    ) -> Result<Self> {
        let stark = Stark::default();
        let fri = stark.fri(1 << trace.log2_height()).map_err(Error::gpu)?;
        let randomness = Randomness::new(seed, stark, rows_of(fri));
        let context = Context::new(gpu, fri, &randomness);
        let Context { rows, domain, .. } = context;
        let mut stream = ProofStream::new();
        stream.alter_fiat_shamir_state_with(&trace.claim);
        stream.enqueue(Item::Log2PaddedHeight(trace.log2_height()));

        begin(Stage::MainTable, gpu, listener)?;
        let mut table = context.main_table(trace)?;
        let main_groups = table.len();

        begin(Stage::MainCommitment, gpu, listener)?;
        let main_tree = rayon::in_place_scope(|scope| {
            scope.spawn(|_| randomness.draw_mask_ahead());
            commit(gpu, &table, Some(rows), domain)
        })?;
        stream.enqueue(Item::MerkleRoot(main_tree.root()));
        let samples = stream.sample_scalars(Challenges::SAMPLE_COUNT);
        let challenges = Challenges::new(samples, &trace.claim).challenges;

        begin(Stage::AuxTable, gpu, listener)?;
        table.extend(context.aux_table(&table, &challenges)?);

        begin(Stage::AuxCommitment, gpu, listener)?;
        let aux_tree = commit(gpu, &table[main_groups..], Some(rows), domain)?;
        stream.enqueue(Item::MerkleRoot(aux_tree.root()));

        // From the end of this step on, the tables hold coefficients.
        begin(Stage::Quotient, gpu, listener)?;
        order_leaves(gpu, rows.length, COSETS);
        let weights = stream.sample_scalars(MasterAuxTable::NUM_CONSTRAINTS);
        table.push(context.quotient_segments(&table, &challenges, &weights)?);
        Ok(Self {
            fri,
            randomness,
            table,
            trees: [main_tree, aux_tree],
            stream,
        })
    }

    /// A proof whose randomisers were all on the card. It has not been verified yet. The card's
    /// memory goes back to the driver during the last stage.
    pub(crate) fn into_proof(self, gpu: &ProofGpu, listener: StageListener<'_>) -> Result<Proof> {
        let mut queried = self.query(gpu, listener)?;
        let [main_tree, aux_tree] = self.trees;
        Context::new(gpu, self.fri, &self.randomness).open(
            self.table,
            [main_tree, aux_tree, queried.quotient_tree],
            &queried.indices,
            &mut queried.stream,
            Leftovers::Freed,
        )?;
        Ok(queried.stream.into())
    }

    /// The same proof, but everything stays on the card for another.
    pub(crate) fn proof(&self, gpu: &ProofGpu, listener: StageListener<'_>) -> Result<Proof> {
        let mut queried = self.query(gpu, listener)?;
        let [main_tree, aux_tree] = &self.trees;
        Context::new(gpu, self.fri, &self.randomness).open(
            Vec::from_iter(&self.table),
            [main_tree, aux_tree, &queried.quotient_tree],
            &queried.indices,
            &mut queried.stream,
            Leftovers::Kept,
        )?;
        Ok(queried.stream.into())
    }

    /// Draws the quotient's extra segment anew, so that the next proof is another honest one.
    ///
    /// That proof opens the same tables at other rows. The randomisers hide only the rows of one
    /// proof, so two such proofs reveal some of the trace. After an error, this is of no more use.
    pub(crate) fn redraw(&mut self, gpu: &ProofGpu, seed: Seed) -> Result<()> {
        self.randomness.redraw_last_segment(seed);
        let segments = self.table.last().expect("the segments are the last group");
        Context::new(gpu, self.fri, &self.randomness).randomise_again(segments)
    }

    /// The stages from the quotient's commitment to the start of the openings.
    fn query(&self, gpu: &ProofGpu, listener: StageListener<'_>) -> Result<Queried> {
        let context = Context::new(gpu, self.fri, &self.randomness);
        let (table, segments) = self.table.split_at(self.table.len() - 1);
        let mut stream = self.stream.clone();
        let quotient_tree = commit(gpu, segments, None, context.domain)?;
        stream.enqueue(Item::MerkleRoot(quotient_tree.root()));

        begin(Stage::Deep, gpu, listener)?;
        let codeword = context.deep_codeword(table, segments, &mut stream)?;

        begin(Stage::Fri, gpu, listener)?;
        let indices = fri::prove(gpu, self.fri, context.domain, codeword, &mut stream)?;

        begin(Stage::Openings, gpu, listener)?;
        let without_mask = &table[..table.len() - 1];
        self.randomness.check_columns(gpu, without_mask)?;
        Ok(Queried {
            stream,
            quotient_tree,
            indices,
        })
    }
}
