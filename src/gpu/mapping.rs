//! Waiting for a buffer to be mapped, as a future. This is also how the host learns that a
//! submission has ended.

use super::fault::lost;
use crate::Result;
use futures_channel::oneshot;
use std::sync::{Arc, Mutex, PoisonError};
use web_time::Instant;

/// The outcome of a mapping: the time at which it ended, or the device's error, or a panic that was
/// caught on the poller's thread.
pub(super) type MappingEnd = std::thread::Result<Result<Instant>>;

/// A mapping under way.
#[derive(Debug)]
pub(super) struct Mapping(oneshot::Receiver<MappingEnd>);

impl Mapping {
    pub(super) fn new() -> (Self, Promise) {
        let (sender, receiver) = oneshot::channel();
        (Self(receiver), Promise(Arc::new(Mutex::new(Some(sender)))))
    }

    /// Waits for the mapping, and returns the time at which it ended. If the future is dropped
    /// before that, this can be called again.
    pub(super) async fn ended(&mut self) -> Result<Instant> {
        let end = (&mut self.0).await.map_err(lost)?;
        end.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// The sending end of a [`Mapping`]. wgpu settles it, or the poller does if polling fails.
#[derive(Clone, Debug)]
pub(super) struct Promise(Arc<Mutex<Option<oneshot::Sender<MappingEnd>>>>);

impl Promise {
    /// Gives the mapping its outcome. Only the first call has an effect.
    pub(super) fn settle(&self, end: MappingEnd) {
        let sender = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(sender) = sender {
            // Nobody is waiting if the work was cancelled.
            let _ = sender.send(end);
        }
    }

    /// Whether the promise is unsettled, and its `Mapping` has not been dropped.
    #[cfg(not(target_family = "wasm"))]
    pub(super) fn is_awaited(&self) -> bool {
        let sender = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        sender.as_ref().is_some_and(|sender| !sender.is_canceled())
    }
}
