//! One device's search of one job. Its further proofs and its share difficulty are fixed when it
//! starts, so a change of either needs a new search.

use crate::miner::block::{FurtherProof, Variant};
use crate::miner::job::MiningJob;
use crate::miner::shares::threshold_of;
use crate::{Batch, Digest, Element, Error, Hasher, Hit, Result, Search, SearchOptions, Wait};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Starting a search costs a card some milliseconds, so not every new proof restarts it. It
/// restarts when the number of proofs has grown by more than one part in this many.
const GROWTH_DIVISOR: usize = 8;
/// A search that has run this long restarts for any new proof.
const SHORTEST_RUN: Duration = Duration::from_secs(3);

pub(super) struct JobSearch {
    pub(super) job: Arc<MiningJob>,
    proofs: Arc<[FurtherProof]>,
    pub(super) share_difficulty: Option<u64>,
    pub(super) nonce: Digest,
    pub(super) search: Search,
    started: Instant,
    /// The counter and the tail that the next batch must start at.
    next: (u64, usize),
}

impl JobSearch {
    /// Starts a search whose hits are blocks, and also shares if there is a `share_difficulty`. A
    /// hasher's first search with further proofs may take seconds to choose its kernel.
    pub(super) fn start(
        hasher: &Hasher,
        job: Arc<MiningJob>,
        proofs: Arc<[FurtherProof]>,
        share_difficulty: Option<u64>,
    ) -> Result<Self> {
        // A fresh nonce keeps this search apart from every other, on any machine.
        let nonce = random_digest()?;
        let first = &job.first().template;
        let options = SearchOptions::new();
        let for_shares = share_difficulty.map_or(Digest::ZERO, threshold_of);
        let search = if job.variants.len() == 1 && proofs.is_empty() {
            let threshold = first.threshold().max(for_shares);
            hasher.search(&first.puzzle(nonce), threshold, options)?
        } else {
            let tail = |block: &Variant| {
                let (tail, threshold) = block.template.tail_before_proof();
                (tail, threshold.max(for_shares))
            };
            let tails = Vec::from_iter(job.variants.iter().map(tail));
            let mut siblings = vec![first.proof_digest()];
            siblings.extend(proofs.iter().map(|proof| proof.digest));
            let head = first.head(nonce);
            hasher
                .search_siblings(&head, &tails, &siblings, options)
                .wait()?
        };
        Ok(Self {
            job,
            proofs,
            share_difficulty,
            nonce,
            search,
            started: Instant::now(),
            next: (0, 0),
        })
    }

    /// Whether this search should be replaced by a search of the same job with these proofs.
    pub(super) fn is_outdated_by(&self, proofs: &[FurtherProof]) -> bool {
        is_outdated(&self.proofs, proofs, self.started.elapsed())
    }

    pub(super) fn is_block(&self, hit: &Hit) -> bool {
        hit.hash <= self.job.variants[hit.tail].template.threshold()
    }

    /// The header and the proof that a hit was found under.
    pub(super) fn variant_of(&self, hit: &Hit) -> Variant {
        let variant = self.job.variants[hit.tail].clone();
        match hit.sibling.checked_sub(1) {
            Some(further) => variant.with_proof(self.proofs[further].clone()),
            None => variant,
        }
    }

    /// Fails unless the batch starts where the last one ended.
    pub(super) fn check_order(&mut self, batch: &Batch) -> Result<()> {
        let next = match batch.tails.end < self.job.variants.len() {
            true => (batch.counters.start, batch.tails.end),
            false => (batch.counters.end, 0),
        };
        if (batch.counters.start, batch.tails.start) != std::mem::replace(&mut self.next, next) {
            return Err(Error::WrongResult("it skipped a batch".to_owned()));
        }
        Ok(())
    }
}

/// Whether a search of this `age` should restart with the `offered` proofs. If a proof in use has
/// been withdrawn, it restarts at once. If proofs were only added, it restarts when that is worth
/// the cost.
fn is_outdated(in_use: &[FurtherProof], offered: &[FurtherProof], age: Duration) -> bool {
    let still_offered = in_use.iter().zip(offered);
    let kept = still_offered.take_while(|(old, new)| old.digest == new.digest);
    if kept.count() < in_use.len() {
        return true;
    }
    let gained = offered.len() - in_use.len();
    gained > in_use.len() / GROWTH_DIVISOR || gained > 0 && age >= SHORTEST_RUN
}

fn random_digest() -> Result<Digest> {
    let mut words = [0; 5];
    getrandom::fill(bytemuck::cast_slice_mut(&mut words))
        .map_err(|error| Error::Unavailable(format!("no random numbers: {error}")))?;
    Ok(Digest(words.map(Element::new)))
}

#[test]
fn a_search_starts_again_for_a_real_gain_or_a_withdrawn_proof() {
    let proof = |number| FurtherProof::without_words(Digest([Element::new(number); 5]));
    let proofs = |numbers: std::ops::Range<u64>| Vec::from_iter(numbers.map(proof));
    for (in_use, offered, seconds, expected) in [
        (0..0, 0..0, 99, false),
        (0..0, 0..1, 0, true),
        (0..80, 0..80, 99, false),
        (0..80, 0..90, 2, false),
        (0..80, 0..91, 0, true),
        (0..80, 0..81, 3, true),
        (0..80, 0..0, 0, true),
        (0..80, 1..82, 0, true),
    ] {
        let age = Duration::from_secs(seconds);
        let outcome = is_outdated(&proofs(in_use.clone()), &proofs(offered.clone()), age);
        assert_eq!(outcome, expected, "{in_use:?} to {offered:?}");
    }
}
