//! Memory for matrices. A dropped matrix's buffer is kept for the next one of its size, because
//! allocating is slow, and freeing must wait until the card is idle.

use super::queue::buffer;
use super::{Gpu, Matrix};
use crate::Result;
use std::rc::Rc;
use tip5_gpu::wgpu::{self, BufferUsages as Usage};

const MATRIX_USAGE: Usage = Usage::STORAGE.union(Usage::COPY_SRC).union(Usage::COPY_DST);

/// The buffers on the card.
#[derive(Default)]
pub(super) struct Pool {
    /// Those that no matrix is using.
    pub(super) idle: Vec<wgpu::Buffer>,
    /// The bytes of all of them, idle or not.
    held_bytes: u64,
    peak_bytes: u64,
}

impl Pool {
    fn take(&mut self, bytes: u64) -> Option<wgpu::Buffer> {
        let place = self.idle.iter().rposition(|it| it.size() == bytes)?;
        Some(self.idle.remove(place))
    }

    /// Drops idle buffers, the largest first, until all that is held is within this many bytes.
    /// Returns whether it dropped any.
    fn shrink_to(&mut self, bytes: u64) -> bool {
        let held_before = self.held_bytes;
        self.idle.sort_by_key(wgpu::Buffer::size);
        while self.held_bytes > bytes
            && let Some(largest) = self.idle.pop()
        {
            self.held_bytes -= largest.size();
        }
        self.held_bytes < held_before
    }
}

impl Gpu {
    /// A matrix of zeros on the card.
    pub(crate) fn matrix(&self, width: usize, height: usize) -> Result<Matrix> {
        let bytes = 8 * (width * height) as u64;
        let reused = self.pool.borrow_mut().take(bytes);
        let buffer = match reused {
            Some(buffer) => {
                let encoder = &mut self.recording.borrow_mut().encoder;
                encoder.clear_buffer(&buffer, 0, None);
                buffer
            }
            None => self.new_buffer_on_card(bytes)?,
        };
        Ok(Matrix {
            width,
            height,
            buffer,
            pool: Some(Rc::clone(&self.pool)),
        })
    }

    /// A matrix of zeros in the host's memory. Shaders can still reach it there, but over the bus,
    /// so work that goes over it more than once should use a `Dock`.
    pub(crate) fn spilled_matrix(&self, width: usize, height: usize) -> Result<Matrix> {
        let bytes = 8 * (width * height) as u64;
        let buffer = buffer(&self.device, bytes, MATRIX_USAGE | Usage::MAP_READ);
        self.check()?;
        Ok(Matrix {
            width,
            height,
            buffer,
            pool: None,
        })
    }

    /// The most bytes that matrices have held on the card.
    pub(crate) fn peak_bytes(&self) -> u64 {
        self.pool.borrow().peak_bytes
    }

    /// Idle buffers make way, if the card would otherwise hold more than the plan allows.
    fn new_buffer_on_card(&self, bytes: u64) -> Result<wgpu::Buffer> {
        let room_for_others = self.plan.matrix_bytes().saturating_sub(bytes);
        let has_dropped = self.pool.borrow_mut().shrink_to(room_for_others);
        if has_dropped {
            self.finish()?;
        }
        let buffer = buffer(&self.device, bytes, MATRIX_USAGE);
        self.check()?;
        let mut pool = self.pool.borrow_mut();
        pool.held_bytes += bytes;
        pool.peak_bytes = pool.peak_bytes.max(pool.held_bytes);
        Ok(buffer)
    }
}
