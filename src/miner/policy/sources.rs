//! What is known of each source, and which one's offer to mine.

use super::tracker::Outcome;
use super::{Action, Assignment, Chain, Form, Offer, Poll, notice};
use crate::miner::node::{Failure, Network};
use crate::miner::timers::Timers;
use crate::miner::{Event, Waiting};
use std::sync::Arc;
use std::time::Duration;

struct SourceState<P> {
    name: Option<String>,
    /// The last that it showed. It still counts while the source is down: what it showed to be
    /// gone stays gone.
    chain: Option<Arc<Chain>>,
    takes: Option<Form>,
    /// Its offer for that chain's tip, or why there is none.
    offer: Result<Offer<P>, Waiting>,
    serial: u64,
    /// Whether its last poll ran to its end, and else why not, if it has been tried.
    is_up: bool,
    failure: Option<Failure>,
    /// Since when it has not shown its chain.
    silent_since: Option<Duration>,
    is_cut_off: bool,
    doubt: Option<Arc<str>>,
    /// False once it has rejected a timestamp of ours.
    takes_our_stamps: bool,
}

pub(super) struct Sources<P> {
    all: Vec<SourceState<P>>,
    has_had_work: bool,
}

impl<P: Clone> Sources<P> {
    pub(super) fn new(names: Vec<Option<String>>) -> Self {
        let state = |name| SourceState {
            name,
            chain: None,
            takes: None,
            offer: Err(Waiting::NoPuzzle),
            serial: 0,
            is_up: false,
            failure: None,
            silent_since: None,
            is_cut_off: false,
            doubt: None,
            takes_our_stamps: true,
        };
        Self {
            all: names.into_iter().map(state).collect(),
            has_had_work: false,
        }
    }

    pub(super) fn hear_chain(&mut self, index: usize, chain: Arc<Chain>, takes: Option<Form>) {
        let source = &mut self.all[index];
        if (source.offer.as_ref()).is_ok_and(|offer| offer.parent != chain.tip.hash) {
            source.offer = Err(Waiting::NoPuzzle);
        }
        (source.chain, source.takes, source.silent_since) = (Some(chain), takes, None);
    }

    pub(super) fn hear_poll(&mut self, index: usize, poll: Poll<P>, out: &mut Vec<Action<P>>) {
        let source = &mut self.all[index];
        if let (Some(name), Some(chain)) = (&source.name, &source.chain) {
            if !source.is_up {
                let (node, network) = (name.clone(), chain.network.to_string());
                out.push(Action::Emit(Event::NodeUp { node, network }));
            }
            if poll.is_cut_off && !source.is_cut_off {
                out.push(notice(format!("the relay {name} has lost its node")));
            }
        }
        (source.is_up, source.failure, source.is_cut_off) = (true, None, poll.is_cut_off);
        // A node that has restarted has lost its proposal, but would take a whole block of it.
        let is_whole = (source.offer.as_ref()).is_ok_and(|offer| offer.form.is_whole());
        if !(is_whole && matches!(poll.offer, Err(Waiting::NoPuzzle))) {
            self.has_had_work |= poll.offer.is_ok();
            (source.offer, source.doubt) = (poll.offer, poll.doubt);
            source.serial += 1;
        }
    }

    pub(super) fn hear_failure(
        &mut self,
        index: usize,
        failure: Failure,
        now: Duration,
        out: &mut Vec<Action<P>>,
    ) {
        let source = &mut self.all[index];
        if source.failure.as_ref() != Some(&failure) {
            out.push(Action::Emit(Event::NodeDown {
                node: source.name.clone().unwrap_or_default(),
                error: failure.message.clone(),
                problem: failure.problem,
            }));
        }
        // It may have restarted, and forgotten the block.
        if (source.offer.as_ref()).is_ok_and(|offer| offer.form == Form::Id) {
            source.offer = Err(Waiting::NoPuzzle);
        }
        source.silent_since.get_or_insert(now);
        (source.is_up, source.failure) = (false, Some(failure));
    }

    pub(super) fn learn(&mut self, outcome: &Outcome, out: &mut Vec<Action<P>>) {
        if let Outcome::StampRejected { source } = *outcome
            && std::mem::take(&mut self.all[source].takes_our_stamps)
        {
            let message = "the node rejected a restamped block, so blocks are now mined as it \
                gives them; check that its clock and this one agree";
            out.push(notice(message.to_owned()));
        }
    }

    /// The first usable offer on a chain with the most work. Sources that are in touch with a
    /// node come first. With no offer, the reason is that of the first in this order.
    pub(super) fn choose(
        &self,
        objection: impl Fn(usize, &Offer<P>) -> Option<Waiting>,
        now: Duration,
        timers: &Timers,
    ) -> Result<Assignment<P>, Waiting> {
        let usable = |index: usize| {
            let source = &self.all[index];
            let is_in_grace = source.silent_since.is_none_or(|at| now - at < timers.grace);
            match (&source.offer, &source.failure) {
                (_, None) if source.chain.is_none() => Err(Waiting::NoNode),
                (_, None) if self.is_behind(index) => Err(Waiting::Behind),
                (Ok(offer), _) if is_in_grace && !self.is_behind(index) => {
                    objection(index, offer).map_or(Ok(offer), Err)
                }
                (Err(reason), None) => Err(*reason),
                (_, Some(failure)) if failure.is_unreadable => Err(Waiting::Unreadable),
                _ => Err(Waiting::NoNode),
            }
        };
        let rank = |&index: &usize| {
            let outcome = usable(index);
            let is_lost = matches!(outcome, Err(Waiting::NoNode));
            (
                outcome.is_err(),
                is_lost,
                self.is_cut_off(index),
                self.is_behind(index),
            )
        };
        let index = (0..self.all.len())
            .min_by_key(rank)
            .ok_or(Waiting::NoNode)?;
        let (source, offer) = (&self.all[index], usable(index)?);
        Ok(Assignment {
            source: index,
            serial: source.serial,
            restamps: offer.can_restamp && source.takes_our_stamps,
            offer: offer.clone(),
            doubt: source.doubt.clone(),
        })
    }

    /// The chains of a network that have the most work. Unless every source gives its work, they
    /// are compared by height.
    pub(super) fn heaviest(&self, network: Network) -> impl Iterator<Item = &Arc<Chain>> + Clone {
        let chains = self.all.iter().filter_map(|source| source.chain.as_ref());
        let chains = chains.filter(move |chain| chain.network == network);
        let by_work = chains.clone().all(|chain| chain.tip.work.is_some());
        let weight = move |chain: &Chain| (chain.tip.work.filter(|_| by_work), chain.tip.height);
        let most = chains.clone().map(|chain| weight(chain)).max();
        chains.filter(move |chain| Some(weight(chain)) == most)
    }

    fn is_behind(&self, index: usize) -> bool {
        let is_behind = |own: &Arc<Chain>| {
            (self.heaviest(own.network)).all(|chain| chain.tip.hash != own.tip.hash)
        };
        self.chain(index).is_some_and(is_behind)
    }

    /// A heaviest chain of the first source's network.
    pub(super) fn best_chain(&self) -> Option<&Arc<Chain>> {
        let first = self.all.iter().find_map(|source| source.chain.as_ref())?;
        self.heaviest(first.network).next()
    }

    pub(super) fn chain(&self, index: usize) -> Option<&Arc<Chain>> {
        self.all[index].chain.as_ref()
    }

    pub(super) fn takes(&self, index: usize, form: Form) -> bool {
        self.all[index].takes == Some(form)
    }

    pub(super) fn is_cut_off(&self, index: usize) -> bool {
        self.all[index].is_cut_off || self.all[index].failure.is_some()
    }

    pub(super) fn named(&self, name: &Option<String>) -> Option<usize> {
        self.all.iter().position(|source| source.name == *name)
    }

    pub(super) fn count(&self) -> usize {
        self.all.len()
    }

    /// Whether any has been polled to the end, or has failed.
    pub(super) fn has_heard(&self) -> bool {
        (self.all.iter()).any(|source| source.is_up || source.failure.is_some())
    }

    pub(super) fn hopeless(&self) -> Option<String> {
        let cause = |source: &SourceState<P>| {
            let failure =
                (source.failure.as_ref()).filter(|it| it.lasting && !self.has_had_work)?;
            Some(format!("{}: {}", source.name.as_ref()?, failure.message))
        };
        let causes: Option<Vec<_>> = self.all.iter().map(cause).collect();
        Some(causes?.join("; "))
    }
}
