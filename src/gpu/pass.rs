//! Passes of the batch entry points: binding them, recording them, and checking their receipts.

use super::{Gpu, Pipeline};
use crate::kernel::program::Quad;
use crate::kernel::{Driver, Entry, Kernel};
use crate::tip5::reference::{RATE, State};
use crate::{Element, Error, Params, Result};
use bytemuck::{Pod, Zeroable};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use wgpu::BufferUsages as Usage;

/// The bytes of a word.
pub(crate) const WORD: u64 = 8;

/// The twins of the flags in `entry/pass.wgsl`.
pub(crate) mod flag {
    pub(crate) const RESUME: u32 = 1;
    pub(crate) const FIXED_LENGTH: u32 = 2;
    pub(crate) const PAD: u32 = 4;
    pub(crate) const SUSPEND: u32 = 8;
    pub(crate) const RAGGED: u32 = 16;
    pub(crate) const EXTENSION: u32 = 32;
    pub(super) const IN_PLACE: u32 = 64;
}

/// The twin of `PassJob` in `entry/pass.wgsl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct PassJob {
    pub(crate) count: u32,
    pub(crate) probe: u32,
    pub(crate) ticket: u32,
    pub(crate) flags: u32,
    pub(crate) input: u32,
    pub(crate) output: u32,
    pub(crate) states: u32,
    pub(crate) length: u32,
    pub(crate) lane: u32,
    pub(crate) item_stride: u32,
    pub(crate) cell_gap: u32,
    padding: u32,
}

/// The twin of `Receipt` in `entry/pass.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Receipt {
    pub(crate) before: [Quad; 4],
    pub(crate) after: [u64; 5],
    pub(crate) ticket: u32,
    pub(crate) workgroups_run: u32,
}

/// Some words of a buffer.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) buffer: wgpu::Buffer,
    pub(crate) words: Range<u64>,
}

impl Span {
    pub(crate) fn whole(buffer: &wgpu::Buffer) -> Self {
        let (buffer, words) = (buffer.clone(), 0..buffer.size() / WORD);
        Self { buffer, words }
    }

    pub(crate) fn len(&self) -> u64 {
        self.words.end - self.words.start
    }

    /// `len` of its words, after the first `skip`. Shaders run unchecked, and this is their bound.
    pub(crate) fn part(&self, skip: u64, len: u64) -> Self {
        assert!(skip + len <= self.len(), "a pass reaches past its buffer");
        let (buffer, start) = (self.buffer.clone(), self.words.start + skip);
        let words = start..start + len;
        Self { buffer, words }
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (&self.words, &other.words);
        self.buffer == other.buffer && a.start.max(b.start) < a.end.min(b.end)
    }
}

/// One dispatch. Its spans hold every word that it touches, and each is at most `widest_span`,
/// unless its whole buffer fits a binding.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pass {
    pub(crate) count: u64,
    pub(crate) flags: u32,
    pub(crate) length: u64,
    pub(crate) lane: u64,
    pub(crate) item_stride: u64,
    pub(crate) cell_gap: u64,
    pub(crate) input: Option<Span>,
    pub(crate) output: Option<Span>,
    pub(crate) states: Option<Span>,
}

impl Pass {
    /// Hashes each two digests of `input` to one of `output`, which is half as long.
    pub(crate) fn pairs(input: Span, output: &Span) -> Self {
        let count = input.len() / RATE as u64;
        Self {
            count,
            flags: flag::FIXED_LENGTH,
            length: RATE as u64,
            item_stride: RATE as u64,
            input: Some(input),
            output: Some(output.part(0, 5 * count)),
            ..Self::default()
        }
    }

    /// Permutes each state in place.
    pub(crate) fn permute(states: Span) -> Self {
        Self {
            count: states.len() / 16,
            flags: flag::RESUME | flag::SUSPEND,
            lane: RATE as u64,
            states: Some(states),
            ..Self::default()
        }
    }

    /// Reads each item across columns of `height` cells, which have one word or three.
    pub(crate) fn across_columns(mut self, degree: u64, height: u64) -> Self {
        self.flags |= if degree == 3 { flag::EXTENSION } else { 0 };
        self.item_stride = degree;
        self.cell_gap = (height - 1) * degree;
        self
    }
}

/// A batch entry point, compiled.
#[derive(Debug)]
pub(crate) struct Stage {
    pub(crate) gpu: Gpu,
    pipeline: Pipeline,
    driver: Driver,
    /// What a pass binds in place of an input, an output or states that it lacks.
    blanks: [wgpu::Buffer; 3],
    /// The bytes between the jobs, and between the receipts, of consecutive passes. It is a
    /// multiple of any binding's alignment.
    pub(super) stride: u64,
    /// The words of the largest binding.
    pub(crate) widest_binding: u64,
}

impl Stage {
    pub(crate) async fn compile(gpu: &Gpu, kernel: &Kernel, entry: &Entry) -> Result<Self> {
        let limits = gpu.device.limits();
        // 2^31 bytes keep a position, and any sum of three, within a `u32`.
        let widest = (limits.max_storage_buffer_binding_size).min(limits.max_buffer_size);
        let widest = widest.min(1 << 31);
        let alignment = (limits.min_storage_buffer_offset_alignment)
            .max(limits.min_uniform_buffer_offset_alignment);
        let stride = u64::from(alignment).max(256);
        if limits.max_storage_buffers_per_shader_stage < 4 || widest < 64 * stride {
            return Err(Error::Unavailable(format!(
                "batch hashing needs a device that binds four storage buffers of {} bytes",
                64 * stride
            )));
        }
        let blanks = || [(); 3].map(|()| gpu.buffer(16, Usage::STORAGE));
        Ok(Self {
            gpu: gpu.clone(),
            pipeline: Pipeline::compile(gpu, kernel, entry).await?,
            driver: entry.driver,
            blanks: gpu.scoped(blanks).await?,
            stride,
            widest_binding: widest / WORD,
        })
    }

    /// The most words of a span. Two of them fit one binding, each aligned downward.
    pub(crate) fn widest_span(&self) -> u64 {
        self.widest_binding / 2 - self.stride / WORD
    }

    /// The most items of a pass.
    pub(crate) fn most_items(&self) -> u64 {
        self.pipeline.most_items().into()
    }

    /// The span from the aligned place before it, or a blank.
    fn window(&self, span: &Option<Span>, blank: usize) -> Span {
        let mut window = (span.clone()).unwrap_or_else(|| Span::whole(&self.blanks[blank]));
        window.words.start -= window.words.start % (self.stride / WORD);
        window
    }

    /// The windows of a pass's input, output and states, and its job.
    fn place(&self, pass: &Pass) -> ([Span; 3], PassJob) {
        static TICKETS: AtomicU32 = AtomicU32::new(1);
        let mut input = self.window(&pass.input, 0);
        let mut output = self.window(&pass.output, 1);
        let states = self.window(&pass.states, 2);
        let in_place = input.overlaps(&output);
        if in_place {
            input.words =
                input.words.start.min(output.words.start)..input.words.end.max(output.words.end);
            output = self.window(&None, 1);
        }
        let position = |span: &Option<Span>, window: &Span| {
            (span.as_ref()).map_or(0, |span| (span.words.start - window.words.start) as u32)
        };
        let ticket = TICKETS.fetch_add(1, Ordering::Relaxed);
        let job = PassJob {
            count: pass.count as u32,
            // A multiplicative hash moves the probe about, so that in time it visits every core.
            probe: ((u64::from(ticket.wrapping_mul(0x9e37_79b9)) * pass.count) >> 32) as u32,
            ticket,
            flags: pass.flags | if in_place { flag::IN_PLACE } else { 0 },
            input: position(&pass.input, &input),
            output: position(&pass.output, if in_place { &input } else { &output }),
            states: position(&pass.states, &states),
            length: pass.length as u32,
            lane: pass.lane as u32,
            // One too large for 32 bits is only ever multiplied by zero, as its span has one item
            // or one cell.
            item_stride: pass.item_stride as u32,
            cell_gap: pass.cell_gap as u32,
            padding: 0,
        };
        ([input, output, states], job)
    }

    /// Binds one or more passes, none of them empty. `keys` is the driver's uniform.
    /// Call it inside `scoped`.
    pub(super) fn bind(&self, keys: &wgpu::Buffer, passes: &[Pass]) -> Bound {
        let placed: Vec<_> = passes.iter().map(|pass| self.place(pass)).collect();
        let mut bytes = vec![0; passes.len() * self.stride as usize];
        for (room, (_, job)) in bytes.chunks_mut(self.stride as usize).zip(&placed) {
            room[..size_of::<PassJob>()].copy_from_slice(bytemuck::bytes_of(job));
        }
        let jobs = self.gpu.buffer_with(&bytes, Usage::UNIFORM);
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        let receipts = self.gpu.buffer(jobs.size(), usage);
        let bind = |(index, (windows, job)): (u64, ([Span; 3], PassJob))| {
            let mut bindings = vec![
                keys.as_entire_buffer_binding(),
                binding(&jobs, index * self.stride, self.stride),
                binding(&receipts, index * self.stride, self.stride),
            ];
            // Only the sponge has states.
            let used = if self.driver == Driver::Chain { 2 } else { 3 };
            for span in &windows[..used] {
                let (offset, size) = (span.words.start * WORD, span.len() * WORD);
                bindings.push(binding(&span.buffer, offset, size));
            }
            (self.pipeline.bind(&self.gpu, &bindings), job)
        };
        Bound {
            passes: (0..).zip(placed).map(bind).collect(),
            pipeline: self.pipeline.clone(),
            driver: self.driver,
            receipts,
        }
    }

    /// The driver's uniform, with these bytes.
    pub(crate) async fn keys(&self, bytes: &[u8]) -> Result<wgpu::Buffer> {
        let create = || self.gpu.buffer_with(bytes, Usage::UNIFORM);
        self.gpu.scoped(create).await
    }

    /// A buffer for passes and copies to work in.
    pub(crate) async fn scratch(&self, words: u64) -> Result<Span> {
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        let create = || Span::whole(&self.gpu.buffer(words * WORD, usage));
        self.gpu.scoped(create).await
    }
}

fn binding(buffer: &wgpu::Buffer, offset: u64, size: u64) -> wgpu::BufferBinding<'_> {
    let size = wgpu::BufferSize::new(size);
    wgpu::BufferBinding {
        buffer,
        offset,
        size,
    }
}

/// Passes that are ready to record.
#[derive(Debug)]
pub(super) struct Bound {
    passes: Vec<(wgpu::BindGroup, PassJob)>,
    pipeline: Pipeline,
    driver: Driver,
    pub(super) receipts: wgpu::Buffer,
}

/// An item of the first pass, and the first five words that the GPU claims for it.
pub(crate) struct Probe {
    pub(crate) item: usize,
    pub(crate) words: [u64; 5],
}

impl Bound {
    pub(super) fn record(&self, encoder: &mut wgpu::CommandEncoder) {
        for (bindings, job) in &self.passes {
            self.pipeline.record(encoder, bindings, job.count);
        }
    }

    /// Takes a copy of `receipts`. Fails unless each pass ran all its workgroups, and the CPU
    /// agrees with the last permutation of its probe. A chain's probe is the caller's to check.
    pub(super) fn check(&self, receipts: &[u8], params: Params) -> Result<Probe> {
        let read = |bytes: &[u8]| -> Receipt {
            bytemuck::pod_read_unaligned(&bytes[..size_of::<Receipt>()])
        };
        let each = receipts.chunks(receipts.len() / self.passes.len());
        for ((_, job), receipt) in self.passes.iter().zip(each.map(read)) {
            let workgroups = self.pipeline.workgroups(job.count);
            if receipt.ticket != job.ticket {
                return Err(Error::WrongResult("it did not run a pass".into()));
            }
            if receipt.workgroups_run != workgroups {
                let run = receipt.workgroups_run;
                let cause = format!("it ran {run} of {workgroups} workgroups");
                return Err(Error::WrongResult(cause));
            }
            let permutes = job.flags & flag::PAD != 0 || job.lane + job.length >= RATE as u32;
            if self.driver == Driver::Permute && permutes && !receipt.holds(params) {
                let cause = "a permutation has another result on the CPU";
                return Err(Error::WrongResult(cause.into()));
            }
        }
        Ok(Probe {
            item: self.passes[0].1.probe as usize,
            words: read(receipts).after,
        })
    }
}

impl Receipt {
    fn holds(&self, params: Params) -> bool {
        let mut state: State = std::array::from_fn(|lane| {
            let Quad { lo, hi } = self.before[lane / 4];
            Element::reduce(u128::from(hi[lane % 4]) << 32 | u128::from(lo[lane % 4]))
        });
        params.permute(&mut state);
        state.map(Element::word).starts_with(&self.after)
    }
}
