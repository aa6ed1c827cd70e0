//! States that the CPU permutes together.

use std::ops::Range;

/// The states of a bundle: as many as the widest vector has elements.
pub(super) const SEATS: usize = 8;

/// Each lane holds that word of every state, so it loads as one vector or a few.
#[derive(Clone, Default)]
#[repr(align(64))]
pub(super) struct Bundle {
    pub(super) lanes: [[u64; SEATS]; 16],
}

impl Bundle {
    /// Some words of the state in a seat.
    pub(super) fn seat(
        &mut self,
        seat: usize,
        lanes: Range<usize>,
    ) -> impl Iterator<Item = &mut u64> {
        self.lanes[lanes].iter_mut().map(move |it| &mut it[seat])
    }

    /// Copies the first words of the state in a seat.
    pub(super) fn read(&self, seat: usize, words: &mut [u64]) {
        for (word, lane) in words.iter_mut().zip(&self.lanes) {
            *word = lane[seat];
        }
    }
}
