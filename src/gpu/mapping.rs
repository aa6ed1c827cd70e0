//! Waiting for a buffer to be mapped.

use super::fault::lost;
use crate::Result;
use futures_channel::oneshot;
use std::sync::{Arc, Mutex, PoisonError};
use web_time::Instant;

/// When a mapping ended, or the device's error, or a panic on the thread that polled for it.
pub(super) type MappingEnd = std::thread::Result<Result<Instant>>;

/// A mapping under way.
#[derive(Debug)]
pub(super) struct Mapping(oneshot::Receiver<MappingEnd>);

impl Mapping {
    pub(super) fn new() -> (Self, Promise) {
        let (sender, receiver) = oneshot::channel();
        (Self(receiver), Promise(Arc::new(Mutex::new(Some(sender)))))
    }

    /// Waits for it, and returns when it ended. If this future is dropped, it can be called again.
    pub(super) async fn ended(&mut self) -> Result<Instant> {
        let end = (&mut self.0).await.map_err(lost)?;
        end.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// The sending end of a [`Mapping`]. wgpu settles it, or the poller does if polling fails.
#[derive(Clone, Debug)]
pub(super) struct Promise(Arc<Mutex<Option<oneshot::Sender<MappingEnd>>>>);

impl Promise {
    pub(super) fn settle(&self, end: MappingEnd) {
        let sender = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(sender) = sender {
            // Nobody is waiting if the work was cancelled.
            let _ = sender.send(end);
        }
    }

    #[cfg(not(target_family = "wasm"))]
    pub(super) fn is_awaited(&self) -> bool {
        let sender = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        sender.as_ref().is_some_and(|sender| !sender.is_canceled())
    }
}
