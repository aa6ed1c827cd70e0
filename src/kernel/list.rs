//! The kernels, and which of them each vendor's cards are likeliest to favour.

use super::Kernel;
use crate::{Backend, DeviceInfo};
use wgpu::Features;

const U64_F32: Kernel = Kernel {
    name: "u64-f32",
    features: Features::SHADER_INT64,
    field: shaders!("field/wide", "field/u64"),
    power7: shaders!("sbox/power7"),
    mds: shaders!(
        "mds/split",
        "mds/real",
        "mds/parity",
        "mds/block/plain",
        "mds/wrapping",
        "mds/f32"
    ),
    layer: shaders!("layer/quads"),
    rolls_mds: false,
    threads_per_hash: 1,
    workgroup_size: 128,
    lockstep: false,
};

const U64_F64: Kernel = Kernel {
    name: "u64-f64",
    features: Features::SHADER_INT64.union(Features::SHADER_F64),
    mds: shaders!("mds/split", "mds/real", "mds/f64"),
    ..U64_F32
};

const U64_MUL24: Kernel = Kernel {
    name: "u64-mul24",
    field: shaders!("field/wide", "field/pairs", "field/digits"),
    power7: shaders!("sbox/power7_digits"),
    mds: shaders!(
        "mds/split",
        "mds/real",
        "mds/parity",
        "mds/wrapping24",
        "mds/f32"
    ),
    layer: shaders!("layer/twelve"),
    ..U64_F32
};

const U64_ROLLED: Kernel = Kernel {
    name: "u64-rolled",
    mds: shaders!(
        "mds/split",
        "mds/real",
        "mds/parity",
        "mds/block/karatsuba",
        "mds/wrapping",
        "mds/f32"
    ),
    layer: shaders!("layer/rolled"),
    rolls_mds: true,
    ..U64_MUL24
};

const U32_F32: Kernel = Kernel {
    name: "u32-f32",
    features: Features::empty(),
    field: shaders!("field/pairs", "field/u32_f32", "field/upper/mul32"),
    power7: shaders!("sbox/power7_loose"),
    workgroup_size: 256,
    lockstep: true,
    ..U64_F32
};

const U32_MUL24: Kernel = Kernel {
    name: "u32-mul24",
    field: shaders!("field/pairs", "field/u32_f32", "field/upper/mul24"),
    mds: U64_MUL24.mds,
    layer: U64_MUL24.layer,
    lockstep: false,
    ..U32_F32
};

/// The kernel that runs everywhere: it needs no optional feature, and no floating point.
pub(crate) const U32: Kernel = Kernel {
    name: "u32",
    field: shaders!("field/pairs", "field/u32"),
    power7: shaders!("sbox/power7"),
    mds: shaders!("mds/parity", "mds/block/plain", "mds/wrapping", "mds/u32"),
    ..U32_F32
};

const U64_X16: Kernel = Kernel {
    name: "u64-x16",
    threads_per_hash: 16,
    ..U64_F32
};

/// Every kernel. This list drives the tests, the benchmarks and the tuner.
pub(crate) const KERNELS: &[Kernel] = &[
    U64_F64, U64_F32, U64_MUL24, U64_ROLLED, U32_F32, U32_MUL24, U32, U64_X16,
];

const NVIDIA: u32 = 0x10de;
const FOR_NVIDIA: &[Kernel] = &[U64_F32, U64_F64, U32_F32];

/// Whether the kernel is unlikely to win on this device: on this vendor's cards it was slower by a
/// fifth or more than a kernel that needs no more features. Only NVIDIA's cards have been timed.
pub(crate) fn is_long_shot(kernel: &Kernel, device: &DeviceInfo) -> bool {
    device.vendor_id == NVIDIA && FOR_NVIDIA.iter().all(|it| it.name != kernel.name)
}

/// Moves the kernels that were made for this device's vendor to the front.
pub(crate) fn likeliest_first(kernels: &mut [Kernel], device: &DeviceInfo) {
    const AMD: u32 = 0x1002;
    const APPLE: u32 = 0x106b;
    let favourites: &[Kernel] = match device.vendor_id {
        AMD => &[U64_MUL24, U64_ROLLED, U32_MUL24],
        APPLE => &[U64_ROLLED],
        NVIDIA => FOR_NVIDIA,
        // Metal names no vendor.
        _ if device.backend == Some(Backend::Metal) => &[U64_ROLLED],
        _ => &[U64_F32],
    };
    let place = |kernel: &Kernel| favourites.iter().position(|it| it.name == kernel.name);
    kernels.sort_by_key(|kernel| place(kernel).unwrap_or(usize::MAX));
}

#[test]
fn each_vendor_starts_with_its_own_kernel_with_or_without_int64() {
    let first = |device: &DeviceInfo, features: Features| {
        let mut kernels = KERNELS.to_vec();
        kernels.retain(|kernel| features.contains(kernel.features));
        likeliest_first(&mut kernels, device);
        kernels[0].name
    };
    for (vendor_id, backend, names) in [
        (0x1002, Backend::Vulkan, ["u64-mul24", "u32-mul24"]),
        (0x106b, Backend::Vulkan, ["u64-rolled", "u32-f32"]),
        (0, Backend::Metal, ["u64-rolled", "u32-f32"]),
        (0x10de, Backend::Dx12, ["u64-f32", "u32-f32"]),
        (0x8086, Backend::Vulkan, ["u64-f32", "u32-f32"]),
    ] {
        let device = DeviceInfo {
            vendor_id,
            backend: Some(backend),
            ..DeviceInfo::cpu(Vec::new())
        };
        let features = [Features::all(), Features::empty()];
        assert_eq!(features.map(|it| first(&device, it)), names);
    }
}
