//! A thread that polls a native device, so that futures work on any executor. wgpu finishes a
//! mapping only when its device is polled, which a browser does by itself.

use super::fault::{loss_behind_panic, lost, panic_text};
use super::mapping::Promise;
use super::release::{note_thread, release};
use crate::{Error, Result};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// A handle to a thread that polls the device while any mapping is awaited. The thread ends when
/// the last handle is dropped, and then releases the device. So whatever owns a handle must drop it
/// after its other wgpu objects.
#[derive(Clone, Debug)]
pub(super) struct Poller {
    // Fields drop in order: the channel closes, and then the thread is joined.
    watches: Sender<Watch>,
    _thread: Arc<Joined>,
}

impl Drop for Poller {
    fn drop(&mut self) {
        // The owner has just dropped its buffers, which may be this thread's only call to the
        // driver.
        note_thread();
    }
}

/// Joins the poller's thread when it is dropped. Drivers crash if a thread is still releasing a
/// device when the process exits.
#[derive(Debug)]
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        // A thread cannot join itself. The last handle can be dropped on the poller's thread, if
        // waking a task there drops the task.
        let is_other = |thread: &mut JoinHandle<()>| thread.thread().id() != thread::current().id();
        if let Some(thread) = self.0.take_if(is_other) {
            let _ = thread.join();
        }
    }
}

impl Poller {
    pub(super) fn start(device: wgpu::Device) -> Result<Self> {
        let (watches, receiver) = channel();
        let thread = thread::Builder::new()
            .name("tip5-gpu poller".into())
            .spawn(move || {
                run(&device, &receiver);
                release(device);
            })
            .map_err(|cause| Error::Unavailable(format!("cannot start a thread: {cause}")))?;
        let _thread = Arc::new(Joined(Some(thread)));
        Ok(Self { watches, _thread })
    }

    /// Has the thread poll until this promise is settled, or is no longer awaited.
    pub(super) fn watch(&self, promise: Promise, is_timed: bool) {
        let watch = Watch {
            promise,
            since: Instant::now(),
            is_timed,
        };
        if let Err(unsent) = self.watches.send(watch) {
            unsent
                .0
                .promise
                .settle(Ok(Err(lost("its poller has stopped"))));
        }
    }
}

/// A mapping that someone waits for.
struct Watch {
    promise: Promise,
    since: Instant,
    is_timed: bool,
}

impl Watch {
    /// How long to rest before polling again. The rest grows with the time already waited, so that
    /// the end of short work is seen at once. A search's submissions wait 50 ms or more, with
    /// another queued behind them, so about a hundred polls a second are enough for those.
    fn rest(&self) -> Duration {
        let waited = self.since.elapsed();
        match waited.as_micros() {
            ..500 => Duration::ZERO,
            500..40_000 if self.is_timed => Duration::from_micros(20),
            500..40_000 => waited / 32,
            _ => Duration::from_millis(10),
        }
    }
}

/// The one function that polls a device. It never blocks in wgpu, so a hung device cannot trap it
/// and an app that shares the device never waits for it.
///
/// wgpu panics here when the device is lost, and that becomes an error. Any other panic comes from
/// an app's callback, and its message is the outer error.
fn poll(device: &wgpu::Device) -> Result<Result<()>, String> {
    match catch_unwind(AssertUnwindSafe(|| device.poll(wgpu::PollType::Poll))) {
        Ok(status) => Ok(status.map(drop).map_err(lost)),
        Err(panic) => match loss_behind_panic(&*panic) {
            Some(loss) => Ok(Err(loss)),
            None => Err(panic_text(&*panic)
                .unwrap_or("a wgpu callback panicked")
                .to_owned()),
        },
    }
}

/// The loop of the poller's thread. It ends when the last `Poller` is dropped.
fn run(device: &wgpu::Device, watches: &Receiver<Watch>) {
    let mut awaited: Vec<Watch> = Vec::new();
    // The message of a panic in an app's callback. The panic is raised again in every call that is
    // waiting or, if none is, in the next call that waits.
    let mut panic: Option<String> = None;
    loop {
        match watches.recv_timeout(awaited.first().map_or(Duration::MAX, Watch::rest)) {
            Ok(watch) => awaited.push(watch),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let polled = match panic.take() {
            Some(message) => Err(message),
            None => poll(device),
        };
        match polled {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                for watch in &awaited {
                    watch.promise.settle(Ok(Err(error.clone())));
                }
            }
            Err(message) if awaited.iter().any(|it| it.promise.is_awaited()) => {
                for watch in &awaited {
                    watch.promise.settle(Err(Box::new(message.clone())));
                }
            }
            Err(message) => panic = Some(message),
        }
        awaited.retain(|watch| watch.promise.is_awaited());
    }
}
