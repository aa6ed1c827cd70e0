//! The one job that the service keeps: the last proof of a block, of which it makes more.

use super::clients::Desk;
use super::policy::Prospect;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};
use tip5_prover::tip5_gpu::{Digest, Element, Params};
use tip5_prover::{Error, Job, ManagedProver, Progress};

/// After another job, the block is taken up again only if a miner still asks for it this much
/// later. A node's jobs come in runs, and a run usually means that the block has been passed by.
const QUIET: Duration = Duration::from_secs(2);
/// A further proof takes about this part of a whole one's time. It serves until one has been timed.
const FURTHER_PART: f64 = 0.25;

/// The digest by which a block's puzzle names its body, if this is a job of the block program.
/// That program's input is the body's hash, reversed.
pub fn body_of(job: &Job, block_program: Digest) -> Option<Digest> {
    let claim = job.claim();
    let program = claim.program_digest.0.map(|it| Element::new(it.value()));
    let hash = Vec::from_iter(claim.input.iter().rev().map(|it| Element::new(it.value())));
    (Digest(program) == block_program).then(|| Params::NEPTUNE.hash_varlen(&hash))
}

pub struct Block {
    job: Job,
    /// How long its last whole proof took, and about how long a further one does.
    whole_seconds: f64,
    further_seconds: f64,
    /// When the last other job ended, if one has since this was last worked on.
    interrupted: Option<Instant>,
    /// The card's permutations a second, once a miner's rate has had to be compared with them.
    card_rate: Option<f64>,
    /// Whether the GPU has failed at it, even after its retries.
    has_failed: bool,
}

impl Block {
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

    pub fn note_another_job(&mut self) {
        self.interrupted = Some(Instant::now());
    }

    /// Makes one more proof if that pays, and gives way to any job. Returns whether it made one.
    pub fn advance(&mut self, prover: &mut ManagedProver, desk: &Desk) -> bool {
        let is_wanted = |end: Instant| desk.shelf().was_wanted_since(end + QUIET);
        if self.has_failed || desk.has_a_job() || !self.interrupted.is_none_or(is_wanted) {
            return false;
        }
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
            farm_size: (farm_rate.zip(self.card_rate)).map_or(1.0, |(farm, card)| farm / card),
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
