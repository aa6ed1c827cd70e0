//! The proof, step by step. It sends the same items as the stock prover, `triton_vm::prove`, in the
//! same order. `docs/prover.md` introduces the terms.
//!
//! # What is proved
//!
//! A run of a program is written as tables of N rows. The run is valid if the constraints, which
//! are polynomials in the cells of a row and the next, are zero on the rows that they apply to. Row
//! i is given the point ωⁱ, where ω has order N, and each column becomes a polynomial through its
//! cells.
//!
//! | Step | The prover sends | Which shows, or fixes |
//! |---|---|---|
//! | `main_table` | A Merkle root | The run itself, before any challenge is known |
//! | `aux_table` | A Merkle root | Running sums and products, which tie the tables together |
//! | `quotient` | A Merkle root | A polynomial that exists only if the constraints hold |
//! | `deep` | Values at a random point | That the quotient is that of these tables |
//! | `fri` | Roots, and some leaves | That those values come from polynomials of low degree |
//! | `openings` | 80 rows of each tree | That FRI's input was made from the committed rows |
//!
//! No verifier takes part. Each of its random choices is a hash of the claim and of what has been
//! sent before, which the `ProofStream` computes (the Fiat-Shamir transform). So the order of
//! sending and sampling is part of the proof's format.
//!
//! # The sizes
//!
//! They all follow from `Stark::default()`, which asks for 160 bits of conjectured security with an
//! expansion factor of 4.
//!
//! - FRI makes 80 queries, as each is conjectured to give log₂ 4 = 2 bits.
//! - Each column gets 105 random coefficients (see `randomness`), so its degree is below N + 105.
//! - FRI's bound on the degree is a power of two, and the least one with room for that is 2N.
//! - The *domain*, on which all polynomials are committed to, has 4 · 2N = 8N points.
//! - A constraint multiplies at most four cells, so the quotient's degree is a little over 4N. It
//!   is cut into four *segments* that are each within the bound, and a random fifth hides them.
//!
//! The domain is the subgroup of order 8N times 7, which generates the field's multiplicative
//! group. So it has no row's point. An opened row is then never a row of the trace, and the
//! quotient's divisors are never zero on the domain.

mod aux_table;
mod context;
mod deep;
mod fri;
mod main_table;
mod openings;
mod quotient;
mod randomness;
#[cfg(test)]
mod tests;

pub(crate) use randomness::Seed;

use crate::gpu::ProofGpu;
use crate::polynomials::{Polynomials, Tree, commit, order_leaves};
use crate::{Error, Result, Stage, Trace};
use context::{COSETS, Context, rows_of};
use openings::Leftovers;
use randomness::Randomness;
use triton_vm::challenges::Challenges;
use triton_vm::fri::Fri;
use triton_vm::prelude::{Proof, Stark};
use triton_vm::proof_item::ProofItem as Item;
use triton_vm::proof_stream::ProofStream;
use triton_vm::table::master_table::MasterAuxTable;

/// A callback that is told of each stage as the stage begins.
pub(crate) type StageListener<'a> = &'a mut dyn FnMut(Stage);

/// Waits for the GPU's work so far, and then announces the stage. Without the wait, work that is
/// still queued would be timed as part of the next stage.
fn begin(stage: Stage, gpu: &ProofGpu, listener: StageListener<'_>) -> Result<()> {
    gpu.finish()?;
    listener(stage);
    Ok(())
}

/// A proof in the making, after about three quarters of its work. The main and aux tables are
/// committed to, and the quotient's segments are computed.
///
/// The segments hold the last randomness that a prover draws. So this is the latest state from
/// which different proofs can follow: see [`Self::redraw`].
pub(crate) struct Commitments {
    fri: Fri,
    randomness: Randomness,
    /// The coefficients of every polynomial, in groups of columns. The main table's groups come
    /// first, then the aux table's, then one for the mask, and last one for the quotient's
    /// segments.
    table: Vec<Polynomials>,
    /// The Merkle trees of the main table and the aux table.
    trees: [Tree; 2],
    /// What has been sent so far.
    stream: ProofStream,
}

/// A proof that lacks only its openings, as FRI has made its queries.
struct Queried {
    stream: ProofStream,
    quotient_tree: Tree,
    /// The points of the domain that FRI asked about. Each tree must be opened at them.
    indices: Vec<usize>,
}

impl Commitments {
    /// Runs the stages from the main table to the quotient's segments. All of the proof's
    /// randomness comes from `seed`.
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
        // The claim is hashed but not sent, as the verifier has it. Every challenge then depends on
        // it, so the proof is of no use for another claim.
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
        // The aux table's arguments are sound only for challenges that the prover could not know
        // when it chose the main table. So they are sampled after its root.
        let samples = stream.sample_scalars(Challenges::SAMPLE_COUNT);
        let challenges = Challenges::new(samples, &trace.claim).challenges;

        begin(Stage::AuxTable, gpu, listener)?;
        table.extend(context.aux_table(&table, &challenges)?);

        begin(Stage::AuxCommitment, gpu, listener)?;
        let aux_tree = commit(gpu, &table[main_groups..], Some(rows), domain)?;
        stream.enqueue(Item::MerkleRoot(aux_tree.root()));

        // Until this step the tables hold values on the rows. After it they hold coefficients.
        begin(Stage::Quotient, gpu, listener)?;
        order_leaves(gpu, rows.length, COSETS);
        // One random weight for each of the 611 constraints joins them in a single quotient. The
        // tables are fixed by now, so one constraint's error cannot be made to cancel another's.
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

    /// Finishes the proof, and gives the card's memory back to the driver during the last stage.
    ///
    /// It fails unless every randomiser is found on the card. The proof has not been verified yet.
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

    /// Makes the same proof as [`Self::into_proof`], but keeps everything on the card, so that
    /// another proof can follow a [`Self::redraw`].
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
    /// The quotient's root changes, and so does every later challenge. The next proof therefore
    /// opens the same tables at other rows. A column's 105 random coefficients hide the 80 rows of
    /// one proof, but not the 160 of two, so two such proofs reveal some of the trace.
    ///
    /// After an error the segments may be half changed, and `self` must not be used again.
    pub(crate) fn redraw(&mut self, gpu: &ProofGpu, seed: Seed) -> Result<()> {
        self.randomness.redraw_last_segment(seed);
        let segments = self.table.last().expect("the segments are the last group");
        Context::new(gpu, self.fri, &self.randomness).randomise_again(segments)
    }

    /// Commits to the quotient's segments, runs the DEEP step and FRI, and checks the columns'
    /// randomisers. It works on a copy of the stream, so it can run again after a redraw.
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
