//! The *proxy*: this program as a node runs it, with no command. It reads one job from stdin and
//! writes the proof to stdout. It hands the job to a running `tip5-prover serve` if there is one,
//! and otherwise proves it alone.

use crate::device::ProverArgs;
use crate::{process, progress};
use anyhow::{Context, Result, bail, ensure};
use std::io::{IsTerminal, Read, Write};
use std::time::Instant;
use tip5_prover::tip5_gpu::service::{Connection, ProveReply, ServiceRequest};
use tip5_prover::{Job, ManagedProver};

/// A job with more bytes than this is nearly always tall enough for a GPU.
const SHORT_JOB_BYTES: u64 = 1 << 20;

/// A proof that the stock verifier has accepted.
struct Proved {
    words: Vec<u64>,
    summary: String,
}

pub fn run(arguments: &ProverArgs) -> Result<()> {
    let start = Instant::now();
    process::end_when_stdout_closes()?;
    let mut prover = arguments.prover()?;
    let service = Connection::to_service(arguments.patience()).unwrap_or_else(|cause| {
        log::warn!("working alone, as the service cannot be used: {cause}");
        None
    });
    let text = read_stdin(|| {
        if service.is_none() {
            prover.warm_up();
        }
    })?;
    // After any failure of the service, the job is proved here. So a bad job fails again, with its
    // own message and exit code.
    let by_service = service.and_then(|service| {
        let warn = |cause: &_| log::warn!("working alone, as the service failed: {cause}");
        hand_over(service, &text).inspect_err(warn).ok()
    });
    let proved = match by_service {
        Some(proved) => proved,
        None => prove_alone(text, &mut prover)?,
    };
    write_proof(&proved.words).context("cannot write the proof")?;
    drop(prover);
    let seconds = start.elapsed().as_secs_f64();
    log::info!("proved {} in {seconds:.2} s", proved.summary);
    Ok(())
}

/// Sends the job's text to the service, and waits for its proof.
fn hand_over(mut service: Connection, text: &[u8]) -> Result<Proved> {
    log::info!("handing the job to the service");
    let bytes = text.len() as u64;
    service.send(&ServiceRequest::Prove { bytes })?;
    service.send_bytes(text)?;
    loop {
        match service.receive()? {
            ProveReply::Working => {}
            ProveReply::Proved { words, summary } => return Ok(Proved { words, summary }),
            ProveReply::Failed(cause) => bail!(cause),
        }
    }
}

fn prove_alone(text: Vec<u8>, prover: &mut ManagedProver) -> Result<Proved> {
    let job = Job::from_json(&text)?;
    drop(text);
    let bar = progress::bar();
    let mut last = None;
    let proof = prover.prove(&job, |progress| {
        last = Some(progress);
        progress::show(&bar, progress)
    })?;
    Ok(Proved {
        words: proof.0.iter().map(|it| it.value()).collect(),
        summary: progress::summary(last),
    })
}

/// Reads a job's text. `on_long_job` is called as soon as the text reaches `SHORT_JOB_BYTES`, so
/// that the GPU can open while the rest is read.
pub fn read_stdin(on_long_job: impl FnOnce()) -> Result<Vec<u8>> {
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
        on_long_job();
        // One byte too many is enough for the job to be refused.
        read_up_to(Job::MAX_JSON_BYTES as u64 + 1 - SHORT_JOB_BYTES)?;
    }
    Ok(text)
}

/// Writes the proof to stdout as a node reads it: a count, and then that many values, each a
/// little-endian u64.
fn write_proof(words: &[u64]) -> std::io::Result<()> {
    let count = [words.len() as u64];
    let bytes = Vec::from_iter(count.iter().chain(words).flat_map(|it| it.to_le_bytes()));
    // The node may close stdout as soon as it has read the last byte, and that is no cancel.
    process::stop_watching_stdout();
    let mut stdout = std::io::stdout();
    stdout.write_all(&bytes)?;
    stdout.flush()
}
