//! The thread of a rig or a relay. It feeds the policy, and does what that orders.

use super::demo::Demo;
use super::job::{Job, Solution};
use super::link::{self, Connect, LinkOrder};
use super::node::Proposal;
use super::policy::{Action, Assignment, KeptBounds, Policy, Readiness, Report};
use super::shares::Reporter;
use super::store::Store;
use super::timers::Timers;
use super::{Event, Nodes, Status, Waiting};
use crate::{Digest, Error, Result};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(100);

pub(super) type LivePolicy = Policy<Arc<Proposal>>;

pub(super) enum Message {
    Source(usize, Report<Arc<Proposal>>),
    Found(Box<Solution>),
    /// A rig asked its relay for the block at this height.
    Asked(u64),
    /// Something has changed that the consumer should look at.
    Wake,
}

/// What takes the jobs: a rig's devices, or a relay's rigs.
pub(super) trait JobConsumer {
    /// Looks after itself, and says how fit it is to mine.
    fn tend(&mut self, events: &mut Vec<Event>) -> Readiness;

    fn assign(&mut self, job: Result<Arc<Job>, Waiting>);

    /// A relay must honour this proposal, or with `None` no longer.
    fn keep(&mut self, _id: Digest, _proposal: Option<Arc<Proposal>>) {}

    /// Shows the policy's state to its users. True once it has stopped, and will find no more.
    fn publish(
        &mut self,
        policy: &LivePolicy,
        now: Duration,
        events: &mut Vec<Event>,
    ) -> Result<bool>;

    fn stop(&mut self);
}

pub(super) struct Coordinator {
    policy: LivePolicy,
    started: Instant,
    links: Vec<Sender<LinkOrder>>,
    pub(super) sender: Sender<Message>,
    messages: Receiver<Message>,
    pub(super) store: Option<Store>,
    /// Whether the last write failed, which has then been said.
    is_store_failing: bool,
    /// The proposals that a relay served before it restarted.
    restored: Vec<Arc<Proposal>>,
    job: Option<Arc<Job>>,
    last_notice: Option<Event>,
    events: Vec<Event>,
}

impl Coordinator {
    /// Starts a link to each node. A relay `keeps_offers`, and a rig has a `reporter`.
    pub(super) fn for_nodes(
        nodes: Nodes,
        keeps_offers: Option<KeptBounds>,
        reporter: Option<Arc<Reporter>>,
    ) -> Result<Self> {
        nodes.check()?;
        let names: Vec<_> = nodes.list.iter().map(|it| Some(it.to_string())).collect();
        let (addresses, timers) = (Arc::new(nodes.addresses), nodes.timers);
        let connect = |node: super::Node| -> Connect {
            let (addresses, reporter) = (Arc::clone(&addresses), reporter.clone());
            Box::new(move || node.connect(&addresses, timers, reporter.clone()))
        };
        let policy = Policy::new(names.clone(), nodes.min_reward, timers, keeps_offers);
        let mut coordinator = Self::new(policy, nodes.list.into_iter().map(connect), timers)?;
        if let Some(folder) = nodes.state_dir {
            coordinator.restore(Store::new(&folder), &names, keeps_offers.is_some());
        }
        Ok(coordinator)
    }

    pub(super) fn for_demo(rig: Arc<Mutex<Status>>) -> Result<Self> {
        let timers = Timers::default();
        let connect: Connect = Box::new(move || Ok(Box::new(Demo::new(Arc::clone(&rig)))));
        Self::new(
            Policy::new(vec![None], 0.0, timers, None),
            [connect],
            timers,
        )
    }

    fn new(
        policy: LivePolicy,
        sources: impl IntoIterator<Item = Connect>,
        timers: Timers,
    ) -> Result<Self> {
        let (sender, messages) = mpsc::channel();
        let start = |(index, connect)| {
            let sender = sender.clone();
            link::start(connect, timers, move |report| {
                drop(sender.send(Message::Source(index, report)));
            })
        };
        let links = sources.into_iter().enumerate().map(start);
        Ok(Self {
            policy,
            started: Instant::now(),
            links: links.collect::<Result<_>>()?,
            sender,
            messages,
            store: None,
            is_store_failing: false,
            restored: Vec::new(),
            job: None,
            last_notice: None,
            events: Vec::new(),
        })
    }

    /// Takes up what an earlier run left. No fault of the store is worse than a warning.
    fn restore(&mut self, store: Store, names: &[Option<String>], keeps_offers: bool) {
        let mut warnings = Vec::new();
        let warn = &mut |warning| warnings.push(warning);
        let blocks = store.unsettled(|source| names.contains(source), warn);
        let proposals = keeps_offers.then(|| store.proposals(warn)).transpose();
        let errors = [blocks.as_ref().err(), proposals.as_ref().err()];
        warnings.extend(errors.into_iter().flatten().map(Error::to_string));
        for (block, parcel) in blocks.unwrap_or_default() {
            self.policy.restore_block(block, parcel);
        }
        self.restored = proposals.ok().flatten().unwrap_or_default();
        (self.restored.iter()).for_each(|it| self.policy.restore_offer(&it.offer()));
        self.events.extend(warnings.into_iter().map(notice));
        self.after_writing(store.check());
        self.store = Some(store);
    }

    /// The proposals that a relay must honour from its start.
    pub(super) fn take_restored(&mut self) -> Vec<Arc<Proposal>> {
        std::mem::take(&mut self.restored)
    }

    /// Runs until the consumer has stopped and no block is on its way.
    pub(super) fn run(
        mut self,
        consumer: &mut impl JobConsumer,
        on_event: &mut impl FnMut(Event),
    ) -> Result<()> {
        let (mut outcome, mut had_stopped) = (Ok(()), false);
        loop {
            // After a stop, one more turn takes in the last solutions.
            let is_last =
                had_stopped && self.policy.blocks_on_their_way(self.started.elapsed()) == 0;
            let wait = if is_last { Duration::ZERO } else { TICK };
            let first = self.messages.recv_timeout(wait).ok();
            let now = self.started.elapsed();
            for message in first.into_iter().chain(self.messages.try_iter()) {
                match message {
                    Message::Source(index, report) => self.policy.hear(index, report, now),
                    Message::Found(it) => {
                        self.policy.add_block(it.record, it.parcel, it.device, now)
                    }
                    Message::Asked(height) => self.policy.ask_about(height),
                    Message::Wake => {}
                }
            }
            let readiness = consumer.tend(&mut self.events);
            for action in self.policy.step(readiness, now) {
                self.perform(action, consumer);
            }
            let published = consumer.publish(&self.policy, now, &mut self.events);
            self.events.drain(..).for_each(&mut *on_event);
            if had_stopped && self.policy.blocks_on_their_way(now) == 0 {
                return outcome;
            }
            had_stopped = matches!(published, Ok(true));
            if let Some(error) = published
                .err()
                .or(self.policy.hopeless().map(Error::Unavailable))
            {
                consumer.stop();
                outcome = outcome.and(Err(error));
            }
        }
    }

    fn perform(&mut self, action: Action<Arc<Proposal>>, consumer: &mut impl JobConsumer) {
        // A link's thread ends only when its sender is dropped, so sending cannot fail.
        match (action, self.store.clone()) {
            (Action::Emit(event), _) => self.events.push(event),
            (Action::Mine(order), _) => self.assign(order, consumer),
            (Action::Send(source, parcel), _) => {
                _ = self.links[source].send(LinkOrder::Send(parcel))
            }
            (Action::Watch(heights), _) => {
                (self.links.iter())
                    .for_each(|link| _ = link.send(LinkOrder::Watch(heights.clone())));
            }
            (Action::SaveBlock(block, parcel), Some(store)) => {
                self.after_writing(store.save_block(&block, parcel.as_deref()));
            }
            (Action::DropParcel(hash), Some(store)) => store.drop_parcel(hash),
            (Action::SaveBlock(..) | Action::DropParcel(_), None) => {}
            // A proposal that is not in the store stays whole in memory.
            (Action::KeepOffer(offer), store) => {
                let saved =
                    store.and_then(|it| self.after_writing(it.save_proposal(&offer.proposal)));
                consumer.keep(offer.id, Some(saved.unwrap_or(offer.proposal)));
            }
            (Action::DropOffer(id), store) => {
                consumer.keep(id, None);
                store.inspect(|store| store.drop_proposal(id));
            }
        }
    }

    fn assign(
        &mut self,
        order: Result<Assignment<Arc<Proposal>>, Waiting>,
        consumer: &mut impl JobConsumer,
    ) {
        let job = order.map(|it| Arc::new(Job::new(&it.offer.proposal, it.restamps)));
        if let Ok(job) = &job {
            if self.job.as_ref().is_some_and(|old| job.repeats(old)) {
                return;
            }
            let notice = job.notice();
            if notice != self.last_notice {
                self.events.extend(notice.clone());
                self.last_notice = notice;
            }
        }
        self.job = job.clone().ok();
        consumer.assign(job);
    }

    /// Warns of the first of a run of failures.
    fn after_writing<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let was_failing = std::mem::replace(&mut self.is_store_failing, outcome.is_err());
        if let (Err(error), false) = (&outcome, was_failing) {
            let message = format!("{error}; mining goes on, but a crash could lose a block");
            self.events.push(notice(message));
        }
        outcome.ok()
    }
}

fn notice(message: String) -> Event {
    let problem = None;
    Event::Notice { message, problem }
}
