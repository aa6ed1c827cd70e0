//! What is known of each source, and which one's offer to mine.

use super::messages::{SourceCondition, SourceFault};
use super::outcome::Outcome;
use super::trust::StampTrust;
use super::{Action, Assignment, Chain, Poll};
use crate::miner::block::{Form, Parcel, ProofSet, Proposal};
use crate::miner::failure::Failure;
use crate::miner::timers::Timers;
use crate::miner::{Event, SetupProblem, Waiting};
use crate::neptune::network::Network;
use std::sync::Arc;
use std::time::Duration;

/// A later timestamp lowers a block's difficulty. Whatever the timestamp, the block keeps more than
/// this fraction of its proposal's difficulty.
const LEAST_RESTAMPED_DIFFICULTY: f64 = 2.0 / 3.0;

struct SourceState {
    name: Option<String>,
    /// The last chain that it showed. It still counts while the source is down, because a tip that
    /// this chain has passed is still not worth mining on.
    chain: Option<Arc<Chain>>,
    /// The form in which it takes blocks that other sources offered.
    takes: Option<Form>,
    /// Its offer for that chain's tip, or why there is none.
    offer: Result<Arc<Proposal>, Waiting>,
    /// Whether its last poll ran to its end.
    is_up: bool,
    /// Why its last turn failed. Before its first turn, it is neither up nor failed.
    failure: Option<Failure>,
    /// When it failed, if it has not shown its chain since.
    silent_since: Option<Duration>,
    /// Whether it is a relay whose own node has failed.
    is_cut_off: bool,
    doubt: Option<Arc<str>>,
    proofs: ProofSet,
    page: Option<Arc<str>>,
    stamps: StampTrust,
    /// When its tip was seen to change. That is not known for the first tip that it showed, or for
    /// a tip that came while it was down.
    tip_since: Option<Duration>,
    /// How long after `tip_since` it first offered the block that it offers now.
    offer_delay: Option<Duration>,
}

impl SourceState {
    /// Whether the source has an offer, and that offer meets the condition.
    fn offers(&self, is_wanted: impl Fn(&Proposal) -> bool) -> bool {
        self.offer.as_ref().is_ok_and(|offer| is_wanted(offer))
    }
}

pub(super) struct Sources {
    all: Vec<SourceState>,
    has_had_work: bool,
}

impl Sources {
    pub(super) fn new(names: Vec<Option<String>>) -> Self {
        let state = |name| SourceState {
            name,
            chain: None,
            takes: None,
            offer: Err(Waiting::NoPuzzle),
            is_up: false,
            failure: None,
            silent_since: None,
            is_cut_off: false,
            doubt: None,
            proofs: ProofSet::default(),
            page: None,
            stamps: StampTrust::default(),
            tip_since: None,
            offer_delay: None,
        };
        Self {
            all: names.into_iter().map(state).collect(),
            has_had_work: false,
        }
    }

    pub(super) fn hear_chain(
        &mut self,
        index: usize,
        chain: Arc<Chain>,
        takes: Option<Form>,
        now: Duration,
    ) {
        let source = &mut self.all[index];
        if source
            .chain
            .as_ref()
            .is_some_and(|old| old.tip.hash != chain.tip.hash)
        {
            // A tip that came while the source was down may be of any age.
            source.tip_since = source.silent_since.is_none().then_some(now);
        }
        if source.offers(|offer| offer.parent() != chain.tip.hash) {
            source.offer = Err(Waiting::NoPuzzle);
        }
        source.chain = Some(chain);
        source.takes = takes;
        source.silent_since = None;
    }

    pub(super) fn hear_poll(
        &mut self,
        index: usize,
        poll: Poll,
        now: Duration,
        out: &mut Vec<Action>,
    ) {
        let source = &mut self.all[index];
        if let (Some(name), Some(chain)) = (&source.name, &source.chain) {
            if !source.is_up || source.page != poll.page {
                out.push(Action::Emit(Event::NodeUp {
                    node: name.clone(),
                    network: chain.network.to_string(),
                    page: poll.page.as_deref().map(str::to_owned),
                }));
            }
            if poll.is_cut_off && !source.is_cut_off {
                out.push(Action::notice(format!(
                    "the relay {name} has lost its node"
                )));
            }
        }
        source.is_up = true;
        source.failure = None;
        source.is_cut_off = poll.is_cut_off;
        source.page = poll.page;
        // A node that has restarted has lost its proposal, but would still take that block if we
        // sent it whole. So "no puzzle" does not replace an offer of a whole block.
        let has_whole_block = source.offers(|offer| offer.form.is_whole());
        if !(has_whole_block && matches!(poll.offer, Err(Waiting::NoPuzzle))) {
            self.has_had_work |= poll.offer.is_ok();
            if let Ok(new) = &poll.offer
                && !source.offers(|old| old.proved_block() == new.proved_block())
            {
                source.offer_delay = source.tip_since.map(|since| now - since);
            }
            source.offer = poll.offer;
            source.doubt = poll.doubt;
            source.proofs = poll.proofs;
        }
    }

    pub(super) fn hear_failure(
        &mut self,
        index: usize,
        failure: Failure,
        now: Duration,
        out: &mut Vec<Action>,
    ) {
        let source = &mut self.all[index];
        if source.failure.as_ref() != Some(&failure) {
            out.push(Action::Emit(Event::NodeDown {
                node: source.name.clone().unwrap_or_default(),
                error: failure.message.clone(),
                problem: failure.problem,
            }));
        }
        // Most offers are mined on for a while after a failure, but not these two. A node that gave
        // only an id may have restarted, and forgotten the block. A relay that has tried to cheat
        // gets no more work done, even on what it gave before.
        if source.offers(|offer| offer.form == Form::Id) || is_wrong_payee(&failure) {
            source.offer = Err(Waiting::NoPuzzle);
        }
        source.silent_since.get_or_insert(now);
        source.is_up = false;
        source.failure = Some(failure);
    }

    /// Pauses or resumes restamping, by what became of blocks and by the time.
    pub(super) fn review_stamps(
        &mut self,
        outcomes: &[Outcome],
        now: Duration,
        timers: &Timers,
        out: &mut Vec<Action>,
    ) {
        for (index, SourceState { stamps, .. }) in self.all.iter_mut().enumerate() {
            let mut has_resumed = stamps.expire(now);
            for outcome in outcomes {
                match *outcome {
                    Outcome::Accepted {
                        is_restamped: true, ..
                    } => {
                        has_resumed |= stamps.hear_acceptance();
                    }
                    Outcome::Late(block) => has_resumed |= stamps.hear_late(block),
                    Outcome::StampRejected { block, source } if source == index => {
                        if let Some(pause) = stamps.hear_refusal(block, now, timers) {
                            out.push(pause_notice(pause));
                        }
                    }
                    _ => {}
                }
            }
            if has_resumed && !stamps.is_paused() {
                out.push(Action::notice("blocks are restamped again"));
            }
        }
    }

    /// Chooses the offer to mine, or says why there is none. `objection` gives the caller's own
    /// reason, if it has one, not to mine a source's offer.
    ///
    /// Among the usable offers, a source that is in touch with a node comes first, and then one on
    /// a chain with the most work. The order of preference breaks ties. With no usable offer, the
    /// reason comes from the first source in the same order, where those with no node at all come
    /// last.
    pub(super) fn choose(
        &self,
        objection: impl Fn(usize, &Proposal) -> Option<Waiting>,
        now: Duration,
        timers: &Timers,
    ) -> Result<Assignment, Waiting> {
        let usable = |index: usize| {
            let offer = self.live_offer(index, now, timers)?;
            match objection(index, offer) {
                Some(reason) => Err(reason),
                None => Ok(offer),
            }
        };
        // The least rank wins. Tuples compare from the left, and `false` is less than `true`.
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
        let proposal = usable(index)?;
        let source = &self.all[index];
        Ok(Assignment {
            source: index,
            proposal: Arc::clone(proposal),
            restamps: proposal.stamper().is_some() && !source.stamps.is_paused(),
            doubt: source.doubt.clone(),
        })
    }

    /// A source's offer if a block of it could win, and else why there is nothing to mine there.
    fn live_offer(
        &self,
        index: usize,
        now: Duration,
        timers: &Timers,
    ) -> Result<&Arc<Proposal>, Waiting> {
        let source = &self.all[index];
        let is_in_grace = source.silent_since.is_none_or(|at| now - at < timers.grace);
        let is_hopeless = self.is_behind(index) && !self.could_overtake(index);
        match (&source.offer, &source.failure) {
            (_, None) if source.chain.is_none() => Err(Waiting::NoNode),
            (_, None) if is_hopeless => Err(Waiting::Behind),
            (Ok(offer), _) if is_in_grace && !is_hopeless => Ok(offer),
            (Err(reason), None) => Err(*reason),
            (_, Some(failure)) if is_wrong_payee(failure) => Err(Waiting::WrongPayee),
            (_, Some(failure)) if failure.is_unreadable => Err(Waiting::Unreadable),
            _ => Err(Waiting::NoNode),
        }
    }

    /// The chains of a network that have the most work. Unless every source gives its work, they
    /// are compared by height.
    pub(super) fn heaviest(&self, network: Network) -> impl Iterator<Item = &Arc<Chain>> + Clone {
        let chains = self.chains().filter(move |chain| chain.network == network);
        let by_work = chains.clone().all(|chain| chain.tip.work.is_some());
        let weight = move |chain: &Chain| (chain.tip.work.filter(|_| by_work), chain.tip.height);
        let most = chains.clone().map(|chain| weight(chain)).max();
        chains.filter(move |chain| Some(weight(chain)) == most)
    }

    fn is_behind(&self, index: usize) -> bool {
        let is_behind = |own: &Arc<Chain>| {
            let mut heaviest = self.heaviest(own.network);
            heaviest.all(|chain| chain.tip.hash != own.tip.hash)
        };
        self.chain(index).is_some_and(is_behind)
    }

    /// Whether a block of this source's offer would be taller and heavier than every tip, as when
    /// the source is on the lighter of two rival tips of one height.
    fn could_overtake(&self, index: usize) -> bool {
        let Some(own) = self.chain(index) else {
            return false;
        };
        let Ok(offer) = &self.all[index].offer else {
            return false;
        };
        let gain = offer.template.difficulty() * LEAST_RESTAMPED_DIFFICULTY;
        let work = own.tip.work.map(|work| work.saturating_add(gain as u128));
        let mut heaviest = self.heaviest(own.network);
        heaviest.all(|chain| own.tip.height >= chain.tip.height && work > chain.tip.work)
    }

    /// The further proofs for this proposal from the relay that gave it. There are none once that
    /// relay offers another block.
    pub(super) fn relayed_proofs(&self, proposal: &Proposal) -> ProofSet {
        let has_it = |source: &&SourceState| {
            source.name == proposal.origin.source
                && source.offers(|offer| offer.proved_block() == proposal.proved_block())
        };
        let relay = self.all.iter().find(has_it);
        relay.map(|it| it.proofs.clone()).unwrap_or_default()
    }

    pub(super) fn chains(&self) -> impl Iterator<Item = &Arc<Chain>> + Clone {
        self.all.iter().filter_map(|source| source.chain.as_ref())
    }

    /// A chain with the most work, on the network of the first source that has shown a chain.
    pub(super) fn best_chain(&self) -> Option<&Arc<Chain>> {
        self.heaviest(self.chains().next()?.network).next()
    }

    pub(super) fn chain(&self, index: usize) -> Option<&Arc<Chain>> {
        self.all[index].chain.as_ref()
    }

    /// Whether this source offered the parcel's block.
    pub(super) fn is_origin(&self, index: usize, parcel: &Parcel) -> bool {
        self.all[index].name == parcel.source
    }

    /// Whether this source can read a parcel that another source offered.
    pub(super) fn takes(&self, index: usize, parcel: &Parcel) -> bool {
        // An id is good only at the node that gave it. If no source has that node's name, it may be
        // one of ours that had another name in the last run, so every tarpc node is tried.
        let is_stray_id = parcel.form == Form::Id && !self.has_one_named(&parcel.source);
        let form = if is_stray_id {
            Form::Tarpc
        } else {
            parcel.form
        };
        self.all[index].takes == Some(form)
    }

    /// Whether we are out of touch with this source's node: the source has failed, or it is a relay
    /// whose own node has.
    pub(super) fn is_cut_off(&self, index: usize) -> bool {
        self.all[index].is_cut_off || self.all[index].failure.is_some()
    }

    /// How long after its tip this source first offered the block that it offers now.
    pub(super) fn offer_delay(&self, index: usize) -> Option<Duration> {
        self.all[index].offer_delay
    }

    /// What is wrong with each source. The demo's has no name, and is left out.
    pub(super) fn conditions(
        &self,
        in_use: Option<usize>,
        now: Duration,
        timers: &Timers,
    ) -> Vec<SourceCondition> {
        let condition = |(index, source): (usize, &SourceState)| {
            let fault = match &source.failure {
                Some(failure) => Some(SourceFault::Failed(failure.clone())),
                None => source.is_cut_off.then_some(SourceFault::CutOff),
            };
            let silence = now - source.silent_since.unwrap_or(now);
            Some(SourceCondition {
                name: source.name.clone()?,
                fault,
                grace_left: (in_use == Some(index)).then(|| timers.grace.saturating_sub(silence)),
                refuses_our_timestamps: source.stamps.is_paused(),
            })
        };
        self.all.iter().enumerate().filter_map(condition).collect()
    }

    pub(super) fn has_one_named(&self, name: &Option<String>) -> bool {
        self.all.iter().any(|source| source.name == *name)
    }

    pub(super) fn count(&self) -> usize {
        self.all.len()
    }

    /// Whether any source has been polled to the end, or has failed.
    pub(super) fn has_heard(&self) -> bool {
        self.all
            .iter()
            .any(|source| source.is_up || source.failure.is_some())
    }

    /// Each source's failure, if all of them are lasting and no source has ever given work.
    pub(super) fn hopeless(&self) -> Option<String> {
        if self.has_had_work {
            return None;
        }
        let cause = |source: &SourceState| {
            let failure = source.failure.as_ref().filter(|it| it.lasting)?;
            Some(format!("{}: {}", source.name.as_ref()?, failure.message))
        };
        let causes: Option<Vec<_>> = self.all.iter().map(cause).collect();
        Some(causes?.join("; "))
    }
}

fn is_wrong_payee(failure: &Failure) -> bool {
    failure.problem == Some(SetupProblem::WrongPayee)
}

fn pause_notice(length: Duration) -> Action {
    let minutes = length.as_secs().div_ceil(60);
    Action::notice(format!(
        "the node rejected a restamped block, so for up to {minutes} min blocks are mined as it \
         gives them; check that its clock and this one agree"
    ))
}
