//! Passes of the batch entry points: describing them, binding them and checking them.
//!
//! A *pass* is one dispatch over items in buffers. Its *job* is the uniform that tells the shader
//! what to do, and where the items lie.

use super::CompiledShader;
use super::queue::{Dispatch, Dispatches};
use super::receipt::{Receipt, Ticket};
use super::span::{Span, WORD};
use crate::kernel::Driver;
use crate::tip5::reference::RATE;
use crate::{Error, Params, Result};
use bytemuck::{Pod, Zeroable};
use wgpu::BufferUsages as Usage;

/// The most words that an item absorbs in one pass. One thread absorbs them all, so more would make
/// a submission long.
///
/// Lavapipe also allows a thread only 65,535 loop iterations. This many words take 47,500 of them
/// at seven rounds, with the S-boxes in a loop.
pub(super) const LONGEST_ITEM: u64 = 1 << 14;

/// The twins of the flags in `entry/pass.wgsl`.
pub(super) mod flag {
    pub(crate) const RESUME: u32 = 1;
    pub(crate) const FIXED_LENGTH: u32 = 2;
    pub(crate) const PAD: u32 = 4;
    pub(crate) const SUSPEND: u32 = 8;
    pub(crate) const RAGGED: u32 = 16;
    pub(crate) const EXTENSION: u32 = 32;
    pub(crate) const IN_PLACE: u32 = 64;
}

/// The twin of `PassJob` in `entry/pass.wgsl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PassJob {
    pub(super) ticket: Ticket,
    pub(super) flags: u32,
    pub(super) input: u32,
    pub(super) output: u32,
    pub(super) states: u32,
    pub(super) length: u32,
    pub(super) lane: u32,
    pub(super) item_stride: u32,
    pub(super) cell_gap: u32,
    pub(super) probe_result: u32,
    padding: [u32; 3],
}

/// One dispatch, before it is bound. `entry/pass.wgsl` explains the numbers and the flags.
///
/// The spans hold every word that the pass touches. Each is at most `widest_span` long, unless its
/// whole buffer fits a binding.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pass {
    pub(super) count: u64,
    pub(super) flags: u32,
    pub(super) length: u64,
    pub(super) lane: u64,
    pub(super) item_stride: u64,
    pub(super) cell_gap: u64,
    pub(super) input: Option<Span>,
    pub(super) output: Option<Span>,
    pub(super) states: Option<Span>,
}

impl Pass {
    /// Hashes each two digests of `input` to one of `output`, which is half as long.
    pub(super) fn pairs(input: Span, output: &Span) -> Self {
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
    pub(super) fn permute(states: Span) -> Self {
        Self {
            count: states.len() / 16,
            flags: flag::RESUME | flag::SUSPEND,
            lane: RATE as u64,
            states: Some(states),
            ..Self::default()
        }
    }

    /// Makes the pass read each item as one row of a column-major table. A column has `height`
    /// cells, and a cell has `degree` words, which is one or three.
    pub(super) fn across_columns(mut self, degree: u64, height: u64) -> Self {
        self.flags |= if degree == 3 { flag::EXTENSION } else { 0 };
        self.item_stride = degree;
        self.cell_gap = (height - 1) * degree;
        self
    }
}

impl CompiledShader {
    /// The *window* to bind for a span: the span, with its start moved down to an offset that a
    /// binding allows. With no span, it is the placeholder buffer `blanks[blank]`.
    fn window(&self, span: &Option<Span>, blank: usize) -> Span {
        let mut window = span
            .clone()
            .unwrap_or_else(|| Span::whole(&self.blanks[blank]));
        window.words.start -= window.words.start % (self.stride / WORD);
        window
    }

    /// Returns the windows of a pass's input, output and states, and the job that gives the shader
    /// its positions within them.
    fn place(&self, pass: &Pass) -> ([Span; 3], PassJob) {
        let mut input = self.window(&pass.input, 0);
        let mut output = self.window(&pass.output, 1);
        let states = self.window(&pass.states, 2);
        // No part of a buffer may be writable through two bindings, so windows that overlap are
        // merged into the input's.
        let in_place = input.overlaps(&output);
        if in_place {
            input.words =
                input.words.start.min(output.words.start)..input.words.end.max(output.words.end);
            output = self.window(&None, 1);
        }
        let position = |span: &Option<Span>, window: &Span| {
            span.as_ref()
                .map_or(0, |span| (span.words.start - window.words.start) as u32)
        };
        let ticket = Ticket::issue(&self.pipeline, pass.count as u32);
        let first_output = position(&pass.output, if in_place { &input } else { &output });
        let first_state = position(&pass.states, &states);
        let job = PassJob {
            ticket,
            flags: pass.flags | if in_place { flag::IN_PLACE } else { 0 },
            input: position(&pass.input, &input),
            output: first_output,
            states: first_state,
            length: pass.length as u32,
            lane: pass.lane as u32,
            // A stride or a gap passes 32 bits only if the span has one item or one cell. The
            // shader then multiplies it by zero, so cutting it short changes nothing.
            item_stride: pass.item_stride as u32,
            cell_gap: pass.cell_gap as u32,
            probe_result: match pass.flags & flag::SUSPEND {
                0 => first_output + 5 * ticket.probe,
                _ => first_state + 16 * ticket.probe,
            },
            padding: [0; 3],
        };
        ([input, output, states], job)
    }

    /// Binds one or more passes, none of them empty. `keys` is the uniform at binding 0: a
    /// `Program` or a `Schedule`. Call it inside `scoped`.
    pub(super) fn bind(&self, keys: &wgpu::Buffer, passes: &[Pass]) -> BoundPasses {
        let placed: Vec<_> = passes.iter().map(|pass| self.place(pass)).collect();
        let bytes = self.spaced(placed.iter().map(|(_, job)| *job));
        let jobs = self.gpu.buffer_with(&bytes, Usage::UNIFORM);
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        let receipts = self.gpu.buffer(jobs.size(), usage);
        let jobs = Span::whole(&jobs);
        let receipts = Span::whole(&receipts);
        let stride = self.stride / WORD;
        let bind = |(index, (windows, job)): (u64, &([Span; 3], PassJob))| {
            let own = [&jobs, &receipts].map(|all| all.part(index * stride, stride));
            // Only the sponge has a binding for states.
            let used = if self.driver == Driver::Chain { 2 } else { 3 };
            let mut bindings = vec![keys.as_entire_buffer_binding()];
            bindings.extend(own.iter().chain(&windows[..used]).map(Span::binding));
            Dispatch {
                pipeline: self.pipeline.clone(),
                bindings: self.pipeline.bind(&self.gpu, &bindings),
                ticket: job.ticket,
                layers: 1,
            }
        };
        BoundPasses {
            dispatches: Dispatches {
                list: (0..).zip(&placed).map(bind).collect(),
                receipts,
            },
            jobs: placed.iter().map(|(_, job)| *job).collect(),
            driver: self.driver,
        }
    }
}

/// Passes that are ready to record.
#[derive(Debug)]
pub(super) struct BoundPasses {
    pub(super) dispatches: Dispatches,
    jobs: Vec<PassJob>,
    driver: Driver,
}

impl BoundPasses {
    /// Checks each pass's receipt. Fails unless the reference agrees with the last permutation of
    /// the probe, and the shader stored the probe's result.
    ///
    /// The receipt of a chain does not hold that permutation's input, so the caller must compare a
    /// chain's probe with the reference.
    pub(super) fn check(&self, receipts: &[Receipt], params: Params) -> Result<()> {
        for (job, receipt) in self.jobs.iter().zip(receipts) {
            let filled = job.lane + job.length;
            let rate = RATE as u32;
            let pads = job.flags & flag::PAD != 0;
            if self.driver == Driver::Permute && (pads || filled >= rate) {
                receipt.check_permutation(params)?;
            }
            // A sponge that stops within a block has overwritten its last permutation's output with
            // input, so what it stored cannot be compared.
            if (pads || filled.is_multiple_of(rate)) && receipt.stored != receipt.after {
                return Err(Error::WrongResult("it did not store a result".into()));
            }
        }
        Ok(())
    }
}
