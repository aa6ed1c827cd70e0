//! [`Prover`]: one open GPU. For each proof it chooses a memory plan, runs the steps in `stark`,
//! turns a lost device into an error, and has the stock verifier check the result.

use crate::error::Setback;
use crate::further::KeptProof;
use crate::gpu::{Faults, Pipelines, ProofGpu, shader_sources};
use crate::memory::{Plan, Room, driver_budget, free_host_bytes, needed_gib};
use crate::monitor::{Monitor, Sign};
use crate::safeguards::{fresh_seed, guarded, verify};
use crate::stark::{Commitments, Seed, StageListener};
use crate::{Error, Result, Stage, Trace, self_test};
use tip5_gpu::shared::{self, OpenFailure};
use tip5_gpu::wgpu::{self, Features};
use tip5_gpu::{DeviceInfo, DeviceKind, Hasher, Options, Wait};
use triton_vm::prelude::Proof;

/// The feature that lets a shader use a buffer in the host's memory. Without it, no plan spills.
const SPILLING: Features = Features::MAPPABLE_PRIMARY_BUFFERS;
/// After running out of memory, a second try aims this many bytes under what the first one held.
/// The margin is there because a card's free memory is in pieces.
const RETRY_MARGIN: u64 = 1 << 30;
/// The largest matrix on any GPU. A shader's indices are 32-bit, and wgpu binds no more than this.
const MOST_BINDING_BYTES: u64 = 1 << 31;
/// The threads of a workgroup of `ntt.wgsl`, which has the largest workgroups.
const WORKGROUP_THREADS: u32 = 512;
/// The workgroup memory of `ntt.wgsl`: a tile of 4,096 words.
const WORKGROUP_BYTES: u32 = 32 << 10;

/// A GPU with the prover's shaders compiled and tested.
///
/// It works on the calling thread and in the current rayon pool, and never falls back to the CPU.
/// Most programs want [`prove`](crate::prove) or a [`ManagedProver`](crate::ManagedProver).
pub struct Prover {
    pipelines: Pipelines,
    pub(crate) memory_limit: u64,
    /// The most that the last try's matrices held on the card.
    pub(crate) peak_bytes: u64,
    /// Holds the device. It is the last field so that it is dropped last, as that releases the
    /// device.
    pub(crate) hasher: Hasher,
}

impl Prover {
    /// Opens a GPU as [`Hasher::open`] does, but fails where that would take the CPU, or if a
    /// shader fails its self-test.
    pub fn open(options: &Options) -> Result<Self> {
        Self::try_to_open(options).map_err(Setback::into_error)
    }

    /// Like [`Self::open`], but tells whether a later try may succeed. A driver refuses to open a
    /// full card with all sorts of errors, so any fault while the hasher opens the GPU is `Busy`.
    pub(crate) fn try_to_open(options: &Options) -> Result<Self, Setback> {
        let options = options.clone().with_extra_features(SPILLING);
        let hasher = shared::open_gpu(&options).wait().map_err(|failure| {
            let may_pass = matches!(failure, OpenFailure::Faulty(_));
            let error = Error::Unavailable(failure.into_error().to_string());
            if may_pass {
                Setback::Busy(error)
            } else {
                Setback::Failed(error)
            }
        })?;
        let (device, _) = hasher.wgpu_device().expect("a GPU was opened");
        let limits = device.limits();
        if limits.max_compute_workgroup_storage_size < WORKGROUP_BYTES
            || limits.max_compute_workgroup_size_x < WORKGROUP_THREADS
        {
            let cause = "the GPU has no workgroups of 512 threads and 32 KiB";
            return Err(Error::Unavailable(cause.to_owned()).into());
        }
        let faults = Faults::of(device);
        let sources = shader_sources(device.features(), &hasher.wgsl_module());
        let pipelines = Pipelines::compile(device, &sources);
        faults.check()?;
        let prover = Self {
            pipelines,
            memory_limit: u64::MAX,
            peak_bytes: 0,
            hasher,
        };
        prover.test(prover.pipelines.clone())?;
        Ok(prover)
    }

    /// Runs the self-test on these shaders.
    pub(crate) fn test(&self, pipelines: Pipelines) -> Result<()> {
        let plan = Plan::fastest(0, self.widest_binding());
        let monitor = Monitor::unattended();
        guarded(|| self_test::run(&ProofGpu::new(self.wgpu_device(), pipelines, plan, monitor)))
    }

    /// The GPU in use.
    pub fn device(&self) -> &DeviceInfo {
        self.hasher.device()
    }

    /// Holds no more than this many bytes on the card, nor more than its driver says is free.
    /// A proof that needs more keeps part of its tables in the host's memory, which is slower, and
    /// one that still needs more is refused before it starts.
    #[must_use]
    pub fn with_memory_limit(mut self, bytes: u64) -> Self {
        self.memory_limit = bytes;
        self
    }

    /// The most bytes that a proof of this [height](Trace::log2_height) holds on a card with room.
    pub fn memory_needed(log2_height: u32) -> u64 {
        Plan::fastest(log2_height, usize::MAX).card_bytes()
    }

    /// Proves the trace's claim, with randomness from the operating system. `on_stage` is called as
    /// each stage begins.
    ///
    /// The stock verifier has accepted any proof that this returns. A proof would verify without
    /// the random polynomials that hide the secret input, so each of those has also been found on
    /// the card.
    pub fn prove(&mut self, trace: &Trace, on_stage: impl FnMut(Stage)) -> Result<Proof> {
        self.prove_with_seed(trace, fresh_seed()?, on_stage)
    }

    /// The proof that the stock prover makes with this seed. Whoever knows the seed, or sees two
    /// proofs made with it, can learn of the secret input.
    #[deprecated(since = "0.1.1", note = "use `prove`, which draws a seed of its own")]
    pub fn prove_with_seed_which_may_leak_secrets(
        &mut self,
        trace: &Trace,
        seed: [u8; 32],
        on_stage: impl FnMut(Stage),
    ) -> Result<Proof> {
        self.prove_with_seed(trace, seed, on_stage)
    }

    /// The seed must be secret and new, or else the proof reveals some of the secret input.
    fn prove_with_seed(
        &mut self,
        trace: &Trace,
        seed: Seed,
        mut on_stage: impl FnMut(Stage),
    ) -> Result<Proof> {
        let monitor = Monitor::unattended();
        let outcome = self.try_to_prove(trace, seed, None, &monitor, &mut on_stage);
        outcome.map_err(|setback| match setback {
            Setback::Busy(_) => Error::OutOfMemory,
            other => other.into_error(),
        })
    }

    /// Plans a proof, makes it and verifies it.
    ///
    /// The plan may turn out too large, as not every driver tells its budget, and another program
    /// may take memory meanwhile. So a proof that runs out of memory starts once more, with less on
    /// the card.
    ///
    /// If `place` is given, the proof's tables stay on the card for further proofs, and are put
    /// there.
    pub(crate) fn try_to_prove(
        &mut self,
        trace: &Trace,
        seed: Seed,
        place: Option<&mut Option<KeptProof>>,
        monitor: &Monitor,
        on_stage: StageListener<'_>,
    ) -> Result<Proof, Setback> {
        let log2_height = trace.log2_height();
        let mut begin = |stage: Stage| {
            monitor.tell(Sign::Stage(stage));
            on_stage(stage);
        };
        monitor.on_gpu();
        let room = self.room();
        let plan = room.plan(log2_height)?;
        let keeps = place.is_some();
        let mut outcome = self.try_plan(plan, trace, seed, keeps, monitor, &mut begin);
        if matches!(outcome, Err(Error::OutOfMemory)) {
            let limit = self.peak_bytes.saturating_sub(RETRY_MARGIN);
            if let Some(smaller) = room.smaller_plan(log2_height, plan, limit) {
                let size = needed_gib(smaller.card_bytes());
                log::warn!("the GPU ran out of memory, so the proof starts again within {size}");
                outcome = self.try_plan(smaller, trace, seed, keeps, monitor, &mut begin);
            }
        }
        let (proof, kept) = outcome?;
        verify(&trace.claim, &proof, monitor, &mut begin)?;
        if let Some(place) = place {
            *place = kept;
        }
        Ok(proof)
    }

    /// One try at a proof by this plan. The proof is not verified yet. With `keeps`, it also
    /// returns what further proofs need, and otherwise it frees the card's memory.
    fn try_plan(
        &mut self,
        plan: Plan,
        trace: &Trace,
        seed: Seed,
        keeps: bool,
        monitor: &Monitor,
        begin: StageListener<'_>,
    ) -> Result<(Proof, Option<KeptProof>)> {
        if plan.spilled_bytes() > 0 {
            log::info!(
                "keeping {} on the card, and {} in the host's memory",
                needed_gib(plan.card_bytes()),
                needed_gib(plan.spilled_bytes())
            );
        }
        guarded(|| {
            let gpu = self.gpu(plan, monitor.clone());
            let mut prove = || -> Result<(Proof, Option<Commitments>)> {
                let commitments = Commitments::new(&gpu, trace, seed, begin)?;
                Ok(match keeps {
                    true => (commitments.proof(&gpu, begin)?, Some(commitments)),
                    false => (commitments.into_proof(&gpu, begin)?, None),
                })
            };
            let outcome = prove();
            self.peak_bytes = gpu.peak_bytes();
            log::debug!(
                "the proof's matrices held at most {} on the card, of a planned {}",
                needed_gib(self.peak_bytes),
                needed_gib(plan.matrix_bytes())
            );
            match outcome {
                Ok((proof, Some(commitments))) => {
                    Ok((proof, Some(KeptProof::new(gpu, commitments, trace))))
                }
                // The device may have hung, so this skips `free`, which would wait for it.
                Err(error @ Error::Gpu(_)) => Err(error),
                outcome => {
                    gpu.free();
                    outcome.map(|(proof, _)| (proof, None))
                }
            }
        })
    }

    /// A fresh queue and pool on the device, for one proof.
    pub(crate) fn gpu(&self, plan: Plan, monitor: Monitor) -> ProofGpu {
        ProofGpu::new(self.wgpu_device(), self.pipelines.clone(), plan, monitor)
    }

    /// What the card and the host offer now.
    pub(crate) fn room(&self) -> Room {
        let (device, _) = self.wgpu_device();
        Room {
            limit: self.memory_limit,
            budget: driver_budget(device),
            host: free_host_bytes(),
            is_unified: self.device().kind != DeviceKind::Discrete,
            can_spill: device.features().contains(SPILLING),
            widest_binding: self.widest_binding(),
        }
    }

    /// The most words in one matrix.
    fn widest_binding(&self) -> usize {
        let limits = self.wgpu_device().0.limits();
        let bytes = limits.max_storage_buffer_binding_size;
        bytes.min(limits.max_buffer_size).min(MOST_BINDING_BYTES) as usize / 8
    }

    /// The device and its queue.
    pub(crate) fn wgpu_device(&self) -> (&wgpu::Device, &wgpu::Queue) {
        shared::note_thread();
        self.hasher.wgpu_device().expect("a GPU was opened")
    }
}
