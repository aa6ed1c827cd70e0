//! The main thread of a long-running command: events in, and the end of the run.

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
    /// Whether the run is to end, and whether the miner's thread has.
    is_over: Arc<AtomicBool>,
    has_ended: Arc<AtomicBool>,
    is_drained: bool,
    pub alerts: Arc<Alerts>,
}

impl Session {
    /// From now on SIGINT, SIGTERM or SIGHUP ends the run. After that, the first two end the process.
    pub fn start(alerts: &AlertArgs, narrator: Arc<Narrator>) -> anyhow::Result<Self> {
        let (log, entries) = Log::open();
        let alerts = Arc::new(Alerts::start(alerts, narrator, &log)?);
        let [is_over, has_ended, is_signalled, armed] =
            [(); 4].map(|()| Arc::<AtomicBool>::default());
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

    /// The miner's event callback. The miner drops it as its thread ends, even by a panic.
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
            // Naming it here moves it into the callback, so that the two are dropped together.
            let _ = &ended;
            alerts.hear(&event);
            log.event(event);
        }
    }

    /// Stops the miner when the run is over or `is_due`. That is done on a thread that prints
    /// nothing, since output can block for ever. If it does, the process exits without it.
    pub fn stop_in_time(&self, miner: Miner, is_due: impl Fn() -> bool + Send + 'static) {
        let (is_over, has_ended) = (Arc::clone(&self.is_over), Arc::clone(&self.has_ended));
        std::thread::spawn(move || {
            let has_ended = || has_ended.load(Ordering::Relaxed);
            while !(is_over.load(Ordering::Relaxed) || has_ended() || is_due()) {
                std::thread::sleep(TICK);
            }
            let exit_code = has_ended().into();
            is_over.store(true, Ordering::Relaxed);
            miner.stop();
            while !has_ended() {
                std::thread::sleep(TICK);
            }
            std::thread::sleep(LAST_WORDS);
            signal_hook::low_level::exit(exit_code);
        });
    }

    pub fn end(&self) {
        self.is_over.store(true, Ordering::Relaxed);
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    /// What arrives in the next tenth of a second. `None` once the miner has stopped.
    pub fn tick(&mut self) -> Option<Vec<LogLine>> {
        if std::mem::replace(&mut self.is_drained, self.has_ended.load(Ordering::Acquire)) {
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

/// `nohup` leaves SIGHUP ignored, and a handler would undo that.
#[cfg(unix)]
fn ignores_hang_ups() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
