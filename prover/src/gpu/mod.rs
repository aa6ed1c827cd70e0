//! Buffers, dispatches and transfers: everything that gives work to wgpu.
//!
//! The *card* is the GPU with its own memory, and the *host* is the CPU with its memory. A *word*
//! is the 64 bits of one base field element. A matrix is *spilled* if it lies in the host's memory,
//! for want of room on the card. A *submission* is a batch of commands that the card is given at
//! once.

mod allocation;
mod call;
mod copy;
mod dock;
#[cfg(test)]
mod layout_tests;
mod matrix;
pub(crate) mod opcodes;
pub(crate) mod params;
mod pool;
mod queue;
mod shaders;
mod transfer;

pub(crate) use call::{NttDirection, ShaderCall};
pub(crate) use dock::Dock;
pub(crate) use matrix::{Matrix, View};
pub(crate) use pool::Place;
pub(crate) use queue::{Faults, ProofGpu};
pub(crate) use shaders::Pipelines;
pub use shaders::shader_sources;
