//! Clocks and threads, behind a trait so that the simulation can supply its own.
//!
//! The miner's threads talk in two ways, both built on that trait: a [`Mailbox`] receives messages,
//! and a [`Helper`] runs closures for its owner.

use crate::{Error, Result};
use std::panic::RefUnwindSafe;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

pub(crate) type ThreadBody = Box<dyn FnOnce() -> Result<()> + Send>;
/// Waits for a thread to end, and gives what it returned.
pub(crate) type Joiner = Box<dyn FnOnce() -> Result<()> + Send>;

/// Locks a mutex, even a poisoned one. Every update under the miner's locks is a plain assignment,
/// so a panic leaves nothing half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a thread of the operating system. What the simulation runs must use [`Runtime::spawn`].
pub(crate) fn spawn_thread<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(body);
    spawned.map_err(|error| Error::Unavailable(format!("cannot start a thread: {error}")))
}

/// The clocks, threads and randomness that the miner uses.
///
/// A `Rig` and a `Relay` hold a `Runtime` and a [`Bell`]. So both traits demand every auto trait
/// that those public types have.
pub(crate) trait Runtime: Send + Sync + RefUnwindSafe {
    /// The time since the rig or the relay started.
    fn now(&self) -> Duration;

    /// Milliseconds since 1970, as in a block's timestamp.
    fn wall_clock(&self) -> u64;

    /// A number that tells this process from others. It need not be secret.
    fn random(&self) -> u32;

    fn spawn(&self, name: &str, body: ThreadBody) -> Result<Joiner>;

    fn bell(&self) -> Arc<dyn Bell>;
}

/// Lets one thread sleep until another wakes it. Only one thread may wait on a bell.
pub(crate) trait Bell: Send + Sync + RefUnwindSafe {
    fn ring(&self);

    /// Returns after `limit`, or sooner if the bell has been rung since the last wait ended.
    fn wait(&self, limit: Duration);
}

/// The operating system's clocks and threads.
pub(crate) struct SystemRuntime {
    started: Instant,
}

impl SystemRuntime {
    pub(crate) fn new() -> Self {
        let started = Instant::now();
        Self { started }
    }
}

impl Runtime for SystemRuntime {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// A clock that is set before 1970 shows 0.
    fn wall_clock(&self) -> u64 {
        let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        elapsed.as_millis().try_into().unwrap_or(u64::MAX)
    }

    fn random(&self) -> u32 {
        getrandom::u32().unwrap_or_else(|_| std::process::id())
    }

    fn spawn(&self, name: &str, body: ThreadBody) -> Result<Joiner> {
        let thread = spawn_thread(name, body)?;
        let panicked = |_| Err(Error::Unavailable("the miner's thread panicked".to_owned()));
        Ok(Box::new(move || thread.join().unwrap_or_else(panicked)))
    }

    fn bell(&self) -> Arc<dyn Bell> {
        Arc::new(SystemBell::default())
    }
}

#[derive(Default)]
struct SystemBell {
    was_rung: Mutex<bool>,
    rung: Condvar,
}

impl Bell for SystemBell {
    fn ring(&self) {
        *lock(&self.was_rung) = true;
        self.rung.notify_one();
    }

    fn wait(&self, limit: Duration) {
        let is_silent = |was_rung: &mut bool| !*was_rung;
        let waited = self
            .rung
            .wait_timeout_while(lock(&self.was_rung), limit, is_silent);
        let (mut was_rung, _) = waited.unwrap_or_else(PoisonError::into_inner);
        *was_rung = false;
    }
}

/// The receiving end of a channel that waits by the runtime's clock.
pub(crate) struct Mailbox<T> {
    messages: Receiver<T>,
    post: Post<T>,
    runtime: Arc<dyn Runtime>,
}

/// The sending end of a [`Mailbox`].
pub(crate) struct Post<T> {
    sender: Sender<T>,
    bell: Arc<dyn Bell>,
}

impl<T> Mailbox<T> {
    pub(crate) fn new(runtime: &Arc<dyn Runtime>) -> Self {
        let (sender, messages) = mpsc::channel();
        let bell = runtime.bell();
        Self {
            messages,
            post: Post { sender, bell },
            runtime: Arc::clone(runtime),
        }
    }

    pub(crate) fn post(&self) -> Post<T> {
        self.post.clone()
    }

    /// The next message, or `None` if there is none by the time `deadline`.
    pub(crate) fn next_before(&self, deadline: Duration) -> Option<T> {
        loop {
            if let Ok(message) = self.messages.try_recv() {
                return Some(message);
            }
            let left = deadline.saturating_sub(self.runtime.now());
            if left.is_zero() {
                return None;
            }
            self.post.bell.wait(left);
        }
    }
}

impl<T> Post<T> {
    /// Sends a message and wakes its receiver. A message to a thread that has ended is dropped.
    pub(crate) fn send(&self, message: T) {
        if self.sender.send(message).is_ok() {
            self.bell.ring();
        }
    }
}

impl<T> Clone for Post<T> {
    fn clone(&self) -> Self {
        Self {
            sender: self.sender.clone(),
            bell: Arc::clone(&self.bell),
        }
    }
}

type Errand = Box<dyn FnOnce() + Send>;

/// A thread that makes blocking calls, so that its owner need not block. It runs those errands in
/// order. When this handle is dropped, the thread finishes the errands that it has and ends.
pub(crate) struct Helper(Post<Option<Errand>>);

impl Helper {
    pub(crate) fn start(runtime: &Arc<dyn Runtime>, name: &str) -> Result<Self> {
        let errands: Mailbox<Option<Errand>> = Mailbox::new(runtime);
        let post = errands.post();
        let serve = move || {
            while let Some(errand) = errands.next_before(Duration::MAX).flatten() {
                errand();
            }
            Ok(())
        };
        let _detached = runtime.spawn(name, Box::new(serve))?;
        Ok(Self(post))
    }

    pub(crate) fn run(&self, errand: impl FnOnce() + Send + 'static) {
        self.0.send(Some(Box::new(errand)));
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.0.send(None);
    }
}
