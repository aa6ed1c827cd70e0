//! The rig's own thread: jobs go from the feed to the crew, and found blocks go back.

use super::crew::{Crew, Memo};
use super::feed::{Announcer, Feed};
use super::link::Report;
use super::source::Job;
use super::worker::Board;
use super::{Event, Rates, Status, Waiting, lock};
use crate::Result;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(100);
/// How long a stopping rig waits for its workers, one of which may be about to report a block.
const LAST_CALL: Duration = Duration::from_secs(1);
/// The mean time between a demo's blocks.
const DEMO_BLOCK_SECONDS: f64 = 1.2;
/// Nothing is found at this difficulty, while a demo measures the rate.
const DEMO_WARM_UP: f64 = 1e15;

pub(super) enum Message {
    Node(Report),
    Worker(Memo),
    /// The orders have changed.
    Wake,
}

pub(super) enum Supplier {
    Nodes(Box<Feed>),
    /// The job, and when its difficulty was chosen, in seconds of mining.
    Demo(Arc<Job>, f64),
}

impl Supplier {
    pub(super) fn demo() -> Self {
        Self::Demo(Job::demo(DEMO_WARM_UP), 0.0)
    }
}

pub(super) struct Foreman {
    pub(super) supplier: Supplier,
    pub(super) crew: Crew,
    pub(super) board: Arc<Board>,
    pub(super) published: Arc<Mutex<Status>>,
    pub(super) block_limit: Option<u64>,
}

impl Foreman {
    pub(super) fn run(
        mut self,
        messages: &Receiver<Message>,
        on_event: &mut impl FnMut(Event),
    ) -> Result<()> {
        let (mut announcer, mut events) = (Announcer::default(), Vec::new());
        let mut status = lock(&self.published).clone();
        let (mut last, mut stopped_at) = (Instant::now(), None);
        let mut failure = Ok(());
        loop {
            // This is read before the messages, so that no last message of a worker is missed.
            let crew_ended = stopped_at.is_some() && self.crew.has_ended();
            let first = messages.recv_timeout(TICK).ok();
            let now = Instant::now();
            for message in first.into_iter().chain(messages.try_iter()) {
                self.hear(message, now, &mut status, &mut events);
            }
            let supply = self.supply(now, &mut status, &mut events);
            failure = failure.and_then(|()| self.check());
            if failure.is_err() || self.has_enough(&status) {
                self.board.post(|orders| orders.stopping = true);
            }
            if lock(&self.board.orders).stopping {
                stopped_at.get_or_insert(now);
            } else {
                self.crew.watch(now, &mut events);
                if let Some(supply) = supply {
                    self.assign(supply, &mut announcer, &mut status, &mut events);
                }
            }
            self.measure(now - std::mem::replace(&mut last, now), now, &mut status);
            lock(&self.published).clone_from(&status);
            events.drain(..).for_each(&mut *on_event);
            let quiet = stopped_at.is_some_and(|at| crew_ended || now - at > LAST_CALL);
            if quiet && status.blocks.pending == 0 {
                return failure;
            }
        }
    }

    fn hear(&mut self, message: Message, now: Instant, status: &mut Status, out: &mut Vec<Event>) {
        match (message, &mut self.supplier) {
            (Message::Node(report), Supplier::Nodes(feed)) => feed.hear(report, now, out),
            (Message::Worker(memo), supplier) => {
                let Some((device, solution)) = self.crew.hear(memo, now, out) else {
                    return;
                };
                let found = solution.event(Some(device));
                if let Supplier::Nodes(feed) = supplier {
                    out.extend(feed.deliver(solution, now).then_some(found));
                } else if !self.has_enough(status) {
                    status.blocks.found += 1;
                    out.push(found);
                }
            }
            _ => {}
        }
    }

    fn supply(
        &mut self,
        now: Instant,
        status: &mut Status,
        events: &mut Vec<Event>,
    ) -> Option<Result<Arc<Job>, Waiting>> {
        match &mut self.supplier {
            Supplier::Nodes(feed) => {
                let supply = feed.step(now, events);
                status.blocks = feed.ledger.counts;
                supply
            }
            // A hit does not end a demo's job, and the job changes only when the rate is far
            // from its difficulty, so the devices never idle.
            Supplier::Demo(job, chosen) => {
                let fitting = status.rates.last_10s * DEMO_BLOCK_SECONDS;
                let ratio = job.first().template.difficulty() / fitting;
                let settled = status.mining_seconds - *chosen > 0.7 && status.waiting.is_none();
                if settled && fitting > 0.0 && !(0.33..3.0).contains(&ratio) {
                    (*job, *chosen) = (Job::demo(fitting), status.mining_seconds);
                }
                Some(Ok(Arc::clone(job)))
            }
        }
    }

    fn check(&self) -> Result<()> {
        if let Supplier::Nodes(feed) = &self.supplier {
            feed.check()?;
        }
        self.crew.check()
    }

    fn has_enough(&self, status: &Status) -> bool {
        let mined = match self.supplier {
            Supplier::Nodes(_) => status.blocks.accepted,
            Supplier::Demo(..) => status.blocks.found,
        };
        self.block_limit.is_some_and(|limit| mined >= limit)
    }

    /// Puts the job on the board.
    fn assign(
        &self,
        supply: Result<Arc<Job>, Waiting>,
        announcer: &mut Announcer,
        status: &mut Status,
        events: &mut Vec<Event>,
    ) {
        let work = supply.as_ref().ok().map(|job| match &self.supplier {
            Supplier::Nodes(feed) => Some(feed.describe(job)),
            Supplier::Demo(_, 0.0) => None,
            Supplier::Demo(..) => Some(job.describe(None)),
        });
        status.work = work.flatten();
        let paused = lock(&self.board.orders).paused;
        let shown = if paused {
            Err(Waiting::Paused)
        } else {
            supply.clone()
        };
        status.waiting = shown.as_ref().err().copied();
        if announcer.changed(&shown) {
            events.extend(match status.waiting {
                Some(reason) => Some(Event::Waiting { reason }),
                None => status.work.clone().map(Event::Work),
            });
        }
        self.board.post(|orders| orders.job = supply.ok());
    }

    /// Adds the last `span` of time to the figures.
    fn measure(&mut self, span: Duration, now: Instant, status: &mut Status) {
        let span = span.as_secs_f64();
        let orders = lock(&self.board.orders);
        let (idle, stopping) = (orders.paused || orders.job.is_none(), orders.stopping);
        status.intensity = orders.intensity;
        drop(orders);
        status.uptime_seconds += span;
        // The rates that a rig ends with are those of its work, not of its winding down.
        if stopping {
            return;
        }
        if self.crew.has_started() && span > 0.0 {
            let before = status.idle_share * status.mining_seconds;
            status.mining_seconds += span;
            status.idle_share = (before + if idle { span } else { 0.0 }) / status.mining_seconds;
        }
        status.devices = self.crew.status(now);
        let rates = status.devices.iter().map(|device| device.rates);
        status.rates = rates.fold(Rates::default(), Rates::plus);
        let rate = status.rates.last_60s;
        let work = status.work.as_ref().filter(|_| rate > 0.0);
        status.expected_block_seconds = work.map(|work| work.difficulty / rate);
        status.expected_coins_per_day = (work.filter(|work| work.node.is_some()))
            .map(|work| work.reward * rate * 86_400.0 / work.difficulty);
    }
}
