//! Learns from the node's wallet whether that node composed a block. No cheap call says so.

use super::calls::{WalletEntry, WalletEvent};
use crate::neptune::rewards::{COIN, LOCK_PERIOD, subsidy};
use crate::neptune::whole_block::BACKDATING_LIMIT;

/// The coins that a wallet got for composing the block of this height and timestamp, if any.
///
/// A block pays its guesser and its composer each in two halves, of which one is locked. The
/// guesser's is released exactly [`LOCK_PERIOD`] after the block's timestamp. The composer's counts
/// from the time of the block's transaction instead, with half an hour added. So an amount that
/// came with this block, and is locked for about that long but not exactly, is the composer's half.
pub(super) fn composer_reward(wallet: &[WalletEntry], height: u64, timestamp: u64) -> Option<f64> {
    let with_this_block = WalletEvent::Confirmed {
        block_height: height,
        timestamp,
    };
    let guessers_release = timestamp.saturating_add(LOCK_PERIOD);
    let mut locked_half = 0.0;
    for entry in wallet.iter().filter(|it| it.received == with_this_block) {
        let difference = entry.release_date.map(|it| it.abs_diff(guessers_release));
        if difference.is_some_and(|it| (1..=BACKDATING_LIMIT).contains(&it)) {
            locked_half += entry.amount as f64 / COIN;
        }
    }
    (locked_half > 0.0).then(|| subsidy(height).min(2.0 * locked_half))
}

#[test]
fn only_the_composers_locked_half_of_this_block_counts() {
    const TIME: u64 = 1_800_000_000_000;
    let entry = |block_height, coins: f64, locked_for: Option<u64>| WalletEntry {
        received: WalletEvent::Confirmed {
            block_height,
            timestamp: TIME,
        },
        amount: (coins * COIN) as i128,
        release_date: locked_for.map(|it| TIME + it),
    };
    let mut wallet = vec![
        entry(6, 20.0, Some(LOCK_PERIOD + 1_700_000)),
        entry(7, 48.0, None),
        entry(7, 48.0, Some(LOCK_PERIOD)),
        entry(7, 5.0, Some(86_400_000)),
    ];
    assert_eq!(composer_reward(&wallet, 7, TIME), None);
    wallet.push(entry(7, 16.0, None));
    wallet.push(entry(7, 16.0, Some(LOCK_PERIOD + 1_700_000)));
    assert_eq!(composer_reward(&wallet, 7, TIME), Some(32.0));
    assert_eq!(composer_reward(&wallet, 7, TIME + 1), None);
}
