//! The network between a machine and its sources.
//!
//! A node is reached by a model of a [`Client`]. A relay is the real one, and is reached by the
//! real JSON-RPC client over a model of a [`Transport`].

use super::blocks::{ADDRESS, ModelProposal, numbered};
use super::machine::Endpoint;
use super::threads::{ProcessId, now, running_process, sleep, without_waiting};
use super::{World, timers, with_world};
use crate::Digest;
use crate::miner::Waiting;
use crate::miner::block::{AllowedEdits, Form, Origin, Parcel, Payee, Proposal};
use crate::miner::block::{Stamper, header_of, proof_digest_of};
use crate::miner::failure::{Answer, Failure};
use crate::miner::node::jsonrpc::{Transport, connect_json_rpc};
use crate::miner::node::{Client, Dialer};
use crate::miner::policy::{Poll, Ruling, Tip};
use crate::miner::protocol::{GET_TEMPLATE, GET_WORK, SUBMIT_BLOCK};
use crate::neptune::header::Guesser;
use crate::neptune::network::Network;
use crate::neptune::whole_block::proof_text;
use serde_json::value::to_raw_value;
use std::sync::Arc;
use std::time::Duration;

/// One connection of one process, on one of its machine's paths.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub(super) process: ProcessId,
    pub(super) path: usize,
    pub(super) endpoint: Endpoint,
}

pub(super) fn connect(dialer: &Dialer) -> Answer<Box<dyn Client>> {
    let process = running_process();
    let endpoint = Endpoint::named(&dialer.node.to_string());
    let path = with_world(|world| world.machines[process.machine].path_to(endpoint));
    let line = Line {
        process,
        path,
        endpoint,
    };
    let client: Box<dyn Client> = match endpoint {
        Endpoint::Node(node) => {
            line.call(|_| Ok(()))?;
            let held = None;
            Box::new(NodeClient { line, node, held })
        }
        Endpoint::Relay(_) => line.noting_faults(connect_json_rpc(dialer, line))?,
    };
    Ok(Box::new(WitnessedClient { line, client }))
}

impl Line {
    /// Waits for a request to reach the endpoint, or fails as the path does. On success the
    /// endpoint is running.
    fn arrive(self) -> Answer<()> {
        let is_hung = || with_world(|world| world.path(self).is_hung);
        let start = now();
        while is_hung() {
            if now() - start >= timers().reply {
                return Err(self.fail("no reply"));
            }
            sleep(Duration::from_millis(250));
        }
        sleep(with_world(|world| world.dice.millis(1, 6)));
        match with_world(|world| world.path(self).is_broken || !world.is_up(self.endpoint)) {
            true => Err(self.fail("cannot connect")),
            false => Ok(()),
        }
    }

    /// Carries a reply back. In a storm one in `rarity` is lost, after its call has had its effect.
    fn come_back<T>(self, reply: T, rarity: usize) -> Answer<T> {
        match with_world(|world| world.happens(rarity)) {
            true => Err(self.fail("the reply was lost")),
            false => Ok(reply),
        }
    }

    fn call<T>(self, effect: impl FnOnce(&mut World) -> Answer<T>) -> Answer<T> {
        self.arrive()?;
        self.come_back(with_world(effect)?, 600)
    }

    fn noting_faults<T>(self, answer: Answer<T>) -> Answer<T> {
        answer.inspect_err(|_| with_world(|world| world.path(self).note_fault()))
    }

    fn fail(self, cause: &str) -> Failure {
        with_world(|world| world.path(self).note_fault());
        Failure::passing(cause)
    }
}

impl Transport for Line {
    fn exchange(&self, method: &str, mut request: String, _: Duration) -> Answer<String> {
        self.arrive()?;
        let Endpoint::Relay(machine) = self.endpoint else {
            unreachable!("a node has a model client");
        };
        let relay = with_world(|world| world.machines[machine].relay().cloned()).unwrap();
        if method == GET_WORK {
            with_world(|world| world.maybe_lie(*self, &mut request));
        }
        let reply = without_waiting(|| relay.answer_from(request.as_bytes(), "a rig"));
        if method == GET_TEMPLATE || method == GET_WORK {
            with_world(|world| world.witness_template(machine, &reply));
        } else if method == SUBMIT_BLOCK && reply.contains(r#""success":true"#) {
            with_world(|world| world.witness_success(*self, machine));
        }
        self.come_back(reply, if method == SUBMIT_BLOCK { 8 } else { 600 })
    }
}

struct NodeClient {
    line: Line,
    node: usize,
    /// The last proposal that was fetched, with its serial number.
    held: Option<(usize, Arc<Proposal>)>,
}

impl NodeClient {
    /// The proposal as a real client would make it from this node's replies.
    fn proposal(&self, model: &ModelProposal, tip: Tip) -> Proposal {
        let form = with_world(|world| world.network.nodes[self.node].form);
        let mut body = model.block.clone();
        let mut edits = AllowedEdits::None;
        if form == Form::Id {
            body = to_raw_value(&model.serial).unwrap();
        } else if form == Form::Tarpc {
            let stamper = Stamper::new(&body, &model.parent_header, &model.template, Network::Main);
            let mut stamper = stamper.unwrap();
            // All machines have the same first address, and some have a second of their own.
            let machine = self.line.process.machine;
            if !machine.is_multiple_of(3) {
                let digest = numbered(ADDRESS, machine);
                let guesser = Guesser::of_generation_address(digest, digest);
                stamper.payees.push(Payee::new(guesser, None));
            }
            edits = AllowedEdits::Headers(Box::new(stamper));
        }
        let origin = Origin {
            source: Some(self.line.endpoint.name()),
            network: Network::Main,
            height: tip.height + 1,
        };
        Proposal::new(origin, model.template.clone(), form, body, edits)
    }

    /// Judges a block by the bytes that were sent, which must be exactly those that a rig solved.
    fn judge(&self, parcel: &Parcel, world: &mut World) -> Ruling {
        let block = world.network.blocks.place(parcel.hash);
        let model = world.network.blocks[block].proposal.clone().unwrap();
        let takes = world.network.nodes[self.node].takes();
        let template = if parcel.form == Form::Id && takes == Form::Tarpc {
            world.check_payee(
                block,
                header_of(&model.block).unwrap().guesser_receiver_data,
            );
            assert_eq!(parcel.block.get(), model.serial.to_string());
            model.template.clone()
        } else {
            assert_eq!(parcel.form, takes, "a block in the wrong form");
            let ending = format!(r#""serial":{}}}"#, model.serial);
            assert!(parcel.block.get().ends_with(&ending));
            let header = header_of(&parcel.block).unwrap();
            world.check_payee(block, header.guesser_receiver_data);
            let template = model.template.under(&header).unwrap();
            let proof: Vec<usize> =
                serde_json::from_str(proof_text(&parcel.block).unwrap()).unwrap();
            assert_eq!(proof[0], model.serial, "a proof of another block");
            match proof.len() {
                1 => template,
                _ => template.with_proof_digest(proof_digest_of(&parcel.block).unwrap()),
            }
        };
        assert_eq!(template.winning_hash(&parcel.pow), Some(parcel.hash));

        let network = &world.network;
        let node = &network.nodes[self.node];
        if parcel.form == Form::Id && !node.exported.contains(&model.serial) {
            return Ruling::Unknown("it has restarted".into());
        }
        if network.would_take(self.node, block, parcel.form) {
            // A refusal may be for a rival that the node is busy with, or for no lasting cause.
            if world.happens(12) {
                world.network.queue_rival(self.node, &mut world.dice);
            } else if !world.happens(12) {
                world.network.queue(self.node, block, &mut world.dice);
                return Ruling::Taken;
            }
        }
        Ruling::Invalid("it is invalid".into())
    }
}

impl Client for NodeClient {
    fn network(&self) -> Network {
        Network::Main
    }

    fn takes(&self) -> Option<Form> {
        Some(with_world(|world| world.network.nodes[self.node].takes()))
    }

    fn pace(&self) -> Duration {
        Duration::from_millis(200)
    }

    fn tip(&mut self) -> Answer<Tip> {
        self.line.call(|world| {
            let node = &world.network.nodes[self.node];
            let block = &world.network.blocks[node.tip];
            let tip = Tip {
                hash: block.hash,
                height: block.height,
                work: node.gives_work.then_some(block.work),
            };
            if world.happens(500) {
                world.network.move_tip(self.node, &mut world.dice);
            }
            Ok(tip)
        })
    }

    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>> {
        self.line.call(|world| {
            if world.happens(150) {
                world.network.move_tip(self.node, &mut world.dice);
            }
            let node = &world.network.nodes[self.node];
            let hash = world.network.blocks.hash_at(node.tip, height);
            Ok(hash.filter(|_| node.has_archive))
        })
    }

    fn poll(&mut self, tip: Tip) -> Answer<Poll> {
        let (model, is_slow) = self.line.call(|world| {
            let node = &mut world.network.nodes[self.node];
            if node.faults.is_unreadable {
                return Err(Failure::garbage("the poll", "a field is missing"));
            }
            let extends_tip =
                |it: &Arc<ModelProposal>| world.network.blocks[it.parent].hash == tip.hash;
            let model = node.proposal.clone().filter(extends_tip);
            if let Some(model) = model
                .as_ref()
                .filter(|it| !node.exported.contains(&it.serial))
            {
                node.exported.push(model.serial);
            }
            Ok((model, node.faults.is_slow_to_fetch))
        })?;
        let Some(model) = model else {
            return Ok(Poll::new(Err(Waiting::NoPuzzle)));
        };
        self.held.take_if(|(serial, _)| *serial != model.serial);
        if self.held.is_none() {
            if is_slow {
                sleep(with_world(|world| {
                    let time = world.dice.millis(500, 6000);
                    world.path(self.line).slow_fetch = Some((model.parent, now() + time));
                    time
                }));
            }
            self.held = Some((model.serial, Arc::new(self.proposal(&model, tip))));
        }
        let (_, proposal) = self.held.as_ref().unwrap();
        Ok(Poll::new(Ok(Arc::clone(proposal))))
    }

    fn submit(&mut self, parcel: &Parcel) -> Answer<Ruling> {
        self.line.arrive()?;
        let ruling = with_world(|world| self.judge(parcel, world));
        self.line.come_back(ruling, 8)
    }
}

/// Wraps a client, and shows the invariants all that passes between it and its link.
struct WitnessedClient {
    line: Line,
    client: Box<dyn Client>,
}

impl Client for WitnessedClient {
    fn network(&self) -> Network {
        self.client.network()
    }

    fn takes(&self) -> Option<Form> {
        self.client.takes()
    }

    fn pace(&self) -> Duration {
        self.client.pace()
    }

    fn tip(&mut self) -> Answer<Tip> {
        let tip = self.line.noting_faults(self.client.tip())?;
        with_world(|world| world.witness_tip(self.line, tip));
        Ok(tip)
    }

    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>> {
        self.line.noting_faults(self.client.block_at(height))
    }

    fn poll(&mut self, tip: Tip) -> Answer<Poll> {
        let poll = self.line.noting_faults(self.client.poll(tip))?;
        if let Ok(proposal) = &poll.offer {
            with_world(|world| world.witness_proposal(self.line, proposal));
        }
        Ok(poll)
    }

    fn submit(&mut self, parcel: &Parcel) -> Answer<Ruling> {
        let is_dropped = with_world(|world| world.happens(8));
        with_world(|world| world.witness_sending(self.line, parcel, is_dropped));
        if is_dropped {
            return Err(Failure::passing("the connection dropped"));
        }
        let ruling = self.line.noting_faults(self.client.submit(parcel))?;
        with_world(|world| world.witness_ruling(self.line, parcel, &ruling));
        Ok(ruling)
    }
}
