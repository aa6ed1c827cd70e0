//! The MDS matrix as the three shorter convolutions that `shaders/mds/split.wgsl` derives.
//!
//! `CYCLIC` and `NEGACYCLIC` are the two of length four. The one of length eight is four 4 × 4
//! blocks. Karatsuba's method computes it with three: `BOTH`, `FIRST` and `SECOND`.

use crate::tip5::constants::MDS_COLUMN;

/// A 4 × 4 block of a convolution, in quarters: entry (i, j) is `block[3 + i − j] / 4`.
pub(super) type Block = [i64; 7];

pub(super) const CYCLIC: Block = block([1, 1, 1, 1]);
pub(super) const NEGACYCLIC: Block = block([1, -1, 1, -1]);
pub(super) const BOTH: Block = block([2, 0, -2, 0]);
pub(super) const FIRST: Block = block([-2, -2, 2, 2]);
pub(super) const SECOND: Block = block([-2, 2, 2, -2]);

/// The block whose diagonal d sums `weights[k]` times entry d + 4k of the matrix's column.
const fn block(weights: [i64; 4]) -> Block {
    let mut block = [0; 7];
    let mut n = 0;
    while n < 28 {
        let diagonal = n / 4;
        let k = n % 4;
        block[diagonal] += weights[k] * MDS_COLUMN[(13 + diagonal + 4 * k) % 16] as i64;
        n += 1;
    }
    block
}
