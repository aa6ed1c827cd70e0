//! Devices and values for unit tests. With no adapter the tests fail, and are not skipped.

#[path = "../tests/adapter/mod.rs"]
mod adapter;

use crate::Prover;
use crate::field::Base;
use crate::gpu::ProofGpu;
use crate::memory::Plan;
use crate::monitor::Monitor;
use crate::self_test::edges;
use rand::prelude::*;
use tip5_gpu::{DeviceChoice, Feature, Options};

/// The first adapter, which may be a software one, with int64 if it has that.
pub(crate) fn first_adapter() -> Options {
    Options::new()
        .device(DeviceChoice::Index(0))
        .kernel(adapter::first_adapters_kernel())
}

/// Two provers on the first adapter: one with all its features, and one without int64. If the
/// adapter has no int64 the two are the same, and `every_instruction_with_and_without_int64`
/// reports that as a failure.
pub(crate) fn provers() -> [Prover; 2] {
    let narrow = first_adapter()
        .without_feature(Feature::Int64)
        .kernel("u32-f32");
    [first_adapter(), narrow].map(|options| Prover::open(&options).unwrap())
}

impl Prover {
    /// A GPU for tests of single matrices, with a plan that spills nothing.
    pub(crate) fn plain_gpu(&self) -> ProofGpu {
        let plan = Plan::fastest(16, self.room().widest_binding);
        self.gpu(plan, Monitor::unattended())
    }
}

/// Seeded values. About a quarter are from [`edges`], and the rest are uniformly random.
pub(crate) fn values(seed: usize, count: usize) -> Vec<Base> {
    let mut rng = StdRng::seed_from_u64(seed as u64);
    let edges = edges();
    let value = |_| {
        if rng.random_ratio(1, 4) {
            *edges.choose(&mut rng).unwrap()
        } else {
            rng.random()
        }
    };
    (0..count).map(value).collect()
}
