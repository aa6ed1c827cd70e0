//! One proof's use of a device: its memory, its submissions and its first error.

use super::transfer::Staging;
use super::{Matrix, Pipelines, Shader};
use crate::field::Base;
use crate::{Error, Result};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tip5_gpu::wgpu::{self, BufferUsages as Usage};

/// The bytes between jobs in their buffer, which every device's alignment divides.
const JOB_STRIDE: usize = 256;
const JOBS_PER_SUBMISSION: usize = 64;
/// Enough to keep the card busy while the host records the next.
const SUBMISSIONS_IN_FLIGHT: usize = 4;
/// A submission takes milliseconds, so a device that is silent for this long has hung.
const HANG: Duration = Duration::from_secs(60);
/// The dropped bytes that may still be on the card when more is allocated.
const DROPPED_LIMIT: u64 = 64 << 20;

/// `None` if wgpu refused it.
pub(super) type Submission = Option<wgpu::SubmissionIndex>;

/// A shader's `Job`: its words, and then its numbers.
pub(crate) struct Job(Vec<u8>);

impl Job {
    pub(crate) fn new(words: &[Base], numbers: &[usize]) -> Self {
        let number = |&it: &usize| u32::try_from(it).expect("a binding has under 2^32 words");
        let words = words.iter().flat_map(|it| it.raw_u64().to_le_bytes());
        Self(
            words
                .chain(numbers.iter().map(number).flat_map(u32::to_le_bytes))
                .collect(),
        )
    }
}

struct Recording {
    encoder: wgpu::CommandEncoder,
    jobs: Vec<u8>,
}

/// After an error, further work is skipped, and the next call that returns a `Result` reports it.
pub(crate) struct Gpu {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(crate) pipelines: Pipelines,
    jobs: wgpu::Buffer,
    recording: RefCell<Recording>,
    in_flight: RefCell<VecDeque<Submission>>,
    pub(super) staging: RefCell<Staging>,
    error: Arc<OnceLock<Error>>,
    /// The bytes of all matrices, with those dropped since the device was last idle.
    held_bytes: Cell<u64>,
    dropped_bytes: Rc<Cell<u64>>,
    pub(crate) peak_bytes: Cell<u64>,
    /// The bytes of the tables that have yet to be put in the host's memory.
    pub(crate) bytes_to_spill: Cell<u64>,
}

impl Gpu {
    /// It takes over the device's error handler, before `pipelines` is called.
    pub(crate) fn new(
        (device, queue): (&wgpu::Device, &wgpu::Queue),
        pipelines: impl FnOnce() -> Pipelines,
    ) -> Self {
        let error = Arc::new(OnceLock::new());
        let first = Arc::clone(&error);
        device.on_uncaptured_error(Arc::new(move |cause| {
            first.get_or_init(|| match cause {
                wgpu::Error::OutOfMemory { .. } => Error::OutOfMemory,
                cause => Error::gpu(cause),
            });
        }));
        let job_bytes = (JOBS_PER_SUBMISSION * JOB_STRIDE) as u64;
        Self {
            device: device.clone(),
            queue: queue.clone(),
            pipelines: pipelines(),
            jobs: buffer(device, job_bytes, Usage::UNIFORM | Usage::COPY_DST),
            recording: RefCell::new(Recording::new(device)),
            in_flight: RefCell::default(),
            staging: RefCell::default(),
            error,
            held_bytes: Cell::new(0),
            dropped_bytes: Rc::default(),
            peak_bytes: Cell::new(0),
            bytes_to_spill: Cell::new(0),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.error.get().cloned().map_or(Ok(()), Err)
    }

    pub(crate) fn widest_binding(&self) -> usize {
        Self::widest_binding_of(&self.device)
    }

    /// The most words of a matrix.
    pub(crate) fn widest_binding_of(device: &wgpu::Device) -> usize {
        let limits = device.limits();
        let bytes = (limits.max_storage_buffer_binding_size).min(limits.max_buffer_size);
        bytes.min(1 << 31) as usize / 8
    }

    pub(crate) fn matrix(&self, width: usize, height: usize) -> Result<Matrix> {
        if self.dropped_bytes.get() > DROPPED_LIMIT {
            self.finish()?;
        }
        let matrix = self.allocate(width, height, Usage::empty())?;
        self.held_bytes.update(|held| held + matrix.buffer.size());
        (self.peak_bytes).update(|peak| peak.max(self.held_bytes.get()));
        Ok(matrix)
    }

    /// It goes in the host's memory while bytes remain to be spilled. Shaders can still reach it
    /// there, but over the bus, so work that goes over it more than once should use a `Dock`.
    pub(crate) fn matrix_that_may_spill(&self, width: usize, height: usize) -> Result<Matrix> {
        if self.bytes_to_spill.get() == 0 {
            return self.matrix(width, height);
        }
        (self.bytes_to_spill).update(|bytes| bytes.saturating_sub(8 * (width * height) as u64));
        self.allocate(width, height, Usage::MAP_READ)
    }

    fn allocate(&self, width: usize, height: usize, mapping: Usage) -> Result<Matrix> {
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST | mapping;
        let matrix = Matrix {
            width,
            height,
            buffer: buffer(&self.device, 8 * (width * height) as u64, usage),
            dropped_bytes: Rc::clone(&self.dropped_bytes),
        };
        self.check().map(|()| matrix)
    }

    /// The job is binding 0, and the matrices follow it. Only copies share a submission with later
    /// work, so each submission is short.
    pub(crate) fn dispatch(
        &self,
        shader: Shader,
        job: Job,
        matrices: &[&Matrix],
        workgroups: [usize; 2],
    ) {
        if self.check().is_err() {
            return;
        }
        let mut recording = self.recording.borrow_mut();
        let offset = recording.jobs.len();
        recording.jobs.extend(job.0);
        recording.jobs.resize(offset + JOB_STRIDE, 0);
        let job = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &self.jobs,
            offset: offset as u64,
            size: wgpu::BufferSize::new(JOB_STRIDE as u64),
        });
        let resources = [job]
            .into_iter()
            .chain(matrices.iter().map(|it| it.buffer.as_entire_binding()));
        let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
        let pipeline = self.pipelines.get(shader);
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &Vec::from_iter((0..).zip(resources).map(entry)),
        });
        let mut pass = recording.encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.dispatch_workgroups(workgroups[0] as u32, workgroups[1] as u32, 1);
        drop(pass);
        let is_full = recording.jobs.len() == JOBS_PER_SUBMISSION * JOB_STRIDE;
        drop(recording);
        if is_full || shader != Shader::Copy {
            self.submit();
        }
    }

    pub(super) fn copy_bytes(&self, from: &wgpu::Buffer, to: &wgpu::Buffer, count: u64) {
        (self.recording.borrow_mut().encoder).copy_buffer_to_buffer(from, 0, to, 0, count);
    }

    pub(super) fn submit(&self) -> Submission {
        let Recording { encoder, jobs } = self.recording.replace(Recording::new(&self.device));
        self.queue.write_buffer(&self.jobs, 0, &jobs);
        let index = self.queue.submit([encoder.finish()]);
        let mut in_flight = self.in_flight.borrow_mut();
        in_flight.push_back(index.clone());
        if in_flight.len() > SUBMISSIONS_IN_FLIGHT {
            self.wait_for(in_flight.pop_front().flatten());
        }
        index
    }

    pub(super) fn wait_for(&self, submission_index: Submission) {
        let timeout = Some(HANG);
        if self.check().is_ok()
            && let Err(cause) = self.device.poll(wgpu::PollType::Wait {
                submission_index,
                timeout,
            })
        {
            self.error.get_or_init(|| Error::gpu(cause));
        }
    }

    /// Waits for all work so far, which also frees the matrices that were dropped.
    pub(crate) fn finish(&self) -> Result<()> {
        self.wait_for(self.submit());
        (self.held_bytes).update(|held| held.saturating_sub(self.dropped_bytes.take()));
        self.check()
    }
}

impl Recording {
    fn new(device: &wgpu::Device) -> Self {
        Self {
            encoder: device.create_command_encoder(&Default::default()),
            jobs: Vec::new(),
        }
    }
}

pub(super) fn buffer(device: &wgpu::Device, size: u64, usage: Usage) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: Some("tip5-prover"),
        size,
        usage,
        mapped_at_creation: usage.contains(Usage::MAP_WRITE),
    })
}
