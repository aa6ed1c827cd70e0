//! Triton VM's STARK proofs on any GPU. With the same seed they equal those of the stock prover,
//! which is the one in the `triton-vm` crate.
//!
//! To use the GPU wherever it is faster, call [`prove`] in place of `triton_vm::prove`:
//!
//! ```no_run
//! use tip5_prover::triton_vm::prelude::{Claim, NonDeterminism, Program, Stark};
//!
//! let program = Program::from_code("divine 1 dup 0 mul push 49 eq assert halt").unwrap();
//! let claim = Claim::about_program(&program);
//! let secrets = NonDeterminism::new([7u64.into()]);
//! let proof = tip5_prover::prove(Stark::default(), &claim, program, secrets)?;
//! # Ok::<(), tip5_prover::triton_vm::error::ProvingError>(())
//! ```
//!
//! A [`ManagedProver`] adds progress, cancelling, a memory limit and a choice of [`Fallback`].
//! Both are built on [`Prover`], which proves on one GPU and never falls back to the CPU.
//!
//! The library sets no allocator and never prints. It is not built for the browser.

mod air;
mod dimensions;
mod error;
mod field;
mod further;
mod gpu;
mod job;
mod managed;
mod memory;
mod monitor;
mod polynomials;
mod prover;
mod rows;
mod safeguards;
mod self_test;
mod stage;
mod stark;
mod stock;
mod tables;
#[cfg(test)]
mod testing;
mod trace;

pub use error::{Error, Result};
pub use gpu::shader_sources;
pub use job::Job;
pub use managed::{Activity, Fallback, ManagedProver, Progress, prove, serve_as_worker};
#[doc(hidden)]
pub use managed::{Footprint, OUT_OF_MEMORY_EXIT_CODE, Survey};
pub use prover::Prover;
pub use stage::Stage;
pub use tip5_gpu;
pub use trace::Trace;
pub use triton_vm;
