//! The stock prover, on the CPU.

use crate::job::Job;
use anyhow::{Context, Result, anyhow};
use tip5_prover::triton_vm::config::{self, CacheDecision};
use tip5_prover::triton_vm::prelude::{Proof, Prover, Stark, VM};

/// What a node may set through a job's variables.
#[derive(Default)]
pub struct Settings {
    /// Zero leaves it to rayon.
    threads: usize,
    cache: Option<CacheDecision>,
}

impl Settings {
    pub fn from_variables(variables: &[(String, String)]) -> Self {
        let mut settings = Self::default();
        for (name, value) in variables {
            match (
                name.as_str(),
                value.to_ascii_lowercase().as_str(),
                value.parse(),
            ) {
                ("RAYON_NUM_THREADS", _, Ok(threads @ ..=4096)) => settings.threads = threads,
                (config::ENV_VAR_LDE_CACHE, config::ENV_VAR_LDE_CACHE_WITH_CACHE, _) => {
                    settings.cache = Some(CacheDecision::Cache)
                }
                (config::ENV_VAR_LDE_CACHE, config::ENV_VAR_LDE_CACHE_NO_CACHE, _) => {
                    settings.cache = Some(CacheDecision::NoCache)
                }
                _ => log::warn!(
                    "ignoring a variable of the job: only RAYON_NUM_THREADS=N and TVM_LDE_TRACE=cache or no_cache apply"
                ),
            }
        }
        settings
    }

    /// Call it once, before anything else uses rayon.
    pub fn apply(self) -> Result<()> {
        if let Some(decision) = self.cache {
            config::overwrite_lde_trace_caching_to(decision);
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads);
        pool.build_global().context("cannot start threads")
    }
}

/// Runs the program again, as the stock prover needs a trace of its own. Only `bench` gives a seed.
pub fn prove(job: &Job, seed: Option<[u8; 32]>) -> Result<Proof> {
    let spinner = crate::progress::spinner().with_message("stock prover");
    let (program, secrets) = (job.program.clone(), job.non_determinism.clone());
    // Its error prints the machine's whole state.
    let run = VM::trace_execution(program, job.claim.input.clone().into(), secrets);
    let (trace, _) = run.map_err(|_| anyhow!("the program fails"))?;
    let mut prover = Prover::new(Stark::default());
    if let Some(seed) = seed {
        prover = prover.set_randomness_seed_which_may_break_zero_knowledge(seed);
    }
    let proof = (prover.prove(&job.claim, &trace)).context("the stock prover failed")?;
    spinner.set_message("verification");
    (Stark::default().verify(&job.claim, &proof))
        .context("the verifier refuses the stock prover's proof")?;
    Ok(proof)
}
