//! The calls of [`ManagedProver`] that make *further proofs*: more proofs of a job that has been
//! proved once. They are quick, as they reuse the tables that the first proof left on the card.

use super::messages::{TaskOutput, WorkerTask};
use super::watch::JobWatch;
use super::{ManagedProver, Progress, Purpose};
use crate::{Error, Job, Result};
use std::ops::ControlFlow;
use triton_vm::prelude::Proof;

/// For the `tip5-prover` program's `serve` and `bench`. They are not stable interface.
#[doc(hidden)]
impl ManagedProver {
    /// As [`prove`](Self::prove), but the proof's tables stay on the card for further proofs, until
    /// another job comes or they are [released](Self::release_tables).
    pub fn prove_and_keep_tables(
        &mut self,
        job: &Job,
        mut on_progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Proof> {
        self.prove_as(Purpose::First, job, &mut on_progress)
    }

    /// Another proof of the job, on the GPU alone. It is quick if the job's tables
    /// [are on the card](Self::has_kept), and leaves them there.
    ///
    /// Whoever sees two such proofs can learn of the secret input.
    pub fn prove_further_which_may_leak_secrets(
        &mut self,
        job: &Job,
        mut on_progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Proof> {
        self.prove_as(Purpose::Further, job, &mut on_progress)
    }

    /// Frees any tables on the card. A worker that fails at that is ended, which frees them too.
    pub fn release_tables(&mut self) {
        self.kept_job = None;
        if self.gpu_worker.is_some() {
            let mut never_cancel = |_| ControlFlow::Continue(());
            drop(self.ask_gpu_worker(WorkerTask::Release, &mut JobWatch::new(&mut never_cancel)));
        }
    }

    /// Measures the Tip5 permutations that the GPU does in a second. It takes a fifth of a second.
    pub fn time_card(
        &mut self,
        mut on_progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<f64> {
        match self.ask_gpu_worker(WorkerTask::TimeCard, &mut JobWatch::new(&mut on_progress)) {
            Ok(TaskOutput::PermutationsPerSecond(rate)) => Ok(rate),
            Ok(_) => Err(Error::Bug),
            Err(setback) => Err(setback.into_error()),
        }
    }
}
