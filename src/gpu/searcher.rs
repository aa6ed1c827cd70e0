//! The buffers and submissions of one search.

use super::{Gpu, Mapping, Pipeline};
use crate::kernel::MAX_HITS;
use crate::kernel::program::{Program, Quad, quads};
use crate::{Digest, Element, Error, Puzzle, Result};
use bytemuck::{Pod, Zeroable};
use std::ops::Range;
use web_time::Instant;
use wgpu::BufferUsages as Usage;

/// The twin of `Job` in `entry/search.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Job {
    pub(crate) nonce: [Quad; 2],
    pub(crate) threshold: [Quad; 2],
    pub(crate) count: u32,
    pub(crate) probe: u32,
    padding: [u32; 2],
}

/// The twin of `Findings` in `entry/search.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Findings {
    pub(crate) probe_hash: [u64; 5],
    pub(crate) workgroups_run: u32,
    pub(crate) hit_count: u32,
    pub(crate) hits: [u32; MAX_HITS],
}

/// What one submission writes and reads back. Finished slots are used again.
#[derive(Debug)]
struct Slot {
    job: wgpu::Buffer,
    findings: wgpu::Buffer,
    readback: wgpu::Buffer,
    bindings: wgpu::BindGroup,
}

/// A run of counters that the GPU has been given.
#[derive(Debug)]
pub(crate) struct Submission {
    pub(crate) counters: Range<u64>,
    pub(crate) sent: Instant,
    pub(crate) mapping: Mapping,
    probe: u32,
    workgroups: u32,
    slot: Slot,
}

/// What the GPU claims about a submission.
pub(crate) struct Claim {
    /// One counter, and the words of its hash.
    pub(crate) probe: (u64, [u64; 5]),
    /// The counters that hit, in no order, or `None` if the list was too short for them.
    pub(crate) hits: Option<Vec<u64>>,
}

#[derive(Debug)]
pub(crate) struct Searcher {
    gpu: Gpu,
    pipeline: Pipeline,
    program: Box<Program>,
    nonce: Digest,
    threshold: Digest,
    spare: Vec<Slot>,
}

impl Searcher {
    pub(crate) fn new(
        gpu: &Gpu,
        pipeline: &Pipeline,
        puzzle: &Puzzle,
        nonce: Digest,
        threshold: Digest,
    ) -> Self {
        Self {
            gpu: gpu.clone(),
            pipeline: pipeline.clone(),
            program: Box::new(Program::new(puzzle)),
            nonce,
            threshold,
            spare: Vec::new(),
        }
    }

    pub(crate) fn most_counters(&self) -> u64 {
        self.pipeline.most_items().into()
    }

    fn new_slot(&self) -> Slot {
        let (gpu, size) = (&self.gpu, size_of::<Findings>() as u64);
        let program = gpu.buffer_with(bytemuck::bytes_of(&*self.program), Usage::UNIFORM);
        let job = gpu.buffer(size_of::<Job>() as u64, Usage::UNIFORM | Usage::COPY_DST);
        let findings = gpu.buffer(size, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST);
        let buffers = [&program, &job, &findings].map(wgpu::Buffer::as_entire_buffer_binding);
        Slot {
            bindings: self.pipeline.bind(gpu, &buffers),
            readback: gpu.buffer(size, Usage::MAP_READ | Usage::COPY_DST),
            job,
            findings,
        }
    }

    /// Submits 1 to `most_counters` counters, all below p.
    pub(crate) async fn submit(&mut self, counters: Range<u64>) -> Result<Submission> {
        let count = (counters.end - counters.start) as u32;
        // A multiplicative hash moves the probe about, so that in time it visits every core.
        let scattered = (counters.end ^ self.nonce.0[1].word()).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut nonce = self.nonce.0.map(Element::word);
        nonce[0] = counters.start;
        let job = Job {
            nonce: quads(&nonce),
            threshold: quads(&self.threshold.0.map(Element::value)),
            count,
            probe: (scattered >> 32) as u32 % count,
            padding: [0; 2],
        };
        let spare = self.spare.pop();
        let gpu = &self.gpu;
        let submit = || {
            let slot = spare.unwrap_or_else(|| self.new_slot());
            gpu.queue
                .write_buffer(&slot.job, 0, bytemuck::bytes_of(&job));
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            encoder.clear_buffer(&slot.findings, 0, None);
            let workgroups = self.pipeline.record(&mut encoder, &slot.bindings, count);
            encoder.copy_buffer_to_buffer(&slot.findings, 0, &slot.readback, 0, None);
            let sent = Instant::now();
            gpu.queue.submit([encoder.finish()]);
            Submission {
                counters,
                sent,
                mapping: gpu.map(&slot.readback, wgpu::MapMode::Read),
                probe: job.probe,
                workgroups,
                slot,
            }
        };
        gpu.scoped(submit).await
    }

    /// Reads a submission whose mapping has ended. Fails unless all of its workgroups ran.
    pub(crate) async fn claim(&mut self, submission: Submission) -> Result<Claim> {
        let findings = self.gpu.take::<Findings>(&submission.slot.readback).await?;
        let findings = &findings[0];
        self.spare.push(submission.slot);
        if findings.workgroups_run != submission.workgroups {
            return Err(Error::WrongResult(format!(
                "it ran {} of {} workgroups",
                findings.workgroups_run, submission.workgroups
            )));
        }
        let counter = |item: &u32| submission.counters.start + u64::from(*item);
        let listed = findings.hits.get(..findings.hit_count as usize);
        Ok(Claim {
            probe: (counter(&submission.probe), findings.probe_hash),
            hits: listed.map(|items| items.iter().map(counter).collect()),
        })
    }
}
