//! `Gpu`: a wgpu device and its queue, with wgpu's errors turned into return values.

use super::fault::{classify, lost};
use super::mapping::Mapping;
use super::slot::SlotPool;
use crate::{Error, Result};
use web_time::Instant;
use wgpu::{BufferUsages, ErrorFilter};

/// A device and its queue. The device may belong to the caller, so its error handlers are never
/// touched, and errors are caught with error scopes.
#[derive(Clone, Debug)]
pub(crate) struct Gpu {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(super) idle_slots: SlotPool,
    /// Whether this handle's submissions are being timed. The poller then polls more often, so that
    /// it sees promptly when each one ends.
    #[cfg_attr(target_family = "wasm", allow(dead_code))]
    pub(super) is_timing: bool,
    #[cfg(not(target_family = "wasm"))]
    poller: super::poller::Poller,
}

impl Gpu {
    pub(crate) fn new(device: wgpu::Device, queue: wgpu::Queue) -> Result<Self> {
        Ok(Self {
            #[cfg(not(target_family = "wasm"))]
            poller: super::poller::Poller::start(device.clone())?,
            device,
            queue,
            idle_slots: SlotPool::default(),
            is_timing: false,
        })
    }

    /// Runs `calls` at once, inside wgpu's error scopes. The future gives their value, or the error
    /// that wgpu raised for them.
    pub(super) fn scoped<T, F: FnOnce() -> T>(
        &self,
        calls: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let gpu = self.clone();
        let outcome = self.in_error_scopes(calls);
        async move {
            let refusal = match outcome.await {
                Err(refusal @ Error::Refused(_)) => refusal,
                other => return other,
            };
            // Error scopes report a lost device as a refusal too. To tell the two apart, create a
            // tiny buffer, which only a lost device refuses.
            let trivial = || drop(gpu.buffer_with(&[0; 4], BufferUsages::empty()));
            Err(match gpu.in_error_scopes(trivial).await {
                Ok(()) => refusal,
                Err(_) => lost("it takes no more commands"),
            })
        }
    }

    fn in_error_scopes<T, F: FnOnce() -> T>(
        &self,
        calls: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        #[cfg(not(target_family = "wasm"))]
        super::release::note_thread();
        let filters = [
            ErrorFilter::Validation,
            ErrorFilter::Internal,
            ErrorFilter::OutOfMemory,
        ];
        let [validation, internal, memory] = filters.map(|kind| self.device.push_error_scope(kind));
        let value = calls();
        // Running out of memory also invalidates what follows, so it is the error to report.
        let errors = [memory.pop(), internal.pop(), validation.pop()];
        async move {
            for error in errors {
                if let Some(error) = error.await {
                    return Err(classify(&error));
                }
            }
            Ok(value)
        }
    }

    /// Creates a zeroed buffer. Call it inside `scoped`.
    pub(super) fn buffer(&self, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("tip5-gpu"),
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// Creates a buffer that holds these bytes from the next submission on. Call it inside
    /// `scoped`.
    pub(super) fn buffer_with(&self, bytes: &[u8], usage: BufferUsages) -> wgpu::Buffer {
        let buffer = self.buffer(bytes.len() as u64, usage | BufferUsages::COPY_DST);
        self.queue.write_buffer(&buffer, 0, bytes);
        buffer
    }

    /// Starts to map a whole buffer. The mapping ends once the submissions that use the buffer have
    /// ended. Call it inside `scoped`.
    pub(super) fn map(&self, buffer: &wgpu::Buffer, mode: wgpu::MapMode) -> Mapping {
        let (mapping, promise) = Mapping::new();
        let kept = promise.clone();
        buffer.map_async(mode, .., move |outcome| {
            kept.settle(Ok(outcome.map(|()| Instant::now()).map_err(lost)));
        });
        #[cfg(not(target_family = "wasm"))]
        self.poller.watch(promise, self.is_timing);
        mapping
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Wait;
    use crate::gpu::testing::open;

    #[test]
    #[should_panic = "our own bug"]
    fn a_panic_in_a_scope_is_not_a_lost_device() {
        let _ = open().0.scoped(|| panic!("our own bug")).wait();
    }

    /// With no submission, only the poller runs callbacks. It may finish our first mapping before
    /// it meets the panic, so there is a second mapping to receive the panic.
    #[test]
    #[should_panic = "the app's bug"]
    fn a_panic_in_an_apps_callback_is_not_a_lost_device() {
        let (gpu, _) = open();
        let buffer = || gpu.buffer(8, BufferUsages::MAP_READ);
        let theirs = buffer();
        let ours = [buffer(), buffer()];
        theirs.map_async(wgpu::MapMode::Read, .., |_| panic!("the app's bug"));
        for buffer in &ours {
            let _ = gpu.map(buffer, wgpu::MapMode::Read).ended().wait();
        }
    }
}
