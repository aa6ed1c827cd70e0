//! Hashes a table's rows, with progress, and then some inputs of different lengths.

use std::ops::ControlFlow;
use tip5_gpu::{Element, Hasher, Options, Params, Table, Wait};

fn main() -> tip5_gpu::Result<()> {
    let hasher = Hasher::open(&Options::new()).wait()?;
    println!("hashing on {}", hasher.device().name);

    let column = |index: u64| (0..10_000).map(move |row| Element::new(index * row));
    let columns: Vec<Vec<Element>> = (0..25).map(|index| column(index).collect()).collect();
    let watched = hasher.with_progress(|progress| {
        println!("{} of {} permutations", progress.done, progress.total);
        ControlFlow::Continue(())
    });
    let digests = watched.hash_rows(&Table::from_columns(&columns)?).wait()?;
    assert_eq!(
        digests[0],
        Params::NEPTUNE.hash_varlen(&[Element::ZERO; 25])
    );

    let inputs = [&columns[1][..0], &columns[1][..3], &columns[1][..40]];
    let nockchain = hasher.with_params(Params::NOCKCHAIN);
    for digest in nockchain.hash_varlen_many(&inputs).wait()? {
        println!("{digest}");
    }
    Ok(())
}
