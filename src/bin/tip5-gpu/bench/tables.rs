//! The batches that `bench` times, from host memory to host memory: their inputs, and the calls
//! that hash them with a hasher and with `twenty-first`.

use rayon::prelude::*;
use tip5_gpu::{Hasher, Table, Wait};
use twenty_first::prelude::{BFieldElement, Digest, MerkleTree, Tip5};

/// The elements of a row. With its padding that is eleven permutations.
pub const WIDTH: usize = 100;

/// A batch's input. Its contents are arbitrary samples, since their values do not change its cost.
pub enum Input {
    /// A row-major table, to a digest for each row.
    Rows(Vec<BFieldElement>),
    /// Leaves, to their Merkle root.
    Leaves(Vec<Digest>),
}

fn sample(index: usize) -> BFieldElement {
    BFieldElement::new((index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

pub fn cells(count: usize) -> Vec<BFieldElement> {
    (0..count).into_par_iter().map(sample).collect()
}

pub fn digests(count: usize) -> Vec<Digest> {
    let digest = |index: usize| Digest(std::array::from_fn(|lane| sample(5 * index + lane)));
    (0..count).into_par_iter().map(digest).collect()
}

impl Input {
    /// The result for the first `count` rows or leaves.
    pub fn ours(&self, hasher: &Hasher, count: usize) -> tip5_gpu::Result<Vec<Digest>> {
        match self {
            Self::Rows(cells) => {
                let table = Table::from_rows(&cells[..count * WIDTH], WIDTH)?;
                hasher.hash_rows(&table).wait()
            }
            Self::Leaves(leaves) => Ok(vec![hasher.merkle_root(&leaves[..count]).wait()?]),
        }
    }

    /// The same result as `ours`, from `twenty-first` on all cores. It uses that crate's batch
    /// calls, which use AVX-512.
    pub fn peer(&self, count: usize) -> Vec<Digest> {
        match self {
            Self::Rows(cells) => {
                const GROUP: usize = 16;
                let mut digests = Vec::new();
                digests.par_extend(rayon::iter::repeat_n(Digest::default(), count));
                let groups = digests
                    .par_chunks_mut(GROUP)
                    .zip(cells.par_chunks(GROUP * WIDTH));
                groups.for_each(|(digests, cells)| {
                    let rows: Vec<_> = cells.chunks(WIDTH).take(digests.len()).collect();
                    digests.copy_from_slice(&Tip5::hash_varlen_many(&rows));
                });
                digests
            }
            Self::Leaves(leaves) => Vec::from_iter(MerkleTree::par_frugal_root(&leaves[..count])),
        }
    }
}
