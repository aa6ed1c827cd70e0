//! Moving chunks through the GPU, in buffers that are mapped again and again.
//!
//! `Queue::write_buffer` allocates and copies on one thread, which is slower than hashing on the
//! CPU. A mapped buffer can be filled by every core while the GPU works on the chunk before.

use super::context::lost;
use super::pass::{Bound, Pass, Probe, Span, Stage, WORD};
use super::{Gpu, Mapping};
use crate::{Params, Result};
use web_time::Instant;
use wgpu::{BufferUsages as Usage, MapMode, WriteOnly};

/// The most passes of one chunk.
pub(crate) const MOST_PASSES: u32 = 9;

/// The buffers that one chunk passes through: three times `input`'s size, and its receipts.
/// While it is idle, `upload` is mapped and `readback` is not.
#[derive(Debug)]
pub(crate) struct Slot {
    upload: wgpu::Buffer,
    pub(crate) input: Span,
    /// Half the size of `input`.
    pub(crate) output: Span,
    readback: wgpu::Buffer,
}

/// What to do with a slot whose upload has been filled.
pub(crate) struct Chunk {
    /// The words that were filled.
    pub(crate) words: u64,
    pub(crate) passes: Vec<Pass>,
    /// At most the size of the slot's output.
    pub(crate) result: Span,
    /// Where on the device the result goes. Without one, it is read back.
    pub(crate) destination: Option<Span>,
}

/// A slot that the GPU has been given.
pub(crate) struct Flight {
    slot: Slot,
    bound: Bound,
    /// The bytes of the readback before the receipts.
    result_size: u64,
    mappings: [Mapping; 2],
    pub(crate) sent: Instant,
}

fn copy(encoder: &mut wgpu::CommandEncoder, from: &Span, to: &wgpu::Buffer, word: u64) {
    let (offset, size) = (from.words.start * WORD, from.len() * WORD);
    encoder.copy_buffer_to_buffer(&from.buffer, offset, to, word * WORD, size);
}

impl Slot {
    /// A slot whose input has this many words.
    pub(crate) async fn new(stage: &Stage, words: u64) -> Result<Self> {
        let gpu = &stage.gpu;
        let upload = wgpu::BufferDescriptor {
            label: Some("tip5-gpu"),
            size: words * WORD,
            usage: Usage::MAP_WRITE | Usage::COPY_SRC,
            mapped_at_creation: true,
        };
        let size = words / 2 * WORD + u64::from(MOST_PASSES) * stage.stride;
        let readback = || gpu.buffer(size, Usage::MAP_READ | Usage::COPY_DST);
        Ok(Self {
            input: stage.scratch(words).await?,
            output: stage.scratch(words / 2).await?,
            readback: gpu.scoped(readback).await?,
            upload: gpu.scoped(|| gpu.device.create_buffer(&upload)).await?,
        })
    }

    /// Lets `fill` write the first words of the upload, of which there must be one or more.
    pub(crate) fn fill(&self, words: u64, fill: impl FnOnce(WriteOnly<'_, [u8]>)) -> Result<()> {
        let mut view = (self.upload.get_mapped_range_mut(..words * WORD)).map_err(lost)?;
        fill(view.slice(..));
        Ok(())
    }

    pub(crate) async fn submit(
        self,
        stage: &Stage,
        keys: &wgpu::Buffer,
        chunk: Chunk,
    ) -> Result<Flight> {
        let gpu = &stage.gpu;
        // Binding allocates. If that fails, the error is clearer with no submission after it.
        let bound = gpu.scoped(|| stage.bind(keys, &chunk.passes)).await?;
        let submit = || {
            self.upload.unmap();
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            let filled = Span::whole(&self.upload).part(0, chunk.words);
            copy(&mut encoder, &filled, &self.input.buffer, 0);
            bound.record(&mut encoder);
            let (to, word, words_back) = match &chunk.destination {
                Some(span) => (&span.buffer, span.words.start, 0),
                None => (&self.readback, 0, chunk.result.len()),
            };
            copy(&mut encoder, &chunk.result, to, word);
            let receipts = Span::whole(&bound.receipts);
            copy(&mut encoder, &receipts, &self.readback, words_back);
            let sent = Instant::now();
            gpu.queue.submit([encoder.finish()]);
            Flight {
                mappings: [
                    gpu.map(&self.upload, MapMode::Write),
                    gpu.map(&self.readback, MapMode::Read),
                ],
                result_size: words_back * WORD,
                slot: self,
                bound,
                sent,
            }
        };
        gpu.scoped(submit).await
    }
}

impl Flight {
    /// Waits for the GPU, and returns when it ended.
    pub(crate) async fn ended(&mut self) -> Result<Instant> {
        self.mappings[0].ended().await?;
        self.mappings[1].ended().await
    }

    /// Once it has ended: checks its receipts, and shows `take` the probe and what was read back.
    pub(crate) async fn land(
        self,
        gpu: &Gpu,
        params: Params,
        take: impl FnOnce(Probe, &[u8]) -> Result<()>,
    ) -> Result<Slot> {
        let land = || {
            let size = self.result_size + self.bound.receipts.size();
            let view = self.slot.readback.get_mapped_range(..size).map_err(lost)?;
            let (result, receipts) = view.split_at(self.result_size as usize);
            take(self.bound.check(receipts, params)?, result)?;
            drop(view);
            self.slot.readback.unmap();
            Ok(self.slot)
        };
        gpu.scoped(land).await?
    }
}

/// Passes over buffers that stay on the device.
#[derive(Debug)]
pub(crate) struct Resident {
    gpu: Gpu,
    bound: Bound,
}

impl Resident {
    /// Takes one or more passes, none of them empty.
    pub(crate) async fn new(stage: &Stage, keys: &wgpu::Buffer, passes: &[Pass]) -> Result<Self> {
        let gpu = stage.gpu.clone();
        let bound = gpu.scoped(|| stage.bind(keys, passes)).await?;
        Ok(Self { gpu, bound })
    }

    pub(crate) fn record(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.clear_buffer(&self.bound.receipts, 0, None);
        self.bound.record(encoder);
    }

    /// Checks the passes as they were last submitted, or with `then_read`, runs them first and
    /// returns those words. The receipts are then cleared, so they vouch for one run only.
    pub(crate) async fn check(&self, params: Params, then_read: Option<&Span>) -> Result<Vec<u64>> {
        let (gpu, receipts) = (&self.gpu, Span::whole(&self.bound.receipts));
        let size = (receipts.len() + then_read.map_or(0, Span::len)) * WORD;
        let create = || gpu.buffer(size, Usage::MAP_READ | Usage::COPY_DST);
        let readback = gpu.scoped(create).await?;
        let submit = || {
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            if let Some(span) = then_read {
                self.record(&mut encoder);
                copy(&mut encoder, span, &readback, receipts.len());
            }
            copy(&mut encoder, &receipts, &readback, 0);
            encoder.clear_buffer(&receipts.buffer, 0, None);
            gpu.queue.submit([encoder.finish()]);
            gpu.map(&readback, MapMode::Read)
        };
        gpu.scoped(submit).await?.ended().await?;
        let mut words = gpu.take::<u64>(&readback).await?;
        let read = words.split_off(receipts.len() as usize);
        self.bound.check(bytemuck::cast_slice(&words), params)?;
        Ok(read)
    }
}
