//! Further proofs of one claim, each for a small part of the first one's work.
//!
//! Together they reveal some of the trace, so they are only for a job that holds no secret.

use crate::gpu::ProofGpu;
use crate::monitor::{Monitor, Sign};
use crate::prover::{fresh_seed, guarded, verify};
use crate::stark::Commitments;
use crate::{Error, Result, Stage, Trace};
use triton_vm::prelude::{Claim, Proof};

/// What a proof has left on the card. Release or drop it before its [`Prover`](crate::Prover).
pub(crate) struct KeptProof {
    claim: Claim,
    log2_height: u32,
    commitments: Commitments,
    gpu: ProofGpu,
}

impl KeptProof {
    pub(crate) fn new(gpu: ProofGpu, commitments: Commitments, trace: &Trace) -> Self {
        Self {
            claim: trace.claim.clone(),
            log2_height: trace.log2_height(),
            commitments,
            gpu,
        }
    }

    /// Another proof that the stock verifier has accepted, and what the next can start from.
    pub(crate) fn prove_again(mut self, monitor: &Monitor) -> Result<(Proof, Self)> {
        tip5_gpu::shared::note_thread();
        self.gpu.monitor = monitor.clone();
        monitor.tell(Sign::Height(self.log2_height));
        let mut begin = |stage: Stage| monitor.tell(Sign::Stage(stage));
        let outcome = guarded(|| {
            begin(Stage::Quotient);
            self.commitments.redraw(&self.gpu, fresh_seed()?)?;
            let proof = self.commitments.proof(&self.gpu, &mut begin)?;
            verify(&self.claim, &proof, monitor, &mut begin)?;
            Ok(proof)
        });
        match outcome {
            Ok(proof) => Ok((proof, self)),
            // The device may have hung, so it is not waited for.
            Err(error @ Error::Gpu(_)) => Err(error),
            Err(error) => self.release(monitor).and(Err(error)),
        }
    }

    /// Gives its memory back to the driver.
    pub(crate) fn release(mut self, monitor: &Monitor) -> Result<()> {
        tip5_gpu::shared::note_thread();
        self.gpu.monitor = monitor.clone();
        drop(self.commitments);
        guarded(|| {
            self.gpu.free();
            Ok(())
        })
    }
}
