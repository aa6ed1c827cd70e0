//! Which device and kernel to use.

use std::fmt;
use std::path::PathBuf;

/// Which device to open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// The first real GPU that works, or else the CPU. A software adapter is slower than the CPU,
    /// so it is considered only if the options name a back end or a GPU kernel.
    ///
    /// If the options name neither, each batch goes to the GPU or to the CPU, whichever is expected
    /// to finish it sooner.
    #[default]
    Auto,
    /// The device at this index in the list that [`devices`](crate::devices) returns.
    Index(usize),
    /// The CPU.
    Cpu,
}

/// A graphics API. The variants are ordered by preference, so the best compares as the least.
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

/// Writes the API's name in lower case.
impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// An optional feature of a GPU that some kernels need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Feature {
    /// 64-bit integers in shaders.
    Int64,
    /// 64-bit floating point in shaders.
    F64,
}

impl Feature {
    pub(crate) fn to_wgpu(self) -> wgpu::Features {
        match self {
            Self::Int64 => wgpu::Features::SHADER_INT64,
            Self::F64 => wgpu::Features::SHADER_F64,
        }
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
    pub(crate) extra: wgpu::Features,
    pub(crate) cache_dir: Option<PathBuf>,
}

impl Options {
    /// The default options, which choose the best device and its fastest kernel.
    pub fn new() -> Self {
        Self {
            device: DeviceChoice::Auto,
            backend: None,
            kernel: None,
            without: wgpu::Features::empty(),
            extra: wgpu::Features::empty(),
            cache_dir: default_cache_dir(),
        }
    }

    /// Chooses the device to open. The default is [`DeviceChoice::Auto`].
    pub fn device(mut self, device: DeviceChoice) -> Self {
        self.device = device;
        self
    }

    /// Considers only the devices that this back end reaches.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Uses the kernel of this name, from [`DeviceInfo::kernels`](crate::DeviceInfo::kernels),
    /// instead of timing the kernels to find the fastest. Kernel names are not stable interface.
    pub fn kernel(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        // `u64-f32` replaced the kernel `u64`. The old name still works, and selects the new
        // kernel.
        self.kernel = Some(if name == "u64" {
            "u64-f32".into()
        } else {
            name
        });
        self
    }

    /// Treats the device as lacking this feature, so that no kernel that needs it is used.
    pub fn without_feature(mut self, feature: Feature) -> Self {
        self.without |= feature.to_wgpu();
        self
    }

    /// Like [`without_feature`](Self::without_feature), but takes wgpu's feature flags.
    #[deprecated(
        since = "0.1.1",
        note = "use `without_feature`, which does not depend on the version of wgpu"
    )]
    pub fn without(mut self, features: wgpu::Features) -> Self {
        self.without |= features;
        self
    }

    /// Also turns on these features when the GPU is opened, for your own use of
    /// [`Hasher::wgpu_device`](crate::Hasher::wgpu_device). Any that the GPU lacks are ignored.
    pub fn with_extra_features(mut self, features: wgpu::Features) -> Self {
        self.extra |= features;
        self
    }

    /// Sets the folder in which kernel timings are kept between runs, or `None` to keep none.
    ///
    /// The default is `tip5-gpu` in `XDG_CACHE_HOME`, or else in the user's cache folder. If the
    /// cache is missing, corrupt or unwritable, the kernels are just timed again.
    pub fn cache_dir(mut self, folder: Option<PathBuf>) -> Self {
        self.cache_dir = folder;
        self
    }

    /// Whether the caller named no device, back end or kernel.
    pub(crate) fn names_nothing(&self) -> bool {
        self.device == DeviceChoice::Auto && self.backend.is_none() && self.kernel.is_none()
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

fn default_cache_dir() -> Option<PathBuf> {
    #[cfg(not(target_family = "wasm"))]
    return std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute())
        .or_else(dirs::cache_dir)
        .map(|folder| folder.join("tip5-gpu"));
    #[cfg(target_family = "wasm")]
    None
}
