//! The program as a node runs it, with no command.

use crate::device::ProverArgs;
use crate::{process, progress};
use anyhow::{Context, Result, ensure};
use std::io::{IsTerminal, Read, Write};
use std::time::Instant;
use tip5_prover::triton_vm::prelude::Proof;
use tip5_prover::{Activity, Job, ManagedProver};

/// A job with more bytes than this is nearly always tall enough for a GPU.
const SHORT_JOB_BYTES: u64 = 1 << 20;

pub fn run(arguments: &ProverArgs) -> Result<()> {
    let start = Instant::now();
    process::end_when_stdout_closes()?;
    let mut prover = arguments.prover()?;
    let job = read_job(&mut prover)?;

    let bar = progress::bar();
    let mut last = None;
    let proof = prover.prove(&job, |progress| {
        last = Some(progress);
        progress::show(&bar, progress)
    })?;
    drop(bar);
    write_proof(&proof).context("cannot write the proof")?;
    drop(prover);

    if let Some(last) = last {
        let log2_height = last.log2_height.unwrap_or_default();
        let is_on_cpu = last.activity == Activity::Cpu;
        let place = if is_on_cpu { "CPU" } else { "GPU" };
        let seconds = start.elapsed().as_secs_f64();
        log::info!("proved 2^{log2_height} rows on the {place} in {seconds:.2} s");
    }
    Ok(())
}

/// Reads stdin. For a long job, the GPU starts to open meanwhile.
pub fn read_job(prover: &mut ManagedProver) -> Result<Job> {
    let mut stdin = std::io::stdin();
    ensure!(
        !stdin.is_terminal(),
        "expected a node's job on stdin; see --help, or try `tip5-prover check`"
    );
    let mut text = Vec::new();
    let mut read_up_to = |bytes: u64| {
        let read = (&mut stdin).take(bytes).read_to_end(&mut text);
        read.context("cannot read the job")
    };
    if read_up_to(SHORT_JOB_BYTES)? as u64 == SHORT_JOB_BYTES {
        prover.warm_up();
        // One byte too many is enough for the job to be refused.
        read_up_to(Job::MAX_JSON_BYTES as u64 + 1 - SHORT_JOB_BYTES)?;
    }
    Ok(Job::from_json(&text)?)
}

/// A count, and then that many values, each a little-endian u64.
fn write_proof(proof: &Proof) -> std::io::Result<()> {
    let mut words = vec![proof.0.len() as u64];
    words.extend(proof.0.iter().map(|it| it.value()));
    let bytes = Vec::from_iter(words.into_iter().flat_map(u64::to_le_bytes));
    // The node may close stdout as soon as it has read the last byte, and that is no cancel.
    process::stop_watching_stdout();
    let mut stdout = std::io::stdout();
    stdout.write_all(&bytes)?;
    stdout.flush()
}
