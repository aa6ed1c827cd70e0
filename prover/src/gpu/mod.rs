//! Everything that calls wgpu.

mod budget;
mod dock;
mod matrix;
pub(crate) mod params;
mod pool;
mod queue;
mod shaders;
mod transfer;

pub(crate) use budget::{Budget, driver_budget};
pub(crate) use dock::Dock;
pub(crate) use matrix::{Matrix, View};
pub(crate) use pool::Place;
pub(crate) use queue::{Faults, ProofGpu};
pub use shaders::shader_sources;
pub(crate) use shaders::{Pipelines, ProverShader};
