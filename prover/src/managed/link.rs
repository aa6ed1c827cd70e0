//! The caller's end of a worker, which is a thread or a process. Either is reached by two channels.

use super::card::Chooser;
use super::messages::{Reply, Request, read_frame, write_frame};
use super::{OUT_OF_MEMORY_EXIT_CODE, worker};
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
/// How long a cancelled worker gets to stop by itself, and then to die. A cancel must return
/// within a second.
const CANCEL_LIMIT: Duration = Duration::from_millis(500);
const KILL_LIMIT: Duration = Duration::from_millis(300);
/// What a Rust program exits with after a panic.
const PANIC_EXIT_CODE: i32 = 101;

/// Where workers run.
pub(super) enum Venue {
    Thread(Chooser),
    Process(Command),
}

enum Body {
    Thread {
        handle: JoinHandle<()>,
        is_cancelled: Arc<AtomicBool>,
    },
    Process(Child),
}

pub(super) struct Link {
    requests: Sender<Request>,
    pub(super) replies: Receiver<Reply>,
    body: Body,
}

pub(super) fn spawn(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let thread = std::thread::Builder::new().name("tip5-prover".into());
    thread.spawn(work).map_err(Error::no_thread)
}

impl Link {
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

    /// It never blocks. If the worker has ended, its replies end too, which is how that is noticed.
    pub(super) fn send(&self, request: Request) {
        drop(self.requests.send(request));
    }

    /// Asks the worker to drop its task, and says whether it soon did. It can then take another.
    pub(super) fn try_to_cancel(&self) -> bool {
        match &self.body {
            Body::Thread { is_cancelled, .. } => is_cancelled.store(true, Ordering::Relaxed),
            Body::Process(_) => self.send(Request::Cancel),
        }
        let deadline = Instant::now() + CANCEL_LIMIT;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            match self.replies.recv_timeout(left) {
                Ok(Reply::Sign(_)) => {}
                Ok(Reply::Done(outcome)) => {
                    if let Body::Thread { is_cancelled, .. } = &self.body {
                        is_cancelled.store(false, Ordering::Relaxed);
                    }
                    return !outcome.is_err_and(|it| it.spoils_worker());
                }
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => return false,
            }
        }
    }

    /// Why a worker's replies have ended. `blame` makes the error for a crash.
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
                    drop(spawn(move || drop(child.wait())));
                }
                None
            }
        }
    }
}

/// A thread serves each pipe, so that a stuck worker never blocks the caller. When either thread
/// cannot start, the worker's stdin closes, and that ends it.
fn start_process(
    command: &mut Command,
    requests: Receiver<Request>,
    replies: Sender<Reply>,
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

/// Linux ends a process so when the host runs out of memory.
#[cfg(unix)]
fn was_killed(status: ExitStatus) -> bool {
    use std::os::unix::process::ExitStatusExt;
    status.signal() == Some(rustix::process::Signal::KILL.as_raw())
}

#[cfg(not(unix))]
fn was_killed(_: ExitStatus) -> bool {
    false
}
