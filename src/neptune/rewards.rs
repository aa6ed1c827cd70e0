//! What a block pays, and for how long a part of that is locked.

/// How many of the chain's smallest units make one coin.
pub(crate) const COIN: f64 = 4e30;
/// Half of the guesser's part of a reward, and half of the composer's, cannot be spent for this long
/// after the block's timestamp. It is three years of 365.24 days, in milliseconds.
pub(crate) const LOCK_PERIOD: u64 = 3 * 36_524 * 864_000;

const FIRST_SUBSIDY: f64 = 128.0;
const BLOCKS_BETWEEN_HALVINGS: u64 = 160_815;
/// The chain was started again after this many blocks, which still count toward the first halving.
const BLOCKS_BEFORE_THE_RESTART: u64 = 21_310;

/// The new coins in a block of this height, which its composer and its guesser share.
pub(crate) fn subsidy(height: u64) -> f64 {
    let halvings = height.saturating_add(BLOCKS_BEFORE_THE_RESTART) / BLOCKS_BETWEEN_HALVINGS;
    FIRST_SUBSIDY * 0.5f64.powf(halvings as f64)
}

/// The least that a block pays its composer, if it pays its guesser `guesser_reward` coins.
///
/// The guesser's reward includes the transactions' fees, and a block does not say how large they
/// are. The composer's true reward is this result plus those fees.
pub(crate) fn least_composer_reward(height: u64, guesser_reward: f64) -> f64 {
    (subsidy(height) - guesser_reward).max(0.0)
}

#[test]
fn the_subsidy_halves_and_the_composer_gets_what_the_guesser_does_not() {
    let heights = [1, 139_504, 139_505, 300_320, u64::MAX];
    assert_eq!(heights.map(subsidy), [128.0, 128.0, 64.0, 32.0, 0.0]);
    assert_eq!(least_composer_reward(54_000, 97.0), 31.0);
    assert_eq!(least_composer_reward(54_000, 130.0), 0.0);
}
