//! Everything that calls wgpu.

mod dock;
mod matrix;
mod queue;
mod shaders;
mod transfer;

pub(crate) use dock::Dock;
pub(crate) use matrix::{Matrix, View};
pub(crate) use queue::{Gpu, Job};
pub use shaders::shader_sources;
pub(crate) use shaders::{Pipelines, Shader};
