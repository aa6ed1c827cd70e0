//! One proof's use of a device: its submissions, its waits and its first error.
//!
//! Dispatches are recorded until they make a submission's worth. The host runs a few submissions
//! ahead of the card, and no further, so that it soon notices a cancel, a fault or a hang.

use super::pool::{Kind, Place, SharedPool};
use super::{Pipelines, ShaderCall};
use crate::memory::Plan;
use crate::monitor::Monitor;
use crate::{Error, Result};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tip5_gpu::wgpu::{self, BufferUsages as Usage};

const MATRIX_USAGE: Usage = Usage::STORAGE.union(Usage::COPY_SRC).union(Usage::COPY_DST);
/// The bytes from one dispatch's parameters to the next in their buffer. It is a multiple of every
/// device's alignment for uniforms.
const PARAMS_STRIDE: usize = 256;
/// How many dispatches' parameters that buffer has room for.
const DISPATCHES_PER_SUBMISSION: usize = 128;
/// Dispatches share a submission until they have this much `ProverShader::work`, which takes the
/// fastest cards a millisecond or two. Smaller ones would waste time, as the card is idle for a
/// moment between submissions.
const WORK_PER_SUBMISSION: usize = 15_000;
/// The submissions in flight: enough to keep the card busy while the host records the next.
const USUAL_DEPTH: usize = 6;
/// While buffers are on order (see `pool.rs`), the host queues about this much work for the card.
/// The card then stays busy while the host allocates one of them.
const COVER: Duration = Duration::from_millis(150);
/// The most submissions in flight, however short they are.
const MOST_DEPTH: usize = 64;
/// A wait for longer than this shows that the card still had work, and so that the host is ahead.
const REAL_WAIT: Duration = Duration::from_micros(50);
/// How often a wait for the card stops to check whether the proof has been cancelled.
const WAIT_SLICE: Duration = Duration::from_millis(100);

/// Names a submission, so that it can be waited for. It is `None` if wgpu refused the submission.
pub(crate) type SubmissionId = Option<wgpu::SubmissionIndex>;

/// Keeps the first error that a device reports during a piece of work. Later ones are dropped, as
/// they only follow from the first.
#[derive(Clone)]
pub(crate) struct Faults(Arc<OnceLock<Error>>);

impl Faults {
    /// Takes over the device's error handlers.
    pub(crate) fn of(device: &wgpu::Device) -> Self {
        let faults = Self(Arc::default());
        let for_errors = faults.clone();
        device.on_uncaptured_error(Arc::new(move |error| {
            for_errors.record(Error::of_device(tip5_gpu::shared::classify(&error)));
        }));
        let for_loss = faults.clone();
        device.set_device_lost_callback(move |_, cause| {
            for_loss.record(Error::of_device(tip5_gpu::Error::DeviceLost(cause)));
        });
        faults
    }

    fn record(&self, error: Error) {
        self.0.get_or_init(|| error);
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }
}

/// The buffers that uploads go through, oldest first, each with the submission that last read it. A
/// buffer is mapped again once that submission has ended. Reusing them is over twice as fast as
/// `write_buffer`.
#[derive(Default)]
pub(super) struct Staging(pub(super) VecDeque<(wgpu::Buffer, SubmissionId)>);

/// The commands of the next submission.
pub(super) struct PendingCommands {
    pub(super) encoder: wgpu::CommandEncoder,
    /// The parameters of each dispatch so far, `PARAMS_STRIDE` bytes apart.
    params: Vec<u8>,
    /// In the units of `ProverShader::work`.
    work: usize,
}

/// The GPU as one proof uses it. `allocation.rs`, `copy.rs` and `transfer.rs` add more methods.
///
/// Most calls only record commands, and return no `Result`. After an error or a cancel they do
/// nothing, and the next call that does return a `Result` reports it.
pub(crate) struct ProofGpu {
    pub(crate) plan: Plan,
    pub(crate) monitor: Monitor,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pipelines: Pipelines,
    params: wgpu::Buffer,
    pub(super) recording: RefCell<PendingCommands>,
    /// The submissions that have not been waited for, oldest first.
    in_flight: RefCell<VecDeque<SubmissionId>>,
    /// How many submissions may be in flight.
    depth: Cell<usize>,
    pub(super) staging: RefCell<Staging>,
    pub(super) pool: SharedPool,
    faults: Faults,
}

impl ProofGpu {
    pub(crate) fn new(
        (device, queue): (&wgpu::Device, &wgpu::Queue),
        pipelines: Pipelines,
        plan: Plan,
        monitor: Monitor,
    ) -> Self {
        let faults = Faults::of(device);
        let params_bytes = (DISPATCHES_PER_SUBMISSION * PARAMS_STRIDE) as u64;
        Self {
            plan,
            monitor,
            device: device.clone(),
            queue: queue.clone(),
            pipelines,
            params: buffer(device, params_bytes, Usage::UNIFORM | Usage::COPY_DST),
            recording: RefCell::new(PendingCommands::new(device)),
            in_flight: RefCell::default(),
            depth: Cell::new(USUAL_DEPTH),
            staging: RefCell::default(),
            pool: SharedPool::default(),
            faults,
        }
    }

    /// Fails if the device has reported an error, or the proof has been cancelled.
    pub(crate) fn check(&self) -> Result<()> {
        self.faults.check()?;
        self.monitor.check()
    }

    /// Records one run of a shader, and submits if that fills the submission.
    ///
    /// `workgroups` has the counts along x and y.
    pub(crate) fn dispatch(&self, call: ShaderCall<'_>, workgroups: [usize; 2]) {
        if self.check().is_err() {
            return;
        }
        let shader = call.shader();
        let (params, matrices) = call.bindings();
        let mut recording = self.recording.borrow_mut();
        let offset = recording.params.len();
        recording.params.extend(params);
        recording.params.resize(offset + PARAMS_STRIDE, 0);
        let params = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &self.params,
            offset: offset as u64,
            size: wgpu::BufferSize::new(PARAMS_STRIDE as u64),
        });
        let resources = [params]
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
        recording.work += shader.work() * workgroups[0] * workgroups[1];
        let is_full = recording.work >= WORK_PER_SUBMISSION
            || recording.params.len() == DISPATCHES_PER_SUBMISSION * PARAMS_STRIDE;
        drop(recording);
        if is_full {
            self.submit();
        }
    }

    /// Records a copy of the first `count` bytes of one buffer to the offset `at` in another.
    pub(super) fn copy_bytes(&self, from: &wgpu::Buffer, to: &wgpu::Buffer, at: u64, count: u64) {
        if self.check().is_ok() {
            let encoder = &mut self.recording.borrow_mut().encoder;
            encoder.copy_buffer_to_buffer(from, 0, to, at, count);
        }
    }

    /// Gives the card what has been recorded. It may then wait for earlier submissions.
    pub(crate) fn submit(&self) -> SubmissionId {
        self.monitor.on_gpu();
        let PendingCommands {
            encoder, params, ..
        } = self.recording.replace(PendingCommands::new(&self.device));
        if !params.is_empty() {
            self.queue.write_buffer(&self.params, 0, &params);
        }
        let index = self.queue.submit([encoder.finish()]);
        self.in_flight.borrow_mut().push_back(index.clone());
        self.keep_pace();
        index
    }

    /// Waits until no more than `depth` submissions are in flight.
    ///
    /// If buffers are on order and the host had to wait, it has time to spare. It first doubles the
    /// depth until the card has work for about `COVER`. From then on it allocates one buffer at
    /// each call, in time that it would have spent waiting.
    fn keep_pace(&self) {
        self.pool.lock().free_one_if_closing();
        let has_orders = self.pool.lock().has_orders();
        if !has_orders {
            self.depth.set(USUAL_DEPTH);
        }
        let depth = self.depth.get();
        let start = Instant::now();
        let mut in_flight = self.in_flight.borrow_mut();
        while in_flight.len() > depth {
            self.wait_for(in_flight.pop_front().flatten());
        }
        let waited = start.elapsed();
        if has_orders && waited > REAL_WAIT {
            if depth < MOST_DEPTH && waited * (depth as u32) < COVER {
                self.depth.set(MOST_DEPTH.min(2 * depth));
            } else {
                self.fill_an_order();
            }
        }
    }

    /// Allocates the oldest ordered buffer, or forgets the order if the plan has no room for it
    /// now. Returns whether there was an order. If the allocation fails, the next `check` reports
    /// that.
    pub(crate) fn fill_an_order(&self) -> bool {
        let Some(kind) = self.pool.lock().orders.pop_front() else {
            return false;
        };
        let occupied_after = self.pool.lock().occupied_bytes() + kind.bytes_on_card();
        if occupied_after <= self.plan.matrix_bytes()
            && let Ok(buffer) = self.allocate(kind)
        {
            self.pool.lock().idle.push((kind, buffer));
        }
        true
    }

    /// A new buffer for a matrix, which the pool counts from now on.
    pub(super) fn allocate(&self, kind: Kind) -> Result<wgpu::Buffer> {
        let usage = match kind.place {
            Place::Card => MATRIX_USAGE,
            Place::Host => MATRIX_USAGE | Usage::MAP_READ,
        };
        self.monitor.on_gpu();
        let buffer = buffer(&self.device, kind.bytes, usage);
        self.check()?;
        self.pool.lock().count_as_held(kind);
        Ok(buffer)
    }

    /// Waits until a submission has ended, or there is an error or a cancel for `check` to report.
    ///
    /// A submission takes milliseconds, so a wait that outlasts the monitor's patience is recorded
    /// as a hang.
    pub(super) fn wait_for(&self, submission: SubmissionId) {
        let start = Instant::now();
        while self.check().is_ok() {
            let outcome = self.device.poll(wgpu::PollType::Wait {
                submission_index: submission.clone(),
                timeout: Some(WAIT_SLICE),
            });
            match outcome {
                Ok(_) => return,
                Err(wgpu::PollError::Timeout) if start.elapsed() < self.monitor.patience => {}
                Err(wgpu::PollError::Timeout) => self.faults.record(Error::hang(start.elapsed())),
                Err(cause) => self.faults.record(Error::gpu(cause)),
            }
        }
    }

    /// Waits for all work so far, which also lets wgpu free the buffers that were dropped.
    pub(crate) fn finish(&self) -> Result<()> {
        self.submit();
        for submission in self.in_flight.take() {
            self.wait_for(submission);
            self.monitor.on_gpu();
        }
        self.pool.lock().forget_dropped_buffers();
        self.check()
    }

    /// Gives all the proof's memory back to the driver, also after a cancel or an error. Call it
    /// once every matrix has been dropped, and not on a device that may have hung.
    pub(crate) fn free(self) {
        self.monitor.on_gpu();
        let device = self.device.clone();
        let queue = self.queue.clone();
        let timeout = Some(self.monitor.patience);
        drop(self);
        let submission_index = queue.submit([]);
        // If this fails, so does the next proof, which reports it.
        drop(device.poll(wgpu::PollType::Wait {
            submission_index,
            timeout,
        }));
    }
}

impl PendingCommands {
    fn new(device: &wgpu::Device) -> Self {
        Self {
            encoder: device.create_command_encoder(&Default::default()),
            params: Vec::new(),
            work: 0,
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
