//! The fallback: the stock prover, which is the `triton-vm` crate's own, on the CPU.

use crate::memory::{free_host_bytes, needed_gib, offered_gib};
use crate::stark::Seed;
use crate::{Error, Job, Result};
use triton_vm::config::{self, CacheDecision};
use triton_vm::prelude::{Proof, Prover, Stark, VM};

/// What the stock prover holds at its peak, for each row of the padded tables.
const BYTES_PER_ROW: u64 = 14 << 10;
/// The same, if it also caches the extended tables.
const BYTES_PER_ROW_WITH_CACHE: u64 = 56 << 10;
const OVERHEAD_BYTES: u64 = 64 << 20;
const MOST_THREADS: usize = 4096;

/// What a job sets through its `env_vars`.
#[derive(Clone, Copy, Default)]
pub(crate) struct StockSettings {
    /// The threads for the stock prover, and for the host's part of a GPU's proof. Zero leaves the
    /// number to rayon.
    pub(crate) threads: usize,
    /// Whether the job asks for the extended tables to be cached.
    cache: Option<CacheDecision>,
    has_unknown_variable: bool,
}

impl StockSettings {
    pub(crate) fn of(job: &Job, log2_height: u32) -> Self {
        let mut settings = Self::default();
        for (name, value) in job.variables(log2_height) {
            let threads = value.parse().ok().filter(|&it| it <= MOST_THREADS);
            match (name.as_str(), threads, cache_decision(value)) {
                ("RAYON_NUM_THREADS", Some(threads), _) => settings.threads = threads,
                (config::ENV_VAR_LDE_CACHE, _, Some(cache)) => settings.cache = Some(cache),
                _ => settings.has_unknown_variable = true,
            }
        }
        settings
    }

    pub(crate) fn warn_of_unknown_variables(self) {
        if self.has_unknown_variable {
            log::warn!(
                "ignoring a variable of the job: only RAYON_NUM_THREADS=N and \
                 TVM_LDE_TRACE=cache or no_cache apply"
            );
        }
    }

    /// Whether the stock prover should cache the extended tables, which is faster. It does if they
    /// fit, unless the job forbids it, or the job says nothing and the environment forbids it.
    ///
    /// The choice is not left to the stock prover, as on a Mac that ignores how much memory there
    /// is.
    fn caching(self, log2_height: u32, free_bytes: u64) -> CacheDecision {
        let in_environment = std::env::var(config::ENV_VAR_LDE_CACHE).ok();
        let in_environment = in_environment.and_then(|it| cache_decision(&it));
        let wish = self.cache.or(in_environment);
        if (BYTES_PER_ROW_WITH_CACHE << log2_height) + OVERHEAD_BYTES > free_bytes {
            return CacheDecision::NoCache;
        }
        wish.unwrap_or(CacheDecision::Cache)
    }
}

fn cache_decision(value: &str) -> Option<CacheDecision> {
    match value.to_ascii_lowercase().as_str() {
        config::ENV_VAR_LDE_CACHE_WITH_CACHE => Some(CacheDecision::Cache),
        config::ENV_VAR_LDE_CACHE_NO_CACHE => Some(CacheDecision::NoCache),
        _ => None,
    }
}

/// The least memory in which the stock prover proves this height. It fails if that is more than
/// `free_bytes`.
pub(crate) fn bytes_if_fitting(log2_height: u32, free_bytes: u64) -> Result<u64> {
    let needed = (BYTES_PER_ROW << log2_height) + OVERHEAD_BYTES;
    if needed <= free_bytes {
        return Ok(needed);
    }
    let cause = format!(
        "the stock prover needs {} of the host's memory, and {} is free",
        needed_gib(needed),
        offered_gib(free_bytes)
    );
    Err(Error::DoesNotFit { log2_height, cause })
}

/// Whether the host has room now for a stock proof of this height.
pub(crate) fn fits(log2_height: u32) -> bool {
    bytes_if_fitting(log2_height, free_host_bytes()).is_ok()
}

/// Has the stock prover make a proof in the current rayon pool, and verifies it. The program is run
/// again, as the stock prover needs a trace of its own.
pub(crate) fn prove(job: &Job, log2_height: u32, seed: Seed) -> Result<Proof> {
    let free_bytes = free_host_bytes();
    bytes_if_fitting(log2_height, free_bytes)?;
    let caching = StockSettings::of(job, log2_height).caching(log2_height, free_bytes);
    // This setting holds for the calling thread alone, which is where the stock prover reads it.
    config::overwrite_lde_trace_caching_to(caching);
    let threads = rayon::current_num_threads();
    log::debug!("the stock prover has {threads} threads, and its tables are {caching:?}");

    let run = job.run();
    let input = run.claim.input.clone().into();
    // The stock VM's error is dropped, as it would print the VM's whole state, secrets included.
    let (trace, _) = VM::trace_execution(run.program.clone(), input, run.secrets.clone())
        .map_err(|_| Error::InvalidJob("the program fails".into()))?;
    let prover = Prover::default().set_randomness_seed_which_may_break_zero_knowledge(seed);
    let proof = prover.prove(run.claim, &trace);
    let proof = proof.map_err(|cause| Error::Cpu(cause.to_string()))?;
    let verdict = Stark::default().verify(run.claim, &proof);
    verdict.map_err(|cause| Error::Cpu(format!("the verifier refuses its proof: {cause}")))?;
    Ok(proof)
}

#[test]
fn the_tables_are_cached_only_where_they_fit() {
    const GIB: u64 = 1 << 30;
    let wish = |cache| StockSettings {
        cache: Some(cache),
        ..StockSettings::default()
    };
    let cached = wish(CacheDecision::Cache);
    assert_eq!(cached.caching(21, 120 * GIB), CacheDecision::Cache);
    assert_eq!(cached.caching(21, 64 * GIB), CacheDecision::NoCache);
    assert_eq!(
        wish(CacheDecision::NoCache).caching(21, 120 * GIB),
        CacheDecision::NoCache
    );
    assert!(bytes_if_fitting(21, 29 * GIB).is_ok());
    let refusal = bytes_if_fitting(23, 64 * GIB).unwrap_err().to_string();
    assert!(refusal.contains("needs 112.07 GiB of the host's memory, and 64.00 GiB is free"));
}
