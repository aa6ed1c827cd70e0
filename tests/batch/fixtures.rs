//! Devices that the tests share, and inputs.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::sync::LazyLock;
use tip5_gpu::{Element, Hasher, Options, Wait, wgpu};
use twenty_first::prelude::{BFieldElement, Digest, MerkleTree, Tip5};

pub const LEAST_BUDGET: u64 = 256 << 10;

pub fn options() -> Options {
    Options::new().cache_dir(None)
}

/// Each kernel of an adapter, and then each of the CPU's.
pub static EVERY_KERNEL: LazyLock<Vec<Hasher>> = LazyLock::new(crate::kernels::every_kernel);

/// A device as an app would open it, with no optional feature.
pub struct App {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub hasher: Hasher,
}

/// WebGPU's default limits.
pub static ROOMY: LazyLock<App> = LazyLock::new(|| App::new(wgpu::Limits::default()));

/// Bindings of 4,096 words, and dispatches of at most three by three workgroups.
pub static CRAMPED: LazyLock<App> = LazyLock::new(|| {
    App::new(wgpu::Limits {
        max_storage_buffer_binding_size: 32 << 10,
        max_compute_workgroups_per_dimension: 3,
        max_compute_invocations_per_workgroup: 64,
        ..wgpu::Limits::downlevel_defaults()
    })
});

pub fn open_device(descriptor: &wgpu::DeviceDescriptor) -> (wgpu::Device, wgpu::Queue) {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapter = instance.request_adapter(&Default::default()).wait();
    let adapter = adapter.expect("these tests need an adapter");
    adapter.request_device(descriptor).wait().unwrap()
}

impl App {
    pub fn new(required_limits: wgpu::Limits) -> Self {
        Self::with(required_limits, wgpu::Features::empty(), "u32")
    }

    pub fn with(limits: wgpu::Limits, features: wgpu::Features, kernel: &str) -> Self {
        let (device, queue) = open_device(&wgpu::DeviceDescriptor {
            required_limits: limits,
            required_features: features,
            ..Default::default()
        });
        let hasher = Hasher::from_device(&device, &queue, &options().kernel(kernel)).wait();
        Self {
            hasher: hasher.unwrap(),
            device,
            queue,
        }
    }

    pub fn upload(&self, elements: &[BFieldElement]) -> wgpu::Buffer {
        use wgpu::util::DeviceExt;
        let words: Vec<u64> = elements.iter().map(BFieldElement::raw_u64).collect();
        (self.device).create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::cast_slice(&words),
            usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC,
        })
    }

    pub fn submit(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        self.queue.submit([encoder.finish()]);
    }

    pub fn download(&self, buffer: &wgpu::Buffer) -> Vec<BFieldElement> {
        let (sender, receiver) = std::sync::mpsc::channel();
        let keep = move |bytes: Result<wgpu::util::DownloadBuffer, _>| {
            let words: Vec<u64> = bytemuck::pod_collect_to_vec(&bytes.unwrap());
            sender.send(words).unwrap();
        };
        wgpu::util::DownloadBuffer::read_buffer(&self.device, &self.queue, &buffer.slice(..), keep);
        (self.device.poll(wgpu::PollType::wait_indefinitely())).unwrap();
        let words = receiver.recv().unwrap();
        words.into_iter().map(BFieldElement::from_raw_u64).collect()
    }
}

/// Distinct elements that depend on the seed.
pub fn elements(seed: u64, count: usize) -> Vec<BFieldElement> {
    let next = |x: &BFieldElement| Some(*x * BFieldElement::new(0x9e37_79b9_7f4a_7c15));
    let first = BFieldElement::new(2 * seed + 1);
    std::iter::successors(Some(first), next)
        .take(count)
        .collect()
}

pub fn digests(seed: u64, count: usize) -> Vec<Digest> {
    let elements = elements(seed, 5 * count);
    (elements.as_chunks().0.iter().copied().map(Digest)).collect()
}

pub fn flat(digests: &[Digest]) -> Vec<BFieldElement> {
    digests.iter().flat_map(|digest| digest.0).collect()
}

pub fn row_hashes(cells: &[BFieldElement], width: usize) -> Vec<Digest> {
    cells.chunks(width).map(Tip5::hash_varlen).collect()
}

/// `twenty-first`'s nodes, with a zero first.
pub fn nodes(leafs: &[Digest]) -> Vec<Digest> {
    let tree = MerkleTree::sequential_new(leafs).unwrap();
    let node = |index| tree.node(index).unwrap_or_default();
    (0..2 * leafs.len()).map(node).collect()
}

/// Elements whose words are often next to a carry.
pub fn element() -> impl Strategy<Value = BFieldElement> + Clone {
    let half = || prop_oneof![0..3u32, u32::MAX - 2.., any::<u32>()];
    let word = |(hi, lo): (u32, u32)| (u64::from(hi) << 32 | u64::from(lo)) % Element::MODULUS;
    (half(), half()).prop_map(move |halves| BFieldElement::from_raw_u64(word(halves)))
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Config::default()
    }
}
