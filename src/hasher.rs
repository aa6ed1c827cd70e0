//! The handle that all hashing goes through.

use crate::batch::{Settings, Stages};
use crate::gpu::{Gpu, Pipeline, adapter};
use crate::kernel::Kernel;
use crate::{DeviceChoice, DeviceInfo, Error, Options, Result, tuner};
use std::sync::Arc;

/// The name of the CPU's only kernel.
pub(crate) const CPU_KERNEL: &str = "reference";

/// A GPU with a kernel that has passed its self-test there, or the CPU.
///
/// Clones share the device. On native targets it is `Send + Sync`, and its futures run on any
/// executor or through [`Wait`](crate::Wait).
#[derive(Clone, Debug)]
pub struct Hasher {
    inner: Arc<Inner>,
    pub(crate) settings: Settings,
}

#[derive(Debug)]
struct Inner {
    info: DeviceInfo,
    /// Both are `None` on the CPU.
    engine: Option<Engine>,
    stages: Option<Stages>,
}

/// A kernel on a device.
#[derive(Clone, Debug)]
pub(crate) struct Engine {
    pub(crate) gpu: Gpu,
    pub(crate) kernel: Kernel,
    pub(crate) search: Pipeline,
}

impl Hasher {
    /// Opens a device and picks a kernel.
    ///
    /// The first time on a device, this compiles and times each kernel, which can take seconds.
    /// A kernel that fails to compile or gives a wrong result is skipped with a logged warning.
    pub async fn open(options: &Options) -> Result<Self> {
        let adapters = match options.device {
            DeviceChoice::Cpu => return Self::cpu(options),
            _ => adapter::list(options).await,
        };
        if let DeviceChoice::Index(index) = options.device {
            let (adapter, info) = adapter::nth(&adapters, index, options)?;
            return Self::on(
                adapter::open(adapter, options).await?,
                info.clone(),
                options,
            )
            .await;
        }
        let mut first_error = None;
        for (adapter, info) in &adapters {
            let open = async {
                Self::on(
                    adapter::open(adapter, options).await?,
                    info.clone(),
                    options,
                )
                .await
            };
            match open.await {
                Ok(hasher) => return Ok(hasher),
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
            None => Self::cpu(options),
        }
    }

    /// Uses a device that the caller opened, with whatever features and limits it was given.
    ///
    /// Its error handlers are left alone. The options' device and back end do not apply.
    pub async fn from_device(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        options: &Options,
    ) -> Result<Self> {
        let kernels = adapter::allowed(device.features(), &device.limits(), options);
        let info = DeviceInfo::new(device.adapter_info(), device.features(), &kernels);
        Self::on(Gpu::new(device.clone(), queue.clone())?, info, options).await
    }

    async fn on(gpu: Gpu, info: DeviceInfo, options: &Options) -> Result<Self> {
        let engine = tuner::choose(&gpu, &info, options).await?;
        Ok(Self::new(info, Some(engine), options))
    }

    fn new(info: DeviceInfo, engine: Option<Engine>, options: &Options) -> Self {
        let stages = engine.as_ref().map(|engine| Stages::new(engine, options));
        Self {
            inner: Arc::new(Inner {
                info,
                engine,
                stages,
            }),
            settings: Settings::default(),
        }
    }

    fn cpu(options: &Options) -> Result<Self> {
        let info = DeviceInfo::cpu();
        if let Some(backend) = options.backend {
            return Err(Error::Unavailable(format!(
                "the CPU has no {backend} back end"
            )));
        }
        match &options.kernel {
            Some(name) if name != CPU_KERNEL => Err(tuner::no_such_kernel(name, &info)),
            _ => Ok(Self::new(info, None, options)),
        }
    }

    /// The device in use.
    pub fn device(&self) -> &DeviceInfo {
        &self.inner.info
    }

    /// The name of the kernel in use. Kernel names are not stable interface.
    pub fn kernel(&self) -> &'static str {
        self.engine()
            .map_or(CPU_KERNEL, |engine| engine.kernel.name)
    }

    /// `None` on the CPU.
    pub(crate) fn engine(&self) -> Option<&Engine> {
        self.inner.engine.as_ref()
    }

    /// `None` on the CPU.
    pub(crate) fn stages(&self) -> Option<&Stages> {
        self.inner.stages.as_ref()
    }
}
