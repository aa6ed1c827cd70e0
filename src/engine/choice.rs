//! Choosing a kernel for an entry point: compile it, test it, and fall back to the next.

use super::runner::Runner;
use super::self_test::Role;
use crate::batch::{Request, Task};
use crate::cpu::CpuKernel;
use crate::gpu::{Gpu, Stage};
use crate::kernel::Kernel;
use crate::{Error, Result};
use std::sync::{Arc, OnceLock};

/// The most nonces for which sixteen threads a hash end sooner than one.
const FEW_NONCES: usize = 2048;

/// A kernel on a device, not yet compiled or tested.
#[derive(Clone, Debug)]
pub(super) enum Untested {
    Cpu(CpuKernel),
    Gpu(Gpu, Kernel),
}

impl Untested {
    /// Compiles the role's entry point, and tests that very pipeline.
    ///
    /// The inner error is the kernel's fault, so another may do. The outer one is the device's,
    /// such as its loss or a lack of memory, and says nothing about any kernel.
    pub(super) async fn test(&self, role: Role) -> Result<Result<Runner>> {
        let test = async {
            let runner = match self {
                Self::Cpu(kernel) => Runner::Cpu(*kernel),
                Self::Gpu(gpu, kernel) => {
                    let stage = Stage::compile(gpu, kernel, role.entry_point()).await?;
                    Runner::Gpu(Arc::new(stage))
                }
            };
            role.test(&runner).await.map(|()| runner)
        };
        self.blame(role, test.await)
    }

    /// Sorts an error into the kernel's and the device's, as `test` does, and logs the first kind.
    pub(super) fn blame<T>(&self, role: Role, outcome: Result<T>) -> Result<Result<T>> {
        let Err(error @ (Error::Refused(_) | Error::WrongResult(_))) = outcome else {
            return outcome.map(Ok);
        };
        let (name, device) = match self {
            Self::Cpu(kernel) => (kernel.name(), "CPU".into()),
            Self::Gpu(gpu, kernel) => (kernel.name, gpu.device.adapter_info().name),
        };
        let entry_point = role.entry_point().name;
        log::warn!("skipping kernel {name} for the {entry_point} on {device:?}: {error}");
        Ok(Err(error))
    }
}

/// The first of these kernels that passes, or else the last one's fault as the inner error.
pub(super) async fn first_passing(kernels: &[Untested], role: Role) -> Result<Result<Runner>> {
    let mut outcome = Err(Error::Unavailable("no kernel is allowed".into()));
    for kernel in kernels {
        outcome = kernel.test(role).await?;
        if outcome.is_ok() {
            break;
        }
    }
    Ok(outcome)
}

/// An entry point whose kernel is chosen when it is first needed.
#[derive(Debug)]
pub(super) struct LazyRunner {
    role: Role,
    /// Best first.
    kernels: Vec<Untested>,
    chosen: OnceLock<Result<Runner>>,
}

impl LazyRunner {
    pub(super) fn new(role: Role, kernels: Vec<Untested>) -> Self {
        Self {
            role,
            kernels,
            chosen: OnceLock::new(),
        }
    }

    /// Calls that race here each compile, and the first to end is kept.
    pub(super) async fn get(&self) -> Result<&Runner> {
        let chosen = match self.chosen.get() {
            Some(chosen) => chosen,
            None => {
                let outcome = first_passing(&self.kernels, self.role).await?;
                self.chosen.get_or_init(|| outcome)
            }
        };
        chosen.as_ref().map_err(Error::clone)
    }

    pub(super) fn is_chosen(&self) -> bool {
        self.chosen.get().is_some()
    }

    /// Whether every kernel has failed, or there is none.
    pub(super) fn is_hopeless(&self) -> bool {
        self.kernels.is_empty() || matches!(self.chosen.get(), Some(Err(_)))
    }
}

/// A device's entry points for batches.
#[derive(Debug)]
pub(super) struct BatchRunners {
    pub(super) sponge: LazyRunner,
    nonces: LazyRunner,
    few_nonces: LazyRunner,
}

impl BatchRunners {
    /// Takes kernels in the order to try them: those for any batch, and those that put sixteen
    /// threads on a nonce.
    pub(super) fn new(kernels: Vec<Untested>, for_few_nonces: Vec<Untested>) -> Self {
        Self {
            sponge: LazyRunner::new(Role::Sponge, kernels.clone()),
            nonces: LazyRunner::new(Role::Nonces, kernels),
            few_nonces: LazyRunner::new(Role::Nonces, for_few_nonces),
        }
    }

    pub(super) fn on_cpu(kernels: &[CpuKernel]) -> Self {
        Self::new(
            kernels.iter().copied().map(Untested::Cpu).collect(),
            Vec::new(),
        )
    }

    /// The entry point that suits a request.
    pub(super) fn suiting(&self, request: &Request<'_>) -> &LazyRunner {
        let is_few = request.range.len() <= FEW_NONCES && !self.few_nonces.is_hopeless();
        match request.task {
            Task::Nonce(_) if is_few => &self.few_nonces,
            Task::Nonce(_) => &self.nonces,
            _ => &self.sponge,
        }
    }

    pub(super) async fn get(&self, request: &Request<'_>) -> Result<&Runner> {
        let first = self.suiting(request);
        match first.get().await {
            // If the kernels for few nonces have just failed, this is another entry point.
            Err(_) if first.is_hopeless() => self.suiting(request).get().await,
            outcome => outcome,
        }
    }

    pub(super) async fn warm_up(&self) -> Result<()> {
        self.sponge.get().await?;
        self.nonces.get().await?;
        match self.few_nonces.get().await {
            Err(error) if !self.few_nonces.is_hopeless() => Err(error),
            _ => Ok(()),
        }
    }
}
