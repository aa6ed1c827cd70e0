//! What to ask a source about its chain and our blocks, in what order, and what of it to report.

use crate::Digest;
use crate::miner::block::{Form, Parcel};
use crate::miner::failure::{Answer, Failure};
use crate::miner::node::Client;
use crate::miner::policy::{Chain, Poll, Report, Ruling, Tip};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// The most tries to read a chain whose tip keeps moving while it is read.
const MAX_READS: usize = 20;
/// The most deep heights that are looked up in one turn. A relay's rigs can ask for many, and a
/// found block must wait for the turn's lookups.
const LOOKUPS_PER_TURN: usize = 4;

/// What a link remembers of its source from one turn to the next, even on a new connection.
pub(super) struct Conversation {
    report: Box<dyn FnMut(Report) + Send>,
    /// A block to send. It waits here while the source is down.
    outbox: Option<Arc<Parcel>>,
    /// A block that has left the outbox, and whose ruling has not been reported.
    awaited: Option<Digest>,
    /// The last block that the source took. Once it is the source's tip, the source is asked
    /// whether it was paid for composing that block.
    taken: Option<Digest>,
    /// The heights that the chain is to include, however deep they are.
    watched: Vec<u64>,
    /// The watched heights that are yet to be looked up in this round. A round asks once about each
    /// that the chain lacks.
    unasked: VecDeque<u64>,
    /// The earliest time at which the next round may start.
    next_round: Duration,
    round_interval: Duration,
    chain: Option<Arc<Chain>>,
    /// The chain that was last reported, and the form of block that the source then took. A failure
    /// clears this and `polled`, so that both are reported anew.
    shown: Option<(Arc<Chain>, Option<Form>)>,
    /// The poll that was last reported, and the hash of its tip.
    polled: Option<(Digest, Poll)>,
}

impl Conversation {
    pub(super) fn new(round_interval: Duration, report: Box<dyn FnMut(Report) + Send>) -> Self {
        Self {
            report,
            outbox: None,
            awaited: None,
            taken: None,
            watched: Vec::new(),
            unasked: VecDeque::new(),
            next_round: Duration::ZERO,
            round_interval,
            chain: None,
            shown: None,
            polled: None,
        }
    }

    pub(super) fn queue(&mut self, parcel: Arc<Parcel>) {
        self.outbox = Some(parcel);
    }

    pub(super) fn has_parcel(&self) -> bool {
        self.outbox.is_some()
    }

    pub(super) fn watch(&mut self, heights: Vec<u64>) {
        self.watched = heights;
        self.next_round = Duration::ZERO;
    }

    /// Reports the chain, and sends the block in the outbox if there is one. Returns the source's
    /// tip after that.
    pub(super) fn deliver(&mut self, client: &mut dyn Client, now: Duration) -> Answer<Tip> {
        let outcome = self.try_to_deliver(client, now);
        if let Some(hash) = self.awaited.take() {
            (self.report)(Report::Ruling(hash, Ruling::Lost));
        }
        outcome.map_err(Failure::not_of_a_proposal)
    }

    /// Reports what the source offers on `tip`, if that is news and the tip has not moved since.
    pub(super) fn show_poll(&mut self, tip: Tip, poll: Poll) {
        let is_current = self
            .chain
            .as_ref()
            .is_some_and(|it| it.tip.hash == tip.hash);
        let is_known = |(at, old): &(Digest, Poll)| *at == tip.hash && old.repeats(&poll);
        if is_current && !self.polled.as_ref().is_some_and(is_known) {
            (self.report)(Report::Poll(poll.clone()));
            self.polled = Some((tip.hash, poll));
        }
    }

    pub(super) fn show_failure(&mut self, failure: Failure) {
        (self.report)(Report::Failure(failure));
        self.shown = None;
        self.polled = None;
    }

    fn try_to_deliver(&mut self, client: &mut dyn Client, now: Duration) -> Answer<Tip> {
        let tip = self.show_chain(client, now)?;
        let Some(parcel) = self.outbox.take() else {
            return Ok(tip);
        };
        self.awaited = Some(parcel.hash);
        let mut ruling = match tip.could_take(&parcel) {
            true => client.submit(&parcel)?,
            false => Ruling::Lost,
        };
        if ruling == Ruling::Taken {
            self.taken = Some(parcel.hash);
        }
        // A node also refuses a valid block that comes too late. Only its chain shows that this was
        // the cause, so read the chain again.
        let tip = self.show_chain(client, now)?;
        if ruling != Ruling::Taken && !tip.could_take(&parcel) {
            ruling = Ruling::Lost;
        }
        self.awaited = None;
        (self.report)(Report::Ruling(parcel.hash, ruling));
        Ok(tip)
    }

    /// Reads the source's chain, reports it if it has changed, and returns its tip.
    fn show_chain(&mut self, client: &mut dyn Client, now: Duration) -> Answer<Tip> {
        let chain = self.follow(client, now)?;
        // Asking the wallet holds up no work, as a node has no proposal yet for a tip that has just
        // come.
        if let Some(block) = self.taken.take_if(|it| *it == chain.tip.hash)
            && let Some(coins) = client.composer_reward()?
        {
            (self.report)(Report::ComposerReward(block, coins));
        }
        let takes = client.takes();
        let news = Some((Arc::clone(&chain), takes));
        if self.shown != news {
            // The policy forgets an offer when the tip moves, so the next poll is news again.
            self.polled.take_if(|(at, _)| *at != chain.tip.hash);
            (self.report)(Report::Chain(Arc::clone(&chain), takes));
            self.shown = news;
        }
        Ok(self.chain.insert(chain).tip)
    }

    /// The source's present chain. Only what has changed, and a few watched heights, are asked for.
    fn follow(&mut self, client: &mut dyn Client, now: Duration) -> Answer<Arc<Chain>> {
        let mut tip = client.tip()?;
        let lookups = self.next_lookups(now);
        if let Some(chain) = &self.chain
            && chain.tip == tip
            && lookups.is_empty()
        {
            return Ok(Arc::clone(chain));
        }
        // The hashes belong to one chain only if its tip stood still while they were read.
        for _ in 0..MAX_READS {
            let network = client.network();
            let mut block_at = |height| client.block_at(height);
            let old = self.chain.as_deref();
            let mut chain = Chain::follow(old, network, tip, &self.watched, &mut block_at)?;
            chain.look_up(&lookups, &mut block_at)?;
            tip = client.tip()?;
            if tip.hash == chain.tip.hash {
                return Ok(Arc::new(chain));
            }
        }
        Err(Failure::passing("its tip never stands still"))
    }

    /// The next few of the watched heights that the chain lacks. They are taken in rounds, so that
    /// heights which the source cannot answer do not keep the others from being asked.
    fn next_lookups(&mut self, now: Duration) -> Vec<u64> {
        let Some(chain) = &self.chain else {
            return Vec::new();
        };
        if self.unasked.is_empty() && now >= self.next_round {
            let watched = self.watched.iter().copied();
            self.unasked = watched.filter(|&height| chain.lacks(height)).collect();
            self.next_round = now + self.round_interval;
        }
        let count = self.unasked.len().min(LOOKUPS_PER_TURN);
        self.unasked.drain(..count).collect()
    }
}
