//! A shader that has been compiled for a device.

use super::Gpu;
use super::pipeline::Pipeline;
use super::slot::Slot;
use super::span::{Span, WORD};
use crate::batch::MOST_FOLDS;
use crate::kernel::{Driver, EntryPoint, Kernel, SEARCH, SIBLINGS};
use crate::pace::Pacer;
use crate::{Error, Result};
use std::sync::{Mutex, MutexGuard, PoisonError};
use wgpu::BufferUsages as Usage;

/// One kernel with one entry point, compiled, together with the limits of its device.
#[derive(Debug)]
pub(crate) struct CompiledShader {
    pub(crate) kernel: Kernel,
    pub(super) pipeline: Pipeline,
    pub(super) driver: Driver,
    /// Placeholder buffers. A pass that has no input, no output or no states binds one in its
    /// place.
    pub(super) blanks: [wgpu::Buffer; 3],
    /// The bytes between the jobs, and between the receipts, of consecutive passes. It is a
    /// multiple of any binding's alignment.
    pub(super) stride: u64,
    /// The number of words in the largest storage binding.
    pub(super) widest_binding: u64,
    /// How many permutations this shader is known to do in `USUAL_TIME`. Later calls start from
    /// that.
    pacer: Mutex<Pacer>,
    /// The buffer of the last search's hits and tables, kept for the next search.
    pub(super) idle_tables: Mutex<Option<Span>>,
    /// This field is last so that it is dropped last, as dropping it may release the device.
    pub(crate) gpu: Gpu,
}

impl CompiledShader {
    pub(crate) async fn compile(gpu: &Gpu, kernel: &Kernel, entry: &EntryPoint) -> Result<Self> {
        let limits = gpu.device.limits();
        // With bindings of at most 2^31 bytes, a position in words fits a `u32`, and so does any
        // sum of three positions.
        let widest = limits
            .max_storage_buffer_binding_size
            .min(limits.max_buffer_size);
        let widest = widest.min(1 << 31);
        let alignment = limits
            .min_storage_buffer_offset_alignment
            .max(limits.min_uniform_buffer_offset_alignment);
        let stride = u64::from(alignment).max(256);
        let is_cramped = limits.max_storage_buffers_per_shader_stage < 4 || widest < 64 * stride;
        if is_cramped && ![SEARCH.name, SIBLINGS.name].contains(&entry.name) {
            return Err(Error::Unavailable(format!(
                "batch hashing needs a device that binds four storage buffers of {} bytes",
                64 * stride
            )));
        }
        let blanks = || [(); 3].map(|()| gpu.buffer(16, Usage::STORAGE));
        Ok(Self {
            gpu: gpu.clone(),
            kernel: *kernel,
            pipeline: Pipeline::compile(gpu, kernel, entry).await?,
            driver: entry.driver,
            blanks: gpu.scoped(blanks).await?,
            stride,
            widest_binding: widest / WORD,
            // Even a software adapter finishes this many permutations quickly.
            pacer: Mutex::new(Pacer { size: 1 << 14 }),
            idle_tables: Mutex::default(),
        })
    }

    pub(crate) fn pacer(&self) -> MutexGuard<'_, Pacer> {
        self.pacer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lays these values out as bytes, each at a multiple of `stride`, so that each can be bound
    /// alone.
    pub(super) fn spaced(&self, values: impl Iterator<Item = impl bytemuck::Pod>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for value in values {
            bytes.extend(bytemuck::bytes_of(&value));
            bytes.resize(bytes.len().next_multiple_of(self.stride as usize), 0);
        }
        bytes
    }

    /// The most words that a span of a pass may have. Two such spans fit one binding, even with the
    /// start of each moved down to an aligned offset.
    pub(super) fn widest_span(&self) -> u64 {
        self.widest_binding / 2 - self.stride / WORD
    }

    /// The most items of a dispatch.
    pub(crate) fn most_items(&self) -> u64 {
        self.pipeline.most_items().into()
    }

    /// Creates a uniform buffer with these bytes: a `Schedule`, a `Program` or `SiblingParts`.
    pub(super) async fn keys(&self, bytes: &[u8]) -> Result<wgpu::Buffer> {
        let create = || self.gpu.buffer_with(bytes, Usage::UNIFORM);
        self.gpu.scoped(create).await
    }

    /// Creates a storage buffer of this many words, for passes and copies to work in.
    pub(super) async fn scratch(&self, words: u64) -> Result<Span> {
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        let create = || Span::whole(&self.gpu.buffer(words * WORD, usage));
        self.gpu.scoped(create).await
    }

    /// Creates a slot whose input has this many words.
    pub(super) async fn slot(&self, words: u64) -> Result<Slot> {
        let gpu = &self.gpu;
        let upload = wgpu::BufferDescriptor {
            label: Some("tip5-gpu"),
            size: words * WORD,
            usage: Usage::MAP_WRITE | Usage::COPY_SRC,
            mapped_at_creation: true,
        };
        let size = words / 2 * WORD + u64::from(1 + MOST_FOLDS) * self.stride;
        let readback = || gpu.buffer(size, Usage::MAP_READ | Usage::COPY_DST);
        Ok(Slot {
            input: self.scratch(words).await?,
            output: self.scratch(words / 2).await?,
            readback: gpu.scoped(readback).await?,
            upload: Span::whole(&gpu.scoped(|| gpu.device.create_buffer(&upload)).await?),
        })
    }
}
