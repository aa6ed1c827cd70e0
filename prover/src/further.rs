//! Further proofs of one claim, each for a small part of the first one's work.
//!
//! A further proof keeps the first one's tables, and draws only the quotient's randomiser anew. The
//! proofs open those tables at different rows, and together they reveal some of the trace. So they
//! are only for a job that holds no secret.

use crate::gpu::ProofGpu;
use crate::monitor::{Monitor, Sign};
use crate::safeguards::{fresh_seed, guarded, verify};
use crate::stark::Commitments;
use crate::{Error, Result, Stage, Trace};
use triton_vm::prelude::{Claim, Proof};

/// What a proof has left on the card, from which further proofs start. Release or drop it before
/// the [`Prover`](crate::Prover) that made it.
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

    /// Makes another proof, which the stock verifier has accepted, and returns `self` for the next.
    /// After an error, no further proof can follow.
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
            // The device may have hung, so this skips `release`, which would wait for it.
            Err(error @ Error::Gpu(_)) => Err(error),
            Err(error) => self.release(monitor).and(Err(error)),
        }
    }

    /// Gives the card's memory back to the driver, and waits until the driver has it.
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
