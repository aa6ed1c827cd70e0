//! The life of a run of `mine` or `relay`: it carries the miner's events to the main thread, and
//! stops the miner on a signal.
//!
//! A run ends in two steps. It is *over* once something has asked it to stop. It has *ended* once
//! the miner's thread has finished, which may wait for a found block to be sent.

use super::alerts::{AlertArgs, Alerts};
use super::log_line::{Log, LogLine};
use super::miner::Miner;
use super::narrator::Narrator;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Receiver;
use std::time::Duration;
use tip5_gpu::miner::Event;

/// Signals this close together count as one: `timeout` signals a program, and then its group.
const ECHO: Duration = Duration::from_millis(40);
const TICK: Duration = Duration::from_millis(100);
/// How long the last lines may wait for their reader, once the miner has stopped.
const LAST_WORDS: Duration = Duration::from_secs(3);

pub struct Session {
    entries: Receiver<LogLine>,
    pub log: Log,
    /// Whether the run has been asked to stop.
    is_over: Arc<AtomicBool>,
    /// Whether the miner's thread has finished.
    has_ended: Arc<AtomicBool>,
    /// Whether `tick` has handed out the lines that were left when the miner's thread finished.
    is_drained: bool,
    pub alerts: Arc<Alerts>,
}

impl Session {
    /// Starts the alerts and the handling of signals. From now on SIGINT, SIGTERM or SIGHUP ends
    /// the run in good order. After that, another SIGINT or SIGTERM ends the process at once.
    pub fn start(alerts: &AlertArgs, narrator: Arc<Narrator>) -> anyhow::Result<Self> {
        let (log, entries) = Log::open();
        let alerts = Arc::new(Alerts::start(alerts, narrator, &log)?);
        let is_over = Arc::<AtomicBool>::default();
        let has_ended = Arc::<AtomicBool>::default();
        let is_signalled = Arc::<AtomicBool>::default();
        // Once this is set, the next SIGINT or SIGTERM ends the process.
        let armed = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(signal, 128 + signal, Arc::clone(&armed))?;
            flag::register(signal, Arc::clone(&is_signalled))?;
        }
        #[cfg(unix)]
        if !ignores_hang_ups() {
            flag::register(libc::SIGHUP, Arc::clone(&is_signalled))?;
        }
        let over = Arc::clone(&is_over);
        std::thread::spawn(move || {
            while !is_signalled.load(Ordering::Relaxed) {
                std::thread::sleep(ECHO);
            }
            over.store(true, Ordering::Relaxed);
            std::thread::sleep(ECHO);
            armed.store(true, Ordering::Relaxed);
        });
        Ok(Self {
            alerts,
            entries,
            log,
            is_over,
            has_ended,
            is_drained: false,
        })
    }

    /// Returns the miner's event callback, which feeds the alerts and the log. The miner drops the
    /// callback as its thread ends, even by a panic, and that sets `has_ended`.
    pub fn callback(&self) -> impl FnMut(Event) + use<> {
        struct SetOnDrop(Arc<AtomicBool>);
        impl Drop for SetOnDrop {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Release);
            }
        }
        let ended = SetOnDrop(Arc::clone(&self.has_ended));
        let log = self.log.clone();
        let alerts = Arc::clone(&self.alerts);
        move |event| {
            // Naming the guard here moves it into the callback, so that the two are dropped
            // together.
            let _ = &ended;
            alerts.hear(&event);
            log.event(event);
        }
    }

    /// Starts a thread that stops the miner when the run is over, or when `is_due` returns true.
    ///
    /// The main thread cannot be trusted with that, since its output can block for ever. If the
    /// process is still there `LAST_WORDS` after the miner has ended, this thread makes it exit.
    pub fn stop_in_time(&self, miner: Miner, is_due: impl Fn() -> bool + Send + 'static) {
        let is_over = Arc::clone(&self.is_over);
        let has_ended = Arc::clone(&self.has_ended);
        std::thread::spawn(move || {
            let has_ended = || has_ended.load(Ordering::Relaxed);
            while !(is_over.load(Ordering::Relaxed) || has_ended() || is_due()) {
                std::thread::sleep(TICK);
            }
            // A miner that has ended before its time has met an error.
            let has_failed = has_ended() && !is_due();
            is_over.store(true, Ordering::Relaxed);
            miner.stop();
            while !has_ended() {
                std::thread::sleep(TICK);
            }
            std::thread::sleep(LAST_WORDS);
            signal_hook::low_level::exit(has_failed.into());
        });
    }

    /// Asks the run to stop, as a signal does.
    pub fn end(&self) {
        self.is_over.store(true, Ordering::Relaxed);
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    /// Waits up to a tenth of a second for a line, and returns all the lines that have come.
    /// Returns `None` once the miner has ended and its last lines have been handed out.
    pub fn tick(&mut self) -> Option<Vec<LogLine>> {
        let was_drained = self.is_drained;
        self.is_drained = self.has_ended.load(Ordering::Acquire);
        if was_drained {
            return None;
        }
        let wait = if self.is_drained {
            Duration::ZERO
        } else {
            TICK
        };
        let first = self.entries.recv_timeout(wait).ok();
        Some(first.into_iter().chain(self.entries.try_iter()).collect())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.alerts.finish();
    }
}

/// Whether SIGHUP is ignored, as `nohup` leaves it. A handler would undo that, so none is then
/// installed.
#[cfg(unix)]
fn ignores_hang_ups() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
