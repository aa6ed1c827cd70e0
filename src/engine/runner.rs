//! An entry point that is ready to run, on either kind of device.

use crate::Result;
use crate::batch::{Meter, Output, Request};
use crate::cpu::{CpuKernel, share};
use crate::gpu::{CompiledShader, stream};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(super) enum Runner {
    Cpu(CpuKernel),
    Gpu(Arc<CompiledShader>),
}

impl Runner {
    pub(super) fn kernel_name(&self) -> &'static str {
        match self {
            Self::Cpu(kernel) => kernel.name(),
            Self::Gpu(shader) => shader.kernel.name,
        }
    }

    pub(super) fn shader(&self) -> Option<&CompiledShader> {
        match self {
            Self::Cpu(_) => None,
            Self::Gpu(shader) => Some(shader),
        }
    }

    /// The most words that an item may have on this runner.
    pub(super) fn longest_item(&self, request: &Request<'_>) -> usize {
        match self {
            Self::Cpu(_) => usize::MAX,
            Self::Gpu(shader) => stream::longest_item(shader, request),
        }
    }

    /// The most levels that one request can build above these items, which must not be ragged.
    pub(super) fn most_folds(&self, request: &Request<'_>) -> u32 {
        match self {
            Self::Cpu(_) => share::most_folds(request),
            Self::Gpu(shader) => stream::most_folds(shader, request),
        }
    }

    /// Hashes a batch, which must keep within `longest_item` and `most_folds`.
    pub(super) async fn run(
        &self,
        request: &Request<'_>,
        output: Output<'_>,
        meter: &mut Meter<'_>,
    ) -> Result<()> {
        match self {
            Self::Cpu(kernel) => share::run(*kernel, request, output, meter),
            Self::Gpu(shader) => stream::run(shader, request, output, meter).await,
        }
    }
}
