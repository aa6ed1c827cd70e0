//! The model's nodes and relays, behind the seam that the real ones are behind.

use super::OldFault;
use super::machine::Endpoint;
use super::world::{ModelProposal, World, hash, number};
use crate::Digest;
use crate::miner::node::{Answer, Client, Failure, Network};
use crate::miner::policy::{Assignment, Chain, Form, Offer, Parcel, Poll, Tip, Verdict};
use crate::miner::{Fate, Waiting};
use std::sync::Arc;
use std::time::Duration;

pub(super) const LOST: &str = "the reply was lost";

pub(super) type Order = Result<Assignment<Arc<ModelProposal>>, Waiting>;

/// What a running relay shows its rigs, and what they have brought it.
pub(super) struct Desk {
    pub(super) order: Order,
    pub(super) chain: Option<Arc<Chain>>,
    pub(super) is_cut_off: bool,
    pub(super) doubt: Option<Arc<str>>,
    pub(super) kept: Vec<usize>,
    pub(super) fates: Vec<(usize, Option<Fate>)>,
    pub(super) inbox: Vec<usize>,
    pub(super) asked: Vec<u64>,
}

impl Endpoint {
    /// Its tip, if it answers at all.
    pub(super) fn tip(self, world: &World) -> Option<usize> {
        match self {
            Self::Node(node) => Some(&world.nodes[node])
                .filter(|it| !it.faults.is_down)
                .map(|it| it.tip),
            Self::Relay(relay) => Some(number(
                world.desks[relay].as_ref()?.chain.as_ref()?.tip.hash,
            )),
        }
    }

    /// Its proposal, if it has one that can be read.
    pub(super) fn proposal(self, world: &World) -> Option<&Arc<ModelProposal>> {
        match self {
            Self::Node(node) => {
                let node = &world.nodes[node];
                node.proposal
                    .as_ref()
                    .filter(|_| !node.faults.is_unreadable)
            }
            Self::Relay(relay) => Some(
                &world.desks[relay]
                    .as_ref()?
                    .order
                    .as_ref()
                    .ok()?
                    .offer
                    .proposal,
            ),
        }
    }

    fn is_unreadable(self, world: &World) -> bool {
        matches!(self, Self::Node(node) if world.nodes[node].faults.is_unreadable)
    }
}

pub(super) struct ModelClient<'a> {
    pub(super) world: &'a mut World,
    pub(super) endpoint: Endpoint,
}

impl ModelClient<'_> {
    /// In a storm, any reply can be lost after its call has had its effect.
    fn reply<T>(&mut self, reply: T, rarity: usize) -> Answer<T> {
        match self.world.is_stormy && self.world.dice.one_in(rarity) {
            true => Err(Failure::passing(LOST)),
            false => Ok(reply),
        }
    }
}

impl Client<ModelProposal> for ModelClient<'_> {
    fn network(&self) -> Network {
        Network::Main
    }

    fn takes(&self) -> Option<Form> {
        Some(match self.endpoint {
            Endpoint::Node(node) => self.world.nodes[node].takes(),
            Endpoint::Relay(_) => Form::Ticket,
        })
    }

    fn pace(&self) -> Duration {
        super::seconds(1)
    }

    fn tip(&mut self) -> Answer<Tip> {
        if self.world.fault == Some(OldFault::PollComesFirst)
            && self.endpoint.is_unreadable(self.world)
        {
            return Err(Failure::garbage("the poll", "a field is missing"));
        }
        let tip = self.endpoint.tip(self.world);
        let tip = tip.ok_or_else(|| Failure::passing("cannot connect"))?;
        self.reply(self.world.tip(tip), 100)
    }

    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>> {
        let found = match self.endpoint {
            Endpoint::Node(node) => self
                .world
                .ancestor(self.world.nodes[node].tip, height)
                .map(hash),
            Endpoint::Relay(relay) => {
                let desk = self.world.desks[relay].as_mut().unwrap();
                let found = desk.chain.as_ref().unwrap().at(height);
                desk.asked.extend(found.is_none().then_some(height));
                found
            }
        };
        self.reply(found, 200)
    }

    fn poll(&mut self, tip: Tip) -> Answer<Poll<Arc<ModelProposal>>> {
        if self.endpoint.is_unreadable(self.world) {
            return Err(Failure::garbage("the poll", "a field is missing"));
        }
        let offer = |proposal: &Arc<ModelProposal>| Offer {
            id: hash(proposal.id),
            network: Network::Main,
            parent: hash(proposal.parent),
            height: tip.height + 1,
            reward: 1.0,
            form: proposal.form,
            bytes: 1,
            can_restamp: proposal.form == Form::Tarpc,
            proposal: Arc::clone(proposal),
        };
        let offer = self.endpoint.proposal(self.world).map(offer);
        let mut poll = Poll {
            offer: offer.ok_or(Waiting::NoPuzzle),
            is_cut_off: false,
            doubt: None,
        };
        match (self.endpoint, &mut poll.offer) {
            (Endpoint::Node(node), offer) => {
                let exported = &mut self.world.nodes[node].exported;
                let id = offer
                    .iter()
                    .map(|it| it.proposal.id)
                    .find(|id| !exported.contains(id));
                exported.extend(id);
            }
            (Endpoint::Relay(relay), offer) => {
                let desk = self.world.desks[relay].as_ref().unwrap();
                match offer {
                    Ok(offer) => (offer.form, offer.can_restamp) = (Form::Ticket, false),
                    Err(reason) => *reason = *desk.order.as_ref().err().unwrap(),
                }
                (poll.is_cut_off, poll.doubt) = (desk.is_cut_off, desk.doubt.clone());
            }
        }
        self.reply(poll, 100)
    }

    fn submit(&mut self, parcel: &Parcel) -> Answer<Verdict> {
        let (world, block) = (&mut *self.world, number(parcel.hash));
        let proposal = world.blocks[block].source.as_ref().unwrap().0.id;
        let verdict = match self.endpoint {
            Endpoint::Node(node) if world.would_take(node, block, parcel.form) => {
                world.nodes[node].queue.push(block);
                Verdict::Taken
            }
            Endpoint::Node(node) => {
                let node = &world.nodes[node];
                assert!(
                    [node.form, node.takes()].contains(&parcel.form),
                    "a block in the wrong form"
                );
                match parcel.form == Form::Id && !node.exported.contains(&proposal) {
                    true => Verdict::Unknown(String::new()),
                    false => Verdict::Invalid(String::new()),
                }
            }
            Endpoint::Relay(relay) => {
                assert_eq!(parcel.form, Form::Ticket);
                let desk = world.desks[relay].as_mut().unwrap();
                if !desk.kept.contains(&proposal) {
                    Verdict::Unknown(String::new())
                } else if desk.fates.contains(&(block, Some(Fate::Rejected))) {
                    Verdict::Invalid(String::new())
                } else {
                    desk.inbox.push(block);
                    Verdict::Taken
                }
            }
        };
        world.blocks[block].was_refused |= verdict != Verdict::Taken;
        self.reply(verdict, 6)
    }
}
