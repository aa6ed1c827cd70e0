//! What `tip5-prover` takes from this crate, so that both open a GPU, compile shaders and classify
//! a device's faults in the same way. None of it is stable interface.

pub use crate::engine::OpenFailure;
pub use crate::gpu::{classify, compile_trusted, loss_behind_panic, note_thread};

use crate::engine::Engine;
use crate::{Hasher, Options};

/// Opens a GPU as [`Hasher::open`] does, but fails instead of falling back to the CPU.
pub async fn open_gpu(options: &Options) -> Result<Hasher, OpenFailure> {
    Engine::open_gpu(options).await.map(Hasher::new)
}

/// The Tip5 permutations that the hasher's GPU did in a second when it was tuned. It is `None` if
/// the options named a device, a back end or a kernel, as the GPU is then used whatever its speed.
pub fn permutation_rate(hasher: &Hasher) -> Option<f64> {
    hasher.engine.permutation_rate
}

/// Whether the options choose the CPU, and not a GPU.
pub fn chooses_cpu(options: &Options) -> bool {
    options.device == crate::DeviceChoice::Cpu
}
