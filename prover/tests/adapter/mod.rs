//! The kernel that the prover's tests ask for. Naming one spares each test the timing of them all.

use std::sync::LazyLock;
use tip5_gpu::{Feature, Options, Wait};

/// A kernel that the first adapter has. With no adapter, this fails the test.
pub(crate) fn first_adapters_kernel() -> &'static str {
    static HAS_INT64: LazyLock<bool> = LazyLock::new(|| {
        let devices = tip5_gpu::devices(&Options::new()).wait();
        let first = devices.first().expect("the tests need a GPU adapter");
        first.has(Feature::Int64)
    });
    if *HAS_INT64 { "u64-f32" } else { "u32-f32" }
}
