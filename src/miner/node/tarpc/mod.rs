//! The client of a node's own RPC port, whose protocol is tarpc. Calls are authorised by the
//! *cookie*, a secret that the node writes to a file when it starts.

mod calls;
mod connection;
mod fetch;
mod memory;
mod wallet;
mod wire;

pub(super) use connection::Tarpc;

use super::Client;
use crate::Digest;
use crate::miner::block::{Form, NodeClock, Parcel};
use crate::miner::failure::{Answer, Failure};
use crate::miner::policy::{Poll, Ruling, Tip};
use crate::miner::{Waiting, lock};
use crate::neptune::json;
use crate::neptune::network::Network;
use calls::{BestProposal, BlockSelector, Call, Peer, TarpcPow, TipHeader, WalletEntry};
use connection::{KnownTip, NamedProposal};
use num_bigint::BigUint;
use serde_json::value::RawValue;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A mainnet node with no proposal and a tip this old, in milliseconds, is taken to be syncing. We
/// do not ask it, because the call that would say so can stall the node.
const SYNCING_AGE: u64 = 3 * 3_600_000;

impl Tarpc {
    /// Notes a time that the node's clock has reached, or is within a minute of.
    fn saw_time(&mut self, shown: u64) {
        if self.clock.is_none_or(|clock| shown > clock.now()) {
            let shown_at = Instant::now();
            self.clock = Some(NodeClock { shown, shown_at });
        }
    }

    /// Whether the node has a peer that would hear of a found block. This is checked only on
    /// mainnet.
    fn has_audience(&mut self) -> Answer<bool> {
        if self.network != Network::Main {
            return Ok(true);
        }
        if self.runtime.now() >= self.next_peer_check {
            let peers: Vec<Peer> = self.wire.call(&Call::PeerInfo { token: self.token })?;
            self.has_peers = !peers.is_empty();
            self.next_peer_check = self.runtime.now() + self.timers.health;
            for peer in peers {
                if let Some(connected) = peer.own_timestamp_connection_established {
                    self.saw_time(connected.secs_since_epoch.saturating_mul(1000));
                }
            }
        }
        Ok(self.has_peers)
    }

    /// The name of the node's proposal, if it has one that extends `tip`.
    fn best(&mut self, tip: Tip) -> Answer<Option<Digest>> {
        let call = Call::BestProposal { token: self.token };
        let Some(best) = self.wire.call::<Option<BestProposal>>(&call)? else {
            return Ok(None);
        };
        if let Some(time) = best.timestamp {
            self.saw_time(time);
        }
        Ok((best.prev_block_digest == tip.hash).then_some(best.digest))
    }

    /// Brings the proposal in hand up to date.
    ///
    /// Both asking for the best proposal's name and fetching it make the node encode a block. So
    /// while we have a proposal, this makes only one of those calls, and only once `Timers::better`
    /// has passed since the last.
    fn refresh(&mut self, tip: Tip) -> Answer<()> {
        let in_hand = self.in_hand.as_ref().map(|it| it.name);
        if in_hand.is_some() && self.runtime.now() < self.next_encoding {
            return Ok(());
        }
        let mut wanted = self.better.take();
        if wanted.is_none() {
            let best = self.best(tip)?;
            match (in_hand, best) {
                (_, None) => self.in_hand = None,
                (None, Some(_)) => wanted = best,
                _ if best != in_hand || self.lacks_a_known_payee() => self.better = best,
                _ => {}
            }
        }
        if let Some(name) = wanted {
            let fetched = self.fetch()?.filter(|it| it.parent() == tip.hash);
            self.in_hand = fetched.map(|proposal| NamedProposal {
                name,
                proposal: Arc::new(proposal),
            });
        }
        self.next_encoding = self.runtime.now() + self.timers.better;
        Ok(())
    }

    /// How many addresses the proposal in hand can be made to pay, if we may edit its header.
    fn payees_in_hand(&self) -> Option<usize> {
        Some(self.in_hand.as_ref()?.proposal.stamper()?.payees.len())
    }

    /// Whether all our addresses are known by now, while the proposal in hand can pay only some of
    /// them. It is then worth fetching again.
    fn lacks_a_known_payee(&self) -> bool {
        let payees = self.payees_in_hand();
        payees.is_some_and(|count| count < self.addresses.len())
            && lock(&self.book).first_unknown().is_none()
    }

    fn why_no_proposal(&self) -> Waiting {
        let tip_time = self.tip.as_ref().map_or(u64::MAX, |known| known.timestamp);
        let age = self.runtime.wall_clock().saturating_sub(tip_time);
        match self.network == Network::Main && age > SYNCING_AGE {
            true => Waiting::Syncing,
            false => Waiting::NoPuzzle,
        }
    }
}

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
        let hash: Digest = self.wire.call(&Call::BlockDigest {
            token: self.token,
            block_selector: BlockSelector::Tip,
        })?;
        if let Some(known) = self.tip.as_ref().filter(|known| known.tip.hash == hash) {
            return Ok(known.tip);
        }
        let header: Box<RawValue> = self.wire.call(&Call::Header {
            token: self.token,
            block_selector: BlockSelector::Hash(hash),
        })?;
        let read: TipHeader =
            json::parse(header.get()).map_err(|error| Failure::garbage("Header", error))?;
        let tip = Tip {
            hash,
            height: read.height,
            work: BigUint::new(read.cumulative_proof_of_work).try_into().ok(),
        };
        self.saw_time(read.timestamp);
        self.in_hand = None;
        self.better = None;
        self.tip = Some(KnownTip {
            tip,
            header,
            timestamp: read.timestamp,
        });
        Ok(tip)
    }

    fn poll(&mut self, tip: Tip) -> Answer<Poll> {
        self.check_addresses()?;
        if !self.has_audience()? {
            return Ok(Poll::new(Err(Waiting::NoPeers)));
        }
        // Further addresses only make mining faster, so they are learnt while there is work.
        if self.payees_in_hand().is_some() {
            self.learn_an_address()?;
        }
        self.refresh(tip)?;
        let proposal = self.in_hand.as_ref().map(|it| Arc::clone(&it.proposal));
        Ok(Poll::new(proposal.ok_or(self.why_no_proposal())))
    }

    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>> {
        self.wire.call(&Call::BlockDigest {
            token: self.token,
            block_selector: BlockSelector::Height(height),
        })
    }

    fn submit(&mut self, parcel: &Parcel) -> Answer<Ruling> {
        let token = self.token;
        let pow = TarpcPow::new(&parcel.pow);
        let call = match parcel.form {
            Form::Id => Call::ProvidePowSolution {
                token,
                pow,
                proposal_id: &parcel.block,
            },
            Form::Tarpc => Call::ProvideNewTip {
                token,
                pow,
                block_proposal: &parcel.block,
            },
            _ => return Ok(Ruling::Unknown("it takes blocks in another form".into())),
        };
        if self.wire.call(&call)? {
            return Ok(Ruling::Taken);
        }
        let exported = &lock(&self.memory).exported;
        if parcel.form == Form::Id && !exported.has(token, parcel.parent, &parcel.block) {
            let cause = "the node seems to have restarted, and forgotten the puzzle";
            return Ok(Ruling::Unknown(cause.into()));
        }
        let cause = "the node finds it invalid, and its own log says why";
        Ok(Ruling::Invalid(cause.into()))
    }

    fn composer_reward(&mut self) -> Answer<Option<f64>> {
        let call = Call::ListUtxos { token: self.token };
        // The reply is taken as raw text and parsed here. Otherwise the message for a part that
        // makes no sense would quote the wallet's contents.
        let reply = self.wire.try_call::<Box<RawValue>>(&call)?;
        let read = |text: Box<RawValue>| serde_json::from_str::<Vec<WalletEntry>>(text.get()).ok();
        let Some(entries) = reply.ok().and_then(read) else {
            return Ok(None);
        };
        let Some(known) = &self.tip else {
            return Ok(None);
        };
        Ok(wallet::composer_reward(
            &entries,
            known.tip.height,
            known.timestamp,
        ))
    }
}
