//! The node's tarpc port, which a cookie authorises.

use super::stamper::{Payee, Stamper, guesser_of};
use super::wire::Wire;
use super::{Address, Answer, Client, Failure, Form, Network, Node, Parcel, Poll, Proposal};
use super::{ReadPuzzle, SUBMIT_TIMEOUT, Timers, Tip, Variants, Verdict, Waiting, json};
use crate::Digest;
use crate::miner::wall_clock;
use num_bigint::BigUint;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A mainnet node with no proposal and a tip this old, in milliseconds, is taken to be syncing. The
/// call that would say so can stall the node.
const SYNCING_AGE: u64 = 3 * 3_600_000;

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

struct KnownTip {
    tip: Tip,
    header: Box<RawValue>,
    timestamp: u64,
}

pub(super) struct Tarpc {
    wire: Wire,
    name: String,
    timers: Timers,
    network: Network,
    /// The `token` argument, as JSON. It can spend the wallet, so no message may hold it.
    token: String,
    payment: Payment,
    /// The addresses after the first, as far as the node has shown them in headers.
    other_payees: Vec<Payee>,
    tip: Option<KnownTip>,
    /// The last proposal, under the name that the cheap call gave it.
    proposal: Option<(Digest, Arc<Proposal>)>,
    /// A better one that is yet to be fetched.
    better: Option<Digest>,
    /// When the node last encoded a block for us.
    encoded: Instant,
    /// The puzzles for this tip that the node is sure to have kept, as it has not restarted since.
    exported: HashSet<String>,
    /// When it was last asked for its peers, and whether it had any.
    peers: Option<(Instant, bool)>,
    /// A node whose cookie we found through its own hint is on this machine, and has our clock.
    shares_our_clock: bool,
    /// The latest time that it has shown, in milliseconds since 1970, and when it did.
    shown_time: Option<(u64, Instant)>,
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
            name: node.to_string(),
            timers,
            network,
            token: format!("\"token\":{}", json!({"Cookie": cookie})),
            payment: Payment::Undecided,
            other_payees: Vec::new(),
            tip: None,
            proposal: None,
            better: None,
            encoded: Instant::now(),
            exported: HashSet::new(),
            peers: None,
            shares_our_clock: node.cookie.is_none(),
            shown_time: None,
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

    /// Notes a time that the node's clock has reached, or is within a minute of.
    fn saw_time(&mut self, time: u64) {
        let by_now =
            |(time, at): (u64, Instant)| time.saturating_add(at.elapsed().as_millis() as u64);
        if self.shown_time.is_none_or(|shown| time > by_now(shown)) {
            self.shown_time = Some((time, Instant::now()));
        }
    }

    /// Whether anyone would hear of a block. Only mainnet needs that.
    fn has_audience(&mut self) -> Answer<bool> {
        match self.peers {
            _ if self.network != Network::Main => return Ok(true),
            Some((asked, has_any)) if asked.elapsed() < self.timers.health => return Ok(has_any),
            _ => {}
        }
        let peers: Vec<Value> = self.ask("PeerInfo", None)?;
        let connected = "/own_timestamp_connection_established/secs_since_epoch";
        for seconds in (peers.iter()).filter_map(|peer| peer.pointer(connected)?.as_u64()) {
            self.saw_time(seconds.saturating_mul(1000));
        }
        Ok(self.peers.insert((Instant::now(), !peers.is_empty())).1)
    }

    /// The name of the node's proposal, if it has one that extends `tip`.
    fn best(&mut self, tip: Tip) -> Answer<Option<Digest>> {
        #[derive(Deserialize)]
        struct Best {
            digest: Digest,
            prev_block_digest: Digest,
            timestamp: Option<u64>,
        }
        let best: Option<Best> = self.ask("BestProposal", None)?;
        if let Some(time) = best.as_ref().and_then(|best| best.timestamp) {
            self.saw_time(time);
        }
        let best = best.filter(|best| best.prev_block_digest == tip.hash);
        Ok(best.map(|best| best.digest))
    }

    /// Brings the proposal up to date. With one in hand, it makes at most one call, and only once
    /// the node has rested since the last.
    fn refresh(&mut self, tip: Tip) -> Answer<()> {
        let in_hand = self.proposal.as_ref().map(|(name, _)| *name);
        if in_hand.is_some() && self.encoded.elapsed() < self.timers.better {
            return Ok(());
        }
        let wanted = match self.better.take() {
            Some(better) => Some(better),
            None => match self.best(tip)? {
                None => self.proposal.take().and(None),
                best if in_hand.is_none() => best,
                best => {
                    self.better = best.filter(|_| best != in_hand);
                    None
                }
            },
        };
        if let Some(name) = wanted {
            self.proposal = self.fetch(tip)?.map(|new| (name, Arc::new(new)));
        }
        self.encoded = Instant::now();
        Ok(())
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
        let fetched = fetched.filter(|(puzzle, ..)| puzzle.template.parent() == tip.hash);
        let place = (Some(self.name.clone()), self.network, tip);
        Ok(fetched.map(|(puzzle, block, variants)| Proposal {
            node_clock: self.shown_time.filter(|_| !self.shares_our_clock),
            ..Proposal::new(place, puzzle, block, variants)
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
            let id = to_raw_value(&id).expect("a digest is plain data");
            Ok::<_, crate::Error>((ReadPuzzle::new(&puzzle)?, (Form::Id, id), variants))
        };
        let reply = self.ask::<Option<_>>(call, None)?.map(read).transpose();
        let fetched = reply.map_err(|error| Failure::garbage(call, error))?;
        let ids = fetched.iter().map(|(_, (_, id), _)| id.get().to_owned());
        self.exported.extend(ids);
        Ok(fetched)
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
        let (Some((block, puzzle)), Some(KnownTip { header, .. })) =
            (self.block_paying(&addresses[0])?, &self.tip)
        else {
            return Ok(None);
        };
        let (label, others) = (addresses[0].label.clone(), &self.other_payees);
        let stamper = Stamper::new(
            &block,
            header,
            &puzzle.template,
            self.network,
            label,
            others,
        );
        let variants = stamper
            .map(Box::new)
            .map_or_else(Variants::Unstampable, Variants::Stamped);
        Ok(Some((puzzle, (Form::Tarpc, block), variants)))
    }

    fn block_paying(
        &mut self,
        address: &NodeAddress,
    ) -> Answer<Option<(Box<RawValue>, ReadPuzzle)>> {
        let arguments = format!(r#"{},"guesser_fee_address":{}"#, self.token, address.json);
        let call = "FullPowPuzzleExternalKey";
        let reply: Option<_> = self.wire.call(call, &arguments, self.timers.reply)?;
        let read = |(block, puzzle): (_, Box<RawValue>)| Ok((block, ReadPuzzle::new(&puzzle)?));
        (reply.map(read).transpose()).map_err(|error: crate::Error| Failure::garbage(call, error))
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
            let [theirs, ours] = [&puzzle.0, &block.0].map(|it| it.template.0.pow_mast_paths.pow);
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
type Fetched = (ReadPuzzle, (Form, Box<RawValue>), Variants);

impl Client for Tarpc {
    fn network(&self) -> Network {
        self.network
    }

    fn pace(&self) -> Duration {
        Duration::from_millis(50)
    }

    fn takes(&self) -> Option<Form> {
        Some(Form::Tarpc)
    }

    fn tip(&mut self) -> Answer<Tip> {
        #[derive(Deserialize)]
        struct TipHeader {
            height: u64,
            timestamp: u64,
            cumulative_proof_of_work: Vec<u32>,
        }
        let hash: Digest = self.ask("BlockDigest", Some(("block_selector", json!("tip"))))?;
        if let Some(known) = self.tip.as_ref().filter(|known| known.tip.hash == hash) {
            return Ok(known.tip);
        }
        let header: Box<RawValue> = self.ask("Header", Some(("block_selector", json!(hash))))?;
        let read: TipHeader =
            json::parse(header.get()).map_err(|error| Failure::garbage("Header", error))?;
        let tip = Tip {
            hash,
            height: read.height,
            work: BigUint::new(read.cumulative_proof_of_work).try_into().ok(),
        };
        let timestamp = read.timestamp;
        self.saw_time(timestamp);
        self.exported.clear();
        (self.proposal, self.better) = (None, None);
        self.tip = Some(KnownTip {
            tip,
            header,
            timestamp,
        });
        Ok(tip)
    }

    fn poll(&mut self, tip: Tip) -> Answer<Poll<Arc<Proposal>>> {
        if !self.has_audience()? {
            return Ok(Proposal::poll(Err(Waiting::NoPeers)));
        }
        self.refresh(tip)?;
        let is_old = |known: &KnownTip| wall_clock().saturating_sub(known.timestamp) > SYNCING_AGE;
        let reason = match self.network == Network::Main && self.tip.as_ref().is_some_and(is_old) {
            true => Waiting::Syncing,
            false => Waiting::NoPuzzle,
        };
        let proposal = self.proposal.as_ref().map(|(_, proposal)| proposal);
        Ok(Proposal::poll(proposal.ok_or(reason)))
    }

    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>> {
        self.ask("BlockDigest", Some(("block_selector", json!(height))))
    }

    fn submit(&mut self, parcel: &Parcel) -> Answer<Verdict> {
        let Parcel { pow, block, .. } = parcel;
        let (call, name) = match parcel.form {
            Form::Id => ("ProvidePowSolution", "proposal_id"),
            Form::Tarpc => ("ProvideNewTip", "block_proposal"),
            _ => return Ok(Verdict::Unknown("it takes blocks in another form".into())),
        };
        let pow = json!({
            "root": pow.root, "path_a": pow.path_a, "path_b": pow.path_b, "nonce": pow.nonce,
        });
        let arguments = format!("{},\"pow\":{pow},\"{name}\":{block}", self.token);
        Ok(if self.wire.call(call, &arguments, SUBMIT_TIMEOUT)? {
            Verdict::Taken
        } else if parcel.form == Form::Id && !self.exported.contains(block.get()) {
            Verdict::Unknown("the node seems to have restarted, and forgotten the puzzle".into())
        } else {
            Verdict::Invalid("the node finds it invalid, and its own log says why".into())
        })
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
