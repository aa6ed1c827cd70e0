//! The buffers and submissions of one search.

use super::Stage;
use super::queue::{Completion, Dispatches, Queue, Submission};
use super::receipt::{Receipt, Ticket};
use super::span::{Span, WORD};
use crate::kernel::program::{Program, Quad, quads};
use crate::search::{Claim, Goal, MAX_HITS};
use crate::{Digest, Element, Result};
use bytemuck::{Pod, Zeroable};
use std::mem::offset_of;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use wgpu::BufferUsages as Usage;

/// The twin of `SearchJob` in `entry/search.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SearchJob {
    pub(super) ticket: Ticket,
    pub(super) nonce: [Quad; 2],
    pub(super) threshold: [Quad; 2],
}

impl SearchJob {
    /// A job for the counters from element 0 of this nonce on.
    pub(super) fn new(ticket: Ticket, nonce: Digest, threshold: Digest) -> Self {
        let mut words = nonce.0.map(Element::word);
        words[0] = nonce.0[0].value();
        Self {
            ticket,
            nonce: quads(&words),
            threshold: quads(&threshold.0.map(Element::value)),
        }
    }
}

/// The twin of `SearchReport` in `entry/search.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SearchReport {
    pub(super) receipt: Receipt,
    pub(super) hit_count: u32,
    pub(super) hits: [u32; MAX_HITS],
    padding: [u32; 3],
}

/// What one run of counters writes and reads back. They are used again when it has ended.
#[derive(Debug)]
struct RunBuffers {
    job: wgpu::Buffer,
    report: wgpu::Buffer,
    readback: wgpu::Buffer,
    bindings: wgpu::BindGroup,
}

/// Consecutive runs of counters on a GPU.
#[derive(Debug)]
pub(crate) struct GpuSearch {
    stage: Arc<Stage>,
    program: Box<Program>,
    nonce: Digest,
    threshold: Digest,
    queue: Queue<(Range<u64>, RunBuffers)>,
    spare: Vec<RunBuffers>,
}

impl GpuSearch {
    pub(crate) fn new(stage: &Arc<Stage>, goal: &Goal) -> Self {
        Self {
            stage: Arc::clone(stage),
            program: Box::new(Program::new(&goal.puzzle)),
            nonce: goal.nonce,
            threshold: goal.threshold,
            queue: Queue::new(&stage.gpu),
            spare: Vec::new(),
        }
    }

    /// Makes the times of `receive` exact, for more work on the CPU.
    pub(crate) fn time_closely(&mut self) {
        self.queue.gpu.is_timing = true;
    }

    /// Forgets the runs under way.
    pub(crate) fn clear(&mut self) {
        self.queue.clear();
    }

    /// Submits runs from `start` on until `depth` are under way, or `run_from` gives an empty one.
    /// A run has at most the stage's `most_items` counters, all below p.
    pub(crate) async fn fill(
        &mut self,
        start: u64,
        depth: usize,
        run_from: impl Fn(u64) -> Range<u64>,
    ) -> Result<()> {
        // A dropped future can leave runs that no longer begin at the right counter.
        if (self.queue.cargo().next()).is_some_and(|(first, _)| first.start != start) {
            self.queue.clear();
        }
        while self.queue.cargo().len() < depth {
            let run = run_from((self.queue.cargo().next_back()).map_or(start, |(it, _)| it.end));
            if run.is_empty() {
                break;
            }
            self.submit(run).await?;
        }
        Ok(())
    }

    async fn submit(&mut self, counters: Range<u64>) -> Result<()> {
        let ticket = Ticket::issue(&self.stage.pipeline, (counters.end - counters.start) as u32);
        let mut nonce = self.nonce;
        nonce.0[0] = Element::new(counters.start);
        let job = SearchJob::new(ticket, nonce, self.threshold);
        let (gpu, spare) = (&self.stage.gpu, self.spare.pop());
        let prepare = || {
            let buffers = spare.unwrap_or_else(|| self.new_buffers());
            (gpu.queue).write_buffer(&buffers.job, 0, bytemuck::bytes_of(&job));
            buffers
        };
        let buffers = gpu.scoped(prepare).await?;
        let report = Span::whole(&buffers.report);
        let receipt_words = offset_of!(SearchReport, hit_count) as u64 / WORD;
        let submission = Submission {
            upload: None,
            dispatches: Dispatches {
                pipeline: self.stage.pipeline.clone(),
                list: vec![(buffers.bindings.clone(), ticket)],
                receipts: report.part(0, receipt_words),
            },
            is_recorded: false,
            result: Some(report.part(receipt_words, report.len() - receipt_words)),
            readback: buffers.readback.clone(),
        };
        self.queue.submit(submission, (counters, buffers)).await
    }

    fn new_buffers(&self) -> RunBuffers {
        let (gpu, size) = (&self.stage.gpu, size_of::<SearchReport>() as u64);
        let program = gpu.buffer_with(bytemuck::bytes_of(&*self.program), Usage::UNIFORM);
        let job = gpu.buffer(
            size_of::<SearchJob>() as u64,
            Usage::UNIFORM | Usage::COPY_DST,
        );
        let report = gpu.buffer(size, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST);
        let buffers = [&program, &job, &report].map(wgpu::Buffer::as_entire_buffer_binding);
        RunBuffers {
            bindings: self.stage.pipeline.bind(gpu, &buffers),
            readback: gpu.buffer(size, Usage::MAP_READ | Usage::COPY_DST),
            job,
            report,
        }
    }

    /// The claim of the oldest run, of which there must be one, and how long the GPU took.
    pub(crate) async fn receive(&mut self) -> Result<(Claim, Duration)> {
        let read = |(counters, buffers): (Range<u64>, _), done: Completion<'_>| {
            let numbers: Vec<u32> = bytemuck::pod_collect_to_vec(done.result);
            let listed = numbers[1..][..MAX_HITS].get(..numbers[0] as usize);
            let counter = |item: &u32| counters.start + u64::from(*item);
            let claim = Claim {
                probe: (
                    counters.start + done.probes[0] as u64,
                    done.receipts[0].after,
                ),
                hits: listed.map(|items| items.iter().map(counter).collect()),
                counters,
            };
            Ok((claim, done.busy_time, buffers))
        };
        let (claim, busy_time, buffers) = self.queue.receive(read).await?;
        self.spare.push(buffers);
        Ok((claim, busy_time))
    }
}
