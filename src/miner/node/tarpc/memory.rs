//! What has been learnt from a tarpc node that is still true on the next connection to it.

use super::calls::Token;
use crate::Digest;
use crate::miner::block::Payee;
use crate::miner::{Address, lock};
use crate::neptune::header::Guesser;
use serde_json::value::RawValue;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

#[derive(Default)]
pub(crate) struct NodeMemory {
    addresses: Arc<Mutex<AddressBook>>,
    pub(super) exported: ExportedPuzzles,
}

impl NodeMemory {
    /// The address book for these addresses. What the last book knew of any of them is kept.
    ///
    /// A changed list gets a new book. The old book is left as it is, because a connection whose
    /// fetch was abandoned may still be filling it.
    pub(super) fn book_of(&mut self, addresses: &Arc<[Address]>) -> Arc<Mutex<AddressBook>> {
        let old = lock(&self.addresses);
        if old.addresses == *addresses {
            return Arc::clone(&self.addresses);
        }
        let place = |address| old.addresses.iter().position(|it| it == address);
        let places = Vec::from_iter(addresses.iter().map(place));
        let book = AddressBook {
            addresses: Arc::clone(addresses),
            node_forms: places.iter().map(|&it| old.node_form(it?)).collect(),
            guessers: places.iter().map(|&it| old.guessers[it?]).collect(),
        };
        drop(old);
        self.addresses = Arc::new(Mutex::new(book));
        Arc::clone(&self.addresses)
    }
}

/// The addresses to pay, and what the node makes of each.
///
/// A header holds a hash of the address's lock script. For most kinds of address, only a whole
/// block that pays it shows that hash. For a generation address we can derive it, and do so for all
/// of them once the node has agreed about one.
#[derive(Default)]
pub(super) struct AddressBook {
    addresses: Arc<[Address]>,
    /// Each address as the node's calls take it.
    node_forms: Vec<Option<Arc<RawValue>>>,
    /// Each address as a header holds it.
    guessers: Vec<Option<Guesser>>,
}

impl AddressBook {
    pub(super) fn node_form(&self, index: usize) -> Option<Arc<RawValue>> {
        self.node_forms[index].clone()
    }

    pub(super) fn set_node_form(&mut self, index: usize, form: Arc<RawValue>) {
        self.node_forms[index] = Some(form);
    }

    /// Notes what the node wrote for an address in a header.
    pub(super) fn learn(&mut self, index: usize, guesser: Guesser) {
        // If the node wrote something else for this address before, it has been replaced by another
        // version. Nothing that we learnt from the old one can be trusted.
        if self.guessers[index].is_some_and(|earlier| earlier != guesser) {
            self.guessers.fill(None);
        }
        self.guessers[index] = Some(guesser);
        if self.addresses[index].derived_guesser() == Some(guesser) {
            for (address, known) in self.addresses.iter().zip(&mut self.guessers) {
                *known = known.or_else(|| address.derived_guesser());
            }
        }
    }

    /// Whether the node has written any of the addresses into a header differently from how we
    /// derive it.
    pub(super) fn contradicts_our_rules(&self) -> bool {
        let mut pairs = self.addresses.iter().zip(&self.guessers);
        pairs.any(|(address, written)| {
            let both = address.derived_guesser().zip(*written);
            both.is_some_and(|(derived, written)| derived != written)
        })
    }

    /// The index of the first address that we cannot put into a header yet.
    pub(super) fn first_unknown(&self) -> Option<usize> {
        self.guessers.iter().position(Option::is_none)
    }

    /// The addresses that we can put into a header, in order.
    pub(super) fn payees(&self) -> Vec<Payee> {
        let mut payees = Vec::new();
        for (address, guesser) in self.addresses.iter().zip(&self.guessers) {
            if let Some(guesser) = *guesser {
                payees.push(Payee::new(guesser, Some(address.to_string())));
            }
        }
        payees
    }
}

/// The ids of the puzzles whose blocks the node is sure to have kept. The node forgets those blocks
/// at a new tip, and when it restarts, which also changes its cookie. So the ids hold for one
/// cookie and one parent.
#[derive(Default)]
pub(super) struct ExportedPuzzles {
    token_and_parent: Option<(Token, Digest)>,
    ids: HashSet<String>,
}

impl ExportedPuzzles {
    pub(super) fn add(&mut self, token: Token, parent: Digest, id: &RawValue) {
        if self.token_and_parent != Some((token, parent)) {
            self.token_and_parent = Some((token, parent));
            self.ids.clear();
        }
        self.ids.insert(id.get().to_owned());
    }

    pub(super) fn has(&self, token: Token, parent: Digest, id: &RawValue) -> bool {
        self.token_and_parent == Some((token, parent)) && self.ids.contains(id.get())
    }
}
