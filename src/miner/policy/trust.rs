//! Whether a node is to be given timestamps of ours, after it has refused a block that had one.
//!
//! A node does not say why it refuses a block. If our timestamp was the cause, every restamped
//! block may be lost. If it was not, mining without restamping wastes a fifth of the speed. Only
//! another block can show which, so restamping pauses, and then is tried again.

use crate::Digest;
use crate::miner::timers::Timers;
use std::time::Duration;

/// After a pause, restamping is on trial. If the next restamped block is refused too, the new pause
/// is this many times as long as the trial was. So a node that refuses them all costs about one
/// block in nine.
const PAUSE_PER_TRY: u32 = 8;

#[derive(Default)]
pub(super) struct StampTrust {
    pause: Option<StampPause>,
    /// When the last pause ended, unless a restamped block has been accepted since.
    on_trial_since: Option<Duration>,
}

struct StampPause {
    refused_block: Digest,
    until: Duration,
}

impl StampTrust {
    pub(super) fn is_paused(&self) -> bool {
        self.pause.is_some()
    }

    /// Notes that the node refused this restamped block. Returns the length of the pause that this
    /// starts, or `None` if one is under way.
    pub(super) fn hear_refusal(
        &mut self,
        block: Digest,
        now: Duration,
        timers: &Timers,
    ) -> Option<Duration> {
        if self.is_paused() {
            return None;
        }
        let trial = now - self.on_trial_since.unwrap_or(now);
        let length = (trial * PAUSE_PER_TRY).min(timers.longest_distrust);
        let length = length.max(timers.distrust);
        self.pause = Some(StampPause {
            refused_block: block,
            until: now + length,
        });
        Some(length)
    }

    /// Notes that a refused block was only late. True if that ends a pause.
    pub(super) fn hear_late(&mut self, block: Digest) -> bool {
        let ended = self.pause.take_if(|pause| pause.refused_block == block);
        ended.is_some()
    }

    /// Notes that a restamped block is on the chain. True if that ends a pause.
    pub(super) fn hear_acceptance(&mut self) -> bool {
        std::mem::take(self).is_paused()
    }

    /// Ends a pause whose time is up. True if there was one.
    pub(super) fn expire(&mut self, now: Duration) -> bool {
        let has_ended = self.pause.take_if(|pause| now >= pause.until).is_some();
        if has_ended {
            self.on_trial_since = Some(now);
        }
        has_ended
    }
}

#[test]
fn a_pause_grows_with_the_try_that_failed_until_a_block_is_accepted() {
    let minutes = |count: u64| Duration::from_secs(60 * count);
    let mut trust = StampTrust::default();
    let timers = Timers::default();
    let refuse =
        |trust: &mut StampTrust, at| trust.hear_refusal(Digest::ZERO, minutes(at), &timers);

    assert_eq!(refuse(&mut trust, 500), Some(minutes(10)));
    assert_eq!(refuse(&mut trust, 501), None);
    assert!(!trust.hear_late(Digest::MAX) && !trust.expire(minutes(509)));
    assert!(trust.expire(minutes(510)) && !trust.is_paused());

    assert_eq!(refuse(&mut trust, 540), Some(minutes(8 * 30)));
    assert!(trust.hear_late(Digest::ZERO) && !trust.is_paused());
    assert_eq!(refuse(&mut trust, 90_000), Some(timers.longest_distrust));

    assert!(trust.hear_acceptance() && !trust.hear_acceptance());
    assert_eq!(refuse(&mut trust, 99_000), Some(minutes(10)));
}
