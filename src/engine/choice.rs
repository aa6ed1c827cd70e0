//! Choosing a kernel for an entry point: compile it, test it, and fall back to the next.

use super::runner::Runner;
use super::self_test::Role;
use crate::batch::{Request, Task};
use crate::cpu::CpuKernel;
use crate::gpu::{CompiledShader, Gpu};
use crate::kernel::Kernel;
use crate::{Error, Result};
use std::sync::{Arc, OnceLock};

/// Up to this many nonces, a kernel with sixteen threads for each hash ends a batch sooner than a
/// kernel with one.
const FEW_NONCES: usize = 2048;

/// A kernel on a device, not yet compiled or tested.
#[derive(Clone, Debug)]
pub(super) enum Untested {
    Cpu(CpuKernel),
    Gpu(Gpu, Kernel),
}

impl Untested {
    /// Compiles the role's entry point, and runs the role's self-test on the pipeline that is
    /// returned.
    ///
    /// The inner error is the kernel's fault, so another kernel may work. The outer error is the
    /// device's, such as its loss or a lack of memory, and says nothing about any kernel.
    pub(super) async fn test(&self, role: Role) -> Result<Result<Runner>> {
        let test = async {
            let runner = match self {
                Self::Cpu(kernel) => Runner::Cpu(*kernel),
                Self::Gpu(gpu, kernel) => {
                    let shader = CompiledShader::compile(gpu, kernel, role.entry_point()).await?;
                    Runner::Gpu(Arc::new(shader))
                }
            };
            role.test(&runner).await.map(|()| runner)
        };
        self.blame(role, test.await)
    }

    /// Decides whose fault an error is. A refusal or a wrong result is the kernel's: it is logged,
    /// and becomes the inner error. Any other is the device's, and becomes the outer error.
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

/// Tests these kernels in order, and returns the first that passes. If none does, the inner error
/// is the last kernel's fault.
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
    /// The kernels to try, best first.
    kernels: Vec<Untested>,
    /// An error here means that no kernel works. A fault of the device is not kept.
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

    /// Returns the runner, which the first call chooses. Calls that overlap then each compile, and
    /// the result of the first to finish is kept.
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
    /// Takes two lists of kernels, each in the order to try them. `kernels` serve any batch.
    /// `for_few_nonces` put sixteen threads on each nonce, and may be empty.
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

    /// Returns the runner of the entry point that suits a request, and compiles it if need be.
    pub(super) async fn get(&self, request: &Request<'_>) -> Result<&Runner> {
        let first = self.suiting(request);
        match first.get().await {
            // If every kernel for few nonces has just failed, `suiting` now gives the ordinary
            // entry point for nonces.
            Err(_) if first.is_hopeless() => self.suiting(request).get().await,
            outcome => outcome,
        }
    }

    /// Compiles and tests every entry point. The one for few nonces is optional, so it is no error
    /// if none of its kernels works.
    pub(super) async fn warm_up(&self) -> Result<()> {
        self.sponge.get().await?;
        self.nonces.get().await?;
        match self.few_nonces.get().await {
            Err(error) if !self.few_nonces.is_hopeless() => Err(error),
            _ => Ok(()),
        }
    }
}
