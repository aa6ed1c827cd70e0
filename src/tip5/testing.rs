//! Inputs for the unit tests of the CPU's and the GPU's arithmetic.

use super::edges::HALVES;

/// 256 words whose halves lie on the boundaries of any kernel's limbs.
pub(crate) fn all_words() -> Vec<u64> {
    let more = [
        2,
        0x8000,
        0xffff,
        0x1_0000,
        0x3fff_ffff,
        0x4000_0000,
        0xffff_0000,
        0xffff_fffd,
    ];
    let halves = [HALVES, more].concat();
    let with_hi = |hi: &u32| {
        halves
            .iter()
            .map(|lo| u64::from(*hi) << 32 | u64::from(*lo))
            .collect::<Vec<_>>()
    };
    halves.iter().flat_map(with_hi).collect()
}
