//! The main loop of a worker process, which takes requests on stdin and replies on stdout.
//! `link.rs` has the parent's end of those pipes.

use super::link::spawn;
use super::messages::{WorkerRequest, read_frame, write_frame};
use super::worker;
use crate::{Error, Result};
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use tip5_gpu::Options;

/// Makes this process the worker of a [`ManagedProver::in_processes`](super::ManagedProver::in_processes),
/// over its stdin and stdout. `choose_gpu` is called when a job first needs one.
///
/// It returns when stdin closes, which may be in the middle of a proof. The process should then end.
pub fn serve_as_worker(
    choose_gpu: impl Fn() -> Result<Options> + Send + Sync + 'static,
) -> Result<()> {
    let pipe = take_stdout();
    let mut pipe = pipe.map_err(|cause| Error::Unavailable(format!("no stdout: {cause}")))?;
    let (requests, inbox) = channel();
    let (outbox, replies) = channel();
    let is_cancelled: Arc<AtomicBool> = Arc::default();
    let for_worker = Arc::clone(&is_cancelled);
    spawn(move || worker::serve(Arc::new(choose_gpu), inbox, outbox, for_worker))?;
    spawn(move || {
        for reply in replies {
            if write_frame(&mut pipe, &reply).is_err() {
                return;
            }
        }
    })?;
    let mut stdin = io::stdin().lock();
    while let Ok(request) = read_frame(&mut stdin) {
        // Any other request clears the flag. That loses no cancel, as the parent sends nothing more
        // until the cancelled task has been answered.
        is_cancelled.store(matches!(request, WorkerRequest::Cancel), Ordering::Relaxed);
        requests.send(request).map_err(|_| Error::Bug)?;
    }
    Ok(())
}

/// Returns a private handle to the stdout pipe, and points stdout itself at stderr. Some drivers
/// and their layers print to stdout, which would corrupt the replies.
#[cfg(unix)]
fn take_stdout() -> io::Result<impl Write> {
    let pipe = rustix::io::fcntl_dupfd_cloexec(io::stdout(), 0)?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(std::fs::File::from(pipe))
}

#[cfg(not(unix))]
fn take_stdout() -> io::Result<impl Write> {
    Ok(io::stdout())
}
