//! Shares: guesses that meet an easier threshold than a block's, and so show a rig's true rate.

mod difficulty;
mod reporter;

pub(super) use difficulty::ShareDifficulty;
pub(super) use reporter::Reporter;

use super::Rates;
use crate::Digest;
use std::num::NonZeroU128;

/// The most shares and cards in one report.
pub(super) const MAX_SHARES: usize = 32;
pub(super) const MAX_CARDS: usize = 32;
pub(super) const MAX_NAME_CHARS: usize = 64;

/// The greatest hash that meets a share difficulty. A difficulty of 0 counts as 1.
pub(super) fn threshold_of(difficulty: u64) -> Digest {
    Digest::threshold(NonZeroU128::new(difficulty.into()).unwrap_or(NonZeroU128::MIN))
}

/// The greatest difficulty that a hash meets.
pub(super) fn difficulty_met(hash: Digest) -> f64 {
    1.0 / hash.share()
}

/// Estimates the rig's rate while it has work. A pause lowers every mean, so this takes the highest.
pub(super) fn speed(rates: &Rates) -> f64 {
    rates.last_10s.max(rates.last_60s).max(rates.average)
}

/// Checks that a rig may have this name. The error states the rule.
pub(super) fn check_name(name: &str) -> Result<(), String> {
    let is_fit =
        (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control);
    is_fit.then_some(()).ok_or_else(|| {
        format!("a rig's name has 1 to {MAX_NAME_CHARS} characters, and no control character")
    })
}
