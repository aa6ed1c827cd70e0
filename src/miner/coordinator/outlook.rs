//! Estimates the mean time to a block and the mean income, from the latest work and a rate.

use crate::miner::{Composition, Work};
use std::time::Duration;

/// How long the pay of our node's own block stays in the estimate after that block was last mined.
/// It spans several blocks, because at each height a node that composes offers other composers'
/// blocks until its own is ready.
const OWN_PAY_LASTS: Duration = Duration::from_secs(1800);

/// The difficulty and the pay of the block that was last being mined. They are kept through a
/// pause.
#[derive(Default)]
pub(super) struct Outlook {
    difficulty: Option<f64>,
    /// In coins. The demo pays none.
    pay: Option<f64>,
    /// When a block that our own node composed was last being mined.
    own_block_mined: Option<Duration>,
}

impl Outlook {
    pub(super) fn note(&mut self, work: &Work, composition: Option<&Composition>, now: Duration) {
        self.difficulty = Some(work.difficulty);
        if let Some(composer_reward) = composition.and_then(|it| it.composer_reward) {
            self.pay = Some(work.reward + composer_reward);
            self.own_block_mined = Some(now);
        } else if self
            .own_block_mined
            .is_none_or(|at| now - at >= OWN_PAY_LASTS)
        {
            self.pay = work.node.is_some().then_some(work.reward);
        }
    }

    pub(super) fn block_seconds(&self, rate: f64) -> Option<f64> {
        Some(self.difficulty? / rate).filter(|seconds| seconds.is_finite())
    }

    pub(super) fn coins_per_day(&self, rate: f64) -> Option<f64> {
        Some(self.pay? * 86_400.0 / self.block_seconds(rate)?)
    }
}
