//! A device for unit tests. With no adapter they fail.

use super::{Gpu, Pipeline, adapter};
use crate::kernel::program::{Quad, quads};
use crate::kernel::{Driver, Entry, Kernel};
use crate::{DeviceInfo, Options, Wait};
use wgpu::BufferUsages as Usage;

/// A new device on the best adapter.
pub(crate) fn open() -> (Gpu, DeviceInfo) {
    let (adapter, info) = (adapter::list(&Options::new()).wait().into_iter().next())
        .expect("the tests need an adapter; scripts/test installs one");
    let gpu = adapter::open(&adapter, &Options::new()).wait().unwrap();
    // NVIDIA's driver can deadlock if a device is released just as another test's thread ends.
    std::mem::forget(gpu.clone());
    (gpu, info)
}

/// The kernels that this device allows.
pub(crate) fn kernels(gpu: &Gpu) -> Vec<Kernel> {
    adapter::allowed(gpu.device.features(), &gpu.device.limits(), &Options::new())
}

/// Puts each state `s` through a WGSL expression, which may use any of the kernel's functions.
pub(crate) fn evaluate(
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
    let parts = vec![&*main.leak()].leak();
    let entry = Entry {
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
    pipeline.record(&mut encoder, &bindings, states.len() as u32);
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
    gpu.take(&readback)
        .wait()
        .unwrap()
        .into_iter()
        .map(words)
        .collect()
}
