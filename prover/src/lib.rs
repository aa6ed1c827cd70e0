//! Triton VM's STARK proofs on any GPU. With the same seed they equal the stock prover's.
//!
//! ```no_run
//! use tip5_prover::triton_vm::prelude::{Claim, NonDeterminism, Program};
//! use tip5_prover::{Prover, Trace, tip5_gpu::Options};
//!
//! let program = Program::from_code("divine 1 dup 0 mul push 49 eq assert halt").unwrap();
//! let claim = Claim::about_program(&program);
//! let trace = Trace::record(&claim, program, NonDeterminism::new([7u64.into()]))?;
//! let proof = Prover::open(&Options::new())?.prove(&trace, |stage| eprintln!("{stage}"))?;
//! # Ok::<(), tip5_prover::Error>(())
//! ```

mod air;
mod error;
mod field;
mod gpu;
mod polynomials;
mod prover;
mod rows;
mod stage;
mod stark;
mod tables;
#[cfg(test)]
mod testing;
mod trace;

pub use error::{Error, Result};
pub use gpu::shader_sources;
pub use prover::Prover;
pub use stage::Stage;
pub use tip5_gpu;
pub use trace::Trace;
pub use triton_vm;
