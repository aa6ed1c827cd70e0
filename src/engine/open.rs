//! The one place that chooses between a GPU and the CPU, and opens it.

use super::choice::{BatchRunners, Untested, first_passing};
use super::last_step::LastStep;
use super::race::{PERMUTATIONS_PER_GUESS, Race, Winner};
use super::router::Router;
use super::self_test::Role;
use super::{Candidate, Engine};
use crate::cpu::CpuKernel;
use crate::gpu::{Gpu, adapter};
use crate::{DeviceChoice, DeviceInfo, Error, Options, Result};
use std::sync::Mutex;

/// Why no GPU was opened.
#[derive(Debug)]
pub enum OpenFailure {
    /// The options select no GPU.
    Absent(Error),
    /// The GPU lacks the kernel that the options name.
    Unsuitable(Error),
    /// The GPU could not be opened, or failed its tests. The fault may be temporary.
    Faulty(Error),
}

impl OpenFailure {
    /// Classifies an error from opening this device.
    fn of(error: Error, device: &DeviceInfo, options: &Options) -> Self {
        match options.kernel.as_deref() {
            Some(name) if !device.kernels.contains(&name) => Self::Unsuitable(error),
            _ => Self::Faulty(error),
        }
    }

    /// Returns the error inside, whichever variant this is.
    pub fn into_error(self) -> Error {
        let (Self::Absent(error) | Self::Unsuitable(error) | Self::Faulty(error)) = self;
        error
    }
}

impl Engine {
    pub(crate) async fn open(options: &Options) -> Result<Self> {
        let names_cpu_kernel = options.kernel.as_deref().is_some_and(CpuKernel::is_name);
        let is_auto = options.device == DeviceChoice::Auto;
        if options.device == DeviceChoice::Cpu || (is_auto && names_cpu_kernel) {
            return Self::on_cpu(options).await;
        }
        let may_take_cpu = is_auto && options.backend.is_none();
        match Self::open_gpu(options).await {
            Ok(engine) => Ok(engine),
            Err(OpenFailure::Absent(_)) if may_take_cpu => Self::on_cpu(options).await,
            // A GPU that fails gives way to the CPU, unless the caller asked for a GPU kernel by
            // name.
            Err(_) if may_take_cpu && options.kernel.is_none() => Self::on_cpu(options).await,
            Err(failure) => Err(failure.into_error()),
        }
    }

    /// Opens the adapter that the options name, or else the first that works.
    pub(crate) async fn open_gpu(options: &Options) -> Result<Self, OpenFailure> {
        match options.device {
            DeviceChoice::Cpu => {
                let cause = "the CPU was chosen, and not a GPU".to_owned();
                Err(OpenFailure::Absent(Error::Unavailable(cause)))
            }
            DeviceChoice::Auto => Self::on_best(options).await,
            DeviceChoice::Index(index) => {
                let adapters = adapter::list(options).await;
                let (adapter, info) =
                    adapter::nth(&adapters, index, options).map_err(OpenFailure::Absent)?;
                let opened = Self::on_adapter(adapter, info, options).await;
                opened.map_err(|error| OpenFailure::of(error, info, options))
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

    /// Opens the first adapter that works. If the options name a kernel, only the first adapter is
    /// tried.
    async fn on_best(options: &Options) -> Result<Self, OpenFailure> {
        let mut adapters = adapter::list(options).await;
        adapters.retain(|(_, info)| info.is_gpu() || !options.names_nothing());
        let mut first_error = None;
        for (adapter, info) in &adapters {
            match Self::on_adapter(adapter, info, options).await {
                Ok(engine) => return Ok(engine),
                Err(error) if options.kernel.is_some() => {
                    return Err(OpenFailure::of(error, info, options));
                }
                Err(error) => {
                    log::warn!("skipping {:?}: {error}", info.name);
                    first_error.get_or_insert(error);
                }
            }
        }
        Err(match first_error {
            Some(error) => OpenFailure::Faulty(error),
            None => OpenFailure::Absent(adapter::none_found(options)),
        })
    }

    async fn on_adapter(
        adapter: &wgpu::Adapter,
        info: &DeviceInfo,
        options: &Options,
    ) -> Result<Self> {
        let gpu = adapter::open(adapter, options).await?;
        Self::on_gpu(gpu, info.clone(), options, options.names_nothing()).await
    }

    /// Chooses the kernels of an open GPU. With `is_routed`, a router may send batches to the CPU.
    pub(super) async fn on_gpu(
        gpu: Gpu,
        info: DeviceInfo,
        options: &Options,
        is_routed: bool,
    ) -> Result<Self> {
        let race = Race::new(Role::Search, &gpu, &info, options);
        let Winner { runner, rate } = race.choose().await?;
        // Batches use the search's kernel. Unless the options named that kernel, the others are
        // fallbacks for it, and those with sixteen threads a hash serve small batches of nonces.
        let mut others = adapter::allowed(gpu.device.features(), &gpu.device.limits(), options);
        others.retain(|other| options.kernel.is_none() && other.name != runner.kernel_name());
        let (fallbacks, for_few_nonces): (Vec<_>, Vec<_>) = others
            .into_iter()
            .partition(|kernel| kernel.threads_per_hash == 1);
        let search_kernel = runner.shader().map(|it| it.kernel);
        let kernels = search_kernel.into_iter().chain(fallbacks);
        let untested = |kernel| Untested::Gpu(gpu.clone(), kernel);

        let cpu_kernels = CpuKernel::all();
        let permutation_rate = rate
            .filter(|_| is_routed)
            .map(|guesses| guesses * PERMUTATIONS_PER_GUESS);
        let router = |rate: f64| Mutex::new(Router::new(rate, cpu_kernels[0].nominal_rate()));
        Ok(Self {
            info,
            batches: BatchRunners::new(
                kernels.map(untested).collect(),
                for_few_nonces.into_iter().map(untested).collect(),
            ),
            search: runner,
            last_step: LastStep::new(options),
            cpu_batches: BatchRunners::on_cpu(&cpu_kernels),
            router: permutation_rate.map(router),
            permutation_rate,
        })
    }

    async fn on_cpu(options: &Options) -> Result<Self> {
        if let Some(backend) = options.backend {
            let cause = format!("the CPU has no {backend} back end");
            return Err(Error::Unavailable(cause));
        }
        let info = CpuKernel::device();
        let name = options.kernel.as_deref();
        let kernels = CpuKernel::named(name);
        if let (Some(name), []) = (name, &kernels[..]) {
            return Err(info.lacks_kernel(name));
        }
        let untested: Vec<_> = kernels.iter().copied().map(Untested::Cpu).collect();
        Ok(Self {
            info,
            search: first_passing(&untested, Role::Search).await??,
            last_step: LastStep::new(options),
            batches: BatchRunners::on_cpu(&kernels),
            cpu_batches: BatchRunners::on_cpu(&kernels),
            router: None,
            permutation_rate: None,
        })
    }
}

/// Tests and times every kernel with every workgroup size on the options' GPU, and refreshes the
/// cache that [`Hasher::open`](crate::Hasher::open) reads. Returns them fastest first.
///
/// If the options name a kernel, only that kernel is timed, and the cache is left alone. If the
/// device is lost or runs out of memory, the call fails, and the timings under way are not stored.
pub async fn tune(options: &Options) -> Result<Vec<Candidate>> {
    let index = match options.device {
        DeviceChoice::Cpu => return Err(Error::Unavailable("the CPU has nothing to tune".into())),
        DeviceChoice::Index(index) => index,
        DeviceChoice::Auto => 0,
    };
    let adapters = adapter::list(options).await;
    let (adapter, info) = adapter::nth(&adapters, index, options)?;
    let gpu = adapter::open(adapter, options).await?;
    let race = |role| Race::new(role, &gpu, info, options).run_all();
    let of_chain = race(Role::Search).await?;
    let of_last_step = race(Role::Siblings).await?;
    Ok(Candidate::all(of_chain, &of_last_step))
}
