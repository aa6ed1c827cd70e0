//! The caller's end of a worker: starting it, talking to it, and ending it.
//!
//! A worker is a thread or a process. Either takes requests from one channel and sends replies to
//! another. For a process, two threads carry those messages over its stdin and stdout.

use super::card::Chooser;
use super::messages::{
    OUT_OF_MEMORY_EXIT_CODE, WorkerReply, WorkerRequest, read_frame, write_frame,
};
use super::worker;
use crate::{Error, Result};
use std::io::BufReader;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long a worker's end is awaited. One that is stuck in a driver may never end.
const END_LIMIT: Duration = Duration::from_secs(2);
/// How long a cancelled worker gets to stop by itself. With `KILL_LIMIT` it must stay under the
/// second within which a cancel returns.
const CANCEL_LIMIT: Duration = Duration::from_millis(500);
/// How long the death of an abandoned process is awaited, once it has been killed.
const KILL_LIMIT: Duration = Duration::from_millis(300);
/// What a Rust program exits with after a panic.
const PANIC_EXIT_CODE: i32 = 101;

/// Where workers run.
pub(super) enum Venue {
    Thread(Chooser),
    Process(Command),
}

/// The thread or the process that a worker runs in.
enum Body {
    Thread {
        handle: JoinHandle<()>,
        is_cancelled: Arc<AtomicBool>,
    },
    Process(Child),
}

/// A running worker, and the channels to and from it.
pub(super) struct WorkerLink {
    requests: Sender<WorkerRequest>,
    pub(super) replies: Receiver<WorkerReply>,
    body: Body,
}

pub(super) fn spawn(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let thread = std::thread::Builder::new().name("tip5-prover".into());
    thread.spawn(work).map_err(Error::no_thread)
}

impl WorkerLink {
    pub(super) fn start(venue: &mut Venue) -> Result<Self> {
        let (requests, inbox) = channel();
        let (outbox, replies) = channel();
        let body = match venue {
            Venue::Thread(choose) => {
                let choose = Arc::clone(choose);
                let is_cancelled: Arc<AtomicBool> = Arc::default();
                let for_worker = Arc::clone(&is_cancelled);
                let handle = spawn(move || worker::serve(choose, inbox, outbox, for_worker))?;
                Body::Thread {
                    handle,
                    is_cancelled,
                }
            }
            Venue::Process(command) => Body::Process(start_process(command, inbox, outbox)?),
        };
        Ok(Self {
            requests,
            replies,
            body,
        })
    }

    /// Sends a request without blocking. A failure is ignored: it means that the worker has ended,
    /// which the caller notices when the channel of replies closes.
    pub(super) fn send(&self, request: WorkerRequest) {
        drop(self.requests.send(request));
    }

    /// Asks the worker to drop its task. Returns whether it did so within `CANCEL_LIMIT`, and is
    /// fit to take another.
    pub(super) fn try_to_cancel(&self) -> bool {
        match &self.body {
            Body::Thread { is_cancelled, .. } => is_cancelled.store(true, Ordering::Relaxed),
            Body::Process(_) => self.send(WorkerRequest::Cancel),
        }
        let deadline = Instant::now() + CANCEL_LIMIT;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            match self.replies.recv_timeout(left) {
                Ok(WorkerReply::Sign(_)) => {}
                Ok(WorkerReply::Done(outcome)) => {
                    if let Body::Thread { is_cancelled, .. } = &self.body {
                        is_cancelled.store(false, Ordering::Relaxed);
                    }
                    return !outcome.is_err_and(|it| it.spoils_worker());
                }
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => return false,
            }
        }
    }

    /// Finds out why the worker's channel of replies has closed. `blame` turns the description of a
    /// crash into the error of the prover that was at work, the GPU's or the CPU's.
    pub(super) fn cause_of_end(&mut self, blame: fn(String) -> Error) -> Error {
        let Body::Process(child) = &mut self.body else {
            return Error::Bug;
        };
        let Some(status) = exit_status(child, END_LIMIT) else {
            return blame("its process no longer answers".into());
        };
        match status.code() {
            Some(PANIC_EXIT_CODE) => Error::Bug,
            Some(code) if code == i32::from(OUT_OF_MEMORY_EXIT_CODE) => Error::OutOfHostMemory,
            _ if was_killed(status) => blame("its process was killed, perhaps for memory".into()),
            _ => blame(format!("its process crashed ({status})")),
        }
    }

    /// Ends a worker that is idle, and waits until it has released its memory and its device.
    pub(super) fn close(self) {
        if let Some(thread) = self.end(END_LIMIT) {
            wait_until(END_LIMIT, || thread.is_finished());
        }
    }

    /// Kills a process. A thread cannot be killed, so it is told to stop, and is returned.
    pub(super) fn abandon(self) -> Option<JoinHandle<()>> {
        self.end(KILL_LIMIT)
    }

    /// Kills a process, and waits up to `limit` for it to die. A thread is told to stop, and is
    /// returned.
    fn end(self, limit: Duration) -> Option<JoinHandle<()>> {
        match self.body {
            Body::Thread {
                handle,
                is_cancelled,
            } => {
                is_cancelled.store(true, Ordering::Relaxed);
                Some(handle)
            }
            Body::Process(mut child) => {
                // It fails only if the process has ended already.
                drop(child.kill());
                if exit_status(&mut child, limit).is_none() {
                    // The process is slow to die, so a thread reaps it whenever it does.
                    drop(spawn(move || drop(child.wait())));
                }
                None
            }
        }
    }
}

/// Starts a worker process. A thread serves each of its two pipes, so that a stuck worker never
/// blocks the caller. When either thread cannot start, the worker's stdin closes, and that ends the
/// worker.
fn start_process(
    command: &mut Command,
    requests: Receiver<WorkerRequest>,
    replies: Sender<WorkerReply>,
) -> Result<Child> {
    let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child =
        started.map_err(|cause| Error::Unavailable(format!("cannot start a worker: {cause}")))?;
    let mut stdin = child.stdin.take().expect("it is piped");
    let mut stdout = BufReader::new(child.stdout.take().expect("it is piped"));
    spawn(move || {
        for request in requests {
            if write_frame(&mut stdin, &request).is_err() {
                return;
            }
        }
    })?;
    spawn(move || {
        while let Ok(reply) = read_frame(&mut stdout) {
            if replies.send(reply).is_err() {
                return;
            }
        }
    })?;
    Ok(child)
}

/// Waits up to `limit` for the process to end. Returns `None` if it has not.
fn exit_status(child: &mut Child, limit: Duration) -> Option<ExitStatus> {
    let mut status = None;
    wait_until(limit, || {
        status = child.try_wait().ok().flatten();
        status.is_some()
    });
    status
}

fn wait_until(limit: Duration, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < limit {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Whether the process died of SIGKILL, which Linux sends when the host runs out of memory.
#[cfg(unix)]
fn was_killed(status: ExitStatus) -> bool {
    use std::os::unix::process::ExitStatusExt;
    status.signal() == Some(rustix::process::Signal::KILL.as_raw())
}

#[cfg(not(unix))]
fn was_killed(_: ExitStatus) -> bool {
    false
}
