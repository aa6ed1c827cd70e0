//! The pool of buffers that matrices are made from.
//!
//! A driver takes long to give memory and to take it back, about as long as a shader takes to go
//! over that memory fifty times. So a dropped matrix's buffer is kept *idle* for the next matrix of
//! its size. A buffer can also be *ordered* before it is needed, and is then allocated at a moment
//! when the card is busy and the host is not.
//!
//! The pool keeps what it holds on the card within the plan's `matrix_bytes`, by freeing idle
//! buffers.

use super::queue::buffer;
use super::{Matrix, ProofGpu};
use crate::Result;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tip5_gpu::wgpu::{self, BufferUsages as Usage};

const MATRIX_USAGE: Usage = Usage::STORAGE.union(Usage::COPY_SRC).union(Usage::COPY_DST);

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
struct Kind {
    place: Place,
    bytes: u64,
}

impl Kind {
    fn new(place: Place, width: usize, height: usize) -> Self {
        let bytes = 8 * (width * height) as u64;
        Self { place, bytes }
    }

    fn bytes_on_card(self) -> u64 {
        match self.place {
            Place::Card => self.bytes,
            Place::Host => 0,
        }
    }
}

#[derive(Default)]
pub(super) struct Pool {
    /// The buffers that no matrix is using.
    idle: Vec<(Kind, wgpu::Buffer)>,
    /// The buffers that will be needed and have not been allocated yet, oldest order first.
    orders: VecDeque<Kind>,
    /// The bytes of all our buffers on the card, idle or in use.
    held_bytes: u64,
    /// The bytes of buffers that were dropped since the card last finished its work. wgpu keeps such
    /// a buffer until the work that uses it has ended, so they may still be on the card too.
    dropped_bytes: u64,
    /// The most that `occupied_bytes` has been.
    peak_bytes: u64,
    /// Whether a dropped matrix's buffer is freed, and not kept.
    is_closing: bool,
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
    pub(super) fn give_back(&mut self, matrix: &Matrix) {
        let kind = Kind::new(matrix.place, matrix.width, matrix.height);
        if self.is_closing {
            self.count_as_dropped(kind);
        } else {
            self.idle.push((kind, matrix.buffer.clone()));
        }
    }

    /// At the end of a proof, frees the largest idle buffer. It is called after each submission, so
    /// that the driver takes the buffers back one by one while the card works.
    pub(super) fn free_one_if_closing(&mut self) {
        if self.is_closing {
            self.free_largest();
        }
    }

    fn free_largest(&mut self) {
        self.idle.sort_by_key(|it| it.0.bytes);
        if let Some((kind, _)) = self.idle.pop() {
            self.count_as_dropped(kind);
        }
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
    fn occupied_bytes(&self) -> u64 {
        self.held_bytes + self.dropped_bytes
    }

    pub(super) fn has_orders(&self) -> bool {
        !self.orders.is_empty()
    }

    fn take(&mut self, kind: Kind) -> Option<wgpu::Buffer> {
        let index = self.idle.iter().rposition(|it| it.0 == kind)?;
        Some(self.idle.remove(index).1)
    }

    fn cancel_order(&mut self, kind: Kind) {
        if let Some(index) = self.orders.iter().position(|&it| it == kind) {
            self.orders.remove(index);
        }
    }

    /// Drops idle buffers, the largest first, until all that is held is within this many bytes.
    fn shrink_to(&mut self, bytes: u64) {
        self.idle.sort_by_key(|it| it.0.bytes_on_card());
        while self.held_bytes > bytes
            && let Some((kind, _)) = self.idle.pop_if(|it| it.0.place == Place::Card)
        {
            self.count_as_dropped(kind);
        }
    }
}

impl ProofGpu {
    /// A matrix of zeros on the card.
    pub(crate) fn matrix(&self, width: usize, height: usize) -> Result<Matrix> {
        self.matrix_at(Place::Card, width, height)
    }

    /// A matrix of zeros.
    pub(crate) fn matrix_at(&self, place: Place, width: usize, height: usize) -> Result<Matrix> {
        let kind = Kind::new(place, width, height);
        let reused = self.pool.lock().take(kind);
        let buffer = match reused {
            Some(buffer) => {
                let encoder = &mut self.recording.borrow_mut().encoder;
                encoder.clear_buffer(&buffer, 0, None);
                buffer
            }
            None => {
                self.pool.lock().cancel_order(kind);
                self.make_room_for(kind)?;
                self.allocate(kind)?
            }
        };
        Ok(Matrix {
            width,
            height,
            place,
            buffer,
            pool: self.pool.clone(),
        })
    }

    /// Says that such a matrix will be asked for later, on top of those that exist or are ordered.
    pub(crate) fn order(&self, place: Place, width: usize, height: usize) {
        let kind = Kind::new(place, width, height);
        self.pool.lock().orders.push_back(kind);
    }

    /// Allocates the oldest ordered buffer, or forgets the order if the plan has no room for it
    /// now. Returns whether there was an order. If the allocation fails, the next `check` reports
    /// that.
    pub(crate) fn fill_an_order(&self) -> bool {
        let Some(kind) = self.pool.lock().orders.pop_front() else {
            return false;
        };
        let occupied_after = self.pool.lock().occupied_bytes() + kind.bytes_on_card();
        if occupied_after <= self.plan.matrix_bytes()
            && let Ok(buffer) = self.allocate(kind)
        {
            self.pool.lock().idle.push((kind, buffer));
        }
        true
    }

    /// Frees the largest idle buffer, when the caller knows that it will not be needed again. The
    /// driver gets it back once the card has done with it, while the card works on what follows.
    pub(crate) fn free_largest_idle_buffer(&self) {
        self.pool.lock().free_largest();
    }

    /// For the end of a proof. From now on each matrix's memory goes back to the driver as soon as
    /// the card has done with it, while the card works on the next.
    pub(crate) fn stop_keeping_buffers(&self) {
        let mut pool = self.pool.lock();
        pool.is_closing = true;
        pool.orders.clear();
    }

    /// The most bytes that matrices have held on the card.
    pub(crate) fn peak_bytes(&self) -> u64 {
        self.pool.lock().peak_bytes
    }

    /// Makes room for a new buffer of this kind. If the card would otherwise hold more than the
    /// plan allows, this drops idle buffers, and waits until the driver has every dropped one back.
    /// It does not fail if the buffers in use leave too little room.
    fn make_room_for(&self, kind: Kind) -> Result<()> {
        let room_for_others = self
            .plan
            .matrix_bytes()
            .saturating_sub(kind.bytes_on_card());
        // An order may be filled during a wait, so the room is counted again after each.
        loop {
            let mut pool = self.pool.lock();
            pool.shrink_to(room_for_others);
            if pool.occupied_bytes() <= room_for_others || pool.dropped_bytes == 0 {
                return Ok(());
            }
            drop(pool);
            self.finish()?;
        }
    }

    fn allocate(&self, kind: Kind) -> Result<wgpu::Buffer> {
        let usage = match kind.place {
            Place::Card => MATRIX_USAGE,
            Place::Host => MATRIX_USAGE | Usage::MAP_READ,
        };
        self.monitor.on_gpu();
        let buffer = buffer(&self.device, kind.bytes, usage);
        self.check()?;
        let mut pool = self.pool.lock();
        pool.held_bytes += kind.bytes_on_card();
        pool.peak_bytes = pool.peak_bytes.max(pool.occupied_bytes());
        Ok(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Plan;
    use crate::monitor::Monitor;

    /// The plan has room for one matrix of this size, and not for two.
    const WIDTH: usize = 100;
    const HEIGHT: usize = 1 << 17;

    #[test]
    fn a_dropped_buffer_counts_until_the_driver_has_it_back() {
        let [prover, _] = crate::testing::provers();
        let plan = Plan::fastest(10, prover.room().widest_binding);
        let ways_to_drop: [fn(&ProofGpu, Matrix); 2] = [
            |gpu, matrix| {
                drop(matrix);
                gpu.free_largest_idle_buffer();
            },
            |gpu, matrix| {
                gpu.stop_keeping_buffers();
                drop(matrix);
            },
        ];
        for get_rid_of in ways_to_drop {
            let gpu = prover.gpu(plan, Monitor::unattended());
            let first = gpu.matrix(WIDTH, HEIGHT).unwrap();
            // This is work that uses the buffer, and has not ended.
            let mut recording = gpu.recording.borrow_mut();
            recording.encoder.clear_buffer(&first.buffer, 0, None);
            drop(recording);
            get_rid_of(&gpu, first);

            gpu.order(Place::Card, WIDTH, HEIGHT);
            gpu.fill_an_order();
            let second = gpu.matrix(WIDTH, HEIGHT).unwrap();
            let report = gpu.device.generate_allocator_report().unwrap();
            assert!(report.total_allocated_bytes <= plan.matrix_bytes());
            drop(second);
            gpu.free();
        }
    }
}
