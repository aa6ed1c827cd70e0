//! The buffers that chunks of a batch pass through, which are mapped again and again.
//!
//! `wgpu::Queue::write_buffer` allocates and copies on one thread, which is slower than hashing on
//! the CPU. A mapped buffer can be filled by every core while the GPU works on the chunk before.

use super::Stage;
use super::fault::lost;
use super::span::{Span, WORD};
use crate::Result;
use crate::batch::MOST_FOLDS;
use std::sync::{Arc, Mutex, PoisonError};
use wgpu::{BufferUsages as Usage, WriteOnly};

/// The buffers of one chunk: three times `input`'s size, and its receipts.
/// While it is idle, `upload` is mapped and `readback` is not.
#[derive(Debug)]
pub(super) struct Slot {
    pub(super) upload: Span,
    pub(super) input: Span,
    /// Half the size of `input`.
    pub(super) output: Span,
    pub(super) readback: wgpu::Buffer,
}

impl Slot {
    /// A slot whose input has this many words.
    pub(super) async fn new(stage: &Stage, words: u64) -> Result<Self> {
        let gpu = &stage.gpu;
        let upload = wgpu::BufferDescriptor {
            label: Some("tip5-gpu"),
            size: words * WORD,
            usage: Usage::MAP_WRITE | Usage::COPY_SRC,
            mapped_at_creation: true,
        };
        let size = words / 2 * WORD + u64::from(1 + MOST_FOLDS) * stage.stride;
        let readback = || gpu.buffer(size, Usage::MAP_READ | Usage::COPY_DST);
        Ok(Self {
            input: stage.scratch(words).await?,
            output: stage.scratch(words / 2).await?,
            readback: gpu.scoped(readback).await?,
            upload: Span::whole(&gpu.scoped(|| gpu.device.create_buffer(&upload)).await?),
        })
    }

    /// Lets `fill` write the first words of the upload, of which there must be one or more.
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
    /// Keeps these slots, and returns those that it had.
    pub(super) fn swap(&self, slots: Vec<Slot>) -> Vec<Slot> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut kept, slots)
    }
}
