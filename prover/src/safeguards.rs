//! What surrounds every proof on the GPU, a first one or a further one: a fresh seed before it, a
//! guard against a lost device during it, and the stock verifier after it.

use crate::monitor::Monitor;
use crate::stark::{Seed, StageListener};
use crate::{Error, Result, Stage};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use tip5_gpu::shared;
use triton_vm::prelude::{Claim, Proof, Stark};

/// Has the stock verifier check a proof that the GPU made.
pub(crate) fn verify(
    claim: &Claim,
    proof: &Proof,
    monitor: &Monitor,
    begin: StageListener<'_>,
) -> Result<()> {
    begin(Stage::Verification);
    monitor.on_host();
    let verdict = Stark::default().verify(claim, proof);
    verdict.map_err(|cause| Error::Gpu(format!("the verifier refuses its proof: {cause}")))
}

/// A new seed for a proof's randomisers, from the operating system.
pub(crate) fn fresh_seed() -> Result<Seed> {
    let mut seed = Seed::default();
    let outcome = getrandom::fill(&mut seed);
    outcome.map_err(|cause| Error::Unavailable(format!("no random numbers: {cause}")))?;
    Ok(seed)
}

/// Runs the work, and turns wgpu's panic on polling a lost device into an error. Any other panic is
/// a bug of ours, and goes on unwinding.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        match shared::loss_behind_panic(&*panic) {
            Some(loss) => Err(Error::of_device(loss)),
            None => resume_unwind(panic),
        }
    })
}

#[test]
fn only_a_lost_device_is_called_a_fault_of_the_gpu() {
    let lost = guarded::<()>(|| panic!("Error in Device::poll: Parent device is lost"));
    assert!(matches!(lost, Err(Error::Gpu(_))));
    let bug = catch_unwind(|| guarded::<()>(|| panic!("an assertion of ours")));
    assert!(bug.is_err());
}
