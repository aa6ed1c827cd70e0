//! The *shelf*: the further proofs that miners can fetch, and the rates that those miners report.

use super::policy::permutations_per_guess;
use std::collections::HashMap;
use std::time::{Duration, Instant};
use tip5_prover::tip5_gpu::Digest;
use tip5_prover::tip5_gpu::service::{ProofsReply, ProofsRequest};
use tip5_prover::triton_vm::prelude::Proof;

/// A miner asks several times a second. One that has not for this long has gone.
const MINER_SILENCE: Duration = Duration::from_secs(5);

/// When a miner last asked for a proof, and how fast it said that it was.
struct MinerContact {
    heard: Instant,
    permutations_per_second: f64,
}

/// The further proofs of one block at a time, numbered so that a miner can ask for the next.
pub struct Shelf {
    /// The digest of that block's body.
    body: Option<Digest>,
    proofs: Vec<Proof>,
    /// The number of the first proof. The others follow it.
    first_number: u64,
    /// Why no more are being made, if that is so.
    pub end: Option<String>,
    /// The miners that have asked for this block, by the id that each gives.
    miners: HashMap<u32, MinerContact>,
}

impl Shelf {
    /// Makes an empty shelf. The numbers of its proofs start from `first_number` times 2^20. That
    /// should be random, so that a miner notices when the service has restarted.
    pub fn new(first_number: u32) -> Self {
        Self {
            body: None,
            proofs: Vec::new(),
            first_number: u64::from(first_number) << 20,
            end: None,
            miners: HashMap::new(),
        }
    }

    /// Makes this block the shelf's. Another block's proofs are dropped. If it is the same block
    /// again, its proofs stay, as they are still good.
    pub fn start_block(&mut self, body: Digest) {
        self.end = None;
        if self.body.replace(body) != Some(body) {
            self.first_number += self.proofs.len() as u64;
            self.proofs.clear();
            self.miners.clear();
        }
    }

    pub fn add(&mut self, proof: Proof) {
        self.proofs.push(proof);
    }

    pub fn count(&self) -> usize {
        self.proofs.len()
    }

    /// Notes the miner's rate, and gives it the next proof that it lacks.
    pub fn answer(&mut self, request: &ProofsRequest, now: Instant) -> ProofsReply {
        if self.body != Some(request.body) {
            return ProofsReply::UnknownBlock;
        }
        self.miners.retain(|_, it| now - it.heard < MINER_SILENCE);
        let miner = MinerContact {
            heard: now,
            permutations_per_second: request.rate * permutations_per_guess(request.proofs_in_use),
        };
        self.miners.insert(request.miner, miner);

        let numbers = self.first_number..self.first_number + self.proofs.len() as u64;
        let last_fetched = request.after.filter(|it| numbers.contains(it));
        let number = last_fetched.map_or(numbers.start, |it| it + 1);
        match self.proofs.get((number - numbers.start) as usize) {
            Some(proof) => ProofsReply::Proof {
                number,
                words: proof.0.iter().map(|it| it.value()).collect(),
            },
            None => ProofsReply::None(match &self.end {
                Some(cause) => format!("the prover's service makes no more, as {cause}"),
                None => "the prover's service is still making them".into(),
            }),
        }
    }

    /// The permutations a second of all the miners of this block, if any has measured its rate.
    pub fn farm_rate(&self, now: Instant) -> Option<f64> {
        let miners = self.miners.values();
        let present = miners.filter(|it| now.saturating_duration_since(it.heard) < MINER_SILENCE);
        let sum: f64 = present.map(|it| it.permutations_per_second).sum();
        (sum > 0.0).then_some(sum)
    }

    /// Whether a miner has asked for this block since that time.
    pub fn was_wanted_since(&self, time: Instant) -> bool {
        self.miners.values().any(|miner| miner.heard >= time)
    }
}

#[test]
fn each_miner_gets_each_proof_once_and_their_rates_add_up() {
    let start = Instant::now();
    let mut shelf = Shelf::new(1);
    let ask = |shelf: &mut Shelf, miner, after| {
        let request = ProofsRequest {
            body: Digest::MAX,
            after,
            miner,
            rate: 100.0,
            proofs_in_use: miner as usize,
        };
        match shelf.answer(&request, start) {
            ProofsReply::Proof { number, words } => Ok((number - (1 << 20), words[0])),
            ProofsReply::None(cause) => Err(cause),
            ProofsReply::UnknownBlock => Err("not proved".to_owned()),
        }
    };
    assert!(ask(&mut shelf, 1, None).unwrap_err().contains("not proved"));
    assert_eq!(shelf.farm_rate(start), None);

    shelf.start_block(Digest::MAX);
    for word in [10u64, 11] {
        shelf.add(Proof(vec![word.into()]));
    }
    shelf.start_block(Digest::MAX);
    assert_eq!(ask(&mut shelf, 1, None), Ok((0, 10)));
    assert_eq!(ask(&mut shelf, 1, Some(1 << 20)), Ok((1, 11)));
    assert_eq!(ask(&mut shelf, 7, Some(u64::MAX)), Ok((0, 10)));
    let last = Some((1 << 20) + 1);
    assert!(ask(&mut shelf, 1, last).unwrap_err().contains("still"));
    assert_eq!(shelf.farm_rate(start), Some(800.0 + 200.0));
    assert_eq!(shelf.farm_rate(start + MINER_SILENCE), None);

    shelf.start_block(Digest::ZERO);
    shelf.start_block(Digest::MAX);
    shelf.add(Proof(vec![12u64.into()]));
    assert_eq!(ask(&mut shelf, 1, last), Ok((2, 12)));
}
