//! The node's tarpc port, which a cookie authorises.

use super::stamper::{Payee, Stamper, guesser_of};
use super::wire::Wire;
use super::{Address, Answer, BlockForm, Client, Failure, Network, Node, Offer, StampedBlock};
use super::{
    Height, Pow, Proposal, SUBMIT_TIMEOUT, Template, Timers, Tip, Variants, Waiting, json,
};
use crate::Digest;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// An address in the form that the node's calls take.
struct NodeAddress {
    json: Box<RawValue>,
    label: Option<String>,
}

/// Whom blocks are to pay.
enum Payment {
    /// Whom the node pays, who may be its wallet's newest address.
    Undecided,
    /// Whom the node pays, who is not that address. It then gives puzzles, and no whole blocks.
    Unknown,
    /// One address or more.
    Addresses(Arc<[NodeAddress]>),
}

pub(super) struct Tarpc {
    wire: Wire,
    timers: Timers,
    network: Network,
    /// The `token` argument, as JSON. It can spend the wallet, so no message may hold it.
    token: String,
    payment: Payment,
    /// The addresses after the first, as far as the node has shown them in headers.
    other_payees: Vec<Payee>,
    /// The tip and its header.
    tip: Option<(Tip, Box<RawValue>)>,
    /// The last proposal, under the name that the cheap call gave it.
    proposal: Option<(Digest, Arc<Proposal>)>,
    asked_for_best: Instant,
    health: Option<(Instant, Option<Waiting>)>,
}

impl Tarpc {
    pub(super) fn connect(node: &Node, addresses: &[Address], timers: Timers) -> Answer<Self> {
        let mut wire = Wire::connect(&node.place, timers.reply).map_err(|error| {
            Failure::passing(format!("cannot connect: {error}; is neptune-core running?"))
        })?;
        let network = wire.call("Network", "", timers.reply)?;
        let cookie = match &node.cookie {
            Some(file) => read_cookie(file)?,
            None => read_cookie(&wire.cookie_hint(timers.reply)?)?,
        };
        let mut client = Self {
            wire,
            timers,
            network,
            token: format!("\"token\":{}", json!({"Cookie": cookie})),
            payment: Payment::Undecided,
            other_payees: Vec::new(),
            tip: None,
            proposal: None,
            asked_for_best: Instant::now(),
            health: None,
        };
        if !addresses.is_empty() {
            let validate = |address: &Address| {
                address.check_network(network).map_err(Failure::lasting)?;
                client.validate(address)
            };
            let addresses = addresses.iter().map(validate).collect::<Answer<_>>()?;
            client.payment = Payment::Addresses(addresses);
        }
        Ok(client)
    }

    /// A call with the token and at most one more argument.
    fn ask<T: DeserializeOwned>(&mut self, call: &str, with: Option<(&str, Value)>) -> Answer<T> {
        let more = with.map(|(name, value)| format!(",\"{name}\":{value}"));
        let arguments = self.token.clone() + &more.unwrap_or_default();
        self.wire.call(call, &arguments, self.timers.reply)
    }

    fn tip(&mut self) -> Answer<Tip> {
        let hash: Digest = self.ask("BlockDigest", Some(("block_selector", json!("tip"))))?;
        if let Some((tip, _)) = self.tip.as_ref().filter(|(tip, _)| tip.hash == hash) {
            return Ok(*tip);
        }
        let header: Box<RawValue> = self.ask("Header", Some(("block_selector", json!(hash))))?;
        let Height { height } =
            json::parse(header.get()).map_err(|error| Failure::garbage("Header", error))?;
        Ok(self.tip.insert((Tip { hash, height }, header)).0)
    }

    /// Why blocks found for this node would be wasted, if they would.
    fn unfit(&mut self) -> Answer<Option<Waiting>> {
        #[derive(Deserialize)]
        struct Overview {
            peer_count: u64,
            sync_status: Value,
        }
        match self.health {
            _ if self.network != Network::Main => return Ok(None),
            Some((asked, verdict)) if asked.elapsed() < self.timers.health => return Ok(verdict),
            _ => {}
        }
        let overview: Overview = self.ask("DashboardOverviewData", None)?;
        // A node that never had to sync says "Unknown" for ever.
        let syncing = overview.sync_status.get("Syncing").is_some();
        let verdict = (overview.peer_count == 0).then_some(Waiting::NoPeers);
        let verdict = verdict.or(syncing.then_some(Waiting::Syncing));
        Ok(self.health.insert((Instant::now(), verdict)).1)
    }

    /// The node checks each address, and gives it in its own form.
    fn validate(&mut self, address: &Address) -> Answer<NodeAddress> {
        let text = json!(address.as_str());
        let arguments = format!(
            r#"{},"address":{text},"network":{}"#,
            self.token,
            json!(self.network)
        );
        let json: Option<_> = self
            .wire
            .call("ValidateAddress", &arguments, self.timers.reply)?;
        Ok(NodeAddress {
            json: json
                .ok_or_else(|| Failure::lasting(format!("it refuses the address {address}")))?,
            label: Some(address.to_string()),
        })
    }

    /// The proposal, if there is one and it extends `tip`.
    fn fetch(&mut self, tip: Tip) -> Answer<Option<Proposal>> {
        let fetched = match &self.payment {
            Payment::Addresses(addresses) => self.fetch_block(&Arc::clone(addresses))?,
            Payment::Unknown => self.fetch_puzzle(Variants::UnknownAddress)?,
            Payment::Undecided => self.fetch_deciding()?,
        };
        let fetched = fetched.filter(|(template, ..)| template.parent() == tip.hash);
        Ok(fetched.map(|(template, form, variants)| Proposal {
            network: self.network,
            height: tip.height.saturating_add(1),
            template,
            form,
            variants,
        }))
    }

    /// A puzzle that pays whom the node pays.
    fn fetch_puzzle(&mut self, variants: Variants) -> Answer<Option<Fetched>> {
        #[derive(Deserialize)]
        struct Id {
            id: Digest,
        }
        let call = "PowPuzzleInternalKey";
        let read = |puzzle: Box<RawValue>| {
            let Id { id } = json::parse(puzzle.get())?;
            let template = Template(json::parse(puzzle.get())?);
            Ok::<_, crate::Error>((template, BlockForm::Id(id), variants))
        };
        let reply = self.ask::<Option<_>>(call, None)?.map(read).transpose();
        reply.map_err(|error| Failure::garbage(call, error))
    }

    /// A whole block that pays the first address, and can be made to pay the others.
    fn fetch_block(&mut self, addresses: &[NodeAddress]) -> Answer<Option<Fetched>> {
        // A header holds a hash of the address's lock script, so one block is fetched for each.
        for address in addresses.iter().skip(1 + self.other_payees.len()) {
            let Some((block, _)) = self.block_paying(address)? else {
                return Ok(None);
            };
            // Such a block cannot be stamped either, and the stamper below says why.
            let Ok(guesser) = guesser_of(&block) else {
                break;
            };
            let label = address.label.clone();
            self.other_payees.push(Payee { guesser, label });
        }
        let (Some((block, template)), Some((_, parent))) =
            (self.block_paying(&addresses[0])?, &self.tip)
        else {
            return Ok(None);
        };
        let (label, others) = (addresses[0].label.clone(), &self.other_payees);
        let stamper = Stamper::new(&block, parent, &template, self.network, label, others);
        let variants = stamper
            .map(Box::new)
            .map_or_else(Variants::Unstampable, Variants::Stamped);
        Ok(Some((template, BlockForm::Tarpc(block), variants)))
    }

    fn block_paying(&mut self, address: &NodeAddress) -> Answer<Option<(Box<RawValue>, Template)>> {
        let arguments = format!(r#"{},"guesser_fee_address":{}"#, self.token, address.json);
        let call = "FullPowPuzzleExternalKey";
        let reply: Option<_> = self.wire.call(call, &arguments, self.timers.reply)?;
        Ok(reply.map(|(block, fields)| (block, Template(fields))))
    }

    /// A whole block for the wallet's newest address if the node pays that one, and else the node's
    /// puzzle. None of these calls changes the wallet.
    fn fetch_deciding(&mut self) -> Answer<Option<Fetched>> {
        let Some(mut puzzle) = self.fetch_puzzle(Variants::None)? else {
            return Ok(None);
        };
        let arguments = format!(r#"{},"key_type":"Generation""#, self.token);
        let newest = self
            .wire
            .try_call("LatestAddress", &arguments, self.timers.reply)?;
        if let Ok(json) = newest {
            let addresses: Arc<[_]> = [NodeAddress { json, label: None }].into();
            let Some(block) = self.fetch_block(&addresses)? else {
                return Ok(None);
            };
            // The path's first digest covers the work, and so the difficulty. Its second covers the
            // difficulty and the address. If both differ, the proposal changed between the calls.
            let [theirs, ours] = [&puzzle.0, &block.0].map(|it| it.0.pow_mast_paths.pow);
            if theirs[1] == ours[1] {
                self.payment = Payment::Addresses(addresses);
                return Ok(Some(block));
            } else if theirs[0] != ours[0] {
                return Ok(Some(puzzle));
            }
        }
        (self.payment, puzzle.2) = (Payment::Unknown, Variants::UnknownAddress);
        Ok(Some(puzzle))
    }
}

/// What the node gives for a proposal.
type Fetched = (Template, BlockForm, Variants);

impl Client for Tarpc {
    fn network(&self) -> Network {
        self.network
    }

    fn pace(&self) -> Duration {
        Duration::from_millis(50)
    }

    fn poll(&mut self) -> Answer<(Tip, Offer)> {
        #[derive(Deserialize)]
        struct Best {
            digest: Digest,
            prev_block_digest: Digest,
        }
        let unfit = self.unfit()?;
        let tip = self.tip()?;
        if let Some(reason) = unfit {
            return Ok((tip, Err(reason)));
        }
        if let Some((_, proposal)) = &self.proposal
            && proposal.template.parent() == tip.hash
            && self.asked_for_best.elapsed() < self.timers.better
        {
            return Ok((tip, Ok(Arc::clone(proposal))));
        }
        self.asked_for_best = Instant::now();
        let best: Option<Best> = self.ask("BestProposal", None)?;
        match best.filter(|best| best.prev_block_digest == tip.hash) {
            Some(best) if (self.proposal.as_ref()).is_some_and(|old| old.0 == best.digest) => {}
            Some(best) => self.proposal = self.fetch(tip)?.map(|new| (best.digest, Arc::new(new))),
            None => self.proposal = None,
        }
        let proposal = self.proposal.as_ref().map(|(_, it)| Arc::clone(it));
        Ok((tip, proposal.ok_or(Waiting::NoPuzzle)))
    }

    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>> {
        self.ask("BlockDigest", Some(("block_selector", json!(height))))
    }

    fn submit(&mut self, stamped_block: &StampedBlock, pow: &Pow) -> Answer<bool> {
        let (call, name, form) = match &stamped_block.proposal.form {
            BlockForm::Id(id) => (
                "ProvidePowSolution",
                "proposal_id",
                format!("\"{id}\"").into(),
            ),
            BlockForm::Tarpc(block) => (
                "ProvideNewTip",
                "block_proposal",
                stamped_block.splice(block),
            ),
            BlockForm::JsonRpc(_) => return Ok(false),
        };
        let pow = json!({
            "root": pow.root, "path_a": pow.path_a, "path_b": pow.path_b, "nonce": pow.nonce,
        });
        let arguments = format!("{},\"pow\":{pow},\"{name}\":{form}", self.token);
        self.wire.call(call, &arguments, SUBMIT_TIMEOUT)
    }
}

fn read_cookie(file: &Path) -> Answer<[u8; 32]> {
    let refuse = |cause: &dyn std::fmt::Display| {
        let file = file.display();
        Failure::passing(format!("cannot read the cookie {file}: {cause}"))
    };
    let mut bytes = Vec::new();
    let read = std::fs::File::open(file).and_then(|file| file.take(33).read_to_end(&mut bytes));
    read.map_err(|error| refuse(&error))?;
    (bytes.try_into()).map_err(|_| refuse(&"it is not 32 bytes long, as the node's .cookie is"))
}
