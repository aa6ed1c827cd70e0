//! Passes over buffers that stay on the device, in the caller's own encoder.

use super::pass::{BoundPasses, Pass};
use super::queue::{Completion, Queue, Submission};
use super::{Gpu, Stage};
use crate::kernel::program::Schedule;
use crate::{Params, Result};
use wgpu::BufferUsages as Usage;

/// Hashing of the caller's buffers, bound and ready to record as often as needed.
///
/// A word is eight bytes: an [`Element`](crate::Element) as it lies in memory. A digest is five
/// words, a state sixteen, and nothing is padded. Every slice starts at a multiple of eight bytes,
/// in a `STORAGE` buffer of the hasher's device.
///
/// The submission is the caller's, so keeping it short is too: some systems end one that takes
/// over a few hundred milliseconds, and report no error. [`check`](Self::check) tells.
#[derive(Debug)]
pub struct BufferJob {
    /// `None` if there is nothing to hash.
    passes: Option<BoundPasses>,
    params: Params,
    /// Last, as it may release the device.
    gpu: Gpu,
}

impl BufferJob {
    /// Takes passes of the sponge, none of them empty.
    pub(crate) async fn new(stage: &Stage, params: Params, passes: &[Pass]) -> Result<Self> {
        let keys = (stage.keys(bytemuck::bytes_of(&Schedule::new(params)))).await?;
        let bind = || (!passes.is_empty()).then(|| stage.bind(&keys, passes));
        Ok(Self {
            gpu: stage.gpu.clone(),
            passes: stage.gpu.scoped(bind).await?,
            params,
        })
    }

    /// Records the work. It does not submit, wait or call an error handler.
    pub fn record(&self, encoder: &mut wgpu::CommandEncoder) {
        if let Some(BoundPasses { dispatches, .. }) = &self.passes {
            encoder.clear_buffer(&dispatches.receipts.buffer, 0, None);
            dispatches.record(encoder);
        }
    }

    /// Call it once the encoder has been submitted. It waits for the work, and fails unless it
    /// ran in full since the last check, and each dispatch stored a result that the CPU confirms.
    pub async fn check(&self) -> Result<()> {
        let Some(passes) = &self.passes else {
            return Ok(());
        };
        let size = passes.dispatches.receipts.buffer.size();
        let readback = || self.gpu.buffer(size, Usage::MAP_READ | Usage::COPY_DST);
        let submission = Submission {
            upload: None,
            zeroed_first: None,
            dispatches: passes.dispatches.clone(),
            is_recorded: true,
            result: None,
            readback: self.gpu.scoped(readback).await?,
        };
        let mut queue = Queue::new(&self.gpu);
        queue.submit(submission, ()).await?;
        let check = |(), done: Completion<'_>| passes.check(&done.receipts, self.params);
        queue.receive(check).await
    }
}
