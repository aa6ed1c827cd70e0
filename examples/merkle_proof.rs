//! Commits to a table in `twenty-first`'s types, and opens three rows for its verifier.

use tip5_gpu::{Hasher, Options, Table, Wait};
use twenty_first::prelude::{BFieldElement, Tip5};

const WIDTH: usize = 12;

fn main() -> tip5_gpu::Result<()> {
    let hasher = Hasher::open(&Options::new()).wait()?;
    let cells: Vec<_> = (0..WIDTH << 12).map(BFieldElement::from).collect();
    let table = Table::from_rows(&cells, WIDTH)?;
    let tree = hasher.merkle_tree_of_rows(&table).wait()?;

    let proof = tree.inclusion_proof_for_leaf_indices(&[0, 1, 4000])?;
    for (row, leaf) in &proof.indexed_leafs {
        assert_eq!(*leaf, Tip5::hash_varlen(&cells[row * WIDTH..][..WIDTH]));
    }
    let nodes = proof.authentication_structure.len();
    assert!(proof.verify(tree.root()));
    println!("{nodes} nodes prove 3 rows under {}", tree.root().to_hex());
    Ok(())
}
