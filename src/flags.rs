//! The flags that choose devices and kernels, which every command of `tip5-gpu` and `tip5-prover`
//! takes. This module is not stable interface.

use crate::{Backend, DeviceChoice, DeviceInfo, DeviceKind, Feature, Hasher, Options, Wait};
use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

const DRIVER_ADVICE: &str = if cfg!(target_os = "macos") {
    "Metal comes with macOS, so a virtual machine may be hiding the GPU"
} else if cfg!(windows) {
    "install the graphics driver from AMD, Intel or NVIDIA"
} else {
    "install a Vulkan driver: mesa-vulkan-drivers for AMD and Intel, or NVIDIA's own, and libvulkan1"
};

const ONLY_GL: &str = "only GL reaches a GPU, and it lists one card however many there are";

#[derive(Clone, Copy, Debug, ValueEnum)]
enum BackendName {
    Vulkan,
    Metal,
    Dx12,
    Gl,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum FeatureName {
    Int64,
    F64,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceArgs {
    /// A number or a PCI address from `tip5-gpu devices`, or `cpu`. Where several can work, a list such as 0,2
    #[arg(long, short_alias = 'd', global = true, value_name = "N|cpu", value_delimiter = ',', value_parser = choice)]
    device: Vec<Pick>,
    /// Use only this graphics API
    #[arg(long, global = true, ignore_case = true)]
    backend: Option<BackendName>,
    /// Use this kernel from `tip5-gpu devices`, not the fastest
    #[arg(long, global = true, value_name = "NAME")]
    kernel: Option<String>,
    /// Treat the device as lacking these features
    #[arg(
        long,
        global = true,
        value_name = "FEATURES",
        value_delimiter = ',',
        ignore_case = true
    )]
    without: Vec<FeatureName>,
    /// Fail unless every chosen device is a real GPU, and GL only if --backend names it
    #[arg(long, global = true)]
    require_gpu: bool,
}

/// One value of `--device`.
#[derive(Clone, Debug, PartialEq)]
enum Pick {
    Cpu,
    Index(usize),
    Pci(PciAddress),
}

/// The domain, the bus, the device and the function.
type PciAddress = [u32; 4];

/// Reads `0000:01:00.0` or `01:00.0`, as `lspci` and `nvidia-smi` write them.
fn pci_address(text: &str) -> Option<PciAddress> {
    let number = |part| u32::from_str_radix(part, 16).ok();
    let (rest, function) = text.split_once('.')?;
    match rest.split(':').map(number).collect::<Option<Vec<_>>>()?[..] {
        [bus, device] => Some([0, bus, device, number(function)?]),
        [domain, bus, device] => Some([domain, bus, device, number(function)?]),
        _ => None,
    }
}

/// Parses one value of `--device`.
fn choice(text: &str) -> Result<Pick, &'static str> {
    let text = text.trim();
    if text.eq_ignore_ascii_case("cpu") {
        return Ok(Pick::Cpu);
    }
    if let Ok(index) = text.parse() {
        return Ok(Pick::Index(index));
    }
    pci_address(text)
        .map(Pick::Pci)
        .ok_or("expected a number or a PCI address from `tip5-gpu devices`, or `cpu`")
}

/// Finds the card at a PCI address. `devices` is ordered best first, so this gives the entry of the
/// best back end that reaches the card.
fn at_address(devices: &[DeviceInfo], address: PciAddress) -> Result<&DeviceInfo> {
    let [domain, bus, device, function] = address;
    let found = devices
        .iter()
        .find(|it| pci_address(&it.pci_bus_id) == Some(address));
    found.with_context(|| {
        format!(
            "no device is at {domain:04x}:{bus:02x}:{device:02x}.{function:x}; `tip5-gpu devices` lists them"
        )
    })
}

/// A device's short name in logs and tables: `#` and its index, or `cpu`.
pub fn label(device: &DeviceInfo) -> String {
    device.label()
}

impl DeviceArgs {
    /// The options for `--backend`, `--kernel` and `--without`. They do not apply `--device`.
    pub fn options(&self) -> Options {
        let mut options = Options::new();
        if let Some(backend) = self.backend {
            options = options.backend(match backend {
                BackendName::Vulkan => Backend::Vulkan,
                BackendName::Metal => Backend::Metal,
                BackendName::Dx12 => Backend::Dx12,
                BackendName::Gl => Backend::Gl,
            });
        }
        if let Some(kernel) = &self.kernel {
            options = options.kernel(kernel);
        }
        for feature in &self.without {
            options = options.without_feature(match feature {
                FeatureName::Int64 => Feature::Int64,
                FeatureName::F64 => Feature::F64,
            });
        }
        options
    }

    /// Whether `--device` was given.
    pub fn names_devices(&self) -> bool {
        !self.device.is_empty()
    }

    /// Whether `--device` names the CPU alone.
    pub fn names_cpu(&self) -> bool {
        self.device == [Pick::Cpu]
    }

    /// Whether `--require-gpu` was given.
    pub fn requires_gpu(&self) -> bool {
        self.require_gpu
    }

    /// Whether `--kernel` was given.
    pub fn names_kernel(&self) -> bool {
        self.kernel.is_some()
    }

    /// The options for a command that uses one device. Fails if `--device` names several.
    pub fn one(&self) -> Result<Options> {
        match self.device[..] {
            [] => Ok(self.options()),
            [Pick::Cpu] => Ok(self.options().device(DeviceChoice::Cpu)),
            [Pick::Index(index)] => Ok(self.options().device(DeviceChoice::Index(index))),
            [Pick::Pci(_)] => Ok(self.options_for(&self.listed()?[0])),
            _ => bail!(
                "this command uses one device, and --device names {}",
                self.device.len()
            ),
        }
    }

    /// Opens one device, and logs which device and kernel are in use.
    pub fn open(&self) -> Result<Hasher> {
        let hasher = Hasher::open(&self.one()?).wait()?;
        log::info!(
            "using {} with kernel {}",
            describe(hasher.device()),
            hasher.kernel()
        );
        self.advise_unless_chosen(hasher.device().kind);
        Ok(hasher)
    }

    /// The devices that the flags select: all of them if there is no `--device`.
    pub fn listed(&self) -> Result<Vec<DeviceInfo>> {
        // A CPU kernel's name is enough to choose the CPU.
        if self.device.is_empty()
            && self.kernel.is_some()
            && let Ok(cpu) = self.cpu()
        {
            return Ok(vec![cpu]);
        }
        let all = match (&self.device[..], self.backend) {
            ([Pick::Cpu], None) => Vec::new(),
            _ => crate::devices(&self.options()).wait(),
        };
        if let (Some(backend), []) = (self.backend, &all[..]) {
            bail!("no {backend:?} device was found; is its driver installed?");
        }
        if self.device.is_empty() {
            return Ok(all);
        }
        let mut listed = Vec::new();
        for pick in &self.device {
            let device = match *pick {
                Pick::Index(index) => match all.get(index) {
                    Some(info) => info.clone(),
                    None => bail!(
                        "there is no device {index}: `tip5-gpu devices` lists {}",
                        all.len()
                    ),
                },
                Pick::Pci(address) => at_address(&all, address)?.clone(),
                Pick::Cpu => self.cpu()?,
            };
            ensure!(!listed.contains(&device), "--device names a device twice");
            listed.push(device);
        }
        Ok(listed)
    }

    /// The options that open a device which [`listed`](Self::listed) returned.
    pub fn options_for(&self, device: &DeviceInfo) -> Options {
        self.options()
            .device(device.index.map_or(DeviceChoice::Cpu, DeviceChoice::Index))
    }

    /// The kernel that `--kernel` names, or else all of the device's kernels.
    pub fn kernels<'a>(&'a self, device: &DeviceInfo) -> Vec<&'a str> {
        self.kernel
            .as_deref()
            .map_or(device.kernels.clone(), |name| vec![name])
    }

    /// Whether no flag names a device, a back end or a kernel.
    pub fn names_nothing(&self) -> bool {
        self.device.is_empty() && self.backend.is_none() && self.kernel.is_none()
    }

    /// The devices that `--device` names, or else one entry for each card. If there is no card this
    /// gives the best software adapter, and if there is no adapter at all, the CPU.
    pub fn cards(&self) -> Result<Vec<DeviceInfo>> {
        let mut devices = self.listed()?;
        if self.device.is_empty() {
            devices = crate::cards(&devices);
        }
        if devices.is_empty() {
            devices.push(self.cpu()?);
        }
        Ok(devices)
    }

    /// The devices to mine on. The CPU is faster than a software adapter, so a software adapter is
    /// taken only if a flag asks for it.
    pub fn miners(&self) -> Result<Vec<DeviceInfo>> {
        let mut devices = self.cards()?;
        if self.names_nothing() && !devices[0].is_gpu() {
            devices = vec![self.cpu()?];
        }
        self.advise_unless_chosen(devices[0].kind);
        if self.has_fallen_back_to_gl(&devices[0]) {
            log::warn!("{ONLY_GL}: {DRIVER_ADVICE}");
        }
        Ok(devices)
    }

    fn has_fallen_back_to_gl(&self, device: &DeviceInfo) -> bool {
        device.is_gpu() && device.backend == Some(Backend::Gl) && self.backend.is_none()
    }

    /// With `--require-gpu`, fails unless every chosen device is a real GPU. A GPU that only GL
    /// reaches counts only if `--backend` names GL.
    pub fn check_gpu(&self) -> Result<()> {
        if !self.require_gpu {
            return Ok(());
        }
        for device in &self.cards()? {
            let name = describe(device);
            ensure!(
                device.is_gpu(),
                "--require-gpu: {name} is no real GPU; {DRIVER_ADVICE}"
            );
            ensure!(
                !self.has_fallen_back_to_gl(device),
                "--require-gpu: {ONLY_GL}; {DRIVER_ADVICE}"
            );
        }
        Ok(())
    }

    /// Describes the CPU as a device. Fails if the flags name a back end, or a kernel that the CPU
    /// lacks.
    pub fn cpu(&self) -> Result<DeviceInfo> {
        let cpu = Hasher::open(&self.options().device(DeviceChoice::Cpu)).wait()?;
        Ok(cpu.device().clone())
    }

    /// Logs a warning if a device of this kind is no GPU, unless the flags asked for the device.
    pub fn advise_unless_chosen(&self, kind: DeviceKind) {
        if self.device.is_empty() && !(kind == DeviceKind::Cpu && self.kernel.is_some()) {
            advise(kind);
        }
    }
}

/// A device's name and back end, safe to print.
pub fn describe(device: &DeviceInfo) -> String {
    let name = device.name.replace(char::is_control, " ");
    device
        .backend
        .map_or(name.clone(), |backend| format!("{name} ({backend})"))
}

/// Logs a warning, with advice on drivers, if the best device that was found is no GPU.
pub fn advise(best: DeviceKind) {
    let stand_in = match best {
        DeviceKind::Software => "a software adapter on the CPU",
        DeviceKind::Cpu => "the CPU",
        _ => return,
    };
    log::warn!(
        "no usable GPU was found, so {stand_in} stands in. If there is one, {DRIVER_ADVICE}"
    );
}

/// Stops Mesa from printing errors about Wayland on a machine with no desktop session.
///
/// With no `XDG_RUNTIME_DIR`, Mesa prints an error each time that it looks for a Wayland display,
/// unless the display has a full path. So this sets `WAYLAND_DISPLAY` to one. `XDG_RUNTIME_DIR`
/// stays unset, as some builds of Mesa keep files there and crash if they cannot.
///
/// # Safety
///
/// It may set an environment variable, so the process must have no other thread.
pub unsafe fn quieten_mesa() {
    let is_unset = |name: &str| std::env::var_os(name).is_none_or(|it| it.is_empty());
    if cfg!(target_os = "linux") && is_unset("XDG_RUNTIME_DIR") {
        // SAFETY: the caller promises that no other thread can read the environment.
        unsafe { std::env::set_var("WAYLAND_DISPLAY", "/dev/null") };
    }
}

#[test]
fn a_card_is_found_by_its_address_however_that_is_written() {
    let cpu = Hasher::open(&Options::new().device(DeviceChoice::Cpu))
        .wait()
        .unwrap();
    let cards = ["0000:01:00.0", "0000:0a:00.0"].map(|address| {
        let mut card = cpu.device().clone();
        card.pci_bus_id = address.to_owned();
        card
    });
    for text in ["0a:00.0", "0000:0a:00.0", " 00000000:0A:00.0"] {
        let Ok(Pick::Pci(address)) = choice(text) else {
            panic!("{text}");
        };
        assert_eq!(at_address(&cards, address).unwrap(), &cards[1]);
    }
    assert!(at_address(&cards, [1, 10, 0, 0]).is_err() && choice("0a:00").is_err());
}
