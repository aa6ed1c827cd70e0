//! A replacement for `triton_vm::prove`, with the same signature, that uses a GPU when that is
//! faster. The calls of a process share one [`ManagedProver`], so the GPU stays open.

use super::watch::JobWatch;
use super::{ManagedProver, Purpose, speed};
use crate::error::Setback;
use crate::{Error, Job};
use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tip5_gpu::Options;
use triton_vm::error::ProvingError;
use triton_vm::prelude::{Claim, NonDeterminism, Program, Proof, Stark};

/// How long the GPU is left alone after it has failed, or none was found.
const REST: Duration = Duration::from_secs(600);

/// What the calls of one process share.
struct Shared {
    /// The prover that is kept between calls, with its device open and no proof's memory on it. A
    /// call takes it out, or makes another if it is taken, so that calls from several threads need
    /// not wait for each other.
    idle: Option<ManagedProver>,
    /// When the GPU last failed, or none was found.
    failed_at: Option<Instant>,
}

fn shared() -> MutexGuard<'static, Shared> {
    static SHARED: Mutex<Shared> = Mutex::new(Shared {
        idle: None,
        failed_at: None,
    });
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does what [`triton_vm::prove`] does, on the best GPU where that is faster.
///
/// In every other case it calls that function, and so gives the same errors: for a small job,
/// parameters other than the default, no GPU, too little memory on it, or any fault of it. It never
/// waits for a busy GPU, and after a fault it leaves the GPU alone for ten minutes.
///
/// For progress, cancelling or a choice of device, use a [`ManagedProver`].
pub fn prove(
    stark: Stark,
    claim: &Claim,
    program: Program,
    non_determinism: NonDeterminism,
) -> Result<Proof, ProvingError> {
    let is_resting = shared().failed_at.is_some_and(|it| it.elapsed() < REST);
    if stark != Stark::default() || is_resting {
        return triton_vm::prove(stark, claim, program, non_determinism);
    }
    let job = Job::new(claim.clone(), program, non_determinism);
    if let Some(proof) = try_on_gpu(&job) {
        return Ok(proof);
    }
    let (program, non_determinism) = job.into_inputs();
    triton_vm::prove(stark, claim, program, non_determinism)
}

/// Makes a prover that opens a GPU only for a job tall enough to be sure to repay the opening, as
/// no call may be slower than `triton_vm::prove`.
fn new_prover() -> ManagedProver {
    let mut prover = ManagedProver::new(Options::new());
    prover.terms.least_log2_height_to_open = speed::least_log2_height_sure_to_pay(speed::cores());
    prover
}

/// Makes one try on the GPU. Returns `None` if the stock prover must take the job.
fn try_on_gpu(job: &Job) -> Option<Proof> {
    let idle = shared().idle.take();
    let mut prover = idle.unwrap_or_else(new_prover);
    let mut never_cancel = |_| ControlFlow::Continue(());
    let outcome = prover.try_on_gpu(Purpose::Alone, job, &mut JobWatch::new(&mut never_cancel));
    // Another thread may have put a prover back meanwhile. That spare is dropped only after the
    // lock is released, as closing a device takes a while.
    let _spare = shared().idle.replace(prover);
    match outcome {
        Ok(proof) => return Some(proof),
        Err(Setback::BetterOnCpu(reason)) => log::debug!("using the stock prover: {reason}"),
        Err(setback) => {
            let error = setback.into_error();
            log::warn!("using the stock prover: {error}");
            if matches!(error, Error::Gpu(_) | Error::Unavailable(_) | Error::Bug) {
                shared().failed_at = Some(Instant::now());
            }
        }
    }
    None
}

/// `prove` would never choose a software adapter, so the test plants a prover that uses one.
#[test]
fn it_uses_the_open_gpu_and_keeps_it() {
    let options = crate::testing::first_adapter();
    let prover = ManagedProver::new(options).with_fallback(super::Fallback::None);
    shared().idle = Some(prover.with_seed_which_may_leak_secrets([7; 32]));
    let program = Program::from_code("halt").unwrap();
    let claim = Claim::about_program(&program);
    let proof = || {
        prove(
            Stark::default(),
            &claim,
            program.clone(),
            NonDeterminism::default(),
        )
    };
    // Only the planted prover has a fixed seed, so equal proofs show that it made both.
    assert!(proof().unwrap() == proof().unwrap());
}
