//! The one place that chooses between a GPU and the CPU, and opens it.

use super::choice::{BatchRunners, Untested, first_passing};
use super::race::{PERMUTATIONS_PER_GUESS, Race, Winner};
use super::router::Router;
use super::self_test::Role;
use super::{Candidate, Engine};
use crate::cpu::CpuKernel;
use crate::gpu::{Gpu, adapter};
use crate::{DeviceChoice, DeviceInfo, Error, Options, Result};
use std::sync::Mutex;

impl Engine {
    pub(crate) async fn open(options: &Options) -> Result<Self> {
        let names_cpu_kernel = options.kernel.as_deref().is_some_and(CpuKernel::is_name);
        match options.device {
            DeviceChoice::Cpu => Self::on_cpu(options).await,
            DeviceChoice::Auto if names_cpu_kernel => Self::on_cpu(options).await,
            DeviceChoice::Auto => Self::on_best(options).await,
            DeviceChoice::Index(index) => {
                let adapters = adapter::list(options).await;
                let (adapter, info) = adapter::nth(&adapters, index, options)?;
                Self::on_adapter(adapter, info, options).await
            }
        }
    }

    pub(crate) async fn on_callers_device(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        options: &Options,
    ) -> Result<Self> {
        let kernels = adapter::allowed(device.features(), &device.limits(), options);
        let info = adapter::describe(device.adapter_info(), device.features(), &kernels);
        let gpu = Gpu::new(device.clone(), queue.clone())?;
        Self::on_gpu(gpu, info, options, false).await
    }

    /// The first adapter that works, or else the CPU.
    async fn on_best(options: &Options) -> Result<Self> {
        let mut adapters = adapter::list(options).await;
        adapters.retain(|(_, info)| info.is_gpu() || !options.names_nothing());
        let mut first_error = None;
        for (adapter, info) in &adapters {
            match Self::on_adapter(adapter, info, options).await {
                Ok(engine) => return Ok(engine),
                // A named kernel is no reason to settle for a slower device.
                Err(error) if options.kernel.is_some() => return Err(error),
                Err(error) => {
                    log::warn!("skipping {:?}: {error}", info.name);
                    first_error.get_or_insert(error);
                }
            }
        }
        match options.backend {
            Some(_) => Err(first_error.unwrap_or_else(|| adapter::none_found(options))),
            None => Self::on_cpu(options).await,
        }
    }

    async fn on_adapter(
        adapter: &wgpu::Adapter,
        info: &DeviceInfo,
        options: &Options,
    ) -> Result<Self> {
        let gpu = adapter::open(adapter, options).await?;
        Self::on_gpu(gpu, info.clone(), options, options.names_nothing()).await
    }

    pub(super) async fn on_gpu(
        gpu: Gpu,
        info: DeviceInfo,
        options: &Options,
        is_routed: bool,
    ) -> Result<Self> {
        let Winner { runner, rate } = Race::new(&gpu, &info, options).choose().await?;
        // Batches use the search's kernel. Unless it was named, the others may stand in for it.
        let mut others = adapter::allowed(gpu.device.features(), &gpu.device.limits(), options);
        others.retain(|other| options.kernel.is_none() && other.name != runner.kernel_name());
        let (others, shared): (Vec<_>, Vec<_>) =
            (others.into_iter()).partition(|kernel| kernel.threads_per_hash == 1);
        let kernels = runner.stage().map(|it| it.kernel).into_iter().chain(others);
        let untested = |kernel| Untested::Gpu(gpu.clone(), kernel);

        let cpu_kernels = CpuKernel::all();
        let router = |rate: f64| {
            let cpu_rate = cpu_kernels[0].nominal_rate();
            Mutex::new(Router::new(rate * PERMUTATIONS_PER_GUESS, cpu_rate))
        };
        Ok(Self {
            info,
            batches: BatchRunners::new(
                kernels.map(untested).collect(),
                shared.into_iter().map(untested).collect(),
            ),
            search: runner,
            cpu_batches: BatchRunners::on_cpu(&cpu_kernels),
            router: rate.filter(|_| is_routed).map(router),
        })
    }

    async fn on_cpu(options: &Options) -> Result<Self> {
        if let Some(backend) = options.backend {
            let cause = format!("the CPU has no {backend} back end");
            return Err(Error::Unavailable(cause));
        }
        let (info, name) = (CpuKernel::device(), options.kernel.as_deref());
        let kernels = CpuKernel::named(name);
        if let (Some(name), []) = (name, &kernels[..]) {
            return Err(info.lacks_kernel(name));
        }
        let untested: Vec<_> = kernels.iter().copied().map(Untested::Cpu).collect();
        Ok(Self {
            info,
            search: first_passing(&untested, Role::Search).await??,
            batches: BatchRunners::on_cpu(&kernels),
            cpu_batches: BatchRunners::on_cpu(&kernels),
            router: None,
        })
    }
}

/// Tests and times every kernel with every workgroup size on the options' GPU, and refreshes the
/// cache that [`Hasher::open`](crate::Hasher::open) reads. Returns them fastest first.
///
/// If the options name a kernel, only it is timed and the cache is left alone. So it is if
/// the device is lost or runs out of memory, which is an error.
pub async fn tune(options: &Options) -> Result<Vec<Candidate>> {
    let index = match options.device {
        DeviceChoice::Cpu => return Err(Error::Unavailable("the CPU has nothing to tune".into())),
        DeviceChoice::Index(index) => index,
        DeviceChoice::Auto => 0,
    };
    let adapters = adapter::list(options).await;
    let (adapter, info) = adapter::nth(&adapters, index, options)?;
    let gpu = adapter::open(adapter, options).await?;
    Race::new(&gpu, info, options).run_all().await
}
