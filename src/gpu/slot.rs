//! Slots: the sets of buffers that the chunks of a batch pass through. They are mapped again for
//! each chunk.
//!
//! `wgpu::Queue::write_buffer` allocates and copies on one thread, which is slower than hashing on
//! the CPU. A mapped buffer can be filled by every core while the GPU works on the chunk before.

use super::fault::lost;
use super::span::{Span, WORD};
use crate::Result;
use std::sync::{Arc, Mutex, PoisonError};
use wgpu::WriteOnly;

/// The buffers of one chunk. Together they take three times the size of `input`, and room for the
/// receipts. While a slot is idle, `upload` is mapped and `readback` is not.
#[derive(Debug)]
pub(super) struct Slot {
    pub(super) upload: Span,
    pub(super) input: Span,
    /// Half the size of `input`.
    pub(super) output: Span,
    pub(super) readback: wgpu::Buffer,
}

impl Slot {
    /// Lets `fill` write the first `words` words of the upload buffer. `words` must not be zero.
    pub(super) fn fill(&self, words: u64, fill: impl FnOnce(WriteOnly<'_, [u8]>)) -> Result<()> {
        let view = self.upload.buffer.get_mapped_range_mut(..words * WORD);
        fill(view.map_err(lost)?.slice(..));
        Ok(())
    }
}

/// The idle slots of the last call, kept because new buffers are slow to allocate and to touch.
#[derive(Clone, Debug, Default)]
pub(super) struct SlotPool(Arc<Mutex<Vec<Slot>>>);

impl SlotPool {
    /// Puts these slots in the pool, and returns the slots that were there.
    pub(super) fn swap(&self, slots: Vec<Slot>) -> Vec<Slot> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut kept, slots)
    }
}
