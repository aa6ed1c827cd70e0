//! Bundles: the groups of states that the CPU permutes together. Each state of a bundle has a
//! *seat*, which is one element of a SIMD vector.

use std::ops::Range;

/// The number of states in a bundle: as many as the widest vector has elements.
pub(super) const SEATS: usize = 8;

/// Eight states, stored by lane: `lanes[lane][seat]` is one word. So one lane of all the states
/// loads as one vector, or as a few.
#[derive(Clone, Default)]
#[repr(align(64))]
pub(super) struct Bundle {
    pub(super) lanes: [[u64; SEATS]; 16],
}

impl Bundle {
    /// The words in these lanes of the state in this seat.
    pub(super) fn seat(
        &mut self,
        seat: usize,
        lanes: Range<usize>,
    ) -> impl Iterator<Item = &mut u64> {
        self.lanes[lanes].iter_mut().map(move |it| &mut it[seat])
    }

    /// Fills `words` from the first lanes of the state in this seat.
    pub(super) fn read(&self, seat: usize, words: &mut [u64]) {
        for (word, lane) in words.iter_mut().zip(&self.lanes) {
            *word = lane[seat];
        }
    }
}
