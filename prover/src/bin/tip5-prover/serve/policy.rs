//! Decides whether one more proof of a block pays. It is pure, and reads no clock.
//!
//! Each proof makes every guess of the farm a little cheaper, but the card that makes it does not
//! guess meanwhile.

use tip5_prover::tip5_gpu::Search;

/// Blocks come at random, so this much of a block's time is left on average at any moment.
const SECONDS_LEFT: f64 = 588.0;
/// The permutations that the guesses under all of a block's proofs share.
const SHARED_PERMUTATIONS: f64 = 7.0;

/// The permutations that a guess takes with this many proofs.
pub fn permutations_per_guess(proofs: usize) -> f64 {
    1.0 + SHARED_PERMUTATIONS / proofs.max(1) as f64
}

/// The figures that decide whether to make the next proof.
#[derive(Clone, Copy)]
pub struct Prospect {
    /// The block's proofs so far, the node's own included.
    pub proofs: usize,
    /// How long the next proof would take.
    pub seconds: f64,
    /// The rate of all the cards that would use the proof, as a multiple of the proving card's
    /// rate.
    pub farm_size: f64,
}

impl Prospect {
    /// Whether the next proof gains more guesses than it costs. The gain is over the rest of the
    /// block's time, for the whole farm. The cost is what the card could have guessed while
    /// proving. Both are reckoned as if that card did one permutation a second, as its true rate
    /// cancels out.
    pub fn pays(self) -> bool {
        let rate_now = 1.0 / permutations_per_guess(self.proofs);
        let rate_after = 1.0 / permutations_per_guess(self.proofs + 1);
        let gain = self.farm_size * (rate_after - rate_now) * SECONDS_LEFT;
        let cost = rate_now * self.seconds;
        self.proofs < Search::MAX_SIBLINGS && gain > cost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(seconds: f64, farm_size: f64) -> usize {
        let pays = |&proofs: &usize| {
            let prospect = Prospect {
                proofs,
                seconds,
                farm_size,
            };
            prospect.pays()
        };
        1 + (1..).take_while(pays).count()
    }

    #[test]
    fn cheaper_proofs_and_a_larger_farm_call_for_more() {
        assert_eq!([1.6, 0.4, 0.1].map(|it| count(it, 1.0)), [47, 98, 199]);
        assert_eq!([0.01, 4.0, 100.0].map(|it| count(1.6, it)), [3, 98, 256]);
        assert_eq!([600.0, f64::NAN].map(|it| count(it, 1.0)), [1, 1]);
    }

    /// A block ends at a random time. A lone card first proves, and then guesses until the end.
    #[test]
    fn no_other_count_makes_a_lone_card_much_faster() {
        for seconds in [0.2, 1.6, 20.0] {
            let mean_rate = |proofs: usize| {
                let proving = (proofs - 1) as f64 * seconds;
                (-proving / SECONDS_LEFT).exp() / permutations_per_guess(proofs)
            };
            let best = (1..=256).map(mean_rate).fold(0.0, f64::max);
            assert!(mean_rate(count(seconds, 1.0)) > 0.999 * best, "{seconds}");
        }
    }
}
