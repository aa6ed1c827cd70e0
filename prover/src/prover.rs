//! The handle that proofs go through. It guards the GPU's work, and checks what comes of it.

use crate::gpu::{Gpu, Pipelines};
use crate::stark::{self, LEAST_HEIGHT, Seed};
use crate::{Error, Result, Stage, Trace};
use std::panic::{AssertUnwindSafe, catch_unwind};
use tip5_gpu::wgpu::{self, Features};
use tip5_gpu::{DeviceInfo, Hasher, Options, Wait};
use triton_vm::prelude::{Proof, Stark};

/// The words on the card for each row at the peak, which is FRI. The tables have 655, the quotient
/// 19, their three trees' leaves 120 and FRI's 80. The rest are passing.
const WORDS_PER_ROW: u64 = 880;
/// In shorter proofs the peak is a workspace of up to 2^17 rows, beside fewer words for each row.
const WORDS_PER_ROW_BESIDE_WORKSPACE: u64 = 770;
const WORKSPACE_SLOTS: u64 = 1200;
/// Tapes, powers, buffers in transit, and those dropped but not yet freed.
const SUNDRY_BYTES: u64 = 160 << 20;
/// The main and aux tables but for the mask, which may all lie in the host's memory.
const SPILLABLE_WORDS_PER_ROW: u64 = 649;
/// It lets a shader use a buffer in the host's memory.
const SPILLING: Features = Features::MAPPABLE_PRIMARY_BUFFERS;
/// A second try stays this far under what the first one held, as free memory is in pieces.
const RETRY_MARGIN: u64 = 1 << 30;
/// The widest buffer is a tree's leaves.
const LEAF_WORDS_PER_ROW: u64 = 40;
/// What a workgroup of `ntt.wgsl` takes.
const WORKGROUP_THREADS: u32 = 512;
const WORKGROUP_BYTES: u32 = 32 << 10;

/// A GPU with the prover's shaders compiled.
pub struct Prover {
    pipelines: Pipelines,
    memory_limit: u64,
    /// The most that the last try held on the card.
    pub(crate) peak_bytes: u64,
    /// Last, as it releases the device.
    hasher: Hasher,
}

impl Prover {
    /// Opens a GPU as [`Hasher::open`] does, but fails where that would take the CPU.
    pub fn open(options: &Options) -> Result<Self> {
        let unavailable = |cause: &str| Error::Unavailable(cause.to_owned());
        let options = options.clone().with_extra_features(SPILLING);
        let hasher = (Hasher::open(&options).wait()).map_err(|it| unavailable(&it.to_string()))?;
        let (device, queue) = hasher
            .wgpu_device()
            .ok_or_else(|| unavailable("no GPU was found"))?;
        let limits = device.limits();
        if limits.max_compute_workgroup_storage_size < WORKGROUP_BYTES
            || limits.max_compute_workgroup_size_x < WORKGROUP_THREADS
        {
            return Err(unavailable(
                "the GPU has no workgroups of 512 threads and 32 KiB",
            ));
        }
        let pipelines = guarded(|| {
            let gpu = Gpu::new((device, queue), || {
                Pipelines::compile(device, &hasher.wgsl_module())
            });
            gpu.check().map(|()| gpu.pipelines)
        })?;
        Ok(Self {
            pipelines,
            memory_limit: u64::MAX,
            peak_bytes: 0,
            hasher,
        })
    }

    /// The GPU in use.
    pub fn device(&self) -> &DeviceInfo {
        self.hasher.device()
    }

    /// Holds no more than this many bytes on the card. A proof that needs more keeps part of its
    /// tables in the host's memory, which is slower, and one that still needs more is refused.
    /// With no limit, it finds that out by running out of memory and starting again.
    #[must_use]
    pub fn with_memory_limit(mut self, bytes: u64) -> Self {
        self.memory_limit = bytes;
        self
    }

    /// The most bytes that a proof of this [height](Trace::log2_height) holds on a card with room.
    pub fn memory_needed(log2_height: u32) -> u64 {
        let rows = rows_of(log2_height);
        let with_workspace =
            WORDS_PER_ROW_BESIDE_WORKSPACE * rows + WORKSPACE_SLOTS * rows.min(1 << 17);
        8 * with_workspace.max(WORDS_PER_ROW * rows) + SUNDRY_BYTES
    }

    /// Proves the trace's claim, with randomness from the operating system. `on_stage` is called
    /// as each stage begins. The stock verifier has accepted any proof that this returns.
    pub fn prove(&mut self, trace: &Trace, on_stage: impl FnMut(Stage)) -> Result<Proof> {
        let mut seed = Seed::default();
        getrandom::fill(&mut seed)
            .map_err(|cause| Error::Unavailable(format!("no random numbers: {cause}")))?;
        self.prove_with_seed_which_may_leak_secrets(trace, seed, on_stage)
    }

    /// The proof that the stock prover makes with this seed. It is for tests: whoever knows the
    /// seed, or sees two proofs made with it, can learn of the secret input.
    pub fn prove_with_seed_which_may_leak_secrets(
        &mut self,
        trace: &Trace,
        seed: [u8; 32],
        mut on_stage: impl FnMut(Stage),
    ) -> Result<Proof> {
        let least = self.least_memory(trace.log2_height())?;
        let mut outcome = self.try_within(self.memory_limit, trace, seed, &mut on_stage);
        if matches!(outcome, Err(Error::OutOfMemory)) && self.peak_bytes > least {
            let limit = self.peak_bytes.saturating_sub(RETRY_MARGIN).max(least);
            log::warn!(
                "the GPU ran out of memory, so the proof starts again within {}",
                gib(limit)
            );
            outcome = self.try_within(limit, trace, seed, &mut on_stage);
        }
        let proof = outcome?;
        on_stage(Stage::Verification);
        let verdict = Stark::default().verify(&trace.claim, &proof);
        verdict.map_err(|cause| Error::Gpu(format!("the verifier refuses its proof: {cause}")))?;
        Ok(proof)
    }

    fn try_within(
        &mut self,
        limit: u64,
        trace: &Trace,
        seed: Seed,
        on_stage: &mut dyn FnMut(Stage),
    ) -> Result<Proof> {
        guarded(|| {
            let gpu = self.gpu();
            // Frees what an earlier try left.
            gpu.finish()?;
            (gpu.bytes_to_spill)
                .set(Self::memory_needed(trace.log2_height()).saturating_sub(limit));
            let outcome = stark::prove(&gpu, trace, seed, on_stage);
            self.peak_bytes = gpu.peak_bytes.get();
            log::debug!(
                "the proof held at most {} on the card",
                gib(self.peak_bytes)
            );
            outcome
        })
    }

    pub(crate) fn gpu(&self) -> Gpu {
        Gpu::new(self.wgpu_device(), || self.pipelines.clone())
    }

    fn wgpu_device(&self) -> (&wgpu::Device, &wgpu::Queue) {
        self.hasher.wgpu_device().expect("`open` found a GPU")
    }

    /// The bytes on the card with all spilled that can be. Fails if even those are too many.
    pub(crate) fn least_memory(&self, log2_height: u32) -> Result<u64> {
        let (device, row_bytes) = (self.wgpu_device().0, 8 * rows_of(log2_height));
        let spillable = if device.features().contains(SPILLING) {
            SPILLABLE_WORDS_PER_ROW
        } else {
            0
        };
        let least = Self::memory_needed(log2_height) - spillable * row_bytes;
        let (leaves, widest) = (
            LEAF_WORDS_PER_ROW * row_bytes,
            8 * Gpu::widest_binding_of(device) as u64,
        );
        let cause = if least > self.memory_limit {
            format!(
                "it needs {} on the card, and the limit is {}",
                gib(least),
                gib(self.memory_limit)
            )
        } else if leaves > widest {
            format!(
                "it needs a buffer of {}, and this GPU binds {}",
                gib(leaves),
                gib(widest)
            )
        } else {
            return Ok(least);
        };
        Err(Error::DoesNotFit { log2_height, cause })
    }
}

fn gib(bytes: u64) -> String {
    format!("{:.2} GiB", bytes as f64 / f64::from(1 << 30))
}

fn rows_of(log2_height: u32) -> u64 {
    (1 << log2_height.min(32)).max(LEAST_HEIGHT as u64)
}

/// wgpu panics when it polls a lost device.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let lost = |_| {
        Err(Error::Gpu(
            "the device was lost, or the prover met a bug".into(),
        ))
    };
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(lost)
}
