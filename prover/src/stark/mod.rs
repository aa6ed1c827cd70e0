//! The proof, step by step. It sends what the stock prover sends, in the same order.

mod aux_table;
mod deep;
mod fri;
mod quotient;
mod randomness;
#[cfg(test)]
mod tests;

pub(crate) use randomness::Seed;

use crate::air::{AIR, AUX_COLUMNS, MAIN_COLUMNS, ORIGINAL_MAIN_COLUMNS};
use crate::field::{Base, Coset, Cubic, cubics};
use crate::gpu::{Gpu, View};
use crate::polynomials::{Polynomials, Transform, commit, evaluate};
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
    transform: Transform<'a>,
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

    /// Its values on the trace's rows.
    fn main_table(&self, trace: &Trace) -> Result<Vec<Polynomials>> {
        let table = self.randomness.main_table(self.gpu)?;
        let columns = Polynomials::lows(&table);
        crate::tables::upload(self.gpu, trace, &columns)?;
        let graph = Graph::new();
        let derived = AIR
            .derived_main
            .derived_columns(&graph, &[], self.last_point());
        let [sources, targets] = [
            0..ORIGINAL_MAIN_COLUMNS,
            ORIGINAL_MAIN_COLUMNS..MAIN_COLUMNS,
        ]
        .map(|range| View::select(&columns, range));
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
    let context = Context {
        gpu,
        transform: Transform::new(gpu, rows.length)?,
        rows,
        domain: Coset::subgroup(fri.domain.len()).with_offset(fri.domain.offset()),
        randomness: Randomness::new(seed, stark, rows.length),
    };
    let mut stream = ProofStream::new();
    stream.alter_fiat_shamir_state_with(&trace.claim);
    stream.enqueue(Item::Log2PaddedHeight(trace.log2_height()));
    let commit_to = |table: &[Polynomials], stream: &mut ProofStream| {
        commit(gpu, table, context.domain)
            .inspect(|tree| stream.enqueue(Item::MerkleRoot(tree.root())))
    };

    begin(Stage::MainTable)?;
    let mut table = context.main_table(trace)?;
    let main_groups = table.len();

    begin(Stage::MainCommitment)?;
    context.transform.to_coefficients(&table, rows)?;
    let main_tree = commit_to(&table, &mut stream)?;
    let challenges = Challenges::new(
        stream.sample_scalars(Challenges::SAMPLE_COUNT),
        &trace.claim,
    )
    .challenges;

    begin(Stage::AuxTable)?;
    context.transform.to_values(&table, rows)?;
    table.extend(context.aux_table(&table, &challenges)?);

    begin(Stage::AuxCommitment)?;
    context.transform.to_coefficients(&table, rows)?;
    let aux_tree = commit_to(&table[main_groups..], &mut stream)?;

    begin(Stage::Quotient)?;
    let weights = stream.sample_scalars(MasterAuxTable::NUM_CONSTRAINTS);
    let segments = [context.quotient_segments(&table, &challenges, &weights)?];
    let quotient_tree = commit_to(&segments, &mut stream)?;

    begin(Stage::Deep)?;
    let codeword = context.deep_codeword(&table, &segments, &mut stream)?;

    begin(Stage::Fri)?;
    let indices = fri::prove(gpu, fri, context.domain, codeword, &mut stream)?;

    begin(Stage::Openings)?;
    let points: Vec<Cubic> = indices
        .iter()
        .map(|&it| context.domain.point(it).lift())
        .collect();
    table.extend(segments);
    let unlifted = |row: Vec<Cubic>| Vec::from_iter(row.iter().map(|it| it.coefficients[0]));
    let opened: Vec<_> = evaluate(gpu, &table, &points)?
        .into_iter()
        .map(unlifted)
        .collect();
    let aux_end = MAIN_COLUMNS + 3 * AUX_COLUMNS;
    let main = opened.iter().map(|row| array(&row[..MAIN_COLUMNS]));
    let aux = opened
        .iter()
        .map(|row| array(&cubics(&row[MAIN_COLUMNS..aux_end])));
    let quotient = opened.iter().map(|row| array(&cubics(&row[aux_end..])));
    for (rows, tree) in [
        (Item::MasterMainTableRows(main.collect()), main_tree),
        (Item::MasterAuxTableRows(aux.collect()), aux_tree),
        (
            Item::QuotientSegmentsElements(quotient.collect()),
            quotient_tree,
        ),
    ] {
        stream.enqueue(rows);
        stream.enqueue(Item::AuthenticationStructure(tree.open(gpu, &indices)?.1));
    }
    Ok(stream.into())
}
