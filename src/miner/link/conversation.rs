//! What to ask a source, in what order, and what of it to report. It has no socket or clock of its
//! own, so the simulation runs it too.

use crate::Digest;
use crate::miner::node::{Answer, Client, Failure};
use crate::miner::policy::{Chain, Form, Parcel, Poll, Report, Tip, Verdict};
use std::sync::Arc;
use std::time::Duration;

/// How often a chain is read again because its tip moved meanwhile.
const MAX_READS: usize = 20;

pub(crate) enum LinkOrder {
    /// The policy sends no other until this one has a verdict.
    Send(Arc<Parcel>),
    Watch(Vec<u64>),
}

pub(crate) struct Conversation<P> {
    /// A block to send. It waits here while the source is down.
    outbox: Option<Arc<Parcel>>,
    /// A block that has left the outbox, and whose verdict has not been reported.
    awaited: Option<Digest>,
    watched: Vec<u64>,
    /// When to look for the watched heights that the chain lacks, and how often.
    next_lookup: Duration,
    lookup_interval: Duration,
    chain: Option<Arc<Chain>>,
    /// What has been reported since the last failure.
    shown: Option<(Arc<Chain>, Option<Form>)>,
    polled: Option<(Digest, Poll<Arc<P>>)>,
}

impl<P> Conversation<P> {
    pub(crate) fn new(lookup_interval: Duration) -> Self {
        Self {
            outbox: None,
            awaited: None,
            watched: Vec::new(),
            next_lookup: Duration::ZERO,
            lookup_interval,
            chain: None,
            shown: None,
            polled: None,
        }
    }

    pub(crate) fn take(&mut self, order: LinkOrder) {
        match order {
            LinkOrder::Send(parcel) => self.outbox = Some(parcel),
            LinkOrder::Watch(heights) => {
                (self.watched, self.next_lookup) = (heights, Duration::ZERO)
            }
        }
    }

    /// One round of calls. A failure must be passed to [`Self::fail`].
    ///
    /// The chain is reported and a block is sent before any proposal is asked for. So a proposal
    /// that cannot be read neither hides a new tip nor holds up a block.
    pub(crate) fn turn(
        &mut self,
        client: &mut dyn Client<P>,
        now: Duration,
        report: &mut impl FnMut(Report<Arc<P>>),
    ) -> Answer<()> {
        let tip = (self.deliver(client, now, report)).map_err(Failure::not_of_a_proposal)?;
        let poll = client.poll(tip)?;
        if !(self.polled.as_ref()).is_some_and(|(at, old)| *at == tip.hash && is_same(old, &poll)) {
            report(Report::Poll(poll.clone()));
            self.polled = Some((tip.hash, poll));
        }
        Ok(())
    }

    pub(crate) fn fail(&mut self, failure: Failure, report: &mut impl FnMut(Report<Arc<P>>)) {
        report(Report::Failure(failure));
        if let Some(hash) = self.awaited.take() {
            report(Report::Verdict(hash, Verdict::Lost));
        }
        (self.shown, self.polled) = (None, None);
    }

    /// Reports the chain and sends the block in the outbox. Returns the tip after that.
    fn deliver(
        &mut self,
        client: &mut dyn Client<P>,
        now: Duration,
        report: &mut impl FnMut(Report<Arc<P>>),
    ) -> Answer<Tip> {
        let tip = self.show_chain(client, now, report)?;
        let Some(parcel) = self.outbox.take() else {
            return Ok(tip);
        };
        self.awaited = Some(parcel.hash);
        let verdict = (parcel.parent == tip.hash).then(|| client.submit(&parcel));
        let verdict = verdict.transpose()?.unwrap_or(Verdict::Lost);
        // A node also refuses a block that comes late, which only its chain tells apart.
        let tip = self.show_chain(client, now, report)?;
        let is_late = parcel.parent != tip.hash && verdict != Verdict::Taken;
        self.awaited = None;
        report(Report::Verdict(
            parcel.hash,
            if is_late { Verdict::Lost } else { verdict },
        ));
        Ok(tip)
    }

    fn show_chain(
        &mut self,
        client: &mut dyn Client<P>,
        now: Duration,
        report: &mut impl FnMut(Report<Arc<P>>),
    ) -> Answer<Tip> {
        let chain = self.follow(client, now)?;
        let new = (Arc::clone(&chain), client.takes());
        if self.shown.as_ref() != Some(&new) {
            report(Report::Chain(Arc::clone(&chain), new.1));
            self.shown = Some(new);
        }
        Ok(self.chain.insert(chain).tip)
    }

    fn follow(&mut self, client: &mut dyn Client<P>, now: Duration) -> Answer<Arc<Chain>> {
        let mut tip = client.tip()?;
        if let Some(chain) = self.chain.as_ref().filter(|chain| chain.tip == tip) {
            let is_lacking = |&height: &u64| height < tip.height && chain.at(height).is_none();
            if now < self.next_lookup || !self.watched.iter().any(is_lacking) {
                return Ok(Arc::clone(chain));
            }
        }
        self.next_lookup = now + self.lookup_interval;
        // The hashes belong to one chain only if its tip stood still while they were read.
        for _ in 0..MAX_READS {
            let (old, place) = (self.chain.as_deref(), (client.network(), tip));
            let chain = Chain::follow(old, place, &self.watched, |it| client.block_at(it))?;
            tip = client.tip()?;
            if tip.hash == chain.tip.hash {
                return Ok(Arc::new(chain));
            }
        }
        Err(Failure::passing("its tip never stands still"))
    }
}

fn is_same<P>(old: &Poll<Arc<P>>, new: &Poll<Arc<P>>) -> bool {
    let key = |poll: &Poll<Arc<P>>| {
        let offer = poll.offer.as_ref().map(|it| Arc::as_ptr(&it.proposal));
        (offer.map_err(|reason| *reason), poll.is_cut_off)
    };
    key(old) == key(new) && old.doubt == new.doubt
}
