//! A rig or a relay: the real policy, with a model of its disk, its links and its devices.

use super::client::{Desk, LOST, ModelClient, Order};
use super::world::{Dice, ModelProposal, World, hash, number};
use super::{OldFault, invariants, seconds, timers};
use crate::Digest;
use crate::miner::link::{Conversation, LinkOrder};
use crate::miner::node::{Failure, Network};
use crate::miner::policy::{Action, Form, KeptBounds, Offer, Parcel, Policy, Readiness, Report};
use crate::miner::{Event, FoundBlock, Waiting};
use crate::neptune::{Pow, Template};
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, LazyLock};

type Payload = Arc<ModelProposal>;

static ANY_POW: LazyLock<Pow> =
    LazyLock::new(|| Template::example().pow(Digest::ZERO, Digest::ZERO));

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Endpoint {
    Node(usize),
    Relay(usize),
}

/// The way from a machine to one of its sources.
pub(super) struct Path {
    pub(super) endpoint: Endpoint,
    pub(super) is_broken: bool,
    /// Nothing comes, not even a failure.
    pub(super) is_hung: bool,
    pub(super) has_just_lost_a_reply: bool,
}

/// What survives a crash.
#[derive(Default)]
pub(super) struct Disk {
    pub(super) records: BTreeMap<usize, FoundBlock>,
    pub(super) parcels: BTreeMap<usize, Arc<Parcel>>,
    offers: Vec<Offer<Payload>>,
}

struct ModelLink {
    conversation: Conversation<ModelProposal>,
    /// Reports on their way, each with its time of arrival.
    reports: VecDeque<(u64, Report<Payload>)>,
}

/// What a crash loses.
pub(super) struct Process {
    pub(super) policy: Policy<Payload>,
    pub(super) started: u64,
    links: Vec<ModelLink>,
    pub(super) order: Order,
    /// The order before, on which a late hit may still come.
    previous: Order,
    /// The last tip that each source reported.
    pub(super) tips: Vec<Option<usize>>,
    /// When it last had a new block, and what its log last said of its health.
    pub(super) last_find: u64,
    pub(super) logged_trouble: Option<String>,
    /// Whether a node has found a block of the composer's own invalid, with none accepted since.
    pub(super) has_sign_of_new_rules: bool,
}

pub(super) struct Machine {
    pub(super) paths: Vec<Path>,
    pub(super) relay: Option<usize>,
    pub(super) disk: Disk,
    pub(super) process: Option<Process>,
    pub(super) devices: Readiness,
    /// The blocks that it has ever said that it found, with the form in which it has each.
    pub(super) found: Vec<(usize, Form)>,
}

impl Machine {
    pub(super) fn new(sources: Vec<Endpoint>, relay: Option<usize>) -> Self {
        let path = |endpoint| Path {
            endpoint,
            is_broken: false,
            is_hung: false,
            has_just_lost_a_reply: false,
        };
        Self {
            paths: sources.into_iter().map(path).collect(),
            relay,
            disk: Disk::default(),
            process: None,
            devices: Readiness::Ready,
            found: Vec::new(),
        }
    }

    pub(super) fn heal(&mut self, dice: &mut Dice, keep: usize) {
        for path in &mut self.paths {
            (path.is_broken, path.is_hung) = (path.is_broken && dice.spares(keep), false);
        }
        if !dice.spares(keep) {
            self.devices = Readiness::Ready;
        }
    }

    pub(super) fn tick(&mut self, index: usize, world: &mut World) -> Result<(), String> {
        if world.is_stormy {
            self.storm(&mut world.dice);
        }
        let mut process = match self.process.take() {
            Some(process) => process,
            None if world.is_stormy && !world.dice.one_in(3) => return Ok(()),
            None => self.start(world),
        };
        self.converse(&mut process, world);
        self.find(&mut process, world);
        let actions = process
            .policy
            .step(self.devices, seconds(world.now - process.started));
        // It can crash before any action, or after the last.
        let crash = (world.is_stormy
            && world.dice.one_in(if actions.is_empty() { 60 } else { 20 }))
        .then(|| world.dice.below(actions.len() + 1));
        for action in actions.into_iter().take(crash.unwrap_or(usize::MAX)) {
            if let (Action::Emit(event), true) = (&action, world.is_printed) {
                println!("{:3} s, machine {index}: {event:?}", world.now);
            }
            self.perform(action, &mut process, world)?;
        }
        if let Some(relay) = self.relay {
            let (desk, policy) = (world.desks[relay].as_mut().unwrap(), &process.policy);
            (desk.order, desk.chain) = (process.order.clone(), policy.chain().cloned());
            (desk.is_cut_off, desk.doubt) = (policy.is_cut_off(), policy.doubt().map(Into::into));
            desk.fates = policy
                .blocks()
                .map(|it| (number(it.hash), it.fate))
                .collect();
            world
                .served
                .extend((process.order.iter()).map(|it| (relay, it.offer.proposal.id)));
            world.served.dedup();
            world.desks[relay].take_if(|_| crash.is_some());
        }
        if crash.is_some() && world.is_printed {
            println!("{:3} s, machine {index} crashes", world.now);
        }
        world.tally[4] += u64::from(crash.is_some());
        self.process = crash.is_none().then_some(process);
        Ok(())
    }

    fn storm(&mut self, dice: &mut Dice) {
        for path in &mut self.paths {
            dice.flicker(&mut path.is_broken, 50);
            // A hang ends in a timeout, or in the reply.
            path.is_hung ^= dice.one_in(if path.is_hung { 4 } else { 50 });
        }
        if self.relay.is_none() && dice.one_in(20) {
            let states = [Readiness::Down, Readiness::Paused, Readiness::Ready];
            self.devices = states[dice.below(8).min(2)];
        }
    }

    fn start(&self, world: &mut World) -> Process {
        let names = self
            .paths
            .iter()
            .map(|path| Some(format!("{:?}", path.endpoint)));
        let bounds = self.relay.map(|_| KeptBounds {
            offers: 1000,
            bytes: 1000,
        });
        let mut policy = Policy::new(names.collect(), 0.0, timers(), bounds);
        for (block, record) in &self.disk.records {
            let parcel = self
                .disk
                .parcels
                .get(block)
                .map(|parcel| Parcel::clone(parcel));
            let is_lost = world.fault == Some(OldFault::BlocksOnlyInMemory);
            if !is_lost && (!record.is_settled || parcel.is_some()) {
                policy.restore_block(record.clone(), parcel);
            }
        }
        let is_lost = world.fault == Some(OldFault::ProposalsOnlyInMemory);
        let offers = self.disk.offers.iter().filter(|_| !is_lost);
        offers.clone().for_each(|offer| policy.restore_offer(offer));
        if let Some(relay) = self.relay {
            world.desks[relay] = Some(Desk {
                order: Err(Waiting::NoNode),
                chain: None,
                is_cut_off: false,
                doubt: None,
                kept: offers.map(|offer| offer.proposal.id).collect(),
                fates: Vec::new(),
                inbox: Vec::new(),
                asked: Vec::new(),
            });
        }
        let link = |_| ModelLink {
            conversation: Conversation::new(timers().retry),
            reports: VecDeque::new(),
        };
        Process {
            policy,
            started: world.now,
            links: self.paths.iter().map(link).collect(),
            order: Err(Waiting::NoNode),
            previous: Err(Waiting::NoNode),
            tips: vec![None; self.paths.len()],
            last_find: world.now,
            logged_trouble: None,
            has_sign_of_new_rules: false,
        }
    }

    /// Gives each link a turn, and the policy the reports that have arrived.
    fn converse(&mut self, process: &mut Process, world: &mut World) {
        let now = seconds(world.now - process.started);
        for (source, (path, link)) in self.paths.iter_mut().zip(&mut process.links).enumerate() {
            let arrival = world.now
                + if world.is_stormy {
                    world.dice.below(5) as u64 / 2
                } else {
                    0
                };
            let report = &mut |report| link.reports.push_back((arrival, report));
            let endpoint = path.endpoint;
            let turn = match path.is_broken {
                _ if path.is_hung => Ok(()),
                true => Err(Failure::passing("no route")),
                false => link
                    .conversation
                    .turn(&mut ModelClient { world, endpoint }, now, report),
            };
            path.has_just_lost_a_reply = turn.as_ref().is_err_and(|it| it.message == LOST);
            turn.unwrap_or_else(|failure| link.conversation.fail(failure, report));
            while let Some((_, report)) = link.reports.pop_front_if(|(at, _)| *at <= world.now) {
                if let Report::Chain(chain, _) = &report {
                    process.tips[source] = Some(number(chain.tip.hash));
                }
                process.policy.hear(source, report, now);
            }
        }
    }

    /// A rig's devices find blocks, and a relay takes in its rigs'.
    fn find(&self, process: &mut Process, world: &mut World) {
        let mut blocks = Vec::new();
        if let Some(relay) = self.relay {
            let desk = world.desks[relay].as_mut().unwrap();
            desk.asked
                .drain(..)
                .for_each(|height| process.policy.ask_about(height));
            for block in std::mem::take(&mut desk.inbox) {
                let proposal = &world.blocks[block].source.as_ref().unwrap().0;
                blocks.push((block, proposal.form, Endpoint::Node(proposal.node)));
            }
        } else if world.is_stormy && self.devices == Readiness::Ready {
            for (order, rarity) in [(&process.order, 6), (&process.previous, 40)] {
                if let Some(order) = order.as_ref().ok().filter(|_| world.dice.one_in(rarity)) {
                    let (Offer { proposal, form, .. }, endpoint) =
                        (&order.offer, self.paths[order.source].endpoint);
                    let by_relay = *form == Form::Ticket && proposal.form == Form::Tarpc;
                    let source = (Arc::clone(proposal), order.restamps || by_relay);
                    blocks.push((world.mine(proposal.parent, Some(source)), *form, endpoint));
                }
            }
        }
        for (block, form, source) in blocks {
            let model = &world.blocks[block];
            let parcel = Parcel {
                hash: hash(block),
                parent: hash(model.parent),
                source: Some(format!("{source:?}")),
                form,
                stamp: world.stamp(block, form),
                pow: ANY_POW.clone(),
                block: Box::default(),
            };
            let record = FoundBlock::new(Network::Main, model.height, parcel.hash, parcel.parent);
            (process.policy).add_block(record, parcel, None, seconds(world.now - process.started));
        }
    }

    fn perform(
        &mut self,
        action: Action<Payload>,
        process: &mut Process,
        world: &mut World,
    ) -> Result<(), String> {
        let kept = self
            .relay
            .map(|relay| &mut world.desks[relay].as_mut().unwrap().kept);
        match action {
            Action::Emit(Event::Found { hash, .. }) => {
                let parcel = self.disk.parcels.get(&number(hash));
                let parcel =
                    parcel.ok_or("invariant 1: a block was announced before it was saved")?;
                self.found.push((number(hash), parcel.form));
                process.last_find = world.now;
            }
            Action::Emit(Event::Block { hash, fate, .. }) => {
                world.tally[fate as usize] += 1;
                invariants::hear_fate(number(hash), fate, &self.disk, process, world)?;
            }
            Action::Emit(Event::Health { trouble }) => process.logged_trouble = trouble,
            Action::Emit(_) => {}
            Action::Mine(order) => process.previous = std::mem::replace(&mut process.order, order),
            Action::SaveBlock(record, parcel) => {
                self.disk
                    .parcels
                    .extend(parcel.map(|it| (number(record.hash), it)));
                self.disk.records.insert(number(record.hash), record);
            }
            Action::DropParcel(hash) => drop(self.disk.parcels.remove(&number(hash))),
            Action::Send(source, parcel) => {
                if !self.disk.parcels.contains_key(&number(parcel.hash)) {
                    return Err("invariant 1: a block was sent before it was saved".into());
                }
                process.links[source]
                    .conversation
                    .take(LinkOrder::Send(parcel));
            }
            Action::Watch(heights) => {
                for link in &mut process.links {
                    link.conversation.take(LinkOrder::Watch(heights.clone()));
                }
            }
            Action::KeepOffer(offer) => {
                kept.unwrap().push(offer.proposal.id);
                self.disk.offers.retain(|old| old.id != offer.id);
                self.disk.offers.push(offer);
            }
            Action::DropOffer(id) => {
                kept.unwrap().retain(|&it| it != number(id));
                self.disk.offers.retain(|offer| offer.id != id);
            }
        }
        Ok(())
    }
}
