//! The pool of buffers that matrices are made from.
//!
//! A driver takes long to give memory and to take it back, about as long as a shader takes to go
//! over that memory fifty times. So a dropped matrix's buffer is kept *idle* for the next matrix of
//! its size. A buffer can also be *ordered* before it is needed, and is then allocated at a moment
//! when the card is busy and the host is not.
//!
//! The pool keeps what it holds on the card within the plan's `matrix_bytes`, by freeing idle
//! buffers.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tip5_gpu::wgpu;

/// Where a matrix lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    Card,
    /// In the host's memory. Shaders can still reach it there, but over the bus. Work that goes
    /// over it more than once should use a `Dock`.
    Host,
}

/// A buffer's place and size. Buffers of one kind can stand in for each other.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Kind {
    pub(super) place: Place,
    pub(super) bytes: u64,
}

impl Kind {
    pub(super) fn new(place: Place, width: usize, height: usize) -> Self {
        let bytes = 8 * (width * height) as u64;
        Self { place, bytes }
    }

    pub(super) fn bytes_on_card(self) -> u64 {
        match self.place {
            Place::Card => self.bytes,
            Place::Host => 0,
        }
    }
}

#[derive(Default)]
pub(super) struct Pool {
    /// The buffers that no matrix is using.
    pub(super) idle: Vec<(Kind, wgpu::Buffer)>,
    /// The buffers that will be needed and have not been allocated yet, oldest order first.
    pub(super) orders: VecDeque<Kind>,
    /// The bytes of all our buffers on the card, idle or in use.
    held_bytes: u64,
    /// The bytes of buffers that were dropped since the card last finished its work. wgpu keeps such
    /// a buffer until the work that uses it has ended, so they may still be on the card too.
    pub(super) dropped_bytes: u64,
    /// The most that `occupied_bytes` has been.
    pub(super) peak_bytes: u64,
    /// Whether a dropped matrix's buffer is freed, and not kept.
    pub(super) is_closing: bool,
}

/// A handle to a proof's pool. Each matrix holds one, to give its buffer back when it is dropped.
///
/// Only one thread uses a pool at a time. The lock is there so that the matrices that are kept for
/// further proofs can move to another thread.
#[derive(Clone, Default)]
pub(super) struct SharedPool(Arc<Mutex<Pool>>);

impl SharedPool {
    pub(super) fn lock(&self) -> MutexGuard<'_, Pool> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pool {
    /// Takes the buffer of a matrix that is being dropped.
    pub(super) fn give_back(&mut self, kind: Kind, buffer: &wgpu::Buffer) {
        if self.is_closing {
            self.count_as_dropped(kind);
        } else {
            self.idle.push((kind, buffer.clone()));
        }
    }

    /// At the end of a proof, frees the largest idle buffer. It is called after each submission, so
    /// that the driver takes the buffers back one by one while the card works.
    pub(super) fn free_one_if_closing(&mut self) {
        if self.is_closing {
            self.free_largest();
        }
    }

    pub(super) fn free_largest(&mut self) {
        self.idle.sort_by_key(|it| it.0.bytes);
        if let Some((kind, _)) = self.idle.pop() {
            self.count_as_dropped(kind);
        }
    }

    /// Counts a buffer that has just been allocated.
    pub(super) fn count_as_held(&mut self, kind: Kind) {
        self.held_bytes += kind.bytes_on_card();
        self.peak_bytes = self.peak_bytes.max(self.occupied_bytes());
    }

    fn count_as_dropped(&mut self, kind: Kind) {
        self.held_bytes -= kind.bytes_on_card();
        self.dropped_bytes += kind.bytes_on_card();
    }

    /// Stops counting the dropped buffers. Call this once the card has finished all its work, as
    /// the driver then has them back.
    pub(super) fn forget_dropped_buffers(&mut self) {
        self.dropped_bytes = 0;
    }

    /// The most that our buffers can be taking on the card now.
    pub(super) fn occupied_bytes(&self) -> u64 {
        self.held_bytes + self.dropped_bytes
    }

    pub(super) fn has_orders(&self) -> bool {
        !self.orders.is_empty()
    }

    pub(super) fn take(&mut self, kind: Kind) -> Option<wgpu::Buffer> {
        let index = self.idle.iter().rposition(|it| it.0 == kind)?;
        Some(self.idle.remove(index).1)
    }

    pub(super) fn cancel_order(&mut self, kind: Kind) {
        if let Some(index) = self.orders.iter().position(|&it| it == kind) {
            self.orders.remove(index);
        }
    }

    /// Drops idle buffers, the largest first, until all that is held is within this many bytes.
    pub(super) fn shrink_to(&mut self, bytes: u64) {
        self.idle.sort_by_key(|it| it.0.bytes_on_card());
        while self.held_bytes > bytes
            && let Some((kind, _)) = self.idle.pop_if(|it| it.0.place == Place::Card)
        {
            self.count_as_dropped(kind);
        }
    }
}
