//! An entry point that is ready to run, on either kind of device.

use crate::Result;
use crate::batch::{Meter, Output, Request};
use crate::cpu::{CpuKernel, share};
use crate::gpu::{Stage, stream};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(super) enum Runner {
    Cpu(CpuKernel),
    Gpu(Arc<Stage>),
}

impl Runner {
    pub(super) fn kernel_name(&self) -> &'static str {
        match self {
            Self::Cpu(kernel) => kernel.name(),
            Self::Gpu(stage) => stage.kernel.name,
        }
    }

    pub(super) fn stage(&self) -> Option<&Stage> {
        match self {
            Self::Cpu(_) => None,
            Self::Gpu(stage) => Some(stage),
        }
    }

    /// The most words of an item.
    pub(super) fn longest_item(&self, request: &Request<'_>) -> usize {
        match self {
            Self::Cpu(_) => usize::MAX,
            Self::Gpu(stage) => stream::longest_item(stage, request),
        }
    }

    /// The most levels to build above these items, which are not ragged.
    pub(super) fn most_folds(&self, request: &Request<'_>) -> u32 {
        match self {
            Self::Cpu(_) => share::most_folds(request),
            Self::Gpu(stage) => stream::most_folds(stage, request),
        }
    }

    /// Hashes a batch within those two limits.
    pub(super) async fn run(
        &self,
        request: &Request<'_>,
        output: Output<'_>,
        meter: &mut Meter<'_>,
    ) -> Result<()> {
        match self {
            Self::Cpu(kernel) => share::run(*kernel, request, output, meter),
            Self::Gpu(stage) => stream::run(stage, request, output, meter).await,
        }
    }
}
