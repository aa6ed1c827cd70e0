//! What a search looks for, and how the reference judges what a device claims to have found. The
//! parent module defines the terms.

use super::{Batch, Hit, Run};
use crate::{Digest, Element, Error, Puzzle, Result};
use rayon::prelude::*;

/// The most hits that a GPU lists for one run.
pub(crate) const MAX_HITS: usize = 4096;
/// The most tails of a search. Each takes 16 KiB on a GPU.
pub(crate) const MAX_TAILS: usize = 4096;
/// The most siblings of a search.
pub(crate) const MAX_SIBLINGS: usize = 256;

/// What a search looks for. A nonce goes through the head, if there is one, and then through each
/// tail. If there are siblings, the tail's result is then hashed with each of them.
#[derive(Debug)]
pub(crate) struct Goal {
    /// Elements 1–4 of every nonce.
    pub(crate) nonce: Digest,
    pub(crate) head: Option<Puzzle>,
    /// First steps that neighbouring tails have in common, which a device does once for them all.
    pub(crate) stems: Vec<Puzzle>,
    pub(crate) tails: Vec<Tail>,
    pub(crate) siblings: Vec<Digest>,
}

#[derive(Debug)]
pub(crate) struct Tail {
    /// The tail as the caller gave it, which the reference hashes.
    whole: Puzzle,
    /// The index in `Goal::stems` of the tail's first steps, if it shares them with a neighbour.
    pub(crate) stem: Option<usize>,
    /// The steps after the stem, or all the steps if there is no stem.
    pub(crate) rest: Puzzle,
    pub(crate) threshold: Digest,
}

/// Identifies one hash of a search. Guesses sort in the order of a batch's hits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Guess {
    pub(crate) tail: usize,
    pub(crate) counter: u64,
    /// Zero in a search that has no siblings.
    pub(crate) sibling: usize,
}

/// What a device says that it found in a run.
pub(crate) struct Claim {
    pub(crate) run: Run,
    /// A few of the run's guesses, hits or not, each with the words of the hash that the device
    /// computed. They let the reference check a run that has no hit.
    pub(crate) probes: Vec<(Guess, [u64; 5])>,
    /// The guesses that hit, in no order, or `None` if there were too many to list.
    pub(crate) hits: Option<Vec<Guess>>,
}

impl Goal {
    /// `given` lists the tails with their thresholds: exactly one if there is no head, and
    /// otherwise one or more. Neighbours that begin with the same steps get a common stem.
    pub(crate) fn new(nonce: Digest, head: Option<&Puzzle>, given: &[(Puzzle, Digest)]) -> Self {
        let mut stems = Vec::new();
        let mut tails = Vec::new();
        let mut left = given;
        while let [(first, _), others @ ..] = left {
            let shared = others.iter().map(|(other, _)| first.shared_steps(other));
            let shared: Vec<usize> = shared.take_while(|&steps| steps > 0).collect();
            // The stem is the fewest steps that any tail of the group shares with the first. A cut
            // there also suits the tails that share more steps with the first.
            let cut = shared.iter().copied().min();
            let group = left.split_off(..=shared.len()).unwrap_or_default();
            tails.extend(group.iter().map(|(whole, threshold)| Tail {
                whole: whole.clone(),
                stem: cut.map(|_| stems.len()),
                rest: whole.split_at(cut.unwrap_or(0))[1].clone(),
                threshold: *threshold,
            }));
            stems.extend(cut.map(|cut| first.split_at(cut)[0].clone()));
        }
        Self {
            nonce,
            head: head.cloned(),
            stems,
            tails,
            siblings: Vec::new(),
        }
    }

    /// Adds a last step, which hashes each tail's result with each of these siblings. There may be
    /// at most [`MAX_SIBLINGS`].
    pub(crate) fn with_siblings(mut self, siblings: &[Digest]) -> Self {
        self.siblings = siblings.to_vec();
        self
    }

    /// The guesses that one counter gives with one tail.
    pub(crate) fn guesses_per_pair(&self) -> u64 {
        self.siblings.len().max(1) as u64
    }

    /// The most pairs that a run may have: as many as are expected to fill a quarter of the list of
    /// hits, at the easiest threshold. The result is at least four.
    pub(crate) fn most_pairs(&self) -> u64 {
        let easiest = self.tails.iter().map(|tail| tail.threshold).max();
        let guesses = (MAX_HITS / 4) as f64 / easiest.unwrap_or_default().share();
        guesses as u64 / self.guesses_per_pair()
    }

    /// Estimates the permutations that one pair costs, as `[fewest, most]`.
    ///
    /// The fewest is for a run whose head and stem are already in the GPU's tables. The most is for
    /// a run that must compute them, and shares the head among only a few tails. On a GPU a sibling
    /// costs three quarters of a permutation, or a little more.
    pub(crate) fn steps_per_pair(&self) -> [u64; 2] {
        let head = self.head.as_ref().map_or(0, |head| head.steps().len());
        let shortest = self.tails.iter().map(|tail| tail.rest.steps().len()).min();
        let longest = self.tails.iter().map(|tail| tail.whole.steps().len()).max();
        let siblings = self.siblings.len();
        let fewest = shortest.unwrap_or(1) + siblings * 3 / 4;
        let most = longest.unwrap_or(1) + head.div_ceil(self.tails.len().min(4)) + siblings;
        [fewest as u64, most as u64]
    }

    /// Computes a guess with the reference. The result has the type `Hit` whether or not it hits.
    pub(crate) fn attempt(&self, guess: Guess) -> Hit {
        let mut nonce = self.nonce;
        nonce.0[0] = Element::new(guess.counter);
        let middle = self.head.as_ref().map_or(nonce, |head| head.hash(nonce));
        let tail = &self.tails[guess.tail].whole;
        let mut hash = tail.hash(middle);
        if let Some(&sibling) = self.siblings.get(guess.sibling) {
            hash = tail.params().hash_pair(hash, sibling);
        }
        Hit {
            counter: guess.counter,
            nonce,
            hash,
            tail: guess.tail,
            sibling: guess.sibling,
        }
    }

    fn is_hit(&self, attempt: &Hit) -> bool {
        attempt.hash <= self.tails[attempt.tail].threshold
    }

    fn wrong(&self, guess: Guess, what: &str) -> Error {
        let mut name = format!("counter {}", guess.counter);
        if self.head.is_some() {
            name += &format!(" with tail {}", guess.tail);
        }
        if !self.siblings.is_empty() {
            name += &format!(" and sibling {}", guess.sibling);
        }
        Error::WrongResult(format!("{name} {what}"))
    }

    /// Checks a claim's probes and each of its hits with the reference, and returns it as a batch.
    ///
    /// Returns `None` if the hits were too many to list, so that the run must be searched again in
    /// parts. Fails if the reference disagrees with the device.
    pub(crate) fn confirm(&self, mut claim: Claim) -> Result<Option<Batch>> {
        if let Some(hits) = &mut claim.hits {
            hits.sort_unstable();
        }
        for &(guess, words) in &claim.probes {
            let probe = self.attempt(guess);
            if probe.hash.0.map(Element::word) != words {
                return Err(self.wrong(guess, "has another hash on the CPU"));
            }
            let is_missed = |hits: &Vec<Guess>| hits.binary_search(&guess).is_err();
            if self.is_hit(&probe) && claim.hits.as_ref().is_some_and(is_missed) {
                return Err(self.wrong(guess, "is a hit that it missed"));
            }
        }
        let run = &claim.run;
        let guesses_per_pair = self.guesses_per_pair();
        let Some(claimed) = &claim.hits else {
            let count = run.pairs().saturating_mul(guesses_per_pair);
            let impossible = format!("it counted more hits than {count} guesses");
            return match count > MAX_HITS as u64 {
                true => Ok(None),
                false => Err(Error::WrongResult(impossible)),
            };
        };
        let confirmed = |index: usize| {
            let guess = claimed[index];
            let is_new = index == 0 || claimed[index - 1] != guess;
            let is_in_run = run.tails.contains(&guess.tail)
                && run.counters.contains(&guess.counter)
                && (guess.sibling as u64) < guesses_per_pair;
            if is_new && is_in_run {
                let attempt = self.attempt(guess);
                if self.is_hit(&attempt) {
                    return Ok(attempt);
                }
            }
            Err(self.wrong(guess, "is not the new hit that it claims"))
        };
        let hits: Result<Vec<Hit>> = match claimed.len() {
            // A miner's few hits need no pool of threads.
            count @ ..=64 => (0..count).map(confirmed).collect(),
            count => (0..count).into_par_iter().map(confirmed).collect(),
        };
        Ok(Some(Batch {
            hits: hits?,
            counters: claim.run.counters,
            tails: claim.run.tails,
            guesses_per_pair,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Params;

    #[test]
    fn false_claims_are_refused() {
        let puzzle = Puzzle::builder().hash_varlen().build().unwrap();
        let tails = vec![(puzzle.clone(), Digest::ZERO); 2];
        for siblings in [&[][..], &[Digest::MAX, Digest::ZERO]] {
            let mut goal = Goal::new(Digest::ZERO, Some(&puzzle), &tails).with_siblings(siblings);
            let mut ranked = Vec::from_iter((0..8).map(|counter| Guess {
                tail: 0,
                counter,
                sibling: 0,
            }));
            ranked.sort_by_key(|&guess| goal.attempt(guess).hash);
            let [first, second, miss] = [0, 1, 2].map(|place| ranked[place]);
            goal.tails[0].threshold = goal.attempt(second).hash;
            let words = goal.attempt(first).hash.0.map(Element::word);
            let confirm = |counters, words, hits| {
                let tails = 0..2;
                let run = Run { counters, tails };
                let probes = vec![(first, words)];
                goal.confirm(Claim { run, probes, hits })
            };
            let batch = confirm(0..8, words, Some(vec![second, first])).unwrap();
            assert_eq!(batch.unwrap().hits.len(), 2);
            assert_eq!(confirm(0..5000, words, None).unwrap(), None);
            let in_tail = |tail| Some(vec![first, Guess { tail, ..first }]);
            let with_sibling = |sibling| Some(vec![first, Guess { sibling, ..first }]);
            let too_many = format!("more hits than {}", 16 * goal.guesses_per_pair());
            for (counters, words, hits, cause) in [
                (0..8, [0; 5], Some(vec![first]), "another hash"),
                (0..8, words, Some(vec![second]), "missed"),
                (0..8, words, Some(vec![first, miss]), "not the new hit"),
                (0..8, words, Some(vec![first, first]), "not the new hit"),
                (0..8, words, in_tail(1), "not the new hit"),
                (0..8, words, in_tail(2), "not the new hit"),
                (0..8, words, with_sibling(2), "not the new hit"),
                (8..16, words, Some(vec![first]), "not the new hit"),
                (0..8, words, None, &too_many),
            ] {
                let error = confirm(counters, words, hits).unwrap_err();
                assert!(error.to_string().contains(cause), "{error}");
            }
        }
    }

    #[test]
    fn neighbours_share_their_first_steps_up_to_where_only_a_digest_passes() {
        let start = || Puzzle::builder().hash_with_right(Digest::MAX);
        let tails = [
            start().hash_varlen().hash_with_left(Digest::ZERO),
            start().hash_varlen().hash_with_left(Digest::MAX),
            start().hash_with_left(Digest::MAX),
            // A whole state passes here, so there is no place to cut.
            start().permute().permute(),
            start().permute().hash_varlen().hash_varlen(),
            start().permute().hash_varlen().hash_varlen(),
            Puzzle::builder_with(Params::NOCKCHAIN)
                .hash_with_right(Digest::MAX)
                .hash_varlen(),
            start(),
        ];
        let tails = tails.map(|tail| (tail.build().unwrap(), Digest::ZERO));
        let goal = Goal::new(Digest::ZERO, Some(&tails[0].0), &tails);
        let stems = Vec::from_iter(goal.tails.iter().map(|tail| tail.stem));
        let first = Some(0);
        let second = Some(1);
        assert_eq!(
            stems,
            [first, first, first, None, second, second, None, None]
        );
        assert_eq!(
            Vec::from_iter(goal.stems.iter().map(|it| it.steps().len())),
            [1, 3]
        );
        for tail in &goal.tails {
            let middle = tail
                .stem
                .map_or(Digest::MAX, |stem| goal.stems[stem].hash(Digest::MAX));
            assert_eq!(tail.rest.hash(middle), tail.whole.hash(Digest::MAX));
        }
    }
}
