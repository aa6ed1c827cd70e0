//! Every kernel, each on a device that is named, so that a GPU's tests never run on the CPU.

use tip5_gpu::{DeviceChoice, DeviceInfo, Feature, Hasher, Options, Wait};

/// The best adapter that runs every kernel. Off Linux, no software adapter offers f64.
pub fn full_adapter() -> DeviceChoice {
    let is_full = |it: &DeviceInfo| {
        it.has(Feature::Int64) && (it.has(Feature::F64) || !cfg!(target_os = "linux"))
    };
    let index = tip5_gpu::devices(&Options::new())
        .wait()
        .iter()
        .position(is_full);
    DeviceChoice::Index(
        index.expect("the tests need an adapter that runs every kernel; scripts/test installs one"),
    )
}

/// Each kernel of that adapter, and then each of the CPU's.
pub fn every_kernel() -> Vec<Hasher> {
    let each_kernel = |device: DeviceChoice, any_kernel: &str| {
        let options = Options::new().cache_dir(None).device(device);
        let open = move |name: &str| Hasher::open(&options.clone().kernel(name)).wait().unwrap();
        open(any_kernel)
            .device()
            .kernels
            .clone()
            .into_iter()
            .map(open)
    };
    let on_gpu = each_kernel(full_adapter(), "u32");
    on_gpu
        .chain(each_kernel(DeviceChoice::Cpu, "portable"))
        .collect()
}
