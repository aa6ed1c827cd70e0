//! A device for unit tests. With no adapter, the tests that use it fail.

use super::pipeline::Pipeline;
use super::{Gpu, adapter};
use crate::kernel::program::{Quad, quads};
use crate::kernel::{Driver, EntryPoint, KERNELS, Kernel};
use crate::{DeviceInfo, Options, Wait};
use wgpu::BufferUsages as Usage;

/// Every kernel that the tests can run on this system. Only on Linux does a software adapter offer
/// f64.
pub(crate) fn kernels() -> Vec<Kernel> {
    let is_possible = |kernel: &&Kernel| {
        cfg!(target_os = "linux") || !kernel.features.contains(wgpu::Features::SHADER_F64)
    };
    KERNELS.iter().filter(is_possible).copied().collect()
}

pub(crate) fn kernel(name: &str) -> Kernel {
    *KERNELS.iter().find(|kernel| kernel.name == name).unwrap()
}

/// Opens a new device on the best adapter that runs all of `kernels()`. It may be a software
/// adapter.
pub(crate) fn open() -> (Gpu, DeviceInfo) {
    let runs_all = |info: &DeviceInfo| kernels().iter().all(|it| info.kernels.contains(&it.name));
    let adapters = adapter::list(&Options::new()).wait();
    let (adapter, info) = adapters
        .into_iter()
        .find(|(_, info)| runs_all(info))
        .expect("the tests need an adapter that runs every kernel; scripts/test installs one");
    let gpu = adapter::open(&adapter, &Options::new()).wait().unwrap();
    (gpu, info)
}

/// Puts each state `s` through a WGSL expression, which may use any of the kernel's functions.
pub(super) fn evaluate(
    gpu: &Gpu,
    kernel: &Kernel,
    expression: &str,
    states: &[[u64; 16]],
) -> Vec<[u64; 16]> {
    let main = format!(
        "@group(0) @binding(0) var<storage, read_write> states: array<State>;
        @compute @workgroup_size(WORKGROUP_SIZE) fn main(at: Invocation) {{
            fill_byte_map(at.thread);
            if item_of(at) < arrayLength(&states) {{
                let s = states[item_of(at)];
                states[item_of(at)] = {expression};
            }}
        }}"
    );
    let parts = vec![include_str!("../../shaders/mds/screen.wgsl"), main.leak()].leak();
    let entry = EntryPoint {
        name: "test",
        driver: Driver::Permute,
        parts,
    };
    let pipeline = Pipeline::compile(gpu, kernel, &entry).wait().unwrap();
    let input: Vec<[Quad; 4]> = states.iter().map(|state| quads(state)).collect();
    let buffer = gpu.buffer_with(
        bytemuck::cast_slice(&input),
        Usage::STORAGE | Usage::COPY_SRC,
    );
    let readback = gpu.buffer(buffer.size(), Usage::MAP_READ | Usage::COPY_DST);
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    let bindings = pipeline.bind(gpu, &[buffer.as_entire_buffer_binding()]);
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pipeline.record(&mut pass, &bindings, states.len() as u32, 1);
    drop(pass);
    encoder.copy_buffer_to_buffer(&buffer, 0, &readback, 0, None);
    gpu.queue.submit([encoder.finish()]);
    gpu.map(&readback, wgpu::MapMode::Read)
        .ended()
        .wait()
        .unwrap();
    let words = |state: [Quad; 4]| {
        std::array::from_fn(|i| {
            u64::from(state[i / 4].hi[i % 4]) << 32 | u64::from(state[i / 4].lo[i % 4])
        })
    };
    let states = bytemuck::pod_collect_to_vec(&readback.get_mapped_range(..).unwrap());
    states.into_iter().map(words).collect()
}

impl Kernel {
    /// This kernel with a fault: `from` replaced in its field and MDS.
    pub(crate) fn edited(mut self, from: &str, to: &str) -> Self {
        let edit = |parts: &[&str]| &*vec![&*parts.concat().replace(from, to).leak()].leak();
        assert!([self.field, self.mds].concat().concat().contains(from));
        self.field = edit(self.field);
        self.mds = edit(self.mds);
        self
    }
}
