//! Making matrices, from the pool's idle buffers or from new ones. `pool.rs` explains the pool.

use super::pool::{Kind, Place};
use super::{Matrix, ProofGpu};
use crate::Result;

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
