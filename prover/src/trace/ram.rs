//! The VM's memory, in which every field element is an address.

use crate::field::Base;
use num_traits::ConstZero;
use std::collections::HashMap;

/// The words of a page, which fill one line of a CPU's cache. Programs mostly read and write runs
/// of addresses, so neighbours are stored together.
const PAGE: u64 = 8;

/// The pages that have been written to, by their numbers. A word that was never written is zero.
pub(super) struct Ram(foldhash::HashMap<u64, [Base; PAGE as usize]>);

impl Ram {
    pub(super) fn new(words: &HashMap<Base, Base>) -> Self {
        let mut ram = Self(Default::default());
        ram.0.reserve(words.len() / PAGE as usize);
        for (&address, &word) in words {
            ram.write(address, word);
        }
        ram
    }

    pub(super) fn read(&self, address: Base) -> Base {
        let address = address.value();
        let page = self.0.get(&(address / PAGE));
        page.map_or(Base::ZERO, |page| page[(address % PAGE) as usize])
    }

    pub(super) fn write(&mut self, address: Base, word: Base) {
        let address = address.value();
        self.0.entry(address / PAGE).or_default()[(address % PAGE) as usize] = word;
    }
}
