//! Passes over buffers that stay on the device, in the caller's own encoder.

use super::pass::{BoundPasses, Pass};
use super::queue::{Completion, Queue, Submission};
use super::{CompiledShader, Gpu};
use crate::kernel::program::Schedule;
use crate::{Params, Result};
use wgpu::BufferUsages as Usage;

/// A job that hashes your own GPU buffers. It is bound to them, and can be recorded as often as
/// needed. Calls such as [`prepare_hash_rows`](crate::Hasher::prepare_hash_rows) make one.
///
/// The buffers must follow these rules:
///
/// - A word is eight bytes: an [`Element`](crate::Element) as it lies in memory. A digest is five
///   words, a state is sixteen, and nothing is padded.
/// - Every slice starts at a multiple of eight bytes, in a `STORAGE` buffer of the hasher's device.
///
/// You submit the work, so it is up to you to keep a submission short. Some systems abort one that
/// takes over a few hundred milliseconds, and report no error. [`check`](Self::check) detects that.
#[derive(Debug)]
pub struct BufferJob {
    /// `None` if there is nothing to hash.
    passes: Option<BoundPasses>,
    params: Params,
    /// This field is last so that it is dropped last, as dropping it may release the device.
    gpu: Gpu,
}

impl BufferJob {
    /// Binds passes of the sponge's shader. No pass may be empty.
    pub(crate) async fn new(
        shader: &CompiledShader,
        params: Params,
        passes: &[Pass],
    ) -> Result<Self> {
        let keys = shader
            .keys(bytemuck::bytes_of(&Schedule::new(params)))
            .await?;
        let bind = || (!passes.is_empty()).then(|| shader.bind(&keys, passes));
        Ok(Self {
            gpu: shader.gpu.clone(),
            passes: shader.gpu.scoped(bind).await?,
            params,
        })
    }

    /// Records the job in your encoder. This does not submit, wait or call an error handler.
    pub fn record(&self, encoder: &mut wgpu::CommandEncoder) {
        if let Some(BoundPasses { dispatches, .. }) = &self.passes {
            encoder.clear_buffer(&dispatches.receipts.buffer, 0, None);
            dispatches.record(encoder);
        }
    }

    /// Waits for the job, and checks it. Call this once you have submitted the encoder.
    ///
    /// Fails unless the job has run in full since the last check, and each of its dispatches stored
    /// a sample result that the CPU confirms.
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
