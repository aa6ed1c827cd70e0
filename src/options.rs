//! Which device and kernel to use.

use std::fmt;
use std::path::PathBuf;

/// Which device to open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// The first that works: a real GPU, else a software adapter, else the CPU.
    #[default]
    Auto,
    /// This entry of [`devices`](crate::devices).
    Index(usize),
    /// The CPU.
    Cpu,
}

/// A graphics API. They are ordered best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Backend {
    /// Vulkan.
    Vulkan,
    /// Metal.
    Metal,
    /// Direct3D 12.
    Dx12,
    /// A browser's WebGPU.
    WebGpu,
    /// OpenGL or OpenGL ES.
    Gl,
}

impl Backend {
    pub(crate) fn to_wgpu(self) -> wgpu::Backends {
        match self {
            Self::Vulkan => wgpu::Backends::VULKAN,
            Self::Metal => wgpu::Backends::METAL,
            Self::Dx12 => wgpu::Backends::DX12,
            Self::WebGpu => wgpu::Backends::BROWSER_WEBGPU,
            Self::Gl => wgpu::Backends::GL,
        }
    }

    pub(crate) fn from_wgpu(backend: wgpu::Backend) -> Option<Self> {
        let all = [
            Self::Vulkan,
            Self::Metal,
            Self::Dx12,
            Self::WebGpu,
            Self::Gl,
        ];
        all.into_iter()
            .find(|ours| ours.to_wgpu() == backend.into())
    }
}

/// Its name in lower case, as `--backend` takes it.
impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// How to open a [`Hasher`](crate::Hasher). A choice that cannot be met is an error.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) device: DeviceChoice,
    pub(crate) backend: Option<Backend>,
    pub(crate) kernel: Option<String>,
    pub(crate) without: wgpu::Features,
    pub(crate) cache_dir: Option<PathBuf>,
}

impl Options {
    /// The best device and its fastest kernel.
    pub fn new() -> Self {
        Self {
            device: DeviceChoice::Auto,
            backend: None,
            kernel: None,
            without: wgpu::Features::empty(),
            cache_dir: crate::tuner::cache::default_dir(),
        }
    }

    /// Opens this device.
    pub fn device(mut self, device: DeviceChoice) -> Self {
        self.device = device;
        self
    }

    /// Looks only at this back end.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Uses this one of [`DeviceInfo::kernels`](crate::DeviceInfo::kernels), with no timing.
    /// Kernel names are not stable interface.
    pub fn kernel(mut self, name: impl Into<String>) -> Self {
        self.kernel = Some(name.into());
        self
    }

    /// Treats the device as lacking these features, such as `SHADER_INT64` and `SHADER_F64`.
    pub fn without(mut self, features: wgpu::Features) -> Self {
        self.without |= features;
        self
    }

    /// Keeps kernel timings in this folder, or nowhere. The default is `tip5-gpu` in the user's
    /// cache folder. A missing, corrupt or unwritable cache only costs a new timing.
    pub fn cache_dir(mut self, folder: Option<PathBuf>) -> Self {
        self.cache_dir = folder;
        self
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
