//! The one way that work reaches a GPU and its results come back.

use super::Gpu;
use super::fault::lost;
use super::mapping::Mapping;
use super::pipeline::Pipeline;
use super::receipt::{Receipt, Ticket};
use super::span::{Span, WORD};
use crate::Result;
use std::collections::VecDeque;
use std::time::Duration;
use web_time::Instant;
use wgpu::MapMode;

/// A dispatch that is ready to record.
#[derive(Clone, Debug)]
pub(super) struct Dispatch {
    pub(super) pipeline: Pipeline,
    pub(super) bindings: wgpu::BindGroup,
    pub(super) ticket: Ticket,
    /// How many threads each of the ticket's items gets, told apart by their workgroup's `z`.
    pub(super) layers: u32,
}

/// One or more dispatches, each of which runs after the one before it.
#[derive(Clone, Debug)]
pub(super) struct Dispatches {
    pub(super) list: Vec<Dispatch>,
    /// Where the dispatches write their receipts. Each has an equal part of the span, with its
    /// receipt at the start. The buffer must be zero when they run.
    pub(super) receipts: Span,
}

impl Dispatches {
    pub(super) fn record(&self, encoder: &mut wgpu::CommandEncoder) {
        // The dispatches share one compute pass, because each pass costs the host tens of
        // microseconds.
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for dispatch in &self.list {
            let items = dispatch.ticket.count;
            dispatch
                .pipeline
                .record(&mut pass, &dispatch.bindings, items, dispatch.layers);
        }
    }
}

/// Work for the GPU, and what to read back.
#[derive(Debug)]
pub(super) struct Submission {
    /// Input to copy before the dispatches run: words of a mapped buffer, and the buffer to copy
    /// them to. The source is unmapped for the copy, and is mapped again when the submission is
    /// received.
    pub(super) upload: Option<(Span, wgpu::Buffer)>,
    /// Words to clear before the dispatches run.
    pub(super) zeroed_first: Option<Span>,
    pub(super) dispatches: Dispatches,
    /// Whether the caller has already submitted the dispatches. If so they are not run again, and
    /// this submission only reads their receipts back.
    pub(super) is_recorded: bool,
    /// Words to read back after the dispatches have run.
    pub(super) result: Option<Span>,
    /// An unmapped buffer with room for the receipts and the result.
    pub(super) readback: wgpu::Buffer,
}

/// What comes back from a submission whose dispatches all ran in full.
pub(super) struct Completion<'a> {
    /// The item that was each dispatch's probe.
    pub(super) probes: Vec<usize>,
    pub(super) receipts: Vec<Receipt>,
    pub(super) result: &'a [u8],
    /// An estimate of how long the GPU worked on the submission.
    pub(super) busy_time: Duration,
}

/// Submissions under way, oldest first. Each carries a `T`, its *cargo*, which the caller gets back
/// with the results.
#[derive(Debug)]
pub(super) struct Queue<T> {
    pub(super) gpu: Gpu,
    in_flight: VecDeque<InFlight<T>>,
    last_ended: Instant,
}

#[derive(Debug)]
struct InFlight<T> {
    cargo: T,
    submission: Submission,
    /// The submission's mappings that have not been seen to end yet.
    mappings: Vec<Mapping>,
    sent: Instant,
    /// How many submissions were under way when this one was sent, counting itself.
    depth: u32,
}

impl<T> Queue<T> {
    pub(super) fn new(gpu: &Gpu) -> Self {
        Self {
            gpu: gpu.clone(),
            in_flight: VecDeque::new(),
            last_ended: Instant::now(),
        }
    }

    /// The cargo of each submission under way, oldest first.
    pub(super) fn cargo(&self) -> impl ExactSizeIterator<Item = &T> {
        self.in_flight.iter().map(|it| &it.cargo)
    }

    /// Forgets the submissions under way.
    pub(super) fn clear(&mut self) {
        self.in_flight.clear();
    }

    pub(super) async fn submit(&mut self, submission: Submission, cargo: T) -> Result<()> {
        let gpu = &self.gpu;
        let (mappings, sent) = gpu.scoped(|| submission.send(gpu)).await?;
        self.in_flight.push_back(InFlight {
            cargo,
            submission,
            mappings,
            sent,
            depth: self.in_flight.len() as u32 + 1,
        });
        Ok(())
    }

    /// Waits for the oldest submission, checks its receipts, and calls `read` with its cargo and
    /// its results. If this future is dropped while it waits for the GPU, the submission stays in
    /// the queue.
    ///
    /// The queue must not be empty.
    pub(super) async fn receive<R>(
        &mut self,
        read: impl FnOnce(T, Completion<'_>) -> Result<R>,
    ) -> Result<R> {
        let mappings = &mut self.in_flight[0].mappings;
        let mut ended = self.last_ended;
        while let Some(mapping) = mappings.last_mut() {
            ended = ended.max(mapping.ended().await?);
            mappings.pop();
        }
        let oldest = self.in_flight.pop_front().expect("it was just waited for");
        // The GPU began this submission when it was sent or when the one before it ended, whichever
        // was later. But a stalled host may see several end at once, which would make that time
        // near zero. An equal share of its time in the queue is then the better estimate.
        let since_last = ended - oldest.sent.max(self.last_ended);
        let busy_time = since_last.max((ended - oldest.sent) / oldest.depth);
        self.last_ended = ended;
        let open = || {
            oldest
                .submission
                .open(busy_time, |it| read(oldest.cargo, it))
        };
        self.gpu.scoped(open).await?
    }
}

impl Submission {
    /// Submits the work. Returns the mappings to wait for, and the time at which it was sent. Call
    /// it inside `scoped`.
    fn send(&self, gpu: &Gpu) -> (Vec<Mapping>, Instant) {
        let receipts = &self.dispatches.receipts;
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        if let Some((filled, input)) = &self.upload {
            filled.buffer.unmap();
            filled.copy_to(&mut encoder, input, 0);
        }
        if let Some(span) = &self.zeroed_first {
            encoder.clear_buffer(
                &span.buffer,
                span.words.start * WORD,
                Some(span.len() * WORD),
            );
        }
        if !self.is_recorded {
            self.dispatches.record(&mut encoder);
        }
        receipts.copy_to(&mut encoder, &self.readback, 0);
        if let Some(result) = &self.result {
            result.copy_to(&mut encoder, &self.readback, receipts.len());
        }
        // Clear the receipts once they are copied, so that they cannot vouch for a later run too.
        encoder.clear_buffer(&receipts.buffer, 0, None);
        let sent = Instant::now();
        gpu.queue.submit([encoder.finish()]);
        let mut mappings = vec![gpu.map(&self.readback, MapMode::Read)];
        if let Some((filled, _)) = &self.upload {
            mappings.push(gpu.map(&filled.buffer, MapMode::Write));
        }
        (mappings, sent)
    }

    /// Checks each receipt against its ticket, and calls `read` with what came back. Call it inside
    /// `scoped`, once the submission's mappings have ended.
    fn open<R>(
        &self,
        busy_time: Duration,
        read: impl FnOnce(Completion<'_>) -> Result<R>,
    ) -> Result<R> {
        let Dispatches { list, receipts } = &self.dispatches;
        let size = (receipts.len() + self.result.as_ref().map_or(0, Span::len)) * WORD;
        let view = self.readback.get_mapped_range(..size).map_err(lost)?;
        let (receipts, result) = view.split_at((receipts.len() * WORD) as usize);
        let receipts: Vec<Receipt> = receipts
            .chunks(receipts.len() / list.len())
            .map(|part| bytemuck::pod_read_unaligned(&part[..size_of::<Receipt>()]))
            .collect();
        for (dispatch, receipt) in list.iter().zip(&receipts) {
            dispatch.ticket.check(receipt)?;
        }
        let outcome = read(Completion {
            probes: list.iter().map(|it| it.ticket.probe as usize).collect(),
            receipts,
            result,
            busy_time,
        });
        drop(view);
        self.readback.unmap();
        outcome
    }
}
