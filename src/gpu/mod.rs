//! The only place that calls wgpu: adapters, pipelines, submissions and waiting for them.
//!
//! Everything here is async and runs in a browser. `poller` is the one native addition.

pub(crate) mod adapter;
mod context;
pub(crate) mod pass;
mod pipeline;
#[cfg(not(target_family = "wasm"))]
mod poller;
pub(crate) mod searcher;
pub(crate) mod staging;
#[cfg(test)]
pub(crate) mod testing;

pub(crate) use context::{Gpu, Mapping};
pub(crate) use pipeline::Pipeline;
