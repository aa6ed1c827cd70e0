//! The service's connections, each on a thread of its own. A client is a node's proxy with a job to
//! prove, or a miner that asks for further proofs.

use super::shelf::Shelf;
use anyhow::{Context, Result, ensure};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tip5_prover::Job;
use tip5_prover::tip5_gpu::service::{Connection, ProveReply, ServiceRequest, ServiceSocket};

/// Connections beyond this many are closed at once. A node makes one at a time, and so does each
/// miner.
const MOST_CONNECTIONS: usize = 64;
/// How long a client may keep a read or a write waiting.
const PATIENCE: Duration = Duration::from_secs(10);
/// How often a proxy is told that its job is in hand. If that write fails, the proxy has gone, and
/// its job is cancelled.
const PULSE: Duration = Duration::from_millis(100);

/// What the connections share with the thread that proves.
pub struct Desk {
    shelf: Mutex<Shelf>,
    /// How many jobs are being received, waiting or being proved.
    jobs: AtomicUsize,
    connections: AtomicUsize,
    orders: Sender<ProofOrder>,
}

/// A node's job, and the way back to its proxy.
pub struct ProofOrder {
    pub job: Job,
    pub is_cancelled: Arc<AtomicBool>,
    pub reply: Sender<ProveReply>,
}

/// A guard that adds one to a count, and takes it off again when it is dropped.
struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::SeqCst);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Desk {
    pub fn new(shelf: Shelf, orders: Sender<ProofOrder>) -> Self {
        Self {
            shelf: Mutex::new(shelf),
            jobs: AtomicUsize::new(0),
            connections: AtomicUsize::new(0),
            orders,
        }
    }

    pub fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a node wants the card. This is true from the start of its request, before the job
    /// has been read.
    pub fn has_a_job(&self) -> bool {
        self.jobs.load(Ordering::SeqCst) > 0
    }

    /// Answers clients for as long as the process runs.
    pub fn attend(&self, socket: &ServiceSocket) {
        std::thread::scope(|scope| {
            loop {
                let Ok(connection) = socket.accept(PATIENCE) else {
                    // The process may have run out of handles for a moment.
                    std::thread::sleep(PULSE);
                    continue;
                };
                if self.connections.load(Ordering::SeqCst) >= MOST_CONNECTIONS {
                    continue;
                }
                let counted = Counted::new(&self.connections);
                let converse = move || {
                    if let Err(cause) = self.converse(connection) {
                        log::debug!("a client was dropped: {cause:#}");
                    }
                    drop(counted);
                };
                // A client that gets no thread sees its connection close, and goes on alone.
                drop(std::thread::Builder::new().spawn_scoped(scope, converse));
            }
        });
    }

    /// Answers the one request of a connection.
    fn converse(&self, mut connection: Connection) -> Result<()> {
        match connection.receive()? {
            ServiceRequest::Proofs(request) => {
                let reply = self.shelf().answer(&request, Instant::now());
                connection.send(&reply)?;
            }
            ServiceRequest::Prove { bytes } => {
                let _job = Counted::new(&self.jobs);
                let outcome = self.prove(&mut connection, bytes);
                let failed = |cause| ProveReply::Failed(format!("{cause:#}"));
                connection.send(&outcome.unwrap_or_else(failed))?;
            }
        }
        Ok(())
    }

    /// Reads a job of this many bytes, passes it to the thread that proves, and waits for the
    /// answer.
    fn prove(&self, connection: &mut Connection, bytes: u64) -> Result<ProveReply> {
        let limit = Job::MAX_JSON_BYTES as u64;
        ensure!(bytes <= limit, "the job is over {} MiB", limit >> 20);
        let job = Job::from_json(&connection.receive_bytes(bytes)?)?;
        let is_cancelled: Arc<AtomicBool> = Arc::default();
        let (reply, replies) = channel();
        let order = ProofOrder {
            job,
            is_cancelled: Arc::clone(&is_cancelled),
            reply,
        };
        self.orders.send(order).ok().context("it is ending")?;
        loop {
            match replies.recv_timeout(PULSE) {
                Err(RecvTimeoutError::Timeout) => {}
                answer => return Ok(answer?),
            }
            if let Err(cause) = connection.send(&ProveReply::Working) {
                is_cancelled.store(true, Ordering::SeqCst);
                return Err(cause.into());
            }
        }
    }
}
