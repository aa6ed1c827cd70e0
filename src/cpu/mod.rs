//! Tip5 on the CPU, with one hash in each element of a SIMD vector, on all of rayon's threads.

// Where no vector kernel exists, its code is still compiled but has no caller.
#![cfg_attr(
    not(any(target_arch = "x86_64", target_arch = "aarch64")),
    allow(unused)
)]

mod bundle;
mod hashes;
#[macro_use]
mod kernel;
mod limbs;
mod mds;
mod scalar;
pub(crate) mod search;
pub(crate) mod share;
#[cfg(test)]
mod tests;
mod vector;

pub(crate) use kernel::CpuKernel;
