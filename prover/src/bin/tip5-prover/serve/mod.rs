//! `tip5-prover serve`: proves a node's jobs with the device kept open. Between jobs it makes
//! *further proofs* of the last block: other valid proofs of the same claim, with which miners
//! guess faster.
//!
//! The main thread does all the proving. Each connection has a thread of its own, and meets the
//! main thread at the `Desk`. A node's jobs come from its *proxy*, which is this program with no
//! command.

mod block;
mod clients;
mod policy;
mod shelf;

use crate::device::ProverArgs;
use crate::progress;
use anyhow::{Context, Result};
use block::KeptBlock;
use clients::{Desk, ProofOrder};
use shelf::Shelf;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};
use tip5_prover::tip5_gpu::Digest;
use tip5_prover::tip5_gpu::service::{ProveReply, ServiceSocket};
use tip5_prover::{ManagedProver, Progress};

/// The digest of the program that proves a block valid, in `neptune-cash` 0.19.4. Its secret input
/// is the block's body and a proof that is itself zero-knowledge. Every other job holds secrets.
const BLOCK_PROGRAM: &str =
    "df05b05b64f356da179866a5858c0ca10756e62ccf603d8188952773bb6359f1f1a24f06b3eb7bfc";
/// How long the idle service waits for a job, before it checks again whether a further proof would
/// pay.
const REST: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The digest of the block program, should a fork change it. Further proofs reveal a job's
    /// secret input, so never name another program
    #[arg(long, value_name = "DIGEST", default_value = BLOCK_PROGRAM, hide_default_value = true)]
    block_program: Digest,
}

/// What the main thread owns.
struct ProvingService {
    prover: ManagedProver,
    desk: Arc<Desk>,
    block_program: Digest,
    block: Option<KeptBlock>,
}

pub fn run(arguments: &ServeArgs, flags: &ProverArgs) -> Result<()> {
    let socket = ServiceSocket::listen().context("cannot listen")?;
    let first_number = getrandom::u32().context("no random numbers")?;
    let (sender, orders) = channel();
    let desk = Arc::new(Desk::new(Shelf::new(first_number), sender));
    let mut service = ProvingService {
        prover: flags.prover()?,
        desk: Arc::clone(&desk),
        block_program: arguments.block_program,
        block: None,
    };
    service.prover.warm_up();
    log::info!("listening on {:?}", socket.path());
    let attending = std::thread::Builder::new().spawn(move || desk.attend(&socket));
    attending.context("cannot start a thread")?;

    let mut rest = REST;
    loop {
        if let Ok(order) = orders.recv_timeout(rest) {
            service.answer(order);
        }
        let is_busy = match &mut service.block {
            Some(block) => block.advance(&mut service.prover, &service.desk),
            None => false,
        };
        rest = if is_busy { Duration::ZERO } else { REST };
    }
}

impl ProvingService {
    /// Proves a node's job, and answers its proxy. A block's job is kept for further proofs. Any
    /// other holds secrets, so nothing of it is left by the time the proxy is answered.
    fn answer(&mut self, order: ProofOrder) {
        let start = Instant::now();
        let job = order.job;
        let mut last = None;
        let on_progress = |progress: Progress| {
            last = Some(progress);
            match order.is_cancelled.load(Ordering::SeqCst) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        };
        let body = block::body_of(&job, self.block_program);
        let outcome = match body {
            Some(_) => self.prover.prove_and_keep_tables(&job, on_progress),
            None => self.prover.prove(&job, on_progress),
        };
        let seconds = start.elapsed().as_secs_f64();
        match body.filter(|_| outcome.is_ok()) {
            Some(body) => {
                self.desk.shelf().start_block(body);
                self.block = Some(KeptBlock::new(job, seconds));
            }
            None => {
                drop(job);
                if let Some(block) = &mut self.block {
                    block.note_another_job();
                }
            }
        }
        let reply = match outcome {
            Ok(proof) => {
                let summary = progress::summary(last);
                let what = if body.is_some() { "a block of " } else { "" };
                log::info!("proved {what}{summary} in {seconds:.2} s");
                let words = proof.0.iter().map(|it| it.value()).collect();
                ProveReply::Proved { words, summary }
            }
            Err(error) => {
                log::warn!("a job has no proof: {error}");
                ProveReply::Failed(error.to_string())
            }
        };
        // It fails only if the proxy has gone.
        drop(order.reply.send(reply));
    }
}
