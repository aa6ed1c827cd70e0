//! A device and its queue, with errors turned into values.

use crate::{Error, Result};
use futures_channel::oneshot;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use web_time::Instant;
use wgpu::{BufferUsages, ErrorFilter};

/// A device that may belong to the caller. Its handlers are never touched.
#[derive(Clone, Debug)]
pub(crate) struct Gpu {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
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
        })
    }

    /// Runs wgpu calls at once, inside error scopes. The future gives their value or their error.
    pub(crate) fn scoped<T, F: FnOnce() -> T>(
        &self,
        calls: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (gpu, outcome) = (self.clone(), self.catching(calls));
        async move {
            let refusal = match outcome.await {
                Err(refusal @ Error::Refused(_)) => refusal,
                other => return other,
            };
            // Scopes never report loss itself, only its invalid buffers. A live device takes this.
            let trivial = || drop(gpu.buffer_with(&[0; 4], BufferUsages::empty()));
            Err(match gpu.catching(trivial).await {
                Ok(()) => refusal,
                Err(_) => lost("it takes no more commands"),
            })
        }
    }

    fn catching<T, F: FnOnce() -> T>(
        &self,
        calls: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let filters = [
            ErrorFilter::Validation,
            ErrorFilter::Internal,
            ErrorFilter::OutOfMemory,
        ];
        let [validation, internal, memory] = filters.map(|kind| self.device.push_error_scope(kind));
        let value = surviving_loss(calls);
        // Running out of memory also invalidates what follows, so it is the error to report.
        let errors = [memory.pop(), internal.pop(), validation.pop()];
        async move {
            for error in errors {
                match error.await {
                    Some(wgpu::Error::OutOfMemory { .. }) => return Err(Error::OutOfMemory),
                    Some(other) => {
                        let lines = other.to_string();
                        let words: Vec<&str> = lines.split_whitespace().collect();
                        return Err(Error::Refused(words.join(" ")));
                    }
                    None => {}
                }
            }
            value
        }
    }

    /// A zeroed buffer. Call it inside `scoped`.
    pub(crate) fn buffer(&self, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("tip5-gpu"),
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// A buffer that holds these bytes from the next submission on. Call it inside `scoped`.
    pub(crate) fn buffer_with(&self, bytes: &[u8], usage: BufferUsages) -> wgpu::Buffer {
        let buffer = self.buffer(bytes.len() as u64, usage | BufferUsages::COPY_DST);
        self.queue.write_buffer(&buffer, 0, bytes);
        buffer
    }

    /// Starts to map a whole buffer, which ends when the submissions that use it have.
    /// Call it inside `scoped`.
    pub(crate) fn map(&self, buffer: &wgpu::Buffer, mode: wgpu::MapMode) -> Mapping {
        let (sender, receiver) = oneshot::channel();
        let promise = Promise(Arc::new(Mutex::new(Some(sender))));
        let kept = promise.clone();
        buffer.map_async(mode, .., move |outcome| {
            kept.settle(outcome.map(|()| Instant::now()).map_err(lost));
        });
        #[cfg(not(target_family = "wasm"))]
        self.poller.watch(promise);
        Mapping(receiver)
    }

    /// Copies a value out of a buffer that is mapped for reading, and unmaps it.
    pub(crate) async fn take<T: bytemuck::Pod>(&self, buffer: &wgpu::Buffer) -> Result<Vec<T>> {
        let copy = || {
            let values = bytemuck::pod_collect_to_vec(&buffer.get_mapped_range(..).map_err(lost)?);
            buffer.unmap();
            Ok(values)
        };
        self.scoped(copy).await?
    }
}

pub(crate) fn lost(cause: impl ToString) -> Error {
    Error::DeviceLost(cause.to_string())
}

/// Runs wgpu calls, some of which panic when the device has been lost.
pub(super) fn surviving_loss<T>(calls: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(calls)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        lost(
            text.or(panic.downcast_ref().copied())
                .unwrap_or("wgpu panicked"),
        )
    })
}

/// A mapping under way.
#[derive(Debug)]
pub(crate) struct Mapping(oneshot::Receiver<Result<Instant>>);

impl Mapping {
    /// Waits for it, and returns when it ended. If this future is dropped, it can be called again.
    pub(crate) async fn ended(&mut self) -> Result<Instant> {
        (&mut self.0).await.map_err(lost)?
    }
}

/// The sending end of a [`Mapping`]. wgpu settles it, or the poller does if the device is lost.
#[derive(Clone, Debug)]
pub(super) struct Promise(Arc<Mutex<Option<oneshot::Sender<Result<Instant>>>>>);

impl Promise {
    pub(super) fn settle(&self, outcome: Result<Instant>) {
        let sender = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(sender) = sender {
            // Nobody is waiting if the work was cancelled.
            let _ = sender.send(outcome);
        }
    }

    #[cfg(not(target_family = "wasm"))]
    pub(super) fn is_awaited(&self) -> bool {
        let sender = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        sender.as_ref().is_some_and(|sender| !sender.is_canceled())
    }
}
