//! Everything that gives work to wgpu: adapters, pipelines, submissions and waiting for them.
//!
//! Searches, streamed batches and jobs on the caller's buffers all go through a `Queue`. Each
//! dispatch gets a *ticket* and writes a *receipt*, by which the host checks that it ran. The
//! receipt holds the result of one item that the host chose, the *probe*.
//!
//! Everything here is async and runs in a browser, except `poller` and `release`, which only native
//! targets need.

pub(crate) mod adapter;
#[cfg(test)]
mod arithmetic_tests;
mod buffers;
mod compiled_shader;
mod context;
mod fault;
#[cfg(test)]
mod layout_tests;
mod mapping;
#[cfg(test)]
mod metal_tests;
mod pass;
mod pipeline;
mod plan;
#[cfg(not(target_family = "wasm"))]
mod poller;
mod queue;
mod receipt;
#[cfg(not(target_family = "wasm"))]
mod release;
mod resident;
mod search;
mod slot;
mod span;
pub(crate) mod stream;
#[cfg(test)]
pub(crate) mod testing;
mod upload;

pub use buffers::BufferTable;
pub(crate) use buffers::{checked, checked_output};
pub(crate) use compiled_shader::CompiledShader;
pub(crate) use context::Gpu;
pub(crate) use plan::Planner;
pub use resident::BufferJob;
pub(crate) use search::GpuSearch;
#[cfg(not(target_family = "wasm"))]
pub use {
    fault::{classify, loss_behind_panic},
    pipeline::compile_trusted,
    release::note_thread,
};
