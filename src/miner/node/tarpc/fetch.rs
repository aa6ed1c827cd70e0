//! Getting a proposal from a tarpc node, for the right addresses.
//!
//! A node gives a whole block only for an address that the caller names. Otherwise it gives a bare
//! puzzle that pays its own address, and keeps the block. A whole block is faster to mine, as it
//! can be restamped. So with no address of our own, we try to find out which one the node pays.

use super::calls::{Call, KeyType, PuzzleId, ReadableAddress, SecretAddress};
use super::connection::{Payment, Tarpc};
use crate::miner::block::{AllowedEdits, Form, Origin, Proposal, Stamper, header_of};
use crate::miner::failure::{Answer, Failure};
use crate::miner::lock;
use crate::miner::node::Address;
use crate::miner::node::puzzle::ReadPuzzle;
use crate::neptune::header::Guesser;
use crate::neptune::json;
use serde_json::value::{RawValue, to_raw_value};
use std::sync::Arc;

impl Tarpc {
    /// Fails if the node cannot pay one of our addresses. This is checked once on each connection,
    /// before any guess is spent on the others.
    pub(super) fn check_addresses(&mut self) -> Answer<()> {
        if !matches!(self.payment, Payment::Unchecked) {
            return Ok(());
        }
        let addresses = Arc::clone(&self.addresses);
        Address::check_networks(&addresses, self.network)?;
        for (index, address) in addresses.iter().enumerate() {
            // We can check a generation address ourselves, so the node is not asked about it.
            if address.derived_guesser().is_none() {
                self.node_form(index)?;
            }
        }
        self.payment = Payment::Ours;
        Ok(())
    }

    /// The node's proposal, if it has one.
    pub(super) fn fetch(&mut self) -> Answer<Option<Proposal>> {
        let mut proposal = match self.payment.clone() {
            Payment::Unchecked | Payment::Ours => {
                let first = self.node_form(0)?;
                self.fetch_block(&first)?
            }
            Payment::Undecided => self.fetch_deciding()?,
            Payment::Newest(address) => self.fetch_block(&address)?,
            Payment::Unknown => self.fetch_puzzle()?,
        };
        if let Some(proposal) = &mut proposal {
            proposal.node_clock = self.clock.filter(|_| !self.shares_our_clock);
        }
        Ok(proposal)
    }

    /// Learns what a header holds for the first address that we cannot put into one yet, if there
    /// is any. That takes fetching a whole block that pays the address.
    pub(super) fn learn_an_address(&mut self) -> Answer<()> {
        let Some(index) = lock(&self.book).first_unknown() else {
            return Ok(());
        };
        let address = self.node_form(index)?;
        if let Some((block, _)) = self.block_paying(&address)? {
            let header = header_of(&block)
                .map_err(|cause| Failure::garbage("FullPowPuzzleExternalKey", cause))?;
            let addresses = &mut lock(&self.book);
            addresses.learn(index, header.guesser_receiver_data);
        }
        Ok(())
    }

    /// One of our addresses, as the node's calls take it.
    fn node_form(&mut self, index: usize) -> Answer<Arc<RawValue>> {
        if let Some(known) = lock(&self.book).node_form(index) {
            return Ok(known);
        }
        let address = &self.addresses[index];
        let form = match address.is_secret() {
            // The node logs each address that it is asked to validate. A symmetric key can spend
            // what it is paid, so we convert it ourselves.
            true => address.secret_seed().map(|seed| {
                to_raw_value(&SecretAddress::Symmetric { seed }).expect("a seed is plain data")
            }),
            false => self.wire.call(&Call::ValidateAddress {
                token: self.token,
                address: address.as_str(),
                network: self.network,
            })?,
        };
        let refused = || Failure::lasting(format!("it refuses the address {address}"));
        let form: Arc<RawValue> = form.ok_or_else(refused)?.into();
        let addresses = &mut lock(&self.book);
        addresses.set_node_form(index, Arc::clone(&form));
        Ok(form)
    }

    fn origin(&self) -> Origin {
        let tip_height = self.tip.as_ref().map_or(0, |known| known.tip.height);
        Origin {
            source: Some(self.name.clone()),
            network: self.network,
            height: tip_height.saturating_add(1),
        }
    }

    /// Fetches a bare puzzle that pays the node's own address. The node keeps the puzzle's block.
    fn fetch_puzzle(&mut self) -> Answer<Option<Proposal>> {
        let call = Call::PowPuzzleInternalKey { token: self.token };
        let Some(text) = self.wire.call::<Option<Box<RawValue>>>(&call)? else {
            return Ok(None);
        };
        let garbage = |error| Failure::garbage(call.name(), error);
        let PuzzleId { id } = json::parse(text.get()).map_err(garbage)?;
        let id = to_raw_value(&id).expect("a digest is plain data");
        let puzzle = ReadPuzzle::new(&text).map_err(garbage)?;
        let exported = &mut lock(&self.memory).exported;
        exported.add(self.token, puzzle.template.parent(), &id);
        let edits = AllowedEdits::UnknownAddress;
        Ok(Some(puzzle.into_proposal(
            self.origin(),
            Form::Id,
            id,
            edits,
        )))
    }

    /// Fetches a whole block that pays `address`. If that is the first of our addresses, the block
    /// can also be made to pay each of the others that we have learnt.
    fn fetch_block(&mut self, address: &RawValue) -> Answer<Option<Proposal>> {
        let Some((block, puzzle)) = self.block_paying(address)? else {
            return Ok(None);
        };
        let Some(tip) = &self.tip else {
            return Ok(None);
        };
        let edits = match Stamper::new(&block, &tip.header, &puzzle.template, self.network) {
            Ok(mut stamper) => {
                if matches!(self.payment, Payment::Ours) {
                    let addresses = &mut lock(&self.book);
                    addresses.learn(0, stamper.header.guesser_receiver_data);
                    stamper.payees = addresses.payees();
                    stamper.has_unknown_lock_script = addresses.contradicts_our_rules();
                } else if let Ok(ReadableAddress::Generation(given)) = json::parse(address.get()) {
                    let derived = Guesser::of_generation_address(
                        given.receiver_postimage,
                        given.lock_postimage,
                    );
                    stamper.has_unknown_lock_script =
                        derived != stamper.header.guesser_receiver_data;
                }
                AllowedEdits::Headers(Box::new(stamper))
            }
            Err(cause) => AllowedEdits::Forbidden(cause),
        };
        let origin = self.origin();
        Ok(Some(puzzle.into_proposal(
            origin,
            Form::Tarpc,
            block,
            edits,
        )))
    }

    fn block_paying(&mut self, address: &RawValue) -> Answer<Option<(Box<RawValue>, ReadPuzzle)>> {
        let call = Call::FullPowPuzzleExternalKey {
            token: self.token,
            guesser_fee_address: address,
        };
        let reply: Option<(Box<RawValue>, Box<RawValue>)> = self.wire.call(&call)?;
        let Some((block, puzzle)) = reply else {
            return Ok(None);
        };
        let puzzle = ReadPuzzle::new(&puzzle).map_err(|it| Failure::garbage(call.name(), it))?;
        Ok(Some((block, puzzle)))
    }

    /// Fetches a proposal while the payment is `Undecided`, and tries to decide it.
    ///
    /// This fetches both the node's own puzzle and a whole block for the wallet's newest address.
    /// It returns the whole block if the two pay the same address, or if only a whole block will
    /// do. Otherwise it returns the puzzle. None of these calls changes the wallet. If they decide
    /// nothing, the next proposal is fetched in the same way.
    fn fetch_deciding(&mut self) -> Answer<Option<Proposal>> {
        let Some(mut puzzle) = self.fetch_puzzle()? else {
            return Ok(None);
        };
        let call = Call::LatestAddress {
            token: self.token,
            key_type: KeyType::Generation,
        };
        let Ok(newest) = self.wire.try_call::<Box<RawValue>>(&call)? else {
            return Ok(Some(puzzle));
        };
        let Some(block) = self.fetch_block(&newest)? else {
            return Ok(None);
        };
        // A path's first digest covers the cumulative work, and so the difficulty. Its second
        // covers the difficulty and the address. So if only the second differs, the addresses
        // differ. If both differ, the proposal changed between the calls, and nothing is decided.
        let theirs = puzzle.template.pow_path();
        let ours = block.template.pow_path();
        if theirs[1] == ours[1] || self.needs_whole_blocks {
            self.payment = Payment::Newest(newest.into());
            return Ok(Some(block));
        } else if theirs[0] == ours[0] {
            self.payment = Payment::Unknown;
        } else {
            puzzle.edits = AllowedEdits::None;
        }
        Ok(Some(puzzle))
    }
}
