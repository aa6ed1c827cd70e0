//! Many nodes as one supply of jobs: failover, restamping, and the return of found blocks.

use super::chain::RecentBlocks;
use super::ledger::{Ledger, Solution};
use super::link::{self, Report, View};
use super::node::{Answer, BlockForm, Offer, Proposal, Variants};
use super::source::Job;
use super::{Address, Event, Node, Nodes, SetupProblem, Waiting};
use crate::neptune::header::MAX_ADDRESSES;
use crate::{Error, Result};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant, SystemTime};

/// How long a whole block is mined after its node fell silent. It covers a restart, and four
/// times in five the tip has not moved by then.
const GRACE: Duration = Duration::from_secs(120);

/// Milliseconds since 1970, as in a block's timestamp.
pub(super) fn clock() -> Option<u64> {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().ok()?;
    elapsed.as_millis().try_into().ok()
}

/// What is known of one node.
struct Peer {
    outbox: Sender<Arc<Solution>>,
    /// `None` until it first answers or fails.
    view: Option<Answer<View>>,
    /// Its last proposal that came as a whole block, which stays good if the node restarts, and
    /// when it last answered.
    whole: Option<(Arc<Proposal>, Instant)>,
}

impl Peer {
    fn view(&self) -> Option<&View> {
        self.view.as_ref()?.as_ref().ok()
    }
}

pub(super) struct Feed {
    nodes: Nodes,
    peers: Vec<Peer>,
    pub(super) ledger: Ledger,
    /// The job, and when it was stamped.
    current: Option<(Arc<Job>, Instant)>,
    restamping: bool,
    /// What was last said about mining a block as the node gave it.
    last_notice: Option<Event>,
    had_work: bool,
}

impl Feed {
    /// Starts a link to each node. What they `report` must be passed to [`Self::hear`].
    pub(super) fn start(
        nodes: Nodes,
        report: impl Fn(Report) + Clone + Send + 'static,
    ) -> Result<Self> {
        if nodes.min_reward.is_nan() || nodes.min_reward < 0.0 {
            return Err(Error::invalid("the minimum reward must be 0 coins or more"));
        }
        if nodes.addresses.len() > MAX_ADDRESSES {
            let count = nodes.addresses.len();
            let cause = format!("{count} addresses are over the limit of {MAX_ADDRESSES}");
            return Err(Error::invalid(cause));
        }
        if nodes.addresses.iter().any(Address::is_secret) && nodes.list.iter().any(Node::is_http) {
            let cause = "a symmetric key can spend what it is paid, so it is not sent over HTTP";
            return Err(Error::invalid(cause));
        }
        let peers = nodes.list.iter().enumerate().map(|(index, node)| {
            Ok(Peer {
                outbox: link::start(
                    index,
                    node.clone(),
                    nodes.addresses.clone(),
                    nodes.timers,
                    report.clone(),
                )?,
                view: None,
                whole: None,
            })
        });
        Ok(Self {
            peers: peers.collect::<Result<_>>()?,
            nodes,
            ledger: Ledger::default(),
            current: None,
            restamping: true,
            last_notice: None,
            had_work: false,
        })
    }

    pub(super) fn hear(&mut self, report: Report, now: Instant, events: &mut Vec<Event>) {
        let peer = &mut self.peers[report.node];
        let node = self.nodes.list[report.node].to_string();
        match &report.view {
            Ok(view) => {
                if peer.view().is_none() {
                    let network = view.chain.network.to_string();
                    events.push(Event::NodeUp { node, network });
                }
                let whole = match &view.offer {
                    Ok(new) => {
                        Some(Arc::clone(new)).filter(|it| !matches!(it.form, BlockForm::Id(_)))
                    }
                    // A restarted node has lost its proposal, but would take the block.
                    Err(Waiting::NoPuzzle) => peer.whole.take().map(|(it, _)| it).filter(|it| {
                        matches!(it.form, BlockForm::Tarpc(_))
                            && it.template.parent() == view.chain.tip.hash
                    }),
                    Err(_) => None,
                };
                peer.whole = whole.map(|proposal| (proposal, now));
            }
            Err(failure) => {
                if !matches!(&peer.view, Some(Err(last)) if last == failure) {
                    let (error, problem) = (failure.message.clone(), failure.problem);
                    events.push(Event::NodeDown {
                        node,
                        error,
                        problem,
                    });
                }
                self.ledger.disconnected(report.node);
            }
        }
        peer.view = Some(report.view);
        if let Some((hash, taken)) = report.receipt {
            self.ledger.receipt(report.node, hash, taken, now);
        }
    }

    /// Takes charge of a found block. False if it already has it.
    pub(super) fn deliver(&mut self, solution: Solution, now: Instant) -> bool {
        self.ledger.add(solution, &self.nodes.list, now)
    }

    /// Settles and sends found blocks, and says what to mine. `None` until a node is heard from.
    pub(super) fn step(
        &mut self,
        now: Instant,
        events: &mut Vec<Event>,
    ) -> Option<Result<Arc<Job>, Waiting>> {
        let views = self.peers.iter().map(Peer::view);
        let chains: Vec<_> = views.map(|view| Some(&*view?.chain)).collect();
        if self.ledger.judge(&chains, now, events) && std::mem::take(&mut self.restamping) {
            self.current = None;
            let message = "the node rejected a restamped block, so blocks are now mined as it \
                gives them; check that its clock and this one agree";
            events.push(Event::Notice {
                message: message.to_owned(),
                problem: None,
            });
        }
        let resend = self.nodes.timers.resend;
        for (index, (peer, chain)) in self.peers.iter().zip(chains).enumerate() {
            if let Some(block) =
                chain.and_then(|it| self.ledger.dispatch(index, it.tip.hash, now, resend))
            {
                // This cannot fail: the link's thread ends only when this sender is dropped.
                let _ = peer.outbox.send(block);
            }
        }
        self.peers.iter().find(|peer| peer.view.is_some())?;
        let job = (self.choose(now)).map(|(node, it)| self.stamp(node, &it, now, events));
        if job.is_err() {
            self.current = None;
        }
        Some(job)
    }

    /// The proposal of the first node that has a usable one. Nodes that answer come first.
    fn choose(&self, now: Instant) -> Result<(usize, Arc<Proposal>), Waiting> {
        let mut order: Vec<_> = (0..self.peers.len()).collect();
        order.sort_by_key(|&node| self.peers[node].view().is_none());
        let mut first_reason = None;
        for node in order {
            match self.offer(node, now) {
                Ok(proposal) => return Ok((node, proposal)),
                Err(reason) => first_reason = first_reason.or(Some(reason)),
            }
        }
        Err(first_reason.unwrap_or(Waiting::NoNode))
    }

    fn offer(&self, node: usize, now: Instant) -> Offer {
        let peer = &self.peers[node];
        let proposal = match (&peer.whole, peer.view()) {
            (Some((whole, seen)), view) if view.is_some() || now - *seen < GRACE => whole.clone(),
            (_, Some(view)) => view.offer.clone()?,
            (_, None) => return Err(Waiting::NoNode),
        };
        let parent = proposal.template.parent();
        if (self.peers.iter().filter_map(Peer::view)).any(|view| view.chain.is_past(parent)) {
            Err(Waiting::NoPuzzle)
        } else if self.ledger.owes(node, parent) {
            Err(Waiting::Sending)
        } else if proposal.template.reward() < self.nodes.min_reward {
            Err(Waiting::LowReward)
        } else {
            Ok(proposal)
        }
    }

    /// The current job if it is for this proposal and fresh, else a newly stamped one.
    fn stamp(
        &mut self,
        node: usize,
        proposal: &Arc<Proposal>,
        now: Instant,
        events: &mut Vec<Event>,
    ) -> Arc<Job> {
        let is_same = |(job, _): &(Arc<Job>, _)| Arc::ptr_eq(&job.first().proposal, proposal);
        let job = match self.current.take().filter(is_same) {
            Some((job, stamped)) if now - stamped < self.nodes.timers.restamp => (job, stamped),
            old => {
                let blocks = proposal.blocks_at(clock().filter(|_| self.restamping));
                let same = old.filter(|(job, _)| {
                    job.blocks.len() == blocks.len() && job.first().template == blocks[0].template
                });
                (
                    same.map_or_else(|| Arc::new(Job { blocks, node }), |(job, _)| job),
                    now,
                )
            }
        };
        let notice = match &proposal.variants {
            Variants::Unstampable(cause) => {
                Some((format!("mining without restamping, as {cause}"), None))
            }
            Variants::UnknownAddress => {
                let message = "the node does not pay its newest address, so mining is a quarter \
                    faster with an address to pay";
                Some((message.to_owned(), Some(SetupProblem::Address)))
            }
            _ => None,
        };
        let notice = notice.map(|(message, problem)| Event::Notice { message, problem });
        if notice != self.last_notice {
            events.extend(notice.clone());
            self.last_notice = notice;
        }
        self.had_work = true;
        Arc::clone(&self.current.insert(job).0)
    }

    pub(super) fn describe(&self, job: &Job) -> super::Work {
        job.describe(self.nodes.list.get(job.node))
    }

    /// The chain of the node that the job came from, else of the first that answers.
    pub(super) fn chain(&self) -> Option<Arc<RecentBlocks>> {
        let own = self.current.iter().map(|(job, _)| &self.peers[job.node]);
        let view = own.chain(&self.peers).find_map(Peer::view)?;
        Some(Arc::clone(&view.chain))
    }

    /// Fails if no node has ever given work, and each is set up so that it never will.
    pub(super) fn check(&self) -> Result<()> {
        let causes = self.peers.iter().zip(&self.nodes.list).map(|(peer, node)| {
            let failure = peer.view.as_ref()?.as_ref().err()?;
            (failure.lasting && !self.had_work).then(|| format!("{node}: {}", failure.message))
        });
        match causes.collect::<Option<Vec<_>>>() {
            Some(causes) => Err(Error::Unavailable(causes.join("; "))),
            None => Ok(()),
        }
    }
}

/// Remembers the supply that was last reported.
#[derive(Default)]
pub(super) struct Announcer(Option<Result<Arc<Job>, Waiting>>);

impl Announcer {
    pub(super) fn changed(&mut self, supply: &Result<Arc<Job>, Waiting>) -> bool {
        match (self.0.replace(supply.clone()), supply) {
            (Some(Ok(old)), Ok(new)) => !Arc::ptr_eq(&old, new),
            (Some(Err(old)), Err(new)) => old != *new,
            _ => true,
        }
    }
}
