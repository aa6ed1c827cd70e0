//! The one job that the service keeps: that of a block's last proof, of which it makes further
//! proofs while they pay.

use super::clients::Desk;
use super::policy::Prospect;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};
use tip5_prover::tip5_gpu::{Digest, Element, Params};
use tip5_prover::{Error, Job, ManagedProver, Progress};

/// After another job, work on the block resumes only if a miner still asks for it this much later.
/// A node's jobs come in runs, and a run usually means that the chain has moved past the block.
const QUIET: Duration = Duration::from_secs(2);
/// A further proof takes about this fraction of a whole proof's time. The estimate starts from
/// this, and then follows the measured times.
const FURTHER_PART: f64 = 0.25;

/// The digest by which a block's puzzle names its body, if this is a job of the block program.
/// That program's input is the body's hash, reversed.
pub fn body_of(job: &Job, block_program: Digest) -> Option<Digest> {
    let claim = job.claim();
    let program = claim.program_digest.0.map(|it| Element::new(it.value()));
    let hash = Vec::from_iter(claim.input.iter().rev().map(|it| Element::new(it.value())));
    (Digest(program) == block_program).then(|| Params::NEPTUNE.hash_varlen(&hash))
}

/// A block's job, and what is needed to decide whether to prove it again.
pub struct KeptBlock {
    job: Job,
    /// How long the last whole proof took. One is needed again if the tables have left the card.
    whole_seconds: f64,
    /// About how long a proof takes from the tables on the card.
    further_seconds: f64,
    /// When the latest other job ended, if there has been one since this block's last proof.
    interrupted: Option<Instant>,
    /// The card's permutations a second. It is measured once, when a miner first reports a rate.
    card_rate: Option<f64>,
    /// Whether a further proof has failed, even after its retries. No more are tried then.
    has_failed: bool,
}

impl KeptBlock {
    /// Takes the job, and how long its first proof took.
    pub fn new(job: Job, seconds: f64) -> Self {
        Self {
            job,
            whole_seconds: seconds,
            further_seconds: seconds * FURTHER_PART,
            interrupted: None,
            card_rate: None,
            has_failed: false,
        }
    }

    /// Notes that another job has just had the card, which pauses the work on this block.
    pub fn note_another_job(&mut self) {
        self.interrupted = Some(Instant::now());
    }

    /// Makes one more proof if that pays, and gives way to any job. Returns whether it made one.
    pub fn advance(&mut self, prover: &mut ManagedProver, desk: &Desk) -> bool {
        let is_wanted = |end: Instant| desk.shelf().was_wanted_since(end + QUIET);
        if self.has_failed || desk.has_a_job() || !self.interrupted.is_none_or(is_wanted) {
            return false;
        }
        // Why no more proofs are being made, or `None` if one has just been.
        let end = match self.prove_if_it_pays(prover, desk) {
            Ok(true) => None,
            Ok(false) => Some("another would not pay".to_owned()),
            Err(Error::Cancelled) => return false,
            Err(error) => {
                self.has_failed = true;
                Some(error.to_string())
            }
        };
        let mut shelf = desk.shelf();
        let is_news = std::mem::replace(&mut shelf.end, end.clone()) != end;
        let count = shelf.count();
        drop(shelf);
        if let Some(cause) = end.as_ref().filter(|_| is_news) {
            let level = match self.has_failed {
                true => log::Level::Warn,
                false => log::Level::Info,
            };
            log::log!(level, "stopping at {count} further proofs, as {cause}");
            prover.release_tables();
        }
        end.is_none()
    }

    /// Makes one more proof and puts it on the shelf, if the policy says that it pays. Returns
    /// whether it did, or [`Error::Cancelled`] if a node's job came meanwhile.
    fn prove_if_it_pays(&mut self, prover: &mut ManagedProver, desk: &Desk) -> Result<bool, Error> {
        let give_way = |_: Progress| match desk.has_a_job() {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        let farm_rate = desk.shelf().farm_rate(Instant::now());
        if farm_rate.is_some() && self.card_rate.is_none() {
            self.card_rate = Some(prover.time_card(give_way)?);
        }
        let is_quick = prover.has_kept(&self.job);
        let prospect = Prospect {
            proofs: 1 + desk.shelf().count(),
            seconds: match is_quick {
                true => self.further_seconds,
                false => self.whole_seconds,
            },
            // Until a miner has told its rate, this card is taken to be the whole farm.
            farm_size: match (farm_rate, self.card_rate) {
                (Some(farm), Some(card)) => farm / card,
                _ => 1.0,
            },
        };
        if !prospect.pays() {
            return Ok(false);
        }
        let start = Instant::now();
        let proof = prover.prove_further_which_may_leak_secrets(&self.job, give_way)?;
        let seconds = start.elapsed().as_secs_f64();
        log::debug!("a further proof took {seconds:.3} s");
        match is_quick {
            // A mean over the last few keeps one slow proof from ending the run.
            true => self.further_seconds += (seconds - self.further_seconds) / 8.0,
            false => self.whole_seconds = seconds,
        }
        self.interrupted = None;
        desk.shelf().add(proof);
        Ok(true)
    }
}
