//! Drives a native device, as a browser does by itself, so that futures work on any executor.

use super::context::{Promise, lost, surviving_loss};
use crate::{Error, Result};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// A thread that polls while a mapping is awaited, and ends with the last handle.
#[derive(Clone, Debug)]
pub(super) struct Poller {
    // Fields drop in order: the channel closes, and then the thread is joined.
    requests: Sender<(Instant, Promise)>,
    _thread: Arc<Joined>,
}

/// Drivers crash if a thread is still releasing a device when the process exits.
#[derive(Debug)]
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        // Waking a task can drop it, and its handle, on the poller itself.
        let is_other = |thread: &mut JoinHandle<()>| thread.thread().id() != thread::current().id();
        if let Some(thread) = self.0.take_if(is_other) {
            let _ = thread.join();
        }
    }
}

impl Poller {
    pub(super) fn start(device: wgpu::Device) -> Result<Self> {
        let (requests, receiver) = channel();
        let thread = thread::Builder::new()
            .name("tip5-gpu poller".into())
            .spawn(move || run(&device, &receiver))
            .map_err(|cause| Error::Unavailable(format!("cannot start a thread: {cause}")))?;
        let _thread = Arc::new(Joined(Some(thread)));
        Ok(Self { requests, _thread })
    }

    pub(super) fn watch(&self, promise: Promise) {
        if let Err(unsent) = self.requests.send((Instant::now(), promise)) {
            unsent.0.1.settle(Err(lost("its poller has stopped")));
        }
    }
}

/// The one function that polls a device. It never blocks in wgpu, so a hung device cannot trap it
/// and an app that shares the device never waits for it.
fn poll(device: &wgpu::Device) -> Result<()> {
    surviving_loss(|| device.poll(wgpu::PollType::Poll))?.map_err(lost)?;
    Ok(())
}

/// How long to rest after waiting this long. Short work is seen at once. A search's submissions
/// wait 50 ms or more with another queued behind them, so about a hundred polls a second do.
fn rest(waited: Duration) -> Duration {
    match waited.as_micros() {
        ..500 => Duration::ZERO,
        500..40_000 => waited / 32,
        _ => Duration::from_millis(8),
    }
}

fn run(device: &wgpu::Device, requests: &Receiver<(Instant, Promise)>) {
    let mut awaited: Vec<(Instant, Promise)> = Vec::new();
    loop {
        let patience = (awaited.first()).map_or(Duration::MAX, |(since, _)| rest(since.elapsed()));
        match requests.recv_timeout(patience) {
            Ok(request) => awaited.push(request),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if let Err(error) = poll(device) {
            for (_, promise) in &awaited {
                promise.settle(Err(error.clone()));
            }
        }
        awaited.retain(|(_, promise)| promise.is_awaited());
    }
}
