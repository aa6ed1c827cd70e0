//! Descriptions of devices: what is known about a GPU, or the CPU, before it is opened.

use crate::error::quoted;
use crate::{Backend, Error, Feature};
use wgpu::{DeviceType, Features};

/// What kind of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics card.
    Discrete,
    /// Any other real GPU: integrated, virtual, or of a kind that its driver does not tell.
    Integrated,
    /// A driver that runs shaders on the CPU, such as Mesa's lavapipe.
    Software,
    /// The CPU, with no driver.
    Cpu,
}

/// A device, as [`devices`](crate::devices) lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The device's position in the list, for [`DeviceChoice::Index`](crate::DeviceChoice::Index).
    /// `None` for the CPU and for a device that the caller opened.
    pub index: Option<usize>,
    /// The name that the driver reports.
    pub name: String,
    /// The graphics API through which the device is used. `None` for the CPU.
    pub backend: Option<Backend>,
    /// What kind of processor the device is.
    pub kind: DeviceKind,
    /// The driver's name and version.
    pub driver: String,
    /// The PCI vendor id, or 0.
    pub vendor_id: u32,
    /// The PCI device id, or 0.
    pub device_id: u32,
    /// The PCI address, such as `0000:01:00.0`, or empty.
    pub pci_bus_id: String,
    /// The optional features that the device offers, as wgpu's flags. See also [`has`](Self::has).
    pub features: Features,
    /// The names of the kernels that the device's features and limits allow. A kernel is one
    /// implementation of Tip5. The names are not stable interface.
    pub kernels: Vec<&'static str>,
}

impl DeviceInfo {
    /// The device's short name in logs and tables: `#` and its index, or `cpu`.
    #[cfg(any(feature = "flags", all(feature = "miner", not(target_family = "wasm"))))]
    pub(crate) fn label(&self) -> String {
        self.index
            .map_or("cpu".to_owned(), |index| format!("#{index}"))
    }

    pub(crate) fn cpu(kernels: Vec<&'static str>) -> Self {
        Self {
            index: None,
            name: "CPU".into(),
            backend: None,
            kind: DeviceKind::Cpu,
            driver: String::new(),
            vendor_id: 0,
            device_id: 0,
            pci_bus_id: String::new(),
            features: Features::empty(),
            kernels,
        }
    }

    pub(crate) fn new(
        info: wgpu::AdapterInfo,
        features: Features,
        kernels: Vec<&'static str>,
    ) -> Self {
        Self {
            index: None,
            features,
            backend: Backend::from_wgpu(info.backend),
            kind: match info.device_type {
                DeviceType::DiscreteGpu => DeviceKind::Discrete,
                DeviceType::Cpu => DeviceKind::Software,
                _ => DeviceKind::Integrated,
            },
            name: info.name,
            driver: format!("{} {}", info.driver, info.driver_info)
                .trim()
                .into(),
            vendor_id: info.vendor,
            device_id: info.device,
            pci_bus_id: info.device_pci_bus_id,
            kernels,
        }
    }

    /// Whether the device is GPU hardware, as opposed to a software adapter or the CPU.
    pub fn is_gpu(&self) -> bool {
        matches!(self.kind, DeviceKind::Discrete | DeviceKind::Integrated)
    }

    /// Whether the device offers this optional feature.
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(feature.to_wgpu())
    }

    /// Whether the driver is Mesa's Dozen, which implements Vulkan on top of DX12. It lists DX12's
    /// cards a second time, as Vulkan devices.
    pub(crate) fn is_layered(&self) -> bool {
        self.name.starts_with("Microsoft Direct3D12")
    }

    /// The error for asking this device for a kernel that is not among its `kernels`.
    pub(crate) fn lacks_kernel(&self, name: &str) -> Error {
        Error::Unavailable(format!(
            "{:?} has no kernel {} with these features; it has: {}",
            self.name,
            quoted(name),
            self.kernels.join(", ")
        ))
    }
}

/// Picks one entry for each real GPU from a [`devices`](crate::devices) list. If the list has no
/// real GPU, returns only its best software adapter.
///
/// The list has a card once for each back end that reaches it. Identical cards can share every id,
/// so entries cannot be matched across back ends. This therefore takes all the cards of the best
/// back end, and none of any other.
pub fn cards(devices: &[DeviceInfo]) -> Vec<DeviceInfo> {
    let Some(best) = devices.first() else {
        return Vec::new();
    };
    let mut cards = vec![best.clone()];
    for device in &devices[1..] {
        // Two Vulkan drivers may list the same card. The two entries then have the same PCI address
        // or, if either has no address, the same vendor and device ids.
        let is_repeat = |card: &DeviceInfo| {
            let is_same = match card.pci_bus_id.is_empty() || device.pci_bus_id.is_empty() {
                true => (card.vendor_id, card.device_id) == (device.vendor_id, device.device_id),
                false => card.pci_bus_id == device.pci_bus_id,
            };
            is_same && card.driver != device.driver
        };
        if device.is_gpu() && device.backend == best.backend && !cards.iter().any(is_repeat) {
            cards.push(device.clone());
        }
    }
    cards
}

#[test]
fn cards_keeps_twins_and_drops_other_views_of_them() {
    let device = |backend, kind, bus: &str, driver: &str| DeviceInfo {
        backend: Some(backend),
        kind,
        pci_bus_id: bus.into(),
        driver: driver.into(),
        ..DeviceInfo::cpu(Vec::new())
    };
    let list = [
        device(Backend::Vulkan, DeviceKind::Discrete, "1", "radv"),
        device(Backend::Vulkan, DeviceKind::Discrete, "2", "radv"),
        device(Backend::Vulkan, DeviceKind::Discrete, "1", "amdvlk"),
        device(Backend::Vulkan, DeviceKind::Discrete, "", "Dozen"),
        device(Backend::Dx12, DeviceKind::Discrete, "1", "amd"),
        device(Backend::Dx12, DeviceKind::Discrete, "1", "amd"),
        device(Backend::Vulkan, DeviceKind::Software, "", "lavapipe"),
        device(Backend::Gl, DeviceKind::Software, "", "llvmpipe"),
    ];
    assert_eq!(cards(&list), list[..2]);
    assert_eq!(cards(&[&list[3..4], &list[3..]].concat()).len(), 2);
    assert_eq!(cards(&list[4..]), list[4..6]);
    assert_eq!(cards(&list[6..]), list[6..7]);
    assert_eq!(cards(&[]), []);
}
